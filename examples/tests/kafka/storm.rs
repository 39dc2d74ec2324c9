//! An exactly-once job as a process, on three brokers, while everything goes wrong.
//!
//! `STREAMDSL_STORM_SEEDS=10..20` runs those seeds. A seed decides the faults and their order, and the
//! machine decides where in the job's work they fall.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fastrand::Rng;
use streamdsl_test_broker::{ApiKey, Broker, Cut};
use tempfile::TempDir;

use crate::cluster::{Cluster, Topic, eventually};
use crate::kills::{HOT_ITEMS, clicks, from_file, spread};

const BROKERS: i32 = 3;
const PARTITIONS: i32 = 3;
const MARKERS: &str = "streamdsl-commits";

/// Each round has some faults, some clicks after each, and at its end a kill.
const ROUNDS: u64 = 3;
const FAULTS_IN_A_ROUND: u64 = 10;

/// One request in so many has its connection cut.
const CUT_ONE_IN: u32 = 20;

struct Storm<'c> {
    cluster: &'c Cluster,
    broker: &'c Broker,
    input: Topic<'c>,
    output: Topic<'c>,
    /// Has the job's checkpoints and its log.
    directory: TempDir,
    random: Rng,
    /// The broker that has crashed, if one has.
    down: Option<i32>,
    counts: BTreeMap<&'static str, u32>,
}

/// The job's process. It does not outlive a test that fails.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Storm<'_> {
    fn start(&self, threads: u64, more: &[&str]) -> Process {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.directory.path().join("log"));
        let mut command = Command::new(HOT_ITEMS);
        command.args(self.cluster.flags()).args(more).stderr(log.unwrap());
        command.args(["--topic", &self.input.name, "--output-topic", &self.output.name]);
        command.args(["--threads", &threads.to_string(), "--checkpoint-every", "20ms"]);
        command
            .arg("--checkpoint-dir")
            .arg(self.directory.path().join("state"));
        Process(command.spawn().unwrap())
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.directory.path().join("log")).unwrap()
    }

    #[track_caller]
    fn assert_runs(&self, job: &mut Process) {
        assert!(
            job.0.try_wait().unwrap().is_none(),
            "the job has ended by itself:\n{}",
            self.log()
        );
    }

    fn live_broker(&mut self) -> i32 {
        let live = Vec::from_iter((0..BROKERS).filter(|&id| Some(id) != self.down));
        self.random.choice(live).unwrap()
    }

    /// Each partition's topic, number and leader.
    fn leaders(&self) -> Vec<(String, i32, i32)> {
        let names = [&self.input.name, &self.output.name, MARKERS];
        self.broker.fake.with_state(|state| {
            let topics = names
                .into_iter()
                .filter_map(|name| Some((name, state.topics.get(name)?)));
            let partitions = topics.flat_map(|(name, topic)| {
                (0..)
                    .zip(&topic.partitions)
                    .map(|(at, its)| (name.to_string(), at, its.leader))
            });
            partitions.collect()
        })
    }

    fn move_coordinators(&mut self) {
        let (fake, id) = (&self.broker.fake, format!("hot_items-{}", self.output.name));
        fake.set_txn_coordinator(&id, self.live_broker());
        fake.set_group_coordinator("hot_items", self.live_broker());
        fake.set_controller(self.live_broker());
    }

    /// Gives a crashed broker's roles to the others, as a cluster does once it has noticed.
    fn fail_over(&mut self) {
        for (topic, partition, leader) in self.leaders() {
            if Some(leader) == self.down {
                self.broker.fake.set_leader(&topic, partition, self.live_broker());
            }
        }
        self.move_coordinators();
    }

    fn set_down(&mut self, down: Option<i32>) {
        self.down = down;
        for id in 0..BROKERS {
            self.broker.set_node_down(id, Some(id) == down);
            self.broker.fake.set_broker_online(id, Some(id) != down);
        }
    }

    fn strike(&mut self) {
        let fault = match (self.random.u32(..10), self.down) {
            (0..5, _) => {
                let leaders = self.leaders();
                let (topic, partition, _) = self.random.choice(leaders).unwrap();
                self.broker.fake.set_leader(&topic, partition, self.live_broker());
                "leaders moved"
            }
            (5, _) => {
                self.move_coordinators();
                "coordinators moved"
            }
            (_, None) => {
                let crashed = self.live_broker();
                self.set_down(Some(crashed));
                self.pause();
                self.fail_over();
                "crashes"
            }
            (_, Some(_)) => {
                self.set_down(None);
                "returns"
            }
        };
        *self.counts.entry(fault).or_default() += 1;
    }

    fn pause(&mut self) {
        std::thread::sleep(Duration::from_millis(self.random.u64(..100)));
    }

    /// How many messages and transaction markers the output has, committed or not.
    fn written(&self) -> i64 {
        (0..PARTITIONS)
            .filter_map(|at| self.broker.fake.next_offset(&self.output.name, at))
            .sum()
    }
}

