"""One multilevel bisection: coarsen, cut the coarsest graph, and refine on the way back."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing, kernel
from hcd.kernels.random import below, draw, uniform
from hcd.tree.builder.coarsen import contract, find_clusters
from hcd.tree.builder.part import Level
from hcd.tree.builder.refine import Scratch, Tally, Walk, improve, measure, refine, score

GROWTH = 30  # a cluster holds at most this many vertices of average size


class Search(NamedTuple):
    """How hard one bisection tries."""

    coarsest: int  # coarsening stops at this many vertices
    rounds: int  # of label propagation, at each level
    tries: int  # first cuts of the coarsest graph
    patience: int  # fruitless moves that end a pass of refinement
    passes: int


@kernel
def bisect(
    level: Level, side: np.ndarray, scratch: Scratch, least: int, search: Search, seed: int, guided: bool
) -> float:
    """Write a bisection with at least `least` leaves a side into `side`, and return its score.

    If `guided`, `side` already holds groups that no cluster may mix, and their lowest bit is the cut to start from.
    """
    leaves = 0
    for size in level.sizes:
        leaves += size
    finer = [(level, side, scratch.moves) for _ in range(0)]
    if not guided:
        for vertex in range(len(side)):
            side[vertex] = 0
    while len(level.sizes) > search.coarsest:
        cap = max(2, min(GROWTH * leaves // len(level.sizes), 2 * leaves // search.coarsest))
        labels, count = find_clusters(level, side, cap, search.rounds, np.int64(draw(seed, len(finer))))
        if count > 0.9 * len(labels):
            break
        finer.append((level, side, labels))
        level, groups, side = contract(level, labels, count), side, np.empty(count, np.uint8)
        for vertex in range(len(labels)):
            side[labels[vertex]] = groups[vertex]

    external = scratch.external
    if guided:
        for vertex in range(len(side)):
            side[vertex] &= 1
    else:
        _first_cut(level, side, np.empty(len(side), np.uint8), scratch, least, search, np.int64(draw(seed, -1)))
    known = False
    while True:
        tally = measure(level, side, external, known)
        if guided or known:
            patience = min(search.patience, 4 + len(side) // 4) + len(side) // 500
            tally = refine(level, side, scratch, tally, least, patience, search.passes)
        if not finer:
            # Counted again, since a running sum loses light edges once a very heavy one has passed through it.
            return score(measure(level, side, external, True), least)
        coarse_side = side
        level, side, labels = finer.pop()
        # Clusters are numbered by their first vertex, so going backwards reads nothing that it has written.
        for vertex in range(len(labels) - 1, -1, -1):
            side[vertex], external[vertex] = coarse_side[labels[vertex]], external[labels[vertex]]
        known = True


@borrowing
def _first_cut(
    level: Level, best: np.ndarray, side: np.ndarray, scratch: Scratch, least: int, search: Search, seed: int
) -> None:
    """Grow a side from several random vertices, refine each, and keep the best."""
    n = len(side)
    best_score, leaves, volume = np.inf, 0, 0.0
    for vertex in range(n):
        leaves += level.sizes[vertex]
        volume += level.volumes[vertex]
    patience = min(search.patience, 2 + n // 6)
    for attempt in range(search.tries):
        for vertex in range(n):
            side[vertex], scratch.external[vertex] = 0, 0.0
        tally = Tally(0.0, leaves, np.int64(0), volume, 0.0)  # type: ignore[arg-type]
        walk = Walk(np.bool_(True), patience, below(seed, 2 * attempt, n), uniform(seed, 2 * attempt + 1))  # type: ignore[arg-type]
        tally = improve(level, side, scratch, tally, least, walk)
        found = score(refine(level, side, scratch, tally, least, patience, search.passes), least)
        if found < best_score:
            best_score = found
            for vertex in range(n):
                best[vertex] = side[vertex]
