//! No value of a JSON record is lost, on the way in or out.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use streamdsl::prelude::*;

use crate::support::{Folder, USUAL, refused, rows, says, write, written};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sale {
    amount: Option<f32>,
    #[serde(default)]
    shop_id: u32,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Nested {
    sales: Vec<Sale>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Flattened {
    note: Option<String>,
    #[serde(flatten)]
    sale: Sale,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Sale(Sale),
    Visit { page: Option<String> },
    Batch { first: Sale },
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Sale(Sale),
    Number(u32),
}

#[derive(Debug, PartialEq, Deserialize)]
enum External {
    Refund { amount: Option<f32> },
}

#[track_caller]
fn good<T: DeserializeOwned + Debug + PartialEq + Send + 'static>(line: &str) -> T {
    let folder = Folder::new();
    rows(|| jsonl::<T>(folder.file("in", line))).pop().unwrap()
}

#[track_caller]
fn bad<T: DeserializeOwned + Debug + PartialEq + Send + 'static>(lines: &str, parts: &[&str]) {
    let (folder, count) = (Folder::new(), lines.lines().count());
    let place = format!("line {count}");
    let before = refused(|| jsonl::<T>(folder.file("in", lines)), &[parts, &[&place]].concat());
    assert_eq!(before.len(), count - 1);
}

