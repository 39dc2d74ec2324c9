//! Decimals, times and bytes, with a schema and without.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use streamdsl::Error;
use streamdsl::io::DebeziumMessages;
use streamdsl::prelude::*;

use crate::checkpoints::{Folder, at, ms};
use crate::support::{UNAVAILABLE, create, enveloped, fails};

#[derive(Debug, Deserialize)]
struct Row<T> {
    v: T,
}

fn event(value: &str) -> String {
    create(json!({"v": "VALUE"})).replace("\"VALUE\"", value)
}

fn decode<T: DeserializeOwned + 'static>(
    rows: DebeziumMessages<Row<T>>,
    event: &str,
) -> Result<T, Error> {
    Ok(rows.decode(event)?.unwrap().after.unwrap().v)
}

/// Reads the JSON `value` of a column that has this schema.
fn typed<T: DeserializeOwned + 'static>(schema: &Value, value: &str) -> Result<T, Error> {
    let mut column = schema.clone();
    column["field"] = json!("v");
    decode(DebeziumMessages::new().envelope(), &enveloped(&json!([column]), &event(value)))
}

fn bare<T: DeserializeOwned + 'static>(value: &str) -> Result<T, Error> {
    decode(DebeziumMessages::new(), &event(value))
}

fn declared<T: DeserializeOwned + 'static>(of: DebeziumType, value: &str) -> Result<T, Error> {
    decode(DebeziumMessages::new().column("v", of), &event(value))
}

fn decimal(scale: i32) -> Value {
    let name = "org.apache.kafka.connect.data.Decimal";
    json!({"type": "bytes", "name": name, "parameters": {"scale": scale.to_string()}})
}

fn named(name: &str) -> Value {
    json!({"type": "int64", "name": name})
}

fn time(name: &str) -> Value {
    named(&format!("io.debezium.time.{name}"))
}

