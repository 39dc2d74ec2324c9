//! `hot_items` from topic to topic, as a process that is killed again and again.

use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use streamdsl_test_broker::Commit;

use crate::cluster::{Cluster, Topic, eventually};

pub const HOT_ITEMS: &str = env!("CARGO_BIN_EXE_hot_items");

pub fn clicks(seconds: std::ops::Range<u64>, random: &mut fastrand::Rng) -> Vec<String> {
    seconds
        .step_by(20)
        .map(|second| format!("1,{},1,pv,{second}\n", random.u32(..20)))
        .collect()
}

pub fn spread(topic: &Topic<'_>, lines: &[String]) {
    let partitions = [0, 1, 2].into_iter().cycle();
    topic.send(
        lines
            .iter()
            .zip(partitions)
            .map(|(line, partition)| topic.record(partition).payload(&**line)),
    );
}

pub fn from_file(lines: &[String]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines.concat()).unwrap();
    let output = Command::new(HOT_ITEMS)
        .arg("--input")
        .arg(file.path())
        .output()
        .unwrap();
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .skip(1)
        .map(String::from)
        .collect()
}

/// Checks that `hot_items` gives the same rows from the topic as from a file of these lines.
#[track_caller]
pub fn assert_gives_rows_of_file(topic: &Topic<'_>, flags: &[&str], lines: &[String]) {
    let output = Command::new(HOT_ITEMS)
        .args(topic.cluster.flags())
        .args(["--topic", &topic.name, "--until-end"])
        .args(flags)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .lines()
            .skip(1)
            .eq(from_file(lines))
    );
}

#[test]
fn three_partitions_give_the_rows_of_the_file() {
    let (cluster, lines) = (Cluster::any(), clicks(0..50_000, &mut fastrand::Rng::with_seed(1)));
    let topic = cluster.topic(3);
    spread(&topic, &lines);
    assert_gives_rows_of_file(&topic, &[], &lines);
}

/// A third of the kills come when a commit has been sent and is lost, and a third when it has been
/// carried out and is not answered.
#[test]
fn a_committed_reader_sees_every_row_once_after_thirty_kills() {
    let (cluster, directory) = (Cluster::own(), tempfile::tempdir().unwrap());
    let (input, output) = (cluster.topic(3), cluster.topic(1));
    let (mut random, mut lines) = (fastrand::Rng::with_seed(2), Vec::new());
    let start = |threads: usize, more: &[&str]| -> Child {
        let mut command = Command::new(HOT_ITEMS);
        command.args([
            "--kafka",
            &cluster.address,
            "--topic",
            &input.name,
            "--output-topic",
            &output.name,
        ]);
        command.args([
            "--threads",
            &threads.to_string(),
            "--checkpoint-every",
            "20ms",
            "--checkpoint-dir",
        ]);
        command
            .arg(directory.path())
            .args(more)
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    for round in 0..30 {
        let moment = [Some(Commit::Lost), Some(Commit::Unanswered), None][round as usize % 3];
        let child = Arc::new(Mutex::new(start(random.usize(1..5), &[])));
        let victim = child.clone();
        let kill = move || victim.lock().unwrap().kill().unwrap();
        let new = clicks(round * 3000..(round + 1) * 3000, &mut random);
        if let Some(moment) = moment {
            cluster.broker().break_next_commit(moment, kill);
            spread(&input, &new);
        } else {
            spread(&input, &new);
            std::thread::sleep(Duration::from_millis(random.u64(..700)));
            kill();
        }
        lines.extend(new);
        eventually("it is killed", || child.lock().unwrap().try_wait().unwrap().is_some());
        assert_eq!(
            child.lock().unwrap().wait().unwrap().code(),
            None,
            "round {round} ended by itself"
        );
    }
    assert!(start(2, &["--until-end"]).wait().unwrap().success());
    let (seen, expected) = (output.values(), from_file(&lines));
    assert!(
        expected.len() > 5000 && seen == expected,
        "{} rows, and not {}",
        seen.len(),
        expected.len()
    );
}
