//! A restored sink keeps each field in the column that the file has for it.

use std::path::PathBuf;

use serde_json::{Value, json};
use streamdsl::io::Csv;
use streamdsl::prelude::*;

use crate::stops::{Folder, Gate, assert_says};

#[derive(Serialize, Deserialize)]
struct Fix {
    lat: u32,
    lon: u32,
}

#[derive(Serialize, Deserialize)]
struct Swapped {
    lon: u32,
    lat: u32,
}

#[derive(Serialize, Deserialize)]
struct Renamed {
    lat: u32,
    height: u32,
}

fn fix(n: u32) -> Fix {
    Fix { lat: n, lon: 10 * n }
}

fn swapped(n: u32) -> Swapped {
    Swapped { lat: n, lon: 10 * n }
}

fn renamed(n: u32) -> Renamed {
    Renamed { lat: n, height: 10 * n }
}

fn job<T: Serialize + 'static>(gate: Gate, row: fn(u32) -> T, output: Csv<T>) -> Job<'static> {
    stream!({
        source(replayable(1..3u32))
            .inspect(move |_| gate.pass())
            .map(row)
            .sink(output);
    })
}

/// Writes the first row with one job and the second with another. Gives the file, or the error.
fn across<A: Serialize + 'static, B: Serialize + 'static>(
    (first_row, first_output): (fn(u32) -> A, fn(PathBuf) -> Csv<A>),
    (second_row, second_output): (fn(u32) -> B, fn(PathBuf) -> Csv<B>),
) -> Result<String, String> {
    let folder = Folder::new();
    folder.stop_after(1, |gate| job(gate, first_row, first_output(folder.path("out"))));
    let before = folder.read("out");
    match folder.finish(|gate| job(gate, second_row, second_output(folder.path("out")))) {
        Ok(_) => Ok(folder.read("out")),
        Err(error) => {
            assert_eq!(folder.read("out"), before);
            Err(error.to_string())
        }
    }
}

fn relabelled<T>(path: PathBuf) -> Csv<T> {
    csv(path).columns(["y", "x"])
}

fn with_header<T: for<'de> Deserialize<'de>>(path: PathBuf) -> Csv<T> {
    csv(path).header()
}

#[test]
fn reordered_fields_go_by_name_or_are_refused() {
    assert_eq!(across((fix, csv), (swapped, csv)).unwrap(), "1,10\n2,20\n");
    assert_eq!(across((fix, relabelled), (swapped, relabelled)).unwrap(), "y,x\n1,10\n2,20\n");
    let refusal = across((fix, with_header), (swapped, with_header)).unwrap_err();
    assert_says(refusal, "columns have changed");
}

#[test]
fn a_renamed_field_is_refused() {
    assert_says(across((fix, csv), (renamed, csv)).unwrap_err(), "\"height\" has no column");
    let refusal = across((fix, relabelled), (renamed, relabelled)).unwrap_err();
    assert_says(refusal, "\"height\" has no column");
}

#[test]
fn a_header_from_the_first_row_still_holds() {
    let first: fn(u32) -> Value = |n| json!({"id": n, "paid": 5});
    let fewer = across((first, with_header), (|_| json!({"paid": 6}), with_header));
    assert_eq!(fewer.unwrap(), "id,paid\n1,5\n,6\n");
    let other = across((first, with_header), (|n| json!({"id": n, "refund": 9}), with_header));
    assert_says(other.unwrap_err(), "\"refund\" has no column");
    assert_says(across((first, csv), (first, with_header)).unwrap_err(), "header");
}

#[test]
fn the_last_list_and_columns_not_yet_used_are_remembered() {
    let list: fn(u32) -> _ = |n| (n, vec![7; n as usize]);
    assert_eq!(across((list, csv), (list, csv)).unwrap(), "1,7\n2,7,7\n");
    let row: fn(u32) -> _ = |n| if n == 1 { json!({"y": n}) } else { json!({"x": n}) };
    assert_eq!(across((row, relabelled), (row, relabelled)).unwrap(), "y,x\n1,\n,2\n");
}

#[test]
fn another_dialect_is_refused() {
    let changed = |output| across((fix, csv), (fix, output)).unwrap_err();
    assert_says(changed(|path| csv(path).separator(';')), "separator");
    assert_says(changed(|path| csv(path).quoting(false)), "quoting");
    assert_says(changed(|path| csv(path).decimal_comma()), "decimal mark");
}
