"""Spectral dot products from the collisions of walks (InitializeDotProductOracle and SpectralDotProduct).

Two walks from one cluster end in the same distribution, so the chance that they collide is the dot product of their
starts' spectral embeddings, each direction scaled by a power of its eigenvalue.
"""

import numpy as np

from hcd.kernels.jit import borrowing
from hcd.oracle.adjacency import Adjacency
from hcd.oracle.walks import Visits

_CLIP_RANK = 4


def tabulate(visits: Visits, owners: int) -> Visits:
    """A table: the visits in the order of their vertices, each pair of vertex and owner once."""
    # A plain sort is vectorised, and several times faster than an argsort.
    keys = visits.vertex.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(keys))
    keys.sort()
    vertex = (keys >> 32).astype(np.int32)
    keys &= 2**32 - 1
    return regroup(Visits(vertex, visits.owner[keys], visits.mass[keys]), np.arange(owners))


def regroup(table: Visits, group: np.ndarray) -> Visits:
    """The table with each owner replaced by its group. Those of group -1 are left out."""
    result = Visits(*(np.empty_like(column) for column in table))
    count = _add_up(table, group.astype(np.int32), np.full(len(group), -1), result)
    return Visits(*(column[:count] for column in result))


def per_degree(graph: Adjacency, table: Visits) -> np.ndarray:
    """Each mass over its vertex's number of neighbours, as a collision at a hub says little.

    The weighted degree would cost a read of the row, and any positive scale keeps the clusters' directions apart.
    """
    return table.mass / np.maximum(graph.lengths(table.vertex), 1).astype(np.float32)


def spectral_dot_products(graph: Adjacency, table: Visits, samples: int) -> np.ndarray:
    """The Gram matrix of the samples' walks. Its diagonal is zero: a walk's collisions with itself are mostly noise."""
    half = np.zeros((samples, samples), np.float32)
    _collide(table, per_degree(graph, table), half)
    return half + half.T


def without_spikes(gram: np.ndarray) -> np.ndarray:
    """Two samples that happen to lie close share many endpoints, and would pass for a cluster of their own."""
    if len(gram) <= _CLIP_RANK:
        return gram
    usual = np.partition(gram, -_CLIP_RANK, axis=1)[:, -_CLIP_RANK]
    return np.minimum(gram, np.maximum.outer(usual, usual))


def with_groups(gram: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums of dot products between each sample and each group, and between each two groups."""
    member = (group[:, None] == np.arange(group.max() + 1)).astype(np.float32)
    sums = (gram @ member).astype(float)
    return sums, member.T @ sums


@borrowing
def _add_up(table: Visits, group: np.ndarray, last_row: np.ndarray, result: Visits) -> int:
    """`last_row` is where each group was last written, which is the place to add to if the vertex is the same."""
    count = 0
    for row in range(len(table.vertex)):
        owner = group[table.owner[row]]
        if owner < 0:
            continue
        if last_row[owner] >= 0 and result.vertex[last_row[owner]] == table.vertex[row]:
            result.mass[last_row[owner]] += table.mass[row]
        else:
            result.vertex[count], result.owner[count], result.mass[count] = table.vertex[row], owner, table.mass[row]
            last_row[owner] = count
            count += 1
    return count


@borrowing
def _collide(table: Visits, scaled: np.ndarray, half: np.ndarray) -> None:
    """Each two rows of one vertex add to one side of the diagonal."""
    first = 0
    for row in range(len(table.vertex)):
        if table.vertex[row] != table.vertex[first]:
            first = row
        for other in range(first, row):
            half[table.owner[row], table.owner[other]] += scaled[row] * table.mass[other]
