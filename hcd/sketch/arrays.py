"""Small things that the sketch's arrays have in common.

Large arrays are made by numpy and lent to kernels, since numpy asks for huge pages and numba does not.
"""

import numpy as np

from hcd.kernels.jit import inlined


def resized(values: np.ndarray, used: int, length: int) -> np.ndarray:
    """The first `used` values, followed by zeros that take no memory until they are written."""
    result = np.zeros(length, values.dtype)
    result[:used] = values[:used]
    return result


def owned(values: np.ndarray) -> np.ndarray:
    """The array itself if kernels can write to it, else a copy."""
    return np.require(values, None, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])


@inlined
def narrow(value: float) -> np.int32:
    """The upper half of a float64: all of its range, six digits, rounded towards zero.

    Narrow values that are not negative compare as their floats do.
    """
    return np.int32(np.float64(value).view(np.int64) >> 32)


@inlined
def widen(bits: int | np.int32) -> float:
    """The float that a narrow value stands for."""
    return np.int64(np.int64(bits) << 32).view(np.float64)  # type: ignore[return-value]


@inlined
def pack(upper: int | np.int32, lower: int | np.int32) -> np.int64:
    """Two numbers in [0, 2³¹) as one."""
    return (np.int64(upper) << 32) | np.int64(lower)


@inlined
def unpack(packed: int) -> tuple[np.uint32, np.uint32]:
    """The halves are unsigned, which spares the test for a negative index."""
    return np.uint32(packed >> 32), np.uint32(packed)
