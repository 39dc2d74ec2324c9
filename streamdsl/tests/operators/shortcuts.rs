//! Shared panes, joined sessions and trimmed buffers give what the plain way gives, in any order of
//! arrival and across restores.

use std::collections::BTreeSet;
use std::fmt::Debug;

use fastrand::Rng;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};
use streamdsl::window::{Elements, Evictor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Event {
    key: u8,
    millis: i64,
    value: i8,
    number: u32,
}

type Ends<R> = (TestSource<Event>, TestSink<R>);

/// Ascending with some disorder, at random, or in pages with the newest first.
fn events(seed: u64) -> Vec<Event> {
    let mut random = Rng::with_seed(seed);
    let event = |number: u32| {
        let n = i64::from(number);
        let millis = match seed % 3 {
            0 => 2 * n - random.i64(0..30) * i64::from(random.bool()),
            1 => random.i64(0..100),
            _ => 100 - n / 10 * 10 + n % 10,
        };
        Event { key: random.u8(..2), millis, value: random.i8(-1..=1), number }
    };
    (0..120).map(event).collect()
}

/// The rows of `job`, which is restored at random places if it `restores`.
fn run<R: Send>(job: &impl Fn(Ends<R>) -> Job<'static>, seed: u64, restores: bool) -> Vec<R> {
    let (ends, mut random): (Ends<R>, _) = (Default::default(), Rng::with_seed(seed));
    let mut test = Harness::new(job(ends.clone())).unwrap();
    for event in events(seed) {
        test.push(&ends.0, [event]).unwrap();
        if restores && random.u8(..8) == 0 {
            test = Harness::restore(job(ends.clone()), &test.snapshot().unwrap()).unwrap();
        }
    }
    test.finish().unwrap();
    ends.1.take()
}

#[track_caller]
fn assert_same<R: Send + PartialEq + Debug>(
    quick: impl Fn(Ends<R>) -> Job<'static>,
    plain: impl Fn(Ends<R>) -> Job<'static>,
) {
    for seed in 0..18 {
        let expected = run(&plain, seed, false);
        assert!(!expected.is_empty());
        assert_eq!(run(&quick, seed, seed >= 6), expected, "seed {seed}");
    }
}

/// A job with these operators after its `key_by`.
macro_rules! job {
    ($delay:tt: $($operators:tt)*) => {
        |(input, rows)| stream!({
            source(input)
                .event_time(|e: &Event| Timestamp::from_millis(e.millis), max_delay($delay))
                .key_by(key)
                .$($operators)*
                .sink(rows);
        })
    };
}

#[aggregate(input = Event)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mixed {
    #[count]
    count: usize,
    #[max(value)]
    max: i8,
    #[count_distinct(|e| e.number % 13)]
    distinct: usize,
    #[first(number)]
    first: u32,
    #[last(number, filter = |e| e.value > 0)]
    last_gain: Option<u32>,
    #[min_by(value, value = number)]
    lowest: u32,
    #[collect(number)]
    all: Vec<u32>,
}

fn mixed(events: &[Event]) -> Mixed {
    Mixed {
        count: events.len(),
        max: events.iter().map(|e| e.value).max().unwrap(),
        distinct: BTreeSet::from_iter(events.iter().map(|e| e.number % 13)).len(),
        first: events[0].number,
        last_gain: events.iter().rfind(|e| e.value > 0).map(|e| e.number),
        lowest: events.iter().min_by_key(|e| e.value).unwrap().number,
        all: events.iter().map(|e| e.number).collect(),
    }
}

#[test]
fn fields_of_all_laws_share_panes() {
    assert_same(
        job!(10ms: window(sliding(35ms, every = 4ms)).aggregate(Mixed)),
        job!(10ms: window(sliding(35ms, every = 4ms)).apply(|_, _, all| mixed(all))),
    );
    assert_same(
        job!(5ms: window(sliding(30ms, every = 5ms)).allowed_lateness(12ms).aggregate(Mixed)),
        job!(5ms: window(sliding(30ms, every = 5ms)).allowed_lateness(12ms).apply(|_, _, all| mixed(all))),
    );
}

#[test]
fn so_do_the_reducers() {
    macro_rules! check {
        ($reducer:ident, $plain:expr) => {
            assert_same(
                job!(8ms: window(sliding(35ms, every = 4ms)).allowed_lateness(6ms).$reducer(value)),
                job!(8ms: window(sliding(35ms, every = 4ms)).allowed_lateness(6ms).reduce($plain)),
            );
        };
    }
    check!(sum, |a, b| Event { value: a.value + b.value, ..a });
    check!(max, |a, b| Event { value: a.value.max(b.value), ..a });
    check!(min_by, |a, b| if b.value < a.value { b } else { a });
    check!(max_by_last, |a, b| if b.value >= a.value { b } else { a });
}

#[test]
fn a_sliding_sum_has_to_fit_only_in_its_windows() {
    let mut sums = Vec::new();
    let job = stream!({
        source([(0, 100i8), (0, -100), (1, 100), (1, 100), (1, -100), (2, -100), (2, 27)])
            .event_time(|r| Timestamp::from_secs(r.0), ascending())
            .window_all(sliding(2s, every = 1s))
            .sum(1)
            .map(|r| r.1)
            .collect(&mut sums);
    });
    job.run().unwrap();
    assert_eq!(sums, [0, 100, 27, -73]);
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Appended(Vec<Event>);

#[aggregate]
impl Appended {
    fn add(&mut self, event: &Event) {
        self.0.push(event.clone());
    }

    fn merge(&mut self, later: &Self) {
        self.0.extend_from_slice(&later.0);
    }

    fn result(&self) -> Mixed {
        mixed(&self.0)
    }
}

#[test]
fn a_session_that_takes_in_a_larger_one_keeps_its_own_records_first() {
    let plain = job!(1s: window(session(4ms)).aggregate(Appended));
    assert_same(job!(1s: window(session(4ms)).aggregate(Mixed)), plain);
    assert_same(job!(1s: window(session(4ms)).apply(|_, _, all| mixed(all))), plain);
    assert_same(job!(1s: window(session(4ms)).evictor(keep_last(1h)).aggregate(Mixed)), plain);
}

/// `keep_last(25ms)`, by a scan.
struct Scanning;

impl<W> Evictor<Event, W> for Scanning {
    fn evict_before(&self, elements: &mut Elements<Event>, _window: W) -> Result<(), BoxError> {
        let newest = *elements.timestamps().iter().max().unwrap();
        elements.retain(|_, time| newest - time < Span::from_millis(25));
        Ok(())
    }
}

#[test]
fn keep_last_removes_what_a_scan_would() {
    assert_same(
        job!(1s: window(global()).trigger(count(2)).evictor(keep_last(25ms)).aggregate(Mixed)),
        job!(1s: window(global()).trigger(count(2)).evictor(Scanning).aggregate(Mixed)),
    );
    assert_same(
        job!(1s: window(session(4ms)).trigger(count(2)).evictor(keep_last(25ms)).aggregate(Mixed)),
        job!(1s: window(session(4ms)).trigger(count(2)).evictor(Scanning).aggregate(Mixed)),
    );
}
