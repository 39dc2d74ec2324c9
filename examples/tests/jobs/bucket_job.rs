//! The program of the `s3` tests: it copies numbers from text files to sinks of every kind.

use std::path::PathBuf;

use clap::Parser;
use streamdsl::prelude::*;

#[derive(Parser)]
struct Args {
    /// A glob of files with a number on each line
    #[arg(long)]
    input: String,
    #[arg(long)]
    follow: bool,
    /// The folder of all sinks
    #[arg(long)]
    output: PathBuf,
    #[command(flatten)]
    run: RunArgs,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let input = csv::<u32>(glob(&args.input));
    let input = if args.follow { input.follow() } else { input };
    let path = |name: &str| args.output.join(name);
    let job = stream!({
        let numbers = source(input);
        numbers.sink(csv(path("rolled/n.csv")).roll_by_size(8000).roll_every(200ms));
        if !args.follow {
            numbers.sink(jsonl(path("one.jsonl.gz")));
            numbers.sink(parquet(path("one.parquet")));
            numbers.sink(
                parquet::<u32>(path("lake/"))
                    .partition_by("digit", |n| n % 5)
                    .roll_by_size(4000),
            );
            #[cfg(feature = "avro")]
            numbers.sink(avro(path("one.avro")));
        }
    });
    job.batch_size(64).run_cli_with(&args.run)
}
