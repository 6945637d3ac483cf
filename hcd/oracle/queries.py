"""Placing a vertex: the paper's Oracle procedure (Algorithm 5).

A few walks from the vertex collide with those of the leaf clusters. Undoing the clusters' own dot products turns the
collisions into coordinates: about 1 for each cluster that holds the vertex, and 0 for the others.
"""

from typing import NamedTuple

import numpy as np

from hcd.kernels.hash_index import HashIndex, hash_of, home, index_of, search
from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing, kernel
from hcd.oracle.adjacency import Adjacency, stream
from hcd.oracle.walks import Visits, Walk, run_random_walks

_LEAST_COORDINATE = 0.45
_LEAST_MARGIN = 0.15
# A vertex still in doubt walks again: (times the walkers, standard deviations by which a child must win).
_ROUNDS = ((1, 2.0), (4, 2.0), (16, 1.0))
_WALKERS_AT_ONCE = 2**16
_AHEAD = 16


class TreeSketch(NamedTuple):
    """All that queries need, besides the graph."""

    paths: np.ndarray  # int32[leaves, levels]: the clusters that hold each leaf, coarsest first
    table: Visits  # the mean walk of each leaf, over degrees
    inverse: np.ndarray  # float64[leaves, leaves]: of the dot products of those walks
    walk: Walk
    seed: int


class _Endpoints(NamedTuple):
    lookup: HashIndex
    vertices: np.ndarray  # int64, distinct
    starts: np.ndarray  # the rows of the table for vertices[i] are starts[i]:starts[i + 1]
    table: Visits


class _Level(NamedTuple):
    parent: np.ndarray  # of each cluster; 0 on the first level
    projection: np.ndarray  # float64[clusters, leaves]: from collisions to each cluster's coordinate


class Placer:
    def __init__(self, graph: Adjacency, sketch: TreeSketch) -> None:
        self._graph, self._sketch = graph, sketch
        vertex = sketch.table.vertex
        starts = np.flatnonzero(np.r_[True, vertex[1:] != vertex[:-1], True])
        vertices = vertex[starts[:-1]].astype(np.int64)
        self._endpoints = _Endpoints(index_of(vertices, len(vertices)), vertices, starts, sketch.table)
        self._levels = [
            _Level(parent, (labels == np.arange(len(parent))[:, None]) @ sketch.inverse)
            for labels, parent in zip(sketch.paths.T, parents_of(sketch.paths), strict=True)
        ]

    def place(self, vertices: np.ndarray) -> np.ndarray:
        """A row of labels for each vertex, which ends in -1 from the level at which no child is clearly its own."""
        labels = np.full((len(vertices), len(self._levels)), -1, np.int32)
        doubtful = np.arange(len(vertices))
        for effort, sureness in _ROUNDS:
            walk = self._sketch.walk._replace(walkers=effort * self._sketch.walk.walkers)
            at_once = max(_WALKERS_AT_ONCE // walk.walkers, 1)
            for first in range(0, len(doubtful), at_once):
                batch = doubtful[first : first + at_once]
                labels[batch] = self._descend(vertices[batch], walk, sureness)
            doubtful = doubtful[labels[doubtful, -1] < 0]
        return labels

    def _descend(self, vertices: np.ndarray, walk: Walk, sureness: float) -> np.ndarray:
        visits = run_random_walks(self._graph, vertices, walk, stream(self._sketch.seed, walk.walkers))
        products, variances = np.zeros((2, len(vertices), len(self._sketch.paths)))
        _dot_products_with_leaves(self._endpoints, visits, products, variances)
        path = [np.zeros(len(vertices), np.int32)]
        for level in self._levels:
            path.append(_choose_children(level, path[-1], products, variances, sureness))
        return np.stack(path[1:], axis=1)


def parents_of(paths: np.ndarray) -> list[np.ndarray]:
    """For each level, the parent of each of its clusters. The root is 0."""
    above = np.c_[np.zeros(len(paths), np.int32), paths]
    return [above[np.unique(labels, return_index=True)[1], level] for level, labels in enumerate(paths.T)]


@borrowing
def _dot_products_with_leaves(ends: _Endpoints, visits: Visits, products: np.ndarray, variances: np.ndarray) -> None:
    """Collisions are rare and nearly independent, so the sum of their squares is the variance of their sum."""
    for visit in range(len(visits.vertex)):
        coming = np.int64(visits.vertex[min(visit + _AHEAD, len(visits.vertex) - 1)])
        prefetch(ends.lookup.slots, home(ends.lookup, hash_of(ends.lookup, coming)))
        vertex = np.int64(visits.vertex[visit])
        hashed = hash_of(ends.lookup, vertex)
        _, position = search(ends.lookup, ends.vertices, vertex, hashed, home(ends.lookup, hashed))
        if position >= 0:
            for row in range(ends.starts[position], ends.starts[position + 1]):
                collision = np.float64(visits.mass[visit]) * ends.table.mass[row]
                products[visits.owner[visit], ends.table.owner[row]] += collision
                variances[visits.owner[visit], ends.table.owner[row]] += collision**2


@kernel
def _choose_children(
    level: _Level, parents: np.ndarray, products: np.ndarray, variances: np.ndarray, sureness: float
) -> np.ndarray:
    """ProjectedDotProduct with each child. Sums run in a fixed order, so no answer depends on the rest of the batch."""
    chosen = np.empty_like(parents)
    for query in range(len(parents)):
        best = second = -1
        highest = runner_up = -np.inf
        for child in range(len(level.parent)):
            if level.parent[child] == parents[query]:
                coordinate = 0.0
                for leaf in range(products.shape[1]):
                    coordinate += level.projection[child, leaf] * products[query, leaf]
                if coordinate > highest:
                    best, highest, second, runner_up = child, coordinate, best, highest
                elif coordinate > runner_up:
                    second, runner_up = child, coordinate
        if second >= 0:
            variance = 0.0
            for leaf in range(products.shape[1]):
                variance += (level.projection[best, leaf] - level.projection[second, leaf]) ** 2 * variances[
                    query, leaf
                ]
            if highest < _LEAST_COORDINATE or highest - runner_up < max(_LEAST_MARGIN, sureness * variance**0.5):
                best = -1
        chosen[query] = best
    return chosen
