"""Trees of a chosen shape over a chosen graph, made without the builder."""

import numpy as np
import pyarrow as pa

from hcd.kernels.graph import from_edges
from hcd.tree.describe import describe


def split_depths(n, left_size):
    """The depths of the tree in which a node of `size` leaves gives `left_size(size)` of them to its left child."""
    depths, pending = np.zeros(max(n - 1, 0), np.int32), [(0, n, 0)]
    while pending:
        start, stop, depth = pending.pop()
        if stop - start > 1:
            middle = start + left_size(stop - start)
            depths[middle - 1] = depth
            pending += [(start, middle, depth + 1), (middle, stop, depth + 1)]
    return depths


def shaped(n, source=(), target=(), weight=None, *, ids=None, order=None, left_size=lambda size: size // 2):
    ids = pa.array(np.arange(n)) if ids is None else pa.array(ids, pa.large_string())
    order = np.arange(n) if order is None else order
    graph = from_edges(n, source, target, weight)
    return describe(graph, ids, order, split_depths(n, left_size), exact=True, balance=1 / 3)


def random_tree(n, seed):
    """A tree of any balance, and the dense symmetric matrix of its random graph."""
    random = np.random.default_rng(seed)
    upper = np.triu(random.random((n, n)) * (random.random((n, n)) < 3 / max(n, 1)), 1)
    ends = upper.nonzero()
    tree = shaped(n, *ends, upper[ends], order=random.permutation(n), left_size=lambda size: random.integers(1, size))
    return tree, upper + upper.T


def members(tree):
    """The leaves below each node, from the linkage alone."""
    below = [[leaf] for leaf in range(len(tree))]
    for left, right in tree.linkage[:, :2].astype(int):
        below.append(below[left] + below[right])
    return below
