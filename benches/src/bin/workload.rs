//! `workload WORKLOAD FILE THREADS` times one of the core workloads, and prints a checksum of its
//! output. These jobs are tuned to time the engine alone: they drop unused fields before the
//! exchange, and end in an unordered `fold`. `everyday` has jobs as a user would first write them.

use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};
use streamdsl::io::IntoSource;
use streamdsl::prelude::*;

#[derive(Parser)]
struct Args {
    workload: Workload,
    file: PathBuf,
    threads: usize,
    /// Let the workers move between cores
    #[arg(long)]
    no_pin: bool,
    /// The most records that travel together [default: the library's]
    #[arg(long)]
    batch_size: Option<usize>,
    /// Keep checkpoints in this directory, which must have none yet
    #[arg(long, value_name = "DIR")]
    checkpoint_dir: Option<PathBuf>,
    /// The time between checkpoints
    #[arg(long, value_name = "TIME", default_value = "1s", requires = "checkpoint_dir")]
    checkpoint_every: Span,
    /// Run as one of these processes; the rows and checksums of all add up to the job's
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "HOST:PORT,..", value_delimiter = ',', requires = "process")]
    hosts: Vec<String>,
    /// This process's place among the hosts
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "N", requires = "hosts")]
    process: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Workload {
    HotItems,
    SensorStats,
    Top2,
    /// `top2` with only its net changes, and so with another checksum
    Top2Net,
    TopSpeed,
    Sessions,
}

/// A checksum of rows that does not depend on their order.
#[derive(Default)]
struct Digest(u64);

impl Digest {
    fn add<const N: usize>(&mut self, row: [i64; N]) {
        let mix = |x: u32, field: i64| x.wrapping_mul(1_000_003).wrapping_add(field as u32);
        let x = u64::from(row.into_iter().fold(17, mix));
        self.merge(Self(x * x));
    }

    fn merge(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

/// Rounds to whole tenths. `f64::round` would be a library call in a portable build.
fn tenths(value: f64) -> i64 {
    (value * 10.0 + 0.5f64.copysign(value)) as i64
}

/// The `N` of `sensor_N`, which has up to three digits.
fn sensor_number(id: &str) -> i64 {
    let digit = |at: usize| id.as_bytes().get(at).map(|digit| i64::from(digit & 15));
    (7..10).fold(0, |n, at| digit(at).map_or(n, |digit| n * 10 + digit))
}

#[derive(Clone, Serialize, Deserialize)]
struct Behavior {
    user: i64,
    item: i64,
    category: u32,
    behavior: Text,
    seconds: i64,
}

#[aggregate(input = ())]
struct Events {
    #[count]
    count: i64,
}

fn hot_items<'a>(file: &Path, digest: &'a mut Digest) -> Job<'a> {
    stream!({
        source(csv::<Behavior>(file))
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .key_by(item)
            .map_values(|_| ())
            .window(sliding(1h, every = 5min))
            .aggregate(Events, |item, window, views| [*item, window.end().as_millis(), views.count])
            .fold(digest, Digest::add, Digest::merge);
    })
}

fn sessions<'a>(file: &Path, digest: &'a mut Digest) -> Job<'a> {
    stream!({
        source(csv::<Behavior>(file))
            // With the extra millisecond, an event exactly at a session's end still extends it.
            .event_time(|e| Timestamp::from_secs(e.seconds), max_delay(1ms))
            .key_by(user)
            .map_values(|_| ())
            .window(session(30min))
            .aggregate(Events, |user, window, events| {
                [*user, window.start().as_millis(), window.end().as_millis(), events.count]
            })
            .fold(digest, Digest::add, Digest::merge);
    })
}

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    id: Text,
    millis: i64,
    temperature: f64,
}

#[aggregate(input = f64)]
struct Stats {
    #[count]
    count: i64,
    #[min]
    min: f64,
    #[max]
    max: f64,
    #[sum]
    sum: f64,
}

