"""The stream's own time, which no single record can throw far ahead.

The present is the latest time that is believed. A record within reach of it is believed at once. One beyond waits:
until enough others say that the stream has moved on, or until the present comes to it. Waiting loses nothing, so
doubt is cheap. The first records have no present to be judged by, so they are kept and judged by one another.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from statistics import median_low
from typing import Any, NamedTuple, Self

import numpy as np

from hcd.kernels.jit import borrowing, inlined
from hcd.sketch.columns import Edges
from hcd.sketch.timed.records import Record, as_json, edges_of, picked, record_of, times_of

MOST_WAITING = 1 << 16
_OPENING_TIMES = 16  # distinct times that end the opening
_VOTES = 3  # edges that confirm a jump
_VOTE_LIFE = 8  # a vote lapses once the present has moved on by itself so often
_LEAP = 30 * 86400.0  # a longer jump is a leap. One message can hold many edges, so a leap needs several times
_LEAP_TIMES = 4
_STRIDES_OF_LEEWAY = 16

_DIAL = np.dtype(
    [
        ("now", "f8"),
        ("stride", "f8"),  # the last two moves of the present
        ("stride_before", "f8"),
        ("leeway", "f8"),  # the reach that the stream's own pace allows, which matters if it is sparse
        ("leap", "f8"),
        ("moves", "i8"),
        ("arrivals", "i8"),  # of records that were put aside
        ("late", "i8"),
        ("early", "i8"),
    ]
)


class Calendar(NamedTuple):
    """Time in whole periods from 1970. A record counts if it is in the present period or the `depth` before."""

    period: float
    depth: float
    reach: float


class Passage(NamedTuple):
    """Edges that count, in the order in which to take them."""

    edges: Edges
    turns: list[tuple[int, float]]  # before this row, this period begins
    afresh: bool = False  # these replace all that came before


class Clock:
    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        self.opening: list[Record] | None = []  # every record so far, until there are enough to trust the present
        self._opening_times: Counter[float] = Counter()
        self._dials = np.zeros(1, _DIAL)
        self._dial = self._dials[0]
        self._dial["now"], self._dial["leap"] = -math.inf, max(_LEAP, _STRIDES_OF_LEEWAY * calendar.reach)
        self._waiting: list[Record] = []  # a heap
        self._votes: list[tuple[float, int]] = []  # a waiting record's time, and the count of moves when it came
        self._leap_times: list[float] = []  # of the unbroken run of records that are a leap ahead
        self._leap_edges = 0

    @property
    def now(self) -> float:
        return float(self._dial["now"])

    @property
    def period(self) -> float:
        return self._period_of(self.now)

    def stats(self) -> dict[str, Any]:
        return {
            "stream_time": self.now if self.now > -math.inf else None,
            "late_edges": int(self._dial["late"]),
            "waiting_edges": len(self._waiting),
            "early_edges": int(self._dial["early"]),
        }

    def admit(self, edges: Edges) -> Iterator[Passage]:
        start = 0
        if self.opening is not None and edges.source.rows:
            start = self._rows_of_opening(times_of(edges), len(self.opening))
            yield self._open(self.opening, edges, start)
        if start < edges.source.rows:
            yield self._run(edges, start)

    def merge(self, other: Self) -> Passage:
        """Take on a clock that is past its opening. Returns the waiting records whose time has now come."""
        ours, theirs = self._dial.copy(), other._dial
        if other.now > self.now:
            self._dials[:] = other._dials
        for counter in ("arrivals", "late", "early"):
            self._dial[counter] = ours[counter] + theirs[counter]
        self.opening, self._votes, self._leap_times, self._leap_edges = None, [], [], 0
        self._waiting += [record._replace(arrival=record.arrival + int(ours["arrivals"])) for record in other._waiting]
        heapq.heapify(self._waiting)
        plan = _Plan(edges_of([]), -math.inf)
        self._release(plan)
        self._limit_waiting()
        return plan.passage()

    def state(self) -> dict[str, Any]:
        return {
            "clock_dial": self._dials.view(np.int64).copy(),
            "clock_opening": None if self.opening is None else as_json(self.opening),
            "clock_waiting": as_json(sorted(self._waiting)),
            "clock_votes": [list(vote) for vote in self._votes],
            "clock_leap": [self._leap_edges, list(self._leap_times)],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._dials.view(np.int64)[:] = state["clock_dial"]
        self.opening = None if state["clock_opening"] is None else [Record(*row) for row in state["clock_opening"]]
        self._opening_times = Counter(record.time for record in self.opening or ())
        self._waiting = [Record(*row) for row in state["clock_waiting"]]
        self._votes = [(time, moves) for time, moves in state["clock_votes"]]
        self._leap_edges, self._leap_times = state["clock_leap"][0], list(state["clock_leap"][1])

    def _period_of(self, time: float) -> float:
        return float(np.floor(time / self.calendar.period))

    def _rows_of_opening(self, times: np.ndarray, held: int) -> int:
        times = times[: MOST_WAITING - held]
        distinct, rows = np.unique(times, return_index=True)
        firsts = np.sort(rows[~np.isin(distinct, list(self._opening_times))])
        missing = _OPENING_TIMES - len(self._opening_times)
        return int(firsts[missing - 1]) + 1 if len(firsts) >= missing else len(times)

    def _open(self, opening: list[Record], edges: Edges, rows: int) -> Passage:
        records = [record_of(edges, row, len(opening) + row) for row in range(rows)]
        opening += records
        self._opening_times.update(record.time for record in records)
        now = _latest_believable(self._opening_times, self.calendar.reach, float(self._dial["leap"]))
        if afresh := now != self.now:
            self._dial["now"], self._dial["late"], self._waiting, records = now, 0, [], opening
        self._dial["arrivals"] = len(opening)
        plan = _Plan(edges_of([]), -math.inf)
        plan.turn_to(self.period)
        for record in records:
            if record.time > now:
                heapq.heappush(self._waiting, record)
            else:
                self._let_in(record, plan)
        if len(self._opening_times) == _OPENING_TIMES or len(opening) == MOST_WAITING:
            gaps = np.diff(sorted(time for time in self._opening_times if time <= now)).tolist()
            pace = median_low(gaps) if len(gaps) > 1 else 0.0
            self._dial["stride"] = self._dial["stride_before"] = pace
            self._dial["leeway"] = _STRIDES_OF_LEEWAY * pace
            self._dial["leap"] = max(self._dial["leap"], 2 * self._dial["leeway"])
            self.opening = None
        return plan.passage()._replace(afresh=afresh)

    def _run(self, edges: Edges, row: int) -> Passage:
        times, plan = times_of(edges), _Plan(edges, self.period)
        while row < len(times):
            due = -math.inf if self._votes else self._waiting[0].time if self._waiting else math.inf
            stop, count = _follow(self._dials, self.calendar, times, row, due, plan.rows[plan.count :])
            plan.count += count
            if stop > row:
                self._leap_times, self._leap_edges = [], 0
            row = stop
            if row < len(times):
                if times[row] > self.now:
                    self._doubt(record_of(edges, row, int(self._dial["arrivals"])))
                    row += 1
                self._release(plan)
                self._limit_waiting()
        return plan.passage()

    def _doubt(self, record: Record) -> None:
        self._dial["arrivals"] += 1
        heapq.heappush(self._waiting, record)
        if record.time - self.now <= self._dial["leap"]:
            self._votes.append((record.time, int(self._dial["moves"])))
            return
        self._leap_edges += 1
        if record.time not in self._leap_times:
            self._leap_times.append(record.time)
        if len(self._leap_times) >= _LEAP_TIMES or self._leap_edges >= MOST_WAITING:
            _move(self._dials, min(self._leap_times))
            near = [time for time in self._leap_times if time - self.now <= self._dial["leap"]]
            self._votes = [(time, int(self._dial["moves"])) for time in near]
            self._leap_times, self._leap_edges = [], 0

    def _release(self, plan: "_Plan") -> None:
        """Move the present as far as the votes allow, and let in the records that it has come to."""
        dial, waiting = self._dial, self._waiting
        while True:
            plan.turn_to(self.period)
            while waiting and waiting[0].time <= self.now:
                self._let_in(heapq.heappop(waiting), plan)
            if not waiting:
                self._votes = []
                return
            now, lapsed = self.now, dial["moves"] - _VOTE_LIFE
            self._votes = sorted(vote for vote in self._votes if vote[0] > now and vote[1] > lapsed)
            if self._votes and (len(self._votes) >= _VOTES or self._votes[0][0] <= now + self.calendar.reach):
                _move(self._dials, self._votes[0][0])
                self._votes = [(time, moves + 1) for time, moves in self._votes]  # that move was their own
            elif waiting[0].time <= now + dial["leeway"]:
                _move(self._dials, waiting[0].time)
            else:
                return

    def _let_in(self, record: Record, plan: "_Plan") -> None:
        if self._period_of(record.time) < self.period - self.calendar.depth:
            self._dial["late"] += 1
        else:
            plan.append(record)

    def _limit_waiting(self) -> None:
        """Those that have waited longest go first, so a run that is about to be believed stays whole."""
        if len(self._waiting) > MOST_WAITING + MOST_WAITING // 8:
            kept = sorted(self._waiting, key=lambda record: record.arrival)[-MOST_WAITING:]
            self._dial["early"] += len(self._waiting) - len(kept)
            self._waiting = sorted(kept)


class _Plan:
    """Collects a passage from a batch's rows and from records that had waited."""

    def __init__(self, edges: Edges, period: float) -> None:
        self._edges, self._period = edges, period
        self._records: list[Record] = []
        self._turns: list[tuple[int, float]] = []
        self.rows, self.count = np.empty(edges.source.rows, np.int64), 0

    def turn_to(self, period: float) -> None:
        if period > self._period:
            self._period = period
            if self._turns and self._turns[-1][0] == self.count:
                self._turns.pop()
            self._turns.append((self.count, period))

    def append(self, record: Record) -> None:
        place = self._edges.source.rows + len(self._records)
        if place >= len(self.rows):
            self.rows = np.resize(self.rows, 2 * place + 1)
        self.rows[self.count] = place
        self.count += 1
        self._records.append(record)

    def passage(self) -> Passage:
        whole = self.count == self._edges.source.rows and not self._records
        return Passage(
            self._edges if whole else picked(self._edges, self._records, self.rows[: self.count]), self._turns
        )


