"""Changes to the weights of pairs: one for each arrival, or the sum of many."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing, inlined
from hcd.sketch.deletions.residues import residue_of

ROUNDING = 2.0**-19  # of a weight that was rounded: the error of a few such


class Changes(NamedTuple):
    ends: np.ndarray  # int32 rows of two different vertices, the higher first, so that a row is a pair's key
    residues: np.ndarray  # int64: the weight, as in residues.py
    weights: np.ndarray  # float64
    remainders: np.ndarray  # float32, as the rest: what the weight's float could not hold
    lightest: np.ndarray  # of the arrivals
    slack: np.ndarray  # the most that rounding may have left in the sum

    def rows(self, rows: slice | np.ndarray) -> "Changes":
        return Changes(*(column[rows] for column in self))


def no_changes(count: int) -> Changes:
    small = (np.zeros(count, np.float32) for _ in range(3))
    return Changes(np.zeros((count, 2), np.int32), np.zeros(count, np.int64), np.zeros(count), *small)


def changes_of(ends: np.ndarray, weights: np.ndarray) -> Changes:
    """Self-loops and zero weights are left out."""
    changes = no_changes(len(weights))
    return changes.rows(slice(_fill(changes, ends, weights)))


@borrowing
def _fill(changes: Changes, ends: np.ndarray, weights: np.ndarray) -> int:
    row = 0
    for edge in range(len(weights)):
        one, other, weight = ends[edge, 0], ends[edge, 1], weights[edge]
        if one != other and weight:
            changes.ends[row, 0], changes.ends[row, 1] = max(one, other), min(one, other)
            changes.residues[row], rounded = residue_of(weight)
            changes.weights[row], changes.lightest[row] = weight, abs(weight)
            changes.slack[row] = rounded * ROUNDING * abs(weight)
            row += 1
    return row


@inlined
def is_dust(weight: float, lightest: float, slack: float) -> bool:
    """A sum that rounding can account for, and that no arrival can."""
    return abs(weight) <= min(slack, lightest / 2)


@inlined
def summed(total: float, remainder: float, weight: float) -> tuple[float, float]:
    """A sum in two floats (Knuth's two-sum), so that a huge weight that comes and goes leaves the others whole."""
    rough = total + weight
    part = rough - total
    remainder += (total - (rough - part)) + (weight - part)
    total = rough + remainder
    return total, remainder - (total - rough)
