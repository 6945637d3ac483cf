"""A maximum-adjacency scan (Nagamochi and Ibaraki, 1992) of the stored pairs.

The scan always visits next the vertex most heavily attached to those already visited. No cut lighter than that
attachment parts the vertex from the one visited just before it.

The scan sets the sketch's peak memory and most of its pauses. So it has its own adjacency, of 8 bytes an entry
rather than a Graph's 12, and a wide tournament in place of the heap: raising a key mostly costs one comparison.
Narrow floats round down, so attachments stay lower bounds.
"""

from typing import NamedTuple

import numpy as np

from hcd.kernels.arrays import Integer
from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.two_threads import in_halves
from hcd.sketch.packing import narrow, pack, unpack, widen
from hcd.sketch.pairs import Pairs

_FAN_BITS = 5
_FAN = 1 << _FAN_BITS
_VISITED = -(1 << 20)  # narrow minus infinity, which no added weight raises
_AHEAD = 48


class Scan(NamedTuple):
    order: np.ndarray  # int32
    attachment: np.ndarray  # narrow, of each position in the order


class _Rows(NamedTuple):
    starts: np.ndarray  # uint32: vertex v's row is entries[starts[v]:starts[v + 1]]
    entries: np.ndarray  # int64: a narrow weight and a neighbour, packed


class _Tournament(NamedTuple):
    """Level 0 has a key for each vertex. A key of any other level is the largest of _FAN on the level below."""

    keys: np.ndarray  # narrow
    level_starts: np.ndarray  # the last level has one group of _FAN keys


def scan(pairs: Pairs, vertices: int, first: int) -> Scan:
    """Visit every vertex, beginning with `first`."""
    result = Scan(np.empty(vertices, np.int32), np.empty(vertices, np.int32))
    _visit(_rows_of(pairs, vertices), _tournament(vertices), first, result)
    return result


def _tournament(vertices: int) -> _Tournament:
    widths = [vertices]
    while widths[-1] > _FAN:
        widths.append(-(-widths[-1] // _FAN))
    starts = np.cumsum([0] + [width + -width % _FAN for width in widths], dtype=np.int64)
    keys = np.full(starts[-1], _VISITED, np.int32)
    for start, width in zip(starts, widths, strict=False):
        keys[start : start + width] = 0
    return _Tournament(keys, starts[:-1])


def _rows_of(pairs: Pairs, vertices: int) -> _Rows:
    """A counting sort, in which each half of the pairs has its own part of each row."""
    cursors = np.zeros((2, vertices), np.uint32)
    in_halves(len(pairs.keys), lambda half, rows: _count_ends(pairs.keys[rows], cursors[half]))
    starts, entries = np.zeros(vertices + 1, np.uint32), np.empty(2 * len(pairs.keys), np.int64)
    np.cumsum(cursors[0] + cursors[1], out=starts[1:])
    cursors[1] = starts[:-1] + cursors[0]
    cursors[0] = starts[:-1]
    in_halves(len(pairs.keys), lambda half, rows: _scatter(pairs.rows(rows), cursors[half], entries))
    return _Rows(starts, entries)


@borrowing
def _count_ends(keys: np.ndarray, counts: np.ndarray) -> None:
    for key in keys:
        low, high = unpack(key)
        counts[low] += 1
        counts[high] += 1


@borrowing
def _scatter(pairs: Pairs, cursors: np.ndarray, entries: np.ndarray) -> None:
    last = len(pairs.keys) - 1
    for pair in range(last + 1):
        for end in unpack(pairs.keys[min(pair + 2 * _AHEAD, last)]):
            prefetch(cursors, end)
        for end in unpack(pairs.keys[min(pair + _AHEAD, last)]):
            prefetch(entries, cursors[end])
        low, high = unpack(pairs.keys[pair])
        weight = narrow(pairs.weights[pair])
        entries[cursors[low]] = pack(weight, high)
        entries[cursors[high]] = pack(weight, low)
        cursors[low] += 1
        cursors[high] += 1


@inlined
def _largest(keys: np.ndarray, group: int) -> np.int32:
    largest = np.int32(_VISITED)
    for i in range(_FAN):
        largest = max(largest, keys[np.uint64(group + i)])
    return largest


@inlined
def _winner(tournament: _Tournament) -> int:
    """The lowest vertex of those with the largest key."""
    keys, level_starts = tournament
    largest = _largest(keys, level_starts[-1])
    node = 0
    for level in range(len(level_starts) - 1, -1, -1):
        group, child = level_starts[level] + node * _FAN, _FAN
        for i in range(_FAN):
            child = min(child, i if keys[np.uint64(group + i)] == largest else _FAN)
        node = node * _FAN + child
    return node


@inlined
def _prefetch_row(rows: _Rows, vertex: int) -> None:
    for line in range(9):
        prefetch(rows.entries, rows.starts[vertex] + 8 * line)


@borrowing
def _visit(rows: _Rows, tournament: _Tournament, vertex: Integer, result: Scan) -> None:
    """An unvisited vertex's key is its weight to the visited ones."""
    keys, level_starts = tournament
    for position in range(len(result.order)):
        start, stop = np.int64(rows.starts[vertex]), np.int64(rows.starts[vertex + 1])
        _prefetch_row(rows, vertex)
        result.order[position], result.attachment[position] = vertex, keys[vertex]
        keys[vertex] = _VISITED
        for level in range(1, len(level_starts)):
            node = vertex >> (_FAN_BITS * level)
            keys[level_starts[level] + node] = _largest(keys, level_starts[level - 1] + node * _FAN)
        vertex = _winner(tournament)  # it often stays the winner, and by then its row has come
        prefetch(rows.starts, vertex)
        for entry in range(start, stop):
            prefetch(keys, unpack(rows.entries[entry])[1])
        _prefetch_row(rows, vertex)
        for entry in range(start, stop):
            weight, neighbour = unpack(rows.entries[entry])
            keys[neighbour] = key = narrow(widen(keys[neighbour]) + widen(weight))
            for level in range(1, len(level_starts)):
                above = np.uint64(level_starts[level] + (np.int64(neighbour) >> (_FAN_BITS * level)))
                if keys[above] >= key:
                    break
                keys[above] = key
            else:
                if key > keys[vertex]:
                    vertex = np.int64(neighbour)
