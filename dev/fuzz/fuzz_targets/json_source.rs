//! Holds the JSON Lines source equal to `serde_json`: `cargo +nightly fuzz run --fuzz-dir dev/fuzz json_source`.
//!
//! The source refuses some lines that `serde_json` takes, such as one with a key twice. Whatever it
//! reads must be what `serde_json` reads.

#![no_main]

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;

use libfuzzer_sys::fuzz_target;
use serde::de::DeserializeOwned;
use streamdsl::prelude::*;

#[derive(Debug, Deserialize)]
#[expect(dead_code, reason = "rows are compared as `Debug` shows them")]
struct Row {
    s: Option<String>,
    i: Option<i64>,
    u: Option<u64>,
    f: Option<f32>,
    d: Option<f64>,
    b: Option<bool>,
    e: Option<Result<u8, ()>>,
    m: Option<BTreeMap<String, char>>,
    r: Option<Vec<Row>>,
}

fuzz_target!(|text: &str| {
    // The fast path leaves a file's last bytes to the general reader.
    let text = format!("\n{text}\n{}\n", " ".repeat(64));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    compare::<Row>(file.path(), &text);
    compare::<(f32, f64, String)>(file.path(), &text);
});

fn compare<T: DeserializeOwned + Debug + 'static>(file: &Path, text: &str) {
    let mut rows = Vec::new();
    let job = stream!({
        source(jsonl::<T>(file).skip_bad_records())
            .map(|row| format!("{row:?}"))
            .collect(&mut rows);
    });
    let error = job.threads(1).pin(false).run().err();
    // A job returns a panic as an error of another kind.
    let is_refusal = |error: &streamdsl::Error| error.kind() == streamdsl::ErrorKind::Record;
    assert!(error.as_ref().is_none_or(is_refusal), "{error:?}");

    let lines = text
        .split('\n')
        .filter_map(|line| serde_json::from_str::<T>(line).ok());
    let mut expected = lines.map(|row| format!("{row:?}"));
    for row in rows {
        assert!(expected.any(|next| next == row), "{row}");
    }
}
