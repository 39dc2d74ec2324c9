//! Protobuf messages, and JSON with a frame.

use serde_json::json;
use streamdsl::io::kafka::Schema;
use streamdsl_test_registry::TestRegistry;

use super::{Click, click, framed, parts, read, says, send, values, write};
use crate::cluster::Cluster;

pub const SHOP: &str = include_str!("shop.proto");

#[derive(Clone, PartialEq, prost::Message)]
pub struct Order {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub note: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Line {
    #[prost(string, tag = "1")]
    pub sku: String,
    #[prost(sint32, tag = "2")]
    pub count: i32,
}

/// It has the fields of `Order`.
#[derive(Clone, PartialEq, prost::Message)]
struct Purchase {
    #[prost(uint64, tag = "1")]
    id: u64,
}

fn order(id: u64) -> Order {
    Order { id, note: String::new() }
}

#[test]
fn without_a_registry_a_message_is_bare() {
    let cluster = Cluster::any();
    let topic = cluster.topic(1);
    write(&[order(5), order(0)], topic.sink().protobuf().protobuf_key(Order::clone)).unwrap();
    assert_eq!(values(&topic), [vec![8, 5], vec![]]);
    let input = topic.source().until_end();
    let both = input
        .clone()
        .decode(|its| Ok([its.protobuf_key::<Order>()?, its.protobuf()?]));
    assert_eq!(read(both).unwrap(), [[order(5), order(5)], [order(0), order(0)]]);
    send(&topic, &[framed(1, &[0, 8, 5])]);
    says(read(input.protobuf::<Order>()), &["offset 2", "give the source `registry(..)`"]);
}

#[test]
fn a_frame_has_the_indexes_of_the_type_with_the_rust_types_name() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.topic(1);
    let sink = || topic.sink().registry(&registry.url);
    says(write(&[order(1)], sink().protobuf()), &["give the sink a schema"]);
    says(write(&[order(1)], sink().protobuf_with("message {")), &["schema is not valid"]);
    says(
        write(&[Purchase { id: 1 }], sink().protobuf_with(SHOP)),
        &["`Purchase`", "`Schema::message`"],
    );

    let line = Line { sku: "a".into(), count: -1 };
    write(
        std::slice::from_ref(&line),
        sink().protobuf_with(SHOP).protobuf_key_with(SHOP, |_| order(7)),
    )
    .unwrap();
    write(&[Purchase { id: 2 }], sink().protobuf_with(Schema::latest().message("shop.Order")))
        .unwrap();
    let nested = framed(1, b"\x04\x02\x00\x0a\x01a\x10\x01");
    assert_eq!(
        parts(&topic),
        [[Some(framed(1, &[0, 8, 7])), Some(nested)], [None, Some(framed(1, &[0, 8, 2]))]]
    );
    assert_eq!(registry.versions(&format!("{}-value", topic.name))[0]["schemaType"], "PROTOBUF");

    let input = || topic.source().until_end().registry(&registry.url);
    says(
        read(input().protobuf::<Line>()),
        &["offset 1", "schema id 1", "a `shop.Order`, and not a `Line`"],
    );
    let purchases = input()
        .skip_bad_records()
        .protobuf_message("shop.Order")
        .protobuf::<Purchase>();
    assert_eq!(read(purchases).unwrap(), [Purchase { id: 2 }]);
    let mixed = input().framed_keys().decode(|its| match its.type_name() {
        Some("shop.Basket.Line") => {
            Ok((its.protobuf_key::<Order>()?, Some(its.protobuf::<Line>()?)))
        }
        _ => Ok((its.protobuf()?, None)),
    });
    assert_eq!(read(mixed).unwrap(), [(order(7), Some(line)), (order(2), None)]);
}

