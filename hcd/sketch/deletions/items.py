"""An item is what a cell of the linear sketch holds: a pair and a code, some number of times.

A cell has two words modulo 2⁶¹ − 1: the sum of the copies, and that of the copies times the item's spelling. The code
is always that of the weight 1, and the copies are the residue of the pair's weight, so weights net however they come.

In format 1 the code is the float32 of an arrival's weight, and a cell has four words modulo 2³¹ − 1. Such cells can
only be converted if they can all be read.
"""

from typing import NamedTuple

import numpy as np

from hcd.kernels.arrays import Integer
from hcd.kernels.jit import inlined
from hcd.kernels.random import draw, mix
from hcd.sketch.deletions.residues import PRIME, inverse, times

WORDS = 2
UNIT = 0x3F800000  # the code of 1
_CODED_PRIME = 2**31 - 1
_HALF = 2**30 - 1


class Items(NamedTuple):
    ends: np.ndarray  # int32 rows of two different vertices
    codes: np.ndarray  # int32
    copies: np.ndarray  # int64
    weights: np.ndarray  # float64: of all the copies together, with their sign

    def rows(self, rows: slice | np.ndarray) -> "Items":
        return Items(*(column[rows] for column in self))


def weights_of(codes: np.ndarray) -> np.ndarray:
    return codes.view(np.float32).astype(np.float64)


@inlined
def is_coded(cells: np.ndarray) -> bool:
    return cells.itemsize == 4


@inlined
def prime_of(cells: np.ndarray) -> Integer:
    return _CODED_PRIME if is_coded(cells) else PRIME


@inlined
def pair_hash(one_key: Integer, other_key: Integer) -> Integer:
    """Of the two ids alone, with no seed, so that all sketches agree on it. Stored sketches depend on it."""
    return draw(mix(min(one_key, other_key)), max(one_key, other_key))


@inlined
def scrambled(cells: np.ndarray, value: Integer) -> Integer:
    """A short hash. That of a vertex's key is its fingerprint."""
    return np.int64(mix(value) % np.uint64(_CODED_PRIME if is_coded(cells) else _HALF + 1))


@inlined
def words_of(
    cells: np.ndarray, low_key: Integer, high_key: Integer, code: Integer, copies: Integer
) -> tuple[Integer, Integer, Integer, Integer]:
    """Each part hides behind a hash of the one before, so a cell of several items spells nonsense, and is known."""
    low, high = scrambled(cells, low_key), scrambled(cells, high_key)
    if not is_coded(cells):
        second = high ^ scrambled(cells, low)
        return copies, times(copies, second << 30 | low ^ scrambled(cells, second)), 0, 0
    first = (code + scrambled(cells, pair_hash(low_key, high_key))) % _CODED_PRIME
    second = (high + scrambled(cells, first)) % _CODED_PRIME
    third = (low + scrambled(cells, second)) % _CODED_PRIME
    return copies, copies * first % _CODED_PRIME, copies * second % _CODED_PRIME, copies * third % _CODED_PRIME


@inlined
def spelled_by(words: np.ndarray) -> tuple[Integer, Integer, Integer]:
    """If a cell holds one item: the fingerprints of its lower key and its higher, and its hidden code."""
    share = inverse(words[0], prime_of(words))
    if not is_coded(words):
        spelling = times(np.int64(words[1]), share)
        low = (spelling & _HALF) ^ scrambled(words, spelling >> 30)
        return low, (spelling >> 30) ^ scrambled(words, low), 0
    first, second = words[1] * share % _CODED_PRIME, words[2] * share % _CODED_PRIME
    low = (words[3] * share - scrambled(words, second)) % _CODED_PRIME
    return low, (second - scrambled(words, first)) % _CODED_PRIME, first


@inlined
def code_of(cells: np.ndarray, hidden: Integer, pair: Integer) -> Integer:
    return (hidden - scrambled(cells, pair)) % _CODED_PRIME if is_coded(cells) else UNIT
