//! Avro messages, framed and bare.

use serde_json::json;
use streamdsl::io::avro_schema;
use streamdsl::io::kafka::{Schema, Subjects};
use streamdsl::prelude::*;
use streamdsl_examples::UserBehavior;
use streamdsl_test_registry::TestRegistry;

use super::{CLICK, Click, click, framed, parts, read, says, send, send_with, values, write};
use crate::cluster::Cluster;
use crate::cluster::rdkafka::message::{Header, OwnedHeaders};
use crate::kills::{assert_gives_rows_of_file, clicks};

const WITH_USER: &str = r#"{"type":"record","name":"Click","fields":[
    {"name":"user","type":["null","string"],"default":null},
    {"name":"weight","type":"float","default":1},
    {"name":"item","type":"long"}]}"#;

#[test]
fn a_topic_may_mix_versions_and_each_is_fetched_once() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let (topic, [old, new]) =
        (cluster.topic(1), [CLICK, WITH_USER].map(|text| registry.add("s", text)));
    let pair = [framed(old, &[2]), framed(new, b"\x02\x06ann\0\0\0\0\x04")];
    send(&topic, &[&pair[..]; 500].concat());
    let mut rows = Vec::new();
    let input = topic.source().until_end().registry(&registry.url).avro::<Click>();
    stream!({
        source(input).collect(&mut rows);
    })
    .batch_size(7)
    .pin(false)
    .run()
    .unwrap();
    assert_eq!(rows, [&[click(1), Click { item: 2, user: Some("ann".into()) }][..]; 500].concat());
    assert_eq!(registry.requests()[1..], ["GET /schemas/ids/1", "GET /schemas/ids/2"]);
}

