"""Adjusts sampled weights until each vertex has its exact degree, which also steadies every larger cut.

Only the unseen part of a weight moves, in proportion to its square, which is about its variance. A pair that was
never sampled, such as a bridge, keeps its exact weight, and no pair falls below the weight that was seen on it.
"""

import numpy as np

from hcd.kernels.arrays import aligned_zeros
from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing
from hcd.kernels.two_threads import in_halves
from hcd.sketch.packing import unpack, widen
from hcd.sketch.pairs import Pairs

# All are shares of the vertex's degree, so that no square overflows.
_BALANCE = np.dtype([("per_degree", "f8"), ("step", "f8"), ("held", "f8"), ("squares", "f8")])
_TOLERANCE = 3e-3
_MOST_SWEEPS = 40
# A whole step would mend a vertex whose neighbours stood still, and a half step one whose neighbours all err alike.
_STRIDES = (0.5, 1.0)
_AHEAD = 64


def calibrated(pairs: Pairs, degrees: np.ndarray) -> np.ndarray:
    """New weights for the pairs."""
    weights = np.empty_like(pairs.weights)
    in_halves(len(weights), lambda _, rows: np.copyto(weights[rows], pairs.weights[rows]))
    balances = aligned_zeros(2 * len(degrees), _BALANCE).reshape(2, -1)  # each half of the pairs sums into its own
    balances["per_degree"] = 1 / np.maximum(degrees, np.finfo(float).tiny)
    before = np.inf
    for sweep in range(_MOST_SWEEPS):
        in_halves(len(weights), lambda half, rows: _sweep(pairs.rows(rows), weights[rows], balances[half]))
        worst, total = _plan(balances, _STRIDES[sweep % 2])
        if sweep % 2:
            if worst < _TOLERANCE or total > 0.98 * before:
                break
            before = total
    return weights


@borrowing
def _sweep(pairs: Pairs, weights: np.ndarray, balances: np.ndarray) -> None:
    """Moves each weight by the steps of its ends, and sums up what the ends then hold."""
    for pair in range(len(weights)):
        for end in unpack(pairs.keys[min(pair + _AHEAD, len(weights) - 1)]):
            prefetch(balances, end)
        low, high = unpack(pairs.keys[pair])
        one, other = balances[low], balances[high]
        unseen = max(widen(pairs.unseen[pair]) + (weights[pair] - pairs.weights[pair]), 0.0)
        growth = unseen * one.per_degree * one.step + unseen * other.per_degree * other.step
        change = unseen * min(max(growth, -0.75), 4.0)
        weights[pair] += change
        for balance in (one, other):
            balance.held += weights[pair] * balance.per_degree
            balance.squares += ((unseen + change) * balance.per_degree) ** 2


@borrowing
def _plan(balances: np.ndarray, stride: float) -> tuple[float, float]:
    """Sets the next sweep's steps. Returns the worst error of a vertex that can be mended, and the sum of those."""
    worst = total = 0.0
    for vertex in range(balances.shape[1]):
        one, other = balances[0, vertex], balances[1, vertex]
        missing, squares = 1 - one.held - other.held, one.squares + other.squares
        one.step = other.step = 0.0
        if squares > 1e-18:
            one.step = other.step = stride * missing / squares
            worst, total = max(worst, abs(missing)), total + abs(missing)
        one.held = one.squares = other.held = other.squares = 0.0
    return worst, total
