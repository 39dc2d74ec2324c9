//! `hot_items` from a topic, as several processes.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use streamdsl_test_broker::Commit;

use crate::cluster::{Cluster, eventually};
use crate::hosts;
use crate::kills::{HOT_ITEMS, clicks, from_file, spread};

fn start(hosts: &[String], flags: &str) -> Vec<Child> {
    let start = |process: usize| {
        Command::new(HOT_ITEMS)
            .args(format!("{flags} --hosts {} --process {process}", hosts.join(",")).split(' '))
            .env("STREAMDSL_CLUSTER_SECRET", "the secret of a test")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    (0..hosts.len()).map(start).collect()
}

/// Gives each process's standard output and standard error.
fn finish(children: Vec<Child>) -> Vec<[String; 2]> {
    let wait = |child: Child| std::thread::spawn(|| child.wait_with_output().unwrap());
    let outputs = Vec::from_iter(children.into_iter().map(wait))
        .into_iter()
        .map(|waiting| {
            let output = waiting.join().unwrap();
            let texts = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
            assert!(output.status.success(), "{}: {}", output.status, texts[1]);
            texts
        });
    outputs.collect()
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort_unstable();
    rows
}

#[test]
fn the_partitions_are_divided_and_time_waits_for_all_of_them() {
    let (cluster, lines) = (Cluster::any(), clicks(0..600_000, &mut fastrand::Rng::with_seed(1)));
    let (topic, expected) = (cluster.topic(3), sorted(from_file(&lines)));
    spread(&topic, &lines);
    for counts in [&[20_000, 10_000][..], &[10_000, 10_000, 10_000, 0]] {
        let flags = format!("{} --topic {} --until-end", cluster.flags().join(" "), topic.name);
        let outputs = finish(start(&hosts::free(counts.len()), &flags));
        for ([_, summary], count) in outputs.iter().zip(counts) {
            assert!(summary.starts_with(&format!("{count} records in")), "{summary}");
        }
        let rows = outputs
            .iter()
            .flat_map(|[rows, _]| rows.lines().skip(1).map(String::from));
        assert!(sorted(rows.collect()) == expected);
    }
}

#[test]
fn a_committed_reader_sees_every_row_once_across_kills_and_an_added_process() {
    let (cluster, directory) = (Cluster::own(), tempfile::tempdir().unwrap());
    let (input, output, hosts) = (cluster.topic(3), cluster.topic(1), hosts::free(3));
    let (mut random, mut lines) = (fastrand::Rng::with_seed(2), Vec::new());
    let flags = format!(
        "--kafka {} --topic {} --output-topic {} --threads 1 --checkpoint-every 20ms --checkpoint-dir {}",
        cluster.address,
        input.name,
        output.name,
        directory.path().display()
    );
    for round in 0..8 {
        let mut children = start(&hosts[..if round < 5 { 2 } else { 3 }], &flags);
        let (broken, is_broken) = std::sync::mpsc::channel();
        let moment = if round % 2 == 0 { Commit::Lost } else { Commit::Unanswered };
        cluster
            .broker()
            .break_next_commit(moment, move || _ = broken.send(()));
        let new = clicks(round * 3000..(round + 1) * 3000, &mut random);
        spread(&input, &new);
        lines.extend(new);
        is_broken.recv_timeout(Duration::from_secs(60)).unwrap();
        for child in &mut children {
            child.kill().unwrap();
            eventually("it has ended", || child.try_wait().unwrap().is_some());
        }
    }
    finish(start(&hosts, &format!("{flags} --until-end")));
    let (seen, expected) = (sorted(output.values()), sorted(from_file(&lines)));
    assert!(expected.len() > 1000 && seen == expected, "{} of {}", seen.len(), expected.len());
}
