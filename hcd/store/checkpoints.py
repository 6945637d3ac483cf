"""Writing checkpoints: taking a store over, committing, and rolling back from damage."""

import contextlib
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

import structlog
from msgspec.structs import replace

from hcd.errors import Damaged, Fenced, StoreError
from hcd.settings import Retention
from hcd.store.layout import REJECTS, STATES, Store, new_writer
from hcd.store.log import numbered
from hcd.store.manifests import Checkpoint, RejectFile
from hcd.store.rejects import Rejected, add_rejects, unexpired
from hcd.store.retention import sweep

Loaded = TypeVar("Loaded")

log = structlog.get_logger()


class CheckpointWriter:
    """The one writer of a store's checkpoints, from `take_over` until another fences it.

    A commit is:
    1. Upload the states and the rejected messages, under names that no other writer would choose.
    2. Create the next numbered manifest, only if absent. This is the commit.
    3. On any error, read the manifest back.
    4. Check that no later manifest exists.
    5. Tell the source, for those who watch its lag.
    """

    last: Checkpoint

    def __init__(self, store: Store, retention: Retention, clock: Callable[[], datetime]) -> None:
        self.store, self._retention, self._clock = store, retention, clock
        self.writer = new_writer()
        self._rejects: list[RejectFile] = []
        self._reject_uploads = 0
        self.rollbacks = 0

    @property
    def next_number(self) -> int:
        return self.last.number + 1

    def take_over(self, validate: Callable[[Checkpoint], None], load: Callable[[Checkpoint], Loaded]) -> Loaded:
        """Fence any other writer, and load the newest checkpoint that is whole.

        `validate` runs before anything is written, so that a mistyped command cannot fence a healthy daemon.
        """
        damaged: set[int] = set()
        while True:
            last_number, checkpoint = self._newest_whole(damaged)
            validate(checkpoint)
            self.store.objects.require_conditional_writes()
            if not self._claim(checkpoint, last_number):
                continue
            try:
                loaded = load(self.last)
            except Damaged as damage:
                self.require_ownership()
                self._go_back(damage)
                damaged.add(self.last.origin)
            else:
                self.forget_uploads()
                return loaded

    def _newest_whole(self, damaged: set[int]) -> tuple[int, Checkpoint]:
        last_number = 0
        for number, entry in self.store.checkpoints.entries():
            last_number = last_number or number
            if isinstance(entry, Damaged):
                self._go_back(entry)
            elif entry.origin not in damaged:
                return last_number, entry
        if last_number:
            raise StoreError(
                f"every checkpoint in {self.store.url} is damaged. Restore it from a backup, or start a new store"
            )
        return 0, Checkpoint(number=0, writer=self.writer, created=self._clock(), origin=1, meaning={})

    def _go_back(self, damage: Damaged) -> None:
        self.rollbacks += 1
        log.error(
            "CHECKPOINT DAMAGED: going back to the one before. Topics are read again from there; "
            "files added since must be given again",
            reason=str(damage),
        )

    def _claim(self, checkpoint: Checkpoint, last_number: int) -> bool:
        """Repeat `checkpoint` as the next manifest. False if the old writer committed first."""
        self.last = replace(checkpoint, number=last_number + 1, writer=self.writer)
        with contextlib.suppress(Fenced):
            self.store.checkpoints.append(self.last)
            return True
        return False

    def upload_rejects(self, rejects: Sequence[Rejected]) -> None:
        """Step 1 for rejected messages. They count once the next checkpoint commits."""
        self._reject_uploads += 1
        path = numbered(REJECTS, self.next_number, f"-{self.writer}-{self._reject_uploads}.msgpack")
        self._rejects = add_rejects(self.store.objects, path, self._rejects, rejects)

    def forget_uploads(self) -> None:
        """What was uploaded since the last commit will be read again."""
        self._rejects = self.last.rejects

    def draft(self, **fields: Any) -> Checkpoint:
        """The next manifest. Positions and settings that `fields` leaves out carry over."""
        now = self._clock()
        for carried in ("positions", "meaning"):
            fields[carried] = getattr(self.last, carried) | fields.get(carried, {})
        rejects = unexpired(self._rejects, now - timedelta(seconds=self._retention.keep_rejects_for))
        number = self.next_number
        return Checkpoint(number=number, origin=number, writer=self.writer, created=now, rejects=rejects, **fields)

    def commit(self, checkpoint: Checkpoint) -> None:
        """Steps 2 to 4. Safe to repeat."""
        self.store.checkpoints.append(checkpoint)
        self.last, self._rejects = checkpoint, checkpoint.rejects

    def require_ownership(self) -> None:
        self.store.checkpoints.require_last(self.last.number)

    def sweep(self) -> None:
        since = self._clock() - timedelta(seconds=self._retention.keep_checkpoints_for)
        sweep(self.store.checkpoints, (STATES, REJECTS), self.last.number, self._retention.keep_checkpoints, since)
