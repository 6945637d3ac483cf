"""From users' ids to the leaves of a tree. `7` and `"7"` are one vertex; `"007"` and `"7.0"` are others."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hcd.errors import InputError

_INTEGER = r"^(0|-?[1-9][0-9]{0,18})$"
_INT64 = np.iinfo(np.int64)


class VertexLookup:
    """Finds the position of ids in an Arrow array of int64 or text, or -1. Indexes are built on first use.

    >>> lookup = VertexLookup(pa.array([30, 7]))
    >>> lookup.leaf("7"), lookup.leaves([30, "7", "007"]).tolist()
    (1, [0, 1, -1])
    """

    def __init__(self, ids: pa.Array) -> None:
        self._ids = ids
        self._holds_integers = pa.types.is_integer(ids.type)

    def leaf(self, vertex: int | str) -> int:
        """One id, in microseconds."""
        text = _text(vertex)
        if not self._holds_integers:
            return self._leaf_of_text.get(text.encode(errors="surrogatepass"), -1)
        if not re.fullmatch(_INTEGER, text) or not _INT64.min <= int(text) <= _INT64.max:
            return -1
        return int(self._find_integers(np.array([int(text)]))[0])

    def leaves(self, vertices: Any) -> np.ndarray:
        """Many ids, as a list or a numpy, pandas or Arrow column, to int32."""
        column = id_column(vertices)
        if not len(column):
            return np.empty(0, np.int32)
        return self._find_in_integers(column) if self._holds_integers else self._find_in_text(column)

    def _find_in_integers(self, column: pa.Array) -> np.ndarray:
        import pyarrow.compute as pc

        if column.type == pa.int64():
            return self._find_integers(column.to_numpy())
        is_integer = pc.match_substring_regex(column, _INTEGER)
        # Nineteen digits may overflow int64, but not a decimal.
        numbers = pc.if_else(is_integer, column, "0").cast(pa.decimal128(19))
        limits = pa.array([_INT64.min, _INT64.max]).cast(numbers.type)
        fits = pc.and_(is_integer, pc.and_(pc.greater_equal(numbers, limits[0]), pc.less_equal(numbers, limits[1])))
        found = np.full(len(column), -1, np.int32)
        found[fits.to_numpy(zero_copy_only=False)] = self._find_integers(numbers.filter(fits).cast("int64").to_numpy())
        return found

    def _find_integers(self, numbers: np.ndarray) -> np.ndarray:
        if not len(self._ids):
            return np.full(len(numbers), -1, np.int32)
        ascending, leaves = self._sorted
        # Searches in ascending order share their paths, which makes up for the sort several times over.
        order = numbers.argsort()
        slot = np.empty(len(numbers), np.intp)
        slot[order] = ascending[:-1].searchsorted(numbers[order])
        return np.where(ascending[slot] == numbers, leaves[slot], np.int32(-1))

    def _find_in_text(self, column: pa.Array) -> np.ndarray:
        import pyarrow.compute as pc

        column = column.cast(self._ids.type)
        # Arrow hashes all the tree's ids at each call, which only a long column repays.
        if 16 * len(column) < len(self._ids):
            find = self._leaf_of_text.get
            return np.fromiter((find(text, -1) for text in _as_bytes(column)), np.int32, len(column))
        return pc.index_in(column, self._ids).fill_null(-1).to_numpy(zero_copy_only=False, writable=True)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        ids = self._ids.to_numpy()
        leaves = ids.argsort().astype(np.int32)
        return ids[leaves], leaves

    @cached_property
    def _leaf_of_text(self) -> dict[bytes, int]:
        return {text: leaf for leaf, text in enumerate(_as_bytes(self._ids))}


def _as_bytes(texts: pa.Array) -> np.ndarray:
    """One emoji would make a `str` take four bytes for each character."""
    return texts.view(pa.large_binary() if texts.type == pa.large_string() else pa.binary()).to_numpy(
        zero_copy_only=False
    )


def _text(vertex: object) -> str:
    if isinstance(vertex, bool) or not isinstance(vertex, int | str | np.integer):
        raise InputError(f"an id is an integer or a string, not {vertex!r}")
    return str(vertex)


def id_column(vertices: Any) -> pa.Array:
    """One array of int64 or of text, with no nulls."""
    if isinstance(vertices, str | bytes) or not hasattr(vertices, "__len__") or getattr(vertices, "ndim", 1) != 1:
        raise InputError(f"ids come as a list or a column, not as this {type(vertices).__name__}")
    column = vertices
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        try:
            column = pa.array(vertices)
        except (pa.ArrowException, OverflowError):  # integers among strings, or past int64
            column = pa.array([_text(vertex) for vertex in vertices])
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.null_count:
        raise InputError(f"the id at index {column.to_pylist().index(None)} is missing")
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        return column.cast(pa.int64())
    if len(column) and column.type not in (pa.uint64(), pa.string(), pa.large_string(), pa.string_view()):
        raise InputError(f"an id is an integer or a string, not {column[0].as_py()!r}")
    return column.cast(pa.large_string())
