//! Events, envelopes and files, for a table with no key.

use std::io::Write;

use serde_json::{Value, json};
use streamdsl::io::{DebeziumMessages, DebeziumOp};
use streamdsl::prelude::*;

use crate::checkpoints::{Folder, assert_says, at};
use crate::support::*;

fn life() -> Vec<String> {
    vec![
        event("r", Value::Null, part(1, "bolt", 5)),
        create(json!({"stock": null, "colour": "red", "name": "3\" nail\n", "id": 2})),
        event("u", part(1, "bolt", 5), part(1, "bolt", 4)),
        delete(part(1, "bolt", 4)),
    ]
}

const LIFE: [&str; 5] =
    ["+I 1 bolt 5", "+I 2 3\" nail\n -", "-U 1 bolt 5", "+U 1 bolt 4", "-D 1 bolt 4"];

#[test]
fn each_op_gives_its_changes() {
    let folder = Folder::new();
    let (lines, report) = read(folder.events(&life())).unwrap();
    assert_eq!(lines, LIFE);
    assert_eq!(report.records_in, 4);
}

#[test]
fn the_wrong_envelope_names_the_option() {
    let (folder, columns) = (Folder::new(), json!([{"type": "int32", "field": "id"}]));
    let wrapped = Vec::from_iter(life().iter().map(|event| enveloped(&columns, event)));
    assert_eq!(changes(folder.events(&wrapped).envelope()), LIFE);
    fails(read(folder.events(&wrapped)), &["events.json", "add `.envelope()`"]);
    fails(read(folder.events(&life()).envelope()), &["remove `.envelope()`"]);
}

#[test]
fn files_read_as_people_save_them() {
    let (folder, columns) = (Folder::new(), json!([]));
    // As `jq -S` prints them, with each payload before its schema.
    let indented = String::from_iter(
        life()
            .iter()
            .map(|event| format!("{:#}\n", enveloped(&columns, event).parse::<Value>().unwrap())),
    );
    let indented = || debezium_json(folder.write("indented.json", &indented)).envelope();
    assert_eq!(changes(indented().indented()), LIFE);
    fails(read(indented()), &["add `.indented()`"]);

    let from_windows = format!("\u{feff}{}\r\n\r\n", life().join("\r\n"));
    assert_eq!(changes(debezium_json(folder.write("windows.json", from_windows))), LIFE);

    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(life()[2..].join("\n").as_bytes()).unwrap();
    folder.write("parts/1.json", life()[..2].join("\n"));
    folder.write("parts/2.json.gz", packer.finish().unwrap());
    assert_eq!(changes(debezium_json(glob(folder.path("parts/*").to_str().unwrap()))), LIFE);
}

#[test]
fn what_changes_no_row_is_passed_over_and_tombstones_are_counted() {
    let others = [
        "null",
        r#"{"ts_ms":1700000000000}"#,
        r#"{"op":"m","source":{},"message":{"prefix":"audit","content":"AA=="}}"#,
        r#"{"source":{},"databaseName":"shop","ddl":"DROP TABLE old","tableChanges":[]}"#,
        r#"{"status":"BEGIN","id":"571:53195829","event_count":null,"data_collections":null}"#,
    ];
    let folder = Folder::new();
    let (lines, report) =
        read(folder.events(&[life(), others.map(String::from).into()].concat())).unwrap();
    assert_eq!(lines, LIFE);
    assert_eq!((report.null_values, report.bad_records), (1, 0));
    let tombstone = r#"{"schema":null,"payload":null}"#.into();
    assert_eq!(read(folder.events(&[tombstone]).envelope()).unwrap().1.null_values, 1);
}

