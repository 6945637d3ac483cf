"""What messages and files share once they are columns: the limits, the check, time values, prefixes and ignored ids.

A source gets its columns into shape (`to_ids`, `to_seconds`), asks `find_bad` which edges to reject, leaves those out
(`Columns.without`) and hands the rest to `to_batch`:

>>> columns = Columns(to_ids([1, 2]), to_ids(["a", ""]))
>>> bad = find_bad(columns, Fields())
>>> bad
{1: 'the target id is empty'}
>>> to_batch(columns.without(list(bad)), Fields(source_prefix="user:"), records=2).source.to_pylist()
['user:1']
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from consumers.fields import Fields
from consumers.source import EdgeBatch, Reject

if TYPE_CHECKING:
    from consumers.source import Ids

MAX_ID_BYTES = 1024  # of UTF-8, with the prefix
MAX_WEIGHT = 1e30  # in size, so that no sum overflows

_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# A count of milli-, micro- or nanoseconds is known by landing between 1979 and 2286.
_EARLIEST, _LATEST = 3e8, 1e10


class Columns(NamedTuple):
    """Edges that have not been checked yet. Ids may hold nulls."""

    source: Ids
    target: Ids
    weight: np.ndarray | None = None  # float64, with 1 where it is missing
    time: np.ndarray | None = None  # float64 seconds, with NaN where it is missing

    def without(self, unwanted: Sequence[int] | np.ndarray) -> Columns:
        """All but the edges at these indexes, or under this mask."""
        if not len(unwanted):
            return self
        keep = np.ones(len(self.source), bool)
        keep[unwanted] = False
        return Columns(*(_filter(column, keep) for column in self))


def _filter(column: Any, keep: np.ndarray) -> Any:
    if column is None:
        return None
    return column[keep] if isinstance(column, np.ndarray) else column.filter(keep)


def to_ids(values: Any) -> Ids:
    """int64 if all values are integers that fit, else text. Takes Arrow integers or text, or a list of int/str/None."""
    if not isinstance(values, pa.Array):
        try:
            values = pa.array(values)
        except (pa.ArrowException, OverflowError):
            values = pa.array([None if value is None else str(value) for value in values], pa.string())
    if pa.types.is_integer(values.type) and not values.null_count:
        numbers = values.to_numpy()
        if numbers.dtype != np.uint64 or numbers.max(initial=0) < 2**63:
            return numbers.astype(np.int64, copy=False)
    return _text(values)


def _text(ids: Ids) -> pa.Array:
    ids = pa.array(ids) if isinstance(ids, np.ndarray) else ids
    return ids if ids.type in (pa.string(), pa.large_string()) else ids.cast(pa.string())


def to_seconds(values: Any) -> np.ndarray:
    """Seconds since 1970, and NaN for what is not a time. Takes numpy numbers, an Arrow array or a list.

    Numbers are seconds, or a finer unit where their size leaves no doubt. Text is a number or ISO 8601; with no
    zone it is UTC.

    >>> to_seconds([1.5, 1700000000000, "1970-01-02", None]).tolist()
    [1.5, 1700000000.0, 86400.0, nan]
    """
    if isinstance(values, np.ndarray):
        return _scaled(values.astype(np.float64, copy=False))
    if not isinstance(values, pa.Array):
        try:
            values = pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            return _mixed_seconds(values)
    kind = values.type
    if pa.types.is_date(kind):
        return to_seconds(values.cast(pa.timestamp("ms")))
    if pa.types.is_timestamp(kind):
        return _floats(values.cast(pa.int64())) / _TICKS_PER_SECOND[kind.unit]
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _scaled(_floats(values))
    if kind in (pa.string(), pa.large_string()):
        for target in (pa.float64(), pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
            try:
                values[:1].cast(target)  # a cast that fails on every value is slow
                return to_seconds(values.cast(target))
            except pa.ArrowInvalid:
                continue
    return _mixed_seconds(values.to_pylist())


def _floats(values: pa.Array) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _scaled(numbers: np.ndarray) -> np.ndarray:
    size = np.abs(numbers)
    if size.max(initial=0) < _LATEST:
        return numbers
    seconds = np.where(size < _LATEST, numbers, np.nan)
    for ticks in (1e3, 1e6, 1e9):
        np.divide(numbers, ticks, out=seconds, where=(numbers >= _EARLIEST * ticks) & (numbers < _LATEST * ticks))
    return seconds


def _mixed_seconds(values: Sequence[Any]) -> np.ndarray:
    numbers, moments = np.full((2, len(values)), np.nan)
    for index, value in enumerate(values):
        try:
            if isinstance(value, str):
                value = _number_or_moment(value.strip())
            if isinstance(value, datetime):
                moments[index] = value.replace(tzinfo=value.tzinfo or UTC).timestamp()
            elif isinstance(value, int | float) and not isinstance(value, bool):
                numbers[index] = value
        except (ValueError, OverflowError):
            continue
    return np.where(np.isnan(moments), _scaled(numbers), moments)


def _number_or_moment(text: str) -> float | datetime:
    try:
        return float(text)
    except ValueError:
        return datetime.fromisoformat(text.removesuffix(" UTC"))


def find_bad(columns: Columns, fields: Fields) -> dict[int, str]:
    """The index of each bad edge, in order, with what is wrong with it."""
    bad: dict[int, str] = {}
    for faults in (
        _id_faults(columns.source, "source", fields.source_prefix),
        _id_faults(columns.target, "target", fields.target_prefix),
        _weight_faults(columns.weight, fields.deletions),
        _time_faults(columns) if fields.timed else (),
    ):
        for index, reason in faults:
            bad.setdefault(index, reason)
    return dict(sorted(bad.items()))


def _id_faults(ids: Ids, end: str, prefix: str) -> Iterator[tuple[int, str]]:
    room = MAX_ID_BYTES - len(prefix.encode())
    if not len(ids) or (isinstance(ids, np.ndarray) and room >= len(str(-(2**63)))):
        return
    ids = _text(ids)
    offsets: Any = np.frombuffer(ids.buffers()[1], np.int32 if ids.type == pa.string() else np.int64)
    sizes = offsets[ids.offset + 1 : ids.offset + len(ids) + 1] - offsets[ids.offset : ids.offset + len(ids)]
    if not ids.null_count and sizes.min() > 0 and sizes.max() <= room:
        return
    missing = ids.is_null().to_numpy(zero_copy_only=False)
    for index in np.flatnonzero(missing | (sizes == 0) | (sizes > room)).tolist():
        fault = "missing" if missing[index] else f"longer than {MAX_ID_BYTES:,} bytes" if sizes[index] else "empty"
        yield index, f"the {end} id is {fault}"


def _weight_faults(weight: np.ndarray | None, deletions: bool) -> Iterator[tuple[int, str]]:
    least = -MAX_WEIGHT if deletions else 0.0
    if weight is None or (weight.min(initial=0) >= least and weight.max(initial=0) <= MAX_WEIGHT):
        return
    for index in np.flatnonzero(~((weight >= least) & (weight <= MAX_WEIGHT))).tolist():
        value = float(weight[index])
        if math.isnan(value):
            yield index, "the weight is NaN"
        elif math.isinf(value):
            yield index, "the weight is infinite"
        elif abs(value) > MAX_WEIGHT:
            yield index, f"the weight {value:g} is larger than {MAX_WEIGHT:g}"
        else:
            yield index, f"the weight {value:g} is negative"


def _time_faults(columns: Columns) -> Iterator[tuple[int, str]]:
    unknown = np.ones(len(columns.source), bool) if columns.time is None else ~np.isfinite(columns.time)
    for index in np.flatnonzero(unknown).tolist():
        yield index, "the time is missing, or is neither ISO 8601 nor a count from 1970"
    if columns.time is not None:
        for index in np.flatnonzero(columns.time >= _LATEST).tolist():
            yield index, "the time is past the year 2286"


def to_batch(columns: Columns, fields: Fields, records: int, rejects: Sequence[Reject] = ()) -> EdgeBatch:
    """A batch of good edges, with prefixes added and ignored ids left out."""
    prefixed = Columns(
        _prefixed(columns.source, fields.source_prefix),
        _prefixed(columns.target, fields.target_prefix),
        columns.weight,
        columns.time if fields.timed else None,
    )
    ignored = np.empty(0, np.intp)
    if fields.ignore:
        ignored = np.flatnonzero(_among(prefixed.source, fields.ignore) | _among(prefixed.target, fields.ignore))
    return EdgeBatch(*prefixed.without(ignored), records, rejects, len(ignored))


def _prefixed(ids: Ids, prefix: str) -> Ids:
    if not prefix:
        return ids
    return pc.binary_replace_slice(_text(ids), 0, 0, prefix)


def _among(ids: Ids, ignore: frozenset[str]) -> np.ndarray:
    integers, texts = _lookup_tables(ignore)
    if isinstance(ids, np.ndarray):
        return np.isin(ids, integers)
    return pc.is_in(ids, texts).to_numpy(zero_copy_only=False)


@lru_cache(maxsize=4)
def _lookup_tables(ignore: frozenset[str]) -> tuple[np.ndarray, pa.Array]:
    digits = [name for name in ignore if len(name) <= 20 and name.removeprefix("-").isdecimal()]
    integers = [int(name) for name in digits if str(int(name)) == name and -(2**63) <= int(name) < 2**63]
    return np.array(integers, np.int64), pa.array(list(ignore), pa.string())
