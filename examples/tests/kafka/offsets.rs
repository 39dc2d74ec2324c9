//! A source's offsets: that they mean what they did, and pass nothing that was not handled.

use std::sync::mpsc::{channel, sync_channel};
use std::time::Duration;

use streamdsl::io::kafka::{KafkaTopics, Start};
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;
use streamdsl::{Job, JobHandle};
use tempfile::{TempDir, tempdir};

use crate::cluster::rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use crate::cluster::rdkafka::mocking::MockCluster;
use crate::cluster::rdkafka::producer::{
    BaseProducer, BaseRecord, DefaultProducerContext, Producer,
};
use crate::cluster::rdkafka::{ClientConfig, Offset, TopicPartitionList};
use crate::cluster::{Cluster, PATIENCE, assert_says, eventually, run_for};
use crate::source::read;

/// Longer than a job without checkpoints takes to commit.
const TWO_COMMITS: Duration = Duration::from_millis(2500);

fn copy(topics: KafkaTopics, out: &TestSink<u32>, directory: &TempDir) -> Job<'static> {
    let job = stream!({
        source(topics.csv::<u32>()).sink(out.clone());
    });
    job.checkpoint_dir(directory.path())
}

fn sorted(out: &TestSink<u32>) -> Vec<u32> {
    let mut rows = out.take();
    rows.sort_unstable();
    rows
}

#[test]
fn a_topic_that_was_recreated_between_runs_is_refused() {
    let (cluster, out, directory) = (Cluster::own(), TestSink::new(), tempdir().unwrap());
    let (topic, other) = (cluster.topic(1), cluster.topic(1));
    let job = || copy(cluster.source([&topic.name, &other.name]), &out, &directory);
    topic.write(0, 0..3);
    other.write(0, [100]);
    run_for(job(), 4).unwrap();
    topic.recreate();
    topic.write(0, 3..9);
    assert_says(
        run_for(job(), 3),
        &[&topic.name, "has been replaced", r#"`--accept-change "source-1"`"#],
    );
    run_for(job().accept_change("source-1"), 6).unwrap();
    assert!(sorted(&out).into_iter().eq((0..9).chain([100])));
}

#[test]
fn a_topic_that_is_recreated_under_a_job_stops_it() {
    let (cluster, out, directory) = (Cluster::own(), TestSink::new(), tempdir().unwrap());
    let topic = cluster.topic(1);
    let job = || copy(topic.source().discover_every(Span::from_millis(50)), &out, &directory);
    topic.write(0, 0..3);
    let running = job().spawn().unwrap();
    eventually("it has read", || running.status().report.records_out == 3);
    // In one step, so that the topic is never seen to be missing or short.
    let longer = cluster.topic(1);
    longer.write(0, 10..19);
    cluster.broker().fake.with_state(|state| {
        let new = state.topics.remove(&longer.name).unwrap();
        state.topics.insert(topic.name.clone(), new);
    });
    eventually("it stops", || running.is_finished());
    assert_says(running.wait(), &[&topic.name, "has been replaced"]);
}

#[test]
fn expired_messages_are_passed_only_when_accepted_and_no_others_are_repeated() {
    let (cluster, out, directory) = (Cluster::own(), TestSink::new(), tempdir().unwrap());
    let topic = cluster.topic(2);
    let job = || copy(topic.source(), &out, &directory);
    topic.write(0, 0..3);
    topic.write(1, [100]);
    run_for(job(), 4).unwrap();
    topic.write(0, 3..7);
    cluster.broker().expire(&topic.name, 0, 5);
    assert_says(run_for(job(), 2), &["partition 0", "have expired", "--accept-change"]);
    run_for(job().accept_change("source-1"), 2).unwrap();
    assert_eq!(sorted(&out), [0, 1, 2, 5, 6, 100]);

    topic.grow_to(3);
    topic.write(2, 200..202);
    cluster.broker().expire(&topic.name, 2, 1);
    assert_says(run_for(job(), 1), &["partition 2", "have expired"]);
}

#[test]
fn a_groups_offset_that_has_expired_is_refused() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    let run = || {
        read(
            topic
                .source()
                .group("g")
                .start(Start::Committed)
                .until_end()
                .csv::<u32>(),
        )
    };
    topic.write(0, 0..2);
    run().1.unwrap();
    topic.write(0, 2..5);
    cluster.broker().expire(&topic.name, 0, 3);
    assert_says(run().1, &["have expired", "set the group's offset in it to 3"]);

    let (consumer, mut list): (BaseConsumer, _) =
        (cluster.client(&[("group.id", "g")]), TopicPartitionList::new());
    list.add_partition_offset(&topic.name, 0, Offset::Offset(3)).unwrap();
    consumer.commit(&list, CommitMode::Sync).unwrap();
    assert_eq!(run().0, [3, 4]);
}

