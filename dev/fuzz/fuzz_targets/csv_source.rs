//! Feeds any bytes to the CSV source: `cargo +nightly fuzz run --fuzz-dir dev/fuzz csv_source`.
//!
//! The first byte chooses a batch size, and the rest is the file.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use streamdsl::{ErrorKind, stream};

type Rows = Vec<Vec<String>>;

fuzz_target!(|data: &[u8]| {
    let Some((&choice, bytes)) = data.split_first() else { return };
    // Such a file is UTF-16, which another reader converts before the CSV is read.
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();

    let outcome = read(file.path(), 1 + usize::from(choice % 16));
    assert_eq!(outcome, read(file.path(), 512));
    if means_the_same_to_both(bytes) {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.has_headers(false).flexible(true).from_reader(bytes);
        let rows = reader.into_deserialize().map(Result::unwrap).collect();
        assert_eq!(outcome, (rows, None));
    }
});

/// The rows, and the error that followed them.
fn read(file: &Path, batch_size: usize) -> (Rows, Option<String>) {
    let mut rows = Rows::new();
    let job = stream!({
        source(streamdsl::io::csv(file)).collect(&mut rows);
    });
    let error = job.threads(1).batch_size(batch_size).pin(false).run().err();
    // A job returns a panic as an error of another kind.
    assert!(error.as_ref().is_none_or(|error| error.kind() == ErrorKind::Record), "{error:?}");
    (rows, error.map(|error| error.to_string()))
}

/// False where the source differs from the `csv` crate on purpose. It trims the spaces around a
/// field, and refuses a stray carriage return, text after a closing quote, an unclosed quote, bytes
/// that are not UTF-8, and a line that starts with a NUL or a byte order mark.
fn means_the_same_to_both(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    if rest.lines().any(|line| line.starts_with(['\0', '\u{feff}'])) {
        return false;
    }
    while !rest.is_empty() {
        if rest.starts_with('"') {
            while let Some(inside) = rest.strip_prefix('"') {
                let Some((_, after)) = inside.split_once('"') else { return false };
                rest = after;
            }
        } else {
            let field;
            (field, rest) = rest.split_at(rest.find([',', '\r', '\n']).unwrap_or(rest.len()));
            if field.trim_matches(' ') != field {
                return false;
            }
        }
        match [",", "\n", "\r\n"].iter().find_map(|end| rest.strip_prefix(end)) {
            Some(after) => rest = after,
            None => return rest.is_empty(),
        }
    }
    true
}
