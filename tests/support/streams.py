"""Generated edge streams with known cuts, and exact measures of how well a sketch keeps them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


class Stream(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    group: np.ndarray  # the planted group of each vertex

    @property
    def edges(self):
        return self.source, self.target, self.weight

    def rows(self, rows):
        return Stream(self.source[rows], self.target[rows], self.weight[rows], self.group)


def planted(rng, vertices, arrivals, groups=8, inside=0.7, skewed=False):
    """Vertex v is in group v % groups. A share `inside` of arrivals stays in a group, and the rest go anywhere.

    With `skewed`, low vertices are hubs, and their pairs repeat.
    """
    size = vertices // groups
    draws = rng.random((2, arrivals))
    members = ((size + 1) ** draws - 1 if skewed else size * draws).astype(np.int64)
    home, anywhere = rng.integers(groups, size=(2, arrivals))
    away = np.where(rng.random(arrivals) < inside, home, anywhere)
    group = np.arange(size * groups) % groups
    return Stream(members[0] * groups + home, members[1] * groups + away, np.ones(arrivals), group)


def chained_cliques(rng, cliques, size, links=1):
    """Each clique is joined to the next by `links` edges. Arrivals are shuffled."""
    one, other = np.nonzero(np.tri(size, k=-1, dtype=bool))
    ends = [np.stack([one, other]) + clique * size for clique in range(cliques)]
    for clique in range(cliques - 1):
        ends.append(rng.integers(size, size=(2, links)) + np.array([[clique], [clique + 1]]) * size)
    source, target = rng.permutation(np.hstack(ends), axis=1)
    return Stream(source, target, np.ones(len(source)), np.repeat(np.arange(cliques), size))


def matrix_of(source, target, weight, vertices):
    """The symmetric adjacency, with repeats summed and no diagonal."""
    one_way = sparse.csr_array((np.where(source == target, 0.0, weight), (source, target)), (vertices, vertices))
    return one_way + one_way.T


def group_cuts(matrix, group):
    """The weight that leaves each group."""
    entries = matrix.tocoo()
    crossing = entries.data * (group[entries.row] != group[entries.col])
    return np.bincount(group[entries.row], crossing, minlength=group.max() + 1)


def worst_error(estimates, truths):
    return float(np.max(np.abs(estimates - truths)[truths > 0] / truths[truths > 0]))


def adversarial_error(true, kept, rng, rounds=300):
    """The error of the worst cut found by moving, again and again, a few of the vertices that would worsen it."""
    worst = 0.0
    for sign in (1, -1):
        side = rng.choice([-1.0, 1.0], true.shape[0])
        true_total, kept_total = true.sum(), kept.sum()
        for _ in range(rounds):
            true_gain, kept_gain = side * (true @ side), side * (kept @ side)
            ratio = (kept_total - kept_gain.sum()) / (true_total - true_gain.sum())
            worst = max(worst, abs(ratio - 1))
            movers = sign * (kept_gain - ratio * true_gain) > 0
            if not movers.any():
                break
            side[movers & (rng.random(len(side)) < 0.3)] *= -1
    return worst
