"""Every pair with its net weight: the smaller form, until the graph is dense."""

from typing import Any, Self

import numpy as np

from hcd.kernels.arrays import owned, resized
from hcd.kernels.graph import frozen
from hcd.kernels.hash_index import HashIndex, hash_of, home, index_of, occupy, search
from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing
from hcd.sketch.deletions.changes import Changes, is_dust, no_changes, summed
from hcd.sketch.deletions.residues import PRIME, plus

_AHEAD = 48


class ExactPairs:
    """A row whose weight has come to nothing stays until `tidy`."""

    def __init__(self) -> None:
        self._table = no_changes(0)
        self._index: HashIndex | None = None
        self.total = np.zeros(2)  # of the weights above 0, and its remainder
        self.rows = self.unmatched = 0

    @property
    def pairs(self) -> Changes:
        return self._table.rows(slice(self.rows))

    @property
    def nbytes(self) -> int:
        index = self._index
        return sum(array.nbytes for array in self._table) + (index.slots.nbytes if index else 0)

    def add(self, changes: Changes, most_rows: int) -> None:
        """`most_rows` only limits the spare room."""
        if (needed := self.rows + len(changes.ends)) > len(self._table.ends):
            self._resize(max(needed, min(2 * self.rows, most_rows)))
        keys = _keys_of(self._table)
        if self._index is None:
            self._index = index_of(keys, self.rows)
        new_keys = frozen(_keys_of(changes), np.int64)
        self.rows, unmatched = _add(keys, self._table, self._index, self.rows, self.total, new_keys, changes)
        self.unmatched += unmatched

    def tidy(self, vertices: int) -> np.ndarray:
        """Drop the empty rows and close up the vertices' numbers. Returns which vertices remain."""
        if not (live := self.pairs.residues != 0).all():
            self._table, self._index = self.pairs.rows(live), None
            self.rows = len(self._table.ends)
        kept, ends = np.zeros(vertices, bool), self.pairs.ends
        kept[ends] = True
        if not kept.all():
            ends[:], self._index = (np.cumsum(kept, dtype=np.int32) - 1)[ends], None
        return kept

    def state(self) -> dict[str, Any]:
        columns = {f"net_{name}": column.copy() for name, column in self.pairs._asdict().items()}
        return columns | {"total": self.total.copy(), "unmatched": self.unmatched}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        table = cls()
        table._table = Changes(*(owned(state[f"net_{name}"]) for name in Changes._fields))
        table.total, table.unmatched, table.rows = owned(state["total"]), state["unmatched"], len(state["net_ends"])
        return table

    def _resize(self, capacity: int) -> None:
        self._index = None
        ends = resized(self._table.ends.reshape(-1), 2 * self.rows, 2 * capacity).reshape(-1, 2)
        self._table = Changes(ends, *(resized(column, self.rows, capacity) for column in self._table[1:]))


def _keys_of(changes: Changes) -> np.ndarray:
    return changes.ends.reshape(-1).view(np.int64)


@borrowing
def _add(
    keys: np.ndarray, table: Changes, index: HashIndex, rows: int, total: np.ndarray, new_keys: np.ndarray, new: Changes
) -> tuple[int, int]:
    """There is room for every new pair. Returns the rows in use, and the change in the count of pairs below 0."""
    unmatched = 0
    for change in range(len(new_keys)):
        prefetch(index.slots, home(index, hash_of(index, new_keys[min(change + _AHEAD, len(new_keys) - 1)])))
        hashed = hash_of(index, new_keys[change])
        slot, row = search(index, keys, new_keys[change], hashed, home(index, hashed))
        if row < 0:
            row, rows = rows, rows + 1
            occupy(index, slot, hashed, row)
            keys[row] = new_keys[change]
        before = table.weights[row]
        residue = plus(table.residues[row], new.residues[change], PRIME)
        weight, remainder = summed(before, np.float64(table.remainders[row]), new.weights[change])
        weight, remainder = summed(weight, remainder, np.float64(new.remainders[change]))
        lightest = min(table.lightest[row], new.lightest[change]) if before else new.lightest[change]
        slack = max(table.slack[row], new.slack[change])
        if not residue or is_dust(weight, lightest, slack):
            residue, weight, remainder, slack = 0, 0.0, 0.0, np.float32(0)
        table.residues[row], table.weights[row], table.remainders[row] = residue, weight, remainder
        table.lightest[row], table.slack[row] = lightest, slack
        if before > 0:
            total[0], total[1] = summed(total[0], total[1], -before)
        total[0], total[1] = summed(total[0], total[1], max(weight, 0.0))
        unmatched += (weight < 0) - (before < 0)
    return rows, unmatched
