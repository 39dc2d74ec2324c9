//! Tables with a key, whose rows are stored.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use serde_json::json;
use streamdsl::io::DebeziumJson;
use streamdsl::prelude::*;

use crate::checkpoints::{Folder, Gate, stopped_job};
use crate::support::*;

#[test]
fn the_stored_row_is_what_is_retracted() {
    let events = [
        create(part(1, "bolt", 5)),
        create(part(1, "bolt", 5)),
        upsert(part(1, "bolt", 4)),
        upsert(part(1, UNAVAILABLE, 3)),
        event("u", json!({"id": 1, "name": ""}), part(1, UNAVAILABLE, 2)),
        event("u", json!({"id": 1, "name": null}), part(2, "bolt", 2)),
        upsert(part(3, "nut", 1)),
        delete(json!({"id": 3, "name": null})),
        delete(json!({"id": 3})),
        truncate(),
        truncate(),
    ];
    let expected = [
        "+I 1 bolt 5",
        "-U 1 bolt 5",
        "+U 1 bolt 4",
        "-U 1 bolt 4",
        "+U 1 bolt 3",
        "-U 1 bolt 3",
        "+U 1 bolt 2",
        "-D 1 bolt 2",
        "+I 2 bolt 2",
        "+I 3 nut 1",
        "-D 3 nut 1",
        "-D 2 bolt 2",
    ];
    assert_eq!(changes(Folder::new().events(&events).key(["id"])), expected);
}

#[test]
fn a_key_is_the_same_however_it_is_spelled() {
    let row = |a: &str, b| json!({"id": 1, "name": "nut", "a": a, "b": b});
    let events = [
        create(row("x,y", json!("AJY="))),
        create(row("x", json!("AJY="))),
        delete(json!({"b": 1.5, "a": "x,y"})).replace("x,y", r"\u0078,y"),
    ];
    let folder = Folder::new();
    let input = folder
        .events(&events)
        .key(["a", "b"])
        .column("b", DebeziumType::Decimal(2));
    assert_eq!(changes(input), ["+I 1 nut -", "+I 1 nut -", "-D 1 nut -"]);
}

#[test]
fn what_a_key_cannot_mend() {
    let folder = Folder::new();
    let keyed =
        |event: String, key: &[&str]| read(folder.events(&[event]).key(key.iter().copied()));
    fails(keyed(delete(json!(null)), &["id"]), &["names no row", "REPLICA IDENTITY"]);
    fails(keyed(delete(json!({"id": null})), &["id"]), &["names no row", "REPLICA IDENTITY"]);
    fails(keyed(create(part(1, "nut", 1)), &["ID"]), &["`ID`", "`key`"]);
    fails(keyed(create(part(1, "nut", 1)), &[]), &["at least one column"]);
    fails(
        keyed(upsert(part(1, UNAVAILABLE, 1)), &["id"]),
        &["line 1", "`name`", "no earlier event"],
    );
    // Debezium has repeated an update of a row that is gone.
    let repeated = [upsert(part(1, UNAVAILABLE, 1)), create(part(2, "nut", 1))];
    let (lines, report) = read(folder.events(&repeated).key(["id"]).skip_bad_records()).unwrap();
    assert_eq!((lines, report.incomplete_updates), (vec!["+I 2 nut 1".into()], 1));
}

#[test]
fn completing_a_row_keeps_its_other_types() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Page {
        id: u32,
        image: Vec<u8>,
        visits: Vec<Timestamp>,
        tags: BTreeMap<String, String>,
    }
    let events = [
        create(json!({"id": 1, "image": "AP8=", "visits": [1000], "tags": {"a": "b"}})),
        upsert(json!({"id": 1, "image": "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
            "visits": UNAVAILABLE.as_bytes(), "tags": {}})),
    ];
    let (folder, mut pages) = (Folder::new(), Vec::new());
    let input = debezium_json::<Page>(folder.write("in.json", events.join("\n")));
    let job = stream!({
        table_source(input.key(["id"]).column("visits", DebeziumType::MicroTimestamp))
            .to_changelog_stream()
            .collect(&mut pages);
    });
    job.pin(false).run().unwrap();
    let visits = vec![Timestamp::from_millis(1)];
    assert_eq!(pages[2].row, Page { id: 1, image: vec![0, 255], visits, tags: BTreeMap::new() });
}

