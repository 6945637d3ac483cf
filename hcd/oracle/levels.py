"""The levels above the finest clusters, from the flow between those.

The paper finds each coarser level with longer walks. But the short ones already cross coarse cuts now and then, and
pooled over whole clusters their collisions measure even a thin flow, at no further read.
"""

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.spatial.distance import squareform

from hcd.oracle.dot_products import with_groups
from hcd.oracle.plan import walk_eigenvalue

_LEVEL_GAP = 2.5  # how many times denser a group must be within than towards its siblings


def leaf_paths(gram: np.ndarray, leaf: np.ndarray, steps: int) -> np.ndarray:
    """A row for each leaf cluster and a column for each level. A leaf above the last level is its own only child."""
    flows = _Flows(gram, leaf, steps)
    distance = flows.density.max() - flows.density
    root = to_tree(linkage(squareform(distance, checks=False), "average"))
    columns, level = [], [root]
    while not all(node.is_leaf() for node in level):
        level = [child for node in level for child in flows.children(node)]
        columns.append(np.empty(len(distance), np.int32))
        for label, node in enumerate(level):
            columns[-1][node.pre_order()] = label
    return np.stack(columns, axis=1)


class _Flows:
    def __init__(self, gram: np.ndarray, leaf: np.ndarray, steps: int) -> None:
        self._leaf = leaf
        self._by_sample, collisions = with_groups(gram, leaf)
        self._volume = collisions.sum(axis=1)
        scale = np.sqrt(np.outer(self._volume, self._volume))
        values, vectors = np.linalg.eigh(collisions / scale)
        # A root of the matrix turns the flow of whole walks into that of one step.
        self.density = (vectors * walk_eigenvalue(values, steps)) @ vectors.T / scale

    def children(self, parent: ClusterNode) -> list[ClusterNode]:
        """The highest nodes below `parent` that are surely denser than it. Merges between them are mere ties."""
        if parent.is_leaf():
            return [parent]
        density, witnesses = self._across(parent)
        bar = _LEVEL_GAP * density * (1 + 1 / max(witnesses, 1) ** 0.5) ** 2
        children, pending = [], [parent.right, parent.left]
        while pending:
            node = pending.pop()
            if node.is_leaf() or self._least_across(node) > bar:
                children.append(node)
            else:
                pending += [node.right, node.left]
        return children

    def _least_across(self, node: ClusterNode) -> float:
        """Three standard deviations down, since linkage picks the luckiest of many pairs."""
        density, witnesses = self._across(node)
        return density * max(1 - 1.5 / max(witnesses, 1) ** 0.5, 0) ** 2

    def _across(self, node: ClusterNode) -> tuple[float, float]:
        """The density of edges between a node's halves, and its witnesses: one over its relative variance."""
        left, right = node.left.pre_order(), node.right.pre_order()
        weights = np.outer(self._volume[left], self._volume[right])
        density = np.average(self.density[np.ix_(left, right)], weights=weights)
        return max(float(density), 0), min(self._witnesses(left, right), self._witnesses(right, left))

    def _witnesses(self, side: list[int], other: list[int]) -> float:
        seen = self._by_sample[np.isin(self._leaf, side)][:, other].sum(axis=1)
        return float(1 / ((seen**2).sum() / seen.sum() ** 2 - 1 / (len(seen) + 1))) if seen.any() else 0.0
