//! Holds the quick reader of times equal to jiff: `cargo +nightly fuzz run --fuzz-dir dev/fuzz times`.
//!
//! Each line is a time. A space before one leaves it to the general reader, which calls jiff.

#![no_main]

use libfuzzer_sys::fuzz_target;
use streamdsl::prelude::*;

fuzz_target!(|text: &str| {
    let texts = Vec::from_iter(text.lines().filter(|line| !line.contains(['"', '\r', '\0'])));
    let times = read(&texts, "");
    assert_eq!(times, read(&texts, " "));
    for (line, time) in times {
        if let Ok(expected) = texts[line].parse::<jiff::Timestamp>() {
            assert_eq!(
                i128::from(time.as_millis()),
                expected.as_nanosecond().div_euclid(1_000_000)
            );
        }
    }
});

/// The times that can be read, each with its place in `texts`.
fn read(texts: &[&str], before: &str) -> Vec<(usize, Timestamp)> {
    let rows = texts
        .iter()
        .enumerate()
        .map(|(line, text)| format!("{line},\"{before}{text}\"\n"));
    let (file, mut times) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    std::fs::write(&file, String::from_iter(rows)).unwrap();
    let job = stream!({
        source(csv(file.path()).skip_bad_records()).collect(&mut times);
    });
    let error = job.threads(1).pin(false).run().err();
    // A job returns a panic as an error of another kind.
    let is_refusal = |error: &streamdsl::Error| error.kind() == streamdsl::ErrorKind::Record;
    assert!(error.as_ref().is_none_or(is_refusal), "{error:?}");
    times
}
