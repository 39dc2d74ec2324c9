//! A program for the `cluster` tests, whose flags reach the job only through a closure.

use std::path::PathBuf;

use clap::Parser;
use streamdsl::prelude::*;

#[derive(Parser)]
struct Args {
    #[arg(long)]
    output: PathBuf,
    #[arg(long, short, default_value_t = 0)]
    least: i64,
    #[arg(long)]
    odd: bool,
    #[arg(long)]
    token: Option<String>,
    words: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
}

fn main() -> ExitCode {
    let Args { output, least, odd, run, .. } = Args::parse();
    let job = stream!({
        source(0..10)
            .filter(|n| *n >= least && (!odd || n % 2 == 1))
            .sink(csv(&output));
    });
    job.run_cli_with(&run)
}
