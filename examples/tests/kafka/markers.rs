//! How an exactly-once sink learns whether a checkpoint's rows were published.

use std::path::Path;

use streamdsl::prelude::*;
use streamdsl::{Error, Job, JobHandle, Report};
use tempfile::{TempDir, tempdir};

use crate::cluster::rdkafka::producer::{BaseProducer, Producer};
use crate::cluster::{
    Cluster, PATIENCE, Topic, assert_says, eventually, released_checkpoint, run_for,
};

const MARKERS: &str = "streamdsl-commits";

/// That of `fixtures/copy.checkpoint`, which holds the rows 1 to 3.
const RELEASED_MARKER: &str = "26a965eb43aaf680b6cd1bd6107257d0";

/// A job that copies one topic to another.
struct Copier<'c> {
    cluster: &'c Cluster,
    input: Topic<'c>,
    output: Topic<'c>,
    markers: Topic<'c>,
}

impl<'c> Copier<'c> {
    fn new(cluster: &'c Cluster) -> Self {
        let [input, output] = ["in", "out"].map(|name| cluster.create(name, 1, "delete"));
        Self { cluster, input, output, markers: cluster.create(MARKERS, 1, "compact") }
    }

    fn job(&self, directory: &Path) -> Job<'static> {
        let job = stream!({
            source(self.input.source().group("copy").text())
                .sink(self.output.sink().exactly_once("copy").text());
        });
        job.checkpoint_dir(directory).checkpoint_every(Span::from_mins(60))
    }

    fn run(&self, directory: &TempDir, rows: u64) -> Result<Report, Error> {
        run_for(self.job(directory.path()), rows)
    }

    /// Starts the job, and gives it the rows 1 to 3 once its first checkpoint is behind it.
    fn start(&self) -> (JobHandle<'static>, TempDir) {
        let directory = tempdir().unwrap();
        let job = self.job(directory.path()).spawn().unwrap();
        eventually("it has a checkpoint", || self.input.committed("copy", 0).is_some());
        self.input.write(0, 1..=3);
        eventually("it has read", || job.status().report.records_out == 3);
        (job, directory)
    }

    /// Leaves a checkpoint with the rows 1 to 3, which have been published.
    fn published(&self) -> TempDir {
        let (job, directory) = self.start();
        job.stop();
        job.wait().unwrap();
        directory
    }

    /// Leaves one whose transaction was never committed.
    fn unpublished(&self) -> TempDir {
        let (job, directory) = self.start();
        let successor: BaseProducer = self.cluster.client(&[("transactional.id", "copy")]);
        successor.init_transactions(PATIENCE).unwrap();
        job.stop();
        job.wait().unwrap_err();
        directory
    }

    /// Writes the value that a refusal gives after `words`.
    fn follow_advice(&self, refusal: &str, words: &str) {
        let (_, rest) = refusal.split_once(words).expect(refusal);
        self.markers.put("copy", rest.split('"').nth(1));
    }

    /// The job goes on, and the output has each row once.
    #[track_caller]
    fn assert_goes_on(&self, directory: &TempDir) {
        self.input.write(0, [4]);
        assert!(self.run(directory, 1).unwrap().resumed);
        self.run(directory, 0).unwrap();
        assert_eq!(self.output.values(), ["1", "2", "3", "4"]);
    }
}

fn expire(markers: &Topic<'_>) {
    markers.expire_all();
}

fn recreate(markers: &Topic<'_>) {
    markers.recreate();
}

fn replace(markers: &Topic<'_>) {
    markers.put("copy", Some("a later marker"));
}

#[test]
fn a_lost_marker_is_refused_until_the_rows_are_said_to_be_published() {
    for lose in [expire, recreate] {
        let cluster = Cluster::own();
        let copy = Copier::new(&cluster);
        let directory = copy.published();
        lose(&copy.markers);
        assert_says(copy.run(&directory, 0), &["has no marker", "3 rows"]);
        let refusal = assert_says(copy.run(&directory, 0), &["has no marker"]);
        assert_eq!(copy.output.values(), ["1", "2", "3"]);
        copy.follow_advice(&refusal, "if they are there");
        copy.assert_goes_on(&directory);
    }
}

#[test]
fn a_lost_marker_is_refused_until_the_rows_are_said_to_be_missing() {
    let cluster = Cluster::own();
    let copy = Copier::new(&cluster);
    let directory = copy.unpublished();
    assert!(cluster.broker().fake.delete_topic(MARKERS));
    let refusal = assert_says(copy.run(&directory, 0), &["has gone", "cleanup.policy=compact"]);
    assert!(copy.output.values().is_empty());
    cluster.create(MARKERS, 1, "compact");
    copy.follow_advice(&refusal, "if they are not");
    copy.assert_goes_on(&directory);
}

#[test]
fn the_rows_of_a_first_transaction_that_failed_are_published_once() {
    let cluster = Cluster::own();
    let copy = Copier::new(&cluster);
    let directory = copy.unpublished();
    assert!(copy.output.values().is_empty());
    copy.assert_goes_on(&directory);
}

#[test]
fn a_finished_job_whose_marker_is_lost_publishes_nothing_again() {
    let (cluster, directory) = (Cluster::own(), tempdir().unwrap());
    let (output, markers) = (cluster.topic(1), cluster.compacted(1));
    let run = || {
        let job = stream!({
            source(replayable(1..=3))
                .sink(output.sink().exactly_once("id").marker_topic(&markers.name).text());
        });
        job.checkpoint_dir(directory.path()).run()
    };
    run().unwrap();
    markers.expire_all();
    assert_says(run(), &["has no marker"]);
    assert_eq!(output.values(), ["1", "2", "3"]);
}

