//! Tables as Debezium's events. `streamdsl/tests/debezium` has all that files share with topics.

use streamdsl::builder::{IntoTable, IntoTableSink};
use streamdsl::prelude::*;
use streamdsl::{Error, Report};

use crate::cluster::rdkafka::Message;
use crate::cluster::{Cluster, Topic, assert_says};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Part {
    id: u32,
    price: rust_decimal::Decimal,
    at: Timestamp,
}

fn change(kind: ChangeKind, id: u32, cents: i64) -> Change<Part> {
    let (price, at) = (rust_decimal::Decimal::new(cents, 2), Timestamp::from_millis(1500));
    Change { kind, row: Part { id, price, at } }
}

/// Each of so many parts is inserted, updated and deleted. A list is the changes of one input record.
fn lives(parts: u32) -> Vec<Vec<Change<Part>>> {
    use ChangeKind::*;
    let steps: [&[_]; 3] =
        [&[(Insert, 100)], &[(UpdateBefore, 100), (UpdateAfter, -250)], &[(Delete, -250)]];
    let of_step = |step: &'static [(ChangeKind, i64)]| {
        (0..parts)
            .map(move |id| step.iter().map(|&(kind, cents)| change(kind, id, cents)).collect())
    };
    steps.into_iter().flat_map(of_step).collect()
}

fn write(parts: u32, output: impl IntoTableSink<Part>) -> Result<Report, Error> {
    let job = stream!({
        source(lives(parts))
            .flat_map(|changes| changes)
            .to_table()
            .sink(output);
    });
    job.pin(false).run()
}

fn read(
    input: impl IntoTable<Row = Part>,
    changes: &mut Vec<Change<Part>>,
) -> Result<Report, Error> {
    changes.clear();
    let job = stream!({
        table_source(input).to_changelog_stream().collect(changes);
    });
    job.pin(false).run()
}

/// Holds that a topic gives each part's changes in order, and has a tombstone for each.
#[track_caller]
fn assert_has_lives(input: impl IntoTable<Row = Part>, parts: u32) {
    let (mut changes, mut expected) = (Vec::new(), lives(parts).concat());
    assert_eq!(read(input, &mut changes).unwrap().null_values, u64::from(parts));
    changes.sort_by_key(|change| change.row.id);
    expected.sort_by_key(|change| change.row.id);
    assert_eq!(changes, expected);
}

fn texts(topic: &Topic<'_>) -> Vec<[Option<String>; 2]> {
    let text = |part: Option<&[u8]>| part.map(|bytes| String::from_utf8(bytes.into()).unwrap());
    topic
        .messages()
        .iter()
        .map(|its| [its.key(), its.payload()].map(text))
        .collect()
}

#[test]
fn a_rows_events_stay_in_order_and_read_back() {
    let cluster = Cluster::any();
    let (bare, enveloped) = (cluster.topic(3), cluster.topic(3));
    write(20, bare.sink().debezium_json(["id"])).unwrap();
    assert_has_lives(bare.source().until_end().debezium_json(), 20);
    assert_has_lives(bare.source().until_end().debezium_json().key(["id"]), 20);

    let output = enveloped.sink().debezium_json(["id"]).envelope();
    write(20, output.column("price", DebeziumType::Decimal(2))).unwrap();
    let input = || enveloped.source().until_end().debezium_json();
    assert_has_lives(input().envelope().key(["id"]), 20);
    assert_says(read(input(), &mut Vec::new()), &["offset 0", "add `.envelope()`"]);
}

