"""Tell faint structure from none by cross-validation: do groups found on some edges predict the others?"""

import numpy as np

from hcd.kernels.jit import borrowing
from hcd.kernels.random import below
from hcd.tree.communities.labels import parents_of
from hcd.tree.communities.leiden import leiden, modularity_mass
from hcd.tree.communities.network import Network, degrees, inner_volumes, new_network, node_count, trimmed

# One edge in this many is held out: enough to test on, and few enough to leave the groups visible.
_FOLDS = 4
# Standard deviations above chance. A random graph gets there once in 30,000 times.
_SIGNIFICANT = 4.0


def has_structure(network: Network, whole: np.ndarray) -> np.ndarray:
    """By whole. No edge may link two."""
    seen, unseen = (new_network(node_count(network), len(network.indices)) for _ in range(2))
    _deal(network, seen, unseen)
    seen, unseen = trimmed(seen), trimmed(unseen)
    degree = degrees(seen)[0]
    labels = leiden(seen, modularity_mass(degree, np.bincount(whole, degree)[whole])).labels
    (degree, squares), whole_of_group = degrees(unseen), parents_of(labels, whole)
    volume = np.maximum(np.bincount(whole, degree), 1e-30)
    chance = np.bincount(whole_of_group, np.bincount(labels, degree) ** 2) / volume**2
    excess = np.bincount(whole_of_group, inner_volumes(unseen, labels)) - chance * volume
    return (
        excess > _SIGNIFICANT * np.sqrt(2 * np.bincount(whole, squares) * np.abs(chance * (1 - chance))) + 1e-6 * volume
    )


@borrowing
def _deal(network: Network, seen: Network, unseen: Network) -> None:
    for node in range(len(network.indptr) - 1):
        seen.indptr[node + 1], unseen.indptr[node + 1] = seen.indptr[node], unseen.indptr[node]
        for entry in range(network.indptr[node], network.indptr[node + 1]):
            other = np.int64(network.indices[entry])
            hand = seen if below(min(node, other), max(node, other), _FOLDS) else unseen
            hand.indices[hand.indptr[node + 1]], hand.weights[hand.indptr[node + 1]] = other, network.weights[entry]
            hand.indptr[node + 1] += 1
