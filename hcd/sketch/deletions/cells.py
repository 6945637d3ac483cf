"""A linear sketch: for each vertex and level, an invertible table of the items at that vertex.

An item goes to level ⌊log₂(weight / U)⌋, for a uniform hash U, so each level up is a sample half as dense. Levels
wrap round, which fits any scale of weights. There it is added to the same three cells at both of its ends, with
opposite signs, so that in the sum of a group's tables only the items that leave the group remain (Ahn, Guha and
McGregor, 2012). A cell is four sums modulo a prime: of copies, and of three words that spell the item.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from hcd.kernels.arrays import Integer, owned, resized
from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.random import draw, mix, uniform
from hcd.sketch.deletions.items import Items, add_to_totals, new_totals, pair_hash
from hcd.sketch.memory import LEVELS
from hcd.sketch.probes import new_tallies, sides_of, tally

PRIME = 2**31 - 1
WORDS = 4
PLACES = 3  # cells that an item is added to, one in each third of the table
_AHEAD = 16


class Sums(NamedTuple):
    cells: np.ndarray  # int32[vertex, level, cell, word]
    degrees: np.ndarray
    totals: np.ndarray
    tallies: np.ndarray


class LinearSketch:
    def __init__(self, width: int) -> None:
        cells = np.zeros((0, LEVELS, PLACES * width, WORDS), np.int32)
        self.sums = Sums(cells, np.zeros(0), new_totals(), new_tallies())
        self.vertices = 0
        self.heaviest = 0.0  # of all weights so far: it sets the rounding error of degrees and tallies

    @property
    def width(self) -> int:
        return int(self.sums.cells.shape[2]) // PLACES

    @property
    def totals(self) -> np.ndarray:
        return self.sums.totals

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.sums)

    def add(self, items: Items, vertex_keys: np.ndarray) -> None:
        self._meet(len(vertex_keys))
        self.heaviest = max(self.heaviest, float(np.abs(items.weights).max(initial=0)))
        _add(self.sums, items, vertex_keys)

    def merge(self, other: Self, numbers: np.ndarray, vertices: int) -> None:
        self._meet(vertices)
        self.heaviest = max(self.heaviest, other.heaviest)
        for level in range(LEVELS):
            add_tables(self.sums.cells, level, other.sums.cells, level, numbers)
        self.sums.degrees[numbers] += other.sums.degrees[: len(numbers)]
        self.sums.totals[:] += other.sums.totals
        self.sums.tallies[:] += other.sums.tallies

    def tidy(self, vertices: int) -> np.ndarray:
        """Drop the vertices that have no item left. Returns which remain."""
        kept = np.zeros(vertices, bool)
        _close_ranks(self.sums, kept)
        self.vertices = int(kept.sum())
        self._resize(min(len(self.sums.cells), self.vertices + self.vertices // 16))
        return kept

    def state(self) -> dict[str, Any]:
        cells, degrees, totals, tallies = self.sums
        used = Sums(cells[: self.vertices], degrees[: self.vertices], totals, tallies)
        return {name: array.copy() for name, array in used._asdict().items()} | {"heaviest": self.heaviest}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        sketch = cls(1)
        sketch.sums = Sums(*(owned(state[name]) for name in Sums._fields))
        sketch.vertices, sketch.heaviest = len(state["degrees"]), state["heaviest"]
        return sketch

    def _meet(self, vertices: int) -> None:
        if vertices > len(self.sums.cells):
            self._resize(vertices + vertices // 16)
        self.vertices = vertices

    def _resize(self, capacity: int) -> None:
        if capacity != len(self.sums.cells):
            cells = np.zeros((capacity, *self.sums.cells.shape[1:]), np.int32)
            cells[: self.vertices] = self.sums.cells[: self.vertices]
            self.sums = self.sums._replace(cells=cells, degrees=resized(self.sums.degrees, self.vertices, capacity))


@inlined
def scrambled(value: Integer) -> Integer:
    """A hash below PRIME. That of a vertex's key is its fingerprint."""
    return np.int64(mix(value) % np.uint64(PRIME))


