//! When a process function's state expires.

use streamdsl::prelude::*;
use streamdsl::testing::{Harness, Snapshot, TestSink, TestSource};

use crate::support::{Event, SETTINGS, at, run};

/// Gives each key's count after each record, and if it has a delay, negated by a timer.
struct Counter {
    time_to_live: Option<TimeToLive>,
    delay: Option<Span>,
}

impl<T> ProcessFunction<char, T> for Counter {
    type State = i64;
    type Output = i64;

    fn on_record(
        &self,
        _: T,
        count: &mut Option<i64>,
        ctx: &mut Context<'_, char, i64>,
    ) -> Result<(), BoxError> {
        ctx.collect(*count.insert(count.unwrap_or(0) + 1));
        self.delay
            .inspect(|&delay| ctx.set_timer(TimeDomain::Event, ctx.timestamp() + delay));
        Ok(())
    }

    fn on_timer(
        &self,
        _: TimeDomain,
        _: Timestamp,
        count: &mut Option<i64>,
        ctx: &mut Context<'_, char, i64>,
    ) -> Result<(), BoxError> {
        ctx.collect(-count.unwrap_or(0));
        Ok(())
    }

    fn time_to_live(&self) -> Option<TimeToLive> {
        self.time_to_live
    }
}

fn seconds(time_to_live: i64) -> Option<TimeToLive> {
    Some(TimeToLive::event_time(Span::from_secs(time_to_live)))
}

#[test]
fn state_expires_without_the_help_of_another_key() {
    for (setting, delay) in SETTINGS.into_iter().zip([0, 0, 60]) {
        let (mut counts, mut passed) = (Vec::new(), Vec::new());
        let job = stream!({
            let keyed = source([0, 5, 10, 15].map(|second| ('a', second)))
                .event_time(at, max_delay(Span::from_secs(delay)))
                .key_by(0);
            keyed
                .process(Counter { time_to_live: seconds(1), delay: None })
                .collect(&mut counts);
            keyed
                .deadband(1.0, |_, _| 0.0, TimeToLive::event_time(1s))
                .collect(&mut passed);
        });
        run(job, setting);
        assert_eq!((counts, passed.len()), (vec![1; 4], 4));
    }
}

#[test]
fn the_life_of_a_side_inputs_state_begins_with_time() {
    let mut counts = Vec::new();
    let job = stream!({
        source([('b', 100), ('a', 105), ('b', 200), ('c', 200)])
            .event_time(at, ascending())
            .key_by(0)
            .connect(source(['a', 'c']).key_by(|key| *key))
            .process(Counter { time_to_live: seconds(10), delay: None })
            .collect(&mut counts);
    });
    run(job, SETTINGS[0]);
    assert_eq!(counts, [1, 1, 1, 2, 1, 1]);
}

/// Runs on `events`, and gives the rows and the state after them.
fn leg(counter: Counter, from: Option<&Snapshot>, events: &[Event]) -> (Vec<i64>, Snapshot) {
    let (input, rows) = (TestSource::new(), TestSink::new());
    let job = stream!({
        source(input.clone())
            .event_time(at, max_delay(3s))
            .key_by(0)
            .process(counter)
            .sink(rows.clone());
    });
    let mut job = match from {
        Some(snapshot) => Harness::restore(job, snapshot).unwrap(),
        None => Harness::new(job).unwrap(),
    };
    for &event in events {
        job.advance_clock(at(&event)).unwrap();
        job.push(&input, [event]).unwrap();
    }
    (rows.take(), job.snapshot().unwrap())
}

#[test]
fn a_timer_finds_the_state_that_was_alive_at_its_time() {
    let counter = || Counter { time_to_live: seconds(2), delay: Some(Span::from_secs(1)) };
    let (before, snapshot) = leg(counter(), None, &[('a', 0), ('a', 0), ('a', 3)]);
    let (after, _) = leg(counter(), Some(&snapshot), &[('b', 50)]);
    assert_eq!((before, after), (vec![1, 2, 1], vec![1, -2, -1]));
}

#[test]
fn a_time_to_live_can_come_go_and_change_across_a_restore() {
    let by_clock = Some(TimeToLive::processing_time(Span::from_secs(60)));
    let cases = [
        (None, seconds(10), [2, 1]),
        (None, by_clock, [2, 1]),
        (seconds(10), None, [2, 2]),
        (by_clock, None, [2, 2]),
        (by_clock, seconds(10), [2, 1]),
        (seconds(10), seconds(200), [2, 2]),
        (seconds(200), seconds(10), [1, 1]),
    ];
    for (case, (was, now, expected)) in cases.into_iter().enumerate() {
        let counter = |time_to_live| Counter { time_to_live, delay: None };
        let (_, snapshot) = leg(counter(was), None, &[('a', 0), ('b', 0)]);
        let (counts, _) = leg(counter(now), Some(&snapshot), &[('a', 50), ('b', 100)]);
        assert_eq!(counts, expected, "case {case}");
    }
}