#[test]
fn a_bad_event_says_what_would_mend_it() {
    let (folder, old) = (Folder::new(), || part(1, "bolt", 5));
    let deep = format!(r#"{{"op":"c","after":{{"id":{}{}}}}}"#, "[".repeat(100), "]".repeat(100));
    let cases: [(String, &[&str]); 15] = [
        (upsert(old()), &["no `before`", "REPLICA IDENTITY", ".key("]),
        (truncate(), &["truncated", "REPLICA IDENTITY", ".key("]),
        (delete(Value::Null), &["names no row", "REPLICA IDENTITY"]),
        (
            delete(json!({"id": 1, "name": null})),
            &["`before`", "`name`", "REPLICA IDENTITY", ".key("],
        ),
        (create(part(1, UNAVAILABLE, 5)), &["`name`", "placeholder", "REPLICA IDENTITY"]),
        (create(Value::Null), &["no `after`"]),
        (create(json!("{}")), &["`after`", "a struct of columns"]),
        (create(json!({"id": -1, "name": "nut"})), &["`after`", "`id`", "-1"]),
        (create(json!({"id": 1, "name": "nut", "Stock": 2})), &["`stock`", "spells it `Stock`"]),
        (create(json!({"city": "Oslo"})), &["none of the struct's fields", "only_table"]),
        (event("x", old(), old()), &["`op` \"x\""]),
        (old().to_string(), &["no `op`", "ExtractNewRecordState"]),
        (r#"{"op":"c","after":"#.into(), &["not JSON"]),
        (format!("{} 1", create(old())), &["not JSON", "trailing"]),
        (deep, &["nested"]),
    ];
    for (bad, parts) in &cases {
        fails(
            read(folder.events(&[create(old()), bad.clone()])),
            &[parts, &["line 2"][..]].concat(),
        );
    }
    let all = Vec::from_iter(cases.iter().map(|case| case.0.clone()).chain(life()));
    let (lines, report) = read(folder.events(&all).skip_bad_records()).unwrap();
    assert_eq!((lines, report.bad_records), (LIFE.map(String::from).into(), cases.len() as u64));
}

#[test]
fn an_unchanged_value_is_taken_from_before() {
    let update = event("u", part(1, "bolt", 5), part(1, "?", 4));
    let folder = Folder::new();
    let input = folder.events(&[update]).unavailable_value("?");
    assert_eq!(changes(input), ["-U 1 bolt 5", "+U 1 bolt 4"]);
}

#[test]
fn one_table_is_picked_from_several() {
    let other = |event: String| event.replace("\"parts\"", "\"spare_parts\"");
    let events =
        [other(create(json!({"city": "Oslo"}))), create(part(1, "bolt", 5)), other(truncate())];
    let folder = Folder::new();
    for (name, rows) in [("parts", 1), ("public.parts", 1), ("shop.parts", 1), ("old.parts", 0)] {
        assert_eq!(changes(folder.events(&events).only_table(name)).len(), rows, "{name}");
    }
}

#[test]
fn a_stream_of_events_has_their_times_and_its_bad_records() {
    let (folder, mut events, mut bad) = (Folder::new(), Vec::new(), Vec::new());
    let input = folder.events(&[life(), vec![truncate()]].concat());
    let job = stream!({
        let (good, rejected) = source(input).with_bad_records();
        good.collect(&mut events);
        rejected.collect(&mut bad);
    });
    job.pin(false).run().unwrap();
    let first = &events[0];
    assert_eq!(
        (first.op, first.changed_at, first.captured_at),
        (DebeziumOp::Read, Some(at(5000)), Some(at(6000)))
    );
    let names = [&first.database, &first.schema, &first.table].map(Option::as_deref);
    assert_eq!(names, ["shop", "public", "parts"].map(Some));
    assert_eq!(
        Vec::from_iter(events.into_iter().flat_map(|event| event.changes()).map(line)),
        LIFE
    );
    assert_eq!((bad.len(), bad[0].raw()), (1, truncate().as_bytes()));
}

#[test]
fn with_a_key_events_are_upserts() {
    let parts = DebeziumMessages::<Part>::new().key(["id"]);
    let lines =
        |event: String| Vec::from_iter(parts.decode(event).unwrap().unwrap().changes().map(line));
    assert_eq!(lines(upsert(part(1, "nut", 2))), ["+U 1 nut 2"]);
    assert_eq!(lines(event("u", json!({"id": 1}), part(1, "nut", 2))), ["+U 1 nut 2"]);
    assert_eq!(
        lines(event("u", part(1, "nut", 2), part(3, "nut", 2))),
        ["-U 1 nut 2", "+U 3 nut 2"]
    );
    // A message may be indented, and an empty one is a tombstone.
    assert_eq!(lines(format!("\n{:#}", life()[0].parse::<Value>().unwrap())), LIFE[..1]);
    assert_eq!(parts.decode("").unwrap(), None);
    assert_says(parts.decode("null").unwrap_err(), "expected an event, found null");
}

#[test]
fn no_damage_to_an_event_is_a_panic_or_passes_as_json() {
    let columns = json!([{"type": "bytes", "field": "name"}]);
    let whole = enveloped(
        &columns,
        &event("u", part(1, "w6k=", 5), json!({"id": 1, "name": "", "é\n": [1.5, {}]})),
    );
    let (parts, mut random) =
        (DebeziumMessages::<Part>::new().envelope(), fastrand::Rng::with_seed(1));
    assert_eq!(parts.decode(&whole).unwrap().unwrap().before.unwrap().name, "é");
    for _ in 0..3000 {
        let (mut bytes, at) = (whole.clone().into_bytes(), random.usize(1..whole.len()));
        match random.u8(..3) {
            0 => bytes.truncate(at),
            1 => _ = bytes.remove(at),
            _ => bytes[at] = random.choice(*b"\"\\{}[],: \n0-e\xff").unwrap(),
        }
        let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok();
        assert!(parts.decode(&bytes).is_err() || is_json, "{}", bytes.escape_ascii());
    }
}