#[test]
fn a_topic_can_be_added_and_is_removed_only_when_that_is_accepted() {
    let (cluster, out, directory) = (Cluster::any(), TestSink::new(), tempdir().unwrap());
    let (old, new) = (cluster.topic(1), cluster.topic(1));
    let job = |topics: &[&String]| copy(cluster.source(topics.iter().copied()), &out, &directory);
    old.write(0, [0]);
    new.write(0, [1]);
    run_for(job(&[&old.name]), 1).unwrap();
    run_for(job(&[&new.name, &old.name]), 1).unwrap();
    new.write(0, [2]);
    assert_says(run_for(job(&[&new.name]), 1), &[&old.name, "--accept-change"]);
    run_for(job(&[&new.name]).accept_change("source-1"), 1).unwrap();
    assert_eq!(out.take(), [0, 1, 2]);
}

#[test]
fn a_finished_job_refuses_to_pass_over_new_messages() {
    let (cluster, out, directory) = (Cluster::own(), TestSink::new(), tempdir().unwrap());
    let topic = cluster.topic(1);
    let topics = || topic.source().group("nightly").start(Start::Committed);
    topic.write(0, 0..3);
    for _ in 0..2 {
        copy(topics().until_end(), &out, &directory).run().unwrap();
        topic.expire_all();
    }
    topic.write(0, 3..5);
    assert_says(copy(topics(), &out, &directory).run(), &["it has ended"]);
    assert_says(copy(topics().until_end(), &out, &directory).run(), &["new messages", "anew"]);
    copy(topics().until_end(), &out, &tempdir().unwrap()).run().unwrap();
    assert_eq!(out.take(), [0, 1, 2, 3, 4]);
}

#[test]
fn a_new_format_takes_effect_at_the_next_message() {
    let (cluster, out, directory) = (Cluster::any(), TestSink::new(), tempdir().unwrap());
    let topic = cluster.topic(1);
    topic.write(0, ["1"]);
    run_for(copy(topic.source(), &out, &directory), 1).unwrap();
    topic.write(0, ["[2]"]);
    let job = stream!({
        source(topic.source().json::<[u32; 1]>())
            .map(|[n]| n)
            .sink(out.clone());
    });
    run_for(job.checkpoint_dir(directory.path()), 1).unwrap();
    assert_eq!(out.take(), [1, 2]);
}

#[test]
fn a_topic_with_no_good_record_fails_and_is_not_committed() {
    let cluster = Cluster::any();
    let topic = cluster.topic(1);
    topic.write(0, ["x", "y"]);
    let topics = || topic.source().group(&topic.name).start(Start::Committed).until_end();
    assert_says(read(topics().skip_bad_records().csv::<u32>()).1, &["offset 0"]);
    assert_eq!(read(topics().text()).0, ["x", "y"]);
}

