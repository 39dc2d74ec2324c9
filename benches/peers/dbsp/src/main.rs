//! `dbsp-peer FILE WORKERS OUTPUT BATCH` runs the workload `revenue` on Feldera's `dbsp`, with BATCH changes in
//! each transaction, and prints `seconds=S`.
//!
//! Unused columns are dropped before the join, and the count and the sum are one linear aggregate. One more thread
//! parses the next batches while the workers run.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::str::FromStr;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Instant;

use dbsp::typed_batch::IndexedZSetReader;
use dbsp::utils::Tup2;
use dbsp::{Runtime, ZWeight};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Changes of a table that is indexed by the customer.
type Changes<V> = Vec<Tup2<i64, Tup2<V, ZWeight>>>;

#[derive(Default)]
struct Batch {
    countries: Changes<String>,
    cents: Changes<i64>,
}

fn parse<T: FromStr<Err: Error + Send + Sync + 'static>>(field: &[u8]) -> Result<T> {
    Ok(str::from_utf8(field)?.parse()?)
}

fn read(path: &str, batch_size: usize, batches: SyncSender<Batch>) -> Result<()> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .buffer_capacity(128 << 10)
        .from_path(path)?;
    let (mut line, mut batch) = (csv::ByteRecord::new(), Batch::default());
    while reader.read_byte_record(&mut line)? {
        let weight = if line[0].starts_with(b"+") { 1 } else { -1 };
        if &line[1] == b"orders" {
            batch
                .cents
                .push(Tup2(parse(&line[4])?, Tup2(parse(&line[5])?, weight)));
        } else {
            batch
                .countries
                .push(Tup2(parse(&line[2])?, Tup2(parse(&line[3])?, weight)));
        }
        if batch.cents.len() + batch.countries.len() == batch_size {
            batches.send(std::mem::take(&mut batch))?;
        }
    }
    Ok(batches.send(batch)?)
}

fn main() -> Result<()> {
    let args = Vec::from_iter(std::env::args().skip(1));
    let [input, workers, output, batch_size] = &args[..] else {
        return Err("usage: dbsp-peer FILE WORKERS OUTPUT BATCH".into());
    };
    let (workers, batch_size): (usize, usize) = (workers.parse()?, batch_size.parse()?);
    let (mut circuit, (countries, cents, revenue)) = Runtime::init_circuit(workers, |circuit| {
        let (customers, countries) = circuit.add_input_indexed_zset::<i64, String>();
        let (orders, cents) = circuit.add_input_indexed_zset::<i64, i64>();
        let revenue = orders
            .join_index(&customers, |_, cents, country| Some((country.clone(), *cents)))
            .aggregate_linear_postprocess(|cents| Tup2(1i64, *cents), |totals| totals);
        Ok((countries, cents, revenue.accumulate_output()))
    })?;

    let started = Instant::now();
    let ((sender, batches), input) = (sync_channel(2), input.clone());
    let reader = std::thread::spawn(move || read(&input, batch_size, sender));
    let mut table = BTreeMap::new();
    for mut batch in batches {
        countries.append(&mut batch.countries);
        cents.append(&mut batch.cents);
        circuit.transaction()?;
        for (country, totals, weight) in revenue.concat().consolidate().iter() {
            if weight > 0 {
                table.insert(country, totals);
            } else if table.get(&country) == Some(&totals) {
                table.remove(&country);
            }
        }
    }
    reader.join().expect("the reader does not panic")?;
    let mut text = String::new();
    for (country, Tup2(orders, cents)) in table {
        writeln!(text, "{country},{orders},{cents}")?;
    }
    std::fs::write(output, text)?;
    println!("seconds={:.3}", started.elapsed().as_secs_f64());
    Ok(())
}