/// Random events, and the changes that a plain map makes of them.
fn history(random: &mut Rng, len: usize, keys: u32) -> (Vec<String>, String) {
    let (mut events, mut lines, mut rows) = (Vec::new(), String::new(), BTreeMap::new());
    for step in 0..len as i64 {
        let id = random.u32(..keys);
        // The rows of a truncation come in the order of their keys' text.
        let (key, new) = (id.to_string(), format!("{id} part {step}\n"));
        match random.usize(..len / 3) {
            0 => {
                events.push(truncate());
                lines.extend(std::mem::take(&mut rows).values().map(|old| format!("-D {old}")));
            }
            n if n % 5 == 0 => {
                events.push(delete(json!({"id": id})));
                lines.extend(rows.remove(&key).map(|old| format!("-D {old}")));
            }
            _ => {
                let old = rows.insert(key, new.clone());
                let name = if old.is_some() && random.bool() { UNAVAILABLE } else { "part" };
                events.push(upsert(part(id, name, step)));
                lines += &old.map_or(format!("+I {new}"), |old| format!("-U {old}+U {new}"));
            }
        }
    }
    events.push(truncate());
    lines.extend(rows.values().map(|old| format!("-D {old}")));
    (events, lines)
}

fn job(input: DebeziumJson<Part>, gate: Gate, folder: &Folder) -> Job<'static> {
    let output = lines(folder.path("out.txt"));
    stream!({
        table_source(input.key(["id"]))
            .id("parts")
            .to_changelog_stream()
            .inspect(move |_| gate.pass())
            .map(line)
            .sink(output);
    })
    .pin(false)
}

#[test]
fn truncations_give_the_same_bytes_on_any_threads_and_on_disk() {
    let (events, expected) = history(&mut Rng::with_seed(3), 3000, 900);
    assert!(events.iter().filter(|event| **event == truncate()).count() > 2);
    for (threads, batch, memory) in [
        (1, 1024, None),
        (3, 7, None),
        (4, 500, None),
        (1, 300, Some(0)),
        (3, 100, Some(0)),
        (2, 1024, Some(20_000)),
    ] {
        let folder = Folder::new();
        let job = job(folder.events(&events), Gate::never(), &folder);
        let job = job.threads(threads).batch_size(batch);
        memory.into_iter().fold(job, Job::state_memory).run().unwrap();
        assert!(folder.read("out.txt") == expected, "{threads} threads, {memory:?} bytes");
    }
}

#[test]
fn stored_rows_outlast_crashes_and_rescaling() {
    let mut random = Rng::with_seed(4);
    let ((events, expected), folder) = (history(&mut random, 300, 60), Folder::new());
    let (path, mut legs) = (folder.write("events.json", events.join("\n")), 0);
    folder.in_legs(&mut random, (90, true), |gate| {
        legs += 1;
        let job = job(debezium_json(&path), gate, &folder);
        if legs % 3 == 0 { job } else { job.state_memory(0) }
    });
    assert_eq!(folder.read("out.txt"), expected);
}

#[test]
fn a_stored_checkpoint_opens_and_its_key_is_held_to() {
    let input =
        |folder: &Folder| debezium_json(glob(folder.path("*.json").to_str().unwrap())).follow();
    let run =
        |folder: &Folder| folder.keep(job(input(folder), Gate::never(), folder)).stop_at_end();
    // A file that has moved is known by its name and its time, and git keeps no times.
    let deliver = |folder: &Folder, name, events: &[String]| {
        let file = File::options()
            .write(true)
            .open(folder.write(name, events.join("\n") + "\n"));
        file.unwrap()
            .set_modified(UNIX_EPOCH + Duration::from_secs(1_700_000_000))
            .unwrap();
    };
    let first = ["1", "2"].map(|id| format!(r#"{{"op":"c","after":{{"id":{id},"name":"nut"}}}}"#));
    for memory in [None, Some(0)] {
        let folder = stopped_job("debezium", |folder| {
            deliver(folder, "1.json", &first);
            run(folder).run().unwrap();
        });
        deliver(&folder, "1.json", &first);
        deliver(&folder, "2.json", &[upsert(part(2, UNAVAILABLE, 7)), truncate()]);
        let by_name = stream!({
            table_source(input(&folder).key(["name"]))
                .id("parts")
                .to_changelog_stream()
                .map(line)
                .sink(lines(folder.path("out.txt")));
        });
        fails(folder.keep(by_name).stop_at_end().run(), &["key", "`id`", "`name`"]);
        memory
            .into_iter()
            .fold(run(&folder).threads(2), Job::state_memory)
            .run()
            .unwrap();
        let expected = "+I 1 nut -\n+I 2 nut -\n-U 2 nut -\n+U 2 nut 7\n-D 1 nut -\n-D 2 nut 7\n";
        assert_eq!(folder.read("out.txt"), expected);
    }
}
