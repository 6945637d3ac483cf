"""Seeded graphs of many kinds, as symmetric SciPy matrices."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree


def adjacency(n, source, target, weight=None):
    """Repeats add up, and loops are dropped."""
    source, target = np.asarray(source, np.int32), np.asarray(target, np.int32)
    weight = np.ones(len(source)) if weight is None else np.asarray(weight, float)
    proper = source != target
    half = sparse.csr_array((weight[proper], (source[proper], target[proper])), (n, n))
    return half + half.T


def shuffled(graph, seed=0):
    """The same graph with its vertices renamed, so that their numbers tell nothing."""
    names = np.random.default_rng(seed).permutation(graph.shape[0])
    return graph[names][:, names]


def clique(n):
    return adjacency(n, *np.triu_indices(n, 1))


def path(n):
    return adjacency(n, np.arange(n - 1), np.arange(1, n))


def star(n):
    return adjacency(n, np.zeros(n - 1), np.arange(1, n))


def union(*graphs):
    return sparse.block_diag(graphs, format="csr")


def grid(rows, columns):
    return sparse.csr_array(sparse.kronsum(path(rows), path(columns)))


def uniform(n, edges, seed=0):
    return adjacency(n, *np.random.default_rng(seed).integers(n, size=(2, edges)))


def nested_edges(n, edges, seed=0, levels=6, decay=0.5):
    """Edges in a binary hierarchy of 2**levels blocks of neighbouring numbers; each level up has `decay` as many."""
    rng = np.random.default_rng(seed)
    shares = decay ** np.arange(levels + 1)
    span = n / 2**levels * 2.0 ** rng.choice(levels + 1, edges, p=shares / shares.sum())
    source = rng.integers(n, size=edges)
    return source, np.minimum(((source // span + rng.random(edges)) * span).astype(np.int64), n - 1)


def nested(n, edges, seed=0, levels=6, decay=0.5):
    names = np.random.default_rng(seed + 1).permutation(n).astype(np.int32)
    source, target = nested_edges(n, edges, seed, levels, decay)
    return adjacency(n, names[source], names[target])


def social_edges(n, edges, seed=0, groups=20, mixing=0.3):
    """Heavy-tailed degrees, and groups that keep all but `mixing` of their edges."""
    rng = np.random.default_rng(seed)
    source, target = (n * rng.random((2, edges)) ** 2.5).astype(np.int64)
    within = np.minimum(target - target % groups + source % groups, n - 1)
    return source, np.where(rng.random(edges) < mixing, target, within)


def social(n, edges, seed=0, groups=20, mixing=0.3):
    return shuffled(adjacency(n, *social_edges(n, edges, seed, groups, mixing)), seed)


def nearest_neighbours(n, neighbours=5, seed=0):
    """Random points of a square, each joined to those nearest."""
    points = np.random.default_rng(seed).random((n, 2))
    nearest = KDTree(points).query(points, neighbours + 1)[1][:, 1:]
    return adjacency(n, np.arange(n).repeat(neighbours), nearest.ravel())
