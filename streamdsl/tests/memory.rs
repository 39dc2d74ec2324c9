//! Allocations and peak memory, as a counting allocator sees them.
//!
//! Each measure has a control: a pipeline that is wasteful on purpose, which it must catch.

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use streamdsl::prelude::*;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `alloc` got this pointer from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The counters are the whole process's, so tests take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, Debug)]
struct Usage {
    allocations: usize,
    peak: usize,
    rows: u64,
}

/// Large enough that the few allocations of each step stand apart from any for each record.
const LARGE_BATCH: usize = 128;
/// Small enough that the batches in flight, whose number depends on timing, do not look like a leak.
const SMALL_BATCH: usize = 24;

fn measure(job: Job<'_>, threads: usize, batch: usize) -> Usage {
    let (allocations, live) = (ALLOCATIONS.load(Relaxed), LIVE.load(Relaxed));
    PEAK.store(live, Relaxed);
    let report = job.threads(threads).batch_size(batch).pin(false).run().unwrap();
    Usage {
        allocations: ALLOCATIONS.load(Relaxed) - allocations,
        peak: PEAK.load(Relaxed).saturating_sub(live),
        rows: report.records_out,
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    id: Text,
    millis: i64,
    x: f64,
    y: f64,
}

#[aggregate(input = Reading)]
struct Tally {
    #[count]
    count: u64,
}

#[aggregate(input = Reading)]
struct Range {
    #[min(x)]
    min: f64,
    #[max(x)]
    max: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Top2([Option<f64>; 2]);

#[table_aggregate]
impl Top2 {
    fn accumulate(&mut self, x: f64) {
        if Some(x) > self.0[0] {
            self.0 = [Some(x), self.0[0]];
        } else if Some(x) > self.0[1] {
            self.0[1] = Some(x);
        }
    }

    fn emit(&self, out: &mut impl Collector<(f64, u32)>) {
        self.0.into_iter().flatten().zip(1..).for_each(|row| out.collect(row));
    }
}

/// Keeps state for each key, and has the given way to be rid of it.
#[derive(Clone, Copy, PartialEq)]
enum Remember {
    UntilTimer,
    UntilExpiry,
    ForEver,
}

impl ProcessFunction<Text, Reading> for Remember {
    type State = f64;
    type Output = f64;

    fn on_record(
        &self,
        reading: Reading,
        state: &mut Option<f64>,
        ctx: &mut Context<'_, Text, f64>,
    ) -> Result<(), BoxError> {
        ctx.collect(*state.insert(reading.x));
        if *self == Self::UntilTimer {
            ctx.set_timer(TimeDomain::Event, ctx.timestamp() + Span::from_millis(50));
        }
        Ok(())
    }

    fn on_timer(
        &self,
        _: TimeDomain,
        _: Timestamp,
        state: &mut Option<f64>,
        _: &mut Context<'_, Text, f64>,
    ) -> Result<(), BoxError> {
        *state = None;
        Ok(())
    }

    fn time_to_live(&self) -> Option<TimeToLive> {
        (*self == Self::UntilExpiry).then(|| TimeToLive::event_time(Span::from_millis(50)))
    }
}

/// The id and the `x` of the reading at each millisecond.
type Input = fn(usize) -> (usize, usize);

/// Eight ids at a time, out of 32, so that each has pauses that end its sessions.
const FEW_KEYS: Input = |n| (n / 100 % 4 * 8 + n % 8, n);
const NEW_KEYS: Input = |n| (n / 2, n);
/// It moves once, near the start, so that there is a row.
const PARKED: Input = |n| (0, if n < 9 { 0 } else { 100 });

const SHORT: usize = 4000;
const LONG: usize = 10 * SHORT;

/// The usage of a short and of a long run, on one thread and on two.
fn usages(input: Input, batch: usize, job: impl Fn(&Path) -> Job<'static>) -> [[Usage; 2]; 2] {
    let files = [SHORT, LONG].map(|records| {
        let line = |n| format!("sensor_{},{n},{}.5,1\n", input(n).0, input(n).1);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, String::from_iter((0..records).map(line))).unwrap();
        file
    });
    let usages =
        [1, 2].map(|threads| files.each_ref().map(|f| measure(job(f.path()), threads, batch)));
    assert!(usages.as_flattened().iter().all(|usage| usage.rows > 0));
    usages
}

fn allocates_per_record([short, long]: [Usage; 2]) -> bool {
    long.allocations > short.allocations + (LONG - SHORT) / 20
}

/// Eight bytes a record is less than any key or timer that is left behind.
fn grows([short, long]: [Usage; 2]) -> bool {
    long.peak > short.peak + (LONG - SHORT) * 8
}

#[track_caller]
fn assert_steady(job: impl Fn(&Path) -> Job<'static>) {
    let _turn = turn();
    let usages = usages(FEW_KEYS, LARGE_BATCH, job);
    assert!(!usages.into_iter().any(allocates_per_record), "{usages:?}");
}

#[track_caller]
fn assert_flat(input: Input, job: impl Fn(&Path) -> Job<'static>) {
    let _turn = turn();
    let usages = usages(input, SMALL_BATCH, job);
    assert!(!usages.into_iter().any(grows), "{usages:?}");
}

/// A function from a file to a job, which runs these operators on the readings of each id.
macro_rules! keyed_job {
    ($name:ident: $($operators:tt)*) => {
        fn $name(file: &Path) -> Job<'static> {
            stream!({
                source(csv::<Reading>(file))
                    .event_time(|r| Timestamp::from_millis(r.millis), ascending())
                    .key_by(|r| r.id.clone())
                    .$($operators)*
                    .for_each(drop);
            })
        }
    };
}

