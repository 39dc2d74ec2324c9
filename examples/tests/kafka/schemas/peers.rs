//! Holds our bytes against those of fastavro and of Confluent's Python client, in both directions.
//!
//! `.ci/peers` installs those, and runs these tests. `peer.py` has the same rows in Python.

use std::collections::BTreeMap;
use std::process::Command;

use rust_decimal::Decimal;
use serde_json::json;
use streamdsl::io::AvroCodec;
use streamdsl::prelude::*;
use streamdsl_test_registry::TestRegistry;

use super::protobuf::{Line, SHOP};
use super::{Click, read, values, write};
use crate::cluster::{Cluster, Topic};

const SALE: &str = include_str!("sale.avsc");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: String,
    at: Timestamp,
    day: Text,
    price: Decimal,
    state: State,
    note: Option<Text>,
    lines: Vec<Item>,
    weights: BTreeMap<String, f64>,
    raw: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum State {
    Open,
    Paid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Item {
    sku: Text,
    count: i32,
}

fn sales() -> [Sale; 2] {
    let paid = Sale {
        id: "fe7bc30b-4ce8-4c5e-b67c-2234a2d38e66".into(),
        at: Timestamp::from_millis(1_709_208_000_250),
        day: "1969-12-31".into(),
        price: Decimal::new(-123_450, 2),
        state: State::Paid,
        note: Some("grüße".into()),
        lines: vec![Item { sku: "a".into(), count: -3 }, Item { sku: "".into(), count: i32::MAX }],
        weights: [("gross".into(), 1.5)].into(),
        raw: vec![0, 0xff],
    };
    let open = Sale {
        id: "00000000-0000-0000-0000-000000000000".into(),
        at: Timestamp::from_millis(-1),
        day: "1970-01-01".into(),
        price: Decimal::new(128, 2),
        state: State::Open,
        note: None,
        lines: Vec::new(),
        weights: BTreeMap::new(),
        raw: Vec::new(),
    };
    [paid, open]
}

#[track_caller]
fn peer(arguments: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/schemas/peer.py");
    let output = Command::new("python3")
        .args(["-B", script])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "it needs Python packages; see .ci/peers"]
fn files_agree_with_fastavro_in_every_codec() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), [&sales()[..]; 500].concat());
    peer(&["write-files", folder.path().to_str().unwrap()]);
    for (name, codec) in [
        ("null", AvroCodec::Uncompressed),
        ("deflate", AvroCodec::Deflate),
        ("snappy", AvroCodec::Snappy),
        ("zstandard", AvroCodec::Zstandard),
        ("bzip2", AvroCodec::Bzip2),
        ("xz", AvroCodec::Xz),
    ] {
        let path = folder.path().join(format!("{name}.avro"));
        assert!(read(avro::<Sale>(&path)).unwrap() == rows, "{name}");
        std::fs::remove_file(&path).unwrap();
        write(&rows, avro(&path).codec(codec).schema(SALE)).unwrap();
    }
    write(&sales(), avro(folder.path().join("derived.avro"))).unwrap();
    peer(&["check-files", folder.path().to_str().unwrap()]);
}

#[test]
#[ignore = "it needs Python packages; see .ci/peers"]
fn messages_agree_with_confluents_client() {
    let (cluster, registry) = (Cluster::own(), TestRegistry::start());
    let run = |command, format, topic: &Topic<'_>| {
        peer(&[command, format, &cluster.address, &registry.url, &topic.name])
    };
    let input = |topic: &Topic<'_>| topic.source().until_end().registry(&registry.url);
    let output = |topic: &Topic<'_>| topic.sink().registry(&registry.url);
    let topics = || (cluster.topic(1), cluster.topic(1));

    let (theirs, ours) = topics();
    run("produce", "avro", &theirs);
    assert_eq!(read(input(&theirs).avro::<Sale>()).unwrap(), sales());
    write(&sales(), output(&ours).avro_with(SALE)).unwrap();
    run("check-topic", "avro", &ours);
    assert_eq!(values(&ours), values(&theirs));

    let in_headers = cluster.topic(1);
    run("produce", "avro-header", &in_headers);
    assert_eq!(read(input(&in_headers).avro::<Sale>()).unwrap(), sales());

    let ((theirs, ours), lines) = (topics(), [Line { sku: "a".into(), count: -3 }]);
    let document = json!({"schemaType": "PROTOBUF", "schema": SHOP});
    registry.add_document(&format!("{}-value", theirs.name), document);
    run("produce", "protobuf", &theirs);
    assert_eq!(read(input(&theirs).protobuf::<Line>()).unwrap(), lines);
    write(&lines, output(&ours).protobuf_with(SHOP)).unwrap();
    run("check-topic", "protobuf", &ours);
    // The last index differs, since this client counts the type of a map's entries, unlike Java's.
    let mut expected = values(&theirs);
    assert_eq!(std::mem::take(&mut expected[0][7]), 2);
    assert_eq!(values(&ours), expected);

    let ((theirs, ours), clicks) = (topics(), [Click { item: 1, user: Some("ann".into()) }]);
    run("produce", "json", &theirs);
    assert_eq!(read(input(&theirs).json::<Click>()).unwrap(), clicks);
    write(&clicks, output(&ours).json_with(r#"{"title":"Click"}"#)).unwrap();
    run("check-topic", "json", &ours);
}
