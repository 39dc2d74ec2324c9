//! The warnings about late records and about timestamps in the wrong unit.

use std::sync::mpsc;

use streamdsl::io::IntoSource;
use streamdsl::prelude::*;

use crate::support::{assert_has, spawn, status_when};

const SECONDS: i64 = 1_709_294_400;

fn job(
    times: impl IntoSource<Item = i64>,
    read: fn(i64) -> Timestamp,
    delay: Span,
) -> Job<'static> {
    stream!({
        source(times)
            .event_time(move |time| read(*time), max_delay(delay))
            .window_all(tumbling(1s))
            .apply(|_, _, times| times.len())
            .for_each(drop);
    })
    .drop_late()
}

fn warnings(job: Job<'_>) -> Vec<String> {
    job.pin(false).run().unwrap().warnings()
}

#[test]
fn the_delay_that_a_warning_names_keeps_the_late_records() {
    let run =
        |delay| warnings(job([100, 95, 70, 101], Timestamp::from_secs, Span::from_secs(delay)));
    let [warning] = &run(2)[..] else { panic!("{:?}", run(2)) };
    assert_has(warning, "2 records came too late");
    assert_has(warning, "At most 28s more delay");
    assert_eq!(run(2 + 28), [""; 0]);
}

#[test]
fn a_timestamp_in_the_wrong_unit_is_noticed_and_one_in_the_right_unit_is_not() {
    let run = |time, read| warnings(job([time], read, Span::ZERO)).concat();
    assert_has(run(SECONDS, Timestamp::from_millis), "seconds read as milliseconds");
    assert_has(run(SECONDS * 1000, Timestamp::from_secs), "milliseconds read as seconds");
    assert_eq!(run(SECONDS, Timestamp::from_secs), "");
    assert_eq!(run(SECONDS * 1000, Timestamp::from_millis), "");
    assert_eq!(run(3600, Timestamp::from_secs), "");
}

#[test]
fn both_are_there_while_the_job_runs() {
    for threads in [1, 2, 7] {
        let (sender, times) = mpsc::channel();
        let job = spawn(job(times, Timestamp::from_millis, Span::ZERO), threads);
        sender.send(SECONDS).unwrap();
        sender.send(SECONDS - 5000).unwrap();
        let warnings = status_when(&job, |status| status.report.warnings().len() == 2)
            .report
            .warnings();
        assert_has(&warnings[0], "try `Timestamp::from_secs`");
        assert_has(&warnings[1], "1 record came too late");
        drop(sender);
        assert_eq!(job.wait().unwrap().warnings(), warnings);
    }
}

#[test]
fn so_is_one_among_others_that_are_right() {
    let run = |times: [i64; 2]| warnings(job(times, Timestamp::from_millis, Span::ZERO)).concat();
    for times in [[SECONDS, SECONDS * 1000], [SECONDS * 1000, SECONDS]] {
        assert_has(run(times), "goes back to 1970-01-20T18:48:14.4Z, which looks like seconds");
    }
    assert_has(run([0, SECONDS * 1000]), "a missing time");
}
