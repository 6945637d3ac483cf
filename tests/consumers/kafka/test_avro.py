import random
import sys
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from consumers.fields import Fields
from consumers.kafka import source
from consumers.source import SourceError
from consumers.wire.avro import AvroReader
from consumers.wire.decoder import MessageDecoder
from consumers.wire.registry import Registry
from tests.support.parts import free_port
from tests.support.registry import SchemaRegistry, framed, record_schema

EDGE = record_schema("Edge", source="long", target="string", weight=["null", "double"])


@pytest.fixture
def registry():
    with closing(SchemaRegistry()) as server:
        yield server


@pytest.fixture
def topic(mock_kafka):
    return mock_kafka.topic()


def edge(schema_id, number):
    return framed(schema_id, EDGE, {"source": number, "target": "t", "weight": None})


def decoder_for(registry):
    return MessageDecoder("avro", Fields(), AvroReader(Registry(registry.url)).to_msgpack)


def test_nested_records_references_and_logical_types(registry, topic, read):
    party = record_schema("Party", id="string")
    amount = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    rest = {"payee": "Party", "amount": amount, "at": {"type": "long", "logicalType": "timestamp-millis"}}
    registry.add(party, subject="party")
    reference = {"name": "Party", "subject": "party", "version": 1}
    schema_id = registry.add(record_schema("Payment", payer="Party", **rest), references=[reference])
    at = datetime(2024, 1, 1, tzinfo=UTC)
    payment = {"payer": {"id": "ann"}, "payee": {"id": "bo"}, "amount": Decimal("12.50"), "at": at}
    topic.send([framed(schema_id, record_schema("Payment", payer=party, **rest), payment)] * 3)
    fields = Fields("payer.id", "payee.id", "amount", "at", timed=True)
    reading = read(topic, fields=fields, format="avro", schema_registry=registry.url)
    before = registry.requests
    assert reading.to_end().edges == [("ann", "bo", 12.5)] * 3
    assert reading.batches[0].time[0] == at.timestamp()
    assert registry.requests == before + 2


@pytest.mark.parametrize("outage", [503, 404, 401, 200, "hang up"])
def test_an_outage_is_trouble_and_rejects_nothing(registry, topic, read, outage, monkeypatch):
    monkeypatch.setattr(source, "_REGISTRY_RETRY_SECONDS", 0.02)
    first, second = registry.add(EDGE), registry.add(EDGE)
    topic.send([edge(first, 0), edge(second, 1), edge(first, 2)])
    reading = read(topic, format="avro", schema_registry=registry.url)
    registry.outage = outage
    reading.until(lambda: reading.trouble)
    assert registry.url in reading.trouble
    assert (reading.batches, reading.offsets) == ([], [0])
    registry.outage = None
    assert (reading.to_end().numbers, reading.rejects, reading.trouble) == ([0, 1, 2], [], None)


def test_credentials_are_used_and_never_shown(registry, topic, read):
    registry.auth = "ann:s3cret/"
    topic.send([edge(registry.add(EDGE), 5)])
    in_url = registry.url.replace("//", "//ann:s3cret%2F@")
    for given in (
        {"schema_registry": in_url},
        {"schema_registry": registry.url, "schema_registry_auth": registry.auth},
    ):
        assert read(topic, format="avro", **given).to_end().numbers == [5]
        assert "s3cret" not in repr(topic.settings(**given))
    for url, complaint in [
        (registry.url.replace("//", "//bo:s3cret@"), "Check --schema-registry-auth"),
        (f"http://ann:s3cret@127.0.0.1:{free_port()}", "cannot reach the schema registry"),
        ("ann:s3cret@127.0.0.1", "must be an http"),
    ]:
        with pytest.raises(SourceError, match=complaint) as refusal:
            read(topic, format="avro", schema_registry=url)
        assert "s3cret" not in str(refusal.value)


def test_what_is_missing_is_named(topic, read, monkeypatch):
    with pytest.raises(SourceError, match="needs --schema-registry"):
        read(topic, format="avro")
    monkeypatch.setitem(sys.modules, "fastavro", None)
    monkeypatch.delitem(sys.modules, "consumers.wire.avro")
    with pytest.raises(SourceError, match=r"\.\[avro\]"):
        read(topic, format="avro", schema_registry="http://127.0.0.1")


def test_bad_messages_and_schemas_with_no_limits(registry):
    good = edge(registry.add(EDGE), 1)
    endless = record_schema("Link", next=["null", "Link"])
    hollow = record_schema("Hollow", items={"type": "array", "items": record_schema("Nothing")})
    cases = {
        b"[1, 2]": "does not open with a zero",
        good[:-1]: "does not fit Avro schema 1",
        good + b"\0": "left over",
        good + bytes(2**20): "the limit is 1,048,576",
        edge(99, 1): "schema 99 is not in the registry",
        edge(registry.add("syntax", schemaType="PROTOBUF"), 1): "is PROTOBUF",
        edge(registry.add({"type": "unheard of"}), 1): "is not valid Avro",
        edge(registry.add(endless), 1)[:5] + b"\2" * 500_000: "contains itself",
        edge(registry.add(hollow), 1)[:5] + b"\xfe" * 8 + b"\1": "take no bytes",
    }
    columns, faults = decoder_for(registry).decode([*cases, None, good])
    assert columns.source.tolist() == [1]
    for fault, reason in zip(faults.values(), [*cases.values(), "tombstone"], strict=True):
        assert reason in fault.reason
    assert faults[0].hint == "--format json"


def test_random_bytes_under_a_schema_never_raise(registry):
    rng, schema = random.Random(3), {"type": "array", "items": EDGE}
    whole = framed(registry.add(schema), schema, [{"source": 1, "target": "ab", "weight": 0.5}] * 2)
    cuts = [rng.randrange(5, len(whole)) for _ in range(3000)]
    payloads = [whole[:cut] + rng.randbytes(1) + whole[cut + 1 :] for cut in cuts]
    columns, faults = decoder_for(registry).decode(payloads)
    assert 0 < len(faults) < len(payloads)
    assert columns.weight.min() >= 0
