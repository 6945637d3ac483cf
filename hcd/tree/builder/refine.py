"""Fiduccia–Mattheyses refinement of a bisection.

The score of sides A and B is cut / (|A|·vol(B) + |B|·vol(A)). If every subtree costs the same share of its
size times its weight, that share rises with this score alone: it prices the cut against what is left to pay below.
"""

from typing import NamedTuple

import numpy as np

from hcd.kernels.heap import Heap, clear, new_heap, pop, push
from hcd.kernels.jit import borrowing, inlined, kernel
from hcd.tree.builder.part import LIGHTEST, Level

INFEASIBLE = 1e3  # added to a score, which is at most 1, for each leaf that a side lacks


class Scratch(NamedTuple):
    """One thread's working arrays. Between calls the heaps are empty and no vertex is locked."""

    external: np.ndarray  # float64: the weight from each vertex to the other side
    locked: np.ndarray  # uint8
    moves: np.ndarray  # uint32
    left: Heap
    right: Heap


class Tally(NamedTuple):
    cut: float
    left_size: int
    right_size: int
    left_volume: float
    right_volume: float


class Walk(NamedTuple):
    growing: bool  # the right side starts empty and only grows, through the whole window of balance
    patience: int  # otherwise the pass ends after this many fruitless moves; at 0 it only restores balance
    cursor: int  # where to look for a vertex to move when no neighbour of the other side is left
    degree_price: float  # 1 for the true gain; less favours vertices with many edges


@kernel
def new_scratch(n: int) -> Scratch:
    return Scratch(np.empty(n, np.float64), np.zeros(n, np.uint8), np.empty(n, np.uint32), new_heap(n), new_heap(n))


@inlined
def _ratio(tally: Tally) -> float:
    saved = tally.left_size * tally.right_volume + tally.right_size * tally.left_volume
    # The constant ranks the cuts of no weight among themselves.
    return min((max(tally.cut, 0.0) + LIGHTEST / 2) / max(saved, LIGHTEST), 1.0)


@inlined
def score(tally: Tally, least: int) -> float:
    """Lower is better, and any bisection with `least` leaves a side beats any other."""
    return INFEASIBLE * max(least - min(tally.left_size, tally.right_size), 0) + _ratio(tally)


@borrowing
def measure(level: Level, side: np.ndarray, external: np.ndarray, trust_zeros: bool) -> Tally:
    """Count `external` afresh, but for its zeros if those are known to be right."""
    starts, ends, indices, weights, sizes, _, volumes = level
    cut = left_volume = right_volume = 0.0
    size = right_size = 0
    for vertex in range(len(sizes)):
        own = side[vertex]
        size += sizes[vertex]
        right_size += own * sizes[vertex]
        right_volume += own * volumes[vertex]
        left_volume += (1 - own) * volumes[vertex]
        if not trust_zeros or external[vertex] != 0:
            across = 0.0
            for entry in range(starts[vertex], ends[vertex]):
                across += weights[entry] * np.float32(side[indices[entry]] ^ own)
            external[vertex] = across
            cut += across
    return Tally(cut / 2, size - right_size, right_size, left_volume, right_volume)


@inlined
def _after_move(tally: Tally, level: Level, external: np.ndarray, vertex: int, origin: int) -> Tally:
    size, volume = (1 - 2 * origin) * level.sizes[vertex], (1 - 2 * origin) * level.volumes[vertex]
    return Tally(
        tally.cut + level.degrees[vertex] - 2 * external[vertex],
        tally.left_size - size,
        tally.right_size + size,
        tally.left_volume - volume,
        tally.right_volume + volume,
    )


@inlined
def _gain(level: Level, external: np.ndarray, vertex: int, degree_price: float, volume_price: float) -> float:
    """The score's linearised gain for each leaf that moves, in units of cut."""
    gain = 2 * external[vertex] - degree_price * level.degrees[vertex] + volume_price * level.volumes[vertex]
    return gain / level.sizes[vertex]


