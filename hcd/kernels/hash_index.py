"""Finds a 64-bit key in a list of keys that its owner keeps.

The list holds the order and the index only speeds the search, so an index is never saved, and can be dropped and
made again. A slot is 0, or holds a position in the list, plus one, in its low bits and some of the key's hash in
the rest. A search for an absent key therefore seldom reads the list at all.
"""

import os
from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.prefetch import prefetch
from hcd.kernels.random import mix

SLOTS_PER_KEY = 3
_AHEAD = 48


class HashIndex(NamedTuple):
    slots: np.ndarray  # uint32, probed linearly
    position_mask: int
    salt: int  # differs between indexes, so that no choice of integers makes them slow. It changes no result


def index_of(keys: np.ndarray, count: int) -> HashIndex:
    """An index of the first `count` int64 keys, with room for all of them."""
    slots = np.zeros(min(SLOTS_PER_KEY * len(keys) + 1, 2**32 - 1), np.uint32)
    index = HashIndex(slots, (1 << len(keys).bit_length()) - 1, int.from_bytes(os.urandom(7)))
    _fill(index, keys, count)
    return index


@inlined
def hash_of(index: HashIndex, key: int) -> np.uint64:
    return mix(key ^ index.salt)


@inlined
def home(index: HashIndex, hashed: np.uint64) -> np.uint64:
    """The slot at which a search starts."""
    return ((hashed >> np.uint64(32)) * np.uint64(len(index.slots))) >> np.uint64(32)


@inlined
def after(index: HashIndex, slot: np.uint64) -> np.uint64:
    following = slot + np.uint64(1)
    return following if following < np.uint64(len(index.slots)) else np.uint64(0)


@inlined
def _tag(index: HashIndex, hashed: np.uint64) -> np.int64:
    return np.int64(np.uint32(hashed)) & ~index.position_mask


@inlined
def guess(index: HashIndex, hashed: np.uint64) -> np.int64:
    """The position that a search would most likely find, else -1, without a branch: something to prefetch."""
    entry = index.slots[home(index, hashed)] ^ _tag(index, hashed)
    return entry - 1 if entry <= index.position_mask else np.int64(-1)


@inlined
def search(
    index: HashIndex, keys: np.ndarray, key: int, hashed: np.uint64, slot: np.uint64
) -> tuple[np.uint64, np.int64]:
    """From `slot` on: the first slot that holds `key`, and its position; or the first free slot, and -1."""
    tag = _tag(index, hashed)
    while index.slots[slot] != 0:
        entry = index.slots[slot] ^ tag
        if entry <= index.position_mask and keys[np.uint64(entry - 1)] == key:
            return slot, entry - 1
        slot = after(index, slot)
    return slot, np.int64(-1)


@inlined
def occupy(index: HashIndex, slot: np.uint64, hashed: np.uint64, position: int) -> None:
    """Record a key's position in the free slot at which its search ended."""
    index.slots[slot] = _tag(index, hashed) | (position + 1)


@borrowing
def _fill(index: HashIndex, keys: np.ndarray, count: int) -> None:
    for position in range(count):
        prefetch(index.slots, home(index, hash_of(index, keys[min(position + _AHEAD, count - 1)])))
        hashed = hash_of(index, keys[position])
        slot = home(index, hashed)
        while index.slots[slot] != 0:
            slot = after(index, slot)
        occupy(index, slot, hashed, position)
