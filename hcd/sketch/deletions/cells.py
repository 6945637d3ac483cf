"""A linear sketch: for each vertex and level, an invertible table of the items at that vertex.

An item goes to level ⌊log₂(its code's weight / U)⌋, for a uniform hash U, so each level up is a sample half as dense.
There it is added to the same three cells at both of its ends, with opposite signs, so that in the sum of a group's
tables only the items that leave the group remain (Ahn, Guha and McGregor, 2012).
"""

from typing import Any, NamedTuple, Self

import numpy as np

from hcd.kernels.arrays import Integer, owned
from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.random import draw, uniform
from hcd.sketch.deletions.changes import Changes, is_dust, summed
from hcd.sketch.deletions.items import UNIT, WORDS, Items, is_coded, pair_hash, prime_of, weights_of, words_of
from hcd.sketch.deletions.residues import PRIME, plus, weight_of
from hcd.sketch.memory import LEVELS
from hcd.sketch.probes import new_tallies, sides_of, tally

PLACES = 3  # cells that an item is added to, one in each third of the table
_AHEAD = 16
_LIGHTEST, _SLACK, _GROSS = range(3)
_NO_ARRIVAL = (np.inf, 0.0, 0.0)
_BY_VERTEX = ("cells", "degrees", "scales")
_MOST_COPIES = 2**20


class Sums(NamedTuple):
    cells: np.ndarray  # [vertex, level, cell, word]
    degrees: np.ndarray
    scales: np.ndarray  # of each vertex's changes: the lightest, the most slack, and the sum without signs
    total: np.ndarray  # and its remainder
    tallies: np.ndarray


