"""Cuts to start refining from that coarsening would not find."""

import numpy as np

from hcd.kernels.jit import borrowing, inlined
from hcd.tree.builder.part import Level, Part

_UNDECIDED = 2
_SWEEPS = 16


@borrowing
def smooth(level: Level, values: np.ndarray, smoothed: np.ndarray) -> None:
    """Multiply by the adjacency. Starting from the degrees, this ranks vertices from the dense core outwards."""
    for vertex in range(len(values)):
        total = 0.0
        for entry in range(level.starts[vertex], level.ends[vertex]):
            total += level.weights[entry] * values[level.indices[entry]]
        smoothed[vertex] = total


@inlined
def lower_bits(bits: np.uint64) -> np.uint64:
    """Ones in all the places below the highest one."""
    for shift in (1, 2, 4, 8, 16, 32):
        bits |= bits >> np.uint64(shift)
    return bits >> np.uint64(1)


@borrowing
def inherit(part: Part, side: np.ndarray, least: int) -> int:
    """Write the shallowest split of the previous tree that is nearly balanced here, if there is one.

    Vertices from outside that old node, and new ones, are strays: they follow their neighbours, or
    fill the smaller side. Returns their number, or -1 if most of the part would be strays.
    """
    starts, ends, indices, weights, _, _, _ = part.level
    paths = part.paths
    n = len(paths)
    low, high = np.uint64(1), ~np.uint64(0)
    while True:
        first, last, settled = high, low, 0
        for path in paths:
            if low <= path <= high:
                first, last, settled = min(first, path), max(last, path), settled + 1
        if 2 * settled <= n or first == last:
            return -1
        middle = last & ~lower_bits(first ^ last)
        low, high, right = first, last, 0
        for path in paths:
            right += middle <= path <= high
        if min(right, settled - right) * n >= 0.6 * least * settled:
            break
        if 2 * right > settled:
            low = middle
        else:
            high = middle - np.uint64(1)

    for vertex in range(n):
        side[vertex] = paths[vertex] >= middle if low <= paths[vertex] <= high else _UNDECIDED
    undecided = n - settled
    for sweep in range(_SWEEPS):
        before = undecided
        for step in range(n if undecided else 0):
            vertex = n - 1 - step if sweep & 1 else step
            if side[vertex] == _UNDECIDED:
                to_left = to_right = 0.0
                for entry in range(starts[vertex], ends[vertex]):
                    to_left += weights[entry] * (side[indices[entry]] == 0)
                    to_right += weights[entry] * (side[indices[entry]] == 1)
                if to_left + to_right > 0:
                    side[vertex] = to_right > to_left
                    undecided -= 1
        if undecided == before:
            break
    for vertex in range(n if undecided else 0):
        if side[vertex] == _UNDECIDED:
            side[vertex] = 2 * right < settled
    return n - settled
