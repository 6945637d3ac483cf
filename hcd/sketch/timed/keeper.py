"""What decay and windows share: the clock, and vertices that leave when their last edge has."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from hcd.kernels.arrays import owned, resized
from hcd.kernels.jit import borrowing
from hcd.sketch.columns import Edges
from hcd.sketch.keeper import Budget, Chunk, Keeper
from hcd.sketch.timed.clock import Clock
from hcd.sketch.timed.hand import Calendar
from hcd.sketch.timed.records import Passage, edges_of, times_of


class TimedKeeper(Keeper):
    """Forgets only as a period begins, which the clock places between two given edges."""

    def __init__(self, budget: Budget, seed: int, calendar: Calendar) -> None:
        self.clock = Clock(calendar)
        super().__init__(budget, seed)

    def clear(self) -> None:
        super().clear()
        self.period = -np.inf
        self._last_seen = np.zeros(0)  # the latest time of each vertex, with spare room

    @abstractmethod
    def _take(self, edges: Edges, start: int, stop: int) -> None:
        """Add edges that all count in the present period."""

    @abstractmethod
    def _forget(self, periods_passed: float) -> None:
        """Drop what no longer counts, now that `period` has moved on."""

    @abstractmethod
    def _merge_graph(self, other: Self, numbers: np.ndarray) -> None:
        """Add the graph of a keeper that is not ahead of this one, and whose vertex v is numbers[v] here."""

    def add(self, edges: Edges) -> None:
        for passage in self.clock.admit(edges):
            self._follow(passage)

    def merge(self, other: Self) -> None:
        # A clock in its opening may rest on wrong times. It still has all its edges, so they are replayed.
        opening, theirs = self.clock.opening, other.clock.opening
        if theirs is not None and (opening is None or not theirs or other.clock.now >= self.clock.now):
            self.add(edges_of(theirs))
            return
        if opening is not None:
            self.clock = Clock(self.clock.calendar)
            self.clear()
        if theirs is not None:
            self.add(edges_of(theirs + (opening or [])))
            return
        released = self.clock.merge(other.clock)
        self._turn_to(max(self.period, other.period))
        known = self.ids.count
        numbers = self._adopt_vertices(other)
        self._meet(known, self.ids.count)
        self._last_seen[numbers] = np.maximum(self._last_seen[numbers], other._last_seen[: len(numbers)])
        self._merge_graph(other, numbers)
        self._forget(0)
        self._follow(released)
        self.add(edges_of(opening or []))

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._last_seen.nbytes

    def state(self) -> dict[str, Any]:
        return super().state() | self.clock.state() | {"last_seen": self._last_seen[: self.ids.count].copy()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        pairs = sum(len(column) for name, column in state.items() if name.endswith("pair_keys"))
        self.clock.restore(state, pairs)
        self.period, self._last_seen = self.clock.period, owned(state["last_seen"])

    def _follow(self, passage: Passage) -> None:
        if passage.afresh:
            self.clear()
        start = 0
        for row, period in [*passage.turns, (passage.edges.source.rows, -np.inf)]:
            if row > start:
                self._take(passage.edges, start, row)
            self._turn_to(period)
            start = row

    def _turn_to(self, period: float) -> None:
        if period > self.period:
            passed, self.period = period - self.period, period
            self._forget(passed)

    def _numbered(self, edges: Edges, start: int, stop: int) -> Iterator[Chunk]:
        known = self.ids.count
        for chunk in super()._numbered(edges, start, stop):
            self._meet(known, len(chunk.vertex_keys))
            known = len(chunk.vertex_keys)
            _note_times(self._last_seen, chunk.ends, times_of(edges)[chunk.rows])
            yield chunk

    def _meet(self, known: int, vertices: int) -> None:
        if vertices > len(self._last_seen):
            self._last_seen = resized(self._last_seen, known, 2 * vertices)
        self._last_seen[known:vertices] = -np.inf

    def _active(self) -> np.ndarray:
        """Which vertices have had an edge in a period that still counts."""
        calendar = self.clock.calendar
        return np.floor(self._last_seen[: self.ids.count] / calendar.period) >= self.period - calendar.depth

    def _keep_vertices(self, kept: np.ndarray) -> None:
        self._last_seen = self._last_seen[: len(kept)][kept]
        super()._keep_vertices(kept)


@borrowing
def _note_times(last_seen: np.ndarray, ends: np.ndarray, times: np.ndarray) -> None:
    for edge in range(len(ends)):
        for side in range(2):
            vertex = np.uint32(ends[edge, side])
            last_seen[vertex] = max(last_seen[vertex], times[edge])
