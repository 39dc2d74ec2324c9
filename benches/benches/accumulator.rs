//! A fused chain beside the same chain of boxed operators and boxed accumulators.
//!
//! All four jobs run in the engine, on one thread, so they differ only in their dispatch. Each `dyn`
//! has several implementations and passes through `black_box`, so no call can be made direct.
#![allow(missing_docs, reason = "`criterion_group!` makes a public function")]

use std::collections::BTreeMap;
use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use streamdsl::prelude::*;

/// Few enough to stay in the cache, so that memory does not hide the differences.
const READINGS: usize = 8192;
/// How often a job takes all the readings. Its start then counts for little.
const PASSES: usize = 128;
const SENSORS: u32 = 256;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Reading {
    sensor: u32,
    is_valid: bool,
    millis: i64,
    temperature: f64,
}

/// A sensor, and its count, minimum, maximum and sum.
type Row = (u32, [f64; 4]);

fn is_valid(reading: &Reading) -> bool {
    reading.is_valid
}

fn to_fahrenheit(reading: Reading) -> Reading {
    Reading { temperature: reading.temperature * 1.8 + 32.0, ..reading }
}

fn calibrate(reading: Reading) -> Reading {
    Reading { temperature: reading.temperature - f64::from(reading.sensor % 4) / 10.0, ..reading }
}

#[aggregate(input = Reading)]
struct Stats {
    #[count]
    count: u64,
    #[min(temperature)]
    min: f64,
    #[max(temperature)]
    max: f64,
    #[sum(temperature)]
    sum: f64,
}

impl Stats {
    fn values(&self) -> [f64; 4] {
        [self.count as f64, self.min, self.max, self.sum]
    }
}

trait Operator: Sync {
    fn apply(&self, reading: Reading) -> Option<Reading>;
}

struct Filter<F>(F);

impl<F: Fn(&Reading) -> bool + Sync> Operator for Filter<F> {
    fn apply(&self, reading: Reading) -> Option<Reading> {
        Some(reading).filter(&self.0)
    }
}

struct Map<F>(F);

impl<F: Fn(Reading) -> Reading + Sync> Operator for Map<F> {
    fn apply(&self, reading: Reading) -> Option<Reading> {
        Some(self.0(reading))
    }
}

type KeySelector = Box<dyn Fn(&Reading) -> u32 + Sync>;

/// The operators before the window, as an engine holds them that assembles its plan at run time.
struct BoxedOperators {
    chain: Vec<Box<dyn Operator>>,
    key: KeySelector,
}

impl BoxedOperators {
    fn new() -> Self {
        let chain: Vec<Box<dyn Operator>> = vec![
            Box::new(Filter(is_valid)),
            Box::new(Map(to_fahrenheit)),
            Box::new(Map(calibrate)),
        ];
        let key: KeySelector =
            if black_box(true) { Box::new(|r| r.sensor) } else { Box::new(|r| r.sensor / 16) };
        black_box(Self { chain, key })
    }

    #[inline]
    fn apply(&self, reading: Reading) -> Option<Reading> {
        self.chain
            .iter()
            .try_fold(reading, |reading, operator| operator.apply(reading))
    }
}

trait Accumulator: Send {
    fn add(&mut self, reading: &Reading);
    fn value(&self) -> f64;
    fn clone_box(&self) -> Box<dyn Accumulator>;
}

impl Clone for Box<dyn Accumulator> {
    fn clone(&self) -> Self {
        self.clone_box()
    }
}

/// Boxes one field of `Stats`. Its arithmetic is generated too, and so is the same.
macro_rules! boxed_field {
    (#[$function:meta] $type:ty) => {{
        #[aggregate(input = Reading)]
        struct Field {
            #[$function]
            value: $type,
        }

        struct Boxed(<Field as Aggregate>::Acc);

        impl Accumulator for Boxed {
            fn add(&mut self, reading: &Reading) {
                Field::add(&(), &mut self.0, reading);
            }

            fn value(&self) -> f64 {
                Field::result(&(), &self.0).value as f64
            }

            fn clone_box(&self) -> Box<dyn Accumulator> {
                Box::new(Self(self.0.clone()))
            }
        }

        Box::new(Boxed(Field::create(&())))
    }};
}

/// `Stats` with a boxed accumulator for each field. These jobs take no checkpoint, so it is never saved.
#[derive(Clone, Serialize, Deserialize)]
struct BoxedStats {
    #[serde(skip)]
    fields: Vec<Box<dyn Accumulator>>,
}

