"""The stored pairs, in the order in which they got in."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.arrays import resized
from hcd.kernels.hash_index import HashIndex, index_of
from hcd.kernels.jit import inlined
from hcd.sketch.packing import pack

MAX_PAIRS = 2**31 - 1


class Pairs(NamedTuple):
    keys: np.ndarray  # int64: the lower vertex and the higher, packed
    weights: np.ndarray  # float64: an unbiased estimate, and the exact sum until the pair is first sampled
    unseen: np.ndarray  # narrow: the part of the weight that stands in for dropped arrivals

    def rows(self, rows: slice) -> "Pairs":
        return Pairs(self.keys[rows], self.weights[rows], self.unseen[rows])


def ends_of(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Views of the lower and the higher vertex of each pair."""
    halves = keys.view(np.int32)
    return halves[1::2], halves[::2]


@inlined
def pair_key(first: int, second: int) -> int:
    return pack(min(first, second), max(first, second))


class PairTable:
    """Columns with spare room, and their hash index. The owner counts the rows in use."""

    def __init__(self, columns: Pairs | None = None) -> None:
        self.columns = columns or Pairs(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int32))
        self._index: HashIndex | None = None

    @property
    def capacity(self) -> int:
        return len(self.columns.keys)

    @property
    def nbytes(self) -> int:
        index = self._index
        return sum(column.nbytes for column in self.columns) + (index.slots.nbytes if index else 0)

    def first(self, count: int) -> Pairs:
        """Views of the rows in use."""
        return self.columns.rows(slice(count))

    def index(self, count: int) -> HashIndex:
        if self._index is None:
            self._index = index_of(self.columns.keys, count)
        return self._index

    def drop_index(self) -> None:
        """Before rows move. It also frees memory for the work of moving them."""
        self._index = None

    def resize(self, count: int, capacity: int) -> None:
        """One column at a time, keys last: the copy fits in the index's place, and a failure leaves a sound table."""
        self.drop_index()
        for name in reversed(Pairs._fields):
            self.columns = self.columns._replace(**{name: resized(getattr(self.columns, name), count, capacity)})
