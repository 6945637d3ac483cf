"""The build role: keeps a worker process building the newest checkpoint, and restarts it when it dies."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from typing import Literal

import msgspec
import structlog

from hcd.daemon.clock import Stop, backoff
from hcd.daemon.vitals import Vitals
from hcd.errors import HcdError
from hcd.settings import Pipeline
from hcd.store.manifests import TreeVersion

_WORKER = (sys.executable, "-P", "-m", "hcd.daemon.tree_worker")
# Left alone, glibc keeps freed arrays of up to 32 MiB, and an idle builder stays as large as its last build.
_RETURN_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2 << 20), "MALLOC_TRIM_THRESHOLD_": str(16 << 20)}
_LOOK_EVERY = 2.0
_LONGEST_WAIT = 300.0
_ATTEMPTS_AT_THE_END = 3

log = structlog.get_logger()


class Note(msgspec.Struct):
    """A line from the worker."""

    kind: Literal["compiling", "warning", "done", "refused", "failed"]
    text: str = ""
    published: TreeVersion | None = None


class TreeSupervisor:
    """With `polling`, looks for checkpoints by itself. Without, only when woken."""

    def __init__(self, pipeline: Pipeline, vitals: Vitals, *, polling: bool) -> None:
        self._pipeline, self._vitals, self._polling = pipeline, vitals, polling
        self._worker: subprocess.Popen[bytes] | None = None
        self._spawning = threading.Lock()
        self._woken, self._closed = threading.Event(), threading.Event()
        self._asked = self._answered = self._failures = 0
        self._last_failure = ""
        self._thread = threading.Thread(target=self._supervise, name="trees", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._asked += 1
        self._woken.set()

    def finish(self, stop: Stop) -> None:
        """Wait for the tree of the newest checkpoint."""
        self.wake()
        failures_before = self._vitals.tree_failures
        while self._answered < self._asked and not stop:
            if self._vitals.tree_failures - failures_before >= _ATTEMPTS_AT_THE_END:
                raise HcdError(f"the edges are committed, but no tree could be built: {self._last_failure}")
            self._closed.wait(0.005)
        if self._vitals.tree_refusal and not stop:
            raise HcdError(f"the edges are committed, but {self._vitals.tree_refusal}")

    def close(self) -> None:
        with self._spawning:
            self._closed.set()
            if self._worker:
                self._worker.kill()
        self._woken.set()
        self._thread.join()

    def _supervise(self) -> None:
        # The worker inherits this mask. Signals meant for the whole group then reach only the parent.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        with contextlib.suppress(OSError):
            self._start_worker()  # it loads its kernels while the first edges are read
        while True:
            self._woken.wait(_LOOK_EVERY if self._polling else None)
            self._woken.clear()
            asked = self._asked
            failure = self._build()
            if self._closed.is_set():
                break
            if failure:
                self._retry_later(failure)
            else:
                self._failures, self._answered = 0, asked
        self._reap()

    def _retry_later(self, failure: str) -> None:
        self._failures, self._last_failure = self._failures + 1, failure
        self._vitals.tree_failures += 1
        log.error("the tree build failed; trying again", reason=failure, failures=self._failures)
        self._closed.wait(backoff(self._failures, _LONGEST_WAIT))
        self._woken.set()

    def _start_worker(self) -> None:
        with self._spawning:
            if self._worker is None and not self._closed.is_set():
                environment = _RETURN_MEMORY | os.environ
                self._worker = subprocess.Popen(_WORKER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
                self._vitals.tree_worker_pid = self._worker.pid
                self._send(msgspec.json.encode(self._pipeline))

    def _send(self, line: bytes) -> None:
        if self._worker and self._worker.stdin:
            self._worker.stdin.write(line + b"\n")
            self._worker.stdin.flush()

    def _build(self) -> str | None:
        """Returns why it failed, if it did."""
        try:
            self._start_worker()
            self._send(b"build")
        except OSError as error:
            return self._reap() or f"the builder did not start: {error}"
        for line in (self._worker and self._worker.stdout) or ():
            try:
                note = msgspec.json.decode(line, type=Note)
            except msgspec.DecodeError:
                continue  # something that a library printed
            if note.kind == "failed":
                return note.text
            if note.kind != "refused" or note.text != self._vitals.tree_refusal:
                _log(note)
            if note.kind in ("done", "refused"):  # only a later checkpoint can mend a refusal, so it is not retried
                self._vitals.tree_refusal = note.text or None
                return None
        return self._reap()

    def _reap(self) -> str | None:
        worker, self._worker, self._vitals.tree_worker_pid = self._worker, None, None
        if worker is None:
            return None
        with contextlib.suppress(BrokenPipeError), worker:
            pass
        if worker.wait() == -signal.SIGKILL:
            return "the builder was killed, most likely for lack of memory: see --memory"
        return f"the builder exited with status {worker.returncode}"


def _log(note: Note) -> None:
    if note.kind == "compiling":
        log.warning("compiling the tree builder for this machine: up to a minute, on the first run only")
    elif note.kind == "warning":
        log.warning(note.text)
    elif note.kind == "refused":
        log.error("the sketch is too small", reason=note.text)
    elif note.published:
        facts = note.published.facts
        log.info(
            "tree",
            version=note.published.number,
            checkpoint=facts.checkpoint,
            vertices=facts.vertices,
            communities=facts.communities,
            cost=facts.cost,
            seconds=round(facts.seconds, 3),
        )
