"""Weights as decimal numbers modulo a prime, where sums are exact at every scale: 0.1 + 0.2 − 0.3 is 0."""

import numpy as np

from hcd.kernels.arrays import Integer
from hcd.kernels.jit import inlined

PRIME = 2**61 - 1
_DIGITS = 10  # a fraction of no more is taken exactly
_ROUNDED_DIGITS = 7  # of any other, which first becomes a float32, so that either type deletes it
_MOST_UNITS = 10**14  # of a whole weight that is taken exactly, and of a sum that is read back
_LIGHTEST = 1e-37
_EXPONENTS = range(-48, 49)
_TENS = np.array([float(f"1e{exponent}") for exponent in _EXPONENTS])
_TEN_RESIDUES = np.array([pow(10, exponent, PRIME) for exponent in _EXPONENTS])
_ONES = _EXPONENTS.index(0)


@inlined
def plus(one: Integer, other: Integer, prime: Integer) -> Integer:
    total = np.int64(one) + np.int64(other)
    return total - prime if total >= prime else total


@inlined
def times(one: Integer, other: Integer) -> Integer:
    """Modulo PRIME, in halves that fit 63 bits. 2⁶¹ is 1."""
    one_high, one_low, other_high, other_low = one >> 31, one & (2**31 - 1), other >> 31, other & (2**31 - 1)
    middle = one_high * other_low + one_low * other_high
    total = 2 * one_high * other_high + (middle >> 30) + ((middle & (2**30 - 1)) << 31)
    low = one_low * other_low
    total += (low & PRIME) + (low >> 61)
    return plus(total & PRIME, total >> 61, PRIME)


@inlined
def inverse(value: Integer, prime: Integer) -> Integer:
    """By Euclid's algorithm, which is quick for the small values that are usual."""
    remainder, next_remainder, factor, next_factor = np.int64(prime), np.int64(value), np.int64(0), np.int64(1)
    while next_remainder > 1:
        quotient = remainder // next_remainder
        remainder, next_remainder = next_remainder, remainder - quotient * next_remainder
        factor, next_factor = next_factor, factor - quotient * next_factor
    return next_factor % prime


@inlined
def signed(residue: Integer, prime: Integer) -> Integer:
    return residue - prime if residue > prime // 2 else residue


@inlined
def _last_place(size: float, digits: Integer) -> Integer:
    """The exponent of ten of a number's last digit, if it is given so many."""
    first = (((np.float64(size).view(np.int64) >> 52) - 1023) * 78913) >> 18  # times log₁₀ 2
    return first + (size >= _TENS[_ONES + first + 1]) - digits + 1


@inlined
def residue_of(weight: float) -> tuple[Integer, bool]:
    """Of a weight other than 0, and whether it was rounded."""
    size, rounded = max(abs(weight), _LIGHTEST), False
    if size < _MOST_UNITS and size == np.floor(size):
        residue = np.int64(size)
    else:
        place = _last_place(size, _DIGITS)
        units = size * _TENS[_ONES - place]
        if abs(units - np.rint(units)) > 4e-16 * units:
            size, rounded = np.float64(np.float32(size)), True
            place = _last_place(size, _ROUNDED_DIGITS)
            units = size * _TENS[_ONES - place]
        residue = times(np.int64(np.rint(units)), _TEN_RESIDUES[_ONES + place])
    return residue if weight > 0 else PRIME - residue, rounded


@inlined
def weight_of(residue: Integer, lightest: float, most: float) -> float:
    """The shortest decimal with this residue that is at most `most` and a sum of weights from `lightest` up, or NaN."""
    weight, fewest = np.nan, _MOST_UNITS
    finest = min(_last_place(max(lightest, _LIGHTEST), _DIGITS) - 1, 0)
    for place in range(finest, min(_last_place(max(most, _LIGHTEST), 1) + 2, _ONES)):
        units = signed(times(residue, _TEN_RESIDUES[_ONES - place]), PRIME)
        value = units * _TENS[_ONES + place] if place >= 0 else units / _TENS[_ONES - place]
        if abs(units) < fewest and abs(value) <= 2 * most:
            weight, fewest = value, abs(units)
    return weight
