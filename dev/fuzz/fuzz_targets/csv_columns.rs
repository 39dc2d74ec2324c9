//! Holds the decoder that parses by column equal to `str::parse` on each field:
//! `cargo +nightly fuzz run --fuzz-dir dev/fuzz csv_columns`.
//!
//! The input is cut into fields at its commas, and dealt into rows that mostly have the right types.

#![no_main]

use libfuzzer_sys::fuzz_target;
use streamdsl::io::csv;
use streamdsl::{ErrorKind, Text, stream};

type Row = (Text, Option<f64>, Option<i64>, Option<u64>);

/// These make a line something other than its fields with commas between them.
const NOT_PLAIN: [char; 6] = ['"', ' ', '\r', '\n', '\0', '\u{feff}'];

/// `None` if the field is bad, and `Some(None)` if it is empty.
fn number<N: std::str::FromStr>(field: &str) -> Option<Option<N>> {
    if field.is_empty() { Some(None) } else { field.trim_ascii().parse().ok().map(Some) }
}

/// A number that is too large is bad, though `parse` makes infinity of it.
fn float(field: &str) -> Option<Option<f64>> {
    let has_digit = field.contains(|c: char| c.is_ascii_digit());
    number(field).filter(|value| !(has_digit && value.is_some_and(f64::is_infinite)))
}

fn expected([text, real, signed, unsigned]: [&str; 4]) -> Option<Row> {
    Some((text.into(), float(real)?, number(signed)?, number(unsigned)?))
}

fuzz_target!(|text: &str| {
    let fields = text.split(',').map(|field| field.replace(NOT_PLAIN, ""));
    let fields = Vec::from_iter(fields);
    // The first row shows the types. The last tries each column in turn with any field at all.
    let mut lines = vec![["a", "1", "1", "1"]];
    for field in &fields {
        let or_one = |is_good: bool| if is_good { field.as_str() } else { "1" };
        let good = [
            float(field).is_some(),
            number::<i64>(field).is_some(),
            number::<u64>(field).is_some(),
        ];
        lines.push([field, or_one(good[0]), or_one(good[1]), or_one(good[2])]);
    }
    let mut last = ["z", "1", "1", "1"];
    last[1 + text.len() % 3] = &fields[0];
    lines.extend([last; 4]);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, String::from_iter(lines.iter().map(|line| line.join(",") + "\n")))
        .unwrap();
    let mut rows = Vec::<Row>::new();
    let job = stream!({
        source(csv(file.path())).collect(&mut rows);
    });
    let error = job.threads(1).batch_size(512).pin(false).run().err();

    let good = Vec::from_iter(lines.iter().map_while(|&line| expected(line)));
    // As text, so that NaN equals NaN and -0.0 differs from 0.0.
    assert_eq!(format!("{rows:?}"), format!("{good:?}"));
    let bad_line = (good.len() < lines.len()).then_some((ErrorKind::Record, good.len() as u64 + 1));
    assert_eq!(error.map(|error| (error.kind(), error.position().unwrap().line())), bad_line);
});
