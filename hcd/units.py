"""Durations, sizes and shares as people write them."""

import re
from fractions import Fraction

from hcd.errors import InputError

_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "b": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
_LONGEST = 36500 * _SECONDS["d"]


def _scaled(text: str, units: dict[str, float], expected: str) -> float:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in units:
        raise InputError(f"{text!r} is not {expected}")
    return float(match[1]) * units[match[2]]


def duration(text: str) -> float:
    """Seconds.

    >>> duration("200ms"), duration("7d")
    (0.2, 604800.0)
    """
    seconds = _scaled(text, _SECONDS, "a duration such as 200ms, 30s, 5m, 24h or 7d")
    if seconds > _LONGEST:
        raise InputError(f"{text!r} is longer than a century")
    return seconds


def size(text: str) -> int:
    return int(_scaled(text, _BYTES, "a size such as 512MiB or 2GiB"))


def fraction(text: str) -> float:
    try:
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{text!r} is not a number such as 1/3 or 0.2") from None


def show_size(count: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def show_duration(seconds: float) -> str:
    for unit in ("d", "h", "min"):
        if seconds >= 2 * _SECONDS[unit]:
            return f"{seconds / _SECONDS[unit]:.0f} {unit}"
    return f"{seconds:.0f} s"
