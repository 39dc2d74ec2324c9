//! `distinct_by` on records that are out of order.

use fastrand::Rng;
use streamdsl::prelude::*;

use crate::support::{Event, SETTINGS, at, run};

/// The records that pass, and the late ones.
fn distinct(events: &[Event], delay: Span, setting: (usize, usize)) -> [Vec<Event>; 2] {
    let (mut passed, mut late) = (Vec::new(), Vec::new());
    let job = stream!({
        let (distinct, too_late) = source(events.to_vec())
            .event_time(at, max_delay(delay))
            .distinct_by(0, 10s)
            .with_late();
        distinct.collect(&mut passed);
        too_late.collect(&mut late);
    });
    assert_eq!(run(job, setting).late, late.len() as u64);
    [passed, late]
}

#[test]
fn a_duplicate_is_within_the_limit_either_way() {
    let events = [('a', 100), ('a', 5), ('a', 50), ('a', 91), ('a', 14), ('a', 90)];
    let [passed, late] = distinct(&events, Span::from_mins(5), SETTINGS[0]);
    assert_eq!((passed, late), (vec![('a', 100), ('a', 5), ('a', 50), ('a', 90)], vec![]));
}

#[test]
fn a_record_whose_original_may_be_forgotten_is_late() {
    let events = [('a', 1), ('b', 100), ('a', 2), ('b', 95)];
    let [passed, late] = distinct(&events, Span::ZERO, SETTINGS[0]);
    assert_eq!((passed, late), (vec![('a', 1), ('b', 100)], vec![('a', 2)]));
}

#[test]
fn it_agrees_with_a_model_that_forgets_nothing() {
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let events =
            Vec::from_iter((0..200).map(|n| (random.char('a'..'d'), n - random.i64(0..60))));
        let mut expected = Vec::<Event>::new();
        for &(key, time) in &events {
            if !expected
                .iter()
                .any(|other| other.0 == key && (other.1 - time).abs() < 10)
            {
                expected.push((key, time));
            }
        }
        let rows = distinct(&events, Span::from_mins(1), SETTINGS[seed as usize % 3]);
        assert_eq!(rows, [expected, vec![]], "seed {seed}");
    }
}