class LinearSketch:
    def __init__(self, width: int) -> None:
        cells = np.zeros((0, LEVELS, PLACES * width, WORDS), np.int64)
        self.sums = Sums(cells, np.zeros(0), np.zeros((0, 3)), np.zeros(2), new_tallies())
        self.vertices = 0
        self.heaviest = 0.0  # of all weights so far: it sets the rounding error of degrees and tallies
        self.unweighted = False  # the cells are of format 1, and then held no weight but 1

    @property
    def coded(self) -> bool:
        return self.sums.cells.shape[3] != WORDS

    @property
    def width(self) -> int:
        return int(self.sums.cells.shape[2]) // PLACES

    @property
    def total(self) -> np.ndarray:
        return self.sums.total

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.sums)

    def emptied(self) -> Self:
        """A new sketch with cells of the same kind."""
        empty = type(self)(self.width)
        empty.sums, empty.unweighted = empty.sums._replace(cells=self.sums.cells[:0].copy()), self.unweighted
        return empty

    def add(self, changes: Changes, vertex_keys: np.ndarray) -> None:
        self._meet(len(vertex_keys))
        weights = changes.weights
        self.heaviest = max(self.heaviest, float(np.abs(weights).max(initial=0)))
        codes, copies = np.full(len(weights), UNIT, np.int32), changes.residues
        if self.coded:
            whole = self.unweighted & (weights == np.rint(weights)) & (np.abs(weights) < _MOST_COPIES)
            codes[~whole] = np.maximum(np.abs(weights[~whole]).astype(np.float32).view(np.int32), 1)
            copies = np.where(whole, weights, np.sign(weights)).astype(np.int64) % prime_of(self.sums.cells)
        _add(self.sums, changes, codes, copies, vertex_keys)

    def weighed(self, items: Items) -> Items:
        """Items that were read, with their weights, and without dust. A weight of too many digits is NaN."""
        if self.coded:
            return items._replace(weights=weights_of(items.codes) * items.copies)
        weights = np.empty(len(items.codes))
        _weigh(self.sums.scales, items.ends, items.copies, weights)
        return items._replace(weights=weights).rows(weights != 0)

    def merge(self, other: Self, numbers: np.ndarray, vertices: int) -> None:
        self._meet(vertices)
        self.heaviest = max(self.heaviest, other.heaviest)
        for level in range(LEVELS):
            add_tables(self.sums.cells, level, other.sums.cells, level, numbers)
        self.sums.degrees[numbers] += other.sums.degrees[: len(numbers)]
        ours, theirs = self.sums.scales, other.sums.scales[: len(numbers)]
        for column, join in ((_LIGHTEST, np.minimum), (_SLACK, np.maximum), (_GROSS, np.add)):
            ours[numbers, column] = join(ours[numbers, column], theirs[:, column])
        for part in other.total:
            self.total[:] = summed(*self.total, part)
        self.sums.tallies[:] += other.sums.tallies

    def tidy(self, vertices: int) -> np.ndarray:
        """Drop the vertices that have no item left. Returns which remain."""
        kept = np.zeros(vertices, bool)
        _close_ranks(self.sums, kept)
        self.vertices = int(kept.sum())
        self._resize(min(len(self.sums.cells), self.vertices + self.vertices // 16))
        return kept

    def state(self) -> dict[str, Any]:
        used = self.sums._replace(**{name: getattr(self.sums, name)[: self.vertices] for name in _BY_VERTEX})
        arrays = {name: array.copy() for name, array in used._asdict().items()}
        return arrays | {"heaviest": self.heaviest, "unweighted": self.unweighted}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        sketch = cls(1)
        sketch.sums = Sums(*(owned(state[name]) for name in Sums._fields))
        sketch.vertices, sketch.heaviest = len(state["degrees"]), state["heaviest"]
        sketch.unweighted = state["unweighted"]
        return sketch

    def _meet(self, vertices: int) -> None:
        if vertices > len(self.sums.cells):
            self._resize(vertices + vertices // 16)
        self.sums.scales[self.vertices : vertices] = _NO_ARRIVAL
        self.vertices = vertices

    def _resize(self, capacity: int) -> None:
        if capacity != len(self.sums.cells):
            for name in _BY_VERTEX:
                old = getattr(self.sums, name)
                new = np.zeros((capacity, *old.shape[1:]), old.dtype)
                new[: self.vertices] = old[: self.vertices]
                self.sums = self.sums._replace(**{name: new})


@inlined
def level_of(pair: Integer, code: Integer) -> Integer:
    ratio = np.float64(np.int32(code).view(np.float32)) / uniform(pair, code)
    return ((np.float64(ratio).view(np.int64) >> 52) - 1023) % LEVELS


@inlined
def cell_of(pair: Integer, code: Integer, place: Integer, width: Integer) -> Integer:
    bits = np.int64(draw(~pair, code) >> np.uint64(1)) >> (21 * place)
    return place * width + (((bits & 0x1FFFFF) * width) >> 21)


@inlined
def enter(
    cells: np.ndarray,
    level: Integer,
    rows: tuple[Integer, Integer],
    keys: tuple[Integer, Integer],
    code: Integer,
    copies: Integer,
) -> None:
    """Add a residue of copies of an item at the row of its lower key, and take them from that of its higher."""
    pair, prime = pair_hash(keys[0], keys[1]), prime_of(cells)
    copies = copies if keys[0] < keys[1] else prime - copies
    words = words_of(cells, min(keys[0], keys[1]), max(keys[0], keys[1]), code, copies)
    one, other, level = np.uint64(rows[0]), np.uint64(rows[1]), np.uint64(level)
    for place in range(PLACES):
        cell = np.uint64(cell_of(pair, code, place, cells.shape[2] // PLACES))
        for word in range(2 * WORDS if is_coded(cells) else WORDS):
            cells[one, level, cell, word] = plus(cells[one, level, cell, word], words[word], prime)
            cells[other, level, cell, word] = plus(cells[other, level, cell, word], prime - words[word], prime)


@borrowing
def _add(sums: Sums, changes: Changes, codes: np.ndarray, copies: np.ndarray, vertex_keys: np.ndarray) -> None:
    cells, scales, count = sums.cells, sums.scales, len(codes)
    for item in range(count):
        far = min(item + _AHEAD, count - 1)
        pair = pair_hash(vertex_keys[changes.ends[far, 0]], vertex_keys[changes.ends[far, 1]])
        level = level_of(pair, codes[far])
        for place in range(PLACES):
            cell = cell_of(pair, codes[far], place, cells.shape[2] // PLACES)
            prefetch(cells[changes.ends[far, 0], level], cell)
            prefetch(cells[changes.ends[far, 1], level], cell)

        ends, weight = (changes.ends[item, 0], changes.ends[item, 1]), changes.weights[item]
        if not copies[item]:
            continue
        keys = vertex_keys[ends[0]], vertex_keys[ends[1]]
        enter(cells, level_of(pair_hash(keys[0], keys[1]), codes[item]), ends, keys, codes[item], copies[item])
        for end in ends:
            sums.degrees[end] += weight
            scales[end, _LIGHTEST] = min(scales[end, _LIGHTEST], changes.lightest[item])
            scales[end, _SLACK] = max(scales[end, _SLACK], changes.slack[item])
            scales[end, _GROSS] += abs(weight)
        sums.total[0], sums.total[1] = summed(sums.total[0], sums.total[1], weight)
        tally(sums.tallies, sides_of(keys[0]) ^ sides_of(keys[1]), weight)


@borrowing
def _weigh(scales: np.ndarray, ends: np.ndarray, copies: np.ndarray, weights: np.ndarray) -> None:
    for item in range(len(weights)):
        one, other = scales[ends[item, 0]], scales[ends[item, 1]]
        lightest = max(one[_LIGHTEST], other[_LIGHTEST])
        weight = weight_of(copies[item] % PRIME, lightest, min(one[_GROSS], other[_GROSS]))
        weights[item] = 0.0 if is_dust(weight, lightest, min(one[_SLACK], other[_SLACK])) else weight


@borrowing
def add_tables(sums: np.ndarray, sum_level: int, cells: np.ndarray, level: int, rows: np.ndarray) -> None:
    """Add one level of each vertex v of `cells` to row rows[v] of `sums`."""
    for vertex in range(len(rows)):
        total, table = sums[rows[vertex], sum_level], cells[vertex, level]
        for cell in range(len(table)):
            for word in range(table.shape[1]):
                total[cell, word] = plus(total[cell, word], table[cell, word], prime_of(cells))


@borrowing
def _close_ranks(sums: Sums, kept: np.ndarray) -> None:
    """Rows beyond the last that is kept end as zeros."""
    count = 0
    for vertex in range(len(kept)):
        for value in sums.cells[vertex].flat:
            if value:
                kept[vertex] = True
                break
        degree, sums.degrees[vertex] = sums.degrees[vertex], 0.0
        if kept[vertex]:
            if count < vertex:
                here, there = sums.cells[vertex].flat, sums.cells[count].flat
                for place in range(sums.cells[vertex].size):
                    there[place], here[place] = here[place], 0
            sums.degrees[count] = degree
            for column in range(sums.scales.shape[1]):
                sums.scales[count, column] = sums.scales[vertex, column]
            count += 1
