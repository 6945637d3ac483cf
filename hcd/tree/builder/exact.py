"""The best tree of a given balance, by dynamic programming over the subsets of a few leaves."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hcd.kernels.jit import borrowing, inlined, kernel
from hcd.tree.builder.part import Part


class Subsets(NamedTuple):
    """Tables with an entry for each subset of the leaves, as a bit mask."""

    sizes: np.ndarray  # uint8
    inside: np.ndarray  # float64: the weight of its edges
    costs: np.ndarray  # float64: the cost of its best tree
    halves: np.ndarray  # int64: one side of that tree's root


@inlined
def least_side(size: int, balance: float) -> int:
    """The fewest leaves that a child of a node of `size` leaves may hold."""
    return max(1, int(np.ceil(size * balance * (1 - 1e-15))))


@kernel
def new_subsets(leaves: int) -> Subsets:
    count = 1 << leaves
    sizes = np.zeros(count, np.uint8)
    for subset in range(1, count):
        sizes[subset] = sizes[subset >> 1] + (subset & 1)
    return Subsets(sizes, np.zeros(count, np.float64), np.zeros(count, np.float64), np.empty(count, np.int64))


@borrowing
def solve(part: Part, subsets: Subsets, balance: float, depth: int, order: np.ndarray, split_depth: np.ndarray) -> None:
    """Write the best tree of `part`, whose root is at `depth`. Takes 3ⁿ/2 steps."""
    starts, ends, indices, weights, _, _, _ = part.level
    sizes, inside, costs, halves = subsets
    n = len(starts)
    for subset in range(1, 1 << n):
        first = trailing_zeros(subset)
        rest = subset & (subset - 1)
        weight = inside[rest]
        for entry in range(starts[first], ends[first]):
            weight += weights[entry] * np.float32((rest >> indices[entry]) & 1)
        inside[subset] = weight
        size = np.int64(sizes[subset])
        least = least_side(size, balance)
        best, best_half, half = np.inf if rest else 0.0, 0, rest
        while half:
            one, other = np.uint64(half), np.uint64(subset ^ half)
            cost = size * (weight - inside[one] - inside[other]) + costs[one] + costs[other]
            if cost < best and least <= sizes[one] <= size - least:
                best, best_half = cost, half
            half = (half - 1) & rest
        costs[subset], halves[subset] = best, best_half

    for vertex in range(n):
        subset, position, below = (1 << n) - 1, 0, depth
        while halves[subset]:
            right = halves[subset]
            left = subset ^ right
            split_depth[position + sizes[left] - 1] = below
            below += 1
            if (right >> vertex) & 1:
                subset, position = right, position + sizes[left]
            else:
                subset = left
        order[position] = part.vertices[vertex]
