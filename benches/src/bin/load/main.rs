//! `load MEASUREMENT` shows whether any load makes a job quadratic, far larger, or deaf to a stop, as a
//! Markdown table. `benches/README.md` lists the measurements.

mod buffering;
mod growth;
mod proportion;
mod slow;

use std::process::Command;

use clap::Parser;
use streamdsl::{BoxError, Job};
use streamdsl_benches::process::peak_memory;

/// Measures streamdsl under awkward loads.
#[derive(Parser)]
enum Measurement {
    /// Four times the records, through each operator that buffers and in each order of arrival
    Growth(growth::Args),
    /// The time and memory of jobs that should cost about the same
    Proportion(proportion::Args),
    /// Checkpoints and a stop, behind a slow sink or function
    Slow,
    #[command(hide = true)]
    Buffering(growth::ChildArgs),
}

fn main() -> Result<(), BoxError> {
    match Measurement::parse() {
        Measurement::Growth(args) => growth::measure(args),
        Measurement::Proportion(args) => proportion::measure(args),
        Measurement::Slow => slow::measure(),
        Measurement::Buffering(args) => growth::child(args),
    }
}

/// Runs this program again, so that a job has a peak of its own. Gives what it has `reported`.
fn in_child(arguments: &[&str]) -> Result<(f64, u64), BoxError> {
    let output = Command::new(std::env::current_exe()?).args(arguments).output()?;
    let printed = String::from_utf8(output.stdout)?;
    let failure = || String::from_utf8_lossy(&output.stderr).into_owned();
    let (seconds, mebibytes) = printed.trim().split_once(' ').ok_or_else(failure)?;
    Ok((seconds.parse()?, mebibytes.parse()?))
}

/// Runs a job, and prints its seconds and the peak in MiB.
fn reported(job: Job<'_>) -> Result<(), BoxError> {
    let report = job.run()?;
    if report.records_out == 0 {
        return Err("the job has given no row".into());
    }
    println!("{} {}", report.elapsed.as_secs_f64(), peak_memory()?);
    Ok(())
}
