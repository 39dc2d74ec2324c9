//! A sink puts each value under its own name, or stops.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde_json::{Value, json};
use streamdsl::io::{Csv, IntoSink};
use streamdsl::prelude::*;

use crate::support::{Folder, SETTINGS, says, text, write, written};

/// Checks that the sink fails in every setting with all of `parts` in its message.
#[track_caller]
fn refuses<T: Clone + Send + 'static, S: IntoSink<T>>(
    rows: &[T],
    output: impl Fn(&Path) -> S,
    parts: &[&str],
) {
    for setting in SETTINGS {
        let folder = Folder::new();
        says(write(rows, output(&folder.path("out")), setting).unwrap_err(), parts);
    }
}

fn named<T>(names: &'static [&'static str]) -> impl Fn(&Path) -> Csv<T> {
    move |path| csv(path).columns(names.iter().copied())
}

#[test]
fn a_key_that_the_first_row_lacked_needs_its_column_named() {
    let rows = [json!({"id": 1, "paid": 5}), json!({"id": 2}), json!({"id": 3, "refund": 9})];
    let parts = ["record 3", "\"refund\" has no column", ".columns([..])"];
    refuses(&rows, |path| csv(path).header(), &parts);
    refuses(&rows, |path| csv(path), &parts);
    assert_eq!(written(&rows[..2], |path| csv(path).header()), "id,paid\n1,5\n2,\n");
    let all = written(&rows, named(&["refund", "id", "paid"]));
    assert_eq!(all, "refund,id,paid\n,1,5\n,2,\n9,3,\n");
    refuses(&rows, named(&["id", "refund"]), &["record 1", "\"paid\" has no column"]);
}

#[test]
fn the_error_is_at_the_first_row_with_a_value_to_lose() {
    let row = |note: Value| json!({"id": 1, "note": note});
    let rows = [json!({"id": 1}), row(Value::Null), row(Value::Null), row("x".into())];
    refuses(&rows, |path| csv(path).header(), &["record 4", "\"note\""]);
}

#[test]
fn hash_maps_give_the_same_bytes_in_any_order() {
    let row = |n: u32| HashMap::<_, _>::from_iter([10, 2, 33, 4].map(|key| (key, key * n)));
    let rows = Vec::from_iter((0..300).map(row));
    let lines = (0..300).map(|n| format!("{},{},{},{}\n", 2 * n, 4 * n, 10 * n, 33 * n));
    let lines = String::from_iter(lines);
    assert_eq!(written(&rows, |path| csv(path)), lines);
    assert_eq!(written(&rows, |path| csv(path).header()), format!("2,4,10,33\n{lines}"));
    refuses(&rows, named(&["a", "b", "c", "d"]), &["has no column"]);
}

#[test]
fn cells_keep_their_quotes_as_they_are_moved() {
    let row = |a: &str, b: &str| HashMap::from([("a", a.to_owned()), ("b", b.to_owned())]);
    let rows = [row("x,\"y\"\n", "z"), row("", ""), row("", " ")];
    let expected = "b,a\nz,\"x,\"\"y\"\"\n\"\n\"\",\n\" \",\n";
    assert_eq!(written(&rows, named(&["b", "a"])), expected);
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Notes {
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    second: Option<u8>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Flat {
    id: u8,
    #[serde(flatten)]
    notes: Notes,
    #[serde(flatten)]
    more: HashMap<String, u8>,
    all: bool,
}

#[test]
fn flattened_fields_keep_their_columns() {
    let row = |first, second| Flat {
        notes: Notes { first, second },
        more: HashMap::from([("y".into(), 8), ("x".into(), 7)]),
        ..Flat::default()
    };
    let rows = [row(Some(1), Some(2)), row(None, Some(2)), row(Some(1), None)];
    let expected = "id,first,second,x,y,all\n0,1,2,7,8,false\n0,,2,7,8,false\n0,1,,7,8,false\n";
    assert_eq!(written(&rows, |path| csv(path).header()), expected);
    refuses(&rows[1..], |path| csv(path).header(), &["record 2", "\"first\" has no column"]);
}

#[test]
fn variants_that_are_structs_go_by_name() {
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Paid { id: u8, paid: u8 },
        Refund { id: u8, refund: u8 },
    }
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Paid { id: u8, paid: u8 },
        Refund { refund: u8, id: u8 },
    }

    let rows = [Untagged::Paid { id: 1, paid: 5 }, Untagged::Refund { id: 2, refund: 9 }];
    refuses(&rows, |path| csv(path).header(), &["record 2", "\"refund\""]);
    refuses(&rows, |path| csv(path), &["record 2", "\"refund\""]);
    let keyed = rows.map(|row| ('k', row));
    let all = written(&keyed, named(&["key", "id", "paid", "refund"]));
    assert_eq!(all, "key,id,paid,refund\nk,1,5,\nk,2,,9\n");

    let rows = [Tagged::Paid { id: 1, paid: 5 }, Tagged::Refund { refund: 9, id: 2 }];
    refuses(&rows, |path| csv(path).header(), &["record 2", "\"refund\""]);
    let all = written(&rows, named(&["kind", "id", "paid", "refund"]));
    assert_eq!(all, "kind,id,paid,refund\nPaid,1,5,\nRefund,2,,9\n");
}

