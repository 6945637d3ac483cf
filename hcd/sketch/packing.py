"""Two numbers in one word, and floats in half of one."""

import numpy as np

from hcd.kernels.arrays import Integer
from hcd.kernels.jit import inlined


@inlined
def narrow(value: float) -> Integer:
    """The upper half of a float64: all of its range, six digits, rounded towards zero.

    Narrow values that are not negative compare as their floats do.
    """
    return np.int32(np.float64(value).view(np.int64) >> 32)


@inlined
def widen(bits: Integer) -> float:
    """The float that a narrow value stands for."""
    return np.int64(np.int64(bits) << 32).view(np.float64)


def widened(bits: np.ndarray) -> np.ndarray:
    return (bits.astype(np.int64) << 32).view(np.float64)


def narrowed(values: np.ndarray) -> np.ndarray:
    return (values.view(np.int64) >> 32).astype(np.int32)


@inlined
def pack(upper: Integer, lower: Integer) -> Integer:
    """Two numbers in [0, 2³¹) as one."""
    return (np.int64(upper) << 32) | np.int64(lower)


@inlined
def unpack(packed: Integer) -> tuple[Integer, Integer]:
    """The halves are unsigned, which spares the test for a negative index."""
    return np.uint32(packed >> 32), np.uint32(packed)
