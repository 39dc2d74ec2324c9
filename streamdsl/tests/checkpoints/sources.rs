//! Every source goes on at the record after the checkpoint, or refuses to.

use std::fs;
use std::io::Write;

use fastrand::Rng;
use streamdsl::ErrorKind;
use streamdsl::io::{Csv, IntoSource, Source};
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;

use crate::support::{Folder, Gate, assert_says};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    number: u32,
    text: String,
}

const ROWS: u32 = 40;

fn copy<T: Send + 'static, Kind>(
    input: impl IntoSource<Kind, Item = T> + 'static,
    gate: Gate,
    rows: &TestSink<T>,
) -> Job<'static> {
    stream!({
        source(input).inspect(move |_| gate.pass()).sink(rows.clone());
    })
}

/// Some of its records have two lines, and some are bad. The columns are not in the fields' order.
fn table(end: &str) -> String {
    let row = |n| match n % 9 {
        3 => format!("\"two\nlines, é\",{n}{end}"),
        5 => format!("bad,x{n}{end}{end}plain,{n}{end}"),
        _ => format!("語{n},{n}{end}"),
    };
    format!("text,number{end}{}", String::from_iter((0..ROWS).map(row)))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The rows, and the bad records with their positions, are those of an unbroken run.
#[track_caller]
fn resumes(files: &[(&str, &[u8])], options: fn(Csv<Row>) -> Csv<Row>) {
    let (folder, rows, rejects) = (Folder::new(), TestSink::new(), TestSink::new());
    files
        .iter()
        .for_each(|(name, bytes)| drop(folder.write(&format!("in/{name}"), bytes)));
    let job = |gate: Gate| {
        let input = match files {
            [(name, _)] => csv(folder.path("in").join(name)),
            _ => csv(glob(folder.path("in/*").to_str().unwrap())),
        };
        stream!({
            let (good, bad) = source(options(input.header())).with_bad_records();
            good.inspect(move |_| gate.pass()).sink(rows.clone());
            bad.sink(rejects.clone());
        })
    };
    job(Gate::never()).pin(false).run().unwrap();
    let expected = (rows.take(), rejects.take());
    assert!(expected.0.len() >= ROWS as usize && expected.1.len() >= 4, "{expected:?}");
    for (seed, longest) in [(1, 1), (2, 12)] {
        folder.in_legs(&mut Rng::with_seed(seed), (longest, false), job);
        assert_eq!((rows.take(), rejects.take()), expected);
        fs::remove_dir_all(folder.path("state")).unwrap();
    }
}

#[test]
fn each_kind_of_line_end() {
    for end in ["\n", "\r\n", "\r"] {
        resumes(&[("a.csv", table(end).trim_end().as_bytes())], |csv| csv);
    }
}

#[test]
fn a_byte_order_mark_and_a_title() {
    let text = format!("\u{feff}A \"title\nof two lines\n\n{}", table("\n"));
    resumes(&[("a.csv", text.as_bytes())], |csv| csv.skip_lines(2));
}

#[test]
fn other_encodings() {
    let utf16 = Vec::from_iter(
        format!("\u{feff}{}", table("\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    resumes(&[("a.csv", &utf16)], |csv| csv);
    let latin = Vec::from_iter(table("\n").replace('語', "ü").chars().map(|c| c as u8));
    resumes(&[("a.csv", &latin)], |csv| csv.encoding("windows-1252"));
}

#[test]
fn compressed_files() {
    let text = format!("\u{feff}{}", table("\n"));
    let (first, second) = text.as_bytes().split_at(100);
    resumes(&[("a.csv.gz", &[gzip(first), gzip(second)].concat())], |csv| csv);
    resumes(&[("a.csv.zst", &zstd::encode_all(text.as_bytes(), 0).unwrap())], |csv| csv);
}

#[test]
fn a_glob_of_files_that_differ() {
    let (table, swapped) = (gzip(table("\r\n").as_bytes()), b"number,text\n1,a\n2,b\n3,c\n4,d");
    resumes(
        &[("a", b""), ("b", swapped), ("c", b"text,number\n"), ("d.gz", &table), ("e", swapped)],
        |csv| csv,
    );
}

#[test]
fn json_lines() {
    let (folder, rows) = (Folder::new(), TestSink::<Vec<u32>>::new());
    let input =
        folder.write("in", String::from_iter((0..ROWS).map(|n| format!("[{n}, 1000]\n\n{{\n"))));
    let job = |gate| copy(jsonl(&input).skip_bad_records(), gate, &rows);
    let legs = folder.in_legs(&mut Rng::with_seed(1), (5, false), job);
    assert_eq!(rows.take(), Vec::from_iter((0..ROWS).map(|n| vec![n, 1000])));
    assert_eq!(legs.iter().map(|leg| leg.bad_records).sum::<u64>(), u64::from(ROWS));
}

#[test]
fn a_followed_file_goes_on_within_a_line_that_was_unfinished() {
    let (folder, rows) = (Folder::new(), TestSink::new());
    let job = |gate| copy(lines(folder.path("in")).follow(), gate, &rows);
    folder.write("in", "\u{feff}one\ntwo\nth");
    folder.stop_after(2, job);
    folder.write("in", "\u{feff}one\ntwo\nthree\nfour\n");
    folder.stop_after(2, job);
    assert_eq!(rows.take(), ["one", "two", "three", "four"]);
}

/// Lines so long that each is a chunk.
fn long_lines(letters: &str) -> String {
    letters
        .chars()
        .map(|letter| letter.to_string().repeat(15) + "\n")
        .collect()
}

fn letters(rows: &TestSink<String>) -> String {
    rows.take().iter().map(|line| &line[..1]).collect()
}

#[test]
fn a_file_may_move_and_grow_but_not_change() {
    let (folder, rows) = (Folder::new(), TestSink::new());
    let job = |name, text: &str| {
        let (input, rows) = (folder.write(name, long_lines(text)), &rows);
        move |gate| copy(lines(input), gate, rows)
    };
    folder.stop_after(2, job("in", "abcd"));
    assert_says(
        folder.finish(job("in", "a")).unwrap_err(),
        "in has been truncated or replaced: it had 32 bytes or more, and has 16",
    );
    assert_says(folder.finish(job("in", "axcd")).unwrap_err(), "in has been changed or replaced");
    folder.finish(job("moved", "abcde")).unwrap();
    assert_eq!(letters(&rows), "abcde");
}

#[test]
fn a_glob_may_lose_files_that_it_has_read_and_gain_others() {
    let (folder, rows) = (Folder::new(), TestSink::new());
    let job = |gate| copy(lines(glob(folder.path("in/*").to_str().unwrap())), gate, &rows);
    let [first, second] =
        [("in/1", "ab"), ("in/3", "cde")].map(|(name, text)| folder.write(name, long_lines(text)));
    folder.stop_after(3, job);

    fs::rename(&second, folder.path("elsewhere")).unwrap();
    assert_says(folder.finish(job).unwrap_err(), "3 had not been read to its end, and has gone");
    fs::rename(folder.path("elsewhere"), folder.path("in/4")).unwrap();

    fs::remove_file(first).unwrap();
    folder.write("in/5", "g");
    folder.write("in/2", "f");
    folder.finish(job).unwrap();
    assert_eq!(letters(&rows), "abcdefg");
}

/// Counts to 5, and can seek.
struct Counter {
    next: u64,
    is_replayable: bool,
}

impl Source for Counter {
    type Item = (u64, bool);

    fn next(&mut self) -> Result<Option<Self::Item>, BoxError> {
        self.next += 1;
        Ok((self.next % 100 <= 5).then_some((self.next % 100, self.next > 100)))
    }

    fn is_replayable(&self) -> bool {
        self.is_replayable
    }

    /// The hundred shows that this was called.
    fn skip(&mut self, records: u64) -> Result<(), BoxError> {
        self.next = 100 + records;
        Ok(())
    }
}

#[test]
fn a_source_of_ones_own_is_told_to_skip() {
    let (folder, rows) = (Folder::new(), TestSink::new());
    let job = |gate| copy(Counter { next: 0, is_replayable: true }, gate, &rows);
    folder.stop_after(3, job);
    folder.finish(job).unwrap();
    assert_eq!(rows.take(), [(1, false), (2, false), (3, false), (4, true), (5, true)]);
}

#[test]
fn an_iterator_that_has_become_too_short_fails_every_time() {
    let (folder, rows) = (Folder::new(), TestSink::new());
    folder.stop_after(3, |gate| copy(replayable(0..5), gate, &rows));
    for _ in 0..2 {
        let error = folder.finish(|gate| copy(replayable(0..2), gate, &rows)).unwrap_err();
        assert_says(error, "the input ends after 2 records, and the checkpoint has had 3");
    }
}

#[test]
fn what_cannot_be_replayed_is_refused() {
    let folder = Folder::new();
    let mut jobs = vec![
        (copy(0..5, Gate::never(), &TestSink::new()), "use `replayable(..)`"),
        (
            copy(Counter { next: 0, is_replayable: false }, Gate::never(), &TestSink::new()),
            "`Source::is_replayable`",
        ),
        (copy(lines("-"), Gate::never(), &TestSink::new()), "save it to a file"),
    ];
    if cfg!(unix) {
        jobs.push((
            copy(lines("/dev/null"), Gate::never(), &TestSink::new()),
            "not a regular file",
        ));
    }
    for (job, advice) in jobs {
        let error = folder.keep(job).run().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_says(&error, "checkpoints need an input that can be read again");
        assert_says(&error, advice);
    }
    assert!(!folder.path("state").exists());
}

#[test]
fn two_sources_of_which_one_ends_first() {
    for seed in 0..4 {
        let folder = Folder::new();
        let input = folder.write("in", String::from_iter((0..8).map(|n| format!("{n:015}\n"))));
        let job = |gate: Gate| {
            let other = gate.clone();
            stream!({
                source(csv::<i64>(&input))
                    .inspect(move |_| gate.pass())
                    .event_time(|n| Timestamp::from_millis(*n), ascending())
                    .window_all(tumbling(5ms))
                    .reduce(|a, b| a + b)
                    .sink(lines(folder.path("short")));
                source(replayable(0..90))
                    .inspect(move |_| other.pass())
                    .key_by(|_| ())
                    .count_window(30)
                    .reduce(|a, b| a + b)
                    .sink(lines(folder.path("long")));
            })
        };
        let legs = folder.in_legs(&mut Rng::with_seed(seed), (10, true), job);
        assert_eq!([folder.read("short"), folder.read("long")], ["10\n18\n", "435\n1335\n2235\n"]);
        assert_eq!(legs.iter().map(|leg| leg.records_in).sum::<u64>(), 98);
    }
}

#[test]
fn a_backfill_and_a_lookup_table_go_on_where_they_were() {
    for seed in 0..6 {
        let rows = TestSink::new();
        let job = |gate: Gate| {
            stream!({
                let pass = move |_: &u32| gate.pass();
                let table = source(replayable(0..10)).inspect(pass.clone()).key_by(|n| *n);
                // This keyed operator will not repeat its final watermark after a restore.
                let history = source(replayable(0..25)).key_by(|n| *n).reduce(|n, _| n);
                history
                    .followed_by(source(replayable(25..ROWS)))
                    .inspect(pass)
                    .event_time(|&n| Timestamp::from_secs(n.into()), ascending())
                    .key_by(|n| n % 10)
                    .lookup(table, |_, entry| *entry)
                    .window_all(tumbling(10s))
                    .reduce(|a, b| a + b)
                    .sink(rows.clone());
            })
        };
        Folder::new().in_legs(&mut Rng::with_seed(seed), (6, false), job);
        assert_eq!(rows.take(), [45; 4], "seed {seed}");
    }
}
