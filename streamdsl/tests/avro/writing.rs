//! The bytes that a sink makes of a row, in a schema that it is given.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use streamdsl::prelude::*;

use crate::by_hand::{bytes, encode, encode_with, logical, long, record};
use crate::support::says;

#[derive(Clone, Serialize)]
struct Click {
    item: u64,
    user: &'static str,
}

const CLICK: Click = Click { item: 300, user: "ann" };

#[test]
fn values_are_written_as_the_specification_spells_them() {
    for number in [i64::MIN, -65, 0, 64, i64::MAX] {
        assert_eq!(encode(r#""long""#, number), Ok(long(number)));
    }
    assert_eq!(encode(r#""double""#, 2u8), Ok(2f64.to_le_bytes().into()));
    assert_eq!(encode(r#""bytes""#, vec![1u8, 0xff]), Ok(bytes([1, 0xff])));
    assert_eq!(encode(r#"{"type":"fixed","name":"F","size":2}"#, [1u8, 2]), Ok(vec![1, 2]));
    assert_eq!(encode(r#"{"type":"array","items":"long"}"#, vec![3, 27]), Ok(vec![4, 6, 0x36, 0]));
    assert_eq!(encode(r#"{"type":"array","items":"long"}"#, Vec::<u8>::new()), Ok(vec![0]));
    let map = encode(r#"{"type":"map","values":"boolean"}"#, BTreeMap::from([("k", true)]));
    assert_eq!(map, Ok([long(1), bytes("k"), vec![1, 0]].concat()));
    assert_eq!(encode(r#"{"type":"enum","name":"E","symbols":["a","b"]}"#, "b"), Ok(long(1)));
}

#[test]
fn a_union_takes_the_branch_that_suits_best() {
    let union = r#"["double","string","int","null","long"]"#;
    assert_eq!(encode(union, Some(1u64)), Ok([long(2), long(1)].concat()));
    assert_eq!(encode(union, 1u64 << 40), Ok([long(4), long(1 << 40)].concat()));
    assert_eq!(encode(union, None::<u8>), Ok(long(3)));
    says(encode(union, true).unwrap_err(), &["a boolean", "`double` or `string` or"]);
}

#[test]
fn fields_go_in_the_schemas_order_with_its_defaults() {
    let price =
        r#"{"type":"bytes","logicalType":"decimal","precision":4,"scale":2},"default":"\u00ff""#;
    let schema = record(&[
        ("user", r#""string""#),
        ("price", price),
        ("note", r#"["string","null"]"#),
        ("tags", r#"{"type":"array","items":"string"},"default":["new"]"#),
        ("item", r#""int""#),
    ]);
    let tags = [long(1), bytes("new"), long(0)].concat();
    let expected = [bytes("ann"), bytes([0xff]), long(1), tags, long(300)].concat();
    assert_eq!(encode(&schema, CLICK), Ok(expected.clone()));

    #[derive(Clone, Serialize)]
    struct Outer {
        #[serde(flatten)]
        click: Click,
    }
    assert_eq!(encode(&schema, Outer { click: CLICK }), Ok(expected));
}

#[test]
fn a_field_that_serde_skips_is_empty_and_not_the_default() {
    #[derive(Clone, Default, Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        count: Option<u8>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tags: Vec<u8>,
    }
    let tags = r#"{"type":"array","items":"int"},"default":[1]"#;
    let schema = record(&[("tags", tags), ("count", r#"["long","null"],"default":7"#)]);
    assert_eq!(encode(&schema, Sparse::default()), Ok([long(0), long(1)].concat()));
}

#[test]
fn a_row_that_does_not_fit_names_its_field() {
    let error = |fields: &[(&str, &str)]| encode(&record(fields), CLICK).unwrap_err();
    let (item, user) = (("item", r#""long""#), ("user", r#""string""#));
    says(error(&[item]), &["cannot write a row", "field `user`", "no such field"]);
    says(error(&[item, ("User", user.1)]), &["field `user`", r#"rename = "User""#]);
    says(error(&[item, user, ("at", item.1)]), &["field `at`", "no default"]);
    says(error(&[("item", user.1), user]), &["field `item`", "an integer", "`string`"]);
    says(encode(r#""int""#, 1u32 << 31).unwrap_err(), &["2147483648 is out of range"]);
    says(encode(r#""long""#, u64::MAX).unwrap_err(), &["out of range"]);
    says(encode(r#""bytes""#, vec![256]).unwrap_err(), &["256 is out of range"]);
    says(encode(r#"{"type":"fixed","name":"F","size":2}"#, "abc").unwrap_err(), &["3 bytes"]);
    says(encode(r#""float""#, 1e300).unwrap_err(), &["1e300 is out of range"]);
    says(encode(&logical("string", "uuid"), "nope").unwrap_err(), &["is not a `uuid`"]);
    says(encode("{", 1).unwrap_err(), &["cannot write to", "schema is not valid"]);
}

#[test]
fn a_time_is_written_in_the_schemas_unit() {
    let (time, midnight) = (Timestamp::from_millis(-1500), Timestamp::from_secs(-86_400));
    assert_eq!(encode(&logical("long", "timestamp-millis"), time), Ok(long(-1500)));
    assert_eq!(encode(&logical("long", "timestamp-nanos"), time), Ok(long(-1_500_000_000)));
    assert_eq!(encode(&logical("int", "date"), midnight), Ok(long(-1)));
    says(encode(&logical("int", "date"), time).unwrap_err(), &["not the start of a day"]);
    says(encode(&logical("long", "timestamp-micros"), Timestamp::MAX).unwrap_err(), &["range"]);
    assert_eq!(encode(&logical("long", "time-micros"), Span::from_secs(1)), Ok(long(1_000_000)));

    let local = logical("long", "local-timestamp-millis");
    assert_eq!(encode_with(&local, time, |sink| sink.time_zone("+01:00")), Ok(long(3_598_500)));
    says(encode(r#""long""#, time).unwrap_err(), &["`epoch(..)`"]);
    assert_eq!(
        encode_with(r#""long""#, midnight, |sink| sink.epoch(Epoch::Seconds)),
        Ok(long(-86_400))
    );
    assert_eq!(encode(r#""string""#, midnight), Ok(bytes("1969-12-31T00:00:00Z")));

    let instant = jiff::Timestamp::from_microsecond(1_000_001).unwrap();
    assert_eq!(encode(&logical("long", "timestamp-micros"), instant), Ok(long(1_000_001)));
    let never = encode(&logical("long", "timestamp-millis"), "9999-12-31T01:00:00+01:00");
    assert_eq!(never, Ok(long(253_402_214_400_000)));
    assert_eq!(encode(&logical("int", "date"), jiff::civil::date(1970, 1, 3)), Ok(long(2)));
}

#[test]
fn a_decimal_loses_no_digit_in_silence() {
    let schema = r#"{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}"#;
    assert_eq!(encode(schema, Decimal::new(-12_340, 3)), Ok(bytes([0xfb, 0x2e])));
    assert_eq!(encode(schema, 3), Ok(bytes([0x01, 0x2c])));
    assert_eq!(encode(schema, "1.28"), Ok(bytes([0, 0x80])));
    assert_eq!(encode(schema, "5e-2"), Ok(bytes([5])));
    assert_eq!(encode(schema, "-0.000"), Ok(bytes([0])));
    assert_eq!(encode(schema, 0.1 + 0.2), Ok(bytes([30])));
    says(encode(schema, Decimal::new(1, 3)).unwrap_err(), &["0.001", "too many places"]);
    says(encode(schema, 100).unwrap_err(), &["too many digits", "decimal(4, 2)"]);
    says(encode(schema, f64::NAN).unwrap_err(), &["is not a `decimal"]);
    let fixed = r#"{"type":"fixed","name":"D","size":3,"logicalType":"decimal","precision":4}"#;
    assert_eq!(encode(fixed, -2), Ok(vec![0xff, 0xff, 0xfe]));
}
