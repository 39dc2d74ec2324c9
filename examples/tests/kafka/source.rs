//! Which messages a source reads, and what it makes of them.

use streamdsl::io::IntoSource;
use streamdsl::io::kafka::{KafkaTopics, Start};
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;
use streamdsl::{Error, ErrorKind, Report};

use crate::cluster::rdkafka::message::{Header, OwnedHeaders};
use crate::cluster::rdkafka::producer::Producer;
use crate::cluster::{Cluster, PATIENCE, eventually, unique};

pub fn read<T: Send + 'static>(
    input: impl IntoSource<Item = T>,
) -> (Vec<T>, Result<Report, Error>) {
    let mut rows = Vec::new();
    let outcome = stream!({
        source(input).collect(&mut rows);
    })
    .pin(false)
    .run();
    (rows, outcome)
}

fn texts(topics: KafkaTopics) -> Vec<String> {
    let (rows, outcome) = read(topics.until_end().text());
    outcome.unwrap();
    rows
}

#[test]
fn every_partition_of_every_topic_is_read_once_and_in_order() {
    let cluster = Cluster::any();
    let (first, second) = (cluster.topic(3), cluster.topic(1));
    first.write(0, 0..30_000);
    first.write(2, 30_000..30_010);
    second.write(0, 40_000..45_000);
    let topics = cluster.source([&first.name, &second.name, &first.name]);
    let (rows, outcome) = read(topics.until_end().csv::<u32>());
    assert_eq!(outcome.unwrap().records_in, 35_010);
    for written in [0..30_000, 30_000..30_010, 40_000..45_000] {
        assert!(
            rows.iter()
                .copied()
                .filter(|row| written.contains(row))
                .eq(written.clone())
        );
    }
}

#[test]
fn a_decoder_has_the_whole_message() {
    let cluster = Cluster::any();
    let topic = cluster.topic(2);
    let header = |key, value| Header { key, value };
    let headers = OwnedHeaders::new()
        .insert(header("a", Some("1")))
        .insert(header("b", None))
        .insert(header("a", Some("2")));
    let now = jiff::Timestamp::now().as_millisecond();
    topic.send([
        topic.record(1).payload("skipped"),
        topic
            .record(1)
            .key("k")
            .payload("7,\"x\ny\"\r\n")
            .timestamp(now)
            .headers(headers),
    ]);
    let (rows, outcome) = read(topic.source().until_end().skip_bad_records().decode(|m| {
        let bytes = [m.key(), m.header("a"), m.header("b")].map(|bytes| bytes.map(Vec::from));
        Ok((
            m.csv::<(u8, String)>()?,
            m.topic().to_owned(),
            m.partition(),
            m.offset(),
            m.timestamp(),
            bytes,
            m.headers().count(),
        ))
    }));
    assert_eq!(outcome.unwrap().bad_records, 1);
    let bytes = [Some(b"k".to_vec()), Some(b"2".to_vec()), None];
    assert_eq!(
        rows,
        [(
            (7, "x\ny".into()),
            topic.name.clone(),
            1,
            1,
            Some(Timestamp::from_millis(now)),
            bytes,
            3
        )]
    );
}

#[derive(Debug, PartialEq, Deserialize)]
struct Value {
    v: u32,
}

