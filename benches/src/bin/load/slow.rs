//! Whether checkpoints keep their interval behind slow work, and how soon a stop ends at one.

use std::fmt::Write;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use streamdsl::prelude::*;
use streamdsl_benches::summary::print_header;

const RUN: Duration = Duration::from_millis(5500);

/// A name, and how to make a job that pauses for so long over each of its rows.
type Named = (&'static str, fn(&Path, Duration) -> Job<'static>);

const JOBS: [Named; 4] = [
    ("A sink", |input, pause| {
        stream!({
            source(csv::<(u32, i64)>(input))
                .key_by(0)
                .sum(1)
                .for_each(move |_| sleep(pause));
        })
    }),
    ("A function", |input, pause| {
        stream!({
            source(csv::<(u32, i64)>(input))
                .inspect(move |_| sleep(pause))
                .key_by(0)
                .sum(1)
                .for_each(drop);
        })
    }),
    ("A sink after windows of 50 keys", |input, pause| {
        stream!({
            source(csv::<(u32, i64)>(input))
                .event_time(|r| Timestamp::from_millis(r.1), ascending())
                .key_by(0)
                .window(tumbling(2s))
                .sum(1)
                .for_each(move |_| sleep(pause));
        })
    }),
    ("A sink after 20,000 records without a row", |input, pause| {
        stream!({
            source(csv::<(u32, i64)>(input))
                .event_time(|r| Timestamp::from_millis(r.1), max_delay(20s))
                .key_by(0)
                .in_time_order()
                .sum(1)
                .for_each(move |_| sleep(pause));
        })
    }),
];

pub fn measure() -> Result<(), BoxError> {
    let (input, mut text) = (tempfile::NamedTempFile::new()?, String::new());
    (0..3_000_000).try_for_each(|n| writeln!(text, "{},{n}", n % 50))?;
    std::fs::write(&input, text)?;
    print_header(
        "A checkpoint is due each second, and the job is told to stop after 5.5 s.",
        &[
            "Slow part",
            "For each row",
            "Rows a second",
            "Checkpoints",
            "Longest gap, s",
            "Seconds to stop",
        ],
    );
    for (name, job) in JOBS {
        for pause in [100, 1000, 10_000].map(Duration::from_micros) {
            let state = tempfile::tempdir()?;
            let job = job(input.path(), pause).checkpoint_dir(state.path());
            let (job, start) = (job.checkpoint_every(Span::from_secs(1)).spawn()?, Instant::now());
            let (mut written, mut gap) = (0, Duration::ZERO);
            while start.elapsed() < RUN {
                let checkpoints = job.status().checkpoints.ok_or("the job has checkpoints")?;
                (written, gap) = (checkpoints.written, gap.max(checkpoints.age));
                sleep(Duration::from_millis(10));
            }
            let stopped = Instant::now();
            job.stop();
            let report = job.wait()?;
            let rate = report.records_out as f64 / report.elapsed.as_secs_f64();
            let (gap, stop) = (gap.as_secs_f64(), stopped.elapsed().as_secs_f64());
            println!("| {name} | {pause:?} | {rate:.0} | {written} | {gap:.2} | {stop:.2} |");
        }
    }
    Ok(())
}