def _latest_believable(edges_at: Counter[float], reach: float, leap: float) -> float:
    """The latest of a few times, short of the first gap that is too wide for the few records beyond it."""
    times = sorted(edges_at)
    gaps = np.diff(times).tolist()
    for below, gap in enumerate(gaps, 1):
        if gap > max(reach, _STRIDES_OF_LEEWAY * median_low(gaps[: below - 1] + gaps[below:] or [0])):
            edges_below, beyond = sum(edges_at[time] for time in times[:below]), len(times) - below
            edges_beyond = edges_at.total() - edges_below
            if edges_beyond < min(_VOTES, edges_below) or (
                gap > leap and beyond < _LEAP_TIMES and (beyond < below or edges_beyond <= edges_below)
            ):
                return times[below - 1]
    return times[-1]


@inlined
def _move(dials: np.ndarray, time: float) -> None:
    dial = dials[0]
    one, two, three = time - dial.now, dial.stride, dial.stride_before
    dial.now, dial.stride, dial.stride_before = time, one, two
    dial.leeway = min(_STRIDES_OF_LEEWAY * max(min(one, two), min(max(one, two), three)), dial.leap)
    dial.moves += 1


@borrowing
def _follow(
    dials: np.ndarray, calendar: Calendar, times: np.ndarray, start: int, due: float, rows: np.ndarray
) -> tuple[int, int]:
    """Lists in `rows` the records that count, from `start` on. Returns where it stopped, and how many it listed.

    It stops at a record that is beyond reach, or that has just moved the present to a new period or near to `due`.
    """
    dial, count = dials[0], 0
    present = np.floor(dial.now / calendar.period)
    for row in range(start, len(times)):
        time = times[row]
        period = np.floor(time / calendar.period)
        if time > dial.now:
            if time > dial.now + max(calendar.reach, dial.leeway):
                return row, count
            _move(dials, time)
            if period > present or time + dial.leeway >= due:
                return row, count
        if period < present - calendar.depth:
            dial.late += 1
        else:
            rows[count] = row
            count += 1
    return len(times), count