@borrowing
def improve(level: Level, side: np.ndarray, scratch: Scratch, tally: Tally, least: int, walk: Walk) -> Tally:
    """One pass: move the best vertex, each at most once, for as long as `walk` says. Then go back to the best state.

    `scratch.external` matches `side` before and after. A side that is too small takes vertices until it is not.
    """
    starts, ends, indices, weights, sizes, degrees, _ = level
    external, locked, moves, left, right = scratch
    n = len(sizes)
    growing, patience, cursor, degree_price = walk
    ratio = _ratio(tally)
    volume_price = 0.0 if growing else ratio * (tally.left_size - tally.right_size)
    size_price = ratio * (tally.left_volume - tally.right_volume)
    for vertex in range(0 if growing else n):
        if external[vertex] > 0 or degrees[vertex] == 0:
            if side[vertex]:
                push(right, vertex, _gain(level, external, vertex, degree_price, -volume_price))
            else:
                push(left, vertex, _gain(level, external, vertex, degree_price, volume_price))

    best, best_score = tally, score(tally, least)
    moved = kept = scanned = 0
    while tally.left_size > least if growing else moved - kept < patience or best_score >= INFEASIBLE:
        if growing or tally.right_size < least:
            origin = 0
        elif tally.left_size < least:
            origin = 1
        elif left.size[0] and right.size[0]:
            origin = 1 if right.keys[0] - size_price > left.keys[0] + size_price else 0
        elif left.size[0] or right.size[0]:
            origin = 1 if right.size[0] else 0
        else:
            break
        heap, price = (right, -volume_price) if origin else (left, volume_price)
        if heap.size[0]:
            # Keys are raised at once but lowered only here, which halves the work on the heaps.
            vertex = np.int64(heap.items[0])  # type: ignore[assignment]
            gain = _gain(level, external, vertex, degree_price, price)
            if gain < heap.keys[0]:
                push(heap, vertex, gain)
                continue
            pop(heap)
        else:
            while scanned < n and (locked[cursor] or side[cursor] != origin):
                cursor = cursor + 1 if cursor + 1 < n else 0
                scanned += 1
            if scanned == n:
                break
            vertex = np.int64(cursor)  # type: ignore[assignment]

        tally = _after_move(tally, level, external, vertex, origin)
        side[vertex], locked[vertex], moves[moved] = 1 - origin, 1, vertex
        moved += 1
        external[vertex] = degrees[vertex] - external[vertex]
        for entry in range(starts[vertex], ends[vertex]):
            neighbour = indices[entry]
            if side[neighbour] != origin:
                external[neighbour] -= weights[entry]
            else:
                external[neighbour] += weights[entry]
                if not locked[neighbour]:
                    push(heap, np.int64(neighbour), _gain(level, external, np.int64(neighbour), degree_price, price))
        now = score(tally, least)
        if now < best_score * (1 - 1e-9):
            best, best_score, kept = tally, now, moved

    for move in range(moved):
        undone = moves[move]
        locked[undone] = 0
        if move >= kept:
            own = side[undone]
            side[undone] = 1 - own
            external[undone] = degrees[undone] - external[undone]
            for entry in range(starts[undone], ends[undone]):
                external[indices[entry]] += weights[entry] * np.float32(1 - 2 * (side[indices[entry]] ^ own))
    clear(left)
    clear(right)
    return best


@borrowing
def refine(
    level: Level, side: np.ndarray, scratch: Scratch, tally: Tally, least: int, patience: int, passes: int
) -> Tally:
    """Passes of `improve`, until one gains next to nothing."""
    for _ in range(passes):
        before = score(tally, least)
        tally = improve(level, side, scratch, tally, least, Walk(np.bool_(False), patience, np.int64(0), 1.0))  # type: ignore[arg-type]
        if score(tally, least) > before * 0.999:
            break
    return tally
