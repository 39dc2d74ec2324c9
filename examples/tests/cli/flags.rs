//! The flags that `run_cli` gives every job, and what it says.

use std::io::Read;

use crate::example::{Example, Finished, HOT_ITEMS};
use crate::live::{Live, job};

const WITH_A_LATE_CLICK: &str = "1,7,1,pv,7200\n2,7,1,pv,0\n";

fn alone(arguments: &str) -> Finished {
    job("minutes", arguments).output().unwrap().into()
}

#[test]
fn run_cli_alone_has_every_flag() {
    let help = alone("--help").lines().join("\n");
    for flag in ["--threads", "--no-pin", "--explain", "--status", "--metrics", "--quiet"] {
        assert!(help.contains(flag), "no {flag} in {help}");
    }
}

#[test]
fn a_program_keeps_its_own_flags_and_help() {
    let example = Example::new(HOT_ITEMS, "1,7,1,pv,0\n2,7,1,pv,1\n3,8,1,pv,2\n");
    let help = example.run("--help").stdout;
    assert!(help.starts_with("Counts each item's page views"), "{help}");
    assert!(help.find("--top").unwrap() < help.find("Running the job:").unwrap(), "{help}");

    let finished = example.run("--threads 3 --top 1 --no-pin --input in.csv --quiet");
    assert_eq!(
        finished.lines()[..3],
        ["window_end_ms,rank,item_id,count", "300000,1,7,2", "600000,1,7,2"]
    );
}

#[test]
fn a_wrong_flag_is_refused() {
    alone("--thread 2").assert_says(2, &["--threads"]);
    alone("--status 0s").assert_says(2, &["must be positive"]);
    alone("--explain dot").assert_says(2, &["text, mermaid"]);
    alone("--threads 0").assert_says(2, &["from 1 to 256"]);
    alone("--threads 0 --explain").assert_says(2, &["from 1 to 256"]);
}

#[test]
fn explain_prints_the_plan_and_opens_nothing() {
    let example = Example::new(HOT_ITEMS, "kept");
    let text = example.run("--input absent.csv --output in.csv --threads 3 --explain");
    assert!(text.lines().join("\n").contains("among 3 workers"), "{text:?}");
    assert_eq!((&*text.stderr, &*example.read("in.csv")), ("", "kept"));
    assert_eq!(example.run("--explain mermaid").lines()[0], "flowchart TD");
}

#[test]
fn the_manual_shows_the_real_plan() {
    let finished = Example::new(HOT_ITEMS, "").run("--input clicks.csv --threads 2 --explain");
    let lines = finished
        .lines()
        .into_iter()
        .map(|line| line.split("  (").next().unwrap());
    let block = format!("```text\n{}\n```", Vec::from_iter(lines).join("\n"));
    assert!(include_str!("../../../docs/running.md").contains(&block), "{block}");
}

#[test]
fn quiet_leaves_only_warnings_and_errors() {
    let example = Example::new(HOT_ITEMS, WITH_A_LATE_CLICK);
    let (usual, quiet) = (
        example.run("--input in.csv --drop-late"),
        example.run("--input in.csv --drop-late --quiet"),
    );
    assert_eq!(usual.lines(), quiet.lines());
    let summary = usual.stderr.strip_prefix(&quiet.stderr).unwrap();
    assert!(summary.starts_with("2 records in, 12 out, 1 late, in "), "{usual:?}");
    assert!(quiet.stderr.starts_with("warning: 1 record came too late"), "{quiet:?}");
    example
        .run("--input absent.csv --quiet")
        .assert_says(1, &["error: cannot open"]);
}

#[test]
fn rust_log_sets_the_level() {
    let finished = Finished::from(job("minutes", "").env("RUST_LOG", "debug").output().unwrap());
    finished.assert_says(0, &["debug: the job has started", "0 records in"]);
}

#[test]
fn no_rust_log_hides_a_warning() {
    let example = Example::new(HOT_ITEMS, WITH_A_LATE_CLICK);
    for levels in ["", "some_other_crate=debug", "error", "off", "streamdsl_runtime=off"] {
        let output = example
            .command("--input in.csv --drop-late")
            .env("RUST_LOG", levels)
            .output();
        Finished::from(output.unwrap()).assert_says(0, &["came too late"]);
    }
}

#[test]
fn a_job_that_fails_still_says_its_warnings() {
    let example = Example::new(HOT_ITEMS, &format!("{WITH_A_LATE_CLICK}not a click\n"));
    example
        .run("--input in.csv")
        .assert_says(1, &["warning: 1 record came too late", "error: in.csv, line 3"]);
}

#[test]
fn late_records_fail_a_job_unless_it_is_told_to_drop_them() {
    let example = Example::new(HOT_ITEMS, WITH_A_LATE_CLICK);
    example
        .run("--input in.csv --output out.csv")
        .assert_says(1, &["`max_delay(2h)`", "--drop-late"]);
    assert_eq!(example.run("--input in.csv --drop-late").stdout, example.read("out.csv"));
}

#[test]
fn a_reader_that_leaves_does_not_cut_the_copy_short() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, code) in [("--checkpoint-dir state", 1), ("", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let finished = job("copy", arguments).current_dir(&folder).stdout(writer).output();
        Finished::from(finished.unwrap()).assert_says(code, &["standard output"]);
    }
    let copy = std::fs::read_to_string(folder.path().join("copy.csv")).unwrap();
    assert_eq!(copy.lines().count(), 300_000);
}

#[test]
fn a_running_job_shows_its_status_and_its_warnings() {
    let mut live = Live::start(&mut job("minutes", "--status 50ms --drop-late"));
    live.send("a,1700000000000\nb,1700000000000\na,1\n");
    live.stderr.find("2 keys, 2 windows, 1 late, next firing");
    live.stderr.find("! waits for 40s more of event time");
    live.stderr.find("looks like milliseconds read as seconds");
    live.stderr.find("warning: 1 record came too late");
    live.stderr.find("! no input for");
    live.end_input();
    assert_eq!(live.wait().code(), Some(0));
    live.stderr.find("watermark the end of time, 0 keys");
}

#[test]
fn a_reader_that_leaves_after_one_line_ends_an_endless_job_quietly() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut live = Live::start(job("flood", "").stdout(writer));
    let mut line = [0; 2];
    reader.read_exact(&mut line).unwrap();
    drop(reader);
    assert_eq!((&line, live.wait().code()), (b"0\n", Some(0)));
    assert_eq!(live.stderr.rest(), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let example = Example::new(HOT_ITEMS, WITH_A_LATE_CLICK);
    let finished = example.run("--input in.csv --output /dev/full");
    finished.assert_says(1, &["/dev/full", "No space left"]);
    for arguments in ["--input in.csv", "--explain"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let finished = Finished::from(example.command(arguments).stdout(full).output().unwrap());
        finished.assert_says(1, &["standard output", "No space left"]);
    }
}
