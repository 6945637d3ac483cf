"""Parquet: only the chosen columns are read, a few pages at a time."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from consumers.edges import Columns, to_ids, to_seconds
from consumers.fields import Fields
from consumers.files.columns import choose
from consumers.files.limits import BATCH_ROWS, CHUNK_BYTES
from consumers.files.parsed import FileFault, Parsed, shown
from consumers.files.weights import WeightText

_TEXT_BATCH_ROWS = 8192  # of ids at their longest, 8 MiB a column


def is_parquet(head: bytes) -> bool:
    """An id may start with PAR1 too, but what follows in Parquet is not text."""
    return head.startswith(b"PAR1") and len(head) > 4 and head[4] < 32 and head[4] not in b"\t\r\n"


def _leaves(fields: Any, parents: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, (*parents, field.name))
        else:
            yield (*parents, field.name), field.type.value_type if pa.types.is_dictionary(field.type) else field.type


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


class Parquet:
    """Reads one file."""

    def __init__(self, file: BinaryIO, fields: Fields) -> None:
        self.fields = fields
        self._weights = WeightText()
        try:
            self._file = pq.ParquetFile(
                file,
                buffer_size=CHUNK_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # as nanoseconds, years past 2262 wrap around
            )
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise FileFault(f"the Parquet file is cut short or damaged ({str(error).strip()})") from error
        leaves = list(_leaves(self._file.schema_arrow))
        names = [".".join(path) for path, _ in leaves]
        self._paths: dict[str, tuple[str, ...]] = {}
        self._batch_rows = BATCH_ROWS
        for role, column in choose(names, fields)._asdict().items():
            if column is None:
                continue
            if column >= len(leaves):
                raise FileFault(f"--{role} is {column + 1}, but there are {len(leaves)} columns")
            self._paths[role], kind = leaves[column]
            other_use = pa.types.is_temporal(kind) if role == "time" else role != "weight" and kind == pa.uuid()
            if not (_is_text(kind) or _is_numeric(kind) or pa.types.is_null(kind) or other_use):
                raise FileFault(f"the column {shown(names[column])} holds {kind}; choose another with --{role}")
            if _is_text(kind):
                self._batch_rows = _TEXT_BATCH_ROWS
        self.rows: int = self._file.metadata.num_rows

    def parse(self) -> Iterator[Parsed]:
        names = list(dict.fromkeys(".".join(path) for path in self._paths.values()))
        done = 0
        try:
            for batch in self._file.iter_batches(self._batch_rows, columns=names, use_threads=False):
                yield self._rows_of(batch, done + 1)
                done += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise FileFault(f"this row or one soon after cannot be read ({str(error).strip()})", done + 1) from error

    def _rows_of(self, batch: pa.RecordBatch, first_row: int) -> Parsed:
        bad: dict[int, str] = {}
        values = {
            role: _plain(reduce(pc.struct_field, ([key] for key in path[1:]), batch.column(path[0])), role, bad)
            for role, path in self._paths.items()
        }
        weight = self._weight(values["weight"], bad) if "weight" in values else None
        time = to_seconds(values["time"]) if "time" in values else None
        columns = Columns(_ids(values["source"], "source", bad), _ids(values["target"], "target", bad), weight, time)

        def locate(index: int) -> tuple[int, bytes]:
            return first_row + index, ",".join(str(column[index]) for column in values.values()).encode()

        return Parsed(columns, bad, locate)

    def _weight(self, values: pa.Array, bad: dict[int, str]) -> np.ndarray:
        if _is_text(values.type):
            weight, unreadable = self._weights.read(values)
            bad.update(unreadable | bad)
            return weight
        return values.cast(pa.float64(), safe=False).fill_null(1.0).to_numpy()


def _plain(values: pa.Array, role: str, bad: dict[int, str]) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.type == pa.uuid():
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    return _text(values.cast(pa.large_binary()), role, bad) if _is_text(values.type) else values


def _text(values: pa.Array, role: str, bad: dict[int, str]) -> pa.Array:
    """Arrow checks UTF-8 when it makes text of bytes, but not when it reads a file."""
    with suppress(pa.ArrowInvalid):
        return values.cast(pa.large_string())
    texts = values.to_pylist()
    for index, value in enumerate(texts):
        try:
            texts[index] = value and value.decode()
        except UnicodeDecodeError:
            texts[index], bad[index] = value.decode(errors="backslashreplace"), f"the {role} is not UTF-8"
    return pa.array(texts, pa.large_string())


def _decimal_ids(values: pa.Array, end: str, bad: dict[int, str]) -> np.ndarray | pa.Array:
    """The integers that they are, whatever the column's scale."""
    with suppress(pa.ArrowInvalid):  # a fraction, or more than 64 bits
        return to_ids(values.cast(pa.int64()))
    numbers = values.to_pylist()
    for index, number in enumerate(numbers):
        if number is not None and number != int(number):
            bad[index] = f"the {end} id is {number}, not an exact integer or text"
    return to_ids([None if number is None else int(number) for number in numbers])


def _ids(values: pa.Array, end: str, bad: dict[int, str]) -> np.ndarray | pa.Array:
    if pa.types.is_decimal(values.type):
        return _decimal_ids(values, end, bad)
    if not pa.types.is_floating(values.type):
        return to_ids(values)
    # pandas turns integers into floats when one is missing. Large ones have lost digits by then.
    numbers = values.to_numpy(zero_copy_only=False)
    exact = (np.abs(numbers) < 2.0 ** (np.finfo(numbers.dtype).nmant + 1)) & (numbers == np.floor(numbers))
    for index in np.flatnonzero(~exact).tolist():
        fault = "missing" if np.isnan(numbers[index]) else f"{numbers[index]}, not an exact integer or text"
        bad[index] = f"the {end} id is {fault}"
    return np.where(exact, numbers, 0).astype(np.int64)
