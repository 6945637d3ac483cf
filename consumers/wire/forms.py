"""The forms that a message can take, as types that msgspec decodes and checks in one pass.

Whatever its form, a decoded edge has the attributes `source`, `target`, `weight` and `time`. The last two may be None.
"""

import re
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from consumers.fields import Fields
from consumers.source import SourceError

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_EDGES_IN_ARRAY = 500_000  # each becomes a Python object, many times its size on the wire

ROLES = ("source", "target", "weight", "time")
UNREADABLE = (msgspec.DecodeError, RecursionError, TypeError, UnicodeError)  # TypeError is a tombstone's

_ID = int | str
_EDGE_TYPES = {"source": _ID, "target": _ID, "weight": float, "time": float | str | msgspec.msgpack.Ext}
_COLUMN_TYPES = dict.fromkeys(ROLES, memoryview)


class Syntax(NamedTuple):
    """A format's decoder, and how its first bytes tell the forms apart."""

    name: str
    decoder: Callable[[Any], Any]
    array: re.Pattern[bytes]
    record: re.Pattern[bytes]
    several: re.Pattern[bytes]  # an array that is empty, or opens with an array or a record


MSGPACK = Syntax(
    "msgpack",
    msgspec.msgpack.Decoder,
    array=re.compile(rb"[\x90-\x9f\xdc\xdd]"),
    record=re.compile(rb"[\x80-\x8f\xde\xdf]"),
    several=re.compile(rb"\x90|\xdc\0\0|\xdd\0{4}|(?:[\x91-\x9f]|\xdc..|\xdd....)[\x80-\x9f\xdc-\xdf]", re.DOTALL),
)
JSON = Syntax(
    "JSON",
    msgspec.json.Decoder,
    array=re.compile(rb"\s*+\["),
    record=re.compile(rb"\s*+\{"),
    several=re.compile(rb"\s*+\[\s*+[\[\]{]"),
)


def field_names(fields: Fields) -> dict[str, str]:
    """The name of the field that holds each role, for the roles that are read."""
    names = {"source": fields.source or "source", "target": fields.target or "target"}
    if fields.weight != "none":
        names["weight"] = fields.weight or "weight"
    if fields.timed and fields.time:
        names["time"] = fields.time
    for role, name in names.items():
        if set(name) & set('"\\') or not name.isprintable():
            raise SourceError(f"--{role} {name!r}: a field's name cannot hold quotes, backslashes or control codes")
        for other, other_name in names.items():
            if other != role and f"{other_name}.".startswith(f"{name}."):
                raise SourceError(f"--{role} {name} and --{other} {other_name} name the same field")
    return names


def array_form(names: Mapping[str, str]) -> type:
    """`[u, v]` or `[u, v, w]`."""
    ends: list[Any] = [("source", _ID), ("target", _ID)]
    weighted = "weight" in names
    third = ("weight", float | None, None) if weighted else ("unread", msgspec.Raw, None)
    absent = dict.fromkeys(["time"] if weighted else ["weight", "time"])
    return msgspec.defstruct(
        "Array", [*ends, third], namespace=absent, array_like=True, forbid_unknown_fields=True, gc=False
    )


def record_form(names: Mapping[str, str]) -> type:
    """A record of one edge. Fields that are not named are skipped."""
    return _record(names, _EDGE_TYPES)


def columns_form(names: Mapping[str, str]) -> type:
    """A record of packed columns."""
    return _record(names, _COLUMN_TYPES)


def _record(names: Mapping[str, str], types: Mapping[str, Any]) -> type:
    # "a.b" is looked for under that very key, as some loggers write it, and else as b inside a.
    paths = {role: name.split(".") for role, name in names.items() if "." in name}
    members = _inner_records(paths, types)
    for role, name in names.items():
        if role in paths or role == "weight":
            members.append((role, types[role] | None, msgspec.field(default=None, name=name)))
        else:
            members.append((role, types[role], msgspec.field(name=name)))
    namespace: dict[str, Any] = {role: None for role in ROLES if role not in names}
    if paths:
        namespace["__post_init__"] = _lift(paths)
    return msgspec.defstruct("Record", members, namespace=namespace, kw_only=True, gc=False)


def _attribute(key: str) -> str:
    return f"key_{key.encode().hex()}"


def _inner_records(paths: Mapping[str, list[str]], types: Mapping[str, Any]) -> list[Any]:
    members = []
    for key in dict.fromkeys(path[0] for path in paths.values()):
        below = {role: path[1:] for role, path in paths.items() if path[0] == key}
        role, rest = next(iter(below.items()))
        kind = msgspec.defstruct("Inner", _inner_records(below, types), gc=False) if rest else types[role]
        members.append((_attribute(key), kind | None, msgspec.field(default=None, name=key)))
    return members


def _lift(paths: Mapping[str, list[str]]) -> Callable[[Any], None]:
    reaches = [(role, attrgetter(".".join(map(_attribute, path)))) for role, path in paths.items()]

    def copy_inner_values_to_the_top(record: Any) -> None:
        for role, reach in reaches:
            if getattr(record, role) is None:
                try:
                    value = reach(record)
                except AttributeError:
                    value = None
                if value is None and role != "weight":
                    raise ValueError(f"Object missing required field `{'.'.join(paths[role])}`")
                setattr(record, role, value)

    return copy_inner_values_to_the_top