#[test]
fn indexes_may_or_may_not_count_the_entries_of_a_map() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let id = registry.add_document("s", json!({"schemaType": "PROTOBUF", "schema": SHOP}));
    let topic = cluster.topic(1);
    send(&topic, &[0, 2].map(|last| framed(id, &[4, 2, last, 0x10, 2])));
    let lines = read(topic.source().until_end().registry(&registry.url).protobuf::<Line>());
    assert_eq!(lines.unwrap(), vec![Line { sku: String::new(), count: 1 }; 2]);
}

#[test]
fn a_type_is_found_in_any_syntax() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.topic(1);
    let text = r#"
        edition = "2024"; // message Comment {
        package a.b;
        option note = "message Quoted { \" \\";
        /* } */ enum Kind { message = 0; }
        export message Outer {
          int32 message = 1 [(rule) = { min: 1 }];
          oneof either { group Old = 2 { int32 x = 3; } }
          message First {}
          local message Order { uint64 id = 1; }
        }"#;
    write(&[order(3)], topic.sink().registry(&registry.url).protobuf_with(text)).unwrap();
    assert_eq!(values(&topic), [framed(1, &[4, 0, 2, 8, 3])]);
    let input = topic.source().until_end().registry(&registry.url);
    let names = read(input.decode(|its| Ok(its.type_name().map(String::from))));
    assert_eq!(names.unwrap(), [Some("a.b.Outer.Order".into())]);
    let deep = "message M {".repeat(100_000);
    says(write(&[order(3)], topic.sink().registry(&registry.url).protobuf_with(deep)), &["braces"]);
}

#[test]
fn a_damaged_message_names_its_field_and_a_huge_one_is_not_believed() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let id = registry.add_document("s", json!({"schemaType": "PROTOBUF", "schema": SHOP}));
    let groups = [&[0][..], &[0x1b; 100_000]].concat();
    for (data, why) in [
        (&b"\0\x10\x01"[..], "Order.note: invalid wire type"),
        (b"\0\x12\xff\xff\xff\xff\xff\xff\xff\x7f", "Order.note: buffer underflow"),
        (&groups, "recursion limit"),
        (b"\xfe\xff\xff\xff\xff\xff\x7f\0\0", "indexes name none"),
        (b"\x02\x0a", "indexes name none"),
        (b"", "indexes name none"),
    ] {
        let topic = cluster.topic(1);
        send(&topic, &[framed(id, data)]);
        let input = topic.source().until_end().registry(&registry.url);
        says(read(input.protobuf::<Order>()), &["offset 0: schema id 1: ", why]);
    }
}

#[test]
fn json_is_framed_if_there_is_a_registry() {
    let (cluster, registry) = (Cluster::any(), TestRegistry::start());
    let topic = cluster.topic(1);
    let sink = || topic.sink().registry(&registry.url);
    let keyed = sink()
        .json_with(r#"{"type":"object"}"#)
        .json_key_with("true", |row: &Click| row.item);
    write(&[click(1)], keyed).unwrap();
    write(&[click(2)], sink().json().json_key(|row: &Click| row.item)).unwrap();
    let value = framed(1, br#"{"item":2,"user":null}"#);
    assert_eq!(parts(&topic)[1], [Some(framed(2, b"2")), Some(value)]);
    says(write(&[click(3)], sink().avro_with(Schema::latest())), &["for JSON, and not for Avro"]);

    let input = || topic.source().until_end();
    let both = input().registry(&registry.url).framed_keys();
    let pairs = read(both.decode(|its| Ok((its.json_key::<u8>()?, its.json::<Click>()?))));
    assert_eq!(pairs.unwrap(), [(1, click(1)), (2, click(2))]);
    says(read(input().csv::<Click>()), &["schema id 1", "give the source `registry(..)`"]);
    says(read(input().json::<Click>()), &["schema id 1", "give the source `registry(..)`"]);
    send(&topic, &[framed(1, br#"{"item":"x"}"#)]);
    says(
        read(input().registry(&registry.url).json::<Click>()),
        &["offset 2: schema id 1: ", "item"],
    );
}