keyed_job!(tumbling_count: window(tumbling(20ms)).aggregate(Tally, |_, _, t| t.count));
keyed_job!(sliding_count: window(sliding(60ms, every = 20ms)).aggregate(Tally, |_, _, t| t.count));
keyed_job!(sliding_range: window(sliding(60ms, every = 20ms)).aggregate(Range, |_, _, r| r.max - r.min));
keyed_job!(sessions: window(session(20ms)).aggregate(Tally, |_, _, t| t.count));
keyed_job!(lenient: window(tumbling(20ms)).allowed_lateness(30ms).aggregate(Tally, |_, _, t| t.count));
keyed_job!(pairs: count_window(2).aggregate(Tally, |_, _, t| t.count));
keyed_job!(movement: window(global()).trigger(delta(50.0, euclidean(fields(x, y)))).evictor(keep_last(100ms)).max_by(x));

keyed_job!(ordered: in_time_order().count_window(2).aggregate(Tally, |_, _, t| t.count));
keyed_job!(thinned: deadband(5.0, euclidean(fields(x, y)), TimeToLive::event_time(50ms)).distinct_by(id, 50ms));
keyed_job!(ranked: window(tumbling(20ms)).aggregate(Tally, |id, _, t| (id.clone(), t.count)).top_n(3, 1));

fn joined(file: &Path) -> Job<'static> {
    stream!({
        let readings = source(csv::<Reading>(file))
            .event_time(|r| Timestamp::from_millis(r.millis), ascending())
            .key_by(id);
        readings
            .left_interval_join(readings, 1ms..=50ms, |_, r| r.is_some())
            .for_each(drop);
        readings
            .window_join(readings, tumbling(20ms), |_, _, l, r| l.x + r.x)
            .for_each(drop);
    })
}

fn top2(file: &Path) -> Job<'static> {
    stream!({
        source(csv::<Reading>(file))
            .group_by(id)
            .flat_aggregate(Top2(x) as (x, rank))
            .to_retract_stream()
            .for_each(drop);
    })
}

fn remembering(file: &Path, function: Remember) -> Job<'static> {
    stream!({
        source(csv::<Reading>(file))
            .event_time(|r| Timestamp::from_millis(r.millis), ascending())
            .key_by(|r| r.id.clone())
            .process(function)
            .for_each(drop);
    })
}

mod no_allocation_per_record {
    use super::*;

    #[test]
    fn in_tumbling_windows() {
        assert_steady(tumbling_count);
    }

    #[test]
    fn in_a_sliding_count() {
        assert_steady(sliding_count);
    }

    #[test]
    fn in_a_sliding_min_and_max() {
        assert_steady(sliding_range);
    }

    #[test]
    fn in_sessions() {
        assert_steady(sessions);
    }

    #[test]
    fn under_a_delta_trigger_and_an_evictor() {
        assert_steady(movement);
    }

    #[test]
    fn in_a_table_aggregate() {
        assert_steady(top2);
    }

    #[test]
    fn is_untrue_of_a_string_for_one_record_in_ten() {
        let _turn = turn();
        let usages = usages(FEW_KEYS, LARGE_BATCH, |file| {
            stream!({
                source(csv::<Reading>(file))
                    .filter(|r| r.millis % 10 == 0)
                    .for_each(|r| drop(std::hint::black_box(r.id.to_string())));
            })
        });
        assert!(usages.into_iter().all(allocates_per_record), "{usages:?}");
    }
}

mod memory_stays_flat {
    use super::*;

    #[test]
    fn in_tumbling_windows() {
        assert_flat(NEW_KEYS, tumbling_count);
    }

    #[test]
    fn in_sliding_windows() {
        assert_flat(NEW_KEYS, sliding_count);
        assert_flat(NEW_KEYS, sliding_range);
    }

    #[test]
    fn in_sessions() {
        assert_flat(NEW_KEYS, sessions);
    }

    #[test]
    fn with_allowed_lateness() {
        assert_flat(NEW_KEYS, lenient);
    }

