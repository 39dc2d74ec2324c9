//! How a status explains a job's silence.

use std::sync::mpsc;

use streamdsl::monitor::{Holdup, Status};
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSource};

use crate::support::{Event, assert_has, at, last_status, spawn, status_when};

fn holdups(status: &Status, operator: usize) -> &[Holdup] {
    &status.operators[operator].holdups
}

#[test]
fn a_silent_source_is_named_and_one_that_has_ended_is_not() {
    let (sender, numbers) = mpsc::channel();
    let job = stream!({
        source(0..3).for_each(drop);
        source(numbers).for_each(drop);
    });
    let ended = stream!({
        source(0..3).for_each(drop);
    });
    let (job, ended) = (spawn(job, 2), spawn(ended, 2));
    let at_its_end = last_status(&ended).to_string();
    status_when(&job, |status| status.report.records_out == 3);
    sender.send(1).unwrap();

    let status = status_when(&job, |status| {
        status.report.records_out == 4 && matches!(holdups(status, 2), [Holdup::NoInput(_)])
    });
    assert_eq!(holdups(&status, 0), []);
    assert_has(status, "! no input for ");
    assert_eq!(ended.status().to_string(), at_its_end);
}

#[test]
fn a_stalled_sink_is_named_and_holds_the_input_back() {
    let start = |threads| {
        let (sender, stalled) = mpsc::sync_channel(0);
        let job = stream!({
            let events = source((0..100_000).map(|n| (n, 1)));
            events.for_each(drop);
            events.key_by(0).sum(1).sink(sender);
        });
        (spawn(job.batch_size(16), threads), stalled)
    };
    for (job, stalled) in [1, 2, 7].map(start) {
        let status = status_when(&job, |status| {
            matches!(holdups(status, 4), [Holdup::Stuck(_)])
                && holdups(status, 0) == [Holdup::Behind(4)]
        });
        assert_eq!(status.operators[4].name, "sink");
        assert!(status.report.records_in <= 7 * 8 * 16, "{status}");
        assert_has(&status, "! waits for operator 5");
        assert_has(&status, "! at one batch for ");

        job.stop();
        let rows: Vec<Event> = stalled.iter().collect();
        assert_eq!(job.wait().unwrap().records_in, rows.len() as u64);
    }
}

#[test]
fn a_filter_that_drops_everything_and_a_window_that_waits_say_so() {
    let events = TestSource::<Event>::new();
    let mut test = Harness::new(stream!({
        source(events.clone())
            .event_time(at, ascending())
            .filter(|event| event.0 == 1)
            .window_all(tumbling(1h))
            .sum(1)
            .for_each(drop);
    }))
    .unwrap();
    assert_eq!(holdups(&test.status(), 2), []);
    test.push(&events, [(0, 0)]).unwrap();
    assert_eq!(holdups(&test.status(), 2), [Holdup::DropsAll]);

    test.push(&events, [(1, 600)]).unwrap();
    let status = test.status();
    assert_eq!(holdups(&status, 2), []);
    assert_eq!(holdups(&status, 4), [Holdup::Watermark(Span::from_mins(50))]);
    assert_has(status, "! waits for 50m more of event time");
}

#[test]
fn a_hot_key_that_is_added_up_first_is_in_the_plan_and_is_no_skew() {
    #[aggregate(input = i64)]
    struct Records {
        #[count]
        count: u64,
    }
    let job = || {
        stream!({
            source(0..10_000i64)
                .event_time(|&n| Timestamp::from_millis(n), ascending())
                .key_by(|_| 1)
                .window(tumbling(1h))
                .aggregate(Records, |_, _, records| records.count)
                .for_each(drop);
        })
    };
    let plan = |threads| job().threads(threads).explain().unwrap().to_string();
    assert_eq!([1, 2].map(|threads| plan(threads).contains("added up before")), [false, true]);
    assert_eq!(holdups(&last_status(&spawn(job(), 2)), 3), []);
}

#[test]
fn a_key_with_most_of_the_records_shows_as_skew() {
    let run = |threads, key: fn(u32) -> u32| {
        let job = stream!({
            source(0..10_000)
                .map(move |n| (key(n), 1))
                .key_by(0)
                .sum(1)
                .for_each(drop);
        });
        last_status(&spawn(job, threads))
    };
    let hot = |n| if n % 10 == 0 { n } else { 1 };
    for threads in [2, 7] {
        let skewed = run(threads, hot);
        assert!(matches!(holdups(&skewed, 3), [Holdup::Skew(0.9..0.97)]), "{skewed}");
        assert_has(skewed, "! one worker has 9");
        assert_eq!(holdups(&run(threads, |n| n), 3), []);
    }
    assert_eq!(holdups(&run(1, hot), 3), []);
}

#[test]
fn a_followed_file_says_that_a_quote_is_open_or_that_it_has_gone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.csv");
    std::fs::write(&path, "a\n\"b\nc\n").unwrap();
    let job = stream!({
        source(csv::<String>(&path).follow()).for_each(drop);
    });
    let job = spawn(job, 2);
    let shown = |part| status_when(&job, |status| status.to_string().contains(part));
    assert_has(shown("has a quote that has not been closed"), "! the record at line 2 of ");

    let mut file = std::fs::File::options().append(true).open(&path).unwrap();
    std::io::Write::write_all(&mut file, b"\"\n").unwrap();
    status_when(&job, |status| {
        status.report.records_out == 2 && matches!(holdups(status, 0), [Holdup::NoInput(_)])
    });
    std::fs::remove_file(&path).unwrap();
    shown("log.csv has been deleted or moved");
}
