//! A keyed operator whose two inputs meet on every worker, against one whose inputs meet on one.

use fastrand::Rng;
use streamdsl::prelude::*;

use crate::support::{Event, at, events};

type Both = Either<Event, Event>;

/// Shows the order of all records, the watermark that each meets, and where the timers fall.
struct Trace;

impl ProcessFunction<u8, Both> for Trace {
    type State = ();
    type Output = (Option<Both>, u8, Timestamp);

    fn on_record(
        &self,
        record: Both,
        _: &mut Option<()>,
        ctx: &mut Context<'_, u8, Self::Output>,
    ) -> Result<(), BoxError> {
        let (Either::Left(event) | Either::Right(event)) = record;
        ctx.set_timer(TimeDomain::Event, at(&event));
        ctx.collect((Some(record), event.0, ctx.watermark()));
        Ok(())
    }

    fn on_timer(
        &self,
        _: TimeDomain,
        _: Timestamp,
        _: &mut Option<()>,
        ctx: &mut Context<'_, u8, Self::Output>,
    ) -> Result<(), BoxError> {
        ctx.collect((None, *ctx.key(), ctx.watermark()));
        Ok(())
    }
}

/// Runs both ways. Each branch makes from none to three records of an event, under several keys.
fn assert_both_ways_agree(input: &[Event], threads: usize, batch_size: usize) {
    let copies =
        |event: Event, count: u32| (0..count).map(move |n| (event.0 + n as u8, event.1, n));
    let (mut parallel, mut serial) = (Vec::new(), Vec::new());
    let job = stream!({
        let all = source(input.to_vec());
        let left = all
            .event_time(at, max_delay(2ms))
            .flat_map(|e| copies(e, e.2 % 4))
            .key_by(0);
        let right = all
            .flat_map(|e| copies(e, e.2 % 3))
            .event_time(at, ascending())
            .key_by(0);
        // The second operator's stages come between this `connect` and its own operator.
        let both = left.connect(right);
        left.connect(right)
            .map_values(|both| both)
            .process(Trace)
            .collect(&mut serial);
        both.process(Trace).collect(&mut parallel);
    });
    job.threads(threads).batch_size(batch_size).pin(false).run().unwrap();
    let records: usize = input.iter().map(|e| (e.2 % 4 + e.2 % 3) as usize).sum();
    assert_eq!(serial.iter().filter(|row| row.0.is_some()).count(), records);
    assert!(parallel == serial, "on {threads} threads, in batches of {batch_size}");
}

#[test]
fn records_and_watermarks_meet_in_the_order_of_their_source_rows() {
    for seed in 0..24 {
        let input = events(&mut Rng::with_seed(seed as u64));
        assert_both_ways_agree(&input, [1, 2, 5][seed % 3], [1024, 1, 3, 17][seed % 4]);
    }
}

#[test]
fn a_batch_of_very_many_rows_keeps_its_order() {
    let input = Vec::from_iter((0..50_000).map(|n| ((n % 7) as u8, i64::from(n / 100), n)));
    assert_both_ways_agree(&input, 3, 1 << 20);
}

#[test]
fn the_plan_shows_where_two_streams_meet() {
    let job = stream!({
        let events = source([(0u8, 0i64, 0u32)]).event_time(at, ascending()).key_by(0);
        events.interval_join(events, 0ms..=1ms, |_, _| ()).for_each(drop);
        events.lookup(source([(0u8, 1)]).key_by(0), |_, _| ()).for_each(drop);
    });
    let plan = job.threads(4).explain().unwrap().to_string();
    assert_eq!(plan.matches("on every worker, for its keys").count(), 4, "{plan}");
    assert_eq!(plan.matches("through a local queue").count(), 2, "{plan}");
    assert!(!plan.contains("on one worker"), "{plan}");
}
