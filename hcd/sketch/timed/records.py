"""Timed edges one at a time, for the few that must wait, and the way back to columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hcd.kernels.graph import frozen
from hcd.sketch.columns import Edges, IdColumn, id_column


class Record(NamedTuple):
    """Records sort by time, then by arrival."""

    time: float
    arrival: int
    source: int | str
    target: int | str
    weight: float


def times_of(edges: Edges) -> np.ndarray:
    assert edges.time is not None
    return edges.time


def record_of(edges: Edges, row: int, arrival: int) -> Record:
    weight = 1.0 if edges.weight is None else edges.weight.item(row)
    return Record(times_of(edges).item(row), arrival, _id(edges.source, row), _id(edges.target, row), weight)


def _id(column: IdColumn, row: int) -> int | str:
    if len(column.integers):
        return int(column.integers.item(row))
    return column.text[column.offsets[row] : column.offsets[row + 1]].tobytes().decode()


def edges_of(records: Sequence[Record]) -> Edges:
    time, _, source, target, weight = zip(*records, strict=True) if records else [()] * 5
    return Edges(id_column(source, "source"), id_column(target, "target"), _floats(weight), _floats(time))


def _floats(values: Any) -> np.ndarray:
    return frozen(values, np.float64)


def picked(edges: Edges, more: Sequence[Record], rows: np.ndarray) -> Edges:
    """Some rows of `edges` followed by `more`."""
    parts = [edges, edges_of(more)] if more else [edges]
    weights = [np.ones(part.source.rows) if part.weight is None else part.weight for part in parts]
    return Edges(
        _picked_ids([part.source for part in parts], rows),
        _picked_ids([part.target for part in parts], rows),
        _floats(np.concatenate(weights)[rows]),
        _floats(np.concatenate([times_of(part) for part in parts])[rows]),
    )


def _picked_ids(columns: list[IdColumn], rows: np.ndarray) -> IdColumn:
    if not any(len(column.text) for column in columns):
        return id_column(np.concatenate([column.integers for column in columns])[rows], "id")
    texts = [
        pa.LargeStringArray.from_buffers(column.rows, pa.py_buffer(column.offsets), pa.py_buffer(column.text))
        if len(column.text)
        else pa.array(column.integers).cast(pa.large_string())
        for column in columns
    ]
    return id_column(pa.concat_arrays(texts).take(rows), "id")


def as_json(records: Sequence[Record]) -> list[list[Any]]:
    """Ids become text, so that a state does not tell which kind of column they came in."""
    return [[time, arrival, str(source), str(target), weight] for time, arrival, source, target, weight in records]
