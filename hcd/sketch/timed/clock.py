"""Keeps edges back until the hand comes near their time, and keeps the first ones, in case it started out wrong."""

import heapq
import math
from collections.abc import Iterator
from statistics import median_low
from typing import Any, Self

import numpy as np

from hcd.sketch.columns import Edges
from hcd.sketch.timed.hand import DIAL, LARGEST_QUORUM, LEAD, Calendar, counts, follow, is_disputed, quorum
from hcd.sketch.timed.records import Passage, Plan, Record, as_json, edges_of, records_of, times_of

MOST_WAITING = 2 * LARGEST_QUORUM


class Clock:
    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        self._dials = np.zeros(1, DIAL)
        self._dial = self._dials[0]
        self._start_over()

    def _start_over(self) -> None:
        self._dial["now"] = self._dial["hand"] = -math.inf
        self._dial["held"] = self._dial["dissent"] = self._dial["overruled"] = 0
        self._waiting: list[Record] = []  # a heap
        self.opening: list[Record] | None = []  # every edge since the graph was last empty, while they are few

    @property
    def now(self) -> float:
        return float(self._dial["now"])

    @property
    def period(self) -> float:
        return float(np.floor(self.now / self.calendar.period))

    def stats(self) -> dict[str, Any]:
        return {
            "stream_time": self.now if self.now > -math.inf else None,
            "late_edges": int(self._dial["late"]),
            "waiting_edges": len(self._waiting),
            "early_edges": int(self._dial["early"]),
        }

    def admit(self, edges: Edges) -> Iterator[Passage]:
        if not edges.source.rows:
            return
        times, plan, row = times_of(edges), Plan(edges, self.period), 0
        while row < len(times):
            start, due = row, self._waiting[0].time if self._waiting else math.inf
            row, count, stopped = follow(self._dials, self.calendar, times, start, due, plan.rows[plan.count :])
            plan.count += count
            if self.opening is not None and len(self.opening) + row - start <= MOST_WAITING:
                self.opening += records_of(edges, start, row, int(self._dial["arrivals"]))
            else:
                self.opening = None
            if stopped:
                heapq.heappush(self._waiting, *records_of(edges, row - 1, row, int(self._dial["arrivals"])))
                if times[row - 1] > self._dial["hand"] >= self.now + self.calendar.span:
                    self._skip_pause()
                self._release(plan, row - 1)
                if is_disputed(self._dials) and (opening := self._mistaken_opening()):
                    yield from self._go_back(opening)
                    plan = Plan(edges, self.period)
        yield plan.passage()

    def merge(self, other: Self) -> Passage:
        """Returns the waiting edges whose time has now come."""
        ours, theirs = self._dial.copy(), other._dial
        if other.now > self.now:
            self._dials[:] = other._dials
        if abs(other.now - ours["now"]) < self.calendar.span:
            self._dial["held"] = ours["held"] + theirs["held"]
        for counter in ("arrivals", "late", "early"):
            self._dial[counter] = ours[counter] + theirs[counter]
        self.opening = None
        self._waiting += [record._replace(arrival=record.arrival + int(ours["arrivals"])) for record in other._waiting]
        heapq.heapify(self._waiting)
        plan = Plan(edges_of([]), -math.inf)
        self._release(plan)
        return plan.passage()

    def state(self) -> dict[str, Any]:
        return {
            "clock": self._dials.view(np.int64).copy(),
            "clock_opening": None if self.opening is None else as_json(self.opening),
            "clock_waiting": as_json(sorted(self._waiting)),
        }

    def restore(self, state: dict[str, Any], stored_pairs: int) -> None:
        if "clock" in state:
            self._dials.view(np.int64)[:] = state["clock"]
        else:  # format 1
            now = state["clock_dial"].view(np.float64)[0]
            self._dials[0] = (now, now, stored_pairs, 0, 0, *state["clock_dial"][-3:])
        self.opening = None if state["clock_opening"] is None else [Record(*row) for row in state["clock_opening"]]
        self._waiting = [Record(*row) for row in state["clock_waiting"]]

    def _skip_pause(self) -> None:
        """The hand has crossed a whole span, and goes straight to the middle of the edges that pulled it."""
        since = self._dial["arrivals"] - 2 * quorum(self._dial["held"])
        middle = median_low(record.time for record in self._waiting if record.arrival > since)
        self._dial["hand"] = middle + LEAD * self.calendar.span
        self._dial["overruled"] = self._dial["dissent"] = 0
        period, depth, reach, _ = self.calendar
        if self.opening is None and middle - self.now > reach + (depth + 1) * period:
            self.opening = sorted(self._waiting)

    def _release(self, plan: Plan, row: int = -1) -> None:
        """Lets in the waiting edges that are within reach. The newest may be this `row` of the plan's batch."""
        plan.turn_to(self.period)
        while self._waiting and self._waiting[0].time <= max(self._dial["hand"], self.now + self.calendar.reach):
            record = heapq.heappop(self._waiting)
            if counts(self._dials, self.calendar, record.time):
                plan.turn_to(self.period)
                plan.append(row if row >= 0 and record.arrival == self._dial["arrivals"] - 1 else record)
        if len(self._waiting) > MOST_WAITING + MOST_WAITING // 8:
            # Those that have waited longest go, so that a run that is about to be believed stays whole.
            kept = sorted(self._waiting, key=lambda record: record.arrival)[-MOST_WAITING:]
            self._dial["early"] += len(self._waiting) - len(kept)
            self._waiting = sorted(kept)

    def _mistaken_opening(self) -> list[Record] | None:
        """If most of it lies far behind the present, with the latest edges. Merely unsorted ones reach up to it."""
        self._dial["overruled"] = dissent = int(self._dial["dissent"])
        if not self.opening or dissent > len(self.opening):
            return None
        times, reach = np.array([record.time for record in self.opening]), self.calendar.reach
        latest = times[-dissent:]
        low, high = np.quantile(latest[latest < self.now - reach], [0.1, 0.9], method="nearest")
        return self.opening if self.now - high > high - low and np.median(times) <= high + reach else None

    def _go_back(self, opening: list[Record]) -> Iterator[Passage]:
        """Takes the opening again, in the order of time, and lets the edges that had set the present wait."""
        doubted = self.now - self.calendar.reach
        behind = sorted(record for record in opening if record.time < doubted)
        self._dial["late"] = max(self._dial["late"] - len(behind), 0)
        self._start_over()
        yield Passage(edges_of([]), [], afresh=True)
        yield from self.admit(edges_of(behind))
        ahead = [record for record in opening if record.time >= doubted]
        self._waiting, self.opening = sorted(self._waiting + ahead), behind + ahead
