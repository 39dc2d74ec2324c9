//! Holds the files against pyarrow and DuckDB, which `.ci/peers` installs. `peer.py` has the same rows.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use rust_decimal::Decimal;
use streamdsl::io::ParquetCodec::{Brotli, Gzip, Lz4, Snappy, Uncompressed, Zstd};
use streamdsl::prelude::*;

use crate::support::{Folder, USUAL, refused, rows, write};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: u64,
    name: Option<String>,
    is_paid: bool,
    time: Timestamp,
    day: jiff::civil::Date,
    price: Decimal,
    lines: Vec<Line>,
    notes: BTreeMap<String, Option<i32>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    weight: f64,
    sizes: Option<Vec<i16>>,
}

fn sale(n: i16) -> Sale {
    let line = |at: i16| Line {
        weight: f64::from(at) / 4.0,
        sizes: (at > 0).then(|| vec![n; at as usize - 1]),
    };
    Sale {
        id: u64::MAX - n as u64,
        name: (n % 5 > 0).then(|| format!("é{}", n % 7)),
        is_paid: n % 3 == 0,
        time: Timestamp::from_millis(1_709_251_200_000 + i64::from(n) * 1001),
        day: jiff::civil::date(1969, 12, 1 + (n % 31) as i8),
        price: Decimal::new(i64::from(n) - 150, 2),
        lines: (0..n % 4).map(line).collect(),
        notes: (0..n % 3)
            .map(|at| (at.to_string(), (at > 0).then_some(n.into())))
            .collect(),
    }
}

fn peer(action: &str, folder: &Path) {
    let status = Command::new("python3")
        .args(["tests/parquet/peer.py", action])
        .arg(folder)
        .status();
    assert!(status.unwrap().success());
}

#[test]
#[ignore = "it needs the Python packages of .ci/peers"]
fn peers_read_what_we_write() {
    let (folder, all) = (Folder::new(), Vec::from_iter((0..300).map(sale)));
    for codec in [Uncompressed, Snappy, Zstd, Gzip, Lz4, Brotli] {
        let sink = parquet(folder.path(&format!("{codec:?}.parquet"))).codec(codec);
        write(&all, sink.decimal("price", 9, 2), USUAL).unwrap();
    }
    let sink = parquet::<Sale>(folder.path("lake"))
        .partition_by("hundred", |sale| (u64::MAX - sale.id) / 100);
    write(&all, sink.roll_by_size(3000), USUAL).unwrap();
    peer("check", &folder.path(""));
}

#[test]
#[ignore = "it needs the Python packages of .ci/peers"]
fn we_read_what_peers_write() {
    let (folder, all) = (Folder::new(), Vec::from_iter((0..300).map(sale)));
    peer("write", &folder.path(""));
    let interval = folder.path("interval");
    refused(|| parquet::<String>(&interval), &["`interval`", "`String`"]);
    std::fs::remove_file(interval).unwrap();
    let paths =
        Vec::from_iter(folder.path("").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert_eq!(paths.len(), 14);
    for path in paths {
        let mut found = rows(|| parquet::<Sale>(&path));
        if path.is_dir() {
            found.sort_by_key(|sale| sale.time);
        }
        assert_eq!(found, all, "{}", path.display());
    }
}