#[test]
fn a_variant_goes_by_position_only_at_the_end_of_a_row_with_no_header() {
    #[derive(Clone, Serialize, Deserialize)]
    enum Event {
        Open,
        Paid { amount: u8 },
        Refund { fee: u8, why: char },
    }

    let rows = [Event::Open, Event::Paid { amount: 5 }, Event::Refund { fee: 9, why: 'x' }];
    assert_eq!(written(&rows, |path| csv(path)), "Open\nPaid,5\nRefund,9,x\n");
    refuses(&rows, |path| csv(path).header(), &["record 2", "\"amount\" has no column"]);
    let all = written(&rows, named(&["event", "amount", "fee", "why"]));
    assert_eq!(all, "event,amount,fee,why\nOpen,,,\nPaid,5,,\nRefund,,9,x\n");
    let followed = [1, 0, 2].map(|at| (rows[at].clone(), 7));
    assert_eq!(written(&followed[..2], |path| csv(path)), "Paid,5,7\nOpen,,7\n");
    refuses(&followed, |path| csv(path), &["record 3", "fee"]);
}

#[test]
fn a_list_shifts_nothing() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Post {
        tags: Vec<char>,
        likes: u8,
    }

    let post = |tags: &str| Post { tags: tags.chars().collect(), likes: 7 };
    let rows = [post("ab"), post("a"), post(""), post("abc")];
    let fitting = written(&rows[..3], |path| csv(path).header());
    assert_eq!(fitting, "tags,column_2,likes\na,b,7\na,,7\n,,7\n");
    refuses(&rows, |path| csv(path).header(), &["record 4", "tags[2]", "end of the row"]);
    refuses(&rows, |path| csv(path), &["record 4", "tags[2]"]);
    refuses(&rows, named(&["tags", "likes"]), &["record 1", "tags[1]"]);
    assert_eq!(written(&[post(""), post("a")], |path| csv(path).header()), "tags,likes\n,7\na,7\n");
}

#[test]
fn the_last_list_takes_any_number_of_cells() {
    let rows = [(1, vec![]), (2, vec![5, 6, 7]), (3, vec![8])];
    let lines = "1\n2,5,6,7\n3,8\n";
    assert_eq!(written(&rows, |path| csv(path)), lines);
    assert_eq!(written(&rows, named(&["id", "a", "b"])), format!("id,a,b\n{lines}"));
    assert_eq!(written(&rows[1..], named(&["id", "all"])), "id,all\n2,5,6,7\n3,8\n");
}

#[test]
fn optional_tuples_of_the_same_width_do_not_trade_places() {
    let rows = [(Some((1, 2)), Some((3, 4))), (None, Some((3, 4))), (Some((1, 2)), None)];
    assert_eq!(written(&rows, |path| csv(path)), "1,2,3,4\n,,3,4\n1,2,,\n");
    refuses(&rows[1..], |path| csv(path), &["record 2", ".header()"]);
    let all = written(&rows[1..], |path| csv(path).header().columns(["a", "b", "c", "d"]));
    assert_eq!(all, "a,b,c,d\n,,3,4\n1,2,,\n");
}

#[derive(Clone, Serialize, Deserialize)]
struct Fix {
    lat: u8,
    lon: u8,
    t: u8,
}

const FIX: Fix = Fix { lat: 1, lon: 2, t: 3 };

#[test]
fn own_names_go_by_name_and_others_relabel() {
    assert_eq!(written(&[FIX], named(&["t", "lon", "lat"])), "t,lon,lat\n3,2,1\n");
    assert_eq!(written(&[FIX], named(&["Lon", "Lat", "time"])), "Lon,Lat,time\n2,1,3\n");
    assert_eq!(written(&[FIX], named(&["y", "x", "t"])), "y,x,t\n1,2,3\n");
    let twice = written(&[(FIX, FIX)], named(&["lat", "lon", "t", "lon", "lat", "t"]));
    assert_eq!(twice, "lat,lon,t,lon,lat,t\n1,2,3,2,1,3\n");
    let ordered = [BTreeMap::from([("a", 1), ("b", 2)])];
    assert_eq!(written(&ordered, named(&["x", "y"])), "x,y\n1,2\n");
}

#[test]
fn names_that_do_not_fit_are_refused() {
    let parts = ["\"lon\" is another field's", "the place of \"lat\""];
    refuses(&[FIX], named(&["lon", "x", "t"]), &parts);
    refuses(&[FIX], named(&["lat", "lon"]), &["no column for \"t\""]);
    refuses(&[(1, 2)], named(&["a", "b", "c"]), &["a row of 2 cells"]);
    refuses(&[(None::<(u8, u8)>, 5)], named(&["a", "b", "c"]), &["a row of 2 cells"]);

    let folder = Folder::new();
    let output = csv(folder.file("out", "old")).header().columns(["lon", "x", "t"]);
    says(write(&[FIX; 0], output, SETTINGS[0]).unwrap_err(), &parts);
    assert_eq!(text(folder.path("out")), "old");
}

