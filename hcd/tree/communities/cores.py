"""The dense core of each small community: a fraud ring without the accounts that merely hang from it."""

import numpy as np

from hcd.kernels.heap import Heap, new_heap, pop, push
from hcd.kernels.jit import kernel
from hcd.tree.communities.levels import Level, overlay

SMALLEST_CORE = 3
LARGEST_PEELED = 1000


def cores_of(vertices: Level, community: np.ndarray) -> np.ndarray:
    """A label by vertex, or -1: the connected parts of each community's subset with the most weight a member."""
    sizes = np.bincount(community)
    peeled = np.flatnonzero(((sizes >= SMALLEST_CORE) & (sizes <= LARGEST_PEELED))[community])
    in_core = np.zeros(len(community), bool)
    _peel(vertices, community, peeled, len(sizes), new_heap(len(community)), in_core)
    part = overlay(vertices, community, in_core)
    is_core = np.bincount(part, in_core) >= SMALLEST_CORE
    return np.where(is_core, np.cumsum(is_core, dtype=np.int32) - 1, np.int32(-1))[part]


@kernel
def _peel(
    vertices: Level, community: np.ndarray, peeled: np.ndarray, count: int, heap: Heap, in_core: np.ndarray
) -> None:
    """Charikar's greedy: drop the member with least weight to the others, and remember the best set seen.

    A member's key in the heap is minus its weight towards the members that are left.
    """
    indptr, indices, weights, _ = vertices
    size, volume = np.zeros(count), np.zeros(count)
    for node in peeled:
        degree = 0.0
        for entry in range(indptr[node], indptr[node + 1]):
            if community[indices[entry]] == community[node]:
                degree += weights[entry]
        push(heap, node, -degree)
        size[community[node]] += 1
        volume[community[node]] += degree
    best_ratio, best_size, size_at_drop = np.zeros(count), np.zeros(count), np.zeros(len(community))
    for _ in range(len(peeled)):
        degree = -heap.keys[0]
        node = pop(heap)
        group = community[node]
        # On a tie the smaller set is the denser.
        if size[group] >= SMALLEST_CORE and volume[group] / size[group] >= best_ratio[group] * (1 - 1e-9):
            best_ratio[group], best_size[group] = volume[group] / size[group], size[group]
        size_at_drop[node] = size[group]
        size[group] -= 1
        volume[group] -= 2 * degree
        for entry in range(indptr[node], indptr[node + 1]):
            neighbour = indices[entry]
            if community[neighbour] == group and heap.slots[neighbour] >= 0:
                push(heap, neighbour, heap.keys[heap.slots[neighbour]] + weights[entry])
    for node in peeled:
        in_core[node] = size_at_drop[node] <= best_size[community[node]]
