//! Each fast window operator against the general one, which any call of `trigger` selects.

use std::fmt::Debug;

use fastrand::Rng;
use streamdsl::builder::Stream;
use streamdsl::prelude::*;
use streamdsl::time::{Repeated, Timed};
use streamdsl::window::{EventTimeTrigger, Session, SessionBy, Sliding, Tumbling};

use crate::support::*;

const SEEDS: u64 = 120;

#[aggregate(input = Event)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Invertible {
    #[count]
    count: u64,
    #[sum(value)]
    sum: i128,
}

#[aggregate(input = Event)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Commutative {
    #[sum(value)]
    sum: i128,
    #[max(value)]
    max: i64,
}

#[aggregate(input = Event)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct InOrder {
    #[collect(value)]
    values: Vec<i64>,
}

#[derive(Debug)]
struct Case {
    seed: u64,
    events: Vec<Event>,
    delay: Span,
    lateness: Option<Span>,
    takes_last: bool,
}

impl Case {
    /// Time drifts up through zero and sometimes jumps. The disorder often exceeds the delay.
    fn ordinary(seed: u64, rng: &mut Rng) -> Self {
        let (keys, disorder) = (rng.u32(1..6), [0, 4, 25, 90][rng.usize(..4)]);
        let mut now = rng.i64(-150..20);
        let events = Vec::from_iter((0..rng.usize(..70)).map(|_| {
            now += if rng.u8(..20) == 0 { rng.i64(0..80) } else { rng.i64(0..4) };
            event(rng.u32(..keys), now - rng.i64(0..=disorder), rng.i64(1..20))
        }));
        Self::new(seed, events, ms([0, 3, 30][rng.usize(..3)]))
    }

    fn extreme(seed: u64, rng: &mut Rng) -> Self {
        let mut events = Vec::from_iter((0..rng.usize(1..16)).map(|_| {
            let near = rng.i64(0..6) * rng.i64(0..4);
            let time = [i64::MIN + near, near, i64::MAX - near][rng.usize(..3)];
            event(rng.u32(..3), time, length(rng, true))
        }));
        if rng.bool() {
            events.sort_by_key(|e| e.time);
        }
        Self::new(seed, events, ms([0, 5, i64::MAX][rng.usize(..3)]))
    }

    fn new(seed: u64, events: Vec<Event>, delay: Span) -> Self {
        Self { seed, events, delay, lateness: None, takes_last: false }
    }

    fn with_lateness(self, rng: &mut Rng) -> Self {
        let lateness = ms([0, 1, rng.i64(2..12), rng.i64(12..60), i64::MAX][rng.usize(..5)]);
        Self { lateness: Some(lateness), takes_last: rng.bool(), ..self }
    }
}

fn length(rng: &mut Rng, is_extreme: bool) -> i64 {
    if is_extreme && rng.u8(..3) == 0 { i64::MAX - rng.i64(0..3) } else { rng.i64(1..25) }
}

fn offset(rng: &mut Rng, period: i64) -> Span {
    ms(if rng.bool() { 0 } else { rng.i64(1 - period..period) })
}

/// The key, the window, the watermark and the result.
type Row = (u32, (i64, i64), i64, String);

#[derive(Debug, Default)]
struct Outcome {
    rows: Vec<Row>,
    late: Vec<Event>,
    /// Late, partly late, between windows and unfired.
    counts: [u64; 4],
}

macro_rules! pipelines {
    ($($name:ident: $windows:ty, $function:ident $arguments:tt;)*) => {$(
        fn $name(case: &Case, windows: $windows, is_general: bool) -> Outcome {
            let mut outcome = Outcome::default();
            let Outcome { rows, late, .. } = &mut outcome;
            let job = stream!({
                let windowed = source(case.events.clone())
                    .event_time(|e| at(e.time), max_delay(case.delay))
                    .key_by(|e| e.key)
                    .window(windows);
                if is_general {
                    let (main, side) = windowed
                        .trigger(EventTimeTrigger)
                        .allowed_lateness(case.lateness.unwrap_or(Span::ZERO))
                        .$function $arguments
                        .with_late();
                    side.collect(late);
                    collect_firings(main.boxed(), case, rows);
                } else if let Some(lateness) = case.lateness {
                    let (main, side) = windowed
                        .allowed_lateness(lateness)
                        .$function $arguments
                        .with_late();
                    side.collect(late);
                    collect_firings(main.boxed(), case, rows);
                } else {
                    let (main, side) = windowed.$function $arguments.with_late();
                    side.collect(late);
                    main.collect(rows);
                }
            });
            let report = run_varied(job, if is_general { 0 } else { case.seed });
            let counts = [report.late, report.partly_late, report.between_windows, report.unfired];
            Outcome { counts, ..outcome }
        }
    )*};
}