#[test]
fn a_key_that_is_spelled_otherwise_is_an_error_wherever_the_struct_is() {
    for (entry, field) in [
        (r#""Amount":1"#, "`amount`"),
        (r#""AMOUNT":1"#, "`amount`"),
        (r#""\u0041mount":1"#, "`amount`"),
        (r#""@amount":1"#, "`amount`"),
        (r#""amount":1,"shopId":2"#, "`shop_id`"),
        (r#""Shop ID":2"#, "`shop_id`"),
    ] {
        let parts = ["is not spelled as", field, "serde(alias"];
        bad::<Sale>(&format!("{{{entry}}}"), &parts);
        bad::<Option<Box<Sale>>>(&format!("{{{entry}}}"), &parts);
        bad::<Nested>(&format!(r#"{{"sales":[{{}},{{{entry}}}]}}"#), &parts);
        bad::<BTreeMap<u8, Sale>>(&format!(r#"{{"1":{{{entry}}}}}"#), &parts);
        bad::<Flattened>(&format!(r#"{{"note":"a",{entry}}}"#), &parts);
        bad::<Untagged>(&format!("{{{entry}}}"), &parts[..2]);
        bad::<Tagged>(&format!(r#"{{"type":"Batch","first":{{{entry}}}}}"#), &parts);
        let visit = format!(r#"{{{entry},"type":"Visit"}}"#);
        bad::<Tagged>(&format!("{visit}\n{}", visit.replace("Visit", "Sale")), &parts);
    }
    bad::<External>(r#"{"Refund":{"Amount":1}}"#, &["is not spelled as"]);
}

#[test]
fn the_remedies_for_such_a_key_work() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Renamed {
        #[serde(alias = "Amount")]
        amount: Option<u8>,
        shop_id: Option<u8>,
        t: Option<u8>,
        #[serde(rename = "T")]
        other: Option<u8>,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Outer {
        #[serde(flatten)]
        inner: Renamed,
    }
    let line = r#"{"Amount":1,"shopId":2,"T":3,"more":4}"#;
    let expected = Renamed { amount: Some(1), shop_id: Some(2), t: None, other: Some(3) };
    assert_eq!(good::<Renamed>(line), expected);
    assert_eq!(good::<Outer>(line).inner, expected);
}

#[test]
fn other_keys_and_absent_ones_are_no_fault() {
    let sale = Sale { amount: Some(1.0), shop_id: 0 };
    let line = r#"{"Amount":7,"amount":1,"more":{"a":1,"a":2}}"#;
    assert_eq!(good::<Sale>(line), sale);
    assert_eq!(good::<Flattened>(r#"{"Amount":7,"amount":1,"more":{"a":1}}"#).sale, sale);
    assert_eq!(good::<Sale>("{}"), Sale::default());
    assert_eq!(good::<Nested>(r#"{"sales":[{"more":1}]}"#).sales, [Sale::default()]);

    #[derive(Debug, PartialEq, Deserialize)]
    struct KeepsAll {
        id: Option<u8>,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }
    assert_eq!(good::<KeepsAll>(r#"{"other":{"a":1}}"#).rest["other"], json!({ "a": 1 }));
    let any = json!({ "a": [1, -2, 0.5, 1e300, null, true, { "A": "é\n" }], "A": {} });
    assert_eq!(good::<Value>(&any.to_string()), any);
}

#[test]
fn a_record_in_which_no_field_matches_is_bad() {
    let line = r#"{"schema":1,"payload":{"amount":1}}"#;
    let parts = ["no key is a field", "\"payload\""];
    bad::<Sale>(line, &parts);
    bad::<Flattened>(line, &parts);
    bad::<Untagged>(line, &parts);

    #[derive(Debug, PartialEq, Deserialize)]
    struct Wrapper {
        payload: Sale,
    }
    assert_eq!(good::<Wrapper>(line).payload.amount, Some(1.0));
}

#[test]
fn a_key_that_comes_twice_is_bad() {
    let line = r#"{"amount":1,"b":2,"\u0061mount":3}"#;
    bad::<Sale>(line, &["duplicate field `amount`"]);
    bad::<Flattened>(line, &["amount"]);
    bad::<Value>(line, &["\"amount\" twice"]);
    bad::<BTreeMap<String, u8>>(line, &["\"amount\" twice"]);
    bad::<Vec<BTreeMap<u8, u8>>>(r#"[{"1":1},{"1":1,"1":2}]"#, &["\"1\" twice"]);
}

#[test]
fn a_number_beyond_its_type_is_bad() {
    for number in ["1e39", "-1e39", "1e999", &"9".repeat(40)] {
        let line = format!(r#"{{"type":"Sale","amount":{number}}}"#);
        bad::<Sale>(&line, &["out of range"]);
        bad::<Flattened>(&line, &["out of range"]);
        bad::<Tagged>(&line, &["out of range"]);
    }
    assert_eq!(good::<Flattened>(r#"{"amount":3e38,"more":1e39}"#).sale.amount, Some(3e38));
}

#[test]
fn an_error_quotes_no_field_but_the_one_at_fault() {
    let folder = Folder::new();
    for line in [
        r#"{"password":"hunter2","amount":}"#,
        r#"{"password":"hunter2","amount":"x"}"#,
        r#"{"password":"hunter2","amount":1"#,
        r#"{"password":"hunter2"}"#,
        r#""{\"password\":\"hunter2\"}""#,
        r#"password=hunter2"#,
    ] {
        let (_, error) = crate::support::read(|| jsonl::<Sale>(folder.file("in", line)));
        let error = error.unwrap();
        assert!(error.contains("line 1, column") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_float_that_json_cannot_hold_stops_the_sink() {
    let folder = Folder::new();
    let output = || folder.path("out");
    for number in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let sale = Sale { amount: Some(number), shop_id: 1 };
        let error = write(&[Sale::default(), sale.clone()], jsonl(output()), USUAL).unwrap_err();
        says(error, &["record 2", &format!("cannot be {number}"), "\"amount\"", "is_finite"]);
        let deep = (1, BTreeMap::from([("a", vec![sale])]));
        says(write(&[deep], jsonl(output()), USUAL).unwrap_err(), &["\"amount\""]);
        says(write(&[f64::from(number)], jsonl(output()), USUAL).unwrap_err(), &["cannot be"]);
    }
    let mended = [f64::NAN, 1.5].map(|x| x.is_finite().then_some(x));
    assert_eq!(written(&mended, |path| jsonl(path)), "null\n1.5\n");
}

#[test]
fn a_long_integer_keeps_its_digits_where_the_type_takes_text() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Mixed {
        exact: u128,
        float: f64,
        #[serde(flatten)]
        sale: Sale,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }

    let long = "123456789012345678901234";
    let line = format!(r#"["\"{long}",{long},-9223372036854775809,18446744073709551615,1e30]"#);
    let expected = json!([format!("\"{long}"), long, "-9223372036854775809", u64::MAX, 1e30]);
    assert_eq!(good::<Value>(&line), expected);

    let line = format!(r#"{{"exact":{long},"float":{long},"id":{long},"amount":{long}}}"#);
    let mixed = good::<Mixed>(&line);
    assert_eq!((mixed.exact.to_string(), mixed.float), (long.into(), long.parse().unwrap()));
    assert_eq!((mixed.sale.amount, &mixed.rest["id"]), (long.parse().ok(), &json!(long)));
}

#[test]
fn a_type_that_denies_unknown_fields_sees_them_on_every_line() {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        id: u32,
    }
    let line = |id| format!("{{\"id\":{id}{}}}\n", if id % 2 == 0 { "" } else { r#","other":0"# });
    let (file, mut ids) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    std::fs::write(&file, String::from_iter((0..40).map(line))).unwrap();
    let job = stream!({
        source(jsonl::<Strict>(&file).skip_bad_records())
            .map(|row| row.id)
            .collect(&mut ids);
    });
    assert_eq!(job.pin(false).run().unwrap().bad_records, 20);
    assert_eq!(ids, Vec::from_iter((0..40).step_by(2)));
}
