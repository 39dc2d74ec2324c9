//! The operator `sum` is as precise as the field `#[sum]`.

use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};

/// From here on, an `f32` cannot grow by one.
const COARSE: f32 = 16_777_216.0;

#[test]
fn many_small_f32s_add_up() {
    let mut sums = Vec::new();
    let job = stream!({
        source(std::iter::repeat_n((0.1f32,), 100_000))
            .key_by(|_| ())
            .count_window(100_000)
            .sum(0)
            .collect(&mut sums);
    });
    job.run().unwrap();
    assert_eq!(sums, [(10_000.0,)]);
}

#[test]
fn sessions_that_merge_lose_nothing() {
    let mut sums = Vec::new();
    let job = stream!({
        source([(0, COARSE), (1, 1.0), (20, -COARSE), (21, -1.0), (22, -0.5), (10, 2.0)])
            .event_time(|r| Timestamp::from_secs(r.0), max_delay(1min))
            .window_all(session(10s))
            .sum(1)
            .collect(&mut sums);
    });
    job.run().unwrap();
    assert_eq!(sums, [(0, 1.5)]);
}

#[test]
fn a_restore_keeps_what_the_field_cannot_show() {
    let (input, sums) = (TestSource::<(f32,)>::new(), TestSink::new());
    let job = || {
        stream!({
            source(input.clone()).key_by(|_| ()).sum(0).sink(sums.clone());
        })
    };
    let mut test = Harness::new(job()).unwrap();
    for value in [COARSE, 1.0, -COARSE] {
        test.push(&input, [(value,)]).unwrap();
        test = Harness::restore(job(), &test.snapshot().unwrap()).unwrap();
    }
    assert_eq!(sums.take(), [(COARSE,), (COARSE,), (1.0,)]);
}
