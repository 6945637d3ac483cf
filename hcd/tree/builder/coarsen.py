"""One step of coarsening: gather vertices into small clusters, and contract each into one vertex."""

import numpy as np

from hcd.kernels.jit import borrowing, kernel
from hcd.kernels.random import draw
from hcd.tree.builder.part import Level, count_entries
from hcd.tree.builder.shuffle import block_at, count_blocks


@kernel
def find_clusters(level: Level, groups: np.ndarray, cap: int, rounds: int, seed: int) -> tuple[np.ndarray, int]:
    """Each vertex's cluster, and their number. A cluster stays within `cap` leaves and within one of `groups`."""
    n = len(level.sizes)
    labels, favourites = np.empty(n, np.uint32), np.empty(n, np.uint32)
    loads, touched = np.empty(n, np.int32), np.empty(n + 1, np.uint32)
    for vertex in range(n):
        labels[vertex], loads[vertex] = vertex, level.sizes[vertex]
    connections = np.zeros(n, np.float32)
    for turn in range(rounds):
        _propagate(level, groups, labels, loads, favourites, connections, touched, cap, np.int64(draw(seed, turn)))
    _gather_leftovers(level, groups, labels, loads, favourites, touched, cap)
    count = 0
    for vertex in range(n):
        loads[vertex] = -1
    for vertex in range(n):
        if loads[labels[vertex]] < 0:
            loads[labels[vertex]] = count
            count += 1
        labels[vertex] = loads[labels[vertex]]
    return labels, count


@borrowing
def _propagate(
    level: Level,
    groups: np.ndarray,
    labels: np.ndarray,
    loads: np.ndarray,
    favourites: np.ndarray,
    connections: np.ndarray,
    touched: np.ndarray,
    cap: int,
    seed: int,
) -> None:
    """Each vertex joins the cluster with room that rates best by connection² / size. `connections` stays zero."""
    starts, ends, indices, weights, sizes, _, _ = level
    n = len(sizes)
    noise = np.uint32(draw(seed, 1) | np.uint64(1))
    for visit in range(count_blocks(n)):
        first, stop = block_at(n, seed, visit)
        for vertex in range(first, stop):
            count = np.uint32(0)
            for entry in range(starts[vertex], ends[vertex]):
                label = labels[indices[entry]]
                touched[count] = label
                count = np.uint32(count + (connections[label] == 0))
                connections[label] += weights[entry]
            own, size, group = labels[vertex], sizes[vertex], groups[vertex]
            loads[own] -= size
            best = favourite = own
            best_rating = top_rating = 0.0
            for slot in range(count):
                label = touched[slot]
                connection = np.float64(connections[label])
                connections[label] = 0
                jitter = 1.0 + 2.0**-36 * np.uint32((label + vertex) * noise)
                rating = connection * connection * jitter * (groups[label] == group) / (loads[label] + size)
                if rating > top_rating:
                    favourite, top_rating = label, rating
                rating *= loads[label] + size <= cap
                if rating > best_rating:
                    best, best_rating = label, rating
            labels[vertex], favourites[vertex] = best, favourite
            loads[best] += size


@borrowing
def _gather_leftovers(
    level: Level,
    groups: np.ndarray,
    labels: np.ndarray,
    loads: np.ndarray,
    favourites: np.ndarray,
    hosts: np.ndarray,
    cap: int,
) -> None:
    """Vertices left alone join others with the same favourite: a hub's leaves, or those with no edge at all."""
    n = len(labels)
    for label in range(n + 1):
        hosts[label] = n
    for vertex in range(n):
        own, size = labels[vertex], level.sizes[vertex]
        if loads[own] == size:
            key = np.int64(favourites[vertex]) if level.degrees[vertex] > 0 else n
            host = hosts[key]
            if host < n and loads[host] + size <= cap and groups[host] == groups[vertex]:
                labels[vertex] = host
                loads[host] += size
            else:
                hosts[key] = own


@kernel
def contract(level: Level, labels: np.ndarray, count: int) -> Level:
    """The graph of the clusters. Room for edges that turn out to merge is never touched, so takes no memory."""
    entries = min(count_entries(level), count * count)
    coarse = Level(
        np.empty(count, np.uint32),
        np.empty(count, np.uint32),
        np.empty(entries + 1, np.uint32),
        np.empty(entries + 1, np.float32),
        np.zeros(count, np.int32),
        np.empty(count, np.float64),
        np.zeros(count, np.float64),
    )
    starts, ends, indices, weights, sizes, _, volumes = level
    n = len(labels)
    firsts, members = np.zeros(count + 2, np.uint32), np.empty(n, np.uint32)
    for vertex in range(n):
        firsts[labels[vertex] + 2] += 1
        coarse.sizes[labels[vertex]] += sizes[vertex]
        coarse.volumes[labels[vertex]] += volumes[vertex]
    for label in range(count):
        firsts[label + 2] += firsts[label + 1]
    for vertex in range(n):
        members[firsts[labels[vertex] + 1]] = vertex
        firsts[labels[vertex] + 1] += 1

    connections = np.zeros(count, np.float32)
    filled = np.uint32(0)
    for label in range(count):
        coarse.starts[label] = filled
        connections[label] = 1  # as if already listed, so that no loop is
        for slot in range(firsts[label], firsts[label + 1]):
            for entry in range(starts[members[slot]], ends[members[slot]]):
                neighbour = labels[indices[entry]]
                coarse.indices[filled] = neighbour
                filled = np.uint32(filled + (connections[neighbour] == 0))
                connections[neighbour] += weights[entry]
        connections[label], degree = 0, 0.0
        for entry in range(coarse.starts[label], filled):
            coarse.weights[entry] = connections[coarse.indices[entry]]
            connections[coarse.indices[entry]] = 0
            degree += coarse.weights[entry]
        coarse.ends[label], coarse.degrees[label] = filled, degree
    return coarse
