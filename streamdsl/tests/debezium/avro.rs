//! Events in Avro container files.

use serde_json::{Value, json};
use streamdsl::io::AvroCodec;
use streamdsl::prelude::*;

use crate::checkpoints::Folder;
use crate::support::*;
use crate::writing::{read_sales, sales, with_types, write};

#[test]
fn what_is_written_reads_back() {
    let folder = Folder::new();
    let file = || debezium_avro(folder.path("out.avro"));
    for output in [file(), with_types!(file()).codec(AvroCodec::Deflate)] {
        write(sales(), output).unwrap();
        assert_eq!(read_sales(file()), sales());
    }
    fails(write(sales(), file().key(["number"])), &["no column `number`"]);
}

/// Writes events through the plain Avro sink, in a schema as Confluent's converter makes them.
fn file(folder: &Folder, events: &[String]) -> streamdsl::io::DebeziumAvro<Part> {
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 0,
        "connect.name": "org.apache.kafka.connect.data.Decimal", "connect.parameters": {"scale": "0"}});
    let row = json!({"type": "record", "name": "Value", "fields": [
        {"name": "id", "type": "int"},
        {"name": "name", "type": ["null", "bytes"], "default": null},
        {"name": "stock", "type": ["null", decimal], "default": null},
    ]});
    let fields = [("ts_ms", "long"), ("db", "string"), ("schema", "string"), ("table", "string")];
    let fields = fields.map(|(name, of)| json!({"name": name, "type": of}));
    let schema = json!({"type": "record", "name": "shop.public.parts.Envelope", "fields": [
        {"name": "before", "type": ["null", row]},
        {"name": "after", "type": ["null", "Value"]},
        {"name": "source", "type": {"type": "record", "name": "Source", "fields": fields}},
        {"name": "op", "type": "string"},
        {"name": "ts_ms", "type": ["null", "long"]},
    ]});
    let events = Vec::from_iter(events.iter().map(|event| event.parse::<Value>().unwrap()));
    let job = stream!({
        source(events).sink(avro(folder.path("in.avro")).schema(schema.to_string()));
    });
    job.pin(false).run().unwrap();
    debezium_avro(folder.path("in.avro"))
}

#[test]
fn keys_placeholders_and_bad_records_are_as_in_json() {
    let events = [
        create(part(1, "bolt", -300)),
        upsert(part(1, UNAVAILABLE, 4)),
        create(part(2, "nut", 1)),
        delete(json!({"id": 2})),
        truncate(),
    ];
    let folder = Folder::new();
    let expected = [
        "+I 1 bolt -300",
        "-U 1 bolt -300",
        "+U 1 bolt 4",
        "+I 2 nut 1",
        "-D 2 nut 1",
        "-D 1 bolt 4",
    ];
    assert_eq!(changes(file(&folder, &events).key(["id"]).only_table("parts")), expected);
    fails(read(file(&folder, &events)), &["record 2", "REPLICA IDENTITY"]);
    let (lines, report) = read(file(&folder, &events).skip_bad_records()).unwrap();
    assert_eq!((lines.len(), report.bad_records), (2, 3));
}
