"""Time, waiting and being told to stop."""

import contextlib
import random
import signal
import time
from collections.abc import Iterator
from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def backoff(failures: int, longest: float) -> float:
    """Seconds to wait after this many failures in a row."""
    return min(0.25 * 2 ** min(failures, 20), longest) * random.uniform(0.5, 1)


class Stop:
    """A plain flag: an exception from a handler would lose a fetched batch, and a lock could deadlock."""

    def __init__(self) -> None:
        self.requested_at: float | None = None

    def __bool__(self) -> bool:
        return self.requested_at is not None

    def request(self, *_: object) -> None:
        self.requested_at = self.requested_at or time.monotonic()

    def overdue(self, seconds: float) -> bool:
        return self.requested_at is not None and time.monotonic() - self.requested_at > seconds


@contextlib.contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """The first SIGTERM or Ctrl-C asks for a clean stop. A second Ctrl-C kills, which is always safe."""
    stop = Stop()

    def interrupt(*_: object) -> None:
        stop.request()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    before = signal.signal(signal.SIGTERM, stop.request), signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGTERM, before[0])
        signal.signal(signal.SIGINT, before[1])
