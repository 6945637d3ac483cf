"""Every item with its count of copies: the smaller form, until the graph is dense."""

from typing import Any, Self

import numpy as np

from hcd.kernels.arrays import owned, resized
from hcd.kernels.hash_index import HashIndex, after, hash_of, home, index_of, occupy, search
from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing
from hcd.kernels.random import draw
from hcd.sketch.deletions.items import Items, add_to_totals, new_totals, pair_hash

_AHEAD = 48


class ExactItems:
    """A row whose copies have all been taken back stays until `tidy`."""

    def __init__(self) -> None:
        self._keys = np.zeros(0, np.int64)
        self._items = Items(np.zeros((0, 2), np.int32), np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0))
        self._index: HashIndex | None = None
        self.totals = new_totals()  # of the items with more insertions than deletions
        self.rows = self.unmatched = 0

    @property
    def items(self) -> Items:
        return self._items.rows(slice(self.rows))

    @property
    def nbytes(self) -> int:
        index = self._index
        return sum(array.nbytes for array in (self._keys, *self._items)) + (index.slots.nbytes if index else 0)

    def add(self, items: Items, vertex_keys: np.ndarray, most_rows: int) -> None:
        """`most_rows` only limits the spare room."""
        if (needed := self.rows + len(items.codes)) > len(self._keys):
            self._resize(max(needed, min(2 * self.rows, most_rows)))
        if self._index is None:
            self._index = index_of(self._keys, self.rows)
        keys = np.empty(len(items.codes), np.int64)
        _hash_items(items, vertex_keys, keys)
        self.rows, unmatched = _add(self._keys, self._items, self._index, self.rows, self.totals, keys, items)
        self.unmatched += unmatched

    def tidy(self, vertices: int) -> np.ndarray:
        """Drop the empty rows and close up the vertices' numbers. Returns which vertices remain."""
        if not (live := self.items.copies != 0).all():
            self._keys, self._items, self._index = self._keys[: self.rows][live], self.items.rows(live), None
            self.rows = len(self._keys)
        kept, ends = np.zeros(vertices, bool), self.items.ends
        kept[ends] = True
        if not kept.all():
            ends[:] = (np.cumsum(kept, dtype=np.int32) - 1)[ends]
        return kept

    def state(self) -> dict[str, Any]:
        columns = {f"item_{name}": column.copy() for name, column in self.items._asdict().items()}
        return columns | {"totals": self.totals.copy(), "unmatched": self.unmatched}

    @classmethod
    def from_state(cls, state: dict[str, Any], vertex_keys: np.ndarray) -> Self:
        table = cls()
        table._items = Items(*(owned(state[f"item_{name}"]) for name in Items._fields))
        table.totals, table.unmatched, table.rows = owned(state["totals"]), state["unmatched"], len(state["item_codes"])
        table._keys = np.empty(table.rows, np.int64)
        _hash_items(table._items, vertex_keys, table._keys)
        return table

    def _resize(self, capacity: int) -> None:
        self._index = None
        ends = resized(self._items.ends.reshape(-1), 2 * self.rows, 2 * capacity).reshape(-1, 2)
        self._items = Items(ends, *(resized(column, self.rows, capacity) for column in self._items[1:]))
        self._keys = resized(self._keys, self.rows, capacity)


@borrowing
def _hash_items(items: Items, vertex_keys: np.ndarray, keys: np.ndarray) -> None:
    for item in range(len(keys)):
        pair = pair_hash(vertex_keys[items.ends[item, 0]], vertex_keys[items.ends[item, 1]])
        keys[item] = np.int64(draw(pair, items.codes[item]))


@borrowing
def _add(
    keys: np.ndarray, table: Items, index: HashIndex, rows: int, totals: np.ndarray, new_keys: np.ndarray, new: Items
) -> tuple[int, int]:
    """There is room for every new item. Returns the rows in use, and the change in unmatched deletions."""
    unmatched = 0
    for item in range(len(new_keys)):
        prefetch(index.slots, home(index, hash_of(index, new_keys[min(item + _AHEAD, len(new_keys) - 1)])))
        low, high = min(new.ends[item, 0], new.ends[item, 1]), max(new.ends[item, 0], new.ends[item, 1])
        key, code = new_keys[item], new.codes[item]
        hashed = hash_of(index, key)
        slot, row = search(index, keys, key, hashed, home(index, hashed))
        while row >= 0 and (table.ends[row, 0] != low or table.ends[row, 1] != high or table.codes[row] != code):
            slot, row = search(index, keys, key, hashed, after(index, slot))
        if row < 0:
            row, rows = rows, rows + 1
            occupy(index, slot, hashed, row)
            keys[row], table.ends[row, 0], table.ends[row, 1], table.codes[row] = key, low, high, code
        before, weight_before = table.copies[row], table.weights[row]
        copies = table.copies[row] = before + new.copies[item]
        weight = table.weights[row] = weight_before + new.weights[item] if copies else 0.0
        add_to_totals(totals, code, max(copies, 0) - max(before, 0), max(weight, 0.0) - max(weight_before, 0.0))
        unmatched += min(before, 0) - min(copies, 0)
    return rows, unmatched
