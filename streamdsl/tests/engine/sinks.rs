//! Each sink, and the standard streams.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use streamdsl::prelude::*;
use streamdsl::{Error, ErrorKind};

use crate::support::{Event, Setting, events, file_of, guarded};

#[test]
fn collect_appends_for_each_keeps_order_and_fold_merges() {
    for setting in Setting::all() {
        let (mut collected, mut called, mut sum) = (vec![99], Vec::new(), 1_000_000);
        let job = stream!({
            let numbers = source(0..100u32);
            numbers.collect(&mut collected);
            numbers.for_each(|n| called.push(n));
            numbers.fold(&mut sum, |sum, n| *sum += n, |sum, part| *sum += part);
        });
        assert_eq!(setting.run(job).unwrap().records_out, 300);
        assert_eq!(collected, Vec::from_iter([99].into_iter().chain(0..100)));
        assert_eq!((called, sum), (Vec::from_iter(0..100), 1_004_950));
    }
}

fn written(rows: Vec<Event>, dress: fn(Csv) -> Csv, setting: Setting) -> String {
    let file = file_of("what the file held before\n");
    let job = stream!({
        source(rows).filter(|e| e.key > 0).sink(dress(csv(&file)));
    });
    setting.run(job).unwrap();
    std::fs::read_to_string(file).unwrap()
}

type Csv = streamdsl::io::Csv<Event>;

#[test]
fn the_csv_sink_writes_its_header_once() {
    for setting in Setting::all() {
        let rows = || events([(0, 0), (7, -1), (8, 5)]);
        assert_eq!(written(rows(), |sink| sink, setting), "2,7,-1\n3,8,5\n");
        assert_eq!(written(rows(), Csv::header, setting), "number,key,millis\n2,7,-1\n3,8,5\n");
        let named = |sink: Csv| sink.columns(["n", "a,b", "t"]);
        assert_eq!(written(rows(), named, setting), "n,\"a,b\",t\n2,7,-1\n3,8,5\n");
        assert_eq!(written(Vec::new(), named, setting), "n,\"a,b\",t\n");
    }
}

#[test]
fn a_file_survives_a_job_that_cannot_start() {
    let copy = |from: &std::path::Path, to: &std::path::Path| -> Error {
        let job = stream!({
            source(csv::<u32>(from)).sink(csv(to));
        });
        job.run().unwrap_err()
    };
    let (file, folder) = (file_of("1\n"), tempfile::tempdir().unwrap());
    let missing = folder.path().join("absent/rows.csv");
    assert_eq!(copy(file.path(), file.path()).kind(), ErrorKind::Invalid);
    for error in [copy(&missing, file.path()), copy(file.path(), &missing)] {
        assert_eq!(error.kind(), ErrorKind::Io);
        assert!(error.to_string().contains("rows.csv"), "{error}");
    }
    assert_eq!(std::fs::read_to_string(file).unwrap(), "1\n");
}

/// The standard streams belong to a process, so the test runs itself in another to own them.
#[test]
fn print_answers_each_line_of_standard_input_at_once() {
    const IS_CHILD: &str = "STREAMDSL_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        let job = stream!({
            source(csv::<(Text, f64, Option<u8>)>("-"))
                .map(|row| (true, row))
                .print();
        });
        Setting::USUAL.run(job).unwrap();
        return;
    }
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--quiet", "--exact", "sinks::print_answers_each_line_of_standard_input_at_once"])
        .env(IS_CHILD, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let lines = BufReader::new(output).lines().map(Result::unwrap);
    let mut rows = lines.filter(|line| line.starts_with('('));
    let exchanges = [("a,35.8,1\n", "(true,a,35.8,1)"), ("b,2,\n", "(true,b,2.0,null)")];
    for (line, expected) in exchanges {
        input.write_all(line.as_bytes()).unwrap();
        let row;
        (row, rows) = guarded(move || (rows.next(), rows));
        assert_eq!(row.as_deref(), Some(expected));
    }
    drop(input);
    assert_eq!(guarded(move || rows.count()), 0);
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_closure_of_try_for_each_can_change_what_it_captures() {
    let mut total = 0;
    let job = stream!({
        source([1, 2]).try_for_each(|n| {
            total += n;
            Ok::<(), BoxError>(())
        });
    });
    job.run().unwrap();
    assert_eq!(total, 3);
}
