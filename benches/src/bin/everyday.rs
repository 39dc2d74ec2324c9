//! `everyday WORKLOAD FILE THREADS OUTPUT [FLAG]...` runs one job and prints `seconds=S`.

use std::path::PathBuf;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use streamdsl::prelude::*;
use streamdsl_benches::{everyday as jobs, revenue};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Workload {
    HotItemsFile,
    HotItemsLate,
    SensorIso,
    SensorJson,
    Timers,
    ViewBuyJoin,
    Funnel,
    RecentItems,
    Revenue,
    BigState,
}

#[derive(Parser)]
struct Args {
    workload: Workload,
    file: PathBuf,
    #[arg(value_name = "THREADS")]
    workers: usize,
    output: PathBuf,
    #[command(flatten)]
    run: RunArgs,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let (input, output, countries) = (&args.file, &args.output, revenue::Countries::new());
    let started = Instant::now();
    let job = match args.workload {
        Workload::HotItemsFile => jobs::hot_items_file(input, output),
        Workload::HotItemsLate => jobs::hot_items_late(input, output),
        Workload::SensorIso => jobs::sensor_iso(input, output),
        Workload::SensorJson => jobs::sensor_json(input, output),
        Workload::Timers => jobs::timers(input, output),
        Workload::ViewBuyJoin => jobs::view_buy_join(input, output),
        Workload::Funnel => jobs::funnel(input, output),
        Workload::RecentItems => jobs::recent_items(input, output),
        Workload::Revenue => revenue::job(input, &countries),
        Workload::BigState => jobs::big_state(input, output),
    };
    let code = job.threads(args.workers).run_cli_with(&args.run);
    if code != ExitCode::SUCCESS {
        return code;
    }
    if args.workload == Workload::Revenue
        && let Err(error) = std::fs::write(output, revenue::to_csv(&countries))
    {
        eprintln!("error: cannot write {}: {error}", output.display());
        return ExitCode::FAILURE;
    }
    println!("seconds={:.3}", started.elapsed().as_secs_f64());
    code
}
