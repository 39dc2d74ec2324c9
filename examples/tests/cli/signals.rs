//! SIGINT and SIGTERM, sent to real processes.

use std::io::{PipeReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::live::{Live, eventually, job};

const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
const SIGTERM: i32 = 15;

/// Whether `signal` is in one of the kernel's sets for the process.
fn is_in(live: &Live, set: &str, signal: i32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", live.child.id())).unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix(set)).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() >> (signal - 1) & 1 == 1
}

fn send(live: &Live, signal: i32) {
    let kill = format!("kill -{signal} {}", live.child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// It has fired one window, holds another, and waits for input.
fn half_way() -> Live {
    let mut live = Live::start(&mut job("minutes", ""));
    live.send("a,1\na,2\na,61\n");
    live.stdout.find("(a,2)");
    live
}

/// It writes both its outputs to one pipe, which is full.
fn blocked(arguments: &str) -> (Live, PipeReader) {
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let mut command = job("flood", arguments);
    command
        .stdout(writer.try_clone().unwrap())
        .stderr(writer.try_clone().unwrap());
    let live = Live::start(&mut command);
    reader.read_exact(&mut [0; 4096]).unwrap();
    // Single bytes fill the gaps that the job's large writes leave.
    std::thread::spawn(move || while writer.write_all(b"\n").is_ok() {});
    (live, reader)
}

#[test]
fn a_signal_stops_a_job_that_waits_for_input_and_fires_no_open_window() {
    for signal in [SIGINT, SIGTERM] {
        let mut live = half_way();
        send(&live, signal);
        assert_eq!(live.wait().code(), Some(128 + signal));
        assert_eq!(live.stdout.rest(), [""; 0]);
        live.stderr.find("stopped after 3 records in, 1 out, 0 late");
    }
}

/// Ctrl-C reaches every process of `producer | job`.
#[test]
fn an_input_that_ends_just_after_the_signal_fires_no_open_window() {
    let mut live = half_way();
    send(&live, SIGINT);
    eventually(|| (!is_in(&live, "ShdPnd:", SIGINT)).then_some(()));
    live.end_input();
    assert_eq!(live.wait().code(), Some(130));
    assert_eq!(live.stdout.rest(), [""; 0]);
}

#[test]
fn the_rows_that_were_emitted_are_in_the_output_file() {
    let directory = tempfile::tempdir().unwrap();
    let output = directory.path().join("out.csv");
    let mut command = Command::new(crate::example::DAILY_STATS);
    command
        .args(["--input", "-", "--status", "10ms", "--output"])
        .arg(&output);
    let mut live = Live::start(command.stdin(Stdio::piped()).stderr(Stdio::piped()));
    live.send("timestamp,value\n2024-03-01,5\n2024-03-04,7\n");
    live.stderr.find("2 records in");
    send(&live, SIGTERM);
    assert_eq!(live.wait().code(), Some(143));
    let written = std::fs::read_to_string(output).unwrap();
    assert_eq!(written, "day,count,min,max,mean\n2024-03-01,1,5.0,5.0,5.0\n");
}

#[test]
fn a_record_with_endless_output_is_given_up() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut live = Live::start(job("flood", "--threads 1 --no-pin").stdout(writer));
    reader.read_exact(&mut [0]).unwrap();
    // Slowly, so as to leave the cores to other tests.
    std::thread::spawn(move || {
        while reader.read_exact(&mut [0; 16 << 10]).is_ok() {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    send(&live, SIGINT);
    assert_eq!(live.wait().code(), Some(1));
    live.stderr.find("error: stopped in the middle of its work");
}

#[test]
fn one_signal_ends_a_job_whose_outputs_are_both_blocked() {
    let (mut live, _pipe) = blocked("--status 1ms");
    send(&live, SIGTERM);
    assert_eq!(live.wait().code(), Some(143));
}

#[test]
fn a_second_signal_ends_a_job_whose_output_is_blocked() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut live = Live::start(job("flood", "--status 10ms").stdout(writer));
    reader.read_exact(&mut [0]).unwrap();
    live.stderr.find("waits for operator 3");
    send(&live, SIGINT);
    live.stderr.find("stopping");
    send(&live, SIGINT);
    assert_eq!(live.wait().code(), Some(130));
    live.stderr
        .find("error: ended by a second signal; the last rows may be missing");
}

#[test]
fn signals_work_as_usual_once_run_cli_has_returned() {
    let mut live = Live::start(&mut job("linger", ""));
    live.stdout.find("returned");
    send(&live, SIGTERM);
    assert_eq!(live.wait().signal(), Some(SIGTERM));
}

#[test]
fn run_and_spawn_print_nothing_and_catch_no_signal() {
    let mut live = Live::start(job("embedded", "").env("RUST_LOG", "debug"));
    live.send("b,1\nb,61\n");
    let lines = [(); 4].map(|()| live.stdout.find(""));
    assert_eq!(lines, ["(a,1)", "(a,1)", "2 late", "(b,1)"]);
    assert!(!is_in(&live, "SigCgt:", SIGINT) && !is_in(&live, "SigCgt:", SIGTERM));
    send(&live, SIGTERM);
    assert_eq!(live.wait().signal(), Some(SIGTERM));
    assert_eq!([live.stdout.rest(), live.stderr.rest()], [[""; 0]; 2]);
}

/// Runs a test job after a shell command, whose settings it inherits.
fn after(setup: &str, name: &str) -> Command {
    let mut command = Command::new("env");
    command.args(["--default-signal=HUP", "sh", "-c", &format!("{setup}; exec \"$0\"")]);
    command.arg(env!("CARGO_BIN_EXE_test_jobs")).env("JOB", name);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

#[test]
fn a_hangup_stops_a_job_unless_it_is_ignored() {
    for (setup, code) in [("true", 128 + SIGHUP), ("trap '' HUP", 0)] {
        let mut live = Live::start(&mut after(setup, "minutes"));
        live.send("a,1\na,61\n");
        live.stdout.find("(a,1)");
        send(&live, SIGHUP);
        if code == 0 {
            live.end_input();
        }
        assert_eq!(live.wait().code(), Some(code));
    }
}

#[test]
fn a_limit_on_the_size_of_files_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let mut live = Live::start(after("ulimit -f 10", "copy").current_dir(&directory));
    assert_eq!(live.wait().code(), Some(1));
    live.stderr.find("cannot write to copy.csv: File too large");
}

#[test]
fn a_stop_that_a_sink_blocks_names_it() {
    let mut live = Live::start(&mut job("blocked", "--stop-timeout 100ms --status 10ms"));
    live.stderr.find("at one batch for");
    send(&live, SIGTERM);
    assert_eq!(live.wait().code(), Some(143));
    let error = live.stderr.find("`for_each` at");
    assert!(
        error.contains("was not done after 100ms") && error.contains("what blocks it"),
        "{error}"
    );
}

#[test]
fn an_overflow_is_an_error_and_no_panic() {
    let mut live = Live::start(&mut job("overflow", ""));
    assert_eq!(live.wait().code(), Some(1));
    let said = live.stderr.rest().join("\n");
    assert!(said.contains("the sum does not fit in `u8`") && !said.contains("panicked"), "{said}");
}
