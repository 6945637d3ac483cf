"""Random walks that never turn straight back, moved as bundles so that walkers who share a row read it once.

A walk depends on the graph, its seed and its start alone. These are the only kernels that see the caller's arrays,
and so the only ones compiled anew for other types of those.
"""

from typing import NamedTuple

import numpy as np

from hcd.kernels.arrays import Integer
from hcd.kernels.graph import MAX_WEIGHT
from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.random import draw, uniform
from hcd.oracle.adjacency import Adjacency, Rows

_PROBES, _BAD_ROW, _BAD_ENTRY = range(3)
_AHEAD = 6


class Walk(NamedTuple):
    walkers: int
    steps: int
    reads: int  # the entries among which one walker chooses by weight
    # Lazy: half the mass stays behind at the last step, so that the sides of a bipartite graph meet.
    # Otherwise the walk ends early once its walkers have parted, since each step blurs the clusters.
    lazy: bool


class Visits(NamedTuple):
    """Where walks ended. The masses of one walk add up to 1, unless it met only dead ends."""

    vertex: np.ndarray  # int32
    owner: np.ndarray  # int32: the position of the walk's start; or its cluster
    mass: np.ndarray  # float32


class _Bundles(NamedTuple):
    vertex: np.ndarray
    previous: np.ndarray
    walkers: np.ndarray  # float64


def run_random_walks(graph: Adjacency, starts: np.ndarray, walk: Walk, seed: int) -> Visits:
    """The paper's RunRandomWalks from each start, in order."""
    room = 2 * walk.walkers + 8
    here, there = (_Bundles(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)) for _ in range(2))
    # Pages that are never written take no memory.
    visits = Visits(*(np.empty(len(starts) * room * (1 + walk.lazy), kind) for kind in ("i4", "i4", "f4")))
    meter = np.array([0, -1, -1])
    count = _walk_from_each(graph.rows, np.array(starts, np.int64), walk, seed, here, there, visits, meter)
    graph.probes += int(meter[_PROBES])
    if meter[_BAD_ROW] >= 0:
        graph.refuse_row(int(meter[_BAD_ROW]))
    if meter[_BAD_ENTRY] >= 0:
        graph.refuse_entry(int(meter[_BAD_ENTRY]))
    return Visits(*(column[:count] for column in visits))


@borrowing
def _walk_from_each(
    rows: Rows,
    starts: np.ndarray,
    walk: Walk,
    seed: int,
    here: _Bundles,
    there: _Bundles,
    visits: Visits,
    meter: np.ndarray,
) -> int:
    """`here` holds the bundles of one start after each step. Returns the number of visits, or stops at a fault."""
    written = 0
    for owner in range(len(starts)):
        here.vertex[0], here.previous[0], here.walkers[0] = starts[owner], -1, walk.walkers
        count = 1
        for step in range(1, walk.steps + 1):
            count = _step(rows, here, count, there, walk.reads, draw(draw(seed, starts[owner]), step), meter)
            if count < 0:
                return 0
            here, there = there, here
            total = squares = 0.0
            for bundle in range(count):
                total += here.walkers[bundle]
                squares += here.walkers[bundle] ** 2
            ends = step == walk.steps or (not walk.lazy and 2 * total**2 >= walk.walkers * squares)
            if ends or (walk.lazy and step == walk.steps - 1):
                for bundle in range(count):
                    visits.vertex[written], visits.owner[written] = here.vertex[bundle], owner
                    visits.mass[written] = here.walkers[bundle] / (2 * total if walk.lazy else total)
                    written += 1
            if ends:
                break
    return written


@borrowing
def _step(rows: Rows, here: _Bundles, count: int, there: _Bundles, reads: int, seed: int, meter: np.ndarray) -> int:
    """Splits each bundle by weight over evenly spaced entries of its row: all of them, if it has walkers enough.

    A share of less than one walker is rounded to one or none, without bias. Returns the bundles made, or -1.
    """
    made = 0
    for bundle in range(count):
        _fetch_ahead(rows, here, bundle, count)
        vertex, previous = here.vertex[bundle], here.previous[bundle]
        start, stop = np.int64(rows.indptr[vertex]), np.int64(rows.indptr[vertex + 1])
        if not 0 <= start <= stop <= len(rows.indices):
            meter[_BAD_ROW] = vertex
            return -1
        walkers = max(1, int(here.walkers[bundle] + 0.5))
        offset = 1 - uniform(seed, 2 * bundle)
        taken: Integer = min(walkers * reads, stop - start)
        while True:
            total, stride = 0.0, (stop - start) / max(taken, 1)
            meter[_PROBES] += taken
            for index in range(taken):
                entry = min(start + int((index + offset) * stride), stop - 1)
                neighbour, weight = np.int64(rows.indices[entry]), np.float64(rows.weights[entry])
                if not (0 <= neighbour < len(rows.indptr) - 1 and 0 <= weight <= MAX_WEIGHT):
                    meter[_BAD_ENTRY] = entry
                    return -1
                if neighbour != previous and neighbour != vertex:
                    total += weight
            if total > 0 or taken == stop - start:
                break
            taken = min(2 * taken, stop - start)
        if total == 0:
            continue
        unit, owed = here.walkers[bundle] / walkers, uniform(seed, 2 * bundle + 1)
        for index in range(taken):
            entry = min(start + int((index + offset) * stride), stop - 1)
            neighbour = np.int64(rows.indices[entry])
            if neighbour in (previous, vertex):
                continue
            share: float = np.float64(rows.weights[entry]) / total * walkers
            if share < 1:
                owed += share
                if owed <= 1:
                    continue
                owed -= 1
                share = 1.0
            if made < len(there.vertex):
                there.vertex[made], there.previous[made], there.walkers[made] = neighbour, vertex, share * unit
                made += 1
    return made


@inlined
def _fetch_ahead(rows: Rows, here: _Bundles, bundle: int, count: int) -> None:
    """Rows lie all over memory, so the waits for several of them should overlap."""
    prefetch(rows.indptr, here.vertex[min(bundle + 2 * _AHEAD, count - 1)])
    start = np.int64(rows.indptr[here.vertex[min(bundle + _AHEAD, count - 1)]])
    for entry in (0, 8, 16, 24):
        prefetch(rows.indices, start + entry)
        prefetch(rows.weights, start + entry)
