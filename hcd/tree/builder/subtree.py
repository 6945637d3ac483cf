"""A whole subtree in one compiled call, with one bisection a node: for the many nodes that matter little."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import kernel
from hcd.kernels.random import below, draw
from hcd.tree.builder.bisect import Search, bisect
from hcd.tree.builder.exact import least_side, new_subsets, solve
from hcd.tree.builder.part import Part, count_entries, split, subpart
from hcd.tree.builder.refine import measure, new_scratch, refine, score
from hcd.tree.builder.starts import inherit

_TINY = 32


class Rules(NamedTuple):
    balance: float
    exact: int  # parts of up to this many leaves are solved exactly
    search: Search


@kernel
def build_subtree(part: Part, rules: Rules, depth: int, seed: int, order: np.ndarray, split_depth: np.ndarray) -> None:
    """Write a tree of `part`, whose root is at `depth`, and use the part up."""
    n = len(order)
    scratch, subsets, sides = new_scratch(n), new_subsets(min(n, rules.exact)), np.empty(n, np.uint8)
    search, fresh_sides = rules.search, np.empty(n, np.uint8)
    pending = [(0, n, depth)]
    while pending:
        start, stop, depth = pending.pop()
        node, size = subpart(part, start, stop), stop - start
        if size <= rules.exact:
            solve(node, subsets, rules.balance, depth, order[start:stop], split_depth[start:])
            continue
        side, least = sides[:size], least_side(size, rules.balance)
        node_seed = np.int64(draw(seed, start * n + stop))
        strays = inherit(node, side, least)
        if strays < 0 and count_entries(node.level) == 0:
            for position in range(start, stop):
                order[position] = part.vertices[position]
            _halve(split_depth, start, stop, depth)
            continue
        # So that nothing goes stale, one old split in 24 is challenged, and one tiny one in four is refined.
        inherited, settled, lot = np.inf, False, below(node_seed, 0, 24)
        if strays == 0 and size <= _TINY and lot >= 6:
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
            steady = abs(inherited - before) < before * (0.2 + 40 / size)
            settled = steady and strays <= 2 + size // 8 and lot > 0
        if not settled:
            fresh = fresh_sides[:size]
            if bisect(node.level, fresh, scratch, least, search, node_seed, np.bool_(False)) < inherited * 0.98:
                side = fresh
        middle = start + split(node, side, scratch.moves)
        split_depth[middle - 1] = depth
        pending.append((middle, stop, depth + 1))
        pending.append((start, middle, depth + 1))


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
