//! Joins, against loops over all pairs.

use std::ops::{Bound, RangeBounds};

use fastrand::Rng;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};

use crate::support::{Event, at, events, ms, run};

fn sorted<T: Ord>(rows: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    rows
}

#[test]
fn interval_joins_of_two_sources_give_every_pair_in_range() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let (left, right, lower) = (events(random), events(random), random.i64(-12..12));
        let mut end = |span| {
            [Bound::Included(span), Bound::Excluded(span), Bound::Unbounded][random.usize(..5) / 2]
        };
        let within = (end(ms(lower)), end(ms(lower + 2 + seed as i64 % 9)));
        let (mut inner, mut outer) = (Vec::new(), Vec::new());
        let job = stream!({
            let lefts = source(left.clone()).event_time(at, max_delay(5ms)).key_by(0);
            let rights = source(right.clone()).event_time(at, max_delay(5ms)).key_by(0);
            lefts
                .interval_join(rights, within, |l, r| (l.2, Some(r.2)))
                .collect(&mut inner);
            lefts
                .left_interval_join(rights, within, |l, r| (l.2, r.map(|r| r.2)))
                .collect(&mut outer);
        });
        assert_eq!(run(job, seed).late, 0);

        let rows = |l: &Event| {
            let partners = right.iter().filter(|r| r.0 == l.0 && within.contains(&ms(r.1 - l.1)));
            let pairs = Vec::from_iter(partners.map(|r| (l.2, Some(r.2))));
            if pairs.is_empty() { vec![(l.2, None)] } else { pairs }
        };
        let expected = sorted(left.iter().flat_map(rows));
        assert_eq!(sorted(outer), expected, "seed {seed}");
        assert_eq!(sorted(inner), sorted(expected.into_iter().filter(|row| row.1.is_some())));
    }
}

/// An inner join changes how it keeps a key that has many records, or one far ahead of its time.
#[test]
fn a_hot_key_and_records_far_ahead_meet_their_partners_in_the_order_of_an_outer_join() {
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let event = |n: u32| {
            let key = if n % 600 < 300 && random.bool() { 0 } else { random.u8(..40) };
            (key, i64::from(n) + if random.u32(..60) == 0 { random.i64(200..900) } else { 0 }, n)
        };
        let input = Vec::from_iter((0..1500).map(event));
        let (lower, upper) = [(0, 3), (70, 80), (-90, -60), (-5, 120)][seed as usize % 4];
        let (mut inner, mut outer) = (Vec::new(), Vec::new());
        let job = stream!({
            // Only the right side has the outliers, so the left one's watermark is the join's.
            let all = source(input.clone());
            let lefts = all
                .event_time(|e| Timestamp::from_millis(e.2.into()), ascending())
                .key_by(0);
            let rights = all.event_time(at, max_delay(0ms)).key_by(0);
            lefts
                .interval_join(rights, ms(lower)..=ms(upper), |l, r| (l.2, r.2))
                .collect(&mut inner);
            lefts
                .left_interval_join(rights, ms(lower)..=ms(upper), |l, r| r.map(|r| (l.2, r.2)))
                .collect(&mut outer);
        });
        assert_eq!(run(job, seed).late, 0);

        let pairs = input.iter().flat_map(|l| {
            let is_near =
                move |r: &&Event| r.0 == l.0 && (lower..=upper).contains(&(r.1 - i64::from(l.2)));
            input.iter().filter(is_near).map(move |r| (l.2, r.2))
        });
        assert_eq!(inner, Vec::from_iter(outer.into_iter().flatten()), "seed {seed}");
        assert_eq!(sorted(inner), sorted(pairs), "seed {seed}");
    }
}

#[test]
fn a_window_join_of_two_sources_gives_the_pairs_of_each_window_in_order() {
    for seed in 0..12 {
        let random = &mut Rng::with_seed(seed);
        let (left, right, mut rows) = (events(random), events(random), Vec::new());
        let job = stream!({
            source(left.clone())
                .event_time(at, max_delay(5ms))
                .key_by(0)
                .window_join(
                    source(right.clone()).event_time(at, max_delay(5ms)).key_by(0),
                    sliding(20ms, every = 10ms),
                    |&key, window, l, r| (window.start().as_millis(), key, l.2, r.2),
                )
                .collect(&mut rows);
        });
        run(job, seed);
        let mut expected = Vec::new();
        for start in (-100..500).step_by(10) {
            let is_in = |event: &&Event| (start..start + 20).contains(&event.1);
            for l in left.iter().filter(is_in) {
                let partners = right.iter().filter(is_in).filter(|r| r.0 == l.0);
                expected.extend(partners.map(|r| (start, l.0, l.2, r.2)));
            }
        }
        assert_eq!(rows, sorted(expected), "seed {seed}");
    }
}