#[test]
fn each_message_has_the_key_and_a_tombstone_follows_a_delete() {
    let cluster = Cluster::any();
    let (topic, plain) = (cluster.topic(1), cluster.topic(1));
    write(1, topic.sink().debezium_json(["id"])).unwrap();
    let messages = texts(&topic);
    assert!(messages.iter().all(|[key, _]| key.as_deref() == Some(r#"{"id":0}"#)));
    let delete = r#"{"before":{"id":0,"price":"-2.50","at":"1970-01-01T00:00:01.5Z"},"after":null,"op":"d"}"#;
    assert_eq!(
        Vec::from_iter(messages[2..].iter().map(|[_, value]| value.as_deref())),
        [Some(delete), None]
    );

    write(1, plain.sink().debezium_json(["id"]).without_tombstones()).unwrap();
    assert_eq!(texts(&plain), messages[..3]);
    assert_says(write(1, plain.sink().debezium_json(["number"])), &["no column `number`"]);
}

#[test]
fn a_messages_key_names_the_row_that_its_delete_does_not() {
    let (cluster, mut changes) = (Cluster::any(), Vec::new());
    let topic = cluster.topic(1);
    for id in 1..=3 {
        let row = format!(r#"{{"id":{id},"price":1,"at":"1970-01-01T00:00:01.5Z"}}"#);
        topic.put("", Some(&format!(r#"{{"op":"c","after":{row}}}"#)));
    }
    let delete = Some(r#"{"op":"d","before":null,"after":null}"#);
    topic.put(r#"{"id":1}"#, delete);
    topic.put(r#"{"id":1}"#, None);
    topic.put(r#"{"schema":{"type":"struct","fields":[]},"payload":{"id":2}}"#, delete);
    // Compaction has removed the delete before this one.
    topic.put(r#"{"id":3}"#, None);
    let deleted = |changes: &[Change<Part>]| changes[3..].to_vec();
    let input = || topic.source().until_end();
    assert_eq!(
        read(input().debezium_json().key(["id"]), &mut changes)
            .unwrap()
            .null_values,
        2
    );
    assert_eq!(deleted(&changes), [1, 2, 3].map(|id| change(ChangeKind::Delete, id, 100)));
    read(input().skip_nulls().debezium_json().key(["id"]), &mut changes).unwrap();
    assert_eq!(deleted(&changes).len(), 2);

    assert_says(read(input().debezium_json(), &mut changes), &["offset 3", "REPLICA IDENTITY"]);
    topic.put("Struct{id=3}", delete);
    assert_says(
        read(input().debezium_json().key(["id"]), &mut changes),
        &["offset 7", "names no row"],
    );
    let report = read(input().skip_bad_records().debezium_json(), &mut changes).unwrap();
    assert_eq!((changes.len(), report.bad_records), (3, 3));
}

#[cfg(feature = "avro")]
mod avro {
    use streamdsl_test_registry::TestRegistry;

    use super::*;

    fn output(topic: &Topic<'_>, registry: &TestRegistry) -> streamdsl::io::kafka::DebeziumSink {
        let output = topic.sink().registry(&registry.url).debezium_avro(["id"]);
        output
            .column("price", DebeziumType::Decimal(2))
            .column("at", DebeziumType::MicroTimestamp)
    }

    #[test]
    fn events_and_keys_have_registered_schemas() {
        let (cluster, registry) = (Cluster::any(), TestRegistry::start());
        let topic = cluster.topic(3);
        write(20, output(&topic, &registry)).unwrap();
        let input = || topic.source().until_end().registry(&registry.url).debezium_avro();
        assert_has_lives(input(), 20);
        assert_has_lives(input().key(["id"]), 20);
        for part in ["key", "value"] {
            assert_eq!(registry.versions(&format!("{}-{part}", topic.name)).len(), 1);
        }
        assert_says(write(1, topic.sink().debezium_avro(["id"])), &["needs a `registry(..)`"]);
        assert_says(read(topic.source().debezium_avro(), &mut Vec::new()), &["`registry(..)`"]);
        assert_says(read(input().envelope(), &mut Vec::new()), &["only for JSON"]);
    }

    #[test]
    #[ignore = "it needs Python packages; see .ci/peers"]
    fn peers_agree_on_events() {
        let (cluster, registry) = (Cluster::own(), TestRegistry::start());
        let (theirs, ours, folder) =
            (cluster.topic(1), cluster.topic(1), tempfile::tempdir().unwrap());
        let file = folder.path().join("events.avro");
        write(1, output(&ours, &registry)).unwrap();
        let output = debezium_avro(&file).column("price", DebeziumType::Decimal(2));
        write(1, output.column("at", DebeziumType::MicroTimestamp)).unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/debezium_peer.py");
        let peer = std::process::Command::new("python3")
            .args(["-B", script, &cluster.address, &registry.url, &theirs.name, &ours.name])
            .arg(&file)
            .output()
            .unwrap();
        assert!(peer.status.success(), "{}", String::from_utf8_lossy(&peer.stderr));
        let input = theirs.source().until_end().registry(&registry.url).debezium_avro();
        assert_has_lives(input.key(["id"]), 1);
    }
}
