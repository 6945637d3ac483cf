"""Edges to messages, in the smallest form that the decoder reads back."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from consumers.source import EdgeBatch

_PACKED_TYPES = {"source": "<i8", "target": "<i8", "weight": "<f8", "time": "<f8"}


def encode(batch: EdgeBatch, format: str = "msgpack", edges_per_message: int = 1) -> Iterator[bytes]:
    """Edges with times become records with a field "time".

    >>> list(encode(EdgeBatch(np.array([1, 2]), np.array([3, 4]), None, None, records=2), "json"))
    [b'[1,3]', b'[2,4]']
    """
    pack = (msgspec.json if format == "json" else msgspec.msgpack).Encoder().encode
    columns = {role: column for role in _PACKED_TYPES if (column := getattr(batch, role)) is not None}
    parts = (slice(start, start + edges_per_message) for start in range(0, len(batch.source), edges_per_message))
    if format == "msgpack" and edges_per_message > 1 and all(isinstance(c, np.ndarray) for c in columns.values()):
        packed = {role: np.ascontiguousarray(column, _PACKED_TYPES[role]) for role, column in columns.items()}
        return (pack({role: column[part].data for role, column in packed.items()}) for part in parts)
    edges: list[Any] = list(zip(*(column.tolist() for column in columns.values()), strict=True))
    if "time" in columns:
        edges = [dict(zip(columns, edge, strict=True)) for edge in edges]
    return map(pack, edges if edges_per_message == 1 else (edges[part] for part in parts))
