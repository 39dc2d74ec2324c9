//! What a source makes of each of Avro's types.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde_json::{Value, json};
use streamdsl::prelude::*;

use crate::by_hand::{bytes, decode, decode_with, logical, long, record};
use crate::support::says;

#[test]
fn primitives_are_read_as_the_specification_spells_them() {
    assert_eq!(decode(r#""long""#, &[0x7f]), Ok(-64i64));
    assert_eq!(decode(r#""int""#, &[0x80, 0x01]), Ok(64u8));
    for number in [i64::MIN, -1, 0, 1 << 35, i64::MAX] {
        assert_eq!(decode(r#""long""#, &long(number)), Ok(number));
    }
    assert_eq!(decode(r#""string""#, b"\x06foo"), Ok(Text::from("foo")));
    assert_eq!(decode(r#"{"type":"boolean"}"#, &[1]), Ok(true));
    assert_eq!(decode(r#""float""#, &1.5f32.to_le_bytes()), Ok(1.5f64));
    assert_eq!(decode(r#""long""#, &long(7)), Ok(7f64));
    assert_eq!(decode(r#""bytes""#, &bytes([0xff, 0])), Ok(vec![0xffu8, 0]));
    assert_eq!(decode(r#""bytes""#, &bytes("é")), Ok(Text::from("é")));
    assert_eq!(decode(r#"{"type":"fixed","name":"F","size":2}"#, &[1, 2]), Ok([1u8, 2]));
}

#[test]
fn arrays_and_maps_may_come_in_blocks_with_sizes() {
    let array = [long(-2), long(2), long(3), long(27), long(1), long(5), long(0)].concat();
    assert_eq!(decode(r#"{"type":"array","items":"long"}"#, &array), Ok(vec![3, 27, 5]));
    let too_long = decode::<[u8; 2]>(r#"{"type":"array","items":"long"}"#, &array);
    says(too_long.unwrap_err(), &["more than 2 items"]);
    let map = [long(1), bytes("a"), long(4), long(0)].concat();
    let expected = BTreeMap::from([(String::from("a"), 4)]);
    assert_eq!(decode(r#"{"type":"map","values":"int"}"#, &map), Ok(expected));
}

#[derive(Debug, PartialEq, Deserialize)]
struct Click {
    item: u64,
    #[serde(alias = "who")]
    user: Text,
    referrer: Option<Text>,
    #[serde(default)]
    weight: u8,
}

#[test]
fn fields_are_matched_by_name() {
    let tags = r#"{"type":"map","values":{"type":"array","items":"double"}}"#;
    let schema = record(&[("who", r#""string""#), ("tags", tags), ("item", r#"["int","null"]"#)]);
    let tags = [long(1), bytes("k"), long(1), vec![0; 8], long(0), long(0)].concat();
    let value = [bytes("ann"), tags, long(0), long(7)].concat();
    let expected = Click { item: 7, user: "ann".into(), referrer: None, weight: 0 };
    assert_eq!(decode(&schema, &value), Ok(expected));
}

#[test]
fn a_misfit_names_its_field() {
    let error = |fields: &[(&str, &str)], value: &[Vec<u8>]| {
        decode::<Click>(&record(fields), &value.concat()).unwrap_err()
    };
    says(
        error(&[("item", r#""long""#)], &[long(1)]),
        &["record 1", "field `user`", "no such field"],
    );
    says(error(&[("item", r#""long""#)], &[long(-1)]), &["field `item`", "-1", "u64"]);
    says(error(&[("item", r#""string""#)], &[bytes("x")]), &["field `item`", r#"string "x""#]);
    says(
        error(&[("item", r#"["null","long"]"#)], &[long(0)]),
        &["field `item`", "null", "`Option`"],
    );
    says(error(&[("user", r#""string""#)], &[bytes([0xff])]), &["field `user`", "not UTF-8"]);
    says(error(&[("other", r#""long""#)], &[long(1)]), &["none of the struct's fields"]);

    let nested = record(&[("rows", r#"{"type":"array","items":{"type":"map","values":"long"}}"#)]);
    let value = [long(2), long(0), long(1), bytes("k"), long(300), long(0), long(0)].concat();
    let error = decode::<(Vec<BTreeMap<String, u8>>,)>(&nested, &value).unwrap_err();
    says(error, &[r#"field `rows[1]["k"]`"#, "300"]);
}

#[test]
fn an_option_does_not_hide_a_field_that_is_spelled_otherwise() {
    let schema =
        record(&[("item", r#""long""#), ("user", r#""string""#), ("Referrer", r#""string""#)]);
    let error = decode::<Click>(&schema, &[long(1), bytes("a"), bytes("b")].concat()).unwrap_err();
    says(error, &["field `referrer`", r#"#[serde(rename = "Referrer")]"#]);
}

#[test]
fn a_type_that_passes_over_errors_never_reads_the_wrong_bytes() {
    #[derive(Debug, PartialEq)]
    struct Lenient<T>(Option<T>);
    impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lenient<T> {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Ok(Self(T::deserialize(deserializer).ok()))
        }
    }
    let schema = record(&[("a", r#""long""#), ("b", r#""long""#)]);
    let value = [long(300), long(2)].concat();
    assert_eq!(decode(&schema, &value), Ok((Lenient::<u8>(None), 2)));
    assert_eq!(decode(&schema, &value), Ok((Lenient(Some(json!(300))), 2)));

    let schema = record(&[("a", r#"{"type":"array","items":"long"}"#), ("b", r#""long""#)]);
    let value = [2, 300, 1, 0, 2].map(long).concat();
    says(decode::<(Lenient<Vec<u8>>, u8)>(&schema, &value).unwrap_err(), &["passes over an error"]);
}

#[test]
fn each_unit_of_time_gives_the_same_timestamp() {
    let time = Timestamp::from_millis(-1500);
    for (name, count) in [("millis", -1500), ("micros", -1_499_001), ("nanos", -1_499_000_001)] {
        for kind in ["timestamp", "local-timestamp"] {
            let schema = logical("long", &format!("{kind}-{name}"));
            assert_eq!(decode(&schema, &long(count)), Ok(time), "{schema}");
            assert_eq!(decode(&schema, &long(count)), Ok(count), "{schema}");
        }
    }
    assert_eq!(decode(&logical("int", "date"), &long(2)), Ok(Timestamp::from_secs(2 * 86_400)));
    assert_eq!(decode(&logical("long", "time-micros"), &long(2_000_000)), Ok(Span::from_secs(2)));
}

#[test]
fn times_reach_other_crates_with_all_their_digits() {
    let instant = jiff::Timestamp::from_microsecond(1_000_001).unwrap();
    assert_eq!(decode(&logical("long", "timestamp-micros"), &long(1_000_001)), Ok(instant));
    assert_eq!(decode(&logical("int", "date"), &long(-1)), Ok(jiff::civil::date(1969, 12, 31)));
    let time = jiff::civil::time(0, 1, 1, 5_000_000);
    let local = decode::<jiff::Timestamp>(&logical("long", "local-timestamp-millis"), &long(0));
    says(local.unwrap_err(), &["the `local-timestamp-millis` 1970-01-01T00:00:00 does not suit"]);
    assert_eq!(decode(&logical("int", "time-millis"), &long(61_005)), Ok(time));
}

#[test]
fn the_time_options_cover_what_the_schema_leaves_open() {
    says(decode::<Timestamp>(r#""long""#, &long(1_700_000_000)).unwrap_err(), &["epoch"]);
    let seconds = decode_with(r#""long""#, &long(17), |source| source.epoch(Epoch::Seconds));
    assert_eq!(seconds, Ok(Timestamp::from_secs(17)));
    assert_eq!(decode(r#""string""#, &bytes("1970-01-01T00:00:05Z")), Ok(Timestamp::from_secs(5)));

    let in_berlin = |name| {
        decode_with(&logical("long", name), &long(0), |source| source.time_zone("Europe/Berlin"))
    };
    assert_eq!(in_berlin("local-timestamp-micros"), Ok(Timestamp::from_secs(-3600)));
    assert_eq!(in_berlin("timestamp-micros"), Ok(Timestamp::from_secs(0)));
}

#[test]
fn a_flattened_timestamp_keeps_its_unit() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Times {
        exact: Timestamp,
        plain: Timestamp,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Outer {
        #[serde(flatten)]
        times: Times,
    }
    let schema = record(&[("exact", &logical("long", "timestamp-micros")), ("plain", r#""long""#)]);
    let value = [long(3_000_000), long(4)].concat();
    let times = Times { exact: Timestamp::from_secs(3), plain: Timestamp::from_secs(4) };
    assert_eq!(
        decode_with(&schema, &value, |source| source.epoch(Epoch::Seconds)),
        Ok(Outer { times })
    );
}

#[test]
fn a_decimal_is_exact() {
    let schema = r#"{"type":"bytes","logicalType":"decimal","precision":50,"scale":2}"#;
    assert_eq!(decode(schema, &bytes([0xfb, 0x2e])), Ok(Decimal::new(-1234, 2)));
    assert_eq!(decode(schema, &bytes([0xfb])), Ok(String::from("-0.05")));
    assert_eq!(decode(schema, &bytes([0x04, 0xd2])), Ok(12.34));
    assert_eq!(decode(schema, &bytes([0x01, 0x2c])), Ok(3u32));
    says(decode::<u32>(schema, &bytes([0x04, 0xd2])).unwrap_err(), &["integer", "12.34"]);
    let two_to_the_128 = [&[1][..], &[0; 16]].concat();
    let expected = String::from("3402823669209384634633746074317682114.56");
    assert_eq!(decode(schema, &bytes(two_to_the_128)), Ok(expected));
}

#[test]
fn a_decimal_type_that_would_round_is_refused() {
    let read = |scale: u32, unscaled: i128| {
        let schema =
            format!(r#"{{"type":"bytes","logicalType":"decimal","precision":38,"scale":{scale}}}"#);
        decode::<Decimal>(&schema, &bytes(unscaled.to_be_bytes()))
    };
    assert_eq!(read(30, -15 * 10i128.pow(30)), Ok(Decimal::from(-15)));
    assert_eq!(read(0, 1 - (1 << 96)), Ok(Decimal::MIN));
    assert_eq!(read(30, 100), Ok(Decimal::new(1, 28)));
    for (scale, unscaled) in [(30, 1), (18, 10i128.pow(37) + 1), (1, -1 << 96)] {
        says(read(scale, unscaled).unwrap_err(), &["more digits than a `Decimal` holds"]);
    }
}

#[test]
fn uuids_and_durations_are_taken_apart() {
    let uuid = r#"{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}"#;
    let expected = String::from("00010203-0405-0607-0809-0a0b0c0d0e0f");
    assert_eq!(decode(uuid, &Vec::from_iter(0..16)), Ok(expected));
    let plain = r#"{"type":"fixed","name":"U","size":16}"#;
    assert_eq!(decode(plain, &[0xff; 16]), Ok(uuid::Uuid::max()));
    assert_eq!(
        decode(&logical("string", "uuid"), &bytes(uuid::Uuid::max().to_string())),
        Ok(uuid::Uuid::max())
    );
    let duration = r#"{"type":"fixed","name":"D","size":12,"logicalType":"duration"}"#;
    let value = [1u32, 15, 500].map(u32::to_le_bytes).concat();
    assert_eq!(decode(duration, &value), Ok(json!({"months": 1, "days": 15, "millis": 500})));
    assert_eq!(decode(duration, &value), Ok((1, 15, 500)));
}

#[test]
fn an_enum_takes_symbols_and_the_branches_of_a_union() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Suit {
        Hearts,
        #[serde(other)]
        Other,
    }
    let suits = r#"{"type":"enum","name":"Suit","symbols":["Clubs","Hearts"]}"#;
    assert_eq!(decode(suits, &long(1)), Ok(Suit::Hearts));
    assert_eq!(decode(suits, &long(0)), Ok(Suit::Other));
    assert_eq!(decode(suits, &long(0)), Ok(Text::from("Clubs")));
    let optional = [long(1), bytes("Hearts")].concat();
    assert_eq!(decode(r#"["null","string"]"#, &optional), Ok(Some(Suit::Hearts)));

    #[derive(Debug, PartialEq, Deserialize)]
    enum Any {
        Long(i64),
        String(String),
        R { x: u8 },
    }
    let union = format!(r#"["null","long","string",{},"boolean"]"#, record(&[("x", r#""int""#)]));
    let any =
        |branch, value: Vec<u8>| decode::<Option<Any>>(&union, &[long(branch), value].concat());
    assert_eq!(any(0, vec![]), Ok(None));
    assert_eq!(any(1, long(5)), Ok(Some(Any::Long(5))));
    assert_eq!(any(2, bytes("Long")), Ok(Some(Any::String("Long".into()))));
    assert_eq!(any(3, long(5)), Ok(Some(Any::R { x: 5 })));
    says(any(4, vec![1]).unwrap_err(), &["unknown variant `boolean`"]);
}

#[test]
fn names_are_found_in_their_namespaces() {
    let schema = r#"{"type":"record","name":"Node","namespace":"a","fields":[
        {"name":"tag","type":{"type":"fixed","name":"b.Node","size":1}},
        {"name":"again","type":"b.Node"},
        {"name":"next","type":["null","Node"]}]}"#;
    let value = [vec![1, 2], long(1), vec![3, 4], long(0)].concat();
    let inner = json!({"tag": [3], "again": [4], "next": null});
    assert_eq!(
        decode::<Value>(schema, &value),
        Ok(json!({"tag": [1], "again": [2], "next": inner}))
    );
    says(decode::<Value>(&record(&[("x", r#""Nope""#)]), &[]).unwrap_err(), &["`x`", "`Nope`"]);
}
