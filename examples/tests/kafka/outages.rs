//! Passing failures, which a job must outlast.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use streamdsl::JobHandle;
use streamdsl::io::kafka::{KafkaTopics, Start};
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;
use streamdsl_test_broker::{ApiKey, Control, Cut, ErrorCode};
use tempfile::{TempDir, tempdir};

use crate::cluster::{Cluster, PATIENCE, Topic, assert_says, eventually, obstacle, run_for};
use crate::source::read;

fn copy(input: &Topic<'_>, output: &Topic<'_>, state: &TempDir) -> Job<'static> {
    let job = stream!({
        source(input.source().text()).sink(output.sink().exactly_once("id").text());
    });
    job.checkpoint_dir(state.path())
        .checkpoint_every(Span::from_millis(20))
}

/// Starts to read, and waits for the first message.
pub fn follow(topics: KafkaTopics) -> JobHandle<'static> {
    let job = stream!({
        source(topics.text()).sink(TestSink::new());
    });
    let job = job.pin(false).spawn().unwrap();
    wait_for_rows(&job, 1);
    job
}

#[track_caller]
pub fn wait_for_rows(job: &JobHandle<'_>, rows: u64) {
    eventually("the rows are out", || job.is_finished() || job.status().report.records_out >= rows);
}

/// Stops the job once it has so many rows, which must be all.
#[track_caller]
pub fn finish(job: JobHandle<'_>, rows: u64) {
    wait_for_rows(&job, rows);
    job.stop();
    assert_eq!(job.wait().unwrap().records_out, rows);
}

#[test]
fn a_restart_needs_no_rights_to_a_group_and_not_every_broker() {
    let (cluster, state) = (Cluster::of_brokers(3), tempdir().unwrap());
    let (input, output) = (cluster.topic(1), cluster.topic(1));
    input.write(0, 1..=3);
    run_for(copy(&input, &output, &state), 3).unwrap();
    input.write(0, [4]);
    cluster.broker().refuse_groups();
    cluster.broker().set_node_down(2, true);
    run_for(copy(&input, &output, &state), 1).unwrap();
    cluster.broker().set_node_down(2, false);
    assert_eq!(cluster.broker().read_committed(&output.name, 0), ["1", "2", "3", "4"]);
}

#[test]
fn an_election_does_not_fail_the_start() {
    let (cluster, state) = (Cluster::of_brokers(2), tempdir().unwrap());
    let (input, output, fake) = (cluster.topic(1), cluster.topic(1), &cluster.broker().fake);
    input.write(0, [1]);
    run_for(copy(&input, &output, &state), 1).unwrap();
    input.write(0, [2]);
    // Every third answer is an error, so that each question of the source and of the sink meets one.
    fake.on(ApiKey::ListOffsets, |request| match request.api_call_index % 6 {
        0 => Control::Error(ErrorCode::NotLeaderForPartition),
        3 => Control::Error(ErrorCode::OffsetNotAvailable),
        _ => Control::Pass,
    });
    run_for(copy(&input, &output, &state), 1).unwrap();
    fake.clear_hooks();
    assert_eq!(output.values(), ["1", "2"]);

    fake.on_once(ApiKey::OffsetFetch, |_| Control::Error(ErrorCode::NotCoordinator));
    fake.set_leader(&input.name, 0, -1);
    let topics = input.source().group("g").start(Start::Committed).until_end();
    let reading = std::thread::spawn(|| read(topics.text()));
    wait_for_questions(&cluster, || reading.is_finished());
    fake.set_leader(&input.name, 0, 1);
    assert_eq!(reading.join().unwrap().1.unwrap().records_in, 2);
}

#[test]
fn a_leader_that_crashes_at_the_start_is_not_waited_for() {
    let (cluster, state) = (Cluster::of_brokers(2), tempdir().unwrap());
    let (input, output, broker) = (cluster.topic(1), cluster.topic(1), cluster.broker());
    input.write(0, [1]);
    run_for(copy(&input, &output, &state), 1).unwrap();
    for topic in [&input.name, "streamdsl-commits"] {
        broker.fake.set_leader(topic, 0, 1);
        broker.set_node_down(1, false);
        let (reached, has_reached) = std::sync::mpsc::channel();
        // Broker 1 is asked for offsets, and never answers.
        broker
            .fake
            .on(ApiKey::ListOffsets, move |request| match request.node_id {
                1 => {
                    let _ = reached.send(());
                    Control::Silence
                }
                _ => Control::Pass,
            });
        std::thread::scope(|scope| {
            let running = scope.spawn(|| run_for(copy(&input, &output, &state), 0));
            has_reached.recv_timeout(PATIENCE).unwrap();
            broker.set_node_down(1, true);
            // The client asks for the leader once as it loses the connection, which is too soon.
            std::thread::sleep(Duration::from_millis(1500));
            broker.fake.set_leader(topic, 0, 0);
            running.join().unwrap().unwrap();
        });
        broker.fake.clear_hooks();
    }
}

