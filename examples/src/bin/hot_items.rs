//! Page views for each item, in an hour that slides every five minutes.

use std::path::PathBuf;

use clap::Parser;
use streamdsl::builder::Stream;
use streamdsl::prelude::*;
use streamdsl::time::Timed;
use streamdsl_examples::{UserBehavior, sample};

/// Counts each item's page views in a sliding hour.
///
/// With no input, it shows the top five items of a generated sample.
#[derive(Parser)]
struct Args {
    /// Headerless CSV of user,item,category,behavior,seconds, or - for standard input
    #[cfg_attr(
        feature = "parquet",
        doc = "(a folder or a .parquet file is read as to_lake writes it)"
    )]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Where the CSV goes, or - for standard output
    #[arg(long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// How far a record may be out of order, in ms, s, min, h or d
    #[arg(long, value_name = "TIME", default_value = "0s")]
    max_delay: Span,
    /// Keep only the N most viewed items of each window
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    #[cfg(feature = "kafka")]
    #[command(flatten)]
    kafka: streamdsl_examples::kafka::KafkaArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[aggregate(input = UserBehavior)]
struct Views {
    #[count]
    views: u64,
}

/// Its order breaks the ties of a ranking, and so for the smaller id.
#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
struct ItemViews {
    end: Timestamp,
    item: u64,
    views: u64,
}

fn hot_items(
    clicks: impl streamdsl::io::IntoSource<Item: Into<UserBehavior>>,
    top: Option<u32>,
    args: &Args,
) -> Job<'static> {
    stream!({
        let counts = source(clicks)
            .map(Into::<UserBehavior>::into)
            .event_time(|e| Timestamp::from_secs(e.seconds), max_delay(args.max_delay))
            .filter(|e| e.behavior == "pv")
            .key_by(|e| e.item)
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |&item, window, Views { views }| ItemViews {
                end: window.end(),
                item,
                views,
            });
        if let Some(n) = top {
            counts
                .top_n(n as usize, views)
                .map(|(rank, hot)| (hot.end, rank, hot.item, hot.views))
                .pipe(|rows| {
                    write(rows.boxed(), &["window_end_ms", "rank", "item_id", "count"], args)
                });
        } else {
            counts.pipe(|rows| write(rows.boxed(), &["window_end_ms", "item_id", "count"], args));
        }
    })
}

fn write<T: Serialize + 'static>(rows: Stream<'static, T, Timed>, columns: &[&str], args: &Args) {
    #[cfg(feature = "kafka")]
    if let Some(topic) = args.kafka.output(&args.run) {
        return rows.sink(topic.epoch(Epoch::Millis).csv());
    }
    rows.sink(
        csv(&args.output)
            .epoch(Epoch::Millis)
            .columns(columns.iter().copied()),
    );
}

/// A bucket has no real folders, so there a name with no extension is taken for one.
#[cfg(feature = "parquet")]
fn is_lake(input: &std::path::Path) -> bool {
    let name = input.to_string_lossy();
    let is_folder_in_bucket =
        name.contains("://") && (name.ends_with('/') || input.extension().is_none());
    input.is_dir() || is_folder_in_bucket || name.ends_with(".parquet")
}

fn main() -> ExitCode {
    let args = Args::parse();
    #[cfg(feature = "kafka")]
    if let Some(topics) = args.kafka.input() {
        #[cfg(feature = "avro")]
        if let Some(url) = &args.kafka.registry {
            return hot_items(topics.registry(url).avro::<UserBehavior>(), args.top, &args)
                .run_cli_with(&args.run);
        }
        return hot_items(topics.csv::<UserBehavior>(), args.top, &args).run_cli_with(&args.run);
    }
    let job = match &args.input {
        #[cfg(feature = "parquet")]
        Some(path) if is_lake(path) => {
            hot_items(parquet::<streamdsl_examples::LakeRow>(path), args.top, &args)
        }
        Some(path) => hot_items(csv::<UserBehavior>(path).with_args(&args.format), args.top, &args),
        None => hot_items(replayable(sample::clicks()), args.top.or(Some(5)), &args),
    };
    job.run_cli_with(&args.run)
}