@inlined
def level_of(pair: Integer, code: Integer) -> Integer:
    ratio = np.float64(np.int32(code).view(np.float32)) / uniform(pair, code)
    return ((np.float64(ratio).view(np.int64) >> 52) - 1023) % LEVELS


@inlined
def cell_of(pair: Integer, code: Integer, place: Integer, width: Integer) -> Integer:
    bits = np.int64(draw(~pair, code) >> np.uint64(1)) >> (21 * place)
    return place * width + (((bits & 0x1FFFFF) * width) >> 21)


@inlined
def _spelling(low_key: Integer, high_key: Integer, pair: Integer, code: Integer) -> tuple[Integer, Integer, Integer]:
    """Each word hides behind a hash of the one before, so a cell of several items spells nonsense, and is known."""
    first = (code + scrambled(pair)) % PRIME
    second = (scrambled(high_key) + scrambled(first)) % PRIME
    return first, second, (scrambled(low_key) + scrambled(second)) % PRIME


@inlined
def _plus(one: Integer, other: Integer) -> Integer:
    total = np.int64(one) + np.int64(other)
    return total - PRIME if total >= PRIME else total


@inlined
def enter(
    cells: np.ndarray,
    level: Integer,
    rows: tuple[Integer, Integer],
    keys: tuple[Integer, Integer],
    code: Integer,
    copies: Integer,
) -> None:
    """Add copies of an item at the row of its lower key, and take them from that of its higher."""
    pair, times = pair_hash(keys[0], keys[1]), np.int64(copies if keys[0] < keys[1] else -copies) % PRIME
    first, second, third = _spelling(min(keys[0], keys[1]), max(keys[0], keys[1]), pair, code)
    words = (times, times * first % PRIME, times * second % PRIME, times * third % PRIME)
    one, other, level = np.uint64(rows[0]), np.uint64(rows[1]), np.uint64(level)
    for place in range(PLACES):
        cell = np.uint64(cell_of(pair, code, place, cells.shape[2] // PLACES))
        for word in range(WORDS):
            cells[one, level, cell, word] = _plus(cells[one, level, cell, word], words[word])
            cells[other, level, cell, word] = _plus(cells[other, level, cell, word], PRIME - words[word])


@borrowing
def _add(sums: Sums, items: Items, vertex_keys: np.ndarray) -> None:
    cells, count = sums.cells, len(items.codes)
    for item in range(count):
        far = min(item + _AHEAD, count - 1)
        pair, code = pair_hash(vertex_keys[items.ends[far, 0]], vertex_keys[items.ends[far, 1]]), items.codes[far]
        level = level_of(pair, code)
        for place in range(PLACES):
            cell = cell_of(pair, code, place, cells.shape[2] // PLACES)
            prefetch(cells[items.ends[far, 0], level], cell)
            prefetch(cells[items.ends[far, 1], level], cell)

        ends, code, weight = (items.ends[item, 0], items.ends[item, 1]), items.codes[item], items.weights[item]
        keys = vertex_keys[ends[0]], vertex_keys[ends[1]]
        enter(cells, level_of(pair_hash(keys[0], keys[1]), code), ends, keys, code, items.copies[item])
        for end in ends:
            sums.degrees[end] += weight
        add_to_totals(sums.totals, code, items.copies[item], weight)
        tally(sums.tallies, sides_of(keys[0]) ^ sides_of(keys[1]), weight)


@borrowing
def add_tables(sums: np.ndarray, sum_level: int, cells: np.ndarray, level: int, rows: np.ndarray) -> None:
    """Add one level of each vertex v of `cells` to row rows[v] of `sums`."""
    for vertex in range(len(rows)):
        total, table = sums[rows[vertex], sum_level], cells[vertex, level]
        for cell in range(len(table)):
            for word in range(WORDS):
                total[cell, word] = _plus(total[cell, word], table[cell, word])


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
            count += 1
