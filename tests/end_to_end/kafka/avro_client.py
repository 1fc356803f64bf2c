"""Writes and reads Avro with Confluent's own client, for the tests to check ours against.

usage: avro_client.py write|read BROKERS REGISTRY TOPIC [COUNT]
"""

import json
import sys
from datetime import date, datetime
from decimal import Decimal

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

PATIENCE_SECONDS = 120
PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}
PLACE = {"type": "record", "name": "Place", "fields": [{"name": "city", "type": "string"}]}

FIRST_FIELDS = [
    {"name": "id", "type": "int"},
    {"name": "buyer", "type": "string"},
    {"name": "price", "type": PRICE},
    {"name": "dropped", "type": {"type": "map", "values": "long"}},
]
FIRST = {"id": 1, "buyer": "Zoë", "price": Decimal("-1.28"), "dropped": {"b": 2, "a": 1}}

# One field is widened, one renamed, one dropped, and the others are new.
SECOND_FIELDS = [
    {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
    {"name": "id", "type": "long"},
    {"name": "customer", "aliases": ["buyer"], "type": ["null", "string"]},
    {"name": "price", "type": PRICE},
    {"name": "At", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "day", "type": {"type": "int", "logicalType": "date"}},
    {"name": "home", "type": PLACE},
    {"name": "stops", "type": {"type": "array", "items": ["null", "Place"]}},
    {"name": "photo", "type": "bytes"},
    {"name": "weight", "type": "float"},
    {"name": "gift", "type": "boolean"},
]
SECOND = {
    "state": "PAID",
    "id": 2**53 + 1,
    "customer": "Ada",
    "price": Decimal("1234567890123456789012345.67"),
    "At": datetime.fromisoformat("2024-01-31T08:00:00.250+00:00"),
    "day": date(1969, 12, 31),
    "home": {"city": "Oslo"},
    "stops": [{"city": "Bern"}, None],
    "photo": b"\xff\x00 longer than a view",
    "weight": 1.5,
    "gift": True,
}


def write(brokers, registry, context):
    producer = Producer({"bootstrap.servers": brokers})
    for fields, record in [(FIRST_FIELDS, FIRST), (SECOND_FIELDS, SECOND), (FIRST_FIELDS, FIRST)]:
        schema = json.dumps({"type": "record", "name": "Order", "namespace": "shop", "fields": fields})
        serialize = AvroSerializer(registry, schema, conf={"subject.name.strategy.type": "TOPIC"})
        producer.produce(context.topic, serialize(record, context), partition=0)
    assert producer.flush(PATIENCE_SECONDS) == 0


def read(brokers, registry, context, count):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "python", "enable.auto.commit": False})
    consumer.assign([TopicPartition(context.topic, 0, 0)])
    deserialize = AvroDeserializer(registry, conf={"subject.name.strategy.type": "TOPIC"})
    for _ in range(int(count)):
        record = deserialize(consumer.poll(PATIENCE_SECONDS).value(), context)
        print(json.dumps(record, default=lambda it: it.hex() if isinstance(it, bytes) else str(it)))


def main(action, brokers, url, topic, *rest):
    registry = SchemaRegistryClient({"url": url, "basic.auth.user.info": "ada:knows:this"})
    context = SerializationContext(topic, MessageField.VALUE)
    {"write": write, "read": read}[action](brokers, registry, context, *rest)


if __name__ == "__main__":
    main(*sys.argv[1:])
