"""The other side of `debezium.rs`: checks our events with fastavro and Confluent's client, and writes its own.

Usage: debezium_peer.py BROKERS REGISTRY TOPIC_TO_WRITE TOPIC_TO_CHECK FILE_TO_CHECK
"""

import json
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

OLD = {"id": 0, "price": Decimal("1.00"), "at": 1_500_000}
NEW = {**OLD, "price": Decimal("-2.50")}
EVENTS: list[dict[str, Any]] = [
    {"before": None, "after": OLD, "op": "c"},
    {"before": OLD, "after": NEW, "op": "u"},
    {"before": NEW, "after": None, "op": "d"},
]


def record(name: str, **fields: Any) -> dict[str, Any]:
    return {"type": "record", "name": name, "fields": [{"name": field, "type": of} for field, of in fields.items()]}


def check(brokers: str, registry: SchemaRegistryClient, topic: str, file: str) -> None:
    with Path(file).open("rb") as events:
        assert list(fastavro.reader(events)) == EVENTS
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "peer", "enable.metrics.push": False})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    messages, decode = consumer.consume(4, 60), AvroDeserializer(registry)
    keys = [decode(message.key(), SerializationContext(topic, MessageField.KEY)) for message in messages]
    values = [decode(message.value(), SerializationContext(topic, MessageField.VALUE)) for message in messages]
    assert (keys, values) == ([{"id": 0}] * 4, [*EVENTS, None]), (keys, values)


def produce(brokers: str, registry: SchemaRegistryClient, topic: str) -> None:
    """The same events with no `before`, so that only the message's key names the deleted row."""
    row = record(
        "Value",
        id="int",
        price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        at={"type": "long", "connect.name": "io.debezium.time.MicroTimestamp", "connect.version": 1},
    )
    envelope = record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    encode_key, encode = (AvroSerializer(registry, json.dumps(of)) for of in [record("Key", id="int"), envelope])
    key = encode_key({"id": 0}, SerializationContext(topic, MessageField.KEY))
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "enable.metrics.push": False})
    for event in EVENTS:
        producer.produce(topic, encode({**event, "before": None}, SerializationContext(topic, MessageField.VALUE)), key)
    producer.produce(topic, None, key)
    assert producer.flush(60) == 0


if __name__ == "__main__":
    address, url, theirs, ours, path = sys.argv[1:]
    check(address, SchemaRegistryClient({"url": url}), ours, path)
    produce(address, SchemaRegistryClient({"url": url}), theirs)