#[test]
fn a_misfit_names_its_place_schema_and_field_and_can_be_routed() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let (topic, id) = (cluster.topic(1), registry.add("s", CLICK));
    let json = registry.add_document("j", json!({"schemaType": "JSON", "schema": "{}"}));
    let (broken, nested) =
        (registry.add("b", "{"), registry.add("n", r#"{"type":"array","items":"null"}"#));
    let messages = [
        (framed(id, &[1]), "schema id 1: field `item`: invalid value: integer `-1`"),
        (framed(id, &[2, 2]), "schema id 1: 1 bytes follow the value"),
        (framed(id, &[]), "schema id 1: field `item`: the data ends"),
        (framed(json, b"{}"), "schema id 2: it is a schema for JSON, and not for Avro"),
        (framed(broken, &[2]), "schema id 3: the Avro schema is not valid"),
        (
            framed(nested, &[0xfe, 0xff, 0xff, 0xff, 0x7f]),
            "schema id 4: it claims 17179869183 items",
        ),
        (framed(99, &[2]), "schema id 99: the schema registry at"),
        (framed(u32::MAX, &[2]), "schema id 4294967295: no registry has so high an id"),
        (b"1,2".into(), "the value lacks a schema registry's frame"),
    ];
    let bad_values = messages.iter().map(|message| message.0.clone());
    send(
        &topic,
        &Vec::from_iter(
            [framed(id, &[2])]
                .into_iter()
                .chain(bad_values)
                .chain([framed(id, &[4])]),
        ),
    );
    let input = || topic.source().until_end().registry(&registry.url);

    says(read(input().avro::<Click>()), &[&topic.name, "partition 0, offset 1: ", messages[0].1]);
    assert_eq!(read(input().skip_bad_records().avro::<Click>()).unwrap(), [click(1), click(2)]);
    let mut bad = Vec::new();
    let job = stream!({
        let (good, rejects) = source(input().avro::<Click>()).with_bad_records();
        good.for_each(drop);
        rejects.collect(&mut bad);
    });
    job.pin(false).run().unwrap();
    assert_eq!(bad.len(), messages.len());
    for (record, (raw, why)) in bad.iter().zip(messages) {
        assert!(record.reason().starts_with(why) && record.raw() == raw, "{record}");
    }
}

#[test]
fn a_fixed_schema_needs_no_registry() {
    let cluster = Cluster::any();
    let topic = cluster.topic(1);
    let rows = [Click { item: 2, user: Some("ann".into()) }];
    let sink = topic
        .sink()
        .avro_with(WITH_USER)
        .avro_key_with(r#""long""#, |row: &Click| row.item);
    write(&rows, sink).unwrap();
    assert_eq!(parts(&topic), [[Some(vec![4]), Some(b"\x02\x06ann\0\0\x80\x3f\x04".into())]]);
    let input = topic
        .source()
        .until_end()
        .avro_schema(WITH_USER)
        .avro_key_schema(r#""long""#);
    let pairs =
        read(input.decode(|message| Ok((message.avro_key::<u8>()?, message.avro::<Click>()?))));
    assert_eq!(pairs.unwrap(), [(2, rows[0].clone())]);

    send(&topic, &[framed(7, &[2, 2])]);
    let input = topic.source().until_end();
    says(
        read(input.clone().avro_schema(WITH_USER).avro::<Click>()),
        &["schema id 7", "`registry(..)`"],
    );
    says(read(input.clone().avro::<Click>()), &["`registry(..)` or an `avro_schema(..)`"]);
    let both = input
        .clone()
        .registry(TestRegistry::start().url)
        .avro_schema(WITH_USER);
    says(read(both.avro::<Click>()), &["`avro_schema` is for values with no frame"]);
    says(read(input.avro_schema("[").avro::<Click>()), &["schema is not valid"]);
    says(write(&rows, topic.sink().avro()), &["no reader would know", "`avro_with`"]);
    says(write(&rows, topic.sink().avro_with(Schema::latest())), &["needs a `registry(..)`"]);
}

#[test]
fn a_sink_registers_the_schemas_of_its_keys_and_values() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.compacted(1);
    let sink = topic
        .sink()
        .registry(&registry.url)
        .avro()
        .avro_key(|row: &Click| row.item);
    write(&[click(3)], sink).unwrap();
    let registered =
        |part| registry.versions(&format!("{}-{part}", topic.name))[0]["schema"].clone();
    assert_eq!(registered("value"), avro_schema::<Click>().unwrap());
    assert_eq!(registered("key"), r#""long""#);
    assert_eq!(parts(&topic), [[Some(framed(2, &[6])), Some(framed(1, &[6, 0]))]]);

    let input = topic.source().until_end().registry(&registry.url).framed_keys();
    let decoded = input.decode(|message| {
        Ok((
            message.type_name().map(String::from),
            message.avro_key::<u32>()?,
            message.avro::<Click>()?,
        ))
    });
    assert_eq!(read(decoded).unwrap(), [(Some("streamdsl.Click".into()), 3, click(3))]);
}

#[test]
fn an_upsert_stream_deletes_by_a_tombstone_with_no_frame() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.compacted(1);
    let changes =
        [ChangeKind::Insert, ChangeKind::Delete].map(|kind| Change { kind, row: click(1) });
    let sink = || topic.sink().registry(&registry.url).avro().upserts();
    says(write(&changes, sink()), &["`upserts()` needs a key"]);
    let job = stream!({
        source(changes).sink(
            kafka_sink(&cluster.address, &topic.name)
                .properties_file(cluster.properties_file())
                .registry(&registry.url)
                .avro()
                .upserts()
                .avro_key(|change| change.row.item),
        );
    });
    job.pin(false).run().unwrap();
    let key = Some(framed(2, &[2]));
    assert_eq!(parts(&topic), [[key.clone(), Some(framed(1, &[2, 0]))], [key, None]]);
}

#[test]
fn an_incompatible_schema_is_refused_before_any_row() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.topic(1);
    let subject = format!("{}-value", topic.name);
    registry.add(&subject, CLICK);
    let sink = || topic.sink().registry(&registry.url);
    says(write(&[(1, 2)], sink().avro()), &["incompatible", &subject, "409"]);
    says(
        write(&[click(1)], sink().look_up_only().avro()),
        &["lacks this schema", "`Schema::latest()`"],
    );
    says(write(&[click(1)], sink().avro_with("{")), &["schema is not valid"]);
    says(
        write(&[click(1)], sink().avro_with(Schema::latest().subject("none"))),
        &["Register \"none\""],
    );
    assert_eq!((values(&topic).len(), registry.versions(&subject).len()), (0, 1));

    write(&[(5,)], sink().look_up_only().avro_with(CLICK)).unwrap();
    write(&[(6,)], sink().avro_with(Schema::latest())).unwrap();
    assert_eq!(values(&topic), [framed(1, &[10]), framed(1, &[12])]);
    assert_eq!(registry.versions(&subject).len(), 1);
}

#[test]
fn subjects_can_be_named_after_records_and_may_hold_any_character() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.topic(1);
    let sink = || topic.sink().registry(&registry.url);
    write(&[click(1)], sink().subjects(Subjects::RecordName).avro()).unwrap();
    write(&[click(1)], sink().subjects(Subjects::TopicRecordName).avro()).unwrap();
    write(&[(1,)], sink().avro_with(Schema::new(CLICK).subject("a/b c?d#é"))).unwrap();
    for subject in ["streamdsl.Click", &format!("{}-streamdsl.Click", topic.name), "a/b c?d#é"] {
        assert_eq!(registry.versions(subject).len(), 1, "{subject}");
    }
    says(write(&[1], sink().subjects(Subjects::RecordName).avro()), &["`Schema::subject`"]);
}

