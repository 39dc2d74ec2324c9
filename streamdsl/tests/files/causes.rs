//! A message names the real cause, and a remedy that works.

use std::io::Write;

use streamdsl::prelude::*;

use crate::support::{Folder, Row, USUAL, refused, row, rows, says};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_compressed_file_under_another_name_is_called_that() {
    let folder = Folder::new();
    let zstd = zstd::encode_all(&b"a,1\n"[..], 0).unwrap();
    for (bytes, ending) in [(gzip("a,1\n"), ".gz"), (zstd, ".zst")] {
        let (path, parts) = (folder.file("in", &bytes), ["is compressed with", ending]);
        refused(|| csv::<Row>(&path), &parts);
        refused(|| csv::<Row>(&path).header(), &parts);
        refused(|| jsonl::<Row>(&path), &parts);
        refused(|| lines(&path), &parts);
        let renamed = folder.file(&format!("in{ending}"), bytes);
        assert_eq!(rows(|| csv::<Row>(&renamed)), [row("a", 1.0)]);
    }
}

#[test]
fn padded_gzip_and_zstd_with_a_long_window_are_read() {
    let folder = Folder::new();
    let padded = folder.file("a.gz", [gzip("a,1\n"), gzip("b,2\n"), vec![0; 100_000]].concat());
    assert_eq!(rows(|| csv::<Row>(&padded)), [row("a", 1.0), row("b", 2.0)]);
    let trailed = folder.file("b.gz", [gzip("a,1\n"), vec![0; 9], vec![b'x'; 20]].concat());
    refused(|| csv::<Row>(&trailed), &["cannot read"]);

    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(28).unwrap();
    encoder.write_all(b"a,1\n").unwrap();
    let long = folder.file("c.zst", encoder.finish().unwrap());
    assert_eq!(rows(|| csv::<Row>(&long)), [row("a", 1.0)]);
}

#[test]
fn a_pattern_or_a_directory_in_place_of_a_file_points_to_glob() {
    let folder = Folder::new();
    let advice = format!("glob({:?})", folder.pattern("*"));
    refused(|| lines(folder.path("*")), &[&advice]);
    refused(|| lines(folder.path("")), &[&advice]);
}

#[test]
fn a_json_error_names_its_field_or_its_limit() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Order {
        item: Row,
    }
    let folder = Folder::new();
    let wrong = folder.file("a", r#"{"id":[1],"item":{"name":"x","value":"y"}}"#);
    refused(|| jsonl::<Order>(&wrong), &["in the field \"item.value\": invalid type"]);

    let nested = |depth| folder.file("b", "[".repeat(depth) + &"]".repeat(depth));
    assert_eq!(rows(|| jsonl::<serde_json::Value>(nested(127))).len(), 1);
    for depth in [128, 1_000_000] {
        let path = nested(depth);
        refused(|| jsonl::<serde_json::Value>(&path), &["nested deeper than the limit of 127"]);
    }
}

#[test]
fn a_flattened_field_is_blamed_for_its_own_column() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Outer {
        #[serde(flatten)]
        inner: Row,
        note: String,
    }
    let folder = Folder::new();
    let path = folder.file("a", "value,name,note\nx,a,b\n");
    refused(|| csv::<Outer>(&path).header(), &["line 2, column 1"]);
}

#[test]
fn a_time_that_cannot_be_is_refused_in_our_own_words() {
    let folder = Folder::new();
    for (text, format) in [("30.02.2024", "%d.%m.%Y"), ("99999999999999999", "%s")] {
        let path = folder.file("a", text);
        let (_, error) = crate::support::read(|| csv::<Timestamp>(&path).time_format(format));
        assert!(error.as_ref().is_some_and(|error| !error.contains("parameter")), "{error:?}");
    }
}

/// This is how serde_json gives a number if any crate has asked for its `arbitrary_precision`.
#[test]
fn a_time_can_be_a_number_of_arbitrary_precision() {
    let folder = Folder::new();
    let path = folder.file("a", r#"{"$serde_json::private::Number":"1700000000.25"}"#);
    let times = rows(|| jsonl::<Timestamp>(&path).epoch(Epoch::Seconds));
    assert_eq!(times, [Timestamp::from_millis(1_700_000_000_250)]);
}

fn lateness(files: &[&str]) -> (String, String) {
    let folder = Folder::new();
    for (name, text) in ('a'..).zip(files) {
        folder.file(&format!("{name}.csv"), text);
    }
    let job = stream!({
        source(csv::<i64>(glob(folder.pattern("*.csv"))))
            .event_time(|millis| Timestamp::from_millis(*millis), ascending())
            .window_all(tumbling(1s))
            .reduce(|a, _| a)
            .for_each(drop);
    });
    let error = USUAL.run(job).unwrap_err();
    (error.to_string(), error.report().unwrap().warnings().concat())
}

#[test]
fn advice_on_late_records_fits_their_cause() {
    let (error, warning) = lateness(&["1702310214617\n1700000000000\n"]);
    says(error, &["`max_delay(27d)`"]);
    says(warning, &["At most 27d more"]);

    let (error, warning) = lateness(&["1700000000000\n0\n"]);
    assert!(!error.contains("max_delay") && !warning.contains("more delay"), "{error}");
    says(error, &["a.csv, line 1, so one of the two likely has a wrong date"]);

    let (error, warning) = lateness(&["1700000060000\n", "1700000000000\n"]);
    [error, warning]
        .iter()
        .for_each(|text| says(text, &["b.csv was read after", "sort by time"]));
}

#[test]
fn a_header_is_read_up_to_its_limit_of_columns() {
    let folder = Folder::new();
    let wide = |spare| {
        let spare = ",".repeat(spare);
        folder.file("wide.csv", format!("name,value{spare}\na,1{spare}\n"))
    };
    let path = wide(99_998);
    assert_eq!(rows(|| csv::<Row>(&path).header()), [row("a", 1.0)]);
    let path = wide(99_999);
    refused(|| csv::<Row>(&path).header(), &["line 1", "more columns than the limit of 100000"]);
    assert_eq!(rows(|| csv::<Row>(&path).skip_lines(1)), [row("a", 1.0)]);
}