#[test]
fn every_part_has_the_first_one_s_columns() {
    let rows = [json!({"a": 1, "b": 2}), json!({"b": 4}), json!({"a": 5})];
    for setting in SETTINGS {
        let folder = Folder::new();
        write(&rows, csv(folder.path("out")).header().roll_by_size(1), setting).unwrap();
        let texts = Vec::from_iter(folder.contents().into_iter().map(|(_, text)| text));
        assert_eq!(texts, ["a,b\n1,2\n", "a,b\n,4\n", "a,b\n5,\n"]);
    }
}

#[test]
fn tsv_is_written_as_it_is_read() {
    let rows = ["\"Heroes", "12\"", " a ", "\"Weird Al\" Yankovic", ""].map(|text| (1, text));
    let expected = String::from_iter(rows.map(|(_, text)| format!("1\t{text}\n")));
    assert_eq!(written(&rows, |path| tsv(path)), expected);
    for text in ["a\tb", "a\nb", "a\r"] {
        refuses(&[(1, "a"), (2, text)], |path| tsv(path), &["record 2", ".quoting(true)"]);
    }
    refuses(&[""], |path| tsv(path), &["one empty cell", ".quoting(true)"]);
    let rows = [(1, "\"Heroes\"")];
    refuses(&rows, |path| tsv(path), &[".quoting(false)", ".quoting(true)"]);
    assert_eq!(written(&rows, |path| tsv(path).quoting(false)), "1\t\"Heroes\"\n");
    assert_eq!(written(&rows, |path| tsv(path).quoting(true)), "1\t\"\"\"Heroes\"\"\"\n");
    assert_eq!(written(&[("=1", "a,b")], |path| tsv(path).guard_formulas()), "'=1\ta,b\n");
}

#[test]
fn a_null_takes_a_cell() {
    let lists = [json!([null, 2, 3]), json!([1, null, 3]), json!([1, 2, null]), json!([1, {}, 3])];
    let lines = ",2,3\n1,,3\n1,2,\n1,,3\n";
    assert_eq!(written(&lists, |path| csv(path)), lines);
    assert_eq!(written(&lists, named(&["a", "b", "c"])), format!("a,b,c\n{lines}"));
    assert_eq!(written(&lists[3..], named(&["a", "b", "c"])), "a,b,c\n1,,3\n");

    let maps = [json!({"a": null, "b": 1}), json!({"a": 5, "b": null})];
    assert_eq!(written(&maps, |path| csv(path).header()), "a,b\n,1\n5,\n");
    assert_eq!(written(&maps, named(&["x", "y"])), "x,y\n,1\n5,\n");
    let nested = [json!({"a": {"x": 1, "y": 2}, "b": 3}), json!({"a": null, "b": 4})];
    assert_eq!(written(&nested, |path| csv(path).header()), "x,y,b\n1,2,3\n,,4\n");
    assert_eq!(written(&[((), Value::Null, &(), Some(()), 1)], |path| csv(path)), ",,1\n");
}

#[test]
fn a_nested_field_goes_by_its_path() {
    let rows = [json!({"a": {"x": 1}, "b": {"x": 2}})];
    for names in [&["b.x", "a.x"], &["B_x", "A_x"], &["x", "a.x"], &["b", "a"]] {
        assert_eq!(written(&rows, named(names)), format!("{}\n2,1\n", names.join(",")));
    }
    let rows = [json!({"a": null}), json!({"b": {"x": 2}}), json!({"a": {"x": 1, "y": 3}})];
    assert_eq!(written(&rows, named(&["b.x", "a.y", "a.x"])), "b.x,a.y,a.x\n\"\",,\n2,,\n,3,1\n");

    #[derive(Clone, Serialize)]
    struct Trip {
        from: Option<(u8,)>,
        to: Option<BTreeMap<char, u8>>,
    }
    let trip = Trip { from: Some((1,)), to: Some(BTreeMap::from([('x', 2)])) };
    let rows = [Trip { from: None, to: None }, trip.clone()];
    assert_eq!(written(&rows, named(&["to.x", "from"])), "to.x,from\n\"\",\n2,1\n");
    assert_eq!(written(&[(7, trip)], named(&["key", "to.x", "from"])), "key,to.x,from\n7,2,1\n");
}

#[test]
fn a_map_is_not_told_to_relabel_its_keys() {
    let (folder, rows) = (Folder::new(), [json!({"a": 1, "b": 2})]);
    let error = write(&rows, named(&["a", "x"])(&folder.path("out")), SETTINGS[0]).unwrap_err();
    assert!(!error.to_string().contains("row's order"), "{error}");
    says(error, &["\"b\" has no column", "under their own names"]);
    assert_eq!(written(&rows, named(&["a", "x", "b"])), "a,x,b\n1,,2\n");
}
