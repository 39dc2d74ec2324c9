//! Avro, Protobuf and framed JSON, with a registry that each test starts on loopback.

mod avro;
mod peers;
mod protobuf;
mod registry;

use streamdsl::io::{IntoSink, IntoSource};
use streamdsl::prelude::*;
use streamdsl::{Error, Report};

use crate::cluster::Topic;
use crate::cluster::rdkafka::Message;
use crate::cluster::rdkafka::message::OwnedHeaders;
use crate::cluster::rdkafka::producer::{BaseProducer, BaseRecord, Producer};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Click {
    item: u32,
    user: Option<Text>,
}

/// The first version of `Click`, which has no `user`.
const CLICK: &str = r#"{"type":"record","name":"Click","fields":[{"name":"item","type":"int"}]}"#;

fn click(item: u32) -> Click {
    Click { item, user: None }
}

fn framed(id: u32, data: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], data].concat()
}

/// Writes messages to partition 0, each with the same key and headers.
fn send_with(
    topic: &Topic<'_>,
    key: Option<&[u8]>,
    headers: Option<OwnedHeaders>,
    values: &[Vec<u8>],
) {
    let producer: BaseProducer = topic.cluster.client(&[("enable.idempotence", "true")]);
    for value in values {
        let record = BaseRecord::to(&topic.name).partition(0).payload(value);
        producer
            .send(BaseRecord { key, headers: headers.clone(), ..record })
            .unwrap();
    }
    producer.flush(crate::cluster::PATIENCE).unwrap();
}

fn send(topic: &Topic<'_>, values: &[Vec<u8>]) {
    send_with(topic, None, None, values);
}

/// The key and the value of each message.
fn parts(topic: &Topic<'_>) -> Vec<[Option<Vec<u8>>; 2]> {
    let messages = topic.messages();
    messages
        .iter()
        .map(|its| [its.key(), its.payload()].map(|part| part.map(Vec::from)))
        .collect()
}

fn values(topic: &Topic<'_>) -> Vec<Vec<u8>> {
    parts(topic).into_iter().map(|[_, value]| value.unwrap()).collect()
}

fn read<S: IntoSource<Item: Send>>(input: S) -> Result<Vec<S::Item>, Error> {
    let mut rows = Vec::new();
    stream!({
        source(input).collect(&mut rows);
    })
    .pin(false)
    .run()?;
    Ok(rows)
}

fn write<T: Clone + Send + 'static>(rows: &[T], output: impl IntoSink<T>) -> Result<Report, Error> {
    stream!({
        source(rows.to_vec()).sink(output);
    })
    .pin(false)
    .run()
}

#[track_caller]
fn says<T: std::fmt::Debug>(outcome: Result<T, Error>, parts: &[&str]) -> String {
    let error = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    error
}
