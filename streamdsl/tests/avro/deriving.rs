//! The schema that a sink derives from its row type.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde_json::{Value, json};
use streamdsl::io::avro_schema;
use streamdsl::prelude::*;

use crate::support::{Folder, USUAL, rows, says, write};

fn schema<T: Deserialize<'static>>() -> Value {
    serde_json::from_str(&avro_schema::<T>().unwrap()).unwrap()
}

/// A registry or a checkpoint may hold this text, so it must stay as it is.
#[test]
fn a_struct_gives_the_same_text_in_every_release() {
    #[derive(Deserialize)]
    #[expect(dead_code)]
    struct Click {
        #[serde(rename = "itemId", alias = "article", alias = "product")]
        item: u32,
        at: Timestamp,
        #[serde(alias = "from")]
        referrer: Option<Text>,
    }
    let expected = concat!(
        r#"{"fields":[{"name":"itemId","type":"long"},"#,
        r#"{"name":"at","type":{"logicalType":"timestamp-millis","type":"long"}},"#,
        r#"{"default":null,"name":"referrer","type":["null","string"]}],"#,
        r#""name":"streamdsl.Click","type":"record"}"#,
    );
    assert_eq!(avro_schema::<Click>().unwrap(), expected);
}

#[test]
fn a_tuple_is_a_record_with_flinks_field_names() {
    let fields = json!([
        {"name": "f0", "type": "string"},
        {"name": "f1", "type": "bytes"},
        {"name": "f2", "type": {"type": "map", "values": "float"}},
        {"name": "f3", "type": "int"},
    ]);
    let expected = json!({"type": "record", "name": "streamdsl.Row", "fields": fields});
    assert_eq!(schema::<(jiff::Timestamp, Vec<u8>, BTreeMap<Text, f32>, u8)>(), expected);
}

#[test]
fn a_uuid_has_its_logical_type() {
    assert_eq!(schema::<uuid::Uuid>(), json!({"type": "string", "logicalType": "uuid"}));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Level {
    Low,
    High,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pair<T> {
    both: (T, T),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Event {
    Opened,
    Moved { to: Level, from: Option<Level> },
    Resized(Pair<u16>),
    Tagged(char, bool),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tree {
    price: Decimal,
    wait: Span,
    names: Pair<Text>,
    sizes: Pair<i8>,
    events: Vec<Option<Event>>,
    children: BTreeMap<String, Tree>,
}

#[test]
fn rows_of_any_shape_come_back_as_they_were() {
    let leaf = Tree {
        price: Decimal::ONE / Decimal::from(3),
        wait: Span::from_mins(-2),
        names: Pair { both: ("".into(), "ü".into()) },
        sizes: Pair { both: (-128, 127) },
        events: vec![
            None,
            Some(Event::Opened),
            Some(Event::Moved { to: Level::High, from: Some(Level::Low) }),
            Some(Event::Resized(Pair { both: (0, u16::MAX) })),
            Some(Event::Tagged('x', true)),
        ],
        children: BTreeMap::new(),
    };
    let trees = [Tree { children: [("only".into(), leaf.clone())].into(), ..leaf.clone() }, leaf];
    let folder = Folder::new();
    write(&trees, avro(folder.path("out")), USUAL).unwrap();
    assert_eq!(rows(|| avro::<Tree>(folder.path("out"))), trees);
}

#[test]
fn a_type_that_hides_its_shape_is_refused_before_the_file_is_touched() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Loose {
        extra: Value,
    }
    let folder = Folder::new();
    let old = folder.file("out", "old");
    let error = write(&[Loose { extra: json!(1) }], avro(&old), USUAL).unwrap_err();
    says(error, &["cannot derive", "field `extra`", "Give the sink a schema"]);
    assert_eq!(folder.contents(), [("out".into(), "old".into())]);

    #[derive(Deserialize)]
    #[expect(dead_code)]
    struct Flat {
        #[serde(flatten)]
        inner: Pair<u8>,
    }
    #[derive(Deserialize)]
    #[expect(dead_code)]
    struct Dashed {
        #[serde(rename = "a-b")]
        field: u8,
    }
    says(avro_schema::<Flat>().unwrap_err(), &["flattened"]);
    says(avro_schema::<Dashed>().unwrap_err(), &["\"a-b\" is not a name"]);
    says(avro_schema::<BTreeMap<u8, u8>>().unwrap_err(), &["keys"]);
    says(avro_schema::<Option<Option<u8>>>().unwrap_err(), &["both be null"]);
}
