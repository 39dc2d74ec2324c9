//! Runs the programs of the Flink conformance corpus, which `conformance/README.md` defines.

mod case;
mod changes;
mod cumulate;
mod debezium;
mod distance;
mod event;
mod evictors;
mod hot_items;
mod input;
mod joins;
mod outcome;
mod over;
mod patterns;
mod random_patterns;
mod real;
mod reducers;
mod restarts;
mod tables;
mod timed_joins;
mod timers;
mod top2;
mod triggers;
mod windows;

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use fastrand::Rng;
use streamdsl::prelude::*;

use case::Case;
use outcome::Outcome;

type Result<T> = std::result::Result<T, BoxError>;

/// Builds a case's pipeline, with sinks that fill the outcome.
type Program = for<'a> fn(&Case, &'a mut Outcome) -> Result<Job<'a>>;

/// Runs each case IN_DIR/NAME.json, and writes its outputs to OUT_DIR/NAME.json.
#[derive(Parser)]
struct Args {
    /// The number of workers [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The most records that travel together [default: the library's]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// Keep each case's state within so many bytes of memory, and the rest on disk
    #[arg(long, value_name = "BYTES")]
    state_memory: Option<usize>,
    /// Stop and restore each case at random records, with random threads and batch sizes
    #[arg(long, value_name = "SEED", conflicts_with_all = ["threads", "batch_size"])]
    restarts: Option<u64>,
    /// Run each case together with these processes; each writes its part of the outputs
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "HOST:PORT,..", value_delimiter = ',', requires = "process")]
    hosts: Vec<String>,
    /// This process's place among the hosts
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "N", requires = "hosts", conflicts_with = "restarts")]
    process: Option<usize>,
    /// Where the cases are
    in_dir: PathBuf,
    /// Where the results go
    out_dir: PathBuf,
}

fn program(name: &str) -> Result<Program> {
    Ok(match name {
        "all_average" => windows::all_average,
        "cep_absent" => patterns::absent,
        "cep_any" | "cep_timeout" => patterns::pair,
        "cep_optional" => patterns::optional,
        "cep_repeat" => patterns::repeat,
        "cep_rise" => patterns::rise,
        "cep_steps" => random_patterns::steps,
        "cep_strict" => patterns::strict,
        "changes_join" => changes::join,
        "changes_join_sum" => changes::join_sum,
        "changes_sum" => changes::sum,
        "changes_upsert" => changes::upsert,
        "count_sliding" => windows::count_sliding,
        "count_tumbling" => windows::count_tumbling,
        "cumulate_sum" => cumulate::sum,
        "debezium_json" => debezium::json,
        "distance" => distance::distance,
        "evict_count" => evictors::evict_count,
        "evict_delta" => evictors::evict_delta,
        "evict_time" => evictors::evict_time,
        "hot_items" => hot_items::hot_items,
        "hot_items_top_n" => hot_items::top_n,
        "interval_outer" => timed_joins::interval_outer,
        "join_interval" => joins::interval,
        "join_window" => joins::window,
        "latest_by" => changes::latest,
        "over_lag" => over::lag,
        "over_range" => over::range,
        "over_rows" => over::rows,
        "over_unbounded" => over::unbounded,
        "rolling_reduce" => reducers::rolling_reduce,
        "session_dynamic" => windows::session_dynamic,
        "session_sum" => windows::session_sum,
        "sliding_ordered" => windows::sliding_ordered,
        "sliding_sum" => windows::sliding_sum,
        "table_count_sum" => tables::count_sum,
        "table_top2" => tables::top2,
        "table_top2_incremental" => tables::top2_incremental,
        "table_top2_naive" => tables::top2_naive,
        "table_top2_updating" => tables::top2_updating,
        "table_top2_window" => tables::top2_window,
        "table_word_frequency" => tables::word_frequency,
        "temporal_join" => timed_joins::temporal,
        "timers" => timers::timers,
        "top_speed" => evictors::top_speed,
        "trigger_continuous" => triggers::trigger_continuous,
        "trigger_count" => triggers::trigger_count,
        "trigger_delta" => triggers::trigger_delta,
        "tumbling_process" => windows::tumbling_process,
        "tumbling_reduce" => reducers::tumbling_reduce,
        "window_chain" => windows::window_chain,
        _ => return Err(format!("unknown program `{name}`").into()),
    })
}

fn run_case(path: &Path, args: &Args, random: Option<&mut Rng>) -> Result<()> {
    let case: Case = serde_json::from_slice(&fs::read(path)?)?;
    let mut outcome = Outcome::default();
    let program = program(&case.program)?;
    let result = args.out_dir.join(path.strip_prefix(&args.in_dir)?);
    if let Some(random) = random {
        let directory = result.with_extension("checkpoints");
        let stops =
            restarts::run(program, &case, &mut outcome, (&directory, args.state_memory), random)?;
        eprintln!("restored {} after records {stops:?}", path.display());
    } else {
        let mut job = program(&case, &mut outcome)?.drop_late();
        if let Some(threads) = args.threads {
            job = job.threads(threads);
        }
        if let Some(records) = args.batch_size {
            job = job.batch_size(records);
        }
        job = args.state_memory.into_iter().fold(job, Job::state_memory);
        #[cfg(feature = "cluster")]
        if let Some(process) = args.process {
            job = job.cluster(streamdsl::Cluster::new(&args.hosts, process));
        }
        job.run()?;
    }
    fs::write(&result, serde_json::to_vec(&outcome)?)
        .map_err(|error| format!("cannot write {}: {error}", result.display()).into())
}

/// Carries on after a case fails, so that one fault does not hide the other cases' results.
fn run(args: &Args) -> Result<ExitCode> {
    let mut paths: Vec<_> = fs::read_dir(&args.in_dir)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(|error| format!("cannot read {}: {error}", args.in_dir.display()))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    fs::create_dir_all(&args.out_dir)
        .map_err(|error| format!("cannot create {}: {error}", args.out_dir.display()))?;
    // A result has its case's name, and would replace the recorded answer.
    if fs::canonicalize(&args.in_dir)? == fs::canonicalize(&args.out_dir)? {
        return Err("IN_DIR and OUT_DIR must be different directories".into());
    }

    let (mut status, mut random) = (ExitCode::SUCCESS, args.restarts.map(Rng::with_seed));
    for path in &paths {
        if let Err(error) = run_case(path, args, random.as_mut()) {
            eprintln!("error: {}: {error}", path.display());
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn main() -> ExitCode {
    run(&Args::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
