//! The `conformance` binary against the outputs recorded from Flink.

mod compare;
#[cfg(feature = "cluster")]
#[path = "../cluster/hosts.rs"]
mod hosts;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::tempdir;

const CASES: usize = 311;
/// The programs whose rows are compared as multisets.
const UNORDERED: [&str; 4] =
    ["changes_join", "changes_join_sum", "interval_outer", "temporal_join"];
const OUTPUTS: [&str; 3] = ["expected", "late", "timed_out"];

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn conformance(flags: &[&str], inputs: &Path, results: &Path) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_conformance"));
    command.env("STREAMDSL_CLUSTER_SECRET", "the secret of a test");
    command.args(flags).args([inputs, results]).output().unwrap()
}

fn corpus(directory: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../conformance")
        .join(directory)
}

/// Each case's file name and contents.
fn cases() -> Vec<(String, Value)> {
    let folders = ["cases", "new-cases"].map(|folder| fs::read_dir(corpus(folder)).unwrap());
    let entries = folders.into_iter().flatten().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), read(&entry.path())))
        .collect()
}

fn matches_flink_on(threads: &str) {
    for batch_size in ["1", "5", "1024"] {
        matches_flink(&["--threads", threads, "--batch-size", batch_size]);
    }
}

/// Gives what the binary wrote on standard error.
fn matches_flink(flags: &[&str]) -> String {
    processes_match_flink(&[flags])
}

/// Runs a process for each list of flags. Their outputs are taken together.
fn processes_match_flink(flags: &[&[&str]]) -> String {
    let (cases, inputs) = (cases(), tempdir().unwrap());
    for (name, case) in &cases {
        let question =
            json!({ "program": case["program"], "params": case["params"], "input": case["input"] });
        fs::write(inputs.path().join(name), question.to_string()).unwrap();
    }
    assert_eq!(cases.len(), CASES);

    let run = |flags| {
        let results = tempdir().unwrap();
        let output = conformance(flags, inputs.path(), results.path());
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{flags:?}: {stderr}");
        (results, stderr)
    };
    let (results, stderr): (Vec<_>, String) = std::thread::scope(|scope| {
        let runs = Vec::from_iter(flags.iter().map(|&flags| scope.spawn(move || run(flags))));
        runs.into_iter().map(|run| run.join().unwrap()).unzip()
    });

    let mut differences = Vec::new();
    for (name, case) in &cases {
        let parts = Vec::from_iter(results.iter().map(|part| read(&part.path().join(name))));
        let rows = |output: &str| {
            let lists = parts.iter().map(|part| part[output].as_array().cloned());
            lists.collect::<Option<Vec<_>>>().map(|lists| lists.concat())
        };
        let mut result = Value::from_iter(OUTPUTS.map(|output| (output, rows(output))));
        if case["program"] == "join_interval" {
            let place = |row: &Value| ["ts", "left", "right"].map(|column| row[column].as_i64());
            result["expected"].as_array_mut().unwrap().sort_by_key(place);
        }
        for part in OUTPUTS.into_iter().filter(|part| case.get(part).is_some()) {
            let compare = match case["program"].as_str().unwrap() {
                program if program.starts_with("cep_") => compare::difference_but_for_ties,
                program if UNORDERED.contains(&program) => compare::difference_but_for_order,
                _ => compare::difference,
            };
            let difference = compare(&case[part], &result[part]);
            differences.extend(difference.map(|why| format!("{name}, {part}, {why}")));
        }
    }
    assert!(differences.is_empty(), "{flags:?}:\n{}", differences.join("\n"));
    stderr
}

#[test]
fn matches_flink_on_one_thread() {
    matches_flink_on("1");
}

#[test]
fn matches_flink_on_two_threads() {
    matches_flink_on("2");
}

#[test]
fn matches_flink_on_seven_threads() {
    matches_flink_on("7");
}

#[test]
fn matches_flink_with_state_on_disk() {
    matches_flink(&["--threads", "1", "--batch-size", "1024", "--state-memory", "0"]);
    matches_flink(&["--threads", "3", "--batch-size", "2", "--state-memory", "0"]);
    matches_flink(&["--restarts", "4", "--state-memory", "0"]);
}