#[test]
fn references_are_followed_in_both_directions() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.topic(1);
    registry.add("click", CLICK);
    let pair = r#"{"type":"record","name":"Pair","fields":[{"name":"a","type":"Click"}]}"#;
    let references = json!([{"name": "Click", "subject": "click", "version": 1}]);
    registry.add_document("pair", json!({"schema": pair, "references": references}));
    let outer = r#"{"type":"record","name":"Outer","fields":[
        {"name":"pair","type":"Pair"},{"name":"click","type":"Click"}]}"#;
    let schema = Schema::new(outer)
        .reference("Pair", "pair", 1)
        .reference("Click", "click", 1);

    let rows = [(((1,),), (2,))];
    write(&rows, topic.sink().registry(&registry.url).avro_with(schema)).unwrap();
    assert_eq!(values(&topic), [framed(3, &[2, 4])]);
    let input = topic.source().until_end().registry(&registry.url);
    assert_eq!(read(input.avro::<((Click,), Click)>()).unwrap(), [((click(1),), click(2))]);
    let fetches = registry
        .requests()
        .into_iter()
        .filter(|line| line.contains("/click/versions/1?deleted=true"));
    assert_eq!(fetches.count(), 2);
}

#[test]
fn the_schema_may_be_named_in_a_header() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let (topic, id) = (cluster.topic(1), registry.add("s", CLICK));
    let guid = [&[1][..], &u128::from(id).to_be_bytes()].concat();
    let header = Header { key: "__value_schema_id", value: Some(&guid) };
    send_with(&topic, None, Some(OwnedHeaders::new().insert(header)), &[vec![0], vec![8]]);
    let input = topic.source().until_end().registry(&registry.url);
    assert_eq!(read(input.avro::<Click>()).unwrap(), [click(0), click(4)]);
}

#[test]
fn hot_items_gives_the_same_rows_from_avro_as_from_a_file() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let (topic, lines) = (cluster.topic(1), clicks(0..20_000, &mut fastrand::Rng::with_seed(1)));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines.concat()).unwrap();
    let rows = read(csv::<UserBehavior>(&file)).unwrap();
    write(&rows, topic.sink().registry(&registry.url).avro()).unwrap();
    assert_gives_rows_of_file(&topic, &["--registry", &registry.url], &lines);
}
