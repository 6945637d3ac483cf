"""Avro in Schema Registry's framing, turned into msgpack so that one decoder finds the edges in every format."""

import io
import json
import math
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import fastavro
import msgspec
from fastavro.read import LOGICAL_READERS

from consumers.source import SourceError
from consumers.wire.reasons import BadMessage, too_large
from consumers.wire.registry import Registry

MAX_AVRO_BYTES = 2**20  # all of a message becomes Python objects, up to 200 times its size

_HEADER_BYTES = 5  # a zero, and the schema's id
_REFUSAL_SECONDS = 5  # a replica of the registry may learn of a schema late
_MOST_REFUSALS = 10_000
_LENIENT = ".lenient"  # after a logical type's name, so that other users of fastavro keep its own readers


def _read_leniently(read: Callable[..., Any], stored: Any, *schemas: Any) -> Any:
    """A value that its logical type cannot hold stays text, or becomes NaN: bad only in a field that is used."""
    try:
        value = read(stored, *schemas)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return stored if isinstance(stored, str) else math.nan
    whole = isinstance(value, Decimal) and -(2**63) <= value < 2**64 and value == int(value)  # as msgpack can hold
    return int(value) if whole else value


LOGICAL_READERS.update({name + _LENIENT: partial(_read_leniently, read) for name, read in LOGICAL_READERS.items()})


def _for_reading(node: dict[str, Any]) -> dict[str, Any]:
    """Defaults play no part under the writer's schema, and the registry accepts some that fastavro does not."""
    node.pop("default", None)
    if isinstance(node.get("logicalType"), str):
        node["logicalType"] += _LENIENT
    return node


class AvroReader:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._schemas: dict[tuple[int, str], Any] = {}  # by id and topic
        self._refusals: dict[tuple[int, str], tuple[float, str]] = {}  # until when, and why
        self._pack = msgspec.msgpack.Encoder(decimal_format="number").encode

    def to_msgpack(self, payload: bytes, topic: str = "") -> bytes:
        """Takes a framed message. Raises BadMessage, or RegistryUnavailable if the message cannot be judged yet."""
        if len(payload) > MAX_AVRO_BYTES:
            raise too_large(payload, MAX_AVRO_BYTES)
        schema_id = int.from_bytes(payload[1:_HEADER_BYTES])
        schema = self._schemas.get((schema_id, topic)) or self._learn(schema_id, topic)
        body = io.BytesIO(payload[_HEADER_BYTES:])
        try:
            message: Any = fastavro.schemaless_reader(body, schema)
            packed = self._pack(message["value"])
        except Exception as error:  # fastavro has no error type of its own for damaged data
            raise BadMessage(f"it does not fit Avro schema {schema_id} ({type(error).__name__})") from None
        if body.read(1):
            raise BadMessage(f"it does not fit Avro schema {schema_id} (bytes are left over)")
        return packed

    def _learn(self, schema_id: int, topic: str) -> Any:
        until, reason = self._refusals.get((schema_id, topic), (0.0, ""))
        if time.monotonic() >= until:
            try:
                self._schemas[schema_id, topic] = schema = self._fetch(schema_id, topic)
                return schema
            except BadMessage as bad:
                reason = f"schema {schema_id} {bad.fault.reason}"
            if len(self._refusals) >= _MOST_REFUSALS:
                self._refusals.clear()
            self._refusals[schema_id, topic] = time.monotonic() + _REFUSAL_SECONDS, reason
        raise BadMessage(reason)

    def _fetch(self, schema_id: int, topic: str) -> Any:
        entry = self._registry.by_id(schema_id, topic)
        if entry is None:
            raise BadMessage("is not in the registry")
        if entry.get("schemaType", "AVRO") != "AVRO":
            raise BadMessage(f"is {entry['schemaType']}, not Avro")
        named: dict[str, Any] = {}
        try:
            schema = self._parse(entry, named, set())
        except SourceError:
            raise
        except Exception as error:
            raise BadMessage(f"is not valid Avro ({error})") from None
        _takes_bytes(schema, named, {})
        return schema

    def _parse(self, entry: dict[str, Any], named: dict[str, Any], done: set[tuple[str, int]]) -> Any:
        for reference in entry.get("references") or ():
            if (key := (reference["subject"], reference["version"])) not in done:
                done.add(key)
                self._parse(self._registry.referred_to(reference, entry), named, done)
        # fastavro keeps the referenced types only with a record, so a union or an array gets one around it.
        value = {"name": "value", "type": json.loads(entry["schema"], object_hook=_for_reading)}
        return fastavro.parse_schema({"type": "record", "name": "_HcdMessage", "fields": [value]}, named)


def _takes_bytes(schema: Any, named: dict[str, Any], known: dict[str, bool | None]) -> bool:
    """Whether a value takes any bytes. Refuses schemas under which a few bytes could exhaust the stack or memory."""
    if isinstance(schema, str):
        return _takes_bytes(named[schema], named, known) if schema in named else schema != "null"
    if isinstance(schema, list):
        for branch in schema:
            _takes_bytes(branch, named, known)
        return True
    kind = schema["type"]
    if kind in ("record", "error"):
        name = schema["name"]
        if name not in known:
            known[name] = None
            known[name] = sum(_takes_bytes(field["type"], named, known) for field in schema["fields"]) > 0
        if known[name] is None:
            raise BadMessage(f"has a record that contains itself ({name}), and so no limit on nesting")
        return bool(known[name])
    if kind == "array" and not _takes_bytes(schema["items"], named, known):
        raise BadMessage("has an array of values that take no bytes, and so no limit on size")
    if kind == "map":
        _takes_bytes(schema["values"], named, known)
    return kind != "null" and schema.get("size") != 0
