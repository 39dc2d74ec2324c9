//! Zones, leap seconds, the repeated hour and bare numbers.

use streamdsl::io::IntoSource;
use streamdsl::prelude::*;

use crate::support::{Folder, SETTINGS, USUAL, read, refused, rows, written};

fn texts(times: Vec<Timestamp>) -> Vec<String> {
    times.iter().map(Timestamp::to_string).collect()
}

#[test]
fn an_offset_after_utc_or_gmt_is_east_everywhere() {
    let folder = Folder::new();
    let file = folder.file("in", "2024-05-06 12:00\n");
    for (zone, in_utc, offset) in [
        ("UTC+8", "04:00", "+08:00"),
        ("GMT+08:00", "04:00", "+08:00"),
        ("utc+0800", "04:00", "+08:00"),
        ("UT+8:00", "04:00", "+08:00"),
        ("GMT-3:30", "15:30", "-03:30"),
        ("UTC+05:45", "06:15", "+05:45"),
        ("+8", "04:00", "+08:00"),
        ("GMT", "12:00", "+00:00"),
        ("Etc/GMT+8", "20:00", "-08:00"),
        ("EST5EDT", "16:00", "-04:00"),
    ] {
        let times = rows(|| csv::<Timestamp>(&file).time_zone(zone));
        assert_eq!(texts(times.clone()), [format!("2024-05-06T{in_utc}:00Z")], "{zone}");
        let text = written(&times, |path| jsonl(path).time_zone(zone));
        assert_eq!(text, format!("\"2024-05-06T12:00:00{offset}\"\n"));

        let mut days = Vec::new();
        let job = stream!({
            source(times.clone())
                .event_time(|time| *time, ascending())
                .window_all(calendar_day(zone.parse::<Zone>().unwrap()))
                .apply(|_, day, _| day.start())
                .collect(&mut days);
        });
        USUAL.run(job).unwrap();
        assert_eq!(days, [times[0] - Span::from_secs(12 * 3600)], "{zone}");
    }
}

#[test]
fn a_zone_whose_side_is_in_doubt_is_refused() {
    for zone in ["CET+1", "PST-8", "IST+5:30", "UTC8", "UTC+19", "UTC+5.5", "+530", "Etc/Unknown"] {
        refused(|| csv::<Timestamp>("-").time_zone(zone), &["unknown time zone", zone]);
        assert!(zone.parse::<Zone>().is_err());
    }
}

#[test]
fn a_leap_second_does_not_turn_time_back() {
    let folder = Folder::new();
    let expected = ["59.8Z", "59.999Z", "59.999Z"].map(|end| format!("2016-12-31T23:59:{end}"));
    for (start, pattern) in
        [("2016-12-31 23:59:", "%F %T%.f"), ("20161231T2359", "%Y%m%dT%H%M%S%.f")]
    {
        let file = folder.file("in", format!("{start}59.800\n{start}60\n{start}60.200\n"));
        assert_eq!(texts(rows(|| csv(&file))), expected);
        assert_eq!(texts(rows(|| csv(&file).time_format(pattern))), expected);
    }
}

fn guesses<S: IntoSource<Item: Send>>(input: impl Fn() -> S, expected: u64) {
    for setting in SETTINGS {
        let report = setting
            .run(stream!({
                source(input()).for_each(drop);
            }))
            .unwrap();
        assert_eq!(report.guessed_times, expected, "{setting:?}");
        assert!(report.warnings().iter().any(|warning| warning.contains("guessed")));
    }
}

#[test]
fn each_guess_in_the_repeated_hour_is_counted_once() {
    #[derive(Deserialize)]
    #[expect(dead_code)]
    struct Row {
        at: Timestamp,
        n: u8,
        #[serde(default)]
        note: Option<String>,
    }
    #[derive(Deserialize)]
    #[expect(dead_code)]
    struct Flattened {
        #[serde(flatten)]
        row: Row,
    }
    let (folder, zone) = (Folder::new(), "Europe/Berlin");
    let records =
        [("02:10", 1), ("02:50", 2), ("02:10", 3), ("02:20", 999), ("03:10", 4)].repeat(9);
    let spelled = |spell: fn(&str, i32) -> String| {
        String::from_iter(records.iter().map(|(time, n)| spell(time, *n) + "\n"))
    };
    let table = "at,n\n".to_owned() + &spelled(|time, n| format!("2024-10-27 {time},{n}"));
    let objects = spelled(|time, n| format!("{{\"at\":\"2024-10-27 {time}\",\"n\":{n}}}"));
    let (table, objects) = (folder.file("csv", table), folder.file("json", objects));
    macro_rules! guessing {
        ($source:expr) => {
            || $source.time_zone(zone).earlier_if_ambiguous().skip_bad_records()
        };
    }
    guesses(guessing!(csv::<Row>(&table).header()), 27);
    guesses(guessing!(csv::<(Timestamp, u8)>(&table).header()), 27);
    guesses(guessing!(csv::<Flattened>(&table).header()), 27);
    guesses(guessing!(jsonl::<Row>(&objects)), 27);
    guesses(guessing!(jsonl::<Flattened>(&objects)), 27);

    let parts = ["earlier_if_ambiguous", "both hours in the first"];
    refused(|| csv::<(Timestamp, u8)>(&table).header().time_zone(zone), &parts);
}

#[test]
fn the_advice_for_a_bare_number_gives_the_right_time() {
    let folder = Folder::new();
    let advice = |number: &str| read(|| csv::<Timestamp>(folder.file("in", number))).1.unwrap();
    for (number, unit) in [
        ("1714564800", Epoch::Seconds),
        ("1714564800000", Epoch::Millis),
        ("1714564800000000", Epoch::Micros),
        ("1714564800000000000", Epoch::Nanos),
    ] {
        let advice = advice(number);
        assert!(advice.contains(&format!("`.epoch(Epoch::{unit:?})`")), "{advice}");
        assert_eq!(advice.matches("Epoch::").count(), 1, "{advice}");
        let times = rows(|| csv(folder.file("in", number)).epoch(unit));
        assert_eq!(texts(times), ["2024-05-01T12:00:00Z"]);
    }

    let digits = advice("20240501120000");
    assert!(digits.contains("\"%Y%m%d%H%M%S\"") && !digits.contains("epoch"), "{digits}");

    let serial = advice("45413.5");
    assert!(!serial.contains("poch"), "{serial}");
    assert!(serial.contains("((days - 25569.0) * 86400000.0).round() as i64"), "{serial}");
    let time = Timestamp::from_millis(((45413.5_f64 - 25569.0) * 86400000.0).round() as i64);
    assert_eq!(time.to_string(), "2024-05-01T12:00:00Z");
}
