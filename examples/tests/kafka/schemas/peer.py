"""The other side of `peers.rs`: writes and checks the same rows with fastavro and Confluent's client.

Usage: peer.py write-files|check-files FOLDER
       peer.py produce|check-topic FORMAT BROKERS REGISTRY TOPIC
"""

import json
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import fastavro
import grpc
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
SALE_SCHEMA = Path(__file__).with_name("sale.avsc").read_text(encoding="utf-8")
SALES: list[dict[str, Any]] = [
    {
        "id": UUID("fe7bc30b-4ce8-4c5e-b67c-2234a2d38e66"),
        "at": datetime(2024, 2, 29, 12, 0, 0, 250_000, UTC),
        "day": date(1969, 12, 31),
        "price": Decimal("-1234.50"),
        "state": "Paid",
        "note": "grüße",
        "lines": [{"sku": "a", "count": -3}, {"sku": "", "count": 2**31 - 1}],
        "weights": {"gross": 1.5},
        "raw": b"\x00\xff",
    },
    {
        "id": UUID(int=0),
        "at": datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC),
        "day": date(1970, 1, 1),
        "price": Decimal("1.28"),
        "state": "Open",
        "note": None,
        "lines": [],
        "weights": {},
        "raw": b"",
    },
]


def write_files(folder: str) -> None:
    for codec in CODECS:
        with Path(folder, f"{codec}.avro").open("wb") as file:
            fastavro.writer(file, json.loads(SALE_SCHEMA), SALES * 500, codec=codec)


def check_files(folder: str) -> None:
    for codec in CODECS:
        with Path(folder, f"{codec}.avro").open("rb") as file:
            reader = fastavro.reader(file)
            assert (reader.codec, list(reader)) == (codec, SALES * 500), codec
    with Path(folder, "derived.avro").open("rb") as file:
        as_text = [
            {**sale, "id": str(sale["id"]), "day": str(sale["day"]), "price": str(sale["price"])} for sale in SALES
        ]
        assert list(fastavro.reader(file)) == as_text


def codec_of(name: str, registry: str) -> tuple[list[Any], Any, Any]:
    """The rows of a format, its serializer and its deserializer."""
    client = SchemaRegistryClient({"url": registry})
    if name == "json":
        return (
            [{"item": 1, "user": "ann"}],
            JSONSerializer('{"title":"Click"}', client),
            JSONDeserializer(None, None, client),
        )
    if name == "protobuf":
        line = grpc.protos("shop.proto").Basket.Line
        return [line(sku="a", count=-3)], ProtobufSerializer(line, client), ProtobufDeserializer(line)
    options = {"schema.id.serializer": header_schema_id_serializer} if name == "avro-header" else {}
    return SALES, AvroSerializer(client, SALE_SCHEMA, conf=options), AvroDeserializer(client)


def produce(name: str, brokers: str, registry: str, topic: str) -> None:
    rows, serialize, _ = codec_of(name, registry)
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "enable.metrics.push": False})
    for row in rows:
        context = SerializationContext(topic, MessageField.VALUE, [])
        producer.produce(topic, serialize(row, context), headers=context.headers)
    assert producer.flush(60) == 0


def check_topic(name: str, brokers: str, registry: str, topic: str) -> None:
    rows, _, deserialize = codec_of(name, registry)
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "peer", "enable.metrics.push": False})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    context = SerializationContext(topic, MessageField.VALUE)
    found = [deserialize(message.value(), context) for message in consumer.consume(len(rows), 60)]
    assert found == rows, found


if __name__ == "__main__":
    commands: dict[str, Any] = {
        "write-files": write_files,
        "check-files": check_files,
        "produce": produce,
        "check-topic": check_topic,
    }
    commands[sys.argv[1]](*sys.argv[2:])
