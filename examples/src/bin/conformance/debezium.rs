//! The changes that each of Debezium's messages gives, or its failure.

use serde_json::{Value, json};
use streamdsl::io::{DebeziumEvent, DebeziumMessages};
use streamdsl::prelude::*;

use crate::Result;
use crate::case::Case;
use crate::outcome::Outcome;

#[derive(Deserialize)]
struct Message {
    message: String,
}

#[derive(Deserialize)]
struct Stock {
    id: Option<i64>,
    name: Option<Text>,
    value: Option<i64>,
}

fn change_row(Change { kind, row }: Change<Stock>) -> Value {
    json!({ "kind": kind, "id": row.id, "name": row.name, "value": row.value })
}

pub fn json<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    let events = DebeziumMessages::new();
    let events = if case.param("schema_include")? { events.envelope() } else { events };
    Ok(stream!({
        source(case.input::<Message>()?)
            .flat_map(move |input| match events.decode(input.message) {
                Ok(event) => event
                    .into_iter()
                    .flat_map(DebeziumEvent::changes)
                    .map(change_row)
                    .collect(),
                Err(error) => vec![json!({ "error": error.to_string() })],
            })
            .for_each(|row| outcome.expected.push(row));
    }))
}
