//! A record's text cannot add a line to a program's output, or steer its terminal.

use std::io::Write;

use crate::example::{Example, Finished};

fn echo(input: &str) -> Finished {
    let example = Example::new(env!("CARGO_BIN_EXE_test_jobs"), "");
    let mut child = example.command("").env("JOB", "echo").spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn print_escapes_control_characters() {
    let finished = echo("\"a\nb\u{1b}[2J\"\n\"é\tc\\\"\n");
    assert_eq!(finished.lines(), [r"a\nb\u{1b}[2J", r"é\tc\"]);
}

#[test]
fn a_panic_s_message_is_escaped_each_time_it_is_shown() {
    let finished = echo("\"!\nforged\u{1b}[2J\"\n");
    finished.assert_says(1, &["panicked"]);
    let stderr = &finished.stderr;
    assert_eq!(stderr.matches(r"cannot take !\nforged\u{1b}[2J").count(), 2, "{stderr}");
    assert!(!stderr.contains('\u{1b}') && !stderr.contains("\nforged"), "{stderr}");
}
