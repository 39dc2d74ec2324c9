//! The figures of a status, against counts that are known.

use std::sync::mpsc;

use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSource};

use crate::support::{Event, Tally, assert_has, at, counts, last_status, spawn, status_when};

const WORKERS: [usize; 3] = [1, 2, 7];

#[test]
fn every_operator_counts_its_records_on_any_number_of_workers() {
    for threads in WORKERS {
        // Ten keys for ten minutes, and then five records that are late.
        let input = (0..6000).map(|n| (n % 10, i64::from(n / 10))).chain([(0, 0); 5]);
        let job = stream!({
            let events = source(input).event_time(at, ascending());
            let (windows, late) = events
                .filter(|event| event.0 < 4)
                .flat_map(|event| [event; 3])
                .key_by(0)
                .window(tumbling(1min))
                .aggregate(Tally, |key, _, tally| (key % 2, tally.count))
                .with_late();
            windows
                .key_by(0)
                .sum(1)
                .filter_map(|sum| (sum.0 == 0).then_some(sum))
                .for_each(drop);
            late.map(|event| event.0).for_each(drop);
            events.for_each(drop);
        });
        let job = spawn(job.batch_size(100), threads);
        let status = last_status(&job);
        let expected = [
            ("source", 6005, 6005),
            ("event_time", 6005, 6005),
            ("filter", 6005, 2405),
            ("flat_map", 2405, 7215),
            ("key_by", 7215, 7215),
            ("for_each", 6005, 6005),
            ("aggregate", 7215, 55),
            ("key_by", 40, 40),
            ("map", 15, 15),
            ("for_each", 15, 15),
            ("sum", 40, 40),
            ("filter_map", 40, 20),
            ("for_each", 20, 20),
        ];
        assert_eq!(counts(&status), expected, "on {threads}");
        assert_eq!((status.operators[6].late, status.operators[10].keys), (Some(15), Some(2)));
        for report in [status.report, job.wait().unwrap()] {
            assert_eq!((report.records_in, report.records_out, report.late), (6005, 6040, 15));
        }
    }
}

#[test]
fn a_waiting_window_shows_its_watermark_its_state_and_its_next_firing() {
    const NOON: i64 = 1_709_294_400;
    for threads in WORKERS {
        let (sender, events) = mpsc::channel();
        let job = stream!({
            source(events)
                .event_time(at, max_delay(1min))
                .key_by(0)
                .window(tumbling(1min))
                .sum(1)
                .id("sums")
                .for_each(drop);
        });
        let job = spawn(job, threads);
        (0..20)
            .map(|key| (key, NOON))
            .chain([(0, NOON + 90)])
            .for_each(|e| sender.send(e).unwrap());

        let watermark = Timestamp::from_millis((NOON + 30) * 1000 - 1);
        let status = status_when(&job, |status| status.operators[3].watermark == Some(watermark));
        let window = &status.operators[3];
        assert_eq!((window.id.as_deref(), window.records_in), (Some("sums"), 21));
        assert!(window.location.starts_with(file!()), "{window:?}");
        assert_has(
            status,
            "watermark 2024-03-01T12:00:29.999Z, 20 keys, 21 windows, next firing 2024-03-01T12:00:59.999Z",
        );
    }
}

#[test]
fn every_kind_of_window_tells_when_it_fires_next_and_frees_its_state() {
    let events = TestSource::<Event>::new();
    let mut test = Harness::new(stream!({
        let timed = source(events.clone()).event_time(at, ascending());
        timed
            .key_by(0)
            .window(sliding(1min, every = 20s))
            .aggregate(Tally, |_, _, _| ())
            .for_each(drop);
        timed
            .key_by(0)
            .window(sliding(1min, every = 20s))
            .reduce(|a, b| (a.0, a.1 + b.1))
            .for_each(drop);
        timed.key_by(0).window(session(30s)).sum(1).for_each(drop);
        timed
            .key_by(0)
            .window(tumbling(1min))
            .allowed_lateness(1s)
            .sum(1)
            .for_each(drop);
    }))
    .unwrap();
    let held = |test: &Harness<'_>| {
        let keyed = test.status().operators.into_iter().filter(|o| o.late.is_some());
        Vec::from_iter(
            keyed.map(|o| (o.keys, o.windows.unwrap(), o.next_firing.map(Timestamp::as_millis))),
        )
    };
    test.push(&events, [(1, 1), (2, 2)]).unwrap();
    assert_eq!(
        held(&test),
        [
            (Some(2), 2, Some(19_999)),
            (Some(2), 6, Some(19_999)),
            (Some(2), 2, Some(30_999)),
            (Some(2), 2, Some(59_999))
        ]
    );
    test.advance_watermark(Timestamp::from_secs(3600)).unwrap();
    assert_eq!(
        held(&test),
        [(Some(0), 0, None), (Some(0), 0, None), (Some(0), 0, None), (Some(0), 0, None)]
    );
}

#[test]
fn files_have_a_progress_and_their_bad_records_are_counted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "1,1\n2,x\n3,3\n").unwrap();
    for threads in WORKERS {
        let job = stream!({
            let (good, bad) = source(csv::<Event>(file.path())).with_bad_records();
            good.for_each(drop);
            bad.for_each(drop);
        });
        let status = last_status(&spawn(job, threads));
        assert_eq!(counts(&status), [("source", 3, 3), ("for_each", 2, 2), ("for_each", 1, 1)]);
        assert_eq!((status.report.records_in, status.report.bad_records), (2, 1));
        assert_eq!(status.progress, Some((12, 12)));
    }
    let job = stream!({
        source(csv::<Event>(file.path()).skip_bad_records()).for_each(drop);
        source(0..3).for_each(drop);
    });
    assert_eq!(last_status(&spawn(job, 2)).progress, None);
}