#[test]
fn an_old_copy_of_a_checkpoint_is_refused() {
    // After a run with no rows, the checkpoint holds none.
    for idle_runs in 0..2 {
        let (cluster, old) = (Cluster::own(), tempdir().unwrap());
        let copy = Copier::new(&cluster);
        let directory = copy.published();
        (0..idle_runs).for_each(|_| drop(copy.run(&directory, 0).unwrap()));
        for entry in std::fs::read_dir(&directory).unwrap().map(Result::unwrap) {
            std::fs::copy(entry.path(), old.path().join(entry.file_name())).unwrap();
        }
        copy.assert_goes_on(&directory);
        let refusal = assert_says(copy.run(&old, 1), &["another run has published"]);
        assert_eq!(copy.output.values(), ["1", "2", "3", "4"]);

        copy.follow_advice(&refusal, ["if they are there", "the value"][idle_runs]);
        copy.run(&old, 1).unwrap();
        assert_eq!(copy.output.values(), ["1", "2", "3", "4", "4"]);
    }
}

#[test]
fn a_lost_marker_does_not_matter_to_a_checkpoint_without_rows() {
    let cluster = Cluster::own();
    let copy = Copier::new(&cluster);
    let directory = copy.published();
    copy.run(&directory, 0).unwrap();
    assert!(cluster.broker().fake.delete_topic(MARKERS));
    copy.assert_goes_on(&directory);
}

#[test]
fn a_sink_moves_to_another_topic_without_losing_the_checkpoints_rows() {
    let cluster = Cluster::own();
    let (copy, new) = (Copier::new(&cluster), cluster.topic(1));
    let directory = copy.unpublished();
    let moved = || {
        let job = stream!({
            source(copy.input.source().text()).sink(new.sink().exactly_once("copy").text());
        });
        job.checkpoint_dir(directory.path())
    };
    assert_says(run_for(moved(), 0), &["run the job once as it was", "--drop-state"]);
    copy.run(&directory, 0).unwrap();
    copy.input.write(0, [4]);
    run_for(moved().drop_state("sink-1"), 1).unwrap();
    assert_eq!(copy.output.values(), ["1", "2", "3"]);
    assert_eq!(new.values(), ["4"]);
}

#[test]
fn a_marker_topic_that_deletes_is_refused() {
    let cluster = Cluster::own();
    let (copy, broker) = (Copier::new(&cluster), cluster.broker());
    let directory = copy.published();
    for policy in ["delete", "compact,delete"] {
        broker.set_cleanup_policy(MARKERS, Some(policy));
        assert_says(copy.run(&directory, 0), &[policy, "cleanup.policy=compact"]);
    }
    broker.set_cleanup_policy(MARKERS, Some("compact"));
    copy.run(&directory, 0).unwrap();
    // The right to describe a topic's configuration is not needed.
    broker.set_cleanup_policy(MARKERS, None);
    copy.assert_goes_on(&directory);
}

#[test]
fn the_marker_topic_is_created_compacted_and_with_up_to_three_replicas() {
    for (brokers, replicas) in [(1, 1), (2, 2), (5, 3)] {
        let cluster = Cluster::own();
        let (copy, broker) = (Copier::new(&cluster), cluster.broker());
        assert!(broker.fake.delete_topic(MARKERS));
        broker.list_brokers(brokers);
        copy.published();
        let config = broker.config(MARKERS).unwrap();
        assert_eq!((config.replicas, config.cleanup_policy), (replicas, Some("compact".into())));
    }
}

#[test]
fn a_released_checkpoint_whose_rows_were_published_goes_on() {
    let cluster = Cluster::own();
    let copy = Copier::new(&cluster);
    copy.input.write(0, 1..=3);
    copy.output.write(0, 1..=3);
    copy.markers.put("copy", Some(RELEASED_MARKER));
    copy.assert_goes_on(&released_checkpoint("copy"));
}

#[test]
fn a_released_checkpoint_whose_rows_were_not_published_publishes_them() {
    // It is the job's first transaction, or follows another.
    for earlier in [None, Some("0123456789abcdef0123456789abcdef")] {
        let cluster = Cluster::own();
        let copy = Copier::new(&cluster);
        copy.input.write(0, 1..=3);
        copy.markers.put("another job", Some("its marker"));
        earlier.inspect(|marker| copy.markers.put("copy", Some(marker)));
        copy.assert_goes_on(&released_checkpoint("copy"));
    }
}

#[test]
fn a_released_checkpoint_whose_marker_is_lost_or_replaced_is_refused() {
    for spoil in [expire, recreate, replace] {
        let (cluster, directory) = (Cluster::own(), released_checkpoint("copy"));
        let copy = Copier::new(&cluster);
        copy.input.write(0, 1..=3);
        copy.output.write(0, 1..=3);
        copy.markers.put("copy", Some(RELEASED_MARKER));
        spoil(&copy.markers);
        let refusal = assert_says(copy.run(&directory, 0), &["3 rows"]);
        copy.follow_advice(&refusal, "if they are there");
        copy.assert_goes_on(&directory);
    }
}
