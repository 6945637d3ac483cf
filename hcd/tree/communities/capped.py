"""Connected groups under a cap on their size, which keep as much weight inside as simulated annealing can find."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcd.kernels.graph import Graph
from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.random import below, uniform
from hcd.tree.communities.hubs import damp
from hcd.tree.communities.labels import crossed
from hcd.tree.communities.merges import by_size
from hcd.tree.communities.network import Network, connected_parts, interiors
from hcd.tree.communities.temper import tempered

# At first a move that loses one plain edge is taken about once in 30 tries.
_TEMPERATURE = 0.3
# Three hundred sweeps come within 2% of what five times as many find. A large graph gets a few seconds' worth.
_FEWEST_SWEEPS, _MOST_SWEEPS, _ENTRIES_READ = 20, 500, 500_000_000
# A group has seats for this many times its first size, so that memory follows the vertices whatever the cap.
_MOST_GROWTH = 8


class _Seating(NamedTuple):
    """A group's members are in the first `size[group]` of its seats, from `first[group]` to `first[group + 1]`."""

    labels: np.ndarray
    seat: np.ndarray  # by node
    seats: np.ndarray
    first: np.ndarray
    size: np.ndarray


def capped(graph: Graph, hubs: pa.Table, coarsest: np.ndarray, subtrees: np.ndarray, max_size: int) -> np.ndarray:
    """Parts each community of the `coarsest` level that is too large, starting from `subtrees` that are not."""
    n = len(coarsest)
    network, damping = tempered(graph, np.arange(n)), np.ones(n)
    damping[hubs["node"].to_numpy()] = hubs["damping"].to_numpy()
    damp(network, damping)
    inner, nodes = interiors(network, coarsest, np.bincount(coarsest) > max_size)
    labels = crossed(coarsest[nodes], subtrees[nodes])
    if len(nodes):
        size = np.bincount(labels)
        first = np.append(0, np.minimum(_MOST_GROWTH * size, max_size).cumsum())
        seating = _Seating(labels, np.empty(len(nodes), np.int64), np.empty(first[-1], np.int64), first, 0 * size)
        _anneal(inner, seating, int(np.clip(_ENTRIES_READ // len(inner.indices), _FEWEST_SWEEPS, _MOST_SWEEPS)))
    parts = np.full(n, -1, np.int32)
    parts[nodes] = labels
    return by_size(connected_parts(network, coarsest, parts))


@borrowing
def _anneal(network: Network, seating: _Seating, sweeps: int) -> None:
    """Each node tries the group of a random neighbour. If that is full, it swaps with a random member."""
    labels, seat, seats, first, size = seating
    for node in range(len(labels)):
        _sit(seating, node, labels[node], first[labels[node]] + size[labels[node]])
        size[labels[node]] += 1
    for sweep in range(sweeps):
        temperature = _TEMPERATURE * (1 - (sweep + 1) / sweeps)
        for node in range(len(labels)):
            start, stop = np.int64(network.indptr[node]), np.int64(network.indptr[node + 1])
            home, away = labels[node], labels[network.indices[start + below(sweep, 3 * node, stop - start)]]
            if away == home:
                continue
            is_full = size[away] == first[away + 1] - first[away]
            partner = seats[first[away] + below(sweep, 3 * node + 1, size[away])] if is_full else -1
            gain = _gain(network, labels, node, away, partner)
            if is_full:
                gain += _gain(network, labels, partner, home, node)
            if gain <= temperature * math.log(uniform(sweep, 3 * node + 2)):
                continue
            left = seat[node]
            if is_full:
                _sit(seating, node, away, seat[partner])
                _sit(seating, partner, home, left)
            else:
                size[home] -= 1
                _sit(seating, seats[first[home] + size[home]], home, left)
                _sit(seating, node, away, first[away] + size[away])
                size[away] += 1


@inlined
def _gain(network: Network, labels: np.ndarray, node: int, group: int, partner: int) -> float:
    """The weight that a node gains by going to a group that `partner` leaves."""
    gain = 0.0
    for entry in range(network.indptr[node], network.indptr[node + 1]):
        other = network.indices[entry]
        sign = np.float32((labels[other] == group) & (other != partner)) - np.float32(labels[other] == labels[node])
        gain += sign * network.weights[entry]
    return gain


@inlined
def _sit(seating: _Seating, node: int, group: int, seat: int) -> None:
    seating.labels[node], seating.seat[node], seating.seats[seat] = group, seat, node