fn collect_firings<'a>(
    firings: Stream<'a, Row, Repeated<Timed>>,
    case: &Case,
    rows: &'a mut Vec<Row>,
) {
    if case.takes_last { firings.last_firing().collect(rows) } else { firings.collect(rows) }
}

fn row(
    key: &u32,
    firing: streamdsl::window::Firing<TimeWindow>,
    result: impl Debug,
    out: &mut streamdsl::Output<'_, Row>,
) {
    let result = format!("{:?} {result:?}", firing.timing());
    out.collect((*key, bounds(firing.window()), firing.watermark().as_millis(), result));
}

pipelines! {
    tumbling_in_order: Tumbling, aggregate_process(InOrder, row);
    sliding_invertible: Sliding, aggregate_process(Invertible, row);
    sliding_commutative: Sliding, aggregate_process(Commutative, row);
    sliding_in_order: Sliding, aggregate_process(InOrder, row);
    sliding_records: Sliding, process(|key, firing, events, out| row(key, firing, events, out));
    fixed_sessions: Session, aggregate_process(InOrder, row);
    own_sessions: SessionBy<fn(&Event) -> Span>, aggregate_process(InOrder, row);
}

fn check<W: Copy + Debug>(
    is_extreme: bool,
    windows: fn(&mut Rng, bool) -> W,
    pipeline: fn(&Case, W, bool) -> Outcome,
) {
    let (mut rows, mut late) = (0, 0);
    for seed in 0..2 * SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let case = if is_extreme { Case::extreme(seed, rng) } else { Case::ordinary(seed, rng) };
        let windows = windows(rng, is_extreme);
        let case = if seed < SEEDS { case } else { case.with_lateness(rng) };
        let [fast, general] = [false, true].map(|is_general| {
            let mut outcome = pipeline(&case, windows, is_general);
            // Windows that the end of time cuts off share one end, and have no order among them.
            if case.lateness.is_none() {
                let whole = outcome.rows.partition_point(|(_, (_, end), ..)| *end < i64::MAX);
                outcome.rows[whole..].sort();
            }
            outcome
        });
        assert_eq!(fast.rows, general.rows, "{windows:?} {case:?}");
        assert_eq!(fast.counts, general.counts, "{windows:?} {case:?}");
        assert_eq!(fast.late, general.late, "{windows:?} {case:?}");
        assert_eq!(fast.late.len() as u64, fast.counts[0]);
        assert!(fast.rows.iter().all(|(_, (start, end), ..)| start <= end), "{fast:?}");
        (rows, late) = (rows + fast.rows.len(), late + fast.late.len());
    }
    assert!(rows > 100 && late > 10, "the cases gave only {rows} rows and {late} late records");
}

fn any_tumbling(rng: &mut Rng, is_extreme: bool) -> Tumbling {
    let size = length(rng, is_extreme);
    tumbling(ms(size)).offset(offset(rng, size))
}

fn any_overlapping(rng: &mut Rng, is_extreme: bool) -> Sliding {
    let size = length(rng, is_extreme);
    let slide = (size / rng.i64(1..8)).max(1);
    sliding(ms(size), ms(slide)).offset(offset(rng, slide))
}

fn any_with_gaps(rng: &mut Rng, is_extreme: bool) -> Sliding {
    let size = rng.i64(1..12);
    let slide = length(rng, is_extreme).saturating_add(size);
    sliding(ms(size), ms(slide)).offset(offset(rng, slide))
}

fn any_session(rng: &mut Rng, is_extreme: bool) -> Session {
    session(ms(length(rng, is_extreme)))
}

fn value_as_gap(_: &mut Rng, _: bool) -> SessionBy<fn(&Event) -> Span> {
    session_by((|e| ms(e.value)) as fn(&Event) -> Span)
}

macro_rules! properties {
    ($($name:ident: $windows:ident, $pipeline:ident;)*) => {$(
        mod $name {
            #[test]
            fn in_disorder() {
                super::check(false, super::$windows, super::$pipeline);
            }

            #[test]
            fn at_the_ends_of_time() {
                super::check(true, super::$windows, super::$pipeline);
            }
        }
    )*};
}

properties! {
    tumbling_windows: any_tumbling, tumbling_in_order;
    running_totals: any_overlapping, sliding_invertible;
    shared_panes: any_overlapping, sliding_commutative;
    separate_windows: any_overlapping, sliding_in_order;
    shared_records: any_overlapping, sliding_records;
    running_totals_with_gaps: any_with_gaps, sliding_invertible;
    shared_panes_with_gaps: any_with_gaps, sliding_commutative;
    separate_windows_with_gaps: any_with_gaps, sliding_in_order;
    shared_records_with_gaps: any_with_gaps, sliding_records;
    sessions: any_session, fixed_sessions;
    sessions_with_a_gap_per_record: value_as_gap, own_sessions;
}
