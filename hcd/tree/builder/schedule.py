"""Runs a tree of jobs on a pool of threads. What a job is told never depends on timing, so neither does its result."""

from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeAlias

# A job yields lists of steps that may run side by side, and is sent each list's results.
# A step is a function, which runs on the pool, or another job.
Job: TypeAlias = Generator[list["Job | Callable[[], Any]"], list[Any], Any]


@dataclass
class _Waiting:
    job: Job
    parent: "_Waiting | None"
    slot: int
    results: Any = None
    missing: int = 0


def run(job: Job, threads: int) -> None:
    """Jobs advance on the calling thread, from a list, so their depth is no concern."""
    finished: SimpleQueue[tuple[_Waiting, int, Future[Any]]] = SimpleQueue()
    ready = [_Waiting(job, None, 0)]

    def deliver(waiting: _Waiting, slot: int, result: Any) -> None:
        waiting.results[slot] = result
        waiting.missing -= 1
        if not waiting.missing:
            ready.append(waiting)

    pool = ThreadPoolExecutor(threads, "hcd-tree")
    try:
        while True:
            while not ready:
                waiting, slot, future = finished.get()
                deliver(waiting, slot, future.result())
            waiting = ready.pop()
            try:
                steps = waiting.job.send(waiting.results)
            except StopIteration as stop:
                if waiting.parent is None:
                    return
                deliver(waiting.parent, waiting.slot, stop.value)
                continue
            waiting.results, waiting.missing = [None] * len(steps), len(steps)
            if not steps:
                ready.append(waiting)
            for slot, step in enumerate(steps):
                if callable(step):
                    pool.submit(step).add_done_callback(lambda done, at=(waiting, slot): finished.put((*at, done)))  # type: ignore[misc]
                else:
                    ready.append(_Waiting(step, waiting, slot))
    finally:
        pool.shutdown(cancel_futures=True)
