//! One table, and the jobs that read it.

use serde_json::{Value, json};
use streamdsl::builder::IntoTable;
use streamdsl::prelude::*;
use streamdsl::{Error, Report};

use crate::checkpoints::Folder;

pub const UNAVAILABLE: &str = "__debezium_unavailable_value";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub id: u32,
    pub name: Text,
    pub stock: Option<i64>,
}

pub fn part(id: u32, name: &str, stock: i64) -> Value {
    json!({"id": id, "name": name, "stock": stock})
}

pub fn event(op: &str, before: Value, after: Value) -> String {
    let source = json!({"ts_ms": 5000, "db": "shop", "schema": "public", "table": "parts"});
    json!({"before": before, "after": after, "source": source, "op": op, "ts_ms": 6000}).to_string()
}

pub fn create(row: Value) -> String {
    event("c", Value::Null, row)
}

/// An update as Postgres gives it by default, with no `before`.
pub fn upsert(row: Value) -> String {
    event("u", Value::Null, row)
}

pub fn delete(row: Value) -> String {
    event("d", row, Value::Null)
}

pub fn truncate() -> String {
    event("t", Value::Null, Value::Null)
}

/// `columns` is the `fields` of a row's schema.
pub fn enveloped(columns: &Value, event: &str) -> String {
    let row = |name| json!({"type": "struct", "optional": true, "fields": columns, "field": name});
    let schema = json!({"type": "struct", "fields": [row("before"), row("after")]});
    format!(r#"{{"schema":{schema},"payload":{event}}}"#)
}

impl Folder {
    pub fn events(&self, lines: &[String]) -> streamdsl::io::DebeziumJson<Part> {
        debezium_json(self.write("events.json", lines.join("\n")))
    }
}

pub fn line(Change { kind, row }: Change<Part>) -> String {
    let stock = row.stock.map_or("-".into(), |stock| stock.to_string());
    format!("{kind} {} {} {stock}", row.id, row.name)
}

pub fn read(input: impl IntoTable<Row = Part>) -> Result<(Vec<String>, Report), Error> {
    let mut lines = Vec::new();
    let job = stream!({
        table_source(input)
            .to_changelog_stream()
            .map(line)
            .collect(&mut lines);
    });
    let report = job.threads(2).pin(false).run()?;
    Ok((lines, report))
}

#[track_caller]
pub fn changes(input: impl IntoTable<Row = Part>) -> Vec<String> {
    read(input).unwrap().0
}

#[track_caller]
pub fn fails<T: std::fmt::Debug>(outcome: Result<T, Error>, parts: &[&str]) {
    let error = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
}
