//! Turns the CSV of `hot_items` into Parquet, with a folder for each hour.

use std::path::PathBuf;

use clap::Parser;
use streamdsl::prelude::*;
use streamdsl_examples::{LakeRow, UserBehavior};

/// Writes every row as Parquet, in folders such as hour=2024-03-01T12.
#[derive(Parser)]
struct Args {
    /// Headerless CSV of user,item,category,behavior,seconds, or - for standard input
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// The lake's folder, on this machine or as s3://BUCKET/FOLDER
    #[arg(long, value_name = "DIR_OR_URL")]
    output: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    run: RunArgs,
}

fn main() -> ExitCode {
    let args = Args::parse();
    // The processes of a cluster share the folder, and each has parts of its own name.
    let name = match args.run.process() {
        0 => "part.parquet".into(),
        process => format!("part_{process}.parquet"),
    };
    let job = stream!({
        source(csv::<UserBehavior>(&args.input).with_args(&args.format))
            .map(LakeRow::from)
            .sink(parquet::<LakeRow>(args.output.join(name)).partition_by_hour(|row| row.time));
    });
    job.run_cli_with(&args.run)
}
