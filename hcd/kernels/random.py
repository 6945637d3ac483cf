"""Randomness as a hash of a seed and a counter, so that no result depends on order, threads or a global."""

import numpy as np

from hcd.kernels.jit import inlined


@inlined
def mix(value: int | np.uint64) -> np.uint64:
    """SplitMix64's finaliser: a bijection of 64-bit values in which every bit moves every other."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def draw(seed: int | np.uint64, counter: int | np.uint64) -> np.uint64:
    """The `counter`-th 64 random bits of the stream `seed`."""
    return mix(mix(seed) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15))


@inlined
def uniform(seed: int | np.uint64, counter: int | np.uint64) -> float:
    """The `counter`-th number of the stream `seed`, in (0, 1]."""
    return (np.float64(draw(seed, counter) >> np.uint64(11)) + 1.0) * 2.0**-53


@inlined
def below(seed: int | np.uint64, counter: int | np.uint64, bound: int) -> int:
    """The `counter`-th integer of the stream `seed`, in [0, bound), for a bound under 2³²."""
    return np.int64(((draw(seed, counter) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]
