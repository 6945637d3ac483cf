"""From the newest checkpoint to a published tree."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

from hcd.daemon.clock import now
from hcd.errors import Damaged, Fenced, SketchTooSmall, StoreError
from hcd.query.lasting import first_unused_id, with_lasting_ids
from hcd.settings import Pipeline
from hcd.sketch.sparsifier import Sparsifier
from hcd.store.layout import Store
from hcd.store.manifests import Checkpoint, TreeFacts, TreeVersion
from hcd.store.objects import StoreFull
from hcd.store.older_trees import current_settings
from hcd.store.published import PublishedTree, read_tree
from hcd.store.sketches import newest_sketch
from hcd.store.trees import point_to_latest, publish, sweep_trees
from hcd.tree.builder.build import Submit
from hcd.tree.cluster import cluster
from hcd.tree.cost import EdgeScorer
from hcd.tree.dendrogram import Dendrogram


class TreeJob:
    def __init__(self, pipeline: Pipeline, warn: Callable[[str], None]) -> None:
        self._pipeline, self._warn = pipeline, warn
        self._store = Store(pipeline.store, create=True)
        self._settings: dict[str, Any] = {
            name: getattr(pipeline.tree, name) for name in ("balance", "effort", "resolution")
        }
        self._first_look = True
        self._refused: tuple[int, str] | None = None  # the origin of a checkpoint that cannot be read, and why

    def catch_up(self) -> TreeVersion | None:
        """Publish a tree of the newest checkpoint, unless there is one. Checkpoints in between are skipped."""
        try:
            return self._catch_up()
        except StoreFull:
            self._sweep(self._store.trees.last_number())  # so that the next attempt may find room
            raise

    def _catch_up(self) -> TreeVersion | None:
        if self._first_look:
            point_to_latest(self._store)
        published = None
        while not published and (number := self._next_version()):
            with contextlib.suppress(Fenced):
                published = self._build(number)
        self._first_look = False
        return published

    def _next_version(self) -> int | None:
        # Trees are listed before checkpoints, so the newest checkpoint is never older than the last tree's.
        last_number, last = next(self._store.trees.entries(), (0, None))
        checkpoint = self._store.checkpoints.newest()
        if checkpoint is None or not checkpoint.states:
            return None
        if self._refused and self._refused[0] == checkpoint.origin:
            raise SketchTooSmall(self._refused[1])
        if not isinstance(last, TreeVersion):
            return last_number + 1
        if last.facts.checkpoint > checkpoint.number:
            raise StoreError(
                f"tree {last.number} of {self._store.url} is of checkpoint {last.facts.checkpoint}, but the newest is "
                f"{checkpoint.number}. If checkpoints were restored from a backup, restore or remove trees/ too"
            )
        if last.facts.origin != checkpoint.origin:
            return last_number + 1
        # Only a starting builder acts on other settings or damage, or two could replace each other's trees for ever.
        unfit = self._first_look and (not self._has_my_settings(last) or self._read(last) is None)
        return last_number + 1 if unfit else None

    def _has_my_settings(self, version: TreeVersion) -> bool:
        return current_settings(version.facts.settings) == self._settings

    def _read(self, version: TreeVersion) -> PublishedTree | None:
        try:
            return read_tree(self._store, version)
        except Damaged as damage:
            self._warn(f"{damage}; building without it")
            return None

    def _on_ray(self) -> Submit | None:
        if not self._pipeline.ray.ray:
            return None
        from hcd.distributed.subtrees import spare_cpus

        return spare_cpus(self._pipeline.ray.ray)

    def _build(self, number: int) -> TreeVersion:
        started = time.monotonic()
        first_unused = first_unused_id(next(self._store.trees.readable(), None), number)
        previous = next((tree for tree in map(self._read, self._store.trees.readable()) if tree is not None), None)
        before = None if previous is None else previous.manifest
        checkpoint, sketch = newest_sketch(self._store)
        staleness = None
        if before and previous and before.facts.checkpoint >= checkpoint.replaced:
            staleness = _staleness(sketch, previous, before.facts)
        try:
            snapshot = sketch.snapshot()
        except SketchTooSmall as error:
            self._refused = checkpoint.origin, f"checkpoint {checkpoint.number} gets no tree: {error}"
            raise SketchTooSmall(self._refused[1]) from None
        del sketch  # the builder needs its room
        warm = before and self._has_my_settings(before) and not self._pipeline.tree.afresh
        seed = checkpoint.meaning["seed"]
        tree = cluster(
            snapshot, **self._settings, seed=seed, previous=previous if warm else None, submit=self._on_ray()
        )
        flaws = {name: getattr(snapshot, name) for name in ("cut_error", "unmatched_deletions", "undecoded_edges")}
        del snapshot
        tables, next_community, changes = with_lasting_ids(tree, previous, first_unused)
        facts = TreeFacts(
            **_provenance(checkpoint),
            previous=before.number if before else None,
            settings=self._settings,
            vertices=len(tree),
            communities=tree.community_table.num_rows,
            cost=tree.cost,
            depth=tree.depth,
            exact=tree.exact,
            **flaws,
            staleness=staleness,
            next_community=next_community,
            changes=changes,
            seconds=time.monotonic() - started,
        )
        version = publish(self._store, number, tables, facts, now())
        self._sweep(number)
        return version

    def _sweep(self, last_number: int) -> None:
        try:
            sweep_trees(self._store, last_number, self._pipeline.retention, now())
        except StoreError as error:
            self._warn(f"old trees were not removed: {error}")


def _provenance(checkpoint: Checkpoint) -> dict[str, Any]:
    return {
        "checkpoint": checkpoint.number,
        "origin": checkpoint.origin,
        "checkpoint_created": checkpoint.created,
        "offsets": checkpoint.offsets,
        "edges": checkpoint.edges,
        "total_weight": checkpoint.stats["total_weight"],
    }


def _staleness(sketch: Sparsifier, previous: Dendrogram, facts: TreeFacts) -> float | None:
    """What a unit of newly arrived weight costs in the tree before, over what a unit of its own did.

    An edge to a vertex that the tree lacks costs as much as one cut at the root.
    """
    scorer = EdgeScorer(previous)
    scorer.add(*sketch.recent(since=facts.edges))
    arrived = scorer.weight + scorer.unknown_weight
    if not arrived or not facts.cost or not facts.total_weight:
        return None
    return (scorer.cost + scorer.unknown_weight * len(previous)) / arrived / (facts.cost / facts.total_weight)
