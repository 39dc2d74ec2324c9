//! Rows that a topic would reject.

use streamdsl::io::kafka::KafkaTopic;
use streamdsl::prelude::*;
use streamdsl_test_broker::{ApiKey, Control, ErrorCode};
use tempfile::{TempDir, tempdir};

use crate::cluster::{Cluster, Topic, assert_says, eventually, run_for};

/// Writes a value of each length up to `most`, exactly once. Its only checkpoint is at its end.
fn write(sink: KafkaTopic, lengths: &[usize], most: usize, state: &TempDir) -> Job<'static> {
    let lengths = lengths.to_vec();
    let job = stream!({
        source(replayable(lengths))
            .filter(move |&length| length <= most)
            .map(|length| "x".repeat(length))
            .sink(sink.exactly_once("id").text());
    });
    job.checkpoint_dir(state.path()).checkpoint_every(Span::from_mins(60))
}

fn lengths(topic: &Topic<'_>) -> Vec<usize> {
    topic.values().iter().map(String::len).collect()
}

#[test]
fn an_oversized_row_is_refused_before_a_checkpoint_holds_it() {
    let cases = [
        (2_000_000, 5_000_000, ["`message.max.bytes`", "1000000"]),
        (5000, 4000, ["`max.message.bytes`", "4000"]),
    ];
    for (length, topics_limit, parts) in cases {
        let (cluster, state) = (Cluster::own(), tempdir().unwrap());
        let topic = cluster.topic(1);
        cluster.broker().set_max_message_bytes(&topic.name, topics_limit);
        let run = |most| write(topic.sink(), &[1, length, 2], most, &state).run();
        assert_says(run(usize::MAX), &parts);
        run(100).unwrap();
        assert_eq!(lengths(&topic), [1, 2]);
    }
}

#[test]
fn the_largest_row_that_is_let_through_can_be_published() {
    for (topics_limit, largest) in [(5_000_000, 999_964), (4000, 3930)] {
        let cluster = Cluster::own();
        let topic = cluster.topic(1);
        cluster.broker().set_max_message_bytes(&topic.name, topics_limit);
        let run = |length| write(topic.sink(), &[length], length, &tempdir().unwrap()).run();
        assert_says(run(largest + 1), &["cannot write a row"]);
        let state = tempdir().unwrap();
        write(topic.sink(), &[largest], largest, &state).run().unwrap();
        assert_eq!(lengths(&topic), [largest]);
        assert!(largest_batch(&cluster, &topic) <= topics_limit);
    }
}

fn largest_batch(cluster: &Cluster, topic: &Topic<'_>) -> usize {
    cluster.broker().fake.with_state(|state| {
        let log = &state.partition(&topic.name, 0).unwrap().log;
        log.iter().map(|batch| batch.len()).max().unwrap()
    })
}

/// A broker applies the limit to a whole batch.
#[test]
fn small_rows_are_not_batched_beyond_the_topics_limit() {
    let (cluster, state) = (Cluster::own(), tempdir().unwrap());
    let topic = cluster.topic(1);
    cluster.broker().set_max_message_bytes(&topic.name, 4000);
    write(topic.sink(), &[100; 500], 100, &state).run().unwrap();
    assert_eq!(lengths(&topic), [100; 500]);
    assert!(largest_batch(&cluster, &topic) <= 4000);
}

#[test]
fn a_row_that_compression_may_fit_into_the_topic_is_sent() {
    let (cluster, state) = (Cluster::own(), tempdir().unwrap());
    let topic = cluster.topic(1);
    cluster.broker().set_max_message_bytes(&topic.name, 4000);
    let sink = topic.sink().property("compression.type", "lz4");
    write(sink, &[5000], 5000, &state).run().unwrap();
    assert_eq!(lengths(&topic), [5000]);
}

#[test]
fn a_compacted_topic_needs_keys() {
    let (cluster, state) = (Cluster::own(), tempdir().unwrap());
    let topic = cluster.compacted(1);
    assert_says(write(topic.sink(), &[1], 1, &state).run(), &["compacted", "`key`"]);
    let job = stream!({
        source([1]).sink(topic.sink().text().key(|_| ""));
    });
    job.run().unwrap();
    assert_eq!(topic.values(), ["1"]);
}

#[test]
fn a_stored_row_that_cannot_be_published_is_dropped_only_when_that_is_accepted() {
    let (cluster, state) = (Cluster::own(), tempdir().unwrap());
    let (input, topic, broker) = (cluster.topic(1), cluster.topic(1), cluster.broker());
    let job = || {
        let job = stream!({
            source(input.source().group("g").text()).sink(topic.sink().exactly_once("id").text());
        });
        job.checkpoint_dir(state.path()).checkpoint_every(Span::from_mins(60))
    };
    let running = job().spawn().unwrap();
    eventually("it has its first checkpoint", || input.committed("g", 0).is_some());
    input.write(0, [1, 5000, 2].map(|length| "x".repeat(length)));
    eventually("it has read", || running.status().report.records_out == 3);
    // The topic's limit is lowered under the job.
    broker
        .fake
        .on(ApiKey::Produce, |_| Control::Error(ErrorCode::MessageTooLarge));
    running.stop();
    assert_says(running.wait(), &["too large", "start the job again"]);
    broker.fake.clear_hooks();
    broker.set_max_message_bytes(&topic.name, 4000);

    assert_says(run_for(job(), 0), &["1 row", "4000", "--accept-change \"sink-1\""]);
    assert!(topic.values().is_empty());
    run_for(job().accept_change("sink-1"), 0).unwrap();
    input.write(0, ["xxx"]);
    run_for(job(), 1).unwrap();
    assert_eq!(lengths(&topic), [1, 2, 3]);
}