/// Breaks connections at random from now on, and counts that.
fn cut_at_random(broker: &Broker, mut random: Rng) -> Arc<AtomicU32> {
    let cuts = Arc::new(AtomicU32::new(0));
    let counted = cuts.clone();
    broker.cut_requests(move |api| {
        // The requests of a transaction are few, and are the ones that matter most.
        let is_transactional = matches!(api, ApiKey::AddPartitionsToTxn | ApiKey::EndTxn);
        (random.u32(..CUT_ONE_IN) < if is_transactional { 3 } else { 1 }).then(|| {
            counted.fetch_add(1, SeqCst);
            random
                .choice([Cut::InRequest, Cut::BeforeResponse, Cut::InResponse])
                .unwrap()
        })
    });
    cuts
}

fn weather(seed: u64) {
    let cluster = Cluster::of_brokers(BROKERS as usize);
    let mut storm = Storm {
        cluster: &cluster,
        broker: cluster.broker(),
        input: cluster.topic(PARTITIONS),
        output: cluster.topic(PARTITIONS),
        directory: tempfile::tempdir().unwrap(),
        random: Rng::with_seed(seed),
        down: None,
        counts: BTreeMap::new(),
    };
    let lines = clicks(0..ROUNDS * FAULTS_IN_A_ROUND * 600, &mut storm.random);
    let cuts = cut_at_random(storm.broker, storm.random.fork());

    let (input, mut threads) = (storm.input.clone(), 1);
    for round in lines.chunks(lines.len() / ROUNDS as usize) {
        threads = (threads + storm.random.u64(0..3)) % 4 + 1;
        let mut job = storm.start(threads, &[]);
        let mut chunks = round.chunks(round.len() / FAULTS_IN_A_ROUND as usize);
        std::thread::scope(|scope| {
            // The clicks have a thread of their own, since writing them waits for the storm too.
            let (feed, fed) = std::sync::mpsc::channel();
            scope.spawn(|| fed.into_iter().for_each(|lines| spread(&input, lines)));
            for fault in 1..=FAULTS_IN_A_ROUND {
                storm.strike();
                storm.pause();
                let written = storm.written();
                feed.send(chunks.next().unwrap()).unwrap();
                // The first faults meet a job that is starting. The rest, and the kill, meet one that
                // is publishing.
                if fault == FAULTS_IN_A_ROUND / 2 || fault == FAULTS_IN_A_ROUND {
                    eventually("it writes", || {
                        storm.assert_runs(&mut job);
                        storm.written() > written
                    });
                }
            }
            drop(job);
        });
    }

    let mut job = storm.start(2, &["--until-end"]);
    eventually("it has finished", || job.0.try_wait().unwrap().is_some());
    assert!(job.0.wait().unwrap().success(), "{}", storm.log());
    storm.broker.cut_requests(|_| None);
    storm.set_down(None);

    let read = |partition| storm.broker.read_committed(&storm.output.name, partition);
    let (mut seen, mut expected) =
        (Vec::from_iter((0..PARTITIONS).flat_map(read)), from_file(&lines));
    seen.sort_unstable();
    expected.sort_unstable();
    let aborts = |partition| {
        storm
            .broker
            .fake
            .aborted_transactions(&storm.output.name, partition)
            .len()
    };
    println!(
        "seed {seed}: {} rows, {:?}, {cuts:?} cuts, {} aborts in partitions",
        seen.len(),
        storm.counts,
        (0..PARTITIONS).map(aborts).sum::<usize>()
    );
    assert!(expected.len() > 1000 && cuts.load(SeqCst) > 0);
    assert!(seen == expected, "{} rows, and not {}:\n{}", seen.len(), expected.len(), storm.log());
}

#[test]
fn another_client_sees_every_row_once_after_a_storm() {
    let seeds = std::env::var("STREAMDSL_STORM_SEEDS").unwrap_or("0..1".into());
    let (first, end) = seeds.split_once("..").expect("the seeds are a range, such as 0..10");
    (first.parse().unwrap()..end.parse().unwrap()).for_each(weather);
}