fn with_password(cluster: &Cluster, topic: &Topic<'_>) -> KafkaTopics {
    cluster.broker().fake.require_sasl_plain("ada", "sesame");
    let topics = topic.source().property("security.protocol", "sasl_plaintext");
    let topics = topics
        .property("sasl.mechanism", "PLAIN")
        .property("sasl.username", "ada");
    topics.property("sasl.password", "sesame")
}

#[test]
fn a_connection_that_breaks_in_the_login_is_no_refusal() {
    for step in [ApiKey::SaslHandshake, ApiKey::SaslAuthenticate] {
        let cluster = Cluster::own();
        let topic = cluster.topic(1);
        topic.write(0, ["a"]);
        let mut cuts = 0..3;
        cluster.broker().cut_requests(move |api| {
            (api == step && cuts.next().is_some()).then_some(Cut::InRequest)
        });
        let (rows, outcome) = read(with_password(&cluster, &topic).until_end().text());
        outcome.unwrap();
        assert_eq!(rows, ["a"]);
    }
}

#[test]
fn a_handshake_that_times_out_is_no_refusal() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    topic.write(0, ["a"]);
    let mut delay = Duration::from_millis(4500);
    cluster.broker().cut_requests(move |api| {
        if api == ApiKey::SaslHandshake {
            std::thread::sleep(std::mem::take(&mut delay));
        }
        None
    });
    let topics = with_password(&cluster, &topic).property("socket.timeout.ms", "1100");
    assert_eq!(read(topics.until_end().text()).1.unwrap().records_in, 1);
}

#[test]
fn a_running_source_outlasts_refused_credentials() {
    let cluster = Cluster::own();
    let (topic, broker) = (cluster.topic(1), cluster.broker());
    topic.write(0, ["a"]);
    let job = follow(with_password(&cluster, &topic));
    broker.fake.require_sasl_plain("ada", "barley");
    broker.set_down(true);
    broker.set_down(false);
    eventually("it says so", || {
        job.is_finished() || obstacle(&job).is_some_and(|why| why.contains("credentials"))
    });
    broker.fake.require_sasl_plain("ada", "sesame");
    eventually("it is back", || job.is_finished() || obstacle(&job).is_none());
    finish(job, 1);
}

/// The brokers forget the sink's transactional id, as they do after a quiet week.
fn expire_id(cluster: &Cluster) {
    cluster
        .broker()
        .fake
        .with_state(|state| state.transactions.remove("id"))
        .unwrap();
}

/// Fails the job's next such request.
fn fail_once(cluster: &Cluster, api: ApiKey, code: ErrorCode) {
    let is_armed = AtomicBool::new(true);
    cluster.broker().fake.on(api, move |request| {
        match request.client_id.as_deref() == Some("streamdsl") && is_armed.swap(false, SeqCst) {
            true => Control::Error(code),
            false => Control::Pass,
        }
    });
}

#[test]
fn a_transaction_that_can_be_aborted_is_published_again() {
    let failures: [fn(&Cluster); _] = [
        expire_id,
        |cluster| fail_once(cluster, ApiKey::Produce, ErrorCode::UnknownProducerId),
        |cluster| fail_once(cluster, ApiKey::Produce, ErrorCode::UnknownServerError),
        |cluster| fail_once(cluster, ApiKey::EndTxn, ErrorCode::InvalidProducerIdMapping),
    ];
    for fail in failures {
        let (cluster, state) = (Cluster::own(), tempdir().unwrap());
        let (input, output) = (cluster.topic(1), cluster.topic(1));
        input.write(0, [1]);
        let job = copy(&input, &output, &state).spawn().unwrap();
        eventually("it has published", || !output.values().is_empty());
        fail(&cluster);
        input.write(0, 2..=3);
        finish(job, 3);
        assert_eq!(cluster.broker().read_committed(&output.name, 0), ["1", "2", "3"]);
    }
}

/// Once a transactional id has expired, the brokers no longer know that they have fenced its producer.
#[test]
fn a_job_that_has_been_replaced_does_not_publish_again() {
    let (cluster, state) = (Cluster::own(), tempdir().unwrap());
    let (input, output) = (cluster.topic(1), cluster.topic(1));
    let markers = cluster.create("streamdsl-commits", 1, "compact");
    input.write(0, [1]);
    let job = copy(&input, &output, &state).spawn().unwrap();
    eventually("it has published", || !output.values().is_empty());
    markers.put("id", Some("the successor's marker"));
    expire_id(&cluster);
    input.write(0, [2]);
    eventually("it fails", || job.is_finished());
    assert_says(job.wait(), &["another run has published"]);
    assert_eq!(output.values(), ["1"]);
}

