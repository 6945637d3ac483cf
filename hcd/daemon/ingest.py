"""One source into one sketch."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from consumers.source import EdgeBatch, Positions, Reject, Source
from hcd.daemon.clock import now
from hcd.errors import HcdError
from hcd.sketch.sparsifier import Sparsifier
from hcd.store.manifests import Checkpoint
from hcd.store.rejects import Rejected

MOST_BAD_IN_A_ROW = 100
_MOST_HELD_BYTES = 8 << 20
_REJECT_OVERHEAD_BYTES = 300


class Capture(NamedTuple):
    """A sketch's state, and the positions and counts that it covers exactly."""

    state: dict[str, Any]
    rejects: Sequence[Rejected]
    positions: Positions
    stats: dict[str, Any]
    rejected: int
    ignored: int
    bad_streak: int


class Ingest:
    def __init__(self, source: Source, sketch: Sparsifier, resumed: Checkpoint, *, skip_bad: bool) -> None:
        self.source, self.sketch, self._skip_bad = source, sketch, skip_bad
        self._rejected, self._ignored, self._bad_streak = resumed.rejected, resumed.ignored, resumed.bad_streak
        self._any_good = resumed.edges + resumed.ignored > 0
        self._recent_bad: list[Reject] = []
        self._held: list[Rejected] = []
        self._held_bytes = 0
        self._captured: Positions = resumed.positions
        self.unsaved = False

    def step(self, timeout: float) -> bool:
        """Apply the next batch, if one comes in time."""
        batch = self.source.poll(timeout)
        if batch is None:
            return False
        self._follow_streak(batch)
        self.sketch.update(batch.source, batch.target, batch.weight, batch.time)
        self._ignored += batch.ignored
        self._rejected += len(batch.rejects)
        for reject in batch.rejects:
            self._held.append(Rejected(reject.source, reject.offset, reject.reason, reject.payload, now()))
            self._held_bytes += len(reject.payload) + _REJECT_OVERHEAD_BYTES
        self.unsaved = True
        return True

    def _follow_streak(self, batch: EdgeBatch) -> None:
        """Many bad messages in a row mean a wrong setting, and committing them would skip good data for good."""
        self._any_good |= batch.records > len(batch.rejects)
        expected = 0
        for reject in batch.rejects:
            if reject.index_in_batch != expected:
                self._bad_streak, self._recent_bad = 0, []
            expected = reject.index_in_batch + 1
            self._bad_streak += 1
            if not self._skip_bad:
                self._recent_bad.append(reject)
                if self._bad_streak >= MOST_BAD_IN_A_ROW:
                    raise self.misread_error()
        if expected < batch.records:
            self._bad_streak, self._recent_bad = 0, []

    def misread_error(self) -> HcdError:
        last = self._recent_bad[-1]
        hints = Counter(reject.hint for reject in self._recent_bad if reject.hint)
        advice = f"Try {hints.most_common(1)[0][0]}" if hints else "Check --format, --source and --target"
        return HcdError(
            f"{self._bad_streak} bad messages in a row, the last at offset {last.offset} of {last.source}: "
            f"{last.reason}. {advice}; `hcd peek` shows how messages are read. They stay in the topic for the "
            "next run, and --skip-bad carries on past them"
        )

    @property
    def only_bad(self) -> bool:
        """A new store commits no bad message before its first good one."""
        return bool(self._recent_bad) and not self._any_good

    @property
    def has_news(self) -> bool:
        """Whether a checkpoint here is allowed, and would differ from the last."""
        if self.only_bad or not self.source.resumable:
            return False
        return self.unsaved or any(self._captured.get(name) != at for name, at in self.source.positions().items())

    @property
    def rejects_are_piling_up(self) -> bool:
        return self._held_bytes > _MOST_HELD_BYTES

    def take_rejects(self) -> list[Rejected]:
        held, self._held, self._held_bytes = self._held, [], 0
        return held

    def counts(self) -> dict[str, Any]:
        return self.sketch.stats() | {"rejected": self._rejected, "ignored": self._ignored}

    def capture(self) -> Capture:
        self.source.confirm()
        self._captured, self.unsaved = self.source.positions(), False
        return Capture(
            self.sketch.state(),
            self.take_rejects(),
            self._captured,
            self.sketch.stats(),
            self._rejected,
            self._ignored,
            self._bad_streak,
        )
