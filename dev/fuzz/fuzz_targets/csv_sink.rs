//! Holds the cells that a CSV sink writes equal to `fmt` for numbers, and to jiff for times:
//! `cargo +nightly fuzz run --fuzz-dir dev/fuzz csv_sink`.

#![no_main]

use jiff::tz::TimeZone;
use libfuzzer_sys::fuzz_target;
use streamdsl::io::csv;
use streamdsl::stream;
use streamdsl::time::Timestamp;

const ZONES: [&str; 4] = ["UTC", "Europe/Berlin", "Australia/Lord_Howe", "Africa/Monrovia"];
const PATTERNS: [&str; 3] = ["%FT%T%.3f%:z", "%a %d %b %y %I:%M %p %z", "%Y%m%d%H%M%S%6f"];

fn expected(time: Timestamp, zone: Option<&TimeZone>, pattern: Option<&str>) -> String {
    let instant = jiff::Timestamp::from_millisecond(time.as_millis()).unwrap();
    match (pattern, zone.map(|zone| zone.to_offset(instant))) {
        (Some(pattern), _) => {
            let zone = zone.cloned().unwrap_or(TimeZone::UTC);
            instant.to_zoned_datetime(zone).strftime(pattern).to_string()
        }
        (None, Some(offset)) if offset.seconds() % 60 == 0 => {
            instant.display_with_offset(offset).to_string()
        }
        (None, _) => instant.to_string(),
    }
}

fuzz_target!(|input: (u8, u8, Vec<(i64, u8)>)| {
    let (zone, pattern, numbers) = input;
    let zone = ZONES.get(usize::from(zone) % (ZONES.len() + 1));
    let pattern = PATTERNS.get(usize::from(pattern) % (PATTERNS.len() + 1)).copied();
    let (first, last) =
        (jiff::Timestamp::MIN.as_millisecond(), jiff::Timestamp::MAX.as_millisecond());
    // Each time is a step from the one before, so that many are on one day.
    let mut millis = 0i64;
    let rows = Vec::from_iter(numbers.into_iter().map(|(bits, shift)| {
        let whole = bits >> (shift % 64);
        millis = millis.saturating_add(whole).clamp(first, last);
        let floats = (f64::from_bits(bits as u64), f32::from_bits(bits as u32), whole as f64 / 1e4);
        (Timestamp::from_millis(millis), whole, floats)
    }));

    let rules = zone.map(|name| TimeZone::get(name).unwrap());
    let lines = String::from_iter(rows.iter().map(|&(time, whole, (a, b, c))| {
        format!("{},{whole},{a:?},{b:?},{c:?}\n", expected(time, rules.as_ref(), pattern))
    }));

    let file = tempfile::NamedTempFile::new().unwrap();
    let output = zone
        .into_iter()
        .fold(csv(file.path()), |output, name| output.time_zone(name));
    let output = pattern
        .into_iter()
        .fold(output, |output, text| output.time_format(text));
    let job = stream!({
        source(rows).sink(output);
    });
    job.threads(1).pin(false).run().unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), lines);
});