#[test]
fn decimals_are_exact() {
    // The bytes are those of Python's `int.to_bytes`.
    for (scale, value, text) in [
        (2, r#""MDk=""#, "123.45"),
        (2, r#""z8c=""#, "-123.45"),
        (4, r#""/w==""#, "-0.0001"),
        (2, r#""AA==""#, "0.00"),
        (0, r#""AIA=""#, "128"),
        (0, r#""gA==""#, "-128"),
        (-3, r#""DA==""#, "12000"),
        (0, r#""gAAAAAAAAAAAAAAAAAAAAA==""#, "-170141183460469231731687303715884105728"),
        (2, r#""/wAAAAAAAAAAAAAAAAAAAAA=""#, "-3402823669209384634633746074317682114.56"),
        (2, "12345678901234567.89", "12345678901234567.89"),
        (0, "7", "7"),
    ] {
        assert_eq!(typed::<String>(&decimal(scale), value).unwrap(), text);
        assert_eq!(declared::<String>(DebeziumType::Decimal(scale), value).unwrap(), text);
        assert_eq!(typed::<f64>(&decimal(scale), value).unwrap(), text.parse::<f64>().unwrap());
        match Decimal::from_str_exact(text) {
            Ok(exact) => assert_eq!(typed::<Decimal>(&decimal(scale), value).unwrap(), exact),
            Err(_) => fails(typed::<Decimal>(&decimal(scale), value), &["more digits"]),
        }
    }
    assert_eq!(typed::<u64>(&decimal(0), r#""AP//////////""#).unwrap(), u64::MAX);
    assert_eq!(typed::<i8>(&decimal(2), r#""AMg=""#).unwrap(), 2);
    fails(typed::<i64>(&decimal(2), r#""MDk=""#), &["`v`", "123.45"]);
    fails(typed::<String>(&decimal(2), r#""1.5""#), &["base64"]);
    fails(typed::<String>(&decimal(i32::MAX), r#""AA==""#), &["over 1000 digits"]);
}

#[test]
fn decimals_that_need_no_schema() {
    let (exact, scaled) =
        (Decimal::new(1_234_567_890_123_456_789, 2), r#"{"scale":2,"value":"ESIQ9H3pgRU="}"#);
    for value in ["12345678901234567.89", r#""12345678901234567.89""#, scaled] {
        assert_eq!(bare::<Decimal>(value).unwrap(), exact);
        assert_eq!(bare::<String>(value).unwrap(), exact.to_string());
        assert_eq!(bare::<f64>(value).unwrap(), 12_345_678_901_234_568.0);
    }
    let variable = named("io.debezium.data.VariableScaleDecimal");
    assert_eq!(typed::<Value>(&variable, scaled).unwrap(), json!(exact.to_string()));
    let list = json!({"type": "array", "items": decimal(1)});
    assert_eq!(typed::<Vec<Option<f32>>>(&list, r#"["Dw==",null]"#).unwrap(), [Some(1.5), None]);
    assert_eq!(declared::<Vec<f32>>(DebeziumType::Decimal(1), r#"["Dw=="]"#).unwrap(), [1.5]);
}

#[test]
fn times_go_by_their_schema() {
    let connect = |name| named(&format!("org.apache.kafka.connect.data.{name}"));
    for (schema, value, millis) in [
        (time("Date"), "-1", -86_400_000),
        (connect("Date"), "2", 172_800_000),
        (time("Date"), "2.0", 172_800_000),
        (time("Date"), r#""2""#, 172_800_000),
        (time("Timestamp"), "1500", 1500),
        (connect("Timestamp"), "1500", 1500),
        (time("MicroTimestamp"), "-1", -1),
        (time("NanoTimestamp"), "1500999999", 1500),
        (time("ZonedTimestamp"), r#""1970-01-01T01:00:01.500999+01:00""#, 1500),
        (time("IsoDate"), r#""1970-01-02Z""#, 86_400_000),
        (time("IsoTimestamp"), r#""1970-01-01T00:00:01.5Z""#, 1500),
    ] {
        assert_eq!(typed::<Timestamp>(&schema, value).unwrap(), at(millis), "{schema}");
    }
    for (schema, value) in [
        (time("Time"), "3723500"),
        (connect("Time"), "3723500"),
        (time("MicroTime"), "3723500001"),
        (time("NanoTime"), "3723500000001"),
        (time("ZonedTime"), r#""01:02:03.5Z""#),
    ] {
        assert_eq!(
            typed::<TimeOfDay>(&schema, value).unwrap().to_string(),
            "01:02:03.5",
            "{schema}"
        );
    }
    assert_eq!(typed::<Span>(&time("MicroTime"), "-360000000000").unwrap(), ms(-360_000_000));
    assert_eq!(typed::<Span>(&time("MicroDuration"), "1500000").unwrap(), ms(1500));
    assert_eq!(typed::<Span>(&time("Interval"), r#""P0Y0M0DT1H0M1.5S""#).unwrap(), ms(3_601_500));

    let micros = time("MicroTimestamp");
    assert_eq!(typed::<i64>(&micros, "1000001").unwrap(), 1_000_001);
    assert_eq!(typed::<String>(&micros, "1000001").unwrap(), "1970-01-01T00:00:01.000001");
    assert_eq!(
        typed::<jiff::civil::Date>(&time("Date"), "1").unwrap(),
        jiff::civil::date(1970, 1, 2)
    );
    fails(typed::<Timestamp>(&time("MicroTime"), "1"), &["not a `Timestamp`"]);
    fails(typed::<Timestamp>(&micros, "1.5"), &["a whole count"]);
}

#[test]
fn without_a_schema_nothing_is_guessed() {
    fails(
        bare::<Timestamp>("1700000000000000"),
        &["Epoch::Micros", r#".column("v", DebeziumType::"#],
    );
    fails(bare::<TimeOfDay>("3723500"), &[".column("]);
    fails(bare::<Span>("1500000"), &[".column("]);
    fails(bare::<Decimal>(r#""MDk=""#), &["DebeziumType::Decimal("]);
    fails(bare::<f64>(r#""MDk=""#), &["DebeziumType::Decimal("]);
    fails(bare::<i64>(r#""MDk=""#), &["DebeziumType::Decimal("]);
    fails(bare::<f32>("1e39"), &["1e39"]);
    assert_eq!(declared::<Timestamp>(DebeziumType::Date, "1").unwrap(), at(86_400_000));
}

#[test]
fn a_sources_options_settle_what_is_open() {
    #[derive(Deserialize)]
    struct Times {
        count: Timestamp,
        local: Timestamp,
        zoned: Timestamp,
    }
    let row = json!({"count": 7_000_000, "local": 7_200_000, "zoned": "1970-01-01T00:00:09Z"});
    let (folder, mut times) = (Folder::new(), Vec::new());
    let input = debezium_json::<Times>(folder.write("in.json", create(row)))
        .epoch(Epoch::Micros)
        .time_zone("Europe/Berlin")
        .column("local", DebeziumType::Timestamp);
    let job = stream!({
        source(input)
            .filter_map(|event| event.after)
            .map(|row| [row.count, row.local, row.zoned])
            .collect(&mut times);
    });
    job.pin(false).run().unwrap();
    assert_eq!(times, [[7000, 3_600_000, 9000].map(at)]);
}

#[test]
fn bytes_booleans_and_the_rest() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum State {
        Open,
    }
    let bytes = json!({"type": "bytes"});
    assert_eq!(typed::<Vec<u8>>(&bytes, r#""AP8=""#).unwrap(), [0, 255]);
    assert_eq!(bare::<[u8; 2]>(r#""AP8=""#).unwrap(), [0, 255]);
    assert_eq!(typed::<String>(&bytes, r#""aGk=""#).unwrap(), "hi");
    fails(typed::<String>(&bytes, r#""AP8=""#), &["not UTF-8"]);
    fails(typed::<Vec<u8>>(&json!({"type": "string"}), r#""00ff""#), &["00ff"]);
    assert_eq!(bare::<[bool; 3]>("[true,0,1]").unwrap(), [true, false, true]);
    fails(bare::<[bool; 3]>("[true,0,1,1]"), &["too many"]);
    assert!(bare::<f64>(r#""NaN""#).unwrap().is_nan());
    assert_eq!(bare::<State>(r#""Open""#).unwrap(), State::Open);
    assert_eq!(
        bare::<BTreeMap<u8, u64>>(r#"{"1":18446744073709551615}"#).unwrap(),
        [(1, u64::MAX)].into()
    );
}

#[test]
fn no_form_of_the_placeholder_passes_for_data() {
    for placeholder in [
        json!(UNAVAILABLE),
        json!("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="),
        json!([UNAVAILABLE]),
        json!(UNAVAILABLE.as_bytes()),
        json!(Vec::from_iter(UNAVAILABLE.bytes().map(f64::from))),
        json!(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
        json!({ UNAVAILABLE: UNAVAILABLE }),
        json!(json!({ UNAVAILABLE: UNAVAILABLE }).to_string()),
    ] {
        fails(bare::<Option<Value>>(&placeholder.to_string()), &["`v`", "placeholder"]);
    }
    // A column that the row lacks does no harm.
    let other = create(json!({"v": 1, "text": UNAVAILABLE}));
    assert_eq!(decode::<i64>(DebeziumMessages::new(), &other).unwrap(), 1);
}