#[test]
fn a_left_record_is_alone_once_no_partner_can_come_and_late_records_are_routed() {
    let (orders, payments) = (TestSource::<Event>::new(), TestSource::<Event>::new());
    let (rows, late) = (TestSink::new(), TestSink::new());
    let job = stream!({
        let paid = source(payments.clone()).event_time(at, ascending()).key_by(0);
        let (joined, missed) = source(orders.clone())
            .event_time(at, ascending())
            .key_by(0)
            .left_interval_join(paid, 0ms..=10ms, |order, paid| (order.0, paid.is_some()))
            .with_late();
        joined
            .window_all(tumbling(1ms))
            .apply(|_, window, rows| (window.start().as_millis(), rows.to_vec()))
            .sink(rows.clone());
        missed.sink(late.clone());
    });
    let mut job = Harness::new(job).unwrap();
    job.push(&orders, [(1, 100, 0), (2, 100, 0), (3, 500, 0)]).unwrap();
    job.push(&payments, [(2, 110, 0), (9, 111, 0)]).unwrap();
    assert_eq!(rows.take(), [(110, vec![(2, true)])], "a partner at the watermark can still come");

    job.push(&payments, [(9, 112, 0), (1, 110, 7)]).unwrap();
    assert_eq!(rows.take(), [(111, vec![(1, false)])]);
    assert_eq!(late.take(), [Either::Right((1, 110, 7))]);

    job.advance_watermark(Timestamp::from_millis(511)).unwrap();
    let status = job.status();
    let join = status
        .operators
        .iter()
        .find(|o| o.name == "left_interval_join")
        .unwrap();
    assert_eq!(
        (join.keys, join.next_firing, join.late, join.records_out),
        (Some(0), None, Some(1), 4)
    );
}

#[test]
fn a_join_reaches_the_ends_of_time() {
    let (all, mut rows) = ([(0, i64::MIN, 1), (0, i64::MAX, 2)], Vec::new());
    let job = stream!({
        let events = source(all).event_time(at, ascending()).key_by(0);
        events
            .interval_join(events, 1ms.., |l, r| (l.2, r.2))
            .collect(&mut rows);
    });
    run(job, 1);
    assert_eq!(rows, [(1, 2)]);
}

#[test]
fn an_empty_range_is_refused() {
    let within = ms(5)..ms(5);
    let job = stream!({
        let events = source([(0, 0, 0)]).event_time(at, ascending()).key_by(0);
        events.interval_join(events, within, |_, _| ()).for_each(drop);
    });
    let error = job.run().unwrap_err().to_string();
    assert!(
        error.contains("`interval_join` at") && error.ends_with("5ms..=4ms, is empty"),
        "{error}"
    );
}

/// Passes the values that are over their key's limit, with the time that the limit was set.
struct OverLimit;

impl ProcessFunction<u8, Either<Event, u32>> for OverLimit {
    type State = (u32, Timestamp);
    type Output = (u32, i64);

    fn on_record(
        &self,
        record: Either<Event, u32>,
        limit: &mut Option<Self::State>,
        ctx: &mut Context<'_, u8, Self::Output>,
    ) -> Result<(), BoxError> {
        match (record, *limit) {
            (Either::Right(new), _) => *limit = Some((new, ctx.timestamp())),
            (Either::Left((.., value)), Some((limit, since))) if value > limit => {
                ctx.collect((value, since.as_millis()));
            }
            (Either::Left(_), _) => {}
        }
        Ok(())
    }
}

#[test]
fn a_process_function_takes_a_second_stream_that_has_no_part_in_time() {
    let (values, limits) = (TestSource::<Event>::new(), TestSource::<(u8, u32)>::new());
    let rows = TestSink::new();
    let job = stream!({
        source(values.clone())
            .event_time(at, ascending())
            .key_by(0)
            .connect(source(limits.clone()).key_by(0).map_values(|limit| limit.1))
            .process(OverLimit)
            .window_all(tumbling(10ms))
            .apply(|_, _, rows| rows.to_vec())
            .sink(rows.clone());
    });
    let mut job = Harness::new(job).unwrap();
    job.push(&values, [(1, 3, 99)]).unwrap();
    job.push(&limits, [(1, 50)]).unwrap();
    job.push(&values, [(1, 4, 50), (2, 5, 99), (1, 6, 51), (1, 10, 52)])
        .unwrap();
    assert_eq!(rows.take(), [vec![(51, 3)]]);
}
