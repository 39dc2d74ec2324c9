//! Text is read as what it is, or is an error.

use streamdsl::io::IntoSource;
use streamdsl::prelude::*;

use crate::support::{Folder, Row, SETTINGS, read, refused, row, rows, written};

type Pair = (String, String);

fn pair(a: &str, b: &str) -> Pair {
    (a.into(), b.into())
}

/// The number of good records and the lines of the bad, which must be the same in every setting.
fn tally<S: IntoSource<Item: Send>>(input: impl Fn() -> S) -> (u64, Vec<u64>) {
    let outcomes = SETTINGS.map(|setting| {
        let mut lines = Vec::new();
        let job = stream!({
            let (good, bad) = source(input()).with_bad_records();
            good.for_each(drop);
            bad.for_each(|bad| lines.push(bad.position().line()));
        });
        (setting.run(job).unwrap().records_in, lines)
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
    outcomes[0].clone()
}

#[test]
fn a_number_too_large_for_its_float_is_bad() {
    let folder = Folder::new();
    for before in [0, 1, 41] {
        let file = |last: &str| folder.file("in", "1.5,2\n".repeat(before) + last + "\n1,1\n");
        let line = format!("line {}", before + 1);
        for last in ["1e999,1", "-1e999,1", &format!("{},1", "9".repeat(400))] {
            refused(|| csv::<(f64, f32)>(file(last)), &[&line, "column 1", "fits in f64"]);
        }
        refused(|| csv::<(f64, Option<f32>)>(file("1,1e39")), &[&line, "fits in f32"]);
        let spelled = rows(|| csv::<(f64, f32)>(file("inf,-Infinity")));
        assert_eq!(spelled[before], (f64::INFINITY, f32::NEG_INFINITY));
    }
    let file = folder.file("in", "1,5e999\n");
    refused(|| csv::<f64>(&file).separator(';').decimal_comma(), &["fits in f64"]);
}

#[test]
fn tsv_has_no_quoting() {
    let folder = Folder::new();
    let file = folder.file("in", "1\t\"Heroes\n2\t Low \r\n3\tSingle 12\"\n4\tx\n");
    let expected = [("1", "\"Heroes"), ("2", " Low "), ("3", "Single 12\""), ("4", "x")];
    assert_eq!(rows(|| tsv::<Pair>(&file)), expected.map(|(a, b)| pair(a, b)));
}

#[test]
fn tsv_that_looks_quoted_needs_the_choice_made() {
    let folder = Folder::new();
    let file = folder.file("in", "1\ta\n2\t\"Heroes\"\n");
    let parts = ["line 2, column 2", ".quoting(true)", ".quoting(false)"];
    refused(|| tsv::<Pair>(&file).skip_bad_records(), &parts);
    assert_eq!(rows(|| tsv::<Pair>(&file).quoting(true))[1], pair("2", "Heroes"));
    assert_eq!(rows(|| tsv::<Pair>(&file).quoting(false))[1], pair("2", "\"Heroes\""));
    let file = folder.file("in", "1\t\"a\tb\"\n");
    refused(|| tsv::<Pair>(&file), &["found 3", ".quoting(true)"]);
}

#[test]
fn what_a_tsv_sink_writes_its_source_reads() {
    let folder = Folder::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = |alphabet: &[char]| {
        String::from_iter((0..rng.usize(..4)).map(|_| *rng.choice(alphabet).unwrap()))
    };
    for (has_quoting, alphabet) in [(false, &['a', ' ', '"', ','][..]), (true, &['\t', '\n', '"'])]
    {
        let expected = Vec::from_iter((0..200).map(|_| (text(alphabet), text(alphabet))));
        let file = folder.file("in", written(&expected, |path| tsv(path).quoting(has_quoting)));
        assert_eq!(rows(|| tsv::<Pair>(&file).quoting(has_quoting)), expected);
    }
}

#[test]
fn a_torn_quote_is_not_skipped_with_all_that_it_took_in() {
    let folder = Folder::new();
    for (between, last) in
        [(0, "\"z\",9"), (0, "z,9\""), (50, "\"z\",9"), (50, "z,9\""), (50, "z\",9,9")]
    {
        let text = format!("a,1\n\"torn,2\n{}{last}\nb,3\n", "r,1\n".repeat(between));
        let file = folder.file("in", text);
        let parts = ["line 2, column 1", "cannot be skipped", ".quoting(false)"];
        assert_eq!(refused(|| csv::<Row>(&file).skip_bad_records(), &parts), [row("a", 1.0)]);
        let (good, bad) = tally(|| csv::<Row>(&file).quoting(false));
        assert_eq!(good as usize + bad.len(), between + 4);
    }
    let file = folder.file("in", "\"Dear all,\nhello, again\nbye\",x\nb,3\n");
    assert_eq!(tally(|| csv::<Row>(&file)), (1, vec![1]));
}

#[test]
fn a_row_of_empty_fields_is_a_record_if_the_type_can_hold_it() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Tip {
        tip: Option<u8>,
        note: Option<String>,
    }

    let folder = Folder::new();
    for (blank, last) in [(",", "b"), (" , ", "b"), (",", "\"b\"")] {
        let file = folder.file("in", format!("tip,note\n1,a\n{blank}\n\n,,,\n2,{last}\n"));
        let found = rows(|| csv::<Tip>(&file).header());
        assert_eq!((found.len(), &found[1]), (3, &Tip { tip: None, note: None }));
        assert_eq!(tally(|| csv::<(u8, String)>(&file).header()), (2, vec![]));
    }
    let file = folder.file("in", "tip\n1\n\n2\n");
    assert_eq!(rows(|| csv::<Option<u8>>(&file).header()), [Some(1), None, Some(2)]);
    assert_eq!(rows(|| csv::<String>(&file).header()), ["1", "2"]);
}

#[test]
fn a_line_that_starts_with_a_mark_or_nuls_is_bad_in_every_format() {
    let folder = Folder::new();
    for (start, why) in [("\u{feff}", "byte order mark"), ("\0\0\0\0", "NUL"), ("\0", "NUL")] {
        for before in [1, 7, 40] {
            let text = |line: &str| format!("{}{start}{line}{line}", line.repeat(before));
            let (expected, line) = ((before as u64 + 1, vec![before as u64 + 1]), before + 1);
            let file = folder.file("in", text("key,1\n"));
            refused(|| csv::<Row>(&file), &[&format!("line {line}"), why]);
            assert_eq!(tally(|| csv::<Row>(&file)), expected);
            assert_eq!(tally(|| tsv::<String>(&file)), expected);
            assert_eq!(tally(|| lines(&file)), expected);
            assert_eq!(tally(|| jsonl::<u8>(folder.file("in", text("1\n")))), expected);
        }
    }
    let file = folder.file("in", "\0\0\0key,1\n");
    refused(|| csv::<Row>(&file), &["line 1", "NUL"]);
    let odd = [row("\u{feff}a", 1.0), row("\0a", 1.0), row("ｆull width", 1.0)];
    assert_eq!(rows(|| csv::<Row>(folder.file("in", written(&odd, |path| csv(path))))), odd);
}

#[test]
fn a_repeated_header_is_bad() {
    let folder = Folder::new();
    for (again, end) in [("name,value", "\n"), ("name,value", "\r\n"), ("\"name\", value", "\n")] {
        let lines = format!("a,1{end}").repeat(30);
        let file = folder.file("in", format!("name,value{end}{lines}{again}{end}name,1{end}"));
        refused(|| csv::<Pair>(&file).header(), &["line 32", "repeats the header"]);
        refused(|| csv::<Row>(&file).header(), &["line 32", "repeats the header"]);
        assert_eq!(tally(|| csv::<Pair>(&file).header().columns(["x", "y"])), (31, vec![32]));
        assert_eq!(tally(|| csv::<serde_json::Value>(&file).header()), (31, vec![32]));
        refused(|| csv::<Pair>(&file).columns(["name", "value"]), &["line 1", ".header()"]);
    }
    let file = folder.file("in", "2023,2024\n1,2\n2023,2024\n");
    assert_eq!(tally(|| csv::<(u16, u16)>(&file).header()), (1, vec![3]));
}

#[test]
fn decimal_commas_are_not_advised_for_what_may_be_thousands() {
    let folder = Folder::new();
    let advises = |number: &str| {
        let (_, error) = read(|| csv::<Row>(folder.file("in", format!("a,1\nb,\"{number}\"\n"))));
        error.unwrap().contains("decimal_comma")
    };
    assert_eq!(["1,234", "-12,000", "1,234,567", "1,234.5"].map(advises), [false; 4]);
    assert_eq!(["1,5", "0,125", "1234,567", "1,2345"].map(advises), [true; 4]);
}

#[test]
fn a_bad_first_record_is_not_taken_for_a_header() {
    let folder = Folder::new();
    let error = |text| read(|| csv::<(u8, f64)>(folder.file("in", text))).1.unwrap();
    assert!(error("id,value\n1,2\n").contains(".header()"));
    assert!(!error("1,n/a\n2,3\n").contains(".header()"));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Point {
    lat: u8,
    lon: u8,
}

#[test]
fn separators_after_a_last_number_are_ignored_but_a_value_there_is_not() {
    let folder = Folder::new();
    let good = "1,2,\n".repeat(40);
    let named =
        |last: &str| csv::<Point>(folder.file("in", format!("lon,lat\n{good}{last}"))).header();
    assert_eq!(rows(|| named("1,2\n1,2,,\n")), vec![Point { lat: 2, lon: 1 }; 42]);
    refused(|| named("1,2,3\n"), &["line 42", "expected 2 fields"]);
    let unnamed = || csv::<Point>(folder.file("in", format!("{good}1,2,3\n")));
    refused(unnamed, &["line 41", "expected 2 fields"]);
}

#[test]
fn a_bad_time_on_the_first_line_is_not_taken_for_a_header() {
    let folder = Folder::new();
    for (time, is_header) in
        [("2024-05-06 24:00:00", false), ("May 6 00:07 PM", false), ("t1", true)]
    {
        let (_, error) =
            read(|| csv::<(String, Timestamp)>(folder.file("in", format!("a,{time}"))));
        assert_eq!(error.unwrap().contains(".header()"), is_header, "{time}");
    }
}

#[test]
fn the_header_of_nested_structs_has_a_remedy() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Trip {
        from: Point,
        to: Point,
    }

    let trips = [Trip { from: Point { lat: 1, lon: 2 }, to: Point { lat: 3, lon: 4 } }];
    let folder = Folder::new();
    let file = folder.file("in", written(&trips, |path| csv(path).header()));
    refused(|| csv::<Trip>(&file).header(), &["\"from\"", "is a struct", ".skip_lines(1)"]);
    assert_eq!(rows(|| csv::<Trip>(&file).skip_lines(1)), trips);
}

#[test]
fn a_byte_order_mark_that_overrides_the_encoding_is_named() {
    let folder = Folder::new();
    let input = |bytes: &[u8]| csv::<Pair>(folder.file("in", bytes)).encoding("windows-1252");
    refused(|| input(b"\xef\xbb\xbfa,caf\xe9\n"), &["not UTF-8", "byte order mark overrides"]);
    assert_eq!(rows(|| input(b"a,caf\xe9\n")), [pair("a", "café")]);
}
