"""Range minimum in constant time, in about 6 bytes an entry beside the values.

Over the split depths of a tree's leaf order, the minimum of a range is the lowest common ancestor of its ends.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from hcd.kernels.jit import inlined, kernel

_BLOCK_BITS = 5
_WITHIN_BLOCK = (1 << _BLOCK_BITS) - 1


class RangeMinimum(NamedTuple):
    values: np.ndarray
    # uint32: bit j of entry i is set if no value after the block's j-th, up to i, is smaller than that one.
    unbeaten: np.ndarray
    # int32[level, block]: the position of the minimum of the 2**level blocks from that one on.
    spans: np.ndarray


@inlined
def _highest_bit(value: int) -> int:
    return 63 - leading_zeros(np.int64(value))


@inlined
def _smaller(values: np.ndarray, left: int, right: int) -> int:
    return right if values[right] < values[left] else left


@inlined
def _argmin_in_block(unbeaten: np.ndarray, first: int, last: int) -> int:
    return first + trailing_zeros(np.int64(unbeaten[last]) >> (first & _WITHIN_BLOCK))


@kernel
def range_minimum(values: np.ndarray) -> RangeMinimum:
    """Index `values` (fewer than 2³¹, none NaN), which are not copied and must not change afterwards."""
    blocks = (len(values) + _WITHIN_BLOCK) >> _BLOCK_BITS
    unbeaten = np.empty(len(values), np.uint32)
    spans = np.empty((_highest_bit(blocks | 1) + 1, blocks), np.int32)
    for block in range(blocks):
        first = block << _BLOCK_BITS
        stack = 0
        for position in range(first, min(first + _WITHIN_BLOCK + 1, len(values))):
            while stack and values[first + _highest_bit(stack)] > values[position]:
                stack ^= 1 << _highest_bit(stack)
            stack |= 1 << (position - first)
            unbeaten[position] = stack
        spans[0, block] = first + trailing_zeros(stack)
    for level in range(1, len(spans)):
        for block in range(blocks):
            other = min(block + (1 << (level - 1)), blocks - 1)
            spans[level, block] = _smaller(values, spans[level - 1, block], spans[level - 1, other])
    return RangeMinimum(values, unbeaten, spans)


@inlined
def argmin(ranges: RangeMinimum, start: int, stop: int) -> int:
    """The first position of the minimum of `values[start:stop]`, for start < stop."""
    values, unbeaten, spans = ranges
    first, last = np.int64(start), np.int64(stop) - 1
    first_block, last_block = first >> _BLOCK_BITS, last >> _BLOCK_BITS
    if first_block == last_block:
        return _argmin_in_block(unbeaten, first, last)
    best = _argmin_in_block(unbeaten, first, first | _WITHIN_BLOCK)
    if last_block - first_block > 1:
        level = _highest_bit(last_block - first_block - 1)
        best = _smaller(values, best, spans[level, first_block + 1])
        best = _smaller(values, best, spans[level, last_block - (1 << level)])
    return _smaller(values, best, _argmin_in_block(unbeaten, last_block << _BLOCK_BITS, last))
