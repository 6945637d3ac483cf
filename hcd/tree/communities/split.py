"""Split wholes into groups. Modularity proposes them, and their description length decides."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing
from hcd.tree.communities.evidence import Wholes, observations_per_weight, worth
from hcd.tree.communities.joins import closest_joins, without_strays
from hcd.tree.communities.labels import apart, compact, group_count, parents_of
from hcd.tree.communities.leiden import TIE, Partition
from hcd.tree.communities.network import Links, Network, connected_parts, contract, degrees, gather, new_links

# The first sweep puts most vertices right, and the second those that hang on them.
_SWEEPS = 2
# The pieces of a random group are about 0.7 as close as can be. They must join before a real group joins one of them.
_NEARLY = 0.7


class Scope(NamedTuple):
    """A network in which no edge links two wholes."""

    network: Network
    degree: np.ndarray
    whole: np.ndarray  # by node
    wholes: Wholes


def scope_of(network: Network, whole: np.ndarray, price: np.ndarray, thin: float = 0.0) -> Scope:
    """`whole` and `price` are by node."""
    degree, squares = degrees(network)
    volume, whole_price = np.bincount(whole, degree), np.empty(group_count(whole))
    whole_price[whole] = price
    unit = observations_per_weight(volume, np.bincount(whole, squares))
    return Scope(network, degree, whole, Wholes(volume, unit, whole_price, thin))


def significant(scope: Scope, proposed: Partition, loyalty: float) -> Partition:
    """The proposal, with the groups joined that only chance tells apart, and single vertices put right."""
    pruned = _pruned(scope, proposed)
    return _pruned(scope, _polished(scope, pruned, loyalty)) if len(pruned.groups.indices) else pruned


def _pruned(scope: Scope, partition: Partition) -> Partition:
    """Joins groups until each whole is one, and takes the cut through those joins that is worth most."""
    labels, groups = partition
    size, volume, whole = np.bincount(labels), np.bincount(labels, scope.degree), parents_of(labels, scope.whole)
    best = worth(size, volume, degrees(groups)[0], whole, scope.wholes)
    chosen, current = apart(len(size)), apart(len(size))
    while len(groups.indices):
        step = closest_joins(groups, volume, whole, _NEARLY).labels
        groups, whole, current = contract(groups, step), parents_of(step, whole), step[current]
        size, volume, best = (
            np.bincount(step, size).astype(np.int64),
            np.bincount(step, volume),
            np.bincount(step, best),
        )
        together = worth(size, volume, degrees(groups)[0], whole, scope.wholes)
        is_better = (together > best) & (np.bincount(step) > 1)
        best = np.where(is_better, together, best)
        chosen = np.where(is_better[current], parents_of(current, apart(len(current)))[current], chosen)
    chosen = compact(chosen)
    return Partition(chosen[labels], contract(partition.groups, chosen))


def _polished(scope: Scope, partition: Partition, loyalty: float) -> Partition:
    """Moves each vertex to its likeliest group. Unlike modularity, this knows each group's own density."""
    labels = partition.labels.copy()
    whole, leaving = parents_of(labels, scope.whole), degrees(partition.groups)[0]
    volume = np.maximum(np.bincount(labels, scope.degree), 1e-30)
    share = volume / np.maximum(scope.wholes.volume[whole], volume)
    # Rates are multiples of what the degrees alone would give. One more edge keeps that between groups above 0.
    crossing = np.bincount(whole, leaving) + 1 / np.maximum(scope.wholes.unit, 1e-30)
    between = (crossing / np.maximum(np.bincount(whole, volume * (1 - share)), 1e-30))[whole]
    inside = np.maximum((1 - leaving / volume) / share, 1.001 * between)
    rates = np.stack([np.log(inside / between), share * (inside - between)], axis=1)
    _move_to_likeliest(
        scope.network, scope.degree, labels, rates, (leaving > 0)[labels], new_links(len(whole)), loyalty
    )

    parts = connected_parts(scope.network, labels)
    size, origin = np.bincount(parts), parents_of(parts, labels)
    largest = np.zeros(len(whole), np.int64)
    np.maximum.at(largest, origin, size)
    is_stray = size < np.maximum(largest[origin], 2)  # a single vertex, or cut off from its group by the moves
    return without_strays(Partition(parts, contract(scope.network, parts)), is_stray, ~is_stray)


@borrowing
def _move_to_likeliest(
    network: Network,
    degree: np.ndarray,
    labels: np.ndarray,
    rates: np.ndarray,
    is_due: np.ndarray,
    links: Links,
    loyalty: float,
) -> None:
    """A group's `rates` are the log-likelihood gained for each unit of weight to it, and lost for each of degree."""
    for _ in range(_SWEEPS):
        for node in range(len(labels)):
            if not is_due[node]:
                continue
            count, best = gather(network, node, labels, links, 0), np.uint32(labels[node])
            links.weight[best] *= TIE + loyalty
            most = -np.inf
            for slot in range(count):
                group = links.groups[slot]
                gain = rates[group, 0] * links.weight[group] - rates[group, 1] * degree[node]
                links.weight[group] = 0
                best, most = group if gain > most else best, max(gain, most)
            is_due[node] = False
            if best != labels[node]:
                labels[node] = best
                for entry in range(network.indptr[node], network.indptr[node + 1]):
                    is_due[network.indices[entry]] = True
