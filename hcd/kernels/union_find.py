"""Disjoint sets in one int32 array: an entry is its item's parent, or minus the set's size at a root."""

import numpy as np

from hcd.kernels.jit import inlined


@inlined
def singletons(count: int) -> np.ndarray:
    """`count` sets of one item each."""
    sets = np.empty(count, np.int32)
    sets[:] = -1
    return sets


@inlined
def find(sets: np.ndarray, item: int) -> int:
    """The root of the set that holds `item`. Halves the path on the way."""
    while sets[item] >= 0:
        parent = sets[item]
        if sets[parent] < 0:
            return parent
        sets[item] = sets[parent]
        item = sets[parent]
    return item


@inlined
def link(sets: np.ndarray, first: int, second: int) -> int:
    """Join two different roots and return the one that stays a root: that of the larger set, or `first` on a tie."""
    if sets[second] < sets[first]:
        first, second = second, first
    sets[first] += sets[second]
    sets[second] = first
    return first


@inlined
def unite(sets: np.ndarray, first: int, second: int) -> bool:
    """Join the sets of two items, and say whether they were apart."""
    first_root, second_root = find(sets, first), find(sets, second)
    if first_root == second_root:
        return False
    link(sets, first_root, second_root)
    return True
