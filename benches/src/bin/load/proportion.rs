//! Jobs that should cost about the same, side by side.

use std::thread::sleep;
use std::time::Duration;

use streamdsl::prelude::*;
use streamdsl_benches::summary::print_header;

use crate::{in_child, reported};

#[derive(clap::Args)]
pub struct Args {
    #[arg(hide = true)]
    only: Option<usize>,
}

/// A key, a time in seconds, and a value.
type Event = (u64, i64, u64);

/// 100 keys, over two days.
fn events(count: u64) -> impl Iterator<Item = Event> {
    (0..count).map(move |n| (n % 100, (n * 172_800 / count) as i64, n))
}

fn at(event: &Event) -> Timestamp {
    Timestamp::from_secs(event.1)
}

/// A job with an aggregate of these fields, in sliding windows.
macro_rules! fields {
    ($size:tt every $slide:tt: $($fields:tt)*) => {
        || {
            #[aggregate(input = Event)]
            #[derive(Clone, Serialize, Deserialize)]
            struct Fields { $($fields)* }
            let job = stream!({
                source(events(2_000_000))
                    .event_time(at, ascending())
                    .key_by(0)
                    .window(sliding($size, every = $slide))
                    .aggregate(Fields)
                    .for_each(drop);
            });
            job.threads(1)
        }
    };
}

/// The end of the input fires 14.4 M rows in each branch.
fn two_firings(unites: bool) -> Job<'static> {
    stream!({
        let keyed = source(0..10_000u64)
            .event_time(|_| Timestamp::from_secs(0), ascending())
            .key_by(|n| *n);
        let first = keyed.window(sliding(1d, every = 1min)).max_by(|n| *n);
        let second = keyed.window(sliding(1d, every = 1min)).min_by(|n| *n);
        if unites {
            first.union(second).for_each(drop);
        } else {
            first.for_each(drop);
            second.for_each(drop);
        }
    })
}

fn one_multiplies(unites: bool) -> Job<'static> {
    stream!({
        let numbers = source(0..20_000u64);
        let many = numbers.flat_map(|_| 0..4000u64);
        if unites {
            numbers.union(many).for_each(drop);
        } else {
            numbers.for_each(drop);
            many.for_each(drop);
        }
    })
}

fn large_records(pause: Duration) -> Job<'static> {
    stream!({
        source((0..20_000).map(|_| vec![1u8; 100_000])).for_each(move |_| sleep(pause));
    })
}

/// A job's name, and how to make it.
type Named = (&'static str, fn() -> Job<'static>);

const JOBS: &[Named] = &[
    ("`count_distinct`, 1 d every 5 min", fields!(1d every 5min: #[count_distinct(2)] a: u64)),
    ("`max`", fields!(1d every 5min: #[max(2)] b: u64)),
    ("Both", fields!(1d every 5min: #[count_distinct(2)] a: u64, #[max(2)] b: u64)),
    ("`count`, 1 h every 10 s", fields!(1h every 10s: #[count] a: u64)),
    ("`last`", fields!(1h every 10s: #[last(2)] b: u64)),
    ("Both", fields!(1h every 10s: #[count] a: u64, #[last(2)] b: u64)),
    ("The operator `sum`, 100 records, 1 d every 1 s", || {
        stream!({
            source(events(100))
                .event_time(at, ascending())
                .key_by(0)
                .window(sliding(1d, every = 1s))
                .sum(2)
                .for_each(drop);
        })
    }),
    ("Two firings of one source, to two sinks", || two_firings(false)),
    ("To a union", || two_firings(true)),
    ("A source and 4,000 rows of each record, to two sinks", || one_multiplies(false)),
    ("To a union", || one_multiplies(true)),
    ("An iterator of 100 kB records, to a quick sink", || large_records(Duration::ZERO)),
    ("To one that takes 100 µs", || large_records(Duration::from_micros(100))),
];

pub fn measure(Args { only }: Args) -> Result<(), BoxError> {
    if let Some(job) = only {
        return reported(JOBS[job].1());
    }
    print_header("Each job runs once.", &["Job", "Seconds", "Peak MiB"]);
    for (job, (name, _)) in JOBS.iter().enumerate() {
        let (seconds, mebibytes) = in_child(&["proportion", &job.to_string()])?;
        println!("| {name} | {seconds:.2} | {mebibytes} |");
    }
    Ok(())
}
