//! Times are written as jiff writes them, whatever times came before.

use fastrand::Rng;
use jiff::tz::{Offset, TimeZone};
use streamdsl::prelude::*;

use crate::writes;

const HOUR: i64 = 3_600_000;

/// Among them are a half-hour change, a skipped day, changes at midnight and an offset with seconds.
fn zones() -> Vec<(&'static str, TimeZone)> {
    let names = [
        "UTC",
        "Europe/Berlin",
        "Australia/Lord_Howe",
        "Pacific/Apia",
        "America/Sao_Paulo",
        "Africa/Monrovia",
    ];
    let mut zones = Vec::from(names.map(|name| (name, TimeZone::get(name).unwrap())));
    zones.push(("-00:30", TimeZone::fixed(Offset::from_seconds(-1800).unwrap())));
    zones
}

/// Short walks around some of the zone's transitions, the ends of the years 0 to 9999, and any times.
fn times(zone: &TimeZone, rng: &mut Rng) -> Vec<Timestamp> {
    let (first, last) =
        (jiff::Timestamp::MIN.as_millisecond(), jiff::Timestamp::MAX.as_millisecond());
    let changes = zone.following(jiff::Timestamp::MIN).take(300);
    let changes = Vec::from_iter(changes.map(|change| change.timestamp().as_millisecond()));
    let mut centres = vec![0, first, last, -62_167_219_200_000];
    centres.extend(changes.iter().step_by(changes.len() / 12 + 1));
    centres.extend((0..8).map(|_| rng.i64(first..last)));
    let mut all = Vec::new();
    for centre in centres {
        for hours in [-25, -24, -23, -1, 0, 1, 23, 24, 0, -1] {
            let time = centre + hours * HOUR;
            let unit = 10i64.pow(rng.u32(0..4));
            all.extend([time - 1, time, time, time + 1, time + rng.i64(0..HOUR) / unit * unit]);
        }
    }
    Vec::from_iter(
        all.into_iter()
            .map(|time| Timestamp::from_millis(time.clamp(first, last))),
    )
}

fn instant(time: &Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(time.as_millis()).unwrap()
}

#[test]
fn rfc_3339_in_utc() {
    let mut rows = times(&TimeZone::UTC, &mut Rng::with_seed(1));
    rows.extend([Timestamp::MIN, Timestamp::MAX]);
    rows.extend((0..1000).map(Timestamp::from_millis));
    writes(&rows, |path| csv(path), Timestamp::to_string);
    let quoted = |time: &Timestamp| format!("\"{}\"", instant(time));
    writes(&rows[..100], |path| csv(path).separator(':'), quoted);
}

#[test]
fn rfc_3339_in_zones() {
    for (name, zone) in zones() {
        let line = |time: &Timestamp| match zone.to_offset(instant(time)) {
            offset if offset.seconds() % 60 != 0 => instant(time).to_string(),
            offset => instant(time).display_with_offset(offset).to_string(),
        };
        writes(&times(&zone, &mut Rng::with_seed(2)), |path| csv(path).time_zone(name), line);
    }
}

#[test]
fn patterns_in_zones() {
    let patterns = [
        "%d/%m/%Y %H:%M",
        "%FT%T%.3f%:z",
        "%F %T%.6f %z",
        "%F %T%.9f",
        "%Y%m%d%H%M%S%3f",
        "%D %T.%6f",
        "%y-%m-%d %T.%9f %%",
        "%a %d %b %Y %I:%M %p",
        "%Y年%m月%d日 %R",
        "%A %-d %B %Y %T%.f",
        "on %F and at the time of %T",
    ];
    let mut rng = Rng::with_seed(3);
    for (name, zone) in zones() {
        for pattern in patterns {
            let line = |time: &Timestamp| {
                instant(time)
                    .to_zoned_datetime(zone.clone())
                    .strftime(pattern)
                    .to_string()
            };
            let output = |path: &std::path::Path| csv(path).time_zone(name).time_format(pattern);
            writes(&times(&zone, &mut rng), output, line);
        }
    }
}

#[test]
fn sinks_in_different_zones_share_a_thread() {
    let folder = crate::support::Folder::new();
    let (berlin, tokyo) = (folder.path("berlin"), folder.path("tokyo"));
    let job = stream!({
        let times = source(0..6).map(Timestamp::from_secs);
        times.sink(csv(&berlin).time_zone("Europe/Berlin"));
        times.sink(csv(&tokyo).time_zone("Asia/Tokyo"));
    });
    job.threads(1).batch_size(3).pin(false).run().unwrap();
    for (path, hour) in [(berlin, 1), (tokyo, 9)] {
        let lines = (0..6).map(|second| format!("1970-01-01T0{hour}:00:0{second}+0{hour}:00\n"));
        assert_eq!(crate::support::text(path), String::from_iter(lines));
    }
}
