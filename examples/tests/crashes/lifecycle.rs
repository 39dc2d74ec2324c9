//! Signals, a second instance, a finished job, and the flags.

use std::fs;
use std::io::Read;
use std::process::Command;
use std::time::Duration;

use crate::rig::{HOT_ITEMS, Rig, TOP2, clicks, ended, readings};

const JOB: &str = "--input in.csv --checkpoint-dir state --checkpoint-every 1h";

#[test]
fn sigterm_takes_a_last_checkpoint_and_a_second_instance_is_refused() {
    let rig = Rig::new(TOP2, &readings(60_000));
    let mut child = rig.command(&format!("{JOB} --threads 1")).spawn().unwrap();
    // From here on, the full pipe holds the job back.
    let mut first = [0];
    child.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();

    fs::write(rig.path("other"), "kept").unwrap();
    let (_, stderr) = rig.run(&format!("{JOB} --output other"), 1);
    assert!(stderr.contains("another job is using the checkpoint directory state"), "{stderr}");
    assert_eq!(rig.read("other"), b"kept");
    assert!(
        rig.run(&format!("{JOB} --check-restore"), 0)
            .0
            .contains("has no state")
    );

    let mut signal = Command::new("sh");
    assert!(
        signal
            .args(["-c", &format!("kill -TERM {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    std::thread::sleep(Duration::from_millis(300));
    let (before, _) = ended(child.wait_with_output().unwrap(), 143);
    let (after, stderr) = rig.run(&format!("{JOB} --threads 3"), 0);
    assert!(stderr.contains("resuming from state/checkpoint-0000000001"), "{stderr}");
    assert!(!after.is_empty());
    assert!(format!("({before}{after}") == rig.run("--input in.csv", 0).0);
}

#[test]
fn a_finished_job_changes_nothing() {
    let rig = Rig::new(HOT_ITEMS, &clicks(3000));
    let job = format!("{JOB} --output out");
    rig.run(&job, 0);
    let noted = [rig.read("out"), b"a note of the user's\n".into()].concat();
    fs::write(rig.path("out"), &noted).unwrap();
    let newest = rig.newest();

    let (_, stderr) = rig.run(&job, 0);
    assert!(stderr.contains("the job has finished already"), "{stderr}");
    assert_eq!((rig.read("out"), rig.newest()), (noted, newest));
    let (check, _) = rig.run(&format!("{job} --check-restore"), 0);
    assert!(check.ends_with("the job has finished, and would change nothing\n"), "{check}");
}

#[test]
fn a_finished_job_does_not_print_its_header_again() {
    let rig = Rig::new(HOT_ITEMS, &clicks(10));
    assert!(rig.run(JOB, 0).0.starts_with("window_end_ms"));
    assert_eq!(rig.run(JOB, 0).0, "");
}

#[test]
fn a_replaced_input_is_refused_until_its_state_is_dropped() {
    let rig = Rig::new(TOP2, "a,1,5.5\n");
    rig.run(JOB, 0);
    fs::write(rig.path("in.csv"), "a,2,1.5\n").unwrap();
    let advice =
        "in.csv has been changed or replaced. The job has finished. To run it anew, remove state";
    assert!(rig.run(&format!("{JOB} --check-restore"), 1).0.contains(advice));
    assert!(rig.run(JOB, 1).1.contains(advice));

    let (stdout, stderr) = rig.run(&format!("{JOB} --drop-state source-1 --quiet"), 0);
    assert_eq!(stdout, "(false,a,5.5,1)\n(true,a,5.5,1)\n(true,a,1.5,2)\n");
    assert_eq!(stderr.matches("is dropped").count(), 1, "{stderr}");
}

#[test]
fn a_damaged_checkpoint_is_passed_over_with_a_warning() {
    let rig = Rig::new(TOP2, &readings(100));
    let job = format!("{JOB} --output out --quiet");
    rig.run(&job, 0);
    let expected = rig.read("out");
    fs::write(rig.path("state/checkpoint-0000000001"), "").unwrap();
    let (_, stderr) = rig.run(&job, 0);
    assert_eq!(stderr.matches("checkpoint-0000000001 is damaged").count(), 1, "{stderr}");
    assert_eq!(rig.read("out"), expected);
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let rig = Rig::new(TOP2, "");
    for (flags, code, why) in [
        ("--checkpoint-every 1s", 2, "--checkpoint-every needs --checkpoint-dir"),
        ("--check-restore", 2, "--check-restore needs --checkpoint-dir"),
        ("--input - --checkpoint-dir state", 1, "an input that can be read again"),
        ("--checkpoint-dir in.csv", 1, "cannot keep checkpoints in in.csv"),
    ] {
        let (_, stderr) = rig.run(flags, code);
        assert!(stderr.contains(why), "{flags}: {stderr}");
    }
}
