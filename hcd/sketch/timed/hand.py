"""The rule that tells the stream's time: a running median of bounded speed (Ma, Muthukrishnan and Sandler, 2013).

Each edge pulls a hand towards its own time, but only so far that it takes a quorum of edges to pull it a whole span.
The present is the latest time of an edge that the hand had reached.
"""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing, inlined

LARGEST_QUORUM = 1 << 16
_QUORUM_SHARE = 1 / 4  # of the edges of the last span
LEAD = 1 / 64  # of a span. The hand aims so far beyond an edge, which lets the usual jitter through
_BACK_PULL = 1 / 2  # of a pull ahead
_LEAST_DISSENT = 12

DIAL = np.dtype(
    [
        ("now", "f8"),
        ("hand", "f8"),
        ("held", "f8"),  # about how many edges the last span has
        ("dissent", "i8"),  # by how many the latest edges that are far behind the present outnumber the others
        ("overruled", "i8"),  # the dissent that was last looked into in vain
        ("arrivals", "i8"),
        ("late", "i8"),
        ("early", "i8"),
    ]
)


class Calendar(NamedTuple):
    """Time in whole periods from 1970. An edge counts from `depth` periods before the present one to `reach` ahead."""

    period: float
    depth: float
    reach: float
    span: float  # in which the graph turns over


@inlined
def quorum(held: float) -> float:
    return min(max(_QUORUM_SHARE * held, 1.0), LARGEST_QUORUM)


@inlined
def is_disputed(dials: np.ndarray) -> bool:
    return bool(dials[0].dissent >= max(dials[0].held, 1.5 * dials[0].overruled) + _LEAST_DISSENT)


@inlined
def counts(dials: np.ndarray, calendar: Calendar, time: float) -> bool:
    """Takes in an edge that need not wait. False if it is late."""
    dial = dials[0]
    if dial.now < time <= dial.hand:
        dial.held *= max(1 - (time - dial.now) * (1 / calendar.span), 0.0)
        dial.now = time
    behind = time < dial.now - calendar.reach
    if behind and np.floor(time / calendar.period) < np.floor(dial.now / calendar.period) - calendar.depth:
        dial.late += 1
        return False
    dial.held += not behind
    return True


@borrowing
def follow(
    dials: np.ndarray, calendar: Calendar, times: np.ndarray, start: int, due: float, rows: np.ndarray
) -> tuple[int, int, bool]:
    """Lists in `rows` the edges that count, from `start` on. Returns where it stopped, and how many it listed.

    It stops after an edge that is to wait, begins a period, brings `due` within reach, or puts the present in dispute.
    That edge has pulled the hand, but is not taken in: the last result says whether there is one.
    """
    dial, count = dials[0], 0
    next_period = np.floor(dial.now / calendar.period) + 1
    for row in range(start, len(times)):
        time = times[row]
        aim = time + LEAD * calendar.span
        if abs(aim - dial.hand) * quorum(dial.held) > _BACK_PULL * calendar.span:
            pull = calendar.span / quorum(dial.held)
            aim = min(max(aim, dial.hand - _BACK_PULL * pull), dial.hand + pull)
        dial.hand = max(aim, dial.now)
        dial.dissent = dial.dissent + 1 if time < dial.now - calendar.reach else max(dial.dissent - 1, 0)
        dial.arrivals += 1
        now = max(dial.now, time) if time <= dial.hand else dial.now
        horizon = max(dial.hand, now + calendar.reach)
        if time > horizon or due <= horizon or now / calendar.period >= next_period or is_disputed(dials):
            return row + 1, count, True
        if counts(dials, calendar, time):
            rows[count] = row
            count += 1
    return len(times), count, False
