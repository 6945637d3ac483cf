"""Avro in Schema Registry's framing, turned into msgpack so that one decoder finds the edges in every format."""

import io
import json
import time
from typing import Any

import fastavro
import msgspec

from consumers.source import SourceError
from consumers.wire.reasons import BadMessage, format_hint, too_large
from consumers.wire.registry import Registry, RegistryUnavailable

MAX_AVRO_BYTES = 2**20  # all of a message becomes Python objects, up to 200 times its size

_HEADER_BYTES = 5  # a zero, and the schema's id
_REFUSAL_SECONDS = 5  # a replica of the registry may learn of a schema late
_MOST_REFUSALS = 10_000


class AvroReader:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._schemas: dict[int, Any] = {}
        self._refusals: dict[int, tuple[float, str]] = {}  # until when, and why
        self._pack = msgspec.msgpack.Encoder(decimal_format="number").encode

    def to_msgpack(self, payload: bytes) -> bytes:
        """Raises BadMessage, or RegistryUnavailable if the message cannot be judged yet."""
        if len(payload) < _HEADER_BYTES or payload[0]:
            raise BadMessage("it does not open with a zero and a schema id, as Avro does", format_hint(payload))
        if len(payload) > MAX_AVRO_BYTES:
            raise too_large(payload, MAX_AVRO_BYTES)
        schema_id = int.from_bytes(payload[1:_HEADER_BYTES])
        schema = self._schemas.get(schema_id) or self._learn(schema_id)
        body = io.BytesIO(payload[_HEADER_BYTES:])
        try:
            packed = self._pack(fastavro.schemaless_reader(body, schema))
        except Exception as error:  # fastavro has no error type of its own for damaged data
            raise BadMessage(f"it does not fit Avro schema {schema_id} ({type(error).__name__})") from None
        if body.read(1):
            raise BadMessage(f"it does not fit Avro schema {schema_id} (bytes are left over)")
        return packed

    def _learn(self, schema_id: int) -> Any:
        until, reason = self._refusals.get(schema_id, (0.0, ""))
        if time.monotonic() >= until:
            try:
                self._schemas[schema_id] = schema = self._fetch(schema_id)
                return schema
            except BadMessage as bad:
                reason = f"schema {schema_id} {bad.fault.reason}"
            if len(self._refusals) >= _MOST_REFUSALS:
                self._refusals.clear()
            self._refusals[schema_id] = time.monotonic() + _REFUSAL_SECONDS, reason
        raise BadMessage(reason)

    def _fetch(self, schema_id: int) -> Any:
        entry = self._registry.by_id(schema_id)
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
                if (referred := self._registry.by_version(*key)) is None:
                    raise RegistryUnavailable(f"the schema registry lacks version {key[1]} of {key[0]}")
                self._parse(referred, named, done)
        return fastavro.parse_schema(json.loads(entry["schema"]), named)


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
