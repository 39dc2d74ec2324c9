//! What a sink writes.

use streamdsl::prelude::*;

use crate::cluster::rdkafka::Message;
use crate::cluster::rdkafka::message::Headers;
use crate::cluster::rdkafka::producer::{BaseRecord, Producer};
use crate::cluster::{Cluster, PATIENCE, eventually, unique};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Sale {
    shop: Text,
    cents: u32,
    at: Timestamp,
}

#[test]
fn rows_become_values_keys_headers_and_timestamps() {
    let cluster = Cluster::any();
    let (json, csv, text, own) =
        (cluster.topic(1), cluster.topic(1), cluster.topic(1), cluster.topic(1));
    let at = Timestamp::from_millis(jiff::Timestamp::now().as_millisecond());
    let job = stream!({
        let sales = source([Sale { shop: "a,\"b\"".into(), cents: 250, at }]);
        sales.sink(
            kafka_sink(&cluster.address, &json.name)
                .properties_file(cluster.properties_file())
                .epoch(Epoch::Millis)
                .json()
                .key(|sale| sale.shop.clone())
                .header("cents", |sale| sale.cents.to_string())
                .timestamp(|sale| sale.at),
        );
        sales.sink(csv.sink().csv());
        sales.map(|sale| sale.shop).sink(text.sink().text());
        sales.sink(
            kafka_sink(&cluster.address, &own.name)
                .properties_file(cluster.properties_file())
                .encode(|sale| Ok(Some(sale.cents.to_be_bytes().into()))),
        );
    });
    job.run().unwrap();

    let millis = at.as_millis();
    assert_eq!(json.values(), [format!(r#"{{"shop":"a,\"b\"","cents":250,"at":{millis}}}"#)]);
    let message = json.messages().remove(0);
    let header = message.headers().unwrap().get(0);
    assert_eq!(
        (message.key(), message.timestamp().to_millis()),
        (Some(&b"a,\"b\""[..]), Some(millis))
    );
    assert_eq!((header.key, header.value), ("cents", Some(&b"250"[..])));
    assert_eq!(csv.values(), [format!(r#""a,""b""",250,{at}"#)]);
    assert_eq!(text.values(), ["a,\"b\""]);
    assert_eq!(own.messages()[0].payload(), Some(&[0, 0, 0, 250][..]));
}

/// The hashes are those of Java's `Utils.murmur2`, as Kafka's own tests give them.
#[test]
fn keys_go_where_a_java_client_puts_them() {
    let hashes = [
        ("21", -973_932_308),
        ("foobar", -790_332_482),
        ("a-little-bit-long-string", -985_981_536),
        ("abc", 479_470_107),
    ];
    let cluster = Cluster::any();
    let topic = cluster.topic(11);
    let job = stream!({
        source(hashes.map(|(key, _)| key)).sink(
            kafka_sink(&cluster.address, &topic.name)
                .properties_file(cluster.properties_file())
                .text()
                .key(|key| *key),
        );
    });
    job.run().unwrap();
    let messages = topic.messages();
    for (key, hash) in hashes {
        let message = messages
            .iter()
            .find(|message| message.key() == Some(key.as_bytes()))
            .unwrap();
        assert_eq!(message.partition(), (hash & i32::MAX) % 11, "{key}");
    }
}

#[aggregate(input = (char, u32))]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Total {
    #[sum(1)]
    total: u32,
}

#[test]
fn a_deleted_row_is_a_tombstone() {
    let cluster = Cluster::any();
    let topic = cluster.topic(1);
    let job = stream!({
        source([('a', 1u32), ('a', 2), ('a', 9)])
            .group_by(0 as name)
            .aggregate(Total)
            .select(name, total)
            .filter(|row| row.total < 10)
            .to_upsert_stream(name)
            .sink(
                kafka_sink(&cluster.address, &topic.name)
                    .properties_file(cluster.properties_file())
                    .csv_upserts(|change| change.row.name.to_string()),
            );
    });
    job.run().unwrap();
    let messages = topic.messages();
    assert!(messages.iter().all(|message| message.key() == Some(b"a")));
    let values = Vec::from_iter(messages.iter().map(Message::payload));
    assert_eq!(values, [Some(&b"a,1"[..]), Some(b"a,3"), None]);
}

#[test]
fn exactly_once_needs_checkpoints_and_publishes_nothing_again() {
    let (cluster, id, markers) = (Cluster::any(), unique(), unique());
    let (topic, directory) = (cluster.topic(1), tempfile::tempdir().unwrap());
    let job = |id: &str| {
        stream!({
            source(replayable(1..=3))
                .sink(topic.sink().exactly_once(id).marker_topic(&markers).text());
        })
    };
    assert!(job(&id).run().unwrap_err().to_string().contains("needs checkpoints"));
    for _ in 0..2 {
        job(&id).checkpoint_dir(directory.path()).run().unwrap();
        eventually("the commit shows", || !topic.values().is_empty());
        assert_eq!(topic.values(), ["1", "2", "3"]);
    }
    let error = job("another")
        .checkpoint_dir(directory.path())
        .run()
        .unwrap_err()
        .to_string();
    assert!(error.contains(&format!("with the transactional id {id:?}")), "{error}");
}

#[test]
fn a_marker_behind_another_producers_open_transaction_is_waited_for() {
    let (cluster, id) = (Cluster::any(), unique());
    let (topic, markers, directory) =
        (cluster.topic(1), cluster.compacted(1), tempfile::tempdir().unwrap());
    let job = || {
        let job = stream!({
            source(replayable([1]))
                .sink(topic.sink().exactly_once(&id).marker_topic(&markers.name).text());
        });
        job.checkpoint_dir(directory.path())
    };
    let other = markers.begin(&["open"]);
    job().run().unwrap();
    let again = job().spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(!again.is_finished());
    other
        .send(BaseRecord::<str, str>::to(&markers.name).payload("more"))
        .unwrap();
    other.commit_transaction(PATIENCE).unwrap();
    again.wait().unwrap();
    assert_eq!(topic.values(), ["1"]);
}

#[test]
fn a_transaction_that_began_after_the_marker_is_not_waited_for() {
    let (cluster, id) = (Cluster::any(), unique());
    let (topic, markers, directory) =
        (cluster.topic(1), cluster.compacted(1), tempfile::tempdir().unwrap());
    let run = || {
        let job = stream!({
            source(replayable([1]))
                .sink(topic.sink().exactly_once(&id).marker_topic(&markers.name).text());
        });
        job.checkpoint_dir(directory.path()).run().unwrap()
    };
    run();
    let other = markers.begin(&["open"]);
    assert!(run().resumed);
    other.commit_transaction(PATIENCE).expect("it has not timed out");
    assert_eq!(topic.values(), ["1"]);
}

#[test]
fn any_of_the_runtime_s_formats_goes_over_a_topic() {
    use streamdsl_runtime::connector::TimeFormat;
    use streamdsl_runtime::formats::CsvFormat;

    let (cluster, format) =
        (Cluster::any(), || CsvFormat::<(String, u8)>::new(TimeFormat::default()));
    let (topic, rows) = (cluster.topic(1), [("a\nb".to_owned(), 1), ("c".to_owned(), 2)]);
    let write = stream!({
        source(rows.clone()).sink(topic.sink().format(format()));
    });
    write.run().unwrap();
    topic.write(0, ["d,not a number"]);

    let (mut good_rows, mut bad_offsets) = (Vec::new(), Vec::new());
    let read = stream!({
        let (good, bad) = source(topic.source().until_end().format(format())).with_bad_records();
        good.collect(&mut good_rows);
        bad.map(|bad| bad.position().line()).collect(&mut bad_offsets);
    });
    read.run().unwrap();
    assert_eq!((good_rows, bad_offsets), (rows.into(), vec![2]));
}

#[test]
fn an_exactly_once_sink_takes_further_rows_while_a_commit_hangs() {
    use std::sync::mpsc::channel;

    let (cluster, state) = (Cluster::own(), tempfile::tempdir().unwrap());
    let (topic, (first, wait_for_first), (rest, wait_for_rest)) =
        (cluster.topic(1), channel::<()>(), channel::<()>());
    let numbers = (0..1000).inspect(move |number| match number {
        0 => _ = wait_for_first.recv(),
        1 => _ = wait_for_rest.recv(),
        _ => {}
    });
    let job = stream!({
        source(replayable(numbers)).sink(topic.sink().exactly_once(unique()).text());
    });
    let job = job.threads(1).pin(false).checkpoint_dir(state.path());
    let running = job.checkpoint_every(Span::from_millis(20)).spawn().unwrap();
    // The sink commits a first marker as it is opened, which is before the first checkpoint.
    eventually("the job has started", || state.path().read_dir().unwrap().count() > 1);

    let (release, released) = channel::<()>();
    cluster
        .broker()
        .break_next_commit(streamdsl_test_broker::Commit::Lost, move || {
            drop(rest);
            _ = released.recv();
        });
    drop(first);
    eventually("the sink has all rows", || running.status().report.records_out == 1000);
    drop(release);
    running.wait().unwrap();
    assert_eq!(topic.values(), Vec::from_iter((0..1000).map(|number| number.to_string())));
}
