"""Runs an iterator in a thread, a little ahead of its consumer."""

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")

_DEPTH = 2
_END = object()


class Ahead(Generic[Item]):
    """An error of the iterator reaches the consumer in its turn, after the items before it."""

    def __init__(self, items: Generator[Item, None, None]) -> None:
        self._queue: queue.Queue[Any] = queue.Queue(_DEPTH)
        self._stopped = False
        self._outcome: Any = None
        self._thread = threading.Thread(target=self._fill, args=(items,), name="file-reader", daemon=True)
        self._thread.start()

    def _fill(self, items: Generator[Item, None, None]) -> None:
        outcome: Any = _END
        try:
            with closing(items):
                for item in items:
                    self._queue.put(item)
                    if self._stopped:
                        return
        except BaseException as error:
            outcome = error
        self._queue.put(outcome)

    def take(self, timeout: float | None = None) -> Item:
        """Raises queue.Empty if nothing came in time, and StopIteration at the end."""
        if self._outcome is None:
            item = self._queue.get(timeout=timeout)
            if item is not _END and not isinstance(item, BaseException):
                return item
            self._outcome = StopIteration() if item is _END else item
        raise self._outcome

    __next__ = take

    def __iter__(self) -> Iterator[Item]:
        return self

    def close(self) -> None:
        self._stopped = True
        with suppress(queue.Empty):
            for _ in range(_DEPTH):
                self._queue.get_nowait()
        self._thread.join(timeout=1)  # it may be waiting on a pipe that never ends