/// A topic with the messages 0 to 9, which is read from a follower that has only the first four.
fn lagging_follower() -> (MockCluster<'static, DefaultProducerContext>, KafkaTopics) {
    let mock = MockCluster::new(2).unwrap();
    mock.create_topic("numbers", 1, 2).unwrap();
    mock.partition_leader("numbers", 0, Some(1)).unwrap();
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", mock.bootstrap_servers())
        .set("batch.num.messages", "1")
        .create()
        .unwrap();
    for number in 0..10 {
        let value = number.to_string();
        producer
            .send(BaseRecord::<str, str>::to("numbers").payload(&value))
            .unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    mock.partition_follower("numbers", 0, 2).unwrap();
    mock.follower_watermarks("numbers", 0, None, Some(4)).unwrap();
    mock.broker_round_trip_time(2, Duration::from_millis(100)).unwrap();
    // The mock's follower gives the leader's last stable offset, so only this shows its own end.
    let topics = kafka_source(mock.bootstrap_servers(), ["numbers"])
        .property("client.rack", "near")
        .property("isolation.level", "read_uncommitted");
    (mock, topics)
}

/// Gives the job time to reach the follower's end, and then has the follower catch up.
fn catch_up(mock: &MockCluster<'_, DefaultProducerContext>, job: &JobHandle<'_>) {
    eventually("the follower is read", || job.status().report.records_in >= 4);
    std::thread::sleep(Duration::from_secs(1));
    mock.follower_watermarks("numbers", 0, None, None).unwrap();
}

#[test]
fn a_bounded_read_does_not_end_where_a_follower_does() {
    let ((mock, topics), out) = (lagging_follower(), TestSink::new());
    let job = stream!({
        source(topics.until_end().csv::<u32>()).sink(out.clone());
    });
    let job = job.spawn().unwrap();
    catch_up(&mock, &job);
    job.wait().unwrap();
    assert_eq!(out.take(), Vec::from_iter(0..10));
}

#[test]
fn a_table_is_not_loaded_where_a_follower_ends() {
    let ((mock, topics), out) = (lagging_follower(), TestSink::new());
    let job = stream!({
        let table = source(topics.csv::<u32>()).key_by(|n| *n);
        let (found, missed) = source([9]).key_by(|n| *n).lookup(table, |_, n| *n).with_misses();
        found.map(Ok).sink(out.clone());
        missed.map(Err).sink(out.clone());
    });
    let job = job.spawn().unwrap();
    catch_up(&mock, &job);
    eventually("it is looked up", || job.status().report.records_out == 1);
    job.stop();
    job.wait().unwrap();
    assert_eq!(out.take(), [Ok(9)]);
}

#[test]
fn a_job_with_state_cannot_start_at_the_groups_offsets_without_checkpoints() {
    let (cluster, out, directory) = (Cluster::any(), TestSink::new(), tempdir().unwrap());
    let topic = cluster.topic(1);
    topic.write(0, ["a,1", "a,2"]);
    let job = || {
        let topics = topic.source().group(&topic.name).start(Start::Committed).until_end();
        stream!({
            source(topics.csv::<(char, u32)>()).key_by(0).sum(1).sink(out.clone());
        })
    };
    assert_says(job().run(), &["`Start::Committed`", "checkpoint directory"]);
    job().checkpoint_dir(directory.path()).run().unwrap();
    assert_eq!(out.take(), [('a', 1), ('a', 3)]);
}

#[test]
fn without_checkpoints_a_record_in_hand_is_not_committed() {
    let cluster = Cluster::any();
    let (topic, (release, released)) = (cluster.topic(1), sync_channel::<()>(0));
    let ((entered, has_entered), released) = (channel(), std::sync::Mutex::new(released));
    topic.write(0, [1]);
    let job = stream!({
        source(topic.source().group(&topic.name).start(Start::Committed).csv::<u32>())
            .inspect(move |_| {
                entered.send(()).unwrap();
                let _ = released.lock().unwrap().recv();
            })
            .sink(TestSink::new());
    });
    let job = job.threads(2).pin(false).spawn().unwrap();
    has_entered.recv_timeout(PATIENCE).unwrap();
    std::thread::sleep(TWO_COMMITS);
    let committed = topic.committed(&topic.name, 0);
    drop(release);
    assert_eq!(committed.unwrap_or(0), 0);
    eventually("it is committed", || topic.committed(&topic.name, 0) == Some(1));
    job.stop();
    job.wait().unwrap();
}

#[test]
fn without_checkpoints_a_row_that_kafka_has_not_acknowledged_is_not_committed() {
    let (near, far) = (Cluster::own(), Cluster::own());
    let (input, output) = (near.topic(1), far.topic(1));
    let job = stream!({
        source(input.source().group("copy").start(Start::Committed).text())
            .sink(output.sink().text());
    });
    let job = job.spawn().unwrap();
    input.write(0, ["a"]);
    eventually("it is committed", || input.committed("copy", 0) == Some(1));
    far.broker().set_down(true);
    input.write(0, ["b"]);
    std::thread::sleep(TWO_COMMITS);
    let committed = input.committed("copy", 0);
    far.broker().set_down(false);
    assert_eq!(committed, Some(1));
    eventually("both are committed", || input.committed("copy", 0) == Some(2));
    assert_eq!(output.values(), ["a", "b"]);
    job.stop();
    job.wait().unwrap();
}
