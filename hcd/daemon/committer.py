"""Committing checkpoints beside ingest, one at a time, through outages of the store."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import structlog

from hcd.daemon.clock import Stop, backoff
from hcd.daemon.intake import Capture
from hcd.daemon.vitals import Vitals
from hcd.errors import Fenced, StoreError, StoreUnavailable
from hcd.store.checkpoints import CheckpointWriter
from hcd.store.manifests import Checkpoint
from hcd.store.rejects import Rejected

Result = TypeVar("Result")

_PATIENCE_AFTER_STOP = 15.0
_LONGEST_WAIT = 10.0

log = structlog.get_logger()


class Committer:
    """Owns the writer, on a thread of its own. Errors surface in `collect`."""

    def __init__(
        self,
        writer: CheckpointWriter,
        meaning: dict[str, Any],
        field_names: Mapping[str, Any],
        vitals: Vitals,
        stop: Stop,
        patience: float,
    ) -> None:
        self._field_names = dict(field_names)
        self._writer, self._meaning, self._vitals, self._stop, self._patience = writer, meaning, vitals, stop, patience
        self._thread = ThreadPoolExecutor(1, "commit")
        self._task: Future[Checkpoint | None] | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None

    def collect(self, *, wait: bool = False) -> Checkpoint | None:
        """The checkpoint that has just been committed, if any."""
        if self._task is None or not (wait or self._task.done()):
            return None
        task, self._task = self._task, None
        return task.result()

    def commit(self, capture: Capture, started: float) -> None:
        self._task = self._thread.submit(self._commit, capture, started)

    def upload_rejects(self, rejects: Sequence[Rejected]) -> None:
        self._task = self._thread.submit(self._retrying, partial(self._writer.upload_rejects, rejects))

    def look_after_last(self) -> None:
        """With no news there is no commit to show that another writer has taken over, or to replace what is lost."""
        self._task = self._thread.submit(self._retrying, self._writer.look_after_last)

    def close(self) -> None:
        self._patience = 0
        self._thread.shutdown()

    def _commit(self, capture: Capture, started: float) -> Checkpoint:
        writer = self._writer
        # 1. Upload the state and the rejected messages.
        states = self._retrying(partial(capture.upload, writer.store.objects, writer.next_number, writer.writer))
        self._retrying(writer.forget_lost_rejects)
        self._retrying(partial(writer.upload_rejects, capture.rejects))
        checkpoint = writer.draft(
            meaning=self._meaning,
            # Names that have given no edge may be a slip, which the next run is free to mend.
            field_names=self._field_names if capture.stats["edges"] > writer.base.edges else {},
            states=states,
            positions=dict(capture.positions),
            stats=capture.stats,
            rejected=capture.rejected,
            ignored=capture.ignored,
            bad_streak=capture.bad_streak,
            seconds=time.monotonic() - started,
        )
        # 2 to 4. Create the manifest.
        self._retrying(partial(writer.commit, checkpoint))
        try:
            writer.sweep()
        except StoreError as error:
            log.warning("old checkpoints were not removed", reason=str(error))
        return checkpoint

    def _retrying(self, request: Callable[[], Result]) -> Result:
        failures, began = 0, time.monotonic()
        while True:
            try:
                result = self._writer.with_room(request, self._writer.last.number)
            except StoreUnavailable as error:
                failures += 1
                self._vitals.checkpoint_failures += 1
                self._vitals.report("checkpoints", str(error))
                log.warning("the store is unavailable; trying again", reason=str(error), failures=failures)
                again = time.monotonic() + backoff(failures, _LONGEST_WAIT)
                while time.monotonic() < again:
                    if time.monotonic() - began > self._patience or self._stop.overdue(_PATIENCE_AFTER_STOP):
                        raise _lost_nothing(error) from None
                    time.sleep(0.05)
            except Fenced:
                raise
            except StoreError as error:
                self._writer.require_ownership()  # a successor's sweep can pull a file from under a stalled write
                raise _lost_nothing(error) from None
            else:
                self._vitals.report("checkpoints", None)
                return result


def _lost_nothing(error: StoreError) -> StoreError:
    return StoreError(f"{error}. The last checkpoint is whole, and the next run reads on from it")
