//! Each sink is given the same rows in the same order at any thread count and batch size.

use std::fmt::Debug;

use streamdsl::prelude::*;

use crate::support::{Event, Setting, Tally, events, file_of, guarded};

/// Out of order by more than the pipelines allow, so that some are late.
fn jumbled(count: i64) -> Vec<Event> {
    let mut rng = fastrand::Rng::with_seed(7);
    events((0..count).map(|n| (rng.u32(..13), n * 2 - rng.i64(0..40))))
}

/// Returns the output, so that the caller can check that it is not trivial.
#[track_caller]
fn same_everywhere<R: Debug + PartialEq + Send + 'static>(output: fn(Setting) -> R) -> R {
    let expected = guarded(move || output(Setting::SERIAL));
    for setting in Setting::all() {
        assert_eq!(guarded(move || output(setting)), expected, "{setting:?}");
    }
    expected
}

#[test]
fn windows_from_a_file_to_a_file() {
    let (bytes, late, _) = same_everywhere(|setting| {
        let line = |e: Event| format!("{},{},{}\n", e.number, e.key, e.millis);
        let input = file_of(String::from_iter(jumbled(200).into_iter().map(line)));
        let output = file_of("");
        let job = stream!({
            source(csv::<Event>(&input))
                .event_time(Event::at, max_delay(3ms))
                .key_by(|e| e.key)
                .window(sliding(20ms, every = 5ms))
                .aggregate(Tally, |key, window, tally| (*key, window.end(), tally.count))
                .sink(csv(&output));
        });
        let report = setting.run(job.drop_late()).unwrap();
        let worst = report.worst_late.unwrap();
        let lines = [worst.position, worst.watermark_position].map(|at| at.unwrap().line());
        (std::fs::read_to_string(output).unwrap(), report.late, (worst.watermark, lines))
    });
    assert!(bytes.lines().count() > 200 && late > 0);
}

#[test]
fn a_second_key_by_sees_the_first_windows_in_order() {
    let rows = same_everywhere(|setting| {
        let mut rows = Vec::new();
        let job = stream!({
            source(jumbled(200))
                .event_time(Event::at, max_delay(10ms))
                .key_by(|e| e.key)
                .window(session(15ms))
                .aggregate(Tally, |key, _, tally| (*key, tally.count))
                .key_by(|row| row.1)
                .window(tumbling(50ms))
                .apply(|count, window, rows| (*count, window.end(), rows.to_vec()))
                .collect(&mut rows);
        });
        setting.run(job.drop_late()).unwrap();
        rows
    });
    assert!(rows.iter().any(|row| row.2.len() > 3));
}

#[test]
fn one_record_makes_more_rows_than_a_batch_holds() {
    let rows = same_everywhere(|setting| {
        let (size, mut rows) = (if setting.batch < 1024 { 60 } else { 2500 }, Vec::new());
        let job = stream!({
            source(0..3u64)
                .flat_map(|n| (0..size).map(move |i| (i, n + 1)))
                .key_by(|row| row.0 % 11)
                .reduce(|a, b| (b.0, if b.0 < 60 { a.1 * 3 % 1009 + b.1 } else { a.1 }))
                .flat_map(|row| {
                    std::iter::repeat_n(row, if row.0 == 7 { size as usize } else { 1 })
                })
                .collect(&mut rows);
        });
        assert_eq!(setting.run(job).unwrap().records_out, 3 * (2 * size - 1));
        rows.retain(|row| row.0 < 60);
        rows.dedup();
        rows
    });
    assert_eq!(rows.len(), 180);
}

#[test]
fn each_branch_of_a_fork() {
    let (counts, late, rolling) = same_everywhere(|setting| {
        let (mut counts, mut too_late, mut rolling) = (Vec::new(), Vec::new(), Vec::new());
        let job = stream!({
            let timed = source(jumbled(300)).event_time(Event::at, ascending());
            let (results, late) = timed
                .key_by(|e| e.key)
                .window(tumbling(10ms))
                .allowed_lateness(8ms)
                .aggregate(Tally, |key, window, tally| (*key, window.end(), tally.count))
                .with_late();
            results.collect(&mut counts);
            late.collect(&mut too_late);
            results
                .every_firing()
                .key_by(|row| row.2)
                .reduce(|a, b| (a.0 + b.0, b.1, b.2))
                .collect(&mut rolling);
            timed.for_each(drop);
        });
        assert_eq!(setting.run(job).unwrap().late, too_late.len() as u64);
        (counts, too_late, rolling)
    });
    assert_eq!(counts.len(), rolling.len());
    assert!(counts.len() > 50 && late.len() > 50);
}

/// Each record sets a timer, and two timers in three set an earlier one.
struct Cascade;

impl ProcessFunction<u32, Event> for Cascade {
    type State = ();
    type Output = (u32, Timestamp, Timestamp);

    fn on_record(
        &self,
        event: Event,
        _: &mut Option<()>,
        ctx: &mut Context<'_, u32, Self::Output>,
    ) -> Result<(), BoxError> {
        ctx.collect((event.key, event.at(), ctx.watermark()));
        ctx.set_timer(TimeDomain::Event, event.at() + Span::from_millis(25));
        Ok(())
    }

    fn on_timer(
        &self,
        domain: TimeDomain,
        time: Timestamp,
        _: &mut Option<()>,
        ctx: &mut Context<'_, u32, Self::Output>,
    ) -> Result<(), BoxError> {
        ctx.collect((*ctx.key(), time, ctx.watermark()));
        if time.as_millis() % 3 != 0 {
            ctx.set_timer(domain, time - Span::from_millis(7));
        }
        Ok(())
    }
}

#[test]
fn timers_that_set_earlier_timers() {
    let rows = same_everywhere(|setting| {
        let mut rows = Vec::new();
        let job = stream!({
            source(jumbled(200))
                .event_time(Event::at, ascending())
                .key_by(|e| e.key)
                .process(Cascade)
                .collect(&mut rows);
        });
        setting.run(job).unwrap();
        rows
    });
    assert!(rows.len() > 500);
}
