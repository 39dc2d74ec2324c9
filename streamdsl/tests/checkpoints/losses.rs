//! What a job has lost is counted as it happens, and exactly once across stops and crashes.

use fastrand::Rng;
use streamdsl::ErrorKind;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSource};

use crate::support::{Folder, Gate, assert_says, at};

/// Of every ten lines, one is bad, one is late, and three lie between windows.
fn lossy(folder: &Folder) -> impl Fn(Gate) -> Job<'static> + Copy {
    let line = |n: i64| match n % 10 {
        3 => "bad bad bad bad\n".into(),
        9 => format!("{:015}\n", n - 9),
        _ => format!("{n:015}\n"),
    };
    folder.write("in", String::from_iter((0..100).map(line)));
    |gate| {
        stream!({
            source(csv::<i64>(folder.path("in")).skip_bad_records())
                .inspect(move |_| gate.pass())
                .event_time(|n| at(*n), max_delay(1ms))
                .key_by(|n| n % 3)
                .window(sliding(6ms, every = 10ms))
                .reduce(|a, _| a)
                .sink(csv(folder.path("out")));
        })
    }
}

#[test]
fn the_last_run_knows_the_losses_of_all() {
    for seed in 0..4 {
        let folder = Folder::new();
        let job = lossy(&folder);
        let legs =
            folder.in_legs(&mut Rng::with_seed(seed), (20, true), |gate| job(gate).drop_late());
        let last = legs.last().unwrap();
        let total = last.with_earlier_runs();
        assert_eq!((total.bad_records, total.late, total.between_windows), (10, 10, 30));
        assert_says(last.warnings().concat(), "10 records could not be decoded");
        assert_eq!(total.first_bad.unwrap().position().line(), 4);
    }
}

#[test]
fn a_checkpoint_counts_no_step_after_its_own() {
    for _ in 0..5 {
        let folder = Folder::new();
        let job = lossy(&folder);
        let often = folder
            .keep(job(Gate::never()))
            .threads(4)
            .checkpoint_every(Span::from_millis(1));
        often.drop_late().run().unwrap();
        folder.lose_newest();
        let total = folder
            .finish(|gate| job(gate).drop_late())
            .unwrap()
            .with_earlier_runs();
        assert_eq!((total.bad_records, total.late, total.between_windows), (10, 10, 30));
    }
}

#[test]
fn a_stop_does_not_fail_for_late_records_and_the_end_does_each_time() {
    let folder = Folder::new();
    let job = lossy(&folder);
    assert_eq!(folder.stop_after(89, job).late_dropped, 9);
    for _ in 0..2 {
        let error = folder.finish(job).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Late);
        assert_says(&error, "lack 10 records");
        assert_says(&error, "To run it anew, remove");
        assert_says(&error, "`max_delay(8ms)`");
        assert_eq!(folder.read("out").lines().count(), 30);
    }
    folder.finish(|gate| job(gate).drop_late()).unwrap();
}

#[test]
fn the_next_days_input_is_not_read_into_windows_that_have_all_closed() {
    let folder = Folder::new();
    let job = lossy(&folder);
    folder.finish(|gate| job(gate).drop_late()).unwrap();
    folder.write("in", "1000\n");
    let error = folder
        .finish(|gate| job(gate).drop_late().drop_state("source-1"))
        .unwrap_err();
    assert_says(error, "The job has finished. To run it anew");
}

#[test]
fn a_good_record_before_a_stop_counts_for_a_source_that_then_skips_all() {
    let folder = Folder::new();
    let input = folder.write("in", "000000000000001\nbad bad bad bad\n");
    let job = |gate: Gate| {
        stream!({
            source(csv::<u8>(&input).skip_bad_records())
                .inspect(move |_| gate.pass())
                .for_each(drop);
        })
    };
    folder.stop_after(1, job);
    assert_eq!(folder.finish(job).unwrap().bad_records, 1);
}

#[test]
fn misses_are_live_and_survive_a_snapshot() {
    let (table, records) = (TestSource::<u8>::new(), TestSource::<u8>::new());
    let job = || {
        stream!({
            let table = source(table.clone()).key_by(|n| *n);
            source(records.clone())
                .key_by(|n| *n)
                .lookup(table, |n, _| n)
                .for_each(drop);
        })
    };
    let mut first = Harness::new(job()).unwrap();
    first.push(&records, [1, 2]).unwrap();
    assert_eq!(first.status().report.misses, 2);
    let mut second = Harness::restore(job(), &first.snapshot().unwrap()).unwrap();
    second.push(&records, [3]).unwrap();
    assert_eq!(second.status().report.warnings(), ["3 records found nothing in a lookup's table"]);
}

struct Remind;

impl ProcessFunction<u8, u8> for Remind {
    type State = ();
    type Output = u8;

    fn on_record(
        &self,
        _: u8,
        _: &mut Option<()>,
        ctx: &mut Context<'_, u8, u8>,
    ) -> Result<(), BoxError> {
        ctx.set_timer(TimeDomain::Processing, at(i64::MAX - 1));
        Ok(())
    }
}

#[test]
fn timers_are_counted_once_no_later_run_can_fire_them() {
    let folder = Folder::new();
    let job = |gate: Gate| {
        stream!({
            source(replayable(0..3u8))
                .inspect(move |_| gate.pass())
                .key_by(|n| *n)
                .process(Remind)
                .for_each(drop);
        })
    };
    assert_eq!(folder.stop_after(1, job).unfired_timers, 0);
    assert_eq!(
        folder.finish(job).unwrap().warnings(),
        ["the job's end dropped 3 timers before they were due"]
    );
}

#[test]
fn a_sink_that_would_give_a_part_of_the_answer_is_refused() {
    let (folder, mut total, mut rows) = (Folder::new(), 0, Vec::new());
    let (sender, _receiver) = std::sync::mpsc::sync_channel(8);
    let jobs = [
        stream!({
            source(replayable(1..=4)).fold(
                &mut total,
                |part, n| *part += n,
                |total, part| *total += part,
            );
        }),
        stream!({
            source(replayable(1..=4)).collect(&mut rows);
        }),
        stream!({
            source(replayable(1..=4)).sink(sender);
        }),
    ];
    for job in jobs {
        let error = folder.keep(job).run().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_says(error, "a job with checkpoints cannot have this sink");
    }
}
