//! Failures that a job must not keep to itself.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use streamdsl::prelude::*;
use streamdsl_test_broker::{ApiKey, Control, ErrorCode};

use crate::cluster::{Cluster, PATIENCE, Topic, assert_says, eventually, obstacle};
use crate::kills::HOT_ITEMS;
use crate::outages::{finish, follow};

/// Runs `hot_items` until its standard error has had a line with each of these beginnings and parts.
fn assert_shows(cluster: &Cluster, topic: &Topic<'_>, flags: &[&str], lines: &[[&str; 2]]) {
    let mut command = Command::new(HOT_ITEMS);
    command
        .args(cluster.flags())
        .args(["--topic", &topic.name])
        .args(flags);
    command.env("RUST_LOG", "librdkafka=debug");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (stderr, (sender, said)) = (BufReader::new(child.stderr.take().unwrap()), channel());
    std::thread::spawn(move || stderr.lines().try_for_each(|line| sender.send(line.unwrap())));
    let (mut missing, started) = (lines.to_vec(), std::time::Instant::now());
    while !missing.is_empty()
        && let Ok(line) = said.recv_timeout(PATIENCE.saturating_sub(started.elapsed()))
    {
        missing.retain(|[start, part]| !(line.trim().starts_with(start) && line.contains(part)));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(missing.is_empty(), "never shown: {missing:?}");
}

#[test]
fn a_fetch_that_fails_is_a_warning_and_is_in_the_status() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    topic.write(0, ["1,1,1,pv,1"]);
    cluster
        .broker()
        .fake
        .on(ApiKey::Fetch, |_| Control::Error(ErrorCode::UnknownServerError));
    let lines = [["warning:", "Unknown broker error"], ["!", "Unknown broker error"]];
    assert_shows(&cluster, &topic, &["--status", "100ms"], &lines);
}

#[test]
fn a_commit_that_fails_is_a_warning() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    topic.write(0, ["1,1,1,pv,1"]);
    cluster
        .broker()
        .fake
        .on(ApiKey::OffsetCommit, |_| Control::Error(ErrorCode::UnknownMemberId));
    assert_shows(&cluster, &topic, &[], &[["warning:", "Unknown member"]]);
}

#[test]
fn the_debug_property_shows_what_librdkafka_does() {
    let (cluster, file) = (Cluster::own(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "debug=fetch").unwrap();
    let flags = ["--kafka-properties", file.path().to_str().unwrap()];
    assert_shows(&cluster, &cluster.topic(1), &flags, &[["", "Fetch topic"]]);
}

/// librdkafka reports the first of these errors, and retries the second without a word.
#[test]
fn a_partition_that_cannot_be_fetched_is_not_idle() {
    for code in [ErrorCode::UnknownServerError, ErrorCode::KafkaStorageException] {
        let cluster = Cluster::own();
        let (topic, fake) = (cluster.topic(1), &cluster.broker().fake);
        topic.write(0, ["a"]);
        let job = follow(topic.source().idle_after(Duration::from_secs(2)));
        let partition = || job.status().operators[0].partitions[0].clone();
        fake.on(ApiKey::Fetch, move |_| Control::Error(code));
        let fetches = fake.request_count(ApiKey::Fetch);
        eventually("a fetch has failed", || fake.request_count(ApiKey::Fetch) > fetches + 1);
        // Only a machine that has stood still lets the partition become idle before it has a message.
        let was_idle = partition().is_idle;
        topic.write(0, ["b"]);
        eventually("it says so", || obstacle(&job).is_some_and(|why| why.contains("partition 0")));
        std::thread::sleep(Duration::from_secs(2));
        assert!(was_idle || !partition().is_idle);
        fake.clear_hooks();
        eventually("it is idle", || partition().offset == 2 && partition().is_idle);
        eventually("it says no more", || obstacle(&job).is_none());
        finish(job, 2);
    }
}

#[test]
fn a_lost_broker_is_in_the_status_while_others_give_records() {
    let cluster = Cluster::of_brokers(2);
    let (topic, broker) = (cluster.topic(2), cluster.broker());
    topic.write(0, ["a"]);
    let job = follow(topic.source());
    broker.set_node_down(1, true);
    let mut rows = 1;
    eventually("it says so", || {
        topic.write(0, ["b"]);
        rows += 1;
        obstacle(&job).is_some_and(|why| why.contains("partition 1"))
    });
    broker.set_node_down(1, false);
    eventually("it says no more", || obstacle(&job).is_none());
    finish(job, rows);
}

#[test]
fn a_row_that_cannot_be_delivered_fails_a_job_that_has_no_more() {
    let cluster = Cluster::own();
    let (topic, (_more, rows)) = (cluster.topic(1), channel::<u32>());
    cluster.broker().fake.on(ApiKey::Produce, |_| Control::Disconnect);
    let job = stream!({
        source([1].into_iter().chain(rows))
            .sink(topic.sink().property("message.timeout.ms", "300").text());
    });
    let job = job.spawn().unwrap();
    eventually("it fails", || job.is_finished());
    assert_says(job.wait(), &["cannot write to the topic", "timed out"]);
}
