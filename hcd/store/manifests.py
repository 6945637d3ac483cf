"""What a commit says. docs/store.md describes each field."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from hcd.store.objects import Blob

FORMAT = 2


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    writer: str
    created: datetime

    @property
    def content(self) -> int:
        """Equal in manifests that name the same data."""
        return self.number

    @property
    def blobs(self) -> list[Blob]:
        raise NotImplementedError


class State(msgspec.Struct, frozen=True):
    """One sketch: a header of its plain values and its arrays' shapes, then the arrays' bytes."""

    header: Blob
    chunks: list[Blob]


class RejectFile(msgspec.Struct, frozen=True):
    blob: Blob
    count: int
    created: datetime


class Checkpoint(Manifest, frozen=True, kw_only=True):
    origin: int  # the manifest that first committed these states; a takeover or a rollback repeats it
    meaning: dict[str, Any]  # settings that may not change once there are edges
    states: list[State] = []
    positions: dict[str, dict[str, Any]] = {}
    stats: dict[str, Any] = {}
    rejects: list[RejectFile] = []
    rejected: int = 0
    ignored: int = 0
    bad_streak: int = 0  # bad messages since the last good one, so that restarts cannot wear a streak down
    seconds: float = 0.0
    field_names: dict[str, Any] = {}  # the options that named a topic's fields, when it last gave an edge
    daemon: bool = False  # whether its writer means to go on for ever
    replaced: int = 0  # the checkpoint that last replaced the whole graph
    active: list[datetime] = []  # some times of earlier checkpoints, by which rejected messages age

    @property
    def content(self) -> int:
        return self.origin

    @property
    def state_blobs(self) -> list[Blob]:
        return [blob for state in self.states for blob in (state.header, *state.chunks)]

    @property
    def state_bytes(self) -> int:
        return sum(blob.size for blob in self.state_blobs)

    @property
    def blobs(self) -> list[Blob]:
        return self.state_blobs + [file.blob for file in self.rejects]

    @property
    def edges(self) -> int:
        return self.stats.get("edges", 0)

    @property
    def offsets(self) -> dict[str, int]:
        """The next offset to read, by partition."""
        return {name: position["offset"] for name, position in self.positions.items() if "offset" in position}


@dataclass(frozen=True, slots=True)
class Changes:
    """Counts of communities, then of vertices. `churn` is the share that moved of the vertices in both versions."""

    births: int = 0
    deaths: int = 0
    splits: int = 0
    merges: int = 0
    moved: int = 0
    added: int = 0
    removed: int = 0
    churn: float = 0.0


class TreeFacts(msgspec.Struct, frozen=True, kw_only=True):
    """What a tree was built from, and how good it is. Also in its Parquet file's metadata."""

    checkpoint: int
    origin: int
    checkpoint_created: datetime
    previous: int | None
    offsets: dict[str, int]
    settings: dict[str, Any]
    edges: int
    vertices: int
    communities: int
    total_weight: float
    cost: float
    depth: int
    exact: bool
    cut_error: float | None
    staleness: float | None  # the cost of recent arrivals in the tree before, over that of its own edges
    next_community: int  # no version so far has used this id, or a higher one
    changes: Changes | None  # since `previous`
    seconds: float
    unmatched_deletions: int | None = None  # with deletions on, as the next
    undecoded_edges: int | None = None


class TreeVersion(Manifest, frozen=True, kw_only=True):
    files: dict[str, Blob]
    facts: TreeFacts

    @property
    def blobs(self) -> list[Blob]:
        return list(self.files.values())
