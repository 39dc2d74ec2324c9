//! Times the reading of the same rows from JSON Lines and from Avro files. The target is twice the rate.

use std::time::Instant;

use clap::Parser;
use streamdsl::io::{AvroCodec, IntoSink, IntoSource};
use streamdsl::prelude::*;
use streamdsl_benches::clicks::{Click, clicks};
use streamdsl_benches::summary::{median, positive, print_header, repeat};

const CODECS: [AvroCodec; 4] =
    [AvroCodec::Uncompressed, AvroCodec::Snappy, AvroCodec::Zstandard, AvroCodec::Deflate];

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 10_000_000, value_parser = positive())]
    rows: u64,
    #[arg(long, default_value_t = 7, value_parser = positive())]
    rounds: u64,
}

fn sum(click: &Click) -> u64 {
    let others = u64::from(click.category) + click.behavior.len() as u64;
    click.user + click.item + others + click.seconds.cast_unsigned()
}

fn write(rows: u64, output: impl IntoSink<Click>) -> Result<(), BoxError> {
    Ok(stream!({
        source(clicks(rows)).sink(output);
    })
    .run()
    .map(drop)?)
}

/// The seconds that it takes to add up every field of every row.
fn time(
    input: impl IntoSource<Item = Click>,
    threads: usize,
    expected: u64,
) -> Result<f64, BoxError> {
    let (started, mut total) = (Instant::now(), 0);
    let job = stream!({
        source(input).fold(
            &mut total,
            |part: &mut u64, click| *part += sum(&click),
            |all, part| *all += part,
        );
    });
    job.threads(threads).run()?;
    if total != expected {
        return Err("the rows have not come back as they were".into());
    }
    Ok(started.elapsed().as_secs_f64())
}

fn main() -> Result<(), BoxError> {
    let Args { rows, rounds } = Args::parse();
    let folder = tempfile::tempdir()?;
    let names = Vec::from_iter(
        ["JSON Lines".into()]
            .into_iter()
            .chain(CODECS.map(|c| format!("Avro, {c:?}"))),
    );
    let paths = Vec::from_iter(names.iter().map(|name| folder.path().join(name)));
    write(rows, jsonl(&paths[0]))?;
    for (path, codec) in paths[1..].iter().zip(CODECS) {
        write(rows, avro(path).codec(codec))?;
    }
    let expected = clicks(rows).map(|click| sum(&click)).sum();
    let read = |at: usize, threads| match at {
        0 => time(jsonl(&paths[0]), threads, expected),
        _ => time(avro(&paths[at]), threads, expected),
    };
    let runs = repeat(rounds, || {
        let both = |at| Ok([read(at, 1)?, read(at, 2)?]);
        (0..paths.len()).map(both).collect::<Result<Vec<_>, BoxError>>()
    })?;
    print_header(
        &format!("{rows} rows. Rates are in M rows a second."),
        &["File", "MB", "1 thread", "Over JSON", "2 threads", "Over JSON"],
    );
    for (at, name) in names.iter().enumerate() {
        print!("| {name} | {} |", paths[at].metadata()?.len() / 1_000_000);
        for threads in 0..2 {
            let [json, own] = [0, at].map(|at| median(&runs, |run| run[at][threads]));
            print!(" {:.1} | {:.1} |", rows as f64 / own / 1e6, json / own);
        }
        println!();
    }
    Ok(())
}
