"""An item is a pair together with an inserted weight. A deletion takes back one copy of an item."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.arrays import Integer
from hcd.kernels.jit import inlined
from hcd.kernels.random import draw, mix

_EXPONENT_SHIFT = 23


class Items(NamedTuple):
    ends: np.ndarray  # int32 rows of two different vertices
    codes: np.ndarray  # int32: the bits of the weight as a float32, so that weights match to seven digits
    copies: np.ndarray  # int64, below 0 for deletions
    weights: np.ndarray  # float64: of all the copies together, with their sign

    def rows(self, rows: slice | np.ndarray) -> "Items":
        return Items(*(column[rows] for column in self))


def items_of(ends: np.ndarray, weights: np.ndarray) -> Items:
    """Self-loops and zero weights are left out."""
    codes = np.maximum(np.abs(weights).astype(np.float32).view(np.int32), 1)
    items = Items(ends, codes, np.sign(weights).astype(np.int64), weights.copy())
    counted = (ends[:, 0] != ends[:, 1]) & (weights != 0)
    return items if counted.all() else items.rows(counted)


def weights_of(codes: np.ndarray) -> np.ndarray:
    return codes.view(np.float32).astype(np.float64)


@inlined
def pair_hash(one_key: Integer, other_key: Integer) -> Integer:
    """Of the two ids alone, with no seed, so that all sketches agree on it. Stored sketches depend on it."""
    return draw(mix(min(one_key, other_key)), max(one_key, other_key))


def new_totals() -> np.ndarray:
    """Copies and weight for each power of two. Kept apart, a huge edge that comes and goes leaves no rounding error."""
    return np.zeros((256, 2))


@inlined
def add_to_totals(totals: np.ndarray, code: Integer, copies: Integer, weight: float) -> None:
    octave = code >> _EXPONENT_SHIFT
    totals[octave, 0] += copies
    totals[octave, 1] = totals[octave, 1] + weight if totals[octave, 0] else 0.0