#[aggregate]
impl BoxedStats {
    fn create() -> Self {
        let fields: Vec<Box<dyn Accumulator>> = vec![
            boxed_field!(
                #[count]
                u64
            ),
            boxed_field!(
                #[min(temperature)]
                f64
            ),
            boxed_field!(
                #[max(temperature)]
                f64
            ),
            boxed_field!(
                #[sum(temperature)]
                f64
            ),
        ];
        Self { fields: black_box(fields) }
    }

    fn add(&mut self, reading: &Reading) {
        self.fields.iter_mut().for_each(|field| field.add(reading));
    }

    fn result(&self) -> [f64; 4] {
        std::array::from_fn(|field| self.fields[field].value())
    }
}

/// Runs a job with these operators before its window, and this function after it.
macro_rules! run {
    ($readings:ident, { $($operators:tt)* }, { $($function:tt)* }) => {{
        let mut rows = Vec::new();
        let job = stream!({
            // A source of passes, so that no channel of records is timed.
            source(0..PASSES)
                .flat_map(|_| $readings.iter().copied())
                .event_time(|r| Timestamp::from_millis(r.millis), end_of_input())
                $($operators)*
                .window(tumbling(1min))
                $($function)*
                .collect(&mut rows);
        });
        job.threads(1).run().unwrap();
        rows
    }};
}

fn fused(readings: &[Reading]) -> Vec<Row> {
    run!(
        readings,
        { .filter(is_valid).map(to_fahrenheit).map(calibrate).key_by(sensor) },
        { .aggregate(Stats, |sensor, _, stats| (*sensor, stats.values())) }
    )
}

fn boxed_operators(readings: &[Reading]) -> Vec<Row> {
    let operators = BoxedOperators::new();
    run!(
        readings,
        { .filter_map(|r| operators.apply(r)).key_by(|r| (operators.key)(r)) },
        { .aggregate(Stats, |sensor, _, stats| (*sensor, stats.values())) }
    )
}

fn boxed_accumulators(readings: &[Reading]) -> Vec<Row> {
    run!(
        readings,
        { .filter(is_valid).map(to_fahrenheit).map(calibrate).key_by(sensor) },
        { .aggregate(BoxedStats, |sensor, _, values| (*sensor, values)) }
    )
}

fn all_boxed(readings: &[Reading]) -> Vec<Row> {
    let operators = BoxedOperators::new();
    run!(
        readings,
        { .filter_map(|r| operators.apply(r)).key_by(|r| (operators.key)(r)) },
        { .aggregate(BoxedStats, |sensor, _, values| (*sensor, values)) }
    )
}

/// The rows that every job must give, calculated without the library.
fn expected_rows(readings: &[Reading]) -> Vec<Row> {
    let mut rows = BTreeMap::new();
    let all = (0..PASSES).flat_map(|_| readings.iter().copied());
    for Reading { sensor, temperature, .. } in
        all.filter(is_valid).map(to_fahrenheit).map(calibrate)
    {
        let row = rows
            .entry(sensor)
            .or_insert([0.0, f64::INFINITY, f64::NEG_INFINITY, 0.0]);
        let [count, min, max, sum] = *row;
        *row = [count + 1.0, min.min(temperature), max.max(temperature), sum + temperature];
    }
    Vec::from_iter(rows)
}

fn chains(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(1);
    let readings = Vec::from_iter((0..READINGS).map(|number| Reading {
        sensor: random.u32(..SENSORS),
        is_valid: random.u8(..50) != 0,
        millis: number as i64,
        temperature: f64::from(random.i32(-350..550)) / 10.0,
    }));
    let expected = expected_rows(&readings);

    let mut group = criterion.benchmark_group("chain");
    group.throughput(Throughput::Elements((PASSES * READINGS) as u64));
    let mut bench = |name: &str, job: fn(&[Reading]) -> Vec<Row>| {
        assert_eq!(job(&readings), expected, "{name} does the same work as the others");
        group.bench_function(name, |bencher| bencher.iter(|| job(black_box(&readings))));
    };
    bench("fused", fused);
    bench("boxed_operators", boxed_operators);
    bench("boxed_accumulators", boxed_accumulators);
    bench("all_boxed", all_boxed);
    group.finish();
}

criterion_group!(benches, chains);
criterion_main!(benches);