/// The brokers know nothing of the topic until the function that this gives is called.
fn hide(cluster: &Cluster, topic: &Topic<'_>) -> impl FnOnce() {
    let (fake, name) = (&cluster.broker().fake, topic.name.clone());
    let hidden = fake.with_state(|state| state.topics.remove(&name)).unwrap();
    move || drop(fake.with_state(|state| state.topics.insert(name, hidden)))
}

/// Waits until clients have asked for metadata a few more times, or `has_ended`.
fn wait_for_questions(cluster: &Cluster, has_ended: impl Fn() -> bool) {
    let count = || cluster.broker().fake.request_count(ApiKey::Metadata);
    let before = count();
    eventually("it asks again", || has_ended() || count() > before + 3);
}

#[test]
fn a_stale_answer_does_not_fail_the_start() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    let (sink, topics) = (topic.sink(), topic.source().until_end());
    let write = move || {
        stream!({
            source([1]).sink(sink.text());
        })
        .run()
    };
    let jobs: [Box<dyn FnOnce() -> _ + Send>; _] =
        [Box::new(write), Box::new(|| read(topics.text()).1)];
    for job in jobs {
        let (show, job) = (hide(&cluster, &topic), std::thread::spawn(job));
        wait_for_questions(&cluster, || job.is_finished());
        show();
        assert_eq!(job.join().unwrap().unwrap().records_out, 1);
    }
}

/// As in a job that has run for a while, librdkafka believes the first answer.
fn without_grace(topic: &Topic<'_>) -> KafkaTopics {
    topic.source().property("topic.metadata.propagation.max.ms", "0")
}

#[test]
fn a_running_source_outlasts_a_topic_that_is_unknown_for_a_while() {
    let cluster = Cluster::own();
    let topic = cluster.topic(2);
    topic.write(0, ["a"]);
    let job = follow(without_grace(&topic));
    let show = hide(&cluster, &topic);
    eventually("it says so", || {
        job.is_finished() || obstacle(&job).is_some_and(|why| why.contains("know no topic"))
    });
    show();
    topic.write(0, ["b"]);
    topic.write(1, ["c"]);
    finish(job, 3);
}

#[test]
fn a_topic_that_stays_unknown_stops_the_job() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    topic.write(0, ["a"]);
    let job = follow(without_grace(&topic).connect_timeout(Duration::from_secs(1)));
    assert!(cluster.broker().fake.delete_topic(&topic.name));
    eventually("it fails", || job.is_finished());
    assert_says(job.wait(), &["have known no topic", &topic.name]);
}

#[test]
fn a_topic_that_returns_as_another_gives_no_record() {
    let cluster = Cluster::own();
    let (topic, fake) = (cluster.topic(1), &cluster.broker().fake);
    topic.write(0, ["a"]);
    let job = follow(without_grace(&topic));
    let old = fake.with_state(|state| state.topics[&topic.name].partitions.clone());
    assert!(fake.delete_topic(&topic.name));
    eventually("it says so", || {
        job.is_finished() || obstacle(&job).is_some_and(|why| why.contains("know no topic"))
    });
    fake.with_state(|state| {
        state.create_topic(&topic.name, 1);
        state.topics.get_mut(&topic.name).unwrap().partitions = old;
    });
    topic.write(0, ["b"]);
    eventually("it fails", || job.is_finished());
    assert_eq!(job.status().report.records_in, 1);
    assert_says(job.wait(), &["has been replaced"]);
}

#[test]
fn a_sink_loses_nothing_to_a_topic_that_was_unknown_for_a_while() {
    for is_exact in [false, true] {
        let (cluster, state) = (Cluster::own(), tempdir().unwrap());
        let topic = cluster.topic(1);
        let (rows, received) = std::sync::mpsc::channel::<u32>();
        let sink = topic.sink().property("topic.metadata.propagation.max.ms", "0");
        let sink = sink.property("topic.metadata.refresh.interval.ms", "100");
        let sink = if is_exact { sink.exactly_once("id") } else { sink };
        let job = stream!({
            source(replayable(received)).sink(sink.text());
        });
        let job = job
            .checkpoint_dir(state.path())
            .checkpoint_every(Span::from_millis(20));
        let job = job.spawn().unwrap();
        let wait_for_topic = |count| {
            eventually("it has written", || job.is_finished() || topic.values().len() >= count)
        };
        let wait = || wait_for_questions(&cluster, || job.is_finished());
        rows.send(1).unwrap();
        wait_for_topic(1);

        // The first time, the sink has no row while the topic is unknown.
        let show = hide(&cluster, &topic);
        wait();
        show();
        wait();
        rows.send(2).unwrap();
        wait_for_topic(2);

        let show = hide(&cluster, &topic);
        wait();
        rows.send(3).unwrap();
        wait();
        show();
        drop(rows);
        job.wait().unwrap();
        assert_eq!(topic.values(), ["1", "2", "3"]);
    }
}
