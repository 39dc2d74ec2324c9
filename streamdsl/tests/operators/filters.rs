//! `top_n`, `in_time_order`, `distinct_by`, `deadband` and the skew limit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};
use streamdsl::time::ManualClock;

use crate::support::{Event, Totals, at, event, events, failure, run, run_varied, values};

/// Up to 8 ms out of order, each with its place as its value.
fn disordered(seed: u64, keys: u32) -> Vec<Event> {
    let mut random = Rng::with_seed(seed);
    (0..400)
        .map(|n| event(random.u32(..keys), n / 2 - random.i64(0..=8), n))
        .collect()
}

#[test]
fn top_n_ranks_each_window_and_breaks_ties_by_the_row() {
    for seed in 0..12 {
        let (input, n) = (disordered(seed, 30), [1, 3, 1000][seed as usize / 4]);
        let (mut direct, mut mapped) = (Vec::new(), Vec::new());
        let job = stream!({
            let keyed = source(input.clone())
                .event_time(|e| at(e.time), max_delay(8ms))
                .key_by(key);
            keyed
                .window(sliding(40ms, every = 20ms))
                .aggregate(Totals, |&key, window, totals| (window.end(), key, totals.count))
                .top_n(n, 2)
                .collect(&mut direct);
            keyed
                .window(sliding(40ms, every = 20ms))
                .apply(|&key, window, events| (key, window.end(), events.len()))
                .map(|(key, end, count)| (end, key, count as u64))
                .top_n(n, |row| row.2)
                .collect(&mut mapped);
        });
        assert_eq!(run_varied(job, seed).late, 0);

        let mut expected = Vec::new();
        for end in (0..300).step_by(20) {
            let mut counts = BTreeMap::new();
            for event in input.iter().filter(|e| (end - 40..end).contains(&e.time)) {
                *counts.entry(event.key).or_insert(0) += 1;
            }
            let mut rows =
                Vec::from_iter(counts.into_iter().map(|(key, count)| (at(end), key, count)));
            rows.sort_by_key(|row| Reverse(row.2));
            expected.extend((1..).zip(rows).take(n));
        }
        assert_eq!((&direct, &mapped), (&expected, &expected), "seed {seed}");
    }
}

#[test]
fn only_n_rows_of_a_window_leave_a_worker_and_they_are_ranked_at_once() {
    let (input, rows) = (TestSource::new(), TestSink::new());
    let job = stream!({
        source(input.clone())
            .event_time(|e: &Event| at(e.time), ascending())
            .key_by(key)
            .window(tumbling(10ms))
            .aggregate(Totals, |&key, _, _| (key, if key == 7 { f64::NAN } else { key.into() }))
            .top_n(2, 1)
            .map(|(rank, row)| (rank, row.0))
            .sink(rows.clone());
    });
    let mut job = Harness::new(job).unwrap();
    job.push(&input, (0..100).map(|key| event(key, 9, 0)).chain([event(0, 10, 0)]))
        .unwrap();
    assert_eq!(rows.take(), [(1, 99), (2, 98)]);
    let status = job.status();
    let top = status
        .operators
        .iter()
        .find(|operator| operator.name == "top_n")
        .unwrap();
    assert_eq!((top.records_in, top.windows), (2, Some(0)));
}

#[test]
fn in_time_order_sorts_what_is_on_time_and_routes_the_rest() {
    for seed in 0..12 {
        let (input, mut ordered, mut late) = (disordered(seed, 3), Vec::new(), Vec::new());
        let job = stream!({
            let (sorted, missed) = source(input.clone())
                .event_time(|e| at(e.time), max_delay(5ms))
                .key_by(key)
                .in_time_order()
                .id("waiting")
                .with_late();
            sorted.reduce(|_, next| next).collect(&mut ordered);
            missed.collect(&mut late);
        });
        let report = run_varied(job, seed);
        let is_late = |e: &&Event| {
            input[..e.value as usize]
                .iter()
                .any(|before| before.time > e.time + 5)
        };
        let (too_late, mut expected): (Vec<Event>, _) = input.iter().partition(is_late);
        expected.sort_by_key(|e| (e.time, e.key));
        assert!(report.late > 0 && report.late == too_late.len() as u64);
        assert_eq!((ordered, late), (expected, too_late), "seed {seed}");
    }
}

#[test]
fn distinct_by_drops_repeats_within_the_limit_of_the_one_that_passed() {
    let input = [(1, 0), (2, 1), (1, 9), (1, 10), (1, 8), (2, 10), (1, 19), (2, 11), (1, 50)];
    let mut rows = Vec::new();
    run(stream!({
        source(input)
            .event_time(|r| at(r.1), max_delay(8ms))
            .distinct_by(0, 10ms)
            .collect(&mut rows);
    }));
    assert_eq!(rows, [(1, 0), (2, 1), (1, 10), (2, 11), (1, 50)]);
}

#[test]
fn a_deadband_measures_from_the_last_record_passed() {
    // Another key moves the watermark, so that the first expires.
    let input = [events([0, 3, 5, 6, 1, 0]), vec![event(1, 30, 30)], events([40, 41])].concat();
    let (mut rows, mut expiring) = (Vec::new(), Vec::new());
    run(stream!({
        let keyed = source(input).event_time(|e| at(e.time), max_delay(9ms)).key_by(key);
        keyed
            .deadband(5.0, |old, new| (new.value - old.value).abs() as f64)
            .collect(&mut rows);
        keyed
            .deadband(99.0, euclidean(fields(value)), TimeToLive::event_time(9ms))
            .collect(&mut expiring);
    }));
    assert_eq!((values(&rows), values(&expiring)), (vec![0, 6, 0, 30, 40], vec![0, 30, 40]));
}

#[test]
fn a_record_from_the_far_future_is_set_aside_before_it_moves_time() {
    let (mut counts, mut aside) = (Vec::new(), Vec::new());
    let job = stream!({
        let (timed, early) = source([1, 9_000_000_000_000, 2, 3, 1005, 1006]).event_time(
            |millis| at(*millis),
            ascending(),
            max_skew = 1s,
        );
        timed
            .window_all(tumbling(10ms))
            .apply(|_, _, all| all.to_vec())
            .collect(&mut counts);
        early.collect(&mut aside);
    });
    let report = run(job.clock(ManualClock::new(at(5))));
    assert_eq!((counts, aside), (vec![vec![1, 2, 3], vec![1005]], vec![9_000_000_000_000, 1006]));
    assert_eq!(report.warnings(), ["set aside 2 records from too far in the future"]);
}

#[test]
fn parameters_that_are_known_only_at_run_time_are_checked() {
    let (none, no_time, less) = (0, Span::ZERO, Span::from_millis(-1));
    for (case, why) in ["number of rows", "time limit", "delta threshold", "maximum skew"]
        .iter()
        .enumerate()
    {
        let error = failure(stream!({
            let timed = source([1]).event_time(|n| at(*n), ascending());
            if case == 0 {
                let highest = timed.window_all(tumbling(1s)).max_by(|n| *n);
                highest.top_n(none, |n| *n).for_each(drop);
            } else if case == 1 {
                timed.distinct_by(|n| *n, no_time).for_each(drop);
            } else if case == 2 {
                timed.key_by(|n| *n).deadband(f64::NAN, |_, _| 0.0).for_each(drop);
            } else {
                let (main, early) = timed.event_time(|n| at(*n), ascending(), max_skew = less);
                main.union(early).for_each(drop);
            }
        }));
        assert!(error.to_string().contains(&format!("the {why} must")), "{error}");
    }
}