    #[test]
    fn in_count_windows_that_fire() {
        assert_flat(NEW_KEYS, pairs);
    }

    #[test]
    fn when_a_timer_clears_the_state() {
        assert_flat(NEW_KEYS, |file| remembering(file, Remember::UntilTimer));
    }

    #[test]
    fn with_a_time_to_live() {
        assert_flat(NEW_KEYS, |file| remembering(file, Remember::UntilExpiry));
    }

    #[test]
    fn in_joins() {
        assert_flat(NEW_KEYS, joined);
    }

    #[test]
    fn in_filters_and_rankings() {
        [ordered, thinned, ranked]
            .into_iter()
            .for_each(|job| assert_flat(NEW_KEYS, job));
    }

    #[test]
    fn for_a_parked_vehicle() {
        assert_flat(PARKED, movement);
    }

    #[test]
    fn is_untrue_of_state_that_is_kept() {
        let _turn = turn();
        let usages = usages(NEW_KEYS, SMALL_BATCH, |file| remembering(file, Remember::ForEver));
        assert!(usages.into_iter().all(grows), "{usages:?}");
    }

    #[test]
    fn when_one_record_makes_millions_of_rows() {
        const ROWS: u32 = 2_000_000;
        let _turn = turn();
        let run = |rows: u32, keeps_rows: bool, threads| {
            let mut kept = Vec::new();
            let job = stream!({
                source([rows])
                    .flat_map(|rows| 0..rows)
                    .key_by(|n| n % 4)
                    .reduce(|_, n| n)
                    .for_each(|n| kept.extend(keeps_rows.then_some(n)));
            });
            let usage = measure(job, threads, LARGE_BATCH);
            assert_eq!(usage.rows, u64::from(rows));
            usage.peak
        };
        for (rows, threads) in [(ROWS, 1), (ROWS / 4, 2)] {
            let peak = run(rows, false, threads);
            assert!(peak < 1 << 20, "{peak} bytes on {threads} threads");
        }
        assert!(run(ROWS / 6, true, 1) > 1 << 20);
    }
}

mod memory_stays_in_proportion {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn with_large_records_behind_a_slow_sink() {
        let _turn = turn();
        let job = stream!({
            source((0..4000).map(|_| vec![1u8; 100_000]))
                .for_each(|_| std::thread::sleep(std::time::Duration::from_micros(100)));
        });
        let usage = measure(job, 2, 16_384);
        assert!(usage.rows == 4000 && usage.peak < 130 * MIB, "of 400 MB: {usage:?}");
    }

    #[test]
    fn in_a_union_of_two_firings_of_one_source() {
        let _turn = turn();
        for threads in [1, 3] {
            let job = stream!({
                let keyed = source(0..100u64)
                    .event_time(|_| Timestamp::from_secs(0), ascending())
                    .key_by(|n| *n);
                let first = keyed.window(sliding(2000s, every = 1s)).max_by(|n| *n);
                let second = keyed.window(sliding(2000s, every = 1s)).min_by(|n| *n);
                first.union(second).for_each(drop);
            });
            let usage = measure(job, threads, LARGE_BATCH);
            assert!(usage.rows == 400_000 && usage.peak < 2 * MIB, "{threads}: {usage:?}");
        }
    }

    #[test]
    fn in_a_union_whose_one_branch_multiplies_the_records() {
        let _turn = turn();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "1\n".repeat(3000)).unwrap();
        let job = stream!({
            let ones = source(csv::<u64>(file.path()));
            let many = ones.flat_map(|n| std::iter::repeat_n([n; 32], 500));
            ones.map(|n| [n; 32]).union(many).for_each(drop);
        });
        let usage = measure(job, 2, 1024);
        assert!(usage.rows == 3000 * 501 && usage.peak < 48 * MIB, "of 400 MB: {usage:?}");
    }

    #[test]
    fn with_a_maximum_beside_a_distinct_count() {
        #[aggregate(input = i64)]
        struct Alone {
            #[count_distinct]
            distinct: u64,
        }
        #[aggregate(input = i64)]
        struct Beside {
            #[count_distinct]
            distinct: u64,
            #[max]
            max: i64,
        }
        macro_rules! peak {
            ($aggregate:ident, $row:expr) => {{
                let job = stream!({
                    source(0..20_000i64)
                        .event_time(|n| Timestamp::from_millis(*n), ascending())
                        .window_all(sliding(10s, every = 100ms))
                        .aggregate($aggregate, $row)
                        .for_each(drop);
                });
                measure(job, 1, SMALL_BATCH).peak
            }};
        }
        let _turn = turn();
        let alone = peak!(Alone, |_, _, its| its.distinct);
        let beside = peak!(Beside, |_, _, its| (its.distinct, its.max));
        assert!(beside < alone + alone / 4, "{beside} against {alone}");
    }
}
