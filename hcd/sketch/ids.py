"""Numbers the users' ids in their order of arrival, source before target."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from hcd.errors import HcdError
from hcd.kernels.graph import MAX_VERTICES
from hcd.kernels.hash_index import HashIndex, after, guess, hash_of, home, index_of, occupy, search
from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.prefetch import prefetch
from hcd.sketch.arrays import owned, resized
from hcd.sketch.columns import MAX_ID_BYTES, IdColumn

_BLOCK = 256  # ids whose cache misses overlap
_PENDING = np.dtype([("key", "i8"), ("hashed", "u8"), ("start", "i8"), ("length", "i8")])  # an integer has length 0


class _Table(NamedTuple):
    keys: np.ndarray  # int64: an integer id itself, or the hash of a text id
    offsets: np.ndarray  # int64: vertex v's text is text[offsets[v]:offsets[v + 1]], and empty for an integer
    text: np.ndarray  # uint8


class VertexIds:
    """Text that is the usual spelling of an int64 is that integer: 7 and "7" are one vertex, and "07" another."""

    def __init__(self) -> None:
        self.count = 0
        self._table = _Table(np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros(0, np.uint8))
        self._index: HashIndex | None = None  # made when first needed: a reader of a checkpoint never does
        self._pending = np.zeros(_BLOCK, _PENDING)

    @property
    def keys(self) -> np.ndarray:
        """An int64 for each vertex that depends on its id alone."""
        return self._table.keys[: self.count]

    @property
    def text_bytes(self) -> int:
        count = self.count  # read first, since another thread may be growing the table
        return int(self._table.offsets[count])

    @property
    def nbytes(self) -> int:
        index = self._index
        return sum(array.nbytes for array in self._table) + (index.slots.nbytes if index else 0)

    def number(self, source: IdColumn, target: IdColumn, start: int, stop: int) -> np.ndarray:
        """The vertex numbers of edges `start` to `stop`, an int32 row of two for each. New ids get the next numbers."""
        ends = np.empty((stop - start, 2), np.int32)
        done = 0
        while True:
            if self._index is None:
                self._index = index_of(self._table.keys, self.count)
            done, self.count = _number(
                self._table, self._index, self.count, source, target, start, ends.reshape(-1), done, self._pending
            )
            if done == ends.size:
                return ends
            self._grow()

    def _grow(self) -> None:
        keys, offsets, text = self._table
        if self.count == len(keys):
            if self.count == MAX_VERTICES:
                raise HcdError(f"a sketch holds at most {MAX_VERTICES:,} vertices")
            self._index = None
            capacity = min(max(2 * self.count, 64), MAX_VERTICES)
            keys, offsets = resized(keys, self.count, capacity), resized(offsets, self.count + 1, capacity + 1)
        else:
            text = resized(text, self.text_bytes, 2 * len(text) + MAX_ID_BYTES)
        self._table = _Table(keys, offsets, text)

    def to_arrow(self, vertices: np.ndarray | None = None) -> pa.Array:
        """The ids of some vertices or of all, as a copy: int64 if every id so far is an integer, else large_string."""
        integers = pa.array(self.keys.copy() if vertices is None else self.keys[vertices])
        if not self.text_bytes:
            return integers
        import pyarrow.compute as pc

        offsets, text = pa.py_buffer(self._table.offsets), pa.py_buffer(self._table.text)
        names = pa.LargeStringArray.from_buffers(self.count, offsets, text)
        if vertices is not None:
            names = names.take(vertices)
        is_text = pc.not_equal(pc.binary_length(names), 0)
        # Arrow may hand `names` back as it is. That is safe, since the table only ever appends.
        return pc.if_else(is_text, names, pc.if_else(is_text, None, integers).cast(pa.large_string()))

    def state(self) -> dict[str, Any]:
        lengths = np.diff(self._table.offsets[: self.count + 1 if self.text_bytes else 1]).astype(np.uint16)
        return {
            "id_keys": self.keys.copy(),
            "id_lengths": lengths,
            "id_text": self._table.text[: self.text_bytes].copy(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        ids = cls()
        ids.count = len(state["id_keys"])
        offsets = np.zeros(ids.count + 1, np.int64)
        np.cumsum(state["id_lengths"], out=offsets[1 : len(state["id_lengths"]) + 1], dtype=np.int64)
        ids._table = _Table(owned(state["id_keys"]), offsets, owned(state["id_text"]))
        return ids


@inlined
def _parse_integer(text: np.ndarray, start: int, stop: int) -> tuple[bool, int]:
    """Whether the text is exactly how Python prints an int64, and its value."""
    negative = text[start] == 45  # "-"
    first = start + negative
    if not 1 <= stop - first <= 19 or (text[first] == 48 and stop - start > 1):  # a leading "0"
        return False, 0
    size = np.uint64(0)
    for position in range(first, stop):
        if not 48 <= text[position] <= 57:
            return False, 0
        size = size * np.uint64(10) + np.uint64(text[position] - 48)
    if size > np.uint64(2**63 - 1) + np.uint64(negative):
        return False, 0
    return True, -np.int64(size) if negative else np.int64(size)  # type: ignore[return-value]


@inlined
def _hash_text(text: np.ndarray, start: int, stop: int) -> np.int64:
    """FNV-1a. Stored sketches hold it, so it must not change."""
    hashed = np.uint64(0xCBF29CE484222325)
    for position in range(start, stop):
        hashed = (hashed ^ np.uint64(text[np.uint64(position)])) * np.uint64(0x100000001B3)
    return np.int64(hashed)


@inlined
def _read(column: IdColumn, row: int, entry: Any) -> None:
    entry.length = 0
    if len(column.integers):
        entry.key = column.integers[row]
    else:
        start, stop = column.offsets[row], column.offsets[row + 1]
        is_integer, entry.key = _parse_integer(column.text, start, stop)
        if not is_integer:
            entry.key, entry.start, entry.length = _hash_text(column.text, start, stop), start, stop - start


@inlined
def _same_text(table: _Table, vertex: int, text: np.ndarray, entry: Any) -> bool:
    start = table.offsets[vertex]
    if table.offsets[vertex + 1] - start != entry.length:
        return False
    difference = 0
    for position in range(entry.length):
        difference |= table.text[np.uint64(start + position)] ^ text[np.uint64(entry.start + position)]
    return difference == 0


@borrowing
def _number(
    table: _Table,
    index: HashIndex,
    count: int,
    source: IdColumn,
    target: IdColumn,
    first_row: int,
    ends: np.ndarray,
    done: int,
    pending: np.ndarray,
) -> tuple[int, int]:
    """Fills `ends` from `done` on, until a new id finds no room. Returns how far it came, and the count of vertices.

    Each block is walked several times, and each walk prefetches what the next will read.
    """
    for block in range(done, len(ends), len(pending)):
        size = min(len(pending), len(ends) - block)
        any_text = table.offsets[count] > 0 or len(source.text) + len(target.text) > 0
        for i in range(size):
            entry = pending[i]
            _read(target if (block + i) & 1 else source, first_row + ((block + i) >> 1), entry)
            entry.hashed = hash_of(index, entry.key)
            prefetch(index.slots, home(index, entry.hashed))
        for i in range(size):
            ends[block + i] = likely = max(guess(index, pending[i].hashed), 0)
            prefetch(table.keys, likely)
            if any_text:
                prefetch(table.offsets, likely)
        if any_text:
            for i in range(size):
                prefetch(table.text, table.offsets[ends[block + i]])
        for i in range(size):
            entry = pending[i]
            text = target.text if (block + i) & 1 else source.text
            slot = home(index, entry.hashed)
            while True:
                slot, vertex = search(index, table.keys, entry.key, entry.hashed, slot)
                if vertex < 0 or not any_text or _same_text(table, vertex, text, entry):
                    break
                slot = after(index, slot)
            if vertex < 0:
                used = table.offsets[count]
                if count == len(table.keys) or used + entry.length > len(table.text):
                    return block + i, count
                for position in range(entry.length):
                    table.text[used + position] = text[entry.start + position]
                table.keys[count], table.offsets[count + 1] = entry.key, used + entry.length
                occupy(index, slot, entry.hashed, count)
                vertex, count = count, count + 1
            ends[block + i] = vertex
    return len(ends), count
