"""The minimum cut within a wide band around a bisection.

On roads and meshes the best cut runs through bottlenecks that can be far from the present one, with nothing
on the way for single moves to follow.
"""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing, kernel
from hcd.tree.builder.part import Level

_MAX_WAVES = 40


class Network(NamedTuple):
    """The band's vertices. All that lies beyond it is the source on one side and the sink on the other."""

    indptr: np.ndarray  # uint32
    heads: np.ndarray  # uint32, by arc
    reverses: np.ndarray  # uint32, by arc
    room: np.ndarray  # float32, by arc: the flow that it can still take
    excess: np.ndarray  # float64: flow waiting at a vertex; if negative, the room left from it to the sink


@kernel
def cut_band(level: Level, side: np.ndarray, external: np.ndarray, widths: tuple[int, int], sink: int) -> None:
    """Move the cut to the minimum among the `widths[s]` vertices of each side s that are nearest to it.

    Of equal cuts it takes the one that leaves the side `sink` smallest. A flow that is slow to end is given up.
    """
    n = len(side)
    band, places = np.empty(n, np.uint32), np.full(n, n, np.uint32)
    count = 0
    for own in range(2):
        count = _widen(level, side, external, own, band, places, count, count + widths[own])
    network = _network(level, side, band[:count], places, sink)
    distances, queue = np.empty(count, np.int32), np.empty(count, np.uint32)
    for _ in range(_MAX_WAVES):
        if not _wave(network, distances, queue):
            for place in range(count):
                side[band[place]] = sink if distances[place] >= 0 else 1 - sink
            return


@borrowing
def _widen(
    level: Level,
    side: np.ndarray,
    external: np.ndarray,
    own: int,
    band: np.ndarray,
    places: np.ndarray,
    count: int,
    limit: int,
) -> int:
    """Add one side's vertices to the band, breadth first from the cut."""
    n, head = len(side), count
    for vertex in range(n):
        if external[vertex] > 0 and side[vertex] == own and count < limit:
            band[count], places[vertex] = vertex, count
            count += 1
    while head < count:
        for entry in range(level.starts[band[head]], level.ends[band[head]]):
            neighbour = level.indices[entry]
            if places[neighbour] == n and side[neighbour] == own and count < limit:
                band[count], places[neighbour] = neighbour, count
                count += 1
        head += 1
    return count


@kernel
def _network(level: Level, side: np.ndarray, band: np.ndarray, places: np.ndarray, sink: int) -> Network:
    starts, ends, indices, weights, _, _, _ = level
    count = len(band)
    indptr, excess = np.zeros(count + 2, np.uint32), np.zeros(count, np.float64)
    for place in range(count):
        arcs = 0
        for entry in range(starts[band[place]], ends[band[place]]):
            if places[indices[entry]] < count:
                arcs += 1
            else:
                excess[place] += -weights[entry] if side[indices[entry]] == sink else weights[entry]
        indptr[place + 2] = indptr[place + 1] + arcs
    arcs = np.int64(indptr[count + 1])  # type: ignore[assignment]
    heads, reverses, room = np.empty(arcs, np.uint32), np.empty(arcs, np.uint32), np.empty(arcs, np.float32)
    for place in range(count):
        for entry in range(starts[band[place]], ends[band[place]]):
            other = places[indices[entry]]
            if other < place:
                forth, back = indptr[place + 1], indptr[other + 1]
                heads[forth], reverses[forth], room[forth] = other, back, weights[entry]
                heads[back], reverses[back], room[back] = place, forth, weights[entry]
                indptr[place + 1] += 1
                indptr[other + 1] += 1
    return Network(indptr, heads, reverses, room, excess)


@borrowing
def _wave(network: Network, distances: np.ndarray, queue: np.ndarray) -> bool:
    """Find each vertex's distance to the sink, or -1, then push all excess downhill. False once none can flow."""
    indptr, heads, reverses, room, excess = network
    head = tail = 0
    for vertex in range(len(excess)):
        distances[vertex] = -1
        if excess[vertex] < 0:
            distances[vertex], queue[tail] = 0, vertex
            tail += 1
    while head < tail:
        here = queue[head]
        head += 1
        for arc in range(indptr[here], indptr[here + 1]):
            if distances[heads[arc]] < 0 and room[reverses[arc]] > 0:
                distances[heads[arc]], queue[tail] = distances[here] + 1, heads[arc]
                tail += 1
    flowed = False
    for slot in range(tail - 1, -1, -1):
        here = queue[slot]
        if excess[here] > 0 and distances[here] > 0:
            flowed = True
            for arc in range(indptr[here], indptr[here + 1]):
                if distances[heads[arc]] == distances[here] - 1:
                    amount = min(excess[here], np.float64(room[arc]))
                    room[arc] -= amount
                    room[reverses[arc]] += amount
                    excess[here] -= amount
                    excess[heads[arc]] += amount
    return flowed
