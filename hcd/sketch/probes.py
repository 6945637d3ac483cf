"""32 cuts whose exact weights are kept as the stream passes, to measure the sketch's error on them.

A hash of its id puts a vertex on one side or the other of each cut, so all sketches watch the same cuts, and
their tallies add up. Each cut has half of the vertices, so exact degrees do not give away its weight.
"""

import numpy as np

from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.random import draw
from hcd.sketch.packing import unpack

_BYTES = 4


def new_tallies() -> np.ndarray:
    """Row r, column c: the weight that crosses, of cuts 8r to 8r + 7, just those whose bits are set in c."""
    return np.zeros((_BYTES, 256))


@inlined
def sides_of(key: int) -> np.uint32:
    """A bit for each cut, from a vertex's key."""
    return np.uint32(draw(0, key))


@inlined
def tally(tallies: np.ndarray, crossed: int, weight: float) -> None:
    """`crossed` is the exclusive or of the sides of an edge's ends."""
    for byte in range(_BYTES):
        tallies[byte, np.uint8(crossed >> (8 * byte))] += weight


def tallies_of(sides: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
    tallies = new_tallies()
    _tally_pairs(tallies, sides, keys, weights)
    return tallies


def worst_error(tallies: np.ndarray, sides: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> float:
    """The largest relative error that these weighted pairs make on any of the cuts."""
    crosses = np.arange(256)[:, None] >> np.arange(8) & 1
    true, estimated = tallies @ crosses, tallies_of(sides, keys, weights) @ crosses
    return float(np.abs(estimated[true > 0] / true[true > 0] - 1).max(initial=0))


@borrowing
def _tally_pairs(tallies: np.ndarray, sides: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> None:
    for pair in range(len(keys)):
        low, high = unpack(keys[pair])
        tally(tallies, sides[low] ^ sides[high], weights[pair])