fn sensor_stats<'a>(readings: impl IntoSource<Item = Reading>, digest: &'a mut Digest) -> Job<'a> {
    stream!({
        source(readings)
            .event_time(|r| Timestamp::from_millis(r.millis), max_delay(2s))
            .key_by(id)
            .map_values(|r| r.temperature)
            .window(tumbling(1min))
            .aggregate(Stats, |id, window, s| {
                let end = window.end().as_millis();
                [sensor_number(id), end, s.count, tenths(s.min), tenths(s.max), tenths(s.sum)]
            })
            .fold(digest, Digest::add, Digest::merge);
    })
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Top2 {
    first: Option<i64>,
    second: Option<i64>,
}

#[table_aggregate]
impl Top2 {
    fn accumulate(&mut self, temperature: i64) {
        if self.first.is_none_or(|first| temperature > first) {
            self.second = self.first.replace(temperature);
        } else if self.second.is_none_or(|second| temperature > second) {
            self.second = Some(temperature);
        }
    }

    fn emit(&self, out: &mut impl Collector<(i64, i64)>) {
        if let Some(first) = self.first {
            out.collect((first, 1));
        }
        if let Some(second) = self.second {
            out.collect((second, 2));
        }
    }
}

/// The changelog of the two highest temperatures. `number` rides along for the checksum.
macro_rules! top2 {
    ($file:expr, $digest:expr $(, $net:ident)?) => {
        stream!({
            source(csv::<Reading>($file))
                .group_by(id, number = |r| sensor_number(&r.id))
                .flat_aggregate(Top2(|r| tenths(r.temperature)) as (tenths, rank))
                .select(number, tenths, rank)
                $(.$net())?
                .to_retract_stream()
                .map(|(is_add, row)| [is_add.into(), row.number, row.tenths, row.rank])
                .fold($digest, Digest::add, Digest::merge);
        })
    };
}

#[derive(Clone, Serialize, Deserialize)]
struct Car {
    id: i32,
    speed: i32,
    distance: f64,
    millis: i64,
}

fn top_speed<'a>(file: &Path, digest: &'a mut Digest) -> Job<'a> {
    stream!({
        source(csv::<Car>(file))
            .event_time(|c| Timestamp::from_millis(c.millis), ascending())
            .key_by(|c| c.id)
            .window(global())
            // Distances have one decimal, so this is "over 50 m" whatever the floats' rounding.
            .trigger(delta(50.05, |old, new| new.distance - old.distance))
            .evictor(keep_last(10s))
            .max_by(speed)
            .map(|c| [c.id.into(), c.speed.into(), tenths(c.distance), c.millis])
            .fold(digest, Digest::add, Digest::merge);
    })
}

fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let Args {
        workload, file, threads, no_pin, batch_size, checkpoint_dir, checkpoint_every, ..
    } = args;
    let mut digest = Digest::default();
    let mut job = match workload {
        Workload::HotItems => hot_items(&file, &mut digest),
        #[cfg(feature = "parquet")]
        Workload::SensorStats if file.extension() == Some("parquet".as_ref()) => {
            sensor_stats(parquet(&file), &mut digest)
        }
        Workload::SensorStats => sensor_stats(csv(&file), &mut digest),
        Workload::Top2 => top2!(&file, &mut digest),
        Workload::Top2Net => top2!(&file, &mut digest, net),
        Workload::TopSpeed => top_speed(&file, &mut digest),
        Workload::Sessions => sessions(&file, &mut digest),
    };
    if let Some(records) = batch_size {
        job = job.batch_size(records);
    }
    if let Some(directory) = checkpoint_dir {
        job = job
            .checkpoint_dir(directory)
            .checkpoint_every(checkpoint_every)
            .only_timing_checkpoints();
    }
    #[cfg(feature = "cluster")]
    if let Some(process) = args.process {
        job = job.cluster(streamdsl::Cluster::new(args.hosts, process));
    }
    let report = job.threads(threads).pin(!no_pin).run()?;
    if report.resumed {
        return Err("the job went on from an earlier run; empty the checkpoint directory".into());
    }
    let seconds = report.elapsed.as_secs_f64();
    println!("rows={} checksum={} seconds={seconds:.3}", report.records_out, digest.0);
    if report.bytes_sent > 0 {
        println!("records={} sent={}", report.records_in, report.bytes_sent);
    }
    Ok(())
}
