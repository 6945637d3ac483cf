"""Graphs with a planted hierarchy, and scores for finding it again."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from hcd.kernels.graph import from_edges


class Planted(NamedTuple):
    graph: sparse.csr_array
    labels: np.ndarray  # a row for each vertex and a column for each level, as the oracle answers


def even_paths(*branching):
    """The leaves of a tree in which each node of level i has branching[i] children."""
    leaves = np.arange(np.prod(branching))
    return np.stack([leaves // (len(leaves) // count) for count in np.cumprod(branching)], axis=1)


def planted(n, paths, gamma=0.1, degree=24, sizes=None, skew=0.0, spread=0.0, bipartite=False, seed=0):
    """A random graph on shuffled vertices, in which each level up holds `gamma` times the edges of the one below.

    `sizes` are relative. A vertex's degree falls with its rank to the power `skew`; weights are log-normal by `spread`.
    """
    random, paths = np.random.default_rng(seed), np.asarray(paths)
    sizes = np.ones(len(paths)) if sizes is None else np.asarray(sizes)
    sizes = (sizes / sizes.sum() * n).astype(int) // 2 * 2
    apart = (paths[:, None] != paths).sum(axis=2)
    peers = np.array([np.bincount(row, sizes)[row] for row in apart])
    share = gamma**apart * sizes / peers * sizes[:, None]
    share = np.minimum(share, share.T)
    counts = random.multinomial(n * degree // 2, share.ravel() / share.sum()).reshape(share.shape)
    name, first = random.permutation(sizes.sum()).astype(np.int32), sizes.cumsum() - sizes
    ends = []
    for side, leaves in enumerate(np.indices(share.shape)):
        pieces = []
        for leaf, count in zip(leaves.ravel(), counts.ravel(), strict=True):
            rank = (random.random(count) ** (1 / (1 - skew)) * sizes[leaf]).astype(int)
            pieces.append(name[first[leaf] + (rank // 2 * 2 + side if bipartite else rank)])
        ends.append(np.concatenate(pieces))
    weight = random.lognormal(0, spread, counts.sum()) if spread else None
    indptr, indices, weights = from_edges(len(name), *ends, weight)
    graph = sparse.csr_array((weights, indices, indptr.astype(np.int32)), (len(name), len(name)))
    return Planted(graph, paths.astype(np.int16).repeat(sizes, axis=0)[name.argsort()])


def accuracies(found, true):
    """For each level, the share of vertices that the best matching of clusters gets right. Outliers are wrong."""
    shares = []
    for ours, theirs in zip(found.T, true.T, strict=True):
        both = sparse.coo_array((np.ones(len(ours)), (ours + 1, theirs))).toarray()[1:]
        shares.append(both[linear_sum_assignment(both, maximize=True)].sum() / len(ours))
    return shares


def hierarchy_cost(graph, labels):
    """Dasgupta's cost of the tree in which each vertex hangs from the last cluster that it was placed in."""
    edges = sparse.triu(graph, format="coo")
    leaves = np.full(edges.nnz, len(labels))
    for level in labels.T:
        together = (level[edges.row] == level[edges.col]) & (level[edges.row] >= 0)
        leaves[together] = np.bincount(level[level >= 0])[level[edges.row[together]]]
    return edges.data @ leaves
