"""The graph that the search works on, and the smaller graphs whose nodes are groups of its vertices."""

import math
from typing import NamedTuple

import numpy as np

from hcd.kernels.graph import Graph
from hcd.kernels.jit import inlined, kernel
from hcd.kernels.union_find import find, singletons, unite
from hcd.tree.communities.evidence import INNER_VOLUME, PART_SIZE, PART_VOLUME, SIZE, TALLY_WIDTH, VOLUME, add

_SATURATION = 4.0
_LEAST_WEIGHT = 1e-6


class Level(NamedTuple):
    """Rows as in `Graph`, with float32 weights, and a tally for each node."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    tallies: np.ndarray


def first_level(graph: Graph, order: np.ndarray) -> Level:
    """Node i is the vertex `order[i]`, so neighbours lie near each other in memory."""
    n, entries = len(order), len(graph.indices)
    position = np.empty(n, np.int32)
    position[order] = np.arange(n)
    level = Level(
        np.zeros(n + 1, np.int64), np.empty(entries, np.int32), np.empty(entries, np.float32), np.ones((n, TALLY_WIDTH))
    )
    _temper(graph, order, position, level)
    _count_observations(level)
    part = connected_parts(level, np.zeros(n, np.int32))
    level.tallies[:, PART_SIZE] = np.bincount(part)[part]
    level.tallies[:, PART_VOLUME] = np.bincount(part, level.tallies[:, VOLUME])[part]
    return level


@kernel
def _temper(graph: Graph, order: np.ndarray, position: np.ndarray, level: Level) -> None:
    """Fills the rows. A weight counts in proportion up to a few times those around it, and little more beyond.

    Otherwise, where weights have a long tail, a few heavy edges would drown what all the others say.
    """
    indptr, indices, weights = graph
    root_of_usual = np.empty(len(order))
    for vertex in range(len(order)):
        logs = 0.0
        for entry in range(indptr[vertex], indptr[vertex + 1]):
            logs += math.log(weights[entry])
        root_of_usual[vertex] = math.exp(logs / max(indptr[vertex + 1] - indptr[vertex], 1) / 2)
    filled = 0
    for node in range(len(order)):
        vertex = order[node]
        for entry in range(indptr[vertex], indptr[vertex + 1]):
            ceiling = _SATURATION * (root_of_usual[vertex] * root_of_usual[indices[entry]])
            level.indices[filled] = position[indices[entry]]
            level.weights[filled] = max(weights[entry] / (weights[entry] + ceiling), _LEAST_WEIGHT)
            filled += 1
        level.indptr[node + 1] = filled


@kernel
def _count_observations(level: Level) -> None:
    """Weights have no unit, but evidence is counted in independent observations.

    So an edge is measured against the typical weight, Σw²/Σw, at its ends, and all together come to Kish's effective
    sample size. Equal weights all become 1.
    """
    indptr, indices, weights, tallies = level
    root_of_typical = np.empty(len(tallies))
    for node in range(len(tallies)):
        total = squares = 0.0
        for entry in range(indptr[node], indptr[node + 1]):
            total += weights[entry]
            squares += np.float64(weights[entry]) ** 2
        root_of_typical[node] = math.sqrt(squares / total)
    total = squares = 0.0
    for node in range(len(tallies)):
        for entry in range(indptr[node], indptr[node + 1]):
            weights[entry] /= root_of_typical[node] * root_of_typical[indices[entry]]
            total += weights[entry]
            squares += np.float64(weights[entry]) ** 2
    for node in range(len(tallies)):
        tallies[node, VOLUME] = tallies[node, INNER_VOLUME] = 0.0
        for entry in range(indptr[node], indptr[node + 1]):
            weights[entry] *= total / squares
            tallies[node, VOLUME] += weights[entry]


@kernel
def connected_parts(level: Level, labels: np.ndarray) -> np.ndarray:
    """Labels from 0 on, in order of first member, for the connected parts of groups labelled from 0 on.

    Two edges a node nearly always connect most of a group. Nodes within that majority need no second look, since
    an edge that leaves it is seen from its other end.
    """
    indptr, indices = level.indptr, level.indices
    sets = singletons(len(labels))
    sizes = np.zeros(len(labels), np.int32)
    for label in labels:
        sizes[label] += 1
    for most_edges in (2, len(labels)):
        for node in range(len(labels)):
            edges_left = 0 if -2 * sets[find(sets, node)] > sizes[labels[node]] else most_edges
            for entry in range(indptr[node], indptr[node + 1]):
                if not edges_left:
                    break
                if labels[indices[entry]] == labels[node]:
                    unite(sets, node, indices[entry])
                    edges_left -= 1
    parts = np.full(len(labels), -1, np.int32)
    count = 0
    for node in range(len(labels)):
        root = find(sets, node)
        if parts[root] < 0:
            parts[root] = count
            count += 1
        parts[node] = parts[root]
    return parts


def overlay(level: Level, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The connected parts of the nodes that agree in both labellings."""
    pairs = first.astype(np.int64) << 32 | second.astype(np.uint32)
    return connected_parts(level, np.unique(pairs, return_inverse=True)[1].astype(np.int32))


def compact(labels: np.ndarray) -> np.ndarray:
    """The same groups in the same order, with no label unused."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]


def contract(level: Level, labels: np.ndarray) -> Level:
    """A node for each label; none may be unused."""
    count = int(labels.max(initial=-1)) + 1
    # Only the pages that are written take memory.
    room = min(len(level.indices), count * count)
    coarse = Level(
        np.zeros(count + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
        np.zeros((count, TALLY_WIDTH)),
    )
    _contract(level, labels, np.argsort(labels, kind="stable"), coarse)
    return coarse._replace(indices=coarse.indices[: coarse.indptr[-1]], weights=coarse.weights[: coarse.indptr[-1]])


@kernel
def _contract(level: Level, labels: np.ndarray, by_label: np.ndarray, coarse: Level) -> None:
    """`links` is all zeros between one group and the next."""
    tallies = level.tallies
    links, linked = np.zeros(len(coarse.tallies)), np.empty(len(coarse.tallies) + 1, np.int32)
    filled = count = 0
    for rank in range(len(by_label)):
        node = by_label[rank]
        group = labels[node]
        add(coarse.tallies, group, tallies[node, SIZE], tallies[node, VOLUME], tallies[node, INNER_VOLUME])
        count = gather_links(level, node, labels, links, linked, count)
        if rank + 1 == len(by_label) or labels[by_label[rank + 1]] != group:
            coarse.tallies[group, INNER_VOLUME] += links[group]
            for shared in range(PART_SIZE, TALLY_WIDTH):
                coarse.tallies[group, shared] = tallies[node, shared]
            for other in linked[:count]:
                if other != group:
                    coarse.indices[filled], coarse.weights[filled] = other, links[other]
                    filled += 1
                links[other] = 0.0
            coarse.indptr[group + 1], count = filled, 0


@inlined
def gather_links(level: Level, node: int, labels: np.ndarray, links: np.ndarray, linked: np.ndarray, count: int) -> int:
    """Adds the node's weight towards each label to `links`, and lists new labels in `linked` from `count` on.

    Returns the new count. `linked` needs one spare slot, which spares the loop a branch that cannot be predicted.
    """
    for entry in range(level.indptr[node], level.indptr[node + 1]):
        label = np.uint32(labels[np.uint32(level.indices[entry])])
        linked[count] = label
        count += links[label] == 0
        links[label] += level.weights[entry]
    return count
