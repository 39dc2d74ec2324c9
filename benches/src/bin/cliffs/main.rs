//! `cliffs FILE [CHANGE]...` makes one small change at a time to `hot_items_file`, and prints what
//! each job spends on a row in or out. `benches/cliffs` runs it with its input and the floor.

mod changes;
mod inputs;
mod jobs;

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use streamdsl::BoxError;
use streamdsl_benches::summary::{median, nanos_each, positive, print_header};

use changes::{CHANGES, Change, Expect, PLAIN};

/// The most that a job may spend on a row, in multiples of what the floor does.
const LIMIT: f64 = 6.0;
/// Every ratio depends on the floor's time, so the floor runs several times in a round.
const JOBS_PER_FLOOR_RUN: usize = 5;

#[derive(Parser)]
struct Args {
    /// The behaviour input
    file: PathBuf,
    /// The changes to make [default: all]
    #[arg(value_parser = PossibleValuesParser::new(CHANGES.iter().map(|change| change.name)))]
    changes: Vec<String>,
    /// The program `everyday-floor`. Without it there are no ratios
    #[arg(long, value_name = "PROGRAM")]
    floor: Option<PathBuf>,
    #[arg(long, default_value_t = 2)]
    threads: usize,
    /// Runs to take the median of
    #[arg(long, default_value_t = 3, value_parser = positive())]
    rounds: u64,
    /// Where the outputs and the rewritten inputs go
    #[arg(long, value_name = "DIR", default_value = "/dev/shm")]
    scratch: PathBuf,
}

#[derive(Clone, Copy)]
struct Run {
    rows_in: u64,
    rows_out: u64,
    seconds: f64,
}

impl Run {
    fn nanos_a_row(&self) -> f64 {
        nanos_each(self.seconds, self.rows_in + self.rows_out)
    }
}

fn run_job(change: &Change, input: &Path, output: &Path, threads: usize) -> Result<Run, BoxError> {
    let job = (change.build)(input, output).threads(threads);
    let started = Instant::now();
    let report = job.run().map_err(|error| format!("{}: {error}", change.name))?;
    let seconds = started.elapsed().as_secs_f64();
    Ok(Run { rows_in: report.records_in, rows_out: report.records_out, seconds })
}

/// Returns the seconds that the floor reports.
fn run_floor(floor: &Path, input: &Path, output: &Path) -> Result<f64, BoxError> {
    let done = Command::new(floor)
        .arg("hot_items_file")
        .args([input, output])
        .output()?;
    let printed = String::from_utf8(done.stdout)?;
    let failure = || format!("the floor has failed: {}", String::from_utf8_lossy(&done.stderr));
    Ok(printed.trim().strip_prefix("seconds=").ok_or_else(failure)?.parse()?)
}

/// What the plain job did in a first run, which is not timed.
struct Reference {
    run: Run,
    bytes: Vec<u8>,
}

impl Reference {
    fn check(&self, name: &str, expect: Expect, run: Run, output: &Path) -> Result<(), BoxError> {
        let is_same = |path: &Path| fs::read(path).map(|bytes| bytes == self.bytes);
        let agrees = match expect {
            Expect::SameBytes => is_same(output)?,
            Expect::SameBytesInBothFiles => {
                is_same(output)? && is_same(&jobs::second_output(output))?
            }
            Expect::SameRowsInAnyOrder => checksum(&fs::read(output)?) == checksum(&self.bytes),
            Expect::SameRowCount => run.rows_out == self.run.rows_out,
            Expect::OtherRows => true,
        };
        if !agrees || run.rows_in != self.run.rows_in {
            return Err(format!("{name} differs from the plain job; expected {expect:?}").into());
        }
        Ok(())
    }
}

/// A checksum of the lines that does not depend on their order.
fn checksum(bytes: &[u8]) -> u64 {
    bytes.split(|&byte| byte == b'\n').fold(0, |sum, line| {
        let mut hasher = DefaultHasher::new();
        hasher.write(line);
        sum.wrapping_add(hasher.finish())
    })
}

/// Gives `work` the path of a new file, and then deletes whatever it has written.
fn with_output<T>(
    scratch: &Path,
    work: impl FnOnce(&Path) -> Result<T, BoxError>,
) -> Result<T, BoxError> {
    work(&tempfile::tempdir_in(scratch)?.path().join("output"))
}

fn print_table(args: &Args, floor_runs: &[Run], results: &[(&Change, Vec<Run>)]) {
    let Args { threads, rounds, .. } = args;
    let rows_in = results[0].1[0].rows_in;
    print_header(
        &format!(
            "{rows_in} rows in, {threads} threads, medians of {rounds}. Bold is over {LIMIT}."
        ),
        &["Job", "Change", "Rows out", "Seconds", "ns a row in or out", "Over the floor's"],
    );
    let floor = (!floor_runs.is_empty()).then(|| median(floor_runs, Run::nanos_a_row));
    let print_row = |name: &str, description: &str, runs: &[Run]| {
        let (seconds, nanos) = (median(runs, |run| run.seconds), median(runs, Run::nanos_a_row));
        let ratio = match floor.map(|floor| nanos / floor) {
            Some(ratio) if ratio > LIMIT => format!("**{ratio:.2}**"),
            Some(ratio) => format!("{ratio:.2}"),
            None => String::new(),
        };
        let rows_out = runs[0].rows_out;
        println!("| {name} | {description} | {rows_out} | {seconds:.3} | {nanos:.1} | {ratio} |");
    };
    if floor.is_some() {
        print_row("the floor", "one thread", floor_runs);
    }
    for (change, runs) in results {
        print_row(&format!("`{}`", change.name), change.description, runs);
    }
}

fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let is_chosen = |change: &&Change| {
        args.changes.is_empty() || args.changes.iter().any(|name| name == change.name)
    };
    let chosen = [&PLAIN].into_iter().chain(CHANGES.iter().filter(is_chosen));
    let mut results = Vec::from_iter(chosen.map(|change| (change, Vec::new())));
    let mut floor_runs = Vec::new();

    let scratch = tempfile::tempdir_in(&args.scratch)?;
    let reference = with_output(scratch.path(), |output| {
        let run = run_job(&PLAIN, &args.file, output, args.threads)?;
        Ok(Reference { run, bytes: fs::read(output)? })
    })?;
    for round in 1..=args.rounds {
        for group in results.chunks_mut(JOBS_PER_FLOOR_RUN) {
            if let Some(floor) = &args.floor {
                floor_runs.push(with_output(scratch.path(), |output| {
                    let run =
                        Run { seconds: run_floor(floor, &args.file, output)?, ..reference.run };
                    reference.check("the floor", Expect::SameBytes, run, output)?;
                    Ok(run)
                })?);
            }
            for (change, runs) in group {
                let input = change.input.prepare(&args.file, scratch.path())?;
                runs.push(with_output(scratch.path(), |output| {
                    let run = run_job(change, &input, output, args.threads)?;
                    reference.check(change.name, change.expect, run, output)?;
                    eprintln!("round {round}  {:20} {:.3} s", change.name, run.seconds);
                    Ok(run)
                })?);
            }
        }
    }
    print_table(&args, &floor_runs, &results);
    Ok(())
}
