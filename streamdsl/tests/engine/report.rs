//! What a finished job says that it did.

use streamdsl::Report;
use streamdsl::prelude::*;

use crate::support::{Event, Setting, Tally, events};

/// Counts in windows of `size` that start every 10 ms.
fn report(times: &[i64], size: i64, setting: Setting) -> Report {
    let job = stream!({
        source(events((0..).zip(times.iter().copied())))
            .event_time(Event::at, ascending())
            .key_by(|e| e.key)
            .window(sliding(Span::from_millis(size), every = 10ms))
            .aggregate(Tally, |_, _, tally| tally.count)
            .for_each(drop);
    });
    setting.run(job.drop_late()).unwrap()
}

#[test]
fn an_empty_input_counts_nothing() {
    let report = report(&[], 10, Setting::USUAL);
    assert!(report.to_string().starts_with("0 records in, 0 out, 0 late, in "), "{report}");
    assert!(report.warnings().is_empty());
}

#[test]
fn late_records_are_reported_with_the_record_that_moved_time() {
    for setting in Setting::all() {
        let report = report(&[1, 9_000_000_000_000, 3, 2, 2], 10, setting);
        assert_eq!((report.records_in, report.records_out, report.late), (5, 2, 3));
        assert!(report.warnings()[0].starts_with("3 records came too late"));
        let worst = report.worst_late.unwrap();
        assert_eq!(worst.timestamp.as_millis(), 2);
        assert_eq!(worst.watermark.as_millis(), 8_999_999_999_999);
        assert_eq!(worst.position.unwrap().line(), 4, "{setting:?}");
        assert_eq!(worst.watermark_position.unwrap().line(), 2, "{setting:?}");
    }
}

#[test]
fn records_that_miss_some_of_their_windows_are_counted_by_each_operator() {
    let times = [1, 25, 15, 16, 24, 5, 26, 17];
    for setting in Setting::all() {
        let in_panes = report(&times, 20, setting);
        let general = stream!({
            source(events((0..).zip(times)))
                .event_time(Event::at, ascending())
                .key_by(|e| e.key)
                .window(sliding(20ms, every = 10ms))
                .allowed_lateness(1ms)
                .aggregate(Tally, |_, _, tally| tally.count)
                .for_each(drop);
        });
        for report in [in_panes, setting.run(general.drop_late()).unwrap()] {
            assert_eq!((report.late, report.partly_late), (1, 3));
            assert!(report.warnings()[1].starts_with("3 records came too late for some"));
        }
    }
}

#[test]
fn records_between_windows_are_counted() {
    for setting in Setting::all() {
        let report = report(&[1, 5, 9, 10], 5, setting);
        assert_eq!((report.records_out, report.between_windows, report.late), (2, 2, 0));
        assert_eq!(report.warnings(), ["2 records fell between windows"]);
    }
}

#[test]
fn records_in_unfinished_count_windows_are_counted() {
    for setting in Setting::all() {
        let job = stream!({
            source(0..10u32)
                .key_by(|n| n % 2)
                .count_window(3)
                .reduce(|a, _| a)
                .for_each(drop);
        });
        let report = setting.run(job).unwrap();
        assert_eq!((report.records_out, report.unfired), (2, 4));
    }
}
