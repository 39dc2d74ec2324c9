//! A build with no features reads plain files, and names the feature that any other needs.
//!
//! The workspace turns all features on, so run this with `-p streamdsl-runtime`.

#![cfg(not(any(feature = "gzip", feature = "zones", feature = "zstd")))]

use streamdsl_runtime::builder::Pipeline;
use streamdsl_runtime::io::{Csv, csv};
use streamdsl_runtime::time::Timestamp;

type Times = Csv<Timestamp>;

fn read(name: &str, bytes: &[u8], options: fn(Times) -> Times) -> Result<Vec<Timestamp>, String> {
    let (folder, mut rows) = (tempfile::tempdir().unwrap(), Vec::new());
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    let pipeline = Pipeline::new();
    pipeline.source(options(csv(path))).collect(&mut rows);
    pipeline.build().run().map_err(|error| error.to_string())?;
    Ok(rows)
}

#[test]
fn utf8_and_offsets_need_no_feature() {
    let text = "\u{feff}1970-01-01 08:00:01";
    let rows = read("in", text.as_bytes(), |file| file.encoding("UTF-8").time_zone("+08:00"));
    assert_eq!(rows, Ok(vec![Timestamp::from_secs(1)]));
}

#[test]
fn other_encodings_need_no_feature() {
    let text = "1970-01-01T00:00:01Z";
    let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let expected = Ok(vec![Timestamp::from_secs(1)]);
    assert_eq!(read("in", &utf16, |file| file), expected);
    assert_eq!(read("in", text.as_bytes(), |file| file.encoding("latin1")), expected);
}

#[test]
fn the_missing_feature_is_named() {
    for (outcome, feature) in [
        (read("in.gz", b"", |file| file), "gzip"),
        (read("in.zst", b"", |file| file), "zstd"),
        (read("in", b"", |file| file.time_zone("Europe/Berlin")), "zones"),
    ] {
        let message = outcome.unwrap_err();
        assert!(message.contains(&format!("`{feature}` feature")), "{message}");
    }
}
