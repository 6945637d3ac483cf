"""The ingest role: read, and checkpoint on a schedule. Files and topics both go through it."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import structlog

from consumers.source import Source
from hcd.daemon.clock import Stop, now
from hcd.daemon.committer import Committer
from hcd.daemon.ingest import Ingest
from hcd.daemon.memory import MemoryPlan
from hcd.daemon.resume import require_same_meaning, resumed_sketch
from hcd.daemon.vitals import Vitals
from hcd.errors import HcdError
from hcd.settings import Pipeline
from hcd.store.checkpoints import CheckpointWriter
from hcd.store.layout import Store
from hcd.store.manifests import Checkpoint

_POLL_SECONDS = 0.05
_FIRST_INTERVAL = 2.0
_OWNERSHIP_INTERVAL = 5.0
_PATIENCE_OF_A_BATCH_JOB = 600.0

log = structlog.get_logger()


class Schedule:
    """When the next checkpoint is due. The interval doubles up to its setting, and stretches with their cost."""

    def __init__(self, every: float, first: float, start: float) -> None:
        self._every, self._interval = every, min(first, every)
        self.due = start + self._interval

    def taken(self, started: float, paused: float) -> None:
        self._interval = min(2 * self._interval, self._every)
        self._started = started
        self.due = started + max(self._interval, 10 * paused)

    def committed(self, seconds: float) -> None:
        # An outage makes one commit slow, and must not put off the next for long.
        self.due = max(self.due, self._started + seconds + min(2 * seconds, 300))


class IngestLoop:
    """Constructing one takes the store over. `meaning` holds the source's settings that the store must keep."""

    def __init__(
        self,
        source: Source,
        meaning: Mapping[str, Any],
        pipeline: Pipeline,
        plan: MemoryPlan,
        vitals: Vitals,
        stop: Stop,
        *,
        has_end: bool,
    ) -> None:
        self._plan, self._vitals, self._stop = plan, vitals, stop
        meaning = pipeline.sketch.meaning | dict(meaning)
        store = Store(pipeline.store, create=True)

        def validate(checkpoint: Checkpoint) -> None:
            require_same_meaning(store, checkpoint, meaning)
            source.validate(checkpoint.positions)

        self._writer = writer = CheckpointWriter(store, pipeline.retention, now)
        sketch = writer.take_over(validate, lambda last: resumed_sketch(store, last, pipeline.sketch, plan.min_edges))
        vitals.rollbacks = writer.rollbacks
        log.info("reading on", store=store.url, checkpoint=writer.last.number, edges=writer.last.edges)
        source.start(writer.last.positions)
        self._ingest = Ingest(source, sketch, writer.last, skip_bad=pipeline.skip_bad)
        self._committer = Committer(writer, meaning, vitals, stop, _PATIENCE_OF_A_BATCH_JOB if has_end else math.inf)
        every = pipeline.checkpoint_every
        self._schedule = Schedule(every, every if has_end else _FIRST_INTERVAL, time.monotonic())
        self._ownership_due = 0.0
        self._captured_at = 0.0

    def run(self, on_commit: Callable[[], None]) -> None:
        """Until the source ends or a stop is asked for, and then through a last checkpoint."""
        self._on_commit = on_commit
        ingest, vitals = self._ingest, self._vitals
        vitals.counts, vitals.progress = ingest.counts(), ingest.source.progress
        with contextlib.closing(self._committer):
            while not (self._stop or ingest.source.finished or self._plan.exceeded(vitals.counts)):
                vitals.heartbeat = time.monotonic()
                if ingest.step(_POLL_SECONDS):
                    vitals.counts = ingest.counts()
                    vitals.memory_planned = self._plan.peak(vitals.counts)
                    vitals.uncommitted_since = vitals.uncommitted_since or vitals.heartbeat
                vitals.report("ingest", str(ingest.misread_error()) if ingest.only_bad else None)
                self._tend_checkpoints()
            self._finish()

    def _tend_checkpoints(self) -> None:
        ingest, committer = self._ingest, self._committer
        self._collect(wait=ingest.rejects_are_piling_up)
        if committer.busy:
            return
        moment = time.monotonic()
        if ingest.rejects_are_piling_up:
            committer.upload_rejects(ingest.take_rejects())
        elif moment >= self._schedule.due and ingest.has_news:
            self._checkpoint()
        elif moment >= self._ownership_due:
            self._ownership_due = moment + _OWNERSHIP_INTERVAL
            committer.check_ownership()
            if ingest.only_bad:
                log.warning("no good message yet", reason=str(ingest.misread_error()))

    def _checkpoint(self) -> None:
        started = self._captured_at = time.monotonic()
        self._committer.commit(self._ingest.capture(), started)
        self._schedule.taken(started, time.monotonic() - started)

    def _collect(self, *, wait: bool) -> None:
        if checkpoint := self._committer.collect(wait=wait):
            # 5. Tell the source.
            self._ingest.source.committed(checkpoint.positions)
            self._schedule.committed(checkpoint.seconds)
            self._vitals.uncommitted_since = self._captured_at if self._ingest.unsaved else None
            self._on_commit()
            log.info(
                "checkpoint",
                number=checkpoint.number,
                edges=checkpoint.edges,
                rejected=checkpoint.rejected,
                vertices=checkpoint.stats["vertices"],
                seconds=round(checkpoint.seconds, 3),
            )

    def _finish(self) -> None:
        ingest = self._ingest
        self._collect(wait=True)
        if ingest.source.finished and ingest.only_bad:
            raise ingest.misread_error()
        # Even an empty input gets a checkpoint, so that it gets its empty tree.
        if ingest.has_news or (ingest.source.finished and not self._writer.last.states):
            self._checkpoint()
            self._collect(wait=True)
        kept = "All that was read is committed" if ingest.source.resumable else "The next run reads the rest again"
        if not ingest.source.finished and self._plan.exceeded(counts := ingest.counts()):
            raise HcdError(f"{self._plan.advice(counts)}. {kept}")
        if not ingest.source.resumable:
            raise HcdError(f"stopped where no checkpoint can be taken, such as inside a file. {kept}")
