//! Streams that branch and meet again, and failures around a junction.

use fastrand::Rng;
use streamdsl::builder::Pipeline;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};

use crate::support::{Event, at, events, run};

#[test]
fn each_input_keeps_its_order() {
    for seed in 0..12 {
        let mut rows = Vec::new();
        let job = stream!({
            source(0..300)
                .union(source(300..400))
                .union(source(400..400))
                .collect(&mut rows);
        });
        run(job, seed);
        let (first, second): (Vec<i32>, _) = rows.iter().partition(|&&n| n < 300);
        assert_eq!((first, second), (Vec::from_iter(0..300), Vec::from_iter(300..400)));
    }
}

#[test]
fn branches_of_one_source_meet_in_the_same_order_on_any_threads() {
    for input in (0..4).map(|seed| events(&mut Rng::with_seed(seed))) {
        let rows = |seed| {
            let (mut met, mut windows) = (Vec::new(), Vec::new());
            let job = stream!({
                let events = source(input.clone()).event_time(at, ascending());
                let all = events
                    .key_by(0)
                    .window(session(4ms))
                    .sum(2)
                    .union(events.flat_map(|event| [event; 2]))
                    .union(events.key_by(0).max_by(2));
                all.collect(&mut met);
                all.key_by(0)
                    .window(tumbling(7ms))
                    .apply(|_, _, rows| rows.to_vec())
                    .collect(&mut windows);
            });
            let late = run(job.drop_late(), seed).late;
            (met, windows, late)
        };
        let expected = rows(0);
        assert!(expected.0.len() > 3 * input.len());
        assert!(expected.2 > 0, "no record is late");
        (1..12).for_each(|seed| assert_eq!(rows(seed), expected, "seed {seed}"));
    }
}

#[test]
fn time_is_that_of_the_slower_input_also_after_a_restore() {
    let (fast, slow, rows) = (TestSource::<Event>::new(), TestSource::new(), TestSink::new());
    let job = || {
        stream!({
            source(fast.clone())
                .event_time(at, ascending())
                .union(source(slow.clone()).event_time(at, ascending()))
                .window_all(tumbling(10ms))
                .apply(|_, window, events| (window.end().as_millis(), events.len()))
                .sink(rows.clone());
        })
    };
    let mut first = Harness::new(job()).unwrap();
    first.push(&fast, [(0, 1, 0), (0, 15, 0), (0, 25, 0)]).unwrap();
    first.push(&slow, [(0, 2, 0)]).unwrap();
    assert_eq!(rows.take(), []);

    let mut second = Harness::restore(job(), &first.snapshot().unwrap()).unwrap();
    second.push(&slow, [(0, 3, 0), (0, 99, 0)]).unwrap();
    assert_eq!(rows.take(), [(10, 3), (20, 1)]);
}

#[test]
fn endless_output_on_either_side_stops_at_a_failure_after_the_union() {
    for (seed, endless) in (0..12).zip([false, true].into_iter().cycle()) {
        let job = stream!({
            let rows = |is_endless: bool| move |_| 0..if is_endless { u64::MAX } else { 2 };
            source([()])
                .flat_map(rows(endless))
                .union(source([()]).flat_map(rows(!endless)))
                .try_for_each(|n| if n < 5000 { Ok(()) } else { Err("enough") });
        });
        let error = job.threads(1 + seed % 3).batch_size(64).pin(false).run().unwrap_err();
        assert!(error.to_string().ends_with("enough"), "{error}");
    }
}

#[test]
fn a_failure_before_a_union_has_its_position() {
    for threads in [1, 2, 5] {
        let job = stream!({
            let numbers = source(1..10_000u32);
            numbers
                .union(
                    numbers
                        .key_by(|n| n % 7)
                        .reduce(|_, n| if n == 777 { panic!("no") } else { n }),
                )
                .for_each(drop);
        });
        let error = job.threads(threads).batch_size(10).pin(false).run().unwrap_err();
        assert_eq!(error.position().unwrap().line(), 777, "{error}");
    }
}

#[test]
fn streams_of_two_jobs_cannot_meet() {
    let (one, other) = (Pipeline::new(), Pipeline::new());
    one.source([1]).union(other.source([2])).for_each(drop);
    assert!(
        one.build()
            .run()
            .unwrap_err()
            .to_string()
            .ends_with("two different jobs")
    );
}

#[test]
fn the_plan_shows_both_inputs() {
    let job = stream!({
        source([1]).map(|n| n + 1).followed_by(source([2])).print();
    });
    let plan = job.explain().unwrap();
    assert!(
        plan.to_string()
            .contains("from 2 and 3\n      the second input waits"),
        "{plan}"
    );
    assert!(plan.mermaid().contains("  n2 ==> n4\n  n3 ==> n4\n"), "{}", plan.mermaid());
}
