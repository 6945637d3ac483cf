"""A whole subtree in one compiled call, with one bisection a node: for the many nodes that matter little."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing, kernel
from hcd.kernels.random import below, draw
from hcd.tree.builder.bisect import Search, bisect
from hcd.tree.builder.exact import least_side, new_subsets, solve
from hcd.tree.builder.part import Part, count_entries, split, subpart
from hcd.tree.builder.refine import measure, new_scratch, refine, score
from hcd.tree.builder.starts import inherit, lower_bits


class Rules(NamedTuple):
    balance: float
    exact: int  # parts of up to this many leaves are solved exactly
    search: Search
    idle: int  # nodes of up to this many leaves mostly keep the previous tree's split unexamined
    odds: int  # so that nothing goes stale, one old split in this many is challenged, and six idle ones are refined
    steady: float  # an old split is challenged if refinement changes its score by more than this share


@kernel
def build_subtree(part: Part, rules: Rules, depth: int, seed: int, order: np.ndarray, split_depth: np.ndarray) -> None:
    """Write a tree of `part`, whose root is at `depth`, and use the part up."""
    n = len(order)
    scratch, subsets, sides = new_scratch(n), new_subsets(min(n, rules.exact)), np.empty(n, np.uint8)
    search, fresh_sides = rules.search, np.empty(n, np.uint8)
    spare_paths = np.empty(min(n, rules.idle), np.uint64)
    pending = [(0, n, depth)]
    while pending:
        start, stop, depth = pending.pop()
        node, size = subpart(part, start, stop), stop - start
        if size <= rules.exact:
            solve(node, subsets, rules.balance, depth, order[start:stop], split_depth[start:])
            continue
        side, least = sides[:size], least_side(size, rules.balance)
        node_seed = np.int64(draw(seed, start * n + stop))
        lot = below(node_seed, 0, rules.odds)
        idle = size <= rules.idle and lot >= 6
        if idle and _copy(node, rules.balance, depth, spare_paths, order[start:stop], split_depth[start:]):
            continue
        strays = inherit(node, side, least)
        if strays < 0 and count_entries(node.level) == 0:
            for position in range(start, stop):
                order[position] = part.vertices[position]
            _halve(split_depth, start, stop, depth)
            continue
        inherited, settled = np.inf, False
        if idle and 0 <= strays <= size // 16:
            right = 0
            for own in side:
                right += own
            settled = least <= right <= size - least
        if strays >= 0 and not settled:
            tally = measure(node.level, side, scratch.external, np.bool_(False))
            before = score(tally, np.int64(0))
            tally = refine(node.level, side, scratch, tally, least, min(search.patience, 2 + size // 8), search.passes)
            inherited = score(tally, least)
            # A split that refinement hardly changes still fits the graph. Small ones swing with a single edge.
            steady = abs(inherited - before) < before * (rules.steady + 40 / size)
            settled = steady and strays <= 2 + size // 8 and lot > 0
        if not settled:
            fresh = fresh_sides[:size]
            if bisect(node.level, fresh, scratch, least, search, node_seed, np.bool_(False)) < inherited * 0.98:
                side = fresh
        middle = start + split(node, side, scratch.moves)
        split_depth[middle - 1] = depth
        pending.append((middle, stop, depth + 1))
        pending.append((start, middle, depth + 1))


@borrowing
def _copy(
    part: Part, balance: float, depth: int, paths: np.ndarray, order: np.ndarray, split_depth: np.ndarray
) -> bool:
    """Write the previous tree of `part` without reading an edge, if it is still balanced throughout.

    A gap that is yet to be split holds -1, and so the gaps already written mark off the nodes that are left.
    """
    n = len(order)
    for vertex in range(n):
        if not part.paths[vertex]:
            return False
        paths[vertex], order[vertex] = part.paths[vertex], part.vertices[vertex]
    for gap in range(n - 1):
        split_depth[gap] = -1
    start = 0
    while start < n - 1:
        stop, differing = start + 1, np.uint64(0)
        while stop < n and split_depth[stop - 1] < 0:
            differing |= paths[stop] ^ paths[start]
            stop += 1
        if stop == start + 1:
            start = stop
            continue
        turn, middle = lower_bits(differing) + np.uint64(1), start
        for position in range(start, stop):
            if not paths[position] & turn:
                paths[position], paths[middle] = paths[middle], paths[position]
                order[position], order[middle] = order[middle], order[position]
                middle += 1
        if not differing or min(middle - start, stop - middle) < least_side(stop - start, balance):
            return False
        parent = max(split_depth[start - 1] if start else depth - 1, split_depth[stop - 1] if stop < n else depth - 1)
        split_depth[middle - 1] = parent + 1
    return True


@kernel
def _halve(split_depth: np.ndarray, start: int, stop: int, depth: int) -> None:
    """Any tree is as good as another over leaves with no edges: take the shallowest."""
    pending = [(start, stop, depth)]
    while pending:
        start, stop, depth = pending.pop()
        if stop - start > 1:
            middle = (start + stop) // 2
            split_depth[middle - 1] = depth
            pending.append((start, middle, depth + 1))
            pending.append((middle, stop, depth + 1))
