//! A job in the background.

use std::sync::mpsc;

use streamdsl::ErrorKind;
use streamdsl::prelude::*;

use crate::support::{Event, assert_has, at, last_status, spawn, status_when};

fn minutes() -> (mpsc::Sender<Event>, Job<'static>, mpsc::Receiver<Event>) {
    let ((sender, events), (sink, rows)) = (mpsc::channel(), mpsc::sync_channel(16));
    let job = stream!({
        source(events)
            .event_time(at, ascending())
            .key_by(0)
            .window(tumbling(1min))
            .sum(1)
            .sink(sink);
    });
    [(1, 2), (1, 3), (1, 60)]
        .into_iter()
        .for_each(|event| sender.send(event).unwrap());
    (sender, job, rows)
}

#[test]
fn the_end_of_the_input_fires_the_open_windows() {
    let (sender, job, rows) = minutes();
    let job = spawn(job, 2);
    assert_eq!(rows.recv(), Ok((1, 5)));
    assert!(!job.is_finished());
    drop(sender);
    assert!(!job.wait().unwrap().stopped);
    assert_eq!(Vec::from_iter(rows), [(1, 60)]);
}

#[test]
fn a_stop_does_not() {
    for threads in [1, 2, 7] {
        let (_sender, job, rows) = minutes();
        let job = spawn(job, threads);
        status_when(&job, |status| status.report.records_in == 3);
        job.stop();
        assert!(last_status(&job).report.stopped);
        let report = job.wait().unwrap();
        assert_eq!((report.stopped, report.records_out, report.abandoned_windows), (true, 1, 1));
        let warning = "the stop dropped 1 open window, which checkpoints would have kept";
        assert_eq!(report.warnings(), [warning]);
        assert_eq!(Vec::from_iter(rows), [(1, 5)]);
    }
}

#[test]
fn dropping_the_handle_stops_the_job() {
    let (_sender, job, rows) = minutes();
    let job = spawn(job, 2);
    assert_eq!(rows.recv(), Ok((1, 5)));
    drop(job);
    assert_eq!(Vec::from_iter(rows), []);
}

#[test]
fn every_record_that_was_read_of_an_endless_input_reaches_the_sink() {
    let (sink, rows) = mpsc::sync_channel(64);
    let job = stream!({
        source(0u64..).key_by(|n| n % 5).reduce(|_, next| next).sink(sink);
    });
    let job = spawn(job.batch_size(32), 3);
    assert_eq!(rows.recv(), Ok(0));
    job.stop();
    let rows = Vec::from_iter(rows);
    assert!(rows.into_iter().eq(1..job.wait().unwrap().records_in));
}

#[test]
fn a_bad_setting_fails_the_spawn_and_a_missing_file_the_wait() {
    let job = || {
        stream!({
            source(csv::<Event>("absent.csv")).print();
        })
    };
    assert_eq!(job().threads(0).spawn().unwrap_err().kind(), ErrorKind::Invalid);
    assert_has(spawn(job(), 1).wait().unwrap_err(), "cannot open absent.csv");
}
