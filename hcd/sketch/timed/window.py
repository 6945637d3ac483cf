"""Windows: a sample for each slice of time, all within one budget.

An edge's chance of staying rests only on edges of its own slice, which expire with it. Were it judged by older ones,
it could be dropped as one of many, and be missed as a bridge once they have gone.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hcd.kernels.graph import frozen
from hcd.kernels.random import draw
from hcd.sketch.columns import Edges
from hcd.sketch.keeper import Budget, Chunk
from hcd.sketch.memory import SLICES, budget
from hcd.sketch.pairs import MAX_PAIRS
from hcd.sketch.sample import Estimate
from hcd.sketch.thinning import new_bins, rate_that_keeps
from hcd.sketch.timed.hand import Calendar
from hcd.sketch.timed.keeper import TimedKeeper
from hcd.sketch.timed.records import times_of
from hcd.sketch.timed.sample import ForgetfulSample

_FULL_SHARE = 63 / 64  # of the budget, as the next
_KEPT_SHARE = 0.86
_GROWTH_WORTH_A_SCAN = 1.1
_LEAST_FAIR_SHARE = 0.8  # of another slice's rate


@dataclass
class _Slice:
    sample: ForgetfulSample
    scanned_weight: float = 0.0  # its total weight at its last scan
    thinned_pairs: int = 0  # its pairs after it was last thinned
    rate: float = 0.0  # of that thinning


class WindowKeeper(TimedKeeper):
    """An arrival adds at most one pair, so the budget is looked at only after as many arrivals as there was room."""

    def __init__(self, budget: Budget, seed: int, window: float) -> None:
        super().__init__(budget, seed, Calendar(window / SLICES, float(SLICES), window, window))

    def clear(self) -> None:
        super().clear()
        self._slices: dict[float, _Slice] = {}  # by period, in order. Replaced, never changed: other threads read it
        self._room = 0

    def estimate(self) -> Estimate:
        whole = ForgetfulSample(1, MAX_PAIRS, 0)
        for sample in self._samples():
            whole.merge(sample, np.arange(sample.vertices, dtype=np.int32), self.ids.keys)
        return whole.estimate()

    def stats(self) -> dict[str, Any]:
        samples = self._samples()
        return self.clock.stats() | {
            "total_weight": sum((sample.total_weight for sample in samples), 0.0),
            "stored_edges": self._stored(),
            "budget": self._most_pairs(),
            "exact": all(sample.exact for sample in samples),
        }

    def set_budget(self, budget: Budget) -> None:
        super().set_budget(budget)
        self._make_room()

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(sample.nbytes for sample in self._samples())

    def state(self) -> dict[str, Any]:
        slices = [[period, part.scanned_weight, part.thinned_pairs, part.rate] for period, part in self._slices.items()]
        state = super().state() | {"room": self._room, "slices": slices}
        for place, sample in enumerate(self._samples()):
            state |= {f"slice{place}_{name}": value for name, value in sample.state().items()}
        return state

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._room = state["room"]
        for place, (period, *history) in enumerate(state["slices"]):
            prefix = f"slice{place}_"
            own = {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
            self._slices[period] = _Slice(ForgetfulSample.from_state(own, self.ids.keys), *history)

    def _samples(self) -> list[ForgetfulSample]:
        return [part.sample for part in self._slices.values()]

    def _stored(self) -> int:
        return sum(sample.stored for sample in self._samples())

    def _most_pairs(self) -> int:
        return min(budget(self.ids.count, *self.budget), MAX_PAIRS)

    def _sample_of(self, period: float) -> ForgetfulSample:
        period += 0.0  # minus zero is the same slice, and must have the same seed
        if period not in self._slices:
            seed = int(draw(self.seed, np.float64(period).view(np.int64).item())) >> 1
            slices = self._slices | {period: _Slice(ForgetfulSample(1, MAX_PAIRS, seed))}
            self._slices = dict(sorted(slices.items()))
        return self._slices[period].sample

    def _take(self, edges: Edges, start: int, stop: int) -> None:
        while start < stop:
            if not self._room:
                self._make_room()
            count = min(self._room, stop - start)
            for chunk in self._numbered(edges, start, start + count):
                self._deal(chunk, times_of(edges)[chunk.rows])
            start, self._room = start + count, self._room - count

    def _deal(self, chunk: Chunk, times: np.ndarray) -> None:
        length = self.clock.calendar.period
        first, last = np.floor([times.min() / length, times.max() / length]).tolist()
        if first == last:
            self._sample_of(first).add(chunk.ends, chunk.weights, chunk.vertex_keys)
            return
        steps = (np.floor(times / length) - first).astype(np.uint8)
        order, counts = np.argsort(steps, kind="stable"), np.bincount(steps)
        for step, rows in enumerate(np.split(order, np.cumsum(counts)[:-1])):
            if len(rows):
                weights = frozen(chunk.weights[rows], np.float64)
                self._sample_of(first + step).add(chunk.ends.take(rows, axis=0), weights, chunk.vertex_keys)

    def _forget(self, periods_passed: float) -> None:
        self._slices = {period: part for period, part in self._slices.items() if period >= self.period - SLICES}
        kept = self._active()
        for sample in self._samples():
            if not kept.all():
                sample.remove(kept, 0.0)
            sample.trim()
        self._keep_vertices(kept)
        self._make_room()

    def _merge_graph(self, other: Self, numbers: np.ndarray) -> None:
        for period, part in other._slices.items():
            if period >= self.period - SLICES:
                self._sample_of(period).merge(part.sample, numbers, self.ids.keys)

    def _make_room(self) -> None:
        most = self._most_pairs()
        while (stored := self._stored()) > _FULL_SHARE * most:
            self._thin(max(_KEPT_SHARE * most, 0.7 * stored))
        self._room = max(most - stored, 1)

    def _thin(self, target: float) -> None:
        """Sample the slices at about one rate. One with more than its share of a vertex's weight keeps more of it.

        Most slices have not grown since they were last thinned, and are left alone if the others can make the room.
        """
        parts = [part for part in self._slices.values() if part.sample.stored]
        shares = np.zeros(self.ids.count)
        for part in parts:
            shares[: part.sample.vertices] += part.sample.degrees / len(parts)
            if part.sample.total_weight > _GROWTH_WORTH_A_SCAN * part.scanned_weight:
                part.sample.rescan()
                part.scanned_weight = part.sample.total_weight
        grown = [part for part in parts if part.sample.stored != part.thinned_pairs]
        settled = [part for part in parts if part.sample.stored == part.thinned_pairs]
        bins = new_bins()
        importances = [part.sample.weigh(shares, bins) for part in grown]
        left = target - sum(part.thinned_pairs for part in settled)
        rate = rate_that_keeps(left, bins) if grown else 0.0
        if settled and rate <= _LEAST_FAIR_SHARE * max(part.rate for part in settled):
            importances += [part.sample.weigh(shares, bins) for part in settled]
            grown, rate = grown + settled, rate_that_keeps(target, bins)
        for part, own in zip(grown, importances, strict=True):
            part.rate = min(rate, part.rate) if part.sample.stored == part.thinned_pairs else rate
            part.sample.thin(own, rate)
            part.thinned_pairs = part.sample.stored
