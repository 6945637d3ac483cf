"""Decay. Scaling all weights alike keeps every cut's relative error, so new edges are made heavier instead.

Weights are stored as they would be at the start of the present period, and scaled down when the next begins.
"""

from typing import Any, Self

import numpy as np

from hcd.kernels.graph import frozen
from hcd.kernels.jit import borrowing
from hcd.sketch.columns import Edges
from hcd.sketch.keeper import Budget, SampleKeeper
from hcd.sketch.sample import Estimate
from hcd.sketch.timed.hand import Calendar
from hcd.sketch.timed.keeper import TimedKeeper
from hcd.sketch.timed.records import times_of
from hcd.sketch.timed.sample import ForgetfulSample

_PERIOD = 4  # in half-lives, as the next three
_MEMORY = 20
_REACH = 2
_SPAN = 8
_HEAVY_SHARE = 2.0**-10  # of a typical arrival. A vertex that still weighs more stays, however long it is idle
_LEAST_WEIGHT = 1e-290

_SCALES = np.dtype([("weights", "f8"), ("exponents", "f8"), ("lightest", "f8")])  # of all arrivals above 0


class DecayKeeper(TimedKeeper, SampleKeeper):
    sample: ForgetfulSample
    _sample_kind = ForgetfulSample

    def __init__(self, budget: Budget, seed: int, half_life: float) -> None:
        calendar = Calendar(_PERIOD * half_life, _MEMORY / _PERIOD, _REACH * half_life, _SPAN * half_life)
        super().__init__(budget, seed, calendar)

    def clear(self) -> None:
        super().clear()
        self._scales = np.array([(0, 0, np.inf)], _SCALES)

    def estimate(self) -> Estimate:
        found = self.sample.estimate()
        found.weight[:] *= self._factor()
        return found

    def stats(self) -> dict[str, Any]:
        return super().stats() | self.clock.stats() | {"total_weight": self.sample.total_weight * self._factor()}

    def state(self) -> dict[str, Any]:
        return super().state() | {"weight_scales": self._scales.view(np.float64).copy()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._scales.view(np.float64)[:] = state["weight_scales"]

    def _factor(self) -> float:
        """From stored weights to those of the present."""
        return _decay(self.clock.now / self.clock.calendar.period - self.period) if self.taken else 1.0

    def _take(self, edges: Edges, start: int, stop: int) -> None:
        for rows, ends, weights, vertex_keys in self._numbered(edges, start, stop):
            grown = np.empty(len(weights))
            _grow(self._scales, weights, times_of(edges)[rows], self.clock.calendar.period, self.period, grown)
            self.sample.add(ends, frozen(grown, np.float64), vertex_keys)

    def _forget(self, periods_passed: float) -> None:
        self.sample.scale(_decay(periods_passed))
        weights, exponents, lightest = self._scales.item()
        kept = self._active() | (self.sample.degrees > _HEAVY_SHARE * 2 ** (exponents / max(weights, 1)))
        # Pairs carry no time. One that is so much lighter than any arrival must be as old as a faded vertex.
        self.sample.remove(kept, max(lightest * 2.0**-_MEMORY, _LEAST_WEIGHT))
        self.sample.reopen()
        self._keep_vertices(kept)

    def _merge_graph(self, other: Self, numbers: np.ndarray) -> None:
        theirs = other.sample
        if other.period < self.period:
            theirs = ForgetfulSample.from_state(theirs.state(), other.ids.keys)
            theirs.scale(_decay(self.period - other.period))
        self.sample.merge(theirs, numbers, self.ids.keys)
        for total in ("weights", "exponents"):
            self._scales[total] += other._scales[total]
        self._scales["lightest"] = np.minimum(self._scales["lightest"], other._scales["lightest"])


def _decay(periods: float) -> float:
    return float(2.0 ** (-_PERIOD * max(periods, 0)))


@borrowing
def _grow(
    scales: np.ndarray, weights: np.ndarray, times: np.ndarray, period: float, present: float, grown: np.ndarray
) -> None:
    count, exponents, lightest = scales[0].weights, scales[0].exponents, scales[0].lightest
    for edge in range(len(weights)):
        weight = weights[edge]
        grown[edge] = weight * np.exp2(_PERIOD * (times[edge] / period - present))
        if weight > 0:
            count, lightest = count + 1, min(lightest, weight)
            exponents += (np.float64(weight).view(np.int64) >> 52) - 1023
    scales[0].weights, scales[0].exponents, scales[0].lightest = count, exponents, lightest
