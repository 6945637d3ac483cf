"""Checks a caller's edges, and turns whatever holds them into the arrays that kernels read."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hcd.errors import InputError
from hcd.kernels.graph import MAX_WEIGHT, frozen

MAX_ID_BYTES = 1024

_NO_INTEGERS = frozen(np.empty(0), np.int64)
_NO_TEXT = frozen(np.empty(0), np.uint8)


class IdColumn(NamedTuple):
    """Integers, or text in Arrow's layout. The arrays of the other kind are empty."""

    integers: np.ndarray  # int64
    offsets: np.ndarray  # int64: id i is text[offsets[i]:offsets[i + 1]]
    text: np.ndarray  # uint8

    @property
    def rows(self) -> int:
        return max(len(self.integers), len(self.offsets) - 1)


class Edges(NamedTuple):
    source: IdColumn
    target: IdColumn
    weight: np.ndarray | None
    time: np.ndarray | None


def checked_edges(source: Any, target: Any, weight: Any, time: Any, *, deletions: bool = False) -> Edges:
    """Raises InputError, naming the edge, unless every edge is good."""
    edges = Edges(
        id_column(source, "source"),
        id_column(target, "target"),
        None if weight is None else _numbers(weight, "weight", -MAX_WEIGHT if deletions else 0.0, MAX_WEIGHT),
        None if time is None else _numbers(_seconds(time), "time", -MAX_WEIGHT, MAX_WEIGHT),
    )
    for name, column in zip(Edges._fields[1:], edges[1:], strict=True):
        if column is not None:
            rows = column.rows if isinstance(column, IdColumn) else len(column)
            if rows != edges.source.rows:
                raise InputError(f"source has {edges.source.rows:,} values, but {name} has {rows:,}")
    return edges


def id_column(values: Any, name: str) -> IdColumn:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _ids_from_arrow(values, name)
    if getattr(getattr(values, "dtype", None), "storage", None) == "pyarrow":
        return _ids_from_arrow(pa.array(values), name)  # a pandas column that Arrow already holds
    values = _sequence(values, name)
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "i" or (values.dtype.kind == "u" and values.max(initial=0) < 2**63):
            return IdColumn(frozen(values, np.int64), _NO_INTEGERS, _NO_TEXT)
        values = values.tolist() if values.dtype.kind in "uOUT" else _for_error(values, name)
    return _ids_from_objects(values, name)


def _for_error(values: np.ndarray, name: str) -> list[Any]:
    """A column of a type that holds no ids. A missing value turns pandas' integers into floats, so that is named."""
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise _bad(int(np.isnan(values).argmax()), name, "is missing")
    return list(values[:1])


def _sequence(values: Any, name: str) -> np.ndarray | Sequence[Any]:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise _bad(int(np.ma.getmaskarray(values).argmax()), name, "is missing")
    if hasattr(values, "__array__"):
        values = np.asarray(values)
        if values.ndim != 1:
            raise InputError(f"{name} must have one value for each edge, but its shape is {values.shape}")
    elif not isinstance(values, Sequence) or isinstance(values, str | bytes | bytearray):
        raise InputError(f"{name} must be a list or an array with one value for each edge, not {type(values).__name__}")
    return values


def _ids_from_objects(values: Any, name: str) -> IdColumn:
    kinds = set(map(type, values))
    if kinds <= {int} and min(values, default=0) >= -(2**63) and max(values, default=0) < 2**63:
        return IdColumn(frozen(values, np.int64), _NO_INTEGERS, _NO_TEXT)
    if kinds != {str}:
        values = [_as_text(value, edge, name) for edge, value in enumerate(values)]
    try:
        return _ids_from_arrow(pa.array(values, pa.large_string()), name)
    except UnicodeEncodeError as error:
        raise _bad(values.index(error.object), name, "is not valid Unicode") from None


def _as_text(value: Any, edge: int, name: str) -> str:
    if isinstance(value, str):
        return value
    if not isinstance(value, int | np.integer) or isinstance(value, bool | np.timedelta64):
        raise _bad(edge, name, f"is {value!r:.80}, but an id is an integer or a string")
    if int(value).bit_length() > 4 * MAX_ID_BYTES:
        raise _bad(edge, name, f"is longer than {MAX_ID_BYTES:,} bytes")
    return str(int(value))


def _ids_from_arrow(values: Any, name: str) -> IdColumn:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if values.null_count:
        raise _bad(values.is_null().index(True).as_py(), name, "is missing")
    if pa.types.is_string_view(values.type) or (values.type == pa.string() and isinstance(values, pa.ChunkedArray)):
        values = values.cast(pa.large_string())
    if not len(values) or values.type not in (pa.string(), pa.large_string()):
        return id_column(np.asarray(values), name)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()

    _, offset_buffer, text_buffer = values.buffers()
    width = 4 if values.type == pa.string() else 8
    offsets = frozen(np.frombuffer(offset_buffer, f"i{width}", len(values) + 1, values.offset * width), np.int64)
    lengths = offsets[1:] - offsets[:-1]
    if lengths.min() < 1 or lengths.max() > MAX_ID_BYTES:
        edge = int(((lengths < 1) | (lengths > MAX_ID_BYTES)).argmax())
        raise _bad(edge, name, f"is longer than {MAX_ID_BYTES:,} bytes" if lengths[edge] else "is empty")
    return IdColumn(_NO_INTEGERS, offsets, frozen(np.frombuffer(text_buffer, np.uint8), np.uint8))


def _seconds(times: Any) -> Any:
    """Moments become seconds since 1970, and are UTC if they name no zone. Anything else is left as it is."""
    if getattr(getattr(times, "dtype", None), "tz", None):
        times = pa.array(times)  # numpy would make an object of each value of such a pandas column
    times = _sequence(times, "time")
    if isinstance(times, np.ndarray) and times.dtype.kind != "O":
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s") if times.dtype.kind == "M" else times
    return times if set(map(type, times)) <= {int, float} else [_second(time) for time in times]


def _second(time: Any) -> Any:
    if isinstance(time, datetime) and time == time:  # pandas' NaT is a datetime
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    if isinstance(time, np.datetime64) or type(time) is date:
        return _seconds(np.array([time], "datetime64[us]"))[0]
    return time


def _numbers(values: Any, name: str, least: float, most: float) -> np.ndarray:
    values = _sequence(values, name)
    rule = f"but must be a number from {least:g} to {most:g}"
    plain = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
    if not plain and not set(map(type, values)) <= {float}:
        for edge, value in enumerate(values):
            is_number = value.is_finite() if isinstance(value, Decimal) else isinstance(value, Real | np.bool_)
            if not is_number or not least <= value <= most:
                raise _bad(edge, name, f"is {value!r:.80}, {rule}")
    numbers = frozen(values, np.float64)
    if len(numbers) and not least <= numbers.min() <= numbers.max() <= most:
        edge = int(((numbers >= least) & (numbers <= most)).argmin())
        raise _bad(edge, name, f"is {numbers[edge]}, {rule}")
    return numbers


def _bad(edge: int, name: str, trouble: str) -> InputError:
    return InputError(f"edge {edge}: its {name} {trouble}")