#[cfg(feature = "cluster")]
#[test]
fn matches_flink_on_two_processes() {
    let on_disk = &["--state-memory", "0"][..];
    for (threads, batch_size, memory) in
        [("1", "1024", &[][..]), ("2", "3", &[]), ("2", "7", on_disk)]
    {
        let hosts = hosts::free(2).join(",");
        let flags = |process| {
            [
                "--threads",
                threads,
                "--batch-size",
                batch_size,
                "--hosts",
                &hosts,
                "--process",
                process,
            ]
            .into_iter()
            .chain(memory.iter().copied())
            .collect::<Vec<_>>()
        };
        processes_match_flink(&[&flags("0"), &flags("1")]);
    }
}

#[test]
fn matches_flink_across_stops_and_restores() {
    std::thread::scope(|scope| {
        for seed in ["1", "2", "3"] {
            scope.spawn(move || {
                let stderr = matches_flink(&["--restarts", seed]);
                assert_eq!(
                    stderr.lines().filter(|line| line.starts_with("restored")).count(),
                    CASES
                );
            });
        }
    });
}

/// One case for the fast session operator, and one for the general one.
#[test]
fn a_session_keeps_the_records_that_flink_loses() {
    let (cases, results) = (corpus("differences"), tempdir().unwrap());
    assert!(conformance(&[], &cases, results.path()).status.success());
    let session = |value| json!([{ "key": "a", "start": 0, "end": 10, "value": value, "ts": 9 }]);
    for name in ["session_dynamic-same-bounds.json", "session_dynamic-same-bounds-lateness.json"] {
        assert_eq!(read(&cases.join(name))["expected"], session(vec![10]));
        assert_eq!(read(&results.path().join(name))["expected"], session(vec![3, 8, 10]));
    }
}

#[test]
fn a_pattern_finds_the_absence_that_flink_misses() {
    let (cases, results) = (corpus("differences"), tempdir().unwrap());
    assert!(conformance(&[], &cases, results.path()).status.success());
    let [flink, ours] = [&cases, results.path()]
        .map(|folder| read(&folder.join("cep_steps-absent-after-count.json")));
    let found = |b| json!({ "key": "a", "steps": { "a": [[0, 2]], "b": b }, "ts": i64::MAX });
    let (short, long) = (found(json!([[1, 3]])), found(json!([[1, 3], [3, 9]])));
    assert_eq!(flink["expected"], json!([short]));
    assert_eq!(compare::difference_but_for_ties(&json!([short, long]), &ours["expected"]), None);
    assert_eq!(ours["timed_out"], flink["timed_out"]);
}

const EMPTY_CASE: &str = r#"{"program": "table_top2", "params": {}, "input": []}"#;

#[test]
fn a_bad_case_fails_the_run_but_not_the_other_cases() {
    let (inputs, results) = (tempdir().unwrap(), tempdir().unwrap());
    fs::write(inputs.path().join("a.json"), EMPTY_CASE.replace("table_top2", "nonesuch")).unwrap();
    fs::write(inputs.path().join("b.json"), EMPTY_CASE).unwrap();
    let output = conformance(&[], inputs.path(), results.path());
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr.contains("a.json: unknown program `nonesuch`"), "{stderr}");
    assert_eq!(read(&results.path().join("b.json")), json!({ "expected": [] }));
}

/// The results are the same at any setting, so only a refusal shows that one reached the engine.
#[test]
fn the_settings_reach_the_engine() {
    let (inputs, results) = (tempdir().unwrap(), tempdir().unwrap());
    fs::write(inputs.path().join("a.json"), EMPTY_CASE).unwrap();
    for (flag, name) in [("--threads", "number of threads"), ("--batch-size", "batch size")] {
        let output = conformance(&[flag, "0"], inputs.path(), results.path());
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stderr).unwrap().contains(name));
    }
}

#[test]
fn results_never_replace_their_cases() {
    let inputs = tempdir().unwrap();
    let case = inputs.path().join("a.json");
    fs::write(&case, EMPTY_CASE).unwrap();
    assert_eq!(
        conformance(&[], inputs.path(), &inputs.path().join("."))
            .status
            .code(),
        Some(1)
    );
    assert_eq!(fs::read_to_string(case).unwrap(), EMPTY_CASE);
}
