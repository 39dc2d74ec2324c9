//! What four times the records on one key cost, in each order of arrival.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use streamdsl::prelude::*;
use streamdsl_benches::summary::{positive, print_header};
use tempfile::NamedTempFile;

use crate::buffering::{Input, JOBS, SPACING};
use crate::{in_child, reported};

#[derive(clap::Args)]
pub struct Args {
    /// Records in the smaller run
    #[arg(long, default_value_t = 500_000, value_parser = positive())]
    rows: u64,
    /// Only the jobs whose names have this
    #[arg(default_value = "")]
    only: String,
}

#[derive(clap::Args)]
pub struct ChildArgs {
    job: usize,
    path: PathBuf,
    rows: i64,
    delay: Span,
}

/// Its name, whether the watermark can keep up with it, and how it shuffles the records' numbers.
type Order = (&'static str, bool, fn(&mut [u64]));

const ORDERS: [Order; 5] = [
    ("Ascending", true, |_| {}),
    ("Slight disorder", true, |all| all.chunks_mut(20).for_each(shuffle)),
    ("Descending", false, |all| all.reverse()),
    ("Newest page first", false, |all| {
        all.reverse();
        all.chunks_mut(50).for_each(<[u64]>::reverse);
    }),
    ("Random", false, shuffle),
];

fn shuffle(numbers: &mut [u64]) {
    fastrand::Rng::with_seed(numbers[0]).shuffle(numbers);
}

fn write(rows: u64, shuffle: fn(&mut [u64])) -> Result<NamedTempFile, BoxError> {
    let (file, mut numbers) = (NamedTempFile::new()?, Vec::from_iter(0..rows));
    shuffle(&mut numbers);
    let mut out = BufWriter::new(file.as_file());
    numbers.iter().try_for_each(|number| writeln!(out, "{number}"))?;
    out.into_inner().map_err(std::io::Error::from)?.sync_data()?;
    Ok(file)
}

pub fn measure(Args { rows, only }: Args) -> Result<(), BoxError> {
    let sizes = [rows, 4 * rows];
    let files = ORDERS.iter().flat_map(|order| sizes.map(|rows| write(rows, order.2)));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    print_header(
        &format!(
            "Seconds for {} records on one thread, and how many times those for {rows}.",
            sizes[1]
        ),
        &[&["Job"][..], &ORDERS.map(|order| order.0)].concat(),
    );
    for (job, (name, _)) in JOBS.iter().enumerate().filter(|(_, job)| job.0.contains(&only)) {
        print!("| {name} |");
        for ((_, is_prompt, _), files) in ORDERS.iter().zip(files.chunks(2)) {
            let seconds = |size: usize| {
                let delay = SPACING * if *is_prompt { 20 } else { sizes[size] as i64 };
                let (path, rows) = (files[size].path().to_string_lossy(), sizes[size].to_string());
                in_child(&["buffering", &job.to_string(), &path, &rows, &delay.to_string()])
                    .map(|run| run.0)
            };
            let (small, large) = (seconds(0)?, seconds(1)?);
            print!(" {large:.2}, {:.1} |", large / small);
        }
        println!();
    }
    Ok(())
}

pub fn child(ChildArgs { job, path, rows, delay }: ChildArgs) -> Result<(), BoxError> {
    reported(JOBS[job].1(Input { path, rows, delay }).threads(1))
}