#[test]
fn null_values_are_skipped_and_counted_unless_they_are_asked_for() {
    let (cluster, group) = (Cluster::any(), unique());
    let topic = cluster.topic(1);
    topic.send([
        topic.record(0).payload(r#"{"v":1}"#),
        topic.record(0).key("k"),
        topic.record(0).payload(r#"{"v":2}"#),
        topic.record(0).key("k"),
    ]);
    let (rows, outcome) = read(topic.source().group(&group).until_end().json::<Value>());
    let report = outcome.unwrap();
    assert_eq!((rows, report.null_values), (vec![Value { v: 1 }, Value { v: 2 }], 2));
    assert_eq!(report.warnings(), ["skipped 2 records whose value was null"]);
    assert_eq!(topic.committed(&group, 0), Some(4));

    let (rows, _) = read(
        topic
            .source()
            .until_end()
            .keep_nulls()
            .decode(|m| Ok(m.value().is_some())),
    );
    assert_eq!(rows, [true, false, true, false]);
}

#[test]
fn a_bad_message_stops_the_job_or_is_routed_aside() {
    let cluster = Cluster::any();
    let topic = cluster.topic(1);
    topic.write(0, ["1,2", "3,x", "", "4,5\n6,7", "8,9\n"]);
    let (rows, outcome) = read(topic.source().until_end().csv::<(u8, u8)>());
    let error = outcome.unwrap_err();
    assert_eq!((rows, error.kind()), (vec![(1, 2)], ErrorKind::Record));
    let why = r#"column 2: expected a whole number that fits in u8, found "x""#;
    assert_eq!(error.to_string(), format!("topic {}, partition 0, offset 1: {why}", topic.name));

    let (mut good, mut bad) = (Vec::new(), Vec::new());
    let job = stream!({
        let (rows, rejected) =
            source(topic.source().until_end().csv::<(u8, u8)>()).with_bad_records();
        rows.collect(&mut good);
        rejected.collect(&mut bad);
    });
    assert_eq!(job.run().unwrap().bad_records, 3);
    assert_eq!(good, [(1, 2), (8, 9)]);
    let bad =
        Vec::from_iter(bad.iter().map(|bad| (bad.position().line(), bad.reason(), bad.raw())));
    assert_eq!(
        bad,
        [
            (1, why, &b"3,x"[..]),
            (2, "the value is blank", b""),
            (3, "the value has more than one row", b"4,5\n6,7")
        ]
    );
}

#[test]
fn a_bounded_read_sees_only_committed_messages_and_ends_at_a_marker() {
    let cluster = Cluster::any();
    let topic = cluster.topic(1);
    topic.begin(&["aborted"]).abort_transaction(PATIENCE).unwrap();
    topic.begin(&["a", "b"]).commit_transaction(PATIENCE).unwrap();
    eventually("the commit shows", || topic.values().len() == 2);
    assert_eq!(texts(topic.source()), ["a", "b"]);
    let _open = topic.begin(&["open"]);
    assert_eq!(texts(topic.source()), ["a", "b"]);
}

#[test]
fn a_source_starts_where_it_is_told() {
    let (cluster, group) = (Cluster::any(), unique());
    let (topic, now) = (cluster.topic(2), jiff::Timestamp::now().as_millisecond());
    let write = |value, after| topic.send([topic.record(0).payload(value).timestamp(now + after)]);
    let committed = || texts(topic.source().group(&group).start(Start::Committed));
    write("a", 0);
    assert_eq!(committed(), ["a"]);
    write("b", 10);
    write("c", 20);
    assert_eq!(committed(), ["b", "c"]);
    assert!(committed().is_empty());

    let from = |after| texts(topic.source().start(Start::At(Timestamp::from_millis(now + after))));
    assert_eq!(
        (from(10), from(11), from(21)),
        (vec!["b".into(), "c".into()], vec!["c".into()], vec![])
    );
    assert_eq!(texts(topic.source().start(Start::Earliest)).len(), 3);
    assert!(texts(topic.source().start(Start::Latest)).is_empty());
}

#[test]
fn a_live_source_finds_a_new_partition_and_commits_while_it_waits() {
    let (cluster, group, out) = (Cluster::any(), unique(), TestSink::new());
    let topic = cluster.topic(1);
    topic.begin(&["old"]).commit_transaction(PATIENCE).unwrap();
    let job = stream!({
        source(topic.source().group(&group).discover_every(50ms).text()).sink(out.clone());
    });
    let job = job.spawn().unwrap();
    eventually("the marker is committed too", || topic.committed(&group, 0) == Some(2));
    topic.grow_to(2);
    topic.write(1, ["new"]);
    eventually("both are out", || job.status().report.records_out == 2);
    job.stop();
    assert!(job.wait().unwrap().stopped);
    assert_eq!(out.take(), ["old", "new"]);
    assert_eq!(topic.committed(&group, 1), Some(1));
}

#[test]
fn a_restored_source_goes_on_from_its_checkpoint_and_not_from_its_start() {
    let (cluster, group, out) = (Cluster::any(), unique(), TestSink::new());
    let (topic, directory) = (cluster.topic(1), tempfile::tempdir().unwrap());
    let run = |records: u64, meanwhile: &dyn Fn()| {
        let job = stream!({
            source(topic.source().group(&group).start(Start::Latest).text()).sink(out.clone());
        });
        let job = job.checkpoint_dir(directory.path()).spawn().unwrap();
        eventually("it has its place", || topic.committed(&group, 0).is_some());
        meanwhile();
        eventually("it has read", || job.status().report.records_out == records);
        job.stop();
        job.wait().unwrap();
    };
    topic.write(0, ["before"]);
    run(1, &|| topic.write(0, ["during"]));
    topic.write(0, ["between"]);
    topic.grow_to(2);
    topic.write(1, ["added"]);
    run(2, &|| ());
    let mut rows = out.take();
    rows[1..].sort();
    assert_eq!(rows, ["during", "added", "between"]);
}

#[test]
fn a_topic_is_a_lookup_table_once_it_has_been_read_to_its_end() {
    let cluster = Cluster::any();
    let (topic, rows) = (cluster.topic(3), TestSink::new());
    topic.write(1, 0..20_000);
    topic.begin(&["20000"]).commit_transaction(PATIENCE).unwrap();
    let job = stream!({
        source([19_999, 20_000])
            .key_by(|n| *n)
            .lookup(source(topic.source().csv::<u32>()).key_by(|n| *n), |_, entry| *entry)
            .sink(rows.clone());
    });
    let job = job.pin(false).spawn().unwrap();
    eventually("both records are found", || job.status().report.records_out == 2);
    job.stop();
    job.wait().unwrap();
    assert_eq!(rows.take(), [19_999, 20_000]);
}

#[test]
fn a_time_that_the_clocks_show_twice_is_read_as_a_file_reads_it() {
    let (cluster, berlin) = (Cluster::any(), "Europe/Berlin".parse::<Zone>().unwrap());
    let topic = cluster.topic(1);
    topic.write(0, ["2024-10-27 02:30:00"]);
    let source = || topic.source().until_end().time_zone(&berlin);
    let error = read(source().csv::<Timestamp>()).1.unwrap_err();
    assert!(error.to_string().contains("earlier_if_ambiguous"), "{error}");
    let (rows, report) = read(source().earlier_if_ambiguous().csv::<Timestamp>());
    assert_eq!(report.unwrap().guessed_times, 1);
    assert_eq!(rows, [Timestamp::from_secs(1_729_989_000)]);
}

#[test]
fn a_header_name_need_not_be_text() {
    let cluster = Cluster::own();
    let topic = cluster.topic(1);
    let headers = OwnedHeaders::new().insert(Header { key: "na~e", value: Some("1") });
    topic.send([topic.record(0).payload("a").headers(headers)]);
    // The `rdkafka` crate writes only names that are text.
    cluster.broker().fake.with_state(|state| {
        let batch = &mut state.partition_mut(&topic.name, 0).unwrap().log[0];
        let mut bytes = batch.to_vec();
        let at = bytes.windows(4).rposition(|name| name == b"na~e").unwrap();
        bytes[at + 2] = 0xff;
        *batch = bytes.into();
    });
    let topics = topic.source().until_end().property("check.crcs", "false");
    let (names, outcome) =
        read(topics.decode(|message| Ok(message.headers().next().unwrap().0.to_vec())));
    outcome.unwrap();
    assert_eq!(names, [b"na\xffe"]);
}

/// A broker fills a fetch from its first partition on, and behind a slow job librdkafka always lists the
/// same partition first. These messages are so large that a fetch has room for only one partition's.
#[test]
fn a_partition_with_a_backlog_does_not_starve_the_others() {
    let cluster = Cluster::own();
    let (topic, value) = (cluster.topic(3), "x".repeat(900_000));
    for (partition, count) in [(0, 70), (1, 3), (2, 3)] {
        topic.write(partition, std::iter::repeat_n(&value, count));
    }
    cluster.broker().limit_fetches();
    // With this, librdkafka's queue is full after each fetch.
    let topics = topic.source().until_end().property("queued.min.messages", "1");
    let topics = topics.property("max.partition.fetch.bytes", "100000");
    let (origins, outcome) = read(topics.property("check.crcs", "false").decode(|message| {
        std::thread::sleep(std::time::Duration::from_millis(30));
        Ok((message.partition(), message.offset()))
    }));
    outcome.unwrap();
    let of = |partition| origins.iter().filter(move |its| its.0 == partition).map(|its| its.1);
    assert!(of(0).eq(0..70) && of(1).eq(0..3) && of(2).eq(0..3));
    let place = |origin| origins.iter().position(|&its| its == origin);
    assert!(place((1, 0)).max(place((2, 0))) < place((0, 69)), "{origins:?}");
}
