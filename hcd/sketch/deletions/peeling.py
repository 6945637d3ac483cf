"""Reads items out of one level's tables: a cell with one item tells it, and taking it out frees other cells."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.arrays import Integer
from hcd.kernels.hash_index import HashIndex, after, hash_of, home, index_of, search
from hcd.kernels.jit import borrowing, inlined
from hcd.sketch.deletions.cells import PLACES, cell_of, enter, level_of
from hcd.sketch.deletions.items import Items, code_of, pair_hash, prime_of, scrambled, spelled_by
from hcd.sketch.deletions.residues import signed
from hcd.sketch.probes import sides_of

_INFINITY_CODE = 0x7F800000


class Directory(NamedTuple):
    """Finds the vertices that have a fingerprint. There may be several."""

    keys: np.ndarray
    fingerprints: np.ndarray
    index: HashIndex  # type: ignore[assignment]
    sides: np.ndarray  # as in probes.py


class _Work(NamedTuple):
    tables: np.ndarray  # [group, 1, cell, word]
    groups: np.ndarray  # of each vertex
    level: int
    queue: np.ndarray  # a ring of the groups to look at
    queued: np.ndarray


def directory_of(keys: np.ndarray, cells: np.ndarray) -> Directory:
    fingerprints, sides = np.empty(len(keys), np.int64), np.empty(len(keys), np.uint32)
    _describe(cells, keys, fingerprints, sides)
    return Directory(keys, fingerprints, index_of(fingerprints, len(keys)), sides)


def peel(tables: np.ndarray, groups: np.ndarray, level: int, directory: Directory) -> Items:
    """Takes out of the groups' tables every item that can be read. Their weights are left to the sketch."""
    most = np.count_nonzero(tables.any(axis=3))  # each item leaves a cell empty for good
    found = Items(np.empty((most, 2), np.int32), np.empty(most, np.int32), np.empty(most, np.int64), np.empty(0))
    work = _Work(tables, groups, level, np.arange(len(tables), dtype=np.int32), np.ones(len(tables), bool))
    count = _peel(work, directory, found)
    ends, codes, copies = (column[:count].copy() for column in found[:3])
    return Items(ends, codes, copies, np.zeros(count))


@borrowing
def _describe(cells: np.ndarray, keys: np.ndarray, fingerprints: np.ndarray, sides: np.ndarray) -> None:
    for vertex in range(len(keys)):
        fingerprints[vertex], sides[vertex] = scrambled(cells, keys[vertex]), sides_of(keys[vertex])


@inlined
def _next_with(directory: Directory, fingerprint: Integer, slot: Integer) -> tuple[Integer, Integer]:
    """The next vertex with this fingerprint, or -1, and where to go on from. Start at slot -1."""
    index = directory.index
    hashed = hash_of(index, fingerprint)
    slot, vertex = search(index, directory.fingerprints, fingerprint, hashed, home(index, hashed) if slot < 0 else slot)
    return after(index, slot), np.int64(vertex)


@borrowing
def _read(work: _Work, directory: Directory, group: int, cell: int) -> tuple[Integer, Integer, Integer]:
    """The ends and code of the one item that this cell could hold, lower key first. Else the code is 0."""
    low_print, high_print, hidden = spelled_by(work.tables[group, 0, cell])
    width = work.tables.shape[2] // PLACES
    reading, readings = (0, 0, 0), 0
    low_slot, low = _next_with(directory, low_print, -1)
    while low >= 0:
        high_slot, high = _next_with(directory, high_print, -1)
        while high >= 0:
            pair = pair_hash(directory.keys[low], directory.keys[high])
            code = code_of(work.tables, hidden, pair)
            if (
                directory.keys[low] < directory.keys[high]
                and (work.groups[low] == group) != (work.groups[high] == group)
                and 0 < code < _INFINITY_CODE
                and level_of(pair, code) == work.level
                and cell_of(pair, code, cell // width, width) == cell
            ):
                reading, readings = (low, high, code), readings + 1
            high_slot, high = _next_with(directory, high_print, high_slot)
        low_slot, low = _next_with(directory, low_print, low_slot)
    return reading if readings == 1 else (0, 0, 0)


@borrowing
def _peel(work: _Work, directory: Directory, found: Items) -> int:
    """A group is in the queue whenever its table has changed since it was last looked at."""
    tables, queue, prime = work.tables, work.queue, prime_of(work.tables)
    count, head, tail = 0, 0, len(queue)
    while head < tail:
        group, head = np.int64(queue[head % len(queue)]), head + 1
        work.queued[group] = False
        for cell in range(tables.shape[2]):
            copies = np.int64(tables[group, 0, cell, 0])
            if not copies or count == len(found.codes):
                continue
            low, high, code = _read(work, directory, group, cell)
            if not code:
                continue
            rows = work.groups[low], work.groups[high]
            copies = copies if rows[0] == group else prime - copies
            enter(tables, 0, rows, (directory.keys[low], directory.keys[high]), code, prime - copies)
            found.ends[count, 0], found.ends[count, 1] = low, high
            found.codes[count], found.copies[count] = code, signed(copies, prime)
            count += 1
            for row in rows:
                if not work.queued[row]:
                    work.queued[row], queue[tail % len(queue)], tail = True, row, tail + 1
    return count
