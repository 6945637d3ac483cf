"""A small sample of the latest arrivals, however many of them count as the latest.

Level L cuts the stream into runs of 4^L arrivals and keeps one, drawn by the seed, from each of the last runs. So
for any span up to about 130 million arrivals some level covers it evenly, with 512 to 2,048 of them.
"""

from typing import Any, Self

import numpy as np

from hcd.kernels.jit import borrowing
from hcd.kernels.random import below

_LEVELS = 9
_KEPT = 2048
_ARRIVAL = np.dtype([("number", "i8"), ("source", "i4"), ("target", "i4"), ("weight", "f8")])
_FIELDS = _ARRIVAL.names or ()


class RecentArrivals:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._rings = np.zeros((_LEVELS, 0), _ARRIVAL)  # they grow to _KEPT before any wraps round
        self._written = np.zeros(_LEVELS, np.int64)

    @property
    def nbytes(self) -> int:
        return self._rings.nbytes

    def add(self, first_number: int, ends: np.ndarray, weights: np.ndarray) -> None:
        """Take arrivals that are numbered from `first_number` on."""
        width = self._rings.shape[1]
        if width < min(first_number + len(ends), _KEPT):
            wider = min(2 * (first_number + len(ends)), _KEPT)
            self._rings = np.concatenate([self._rings, np.zeros((_LEVELS, wider - width), _ARRIVAL)], axis=1)
        _record(self._rings, self._written, self._seed, first_number, ends, weights)

    def sample(self, since: int | None) -> np.ndarray:
        """Arrivals numbered `since` or later, from the finest level that reaches back so far."""
        for level in range(_LEVELS):
            arrivals = self._level(level)
            if since is None or len(arrivals) < _KEPT or arrivals["number"][0] < since + 4**level:
                break
        return arrivals[(arrivals["number"] >= (since or 0)) & (arrivals["source"] >= 0) & (arrivals["target"] >= 0)]

    def renumber(self, numbers: np.ndarray) -> None:
        """Vertex v becomes numbers[v], or is forgotten if that is -1."""
        _renumber(self._rings, numbers)

    def merge(self, other: Self, numbers: np.ndarray, first_number: int) -> None:
        """As if the other's arrivals came next, numbered from `first_number`. Its vertex v is numbers[v] here."""
        levels = []
        for level in range(_LEVELS):
            theirs = other._level(level)
            theirs["number"] += first_number
            _renumber(theirs, numbers)
            levels.append(np.concatenate([self._level(level), theirs])[-_KEPT:])
        self._fill(levels)

    def state(self) -> dict[str, Any]:
        levels = [self._level(level) for level in range(_LEVELS)]
        arrivals = np.concatenate(levels)
        return {"recent_counts": [len(level) for level in levels]} | {
            f"recent_{name}": arrivals[name].copy() for name in _FIELDS
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], seed: int) -> Self:
        arrivals = np.zeros(sum(state["recent_counts"]), _ARRIVAL)
        for name in _FIELDS:
            arrivals[name] = state[f"recent_{name}"]
        recent = cls(seed)
        recent._fill(np.split(arrivals, np.cumsum(state["recent_counts"])[:-1]))
        return recent

    def _level(self, level: int) -> np.ndarray:
        """A copy, oldest first."""
        written = self._written[level]
        return self._rings[level, np.arange(max(written - _KEPT, 0), written) % _KEPT]

    def _fill(self, levels: list[np.ndarray]) -> None:
        self._rings = np.zeros((_LEVELS, len(levels[0])), _ARRIVAL)
        for level, arrivals in enumerate(levels):
            self._rings[level, : len(arrivals)] = arrivals
            self._written[level] = len(arrivals)


def _renumber(arrivals: np.ndarray, numbers: np.ndarray) -> None:
    numbers = np.append(numbers, -1)  # so that a forgotten end stays so
    for end in ("source", "target"):
        arrivals[end] = numbers[arrivals[end]]


@borrowing
def _record(
    rings: np.ndarray, written: np.ndarray, seed: int, first_number: int, ends: np.ndarray, weights: np.ndarray
) -> None:
    """Skips the runs that later ones of the same call would write over."""
    for level in range(_LEVELS):
        shift = 2 * level
        last_run = (first_number + len(ends) - 1) >> shift
        for run in range(max(first_number >> shift, last_run - _KEPT), last_run + 1):
            number = (run << shift) + below(~seed, run * _LEVELS + level, 1 << shift)
            edge = number - first_number
            if 0 <= edge < len(ends):
                arrival = rings[level, written[level] % _KEPT]
                arrival.number, arrival.weight = number, weights[edge]
                arrival.source, arrival.target = ends[edge, 0], ends[edge, 1]
                written[level] += 1
