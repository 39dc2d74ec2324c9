//! What passes between the processes cannot be read or altered on the way.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use streamdsl::prelude::*;
use streamdsl::testing::TestSink;
use streamdsl::{Cluster, Error, ErrorKind, JobHandle, Report};

use crate::embedded::numbers;
use crate::hosts;
use crate::relay::{Edit, Relay, connect};

const SECRET: &str = "the secret of a test";
const MARK: &str = "card-4111-1111";

/// Keeps every record in the state of its key, and has a window that fires at the end.
fn cards(input: &Path, rows: &TestSink<usize>) -> Job<'static> {
    stream!({
        source(csv::<u64>(input))
            .map(|n| format!("{MARK}-{}", n % 100))
            .event_time(|_| Timestamp::from_secs(0), ascending())
            .key_by(|card| card.clone())
            .window(tumbling(1h))
            .apply(|_, _, records| records.len())
            .sink(rows.clone());
    })
}

fn seat(job: Job<'static>, hosts: &[String], process: usize) -> JobHandle<'static> {
    let cluster = Cluster::new(hosts, process)
        .secret(SECRET)
        .peer_timeout(Span::from_secs(6));
    job.cluster(cluster)
        .threads(1)
        .batch_size(64)
        .pin(false)
        .spawn()
        .unwrap()
}

fn relayed(job: impl Fn() -> Job<'static>, edit: Edit) -> (Vec<Result<Report, Error>>, Relay) {
    let (hosts, mut jobs) = (hosts::free(2), Vec::new());
    let relay = Relay::start(&hosts[0], |process| jobs.push(seat(job(), &hosts, process)), edit);
    (jobs.into_iter().map(JobHandle::wait).collect(), relay)
}

fn has(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|part| part == text.as_bytes())
}

#[test]
fn neither_records_nor_state_nor_errors_can_be_read() {
    let (input, rows, state) = (numbers(4000), TestSink::new(), tempfile::tempdir().unwrap());
    let job = || cards(input.path(), &rows).checkpoint_dir(state.path());
    let (outcomes, relay) = relayed(job, Box::new(|_, _, frame| frame));
    outcomes.into_iter().for_each(|outcome| drop(outcome.unwrap()));
    assert_eq!(rows.take(), [40; 100]);
    let bytes = relay.recording().concat();
    assert!(bytes.len() > 1500 * MARK.len(), "about half the records cross");
    // Each checkpoint has the names of its states.
    assert!(!has(&bytes, MARK) && !has(&bytes, "operator-1") && !has(&bytes, SECRET));

    let failing = || {
        stream!({
            source([1]).try_map(|_| Err::<u8, _>(MARK)).for_each(drop);
        })
    };
    let (outcomes, relay) = relayed(failing, Box::new(|_, _, frame| frame));
    assert!(
        outcomes
            .iter()
            .all(|outcome| has(format!("{outcome:?}").as_bytes(), MARK))
    );
    assert!(!has(&relay.recording().concat(), MARK));
}

/// Edits the third frame of each lane in turn. The first is the greeting's.
fn fails_on_every_lane(edit: fn(Vec<u8>) -> Vec<u8>, words: &str) {
    let input = numbers(4000);
    std::thread::scope(|scope| {
        for lane in 0..4 {
            let input = input.path();
            scope.spawn(move || {
                // A call that is slow to be answered is made again, past the relay. Nothing is altered then.
                let attempt = |_| {
                    let (rows, is_edited) = (TestSink::new(), Arc::new(AtomicBool::new(false)));
                    let noted = is_edited.clone();
                    let at_one = move |at, n, frame| {
                        let is_it = (at, n) == (lane, 2);
                        noted.fetch_or(is_it, SeqCst);
                        if is_it { edit(frame) } else { frame }
                    };
                    let (outcomes, _) = relayed(|| cards(input, &rows), Box::new(at_one));
                    is_edited.load(SeqCst).then_some((outcomes, rows))
                };
                let (outcomes, rows) = (0..5).find_map(attempt).expect("no frame was altered");
                let errors = Vec::from_iter(outcomes.into_iter().map(Result::unwrap_err));
                assert!(errors.iter().all(|error| error.kind() == ErrorKind::Peer), "{errors:?}");
                assert!(errors.iter().any(|error| error.to_string().contains(words)), "{errors:?}");
                assert!(rows.take().iter().all(|&count| count == 40));
            });
        }
    });
}

#[test]
fn a_flipped_bit_fails_the_job() {
    let flip = |mut frame: Vec<u8>| {
        frame[2] ^= 1;
        frame
    };
    fails_on_every_lane(flip, "altered on the way");
}

#[test]
fn a_repeated_frame_fails_the_job() {
    fails_on_every_lane(|frame| frame.repeat(2), "altered on the way");
}

#[test]
fn a_dropped_frame_fails_the_job() {
    fails_on_every_lane(|_| Vec::new(), "altered on the way");
}

#[test]
fn a_connection_that_falls_silent_fails_the_job() {
    let input = numbers(4000);
    std::thread::scope(|scope| {
        for lane in 0..4 {
            let input = input.path();
            scope.spawn(move || {
                let drop_all =
                    move |at, n, frame| if at == lane && n >= 2 { Vec::new() } else { frame };
                let (outcomes, _) = relayed(|| cards(input, &TestSink::new()), Box::new(drop_all));
                let errors =
                    Vec::from_iter(outcomes.into_iter().map(|its| its.unwrap_err().to_string()));
                assert!(errors.iter().any(|error| error.contains("silent for 6s")), "{errors:?}");
            });
        }
    });
}

#[test]
fn a_frame_that_never_ends_fails_the_job() {
    let cut = |frame: Vec<u8>| [&[0xff, 0xff], &frame[2..]].concat();
    let input = numbers(100);
    for lane in [0, 2] {
        let edit = move |at, n, frame| if (at, n) == (lane, 1) { cut(frame) } else { frame };
        let (outcomes, _) = relayed(|| cards(input.path(), &TestSink::new()), Box::new(edit));
        assert!(
            outcomes
                .into_iter()
                .all(|outcome| outcome.unwrap_err().kind() == ErrorKind::Peer)
        );
    }
}

#[test]
fn a_recorded_call_cannot_be_played_again() {
    let (input, rows) = (numbers(100), TestSink::new());
    let (hosts, mut jobs) = (hosts::free(2), Vec::new());
    let start = |process| seat(cards(input.path(), &rows), &hosts, process);
    let relay = Relay::start(&hosts[0], |n| jobs.push(start(n)), Box::new(|_, _, frame| frame));
    jobs.into_iter().for_each(|job| drop(job.wait().unwrap()));
    let recording = relay.recording();

    let first = start(0);
    for call in [&recording[0], &recording[2]] {
        let (mut stream, mut answer) = (connect(&hosts[0]), Vec::new());
        let _ = stream.write_all(call).and_then(|()| stream.read_to_end(&mut answer));
        assert!(answer.len() <= 68, "it gets the handshake, and no frame");
    }
    [start(1), first]
        .into_iter()
        .for_each(|job| drop(job.wait().unwrap()));
    assert_eq!(rows.take(), [1; 200]);
}
