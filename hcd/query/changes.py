"""What happened to communities and vertices between two versions, level by level, as tables."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcd.query.comparison import Comparison, End, Level, flows
from hcd.store.manifests import Changes
from hcd.tree.dendrogram import Dendrogram

_EVENTS = pa.schema({"kind": pa.string(), "community": pa.int64(), "size": pa.int32(), "parts": pa.list_(pa.int64())})
_SINCE_LEVELS = b"hcd.since_levels"


class LevelChanges(NamedTuple):
    """The changes of one level."""

    events: pa.Table
    moves: pa.Table

    def counts(self, vertices: int) -> Changes:
        """Given how many vertices the later version has."""
        kinds = {row["values"]: row["counts"] for row in self.events["kind"].value_counts().to_pylist()}
        events = {f"{kind}s": kinds.get(kind, 0) for kind in ("birth", "death", "split", "merge")}
        added, removed = self.moves["before"].null_count, self.moves["after"].null_count
        moved = self.moves.num_rows - added - removed
        return Changes(**events, moved=moved, added=added, removed=removed, churn=moved / max(vertices - added, 1))


class ChangeTables(NamedTuple):
    """The changes of all levels, under their published names. `level` is the later version's, or null if it is gone."""

    level_events: pa.Table
    level_moves: pa.Table

    @classmethod
    def of(cls, levels: dict[int | None, LevelChanges], since_levels: list[int | None]) -> "ChangeTables":
        events, moves = (
            pa.concat_tables(
                table.add_column(0, "level", pa.repeat(pa.scalar(level, pa.int32()), table.num_rows))
                for level, table in zip(levels, tables, strict=True)
            )
            for tables in zip(*levels.values(), strict=True)
        )
        return cls(events.replace_schema_metadata({_SINCE_LEVELS: json.dumps(since_levels)}), moves)

    @property
    def since_levels(self) -> list[int | None]:
        """For each level, the earlier one that it continues."""
        return json.loads(self.level_events.schema.metadata[_SINCE_LEVELS])

    def at(self, level: int | None) -> LevelChanges:
        import pyarrow.compute as pc

        def rows(table: pa.Table) -> pa.Table:
            is_chosen = table["level"].is_null() if level is None else pc.equal(table["level"], level)
            return table.drop_columns("level").filter(is_chosen).replace_schema_metadata()

        return LevelChanges(*map(rows, self))


def changes_between(comparison: Comparison) -> ChangeTables:
    """Both versions have their lasting ids, and the levels that share those are compared.

    A level that only one version has gives births or deaths, and no moves: they would list every vertex.
    """
    pairs = comparison.paired(lambda old, new: int(new.size[np.isin(new.ids, old.ids)].sum()))
    compared = {new: _compared(comparison, comparison.old[old], comparison.new[new]) for new, old in pairs.items()}
    no_moves = compared[comparison.after.default_level].moves[:0]
    levels: dict[int | None, LevelChanges] = {
        number: compared[number] if number in compared else LevelChanges(_events("birth", level, slice(None)), no_moves)
        for number, level in enumerate(comparison.new)
    }
    if gone := [level for number, level in enumerate(comparison.old) if number not in pairs.values()]:
        levels[None] = LevelChanges(pa.concat_tables(_events("death", level, slice(None)) for level in gone), no_moves)
    return ChangeTables.of(levels, [pairs.get(number) for number in range(len(comparison.new))])


def _compared(comparison: Comparison, old: Level, new: Level) -> LevelChanges:
    source, target, count = flows(old, new)
    events = [
        _parted("split", source, target, count),
        _parted("merge", target, source, count),
        _events("birth", new, ~np.isin(new.ids, old.ids)),
        _events("death", old, ~np.isin(old.ids, new.ids)),
    ]
    return LevelChanges(pa.concat_tables(events), _moves(comparison, old, new))


def _parted(kind: str, whole: End, parts: End, count: np.ndarray) -> pa.Table:
    """The communities of one version that hold most of each of several in the other."""
    chosen = np.flatnonzero(2 * count > parts.shared)
    chosen = chosen[np.bincount(whole.row[chosen])[whole.row[chosen]] > 1]
    chosen = chosen[np.lexsort((-count[chosen], whole.row[chosen]))]
    rows, starts = np.unique(whole.row[chosen], return_index=True)
    lists = pa.ListArray.from_arrays(np.append(starts, len(chosen)), parts.level.ids[parts.row[chosen]])
    return _events(kind, whole.level, rows, lists)


def _events(kind: str, level: Level, rows: np.ndarray | slice, parts: pa.Array | None = None) -> pa.Table:
    ids = level.ids[rows]
    if parts is None:
        parts = pa.ListArray.from_arrays(np.zeros(len(ids) + 1, np.int32), pa.array([], pa.int64()))
    return pa.table([pa.repeat(kind, len(ids)), ids, level.size[rows], parts], schema=_EVENTS)


def _moves(comparison: Comparison, old: Level, new: Level) -> pa.Table:
    """The vertices that moved, then those added, then those removed."""
    before, after, is_shared = comparison.before, comparison.after, comparison.is_shared
    was = np.append(old.ids[old.row_of_leaf], -1)  # -1 for a leaf that it lacks
    came_from, now = was[comparison.leaf_before], new.ids[new.row_of_leaf]
    is_gone = np.ones(len(before), bool)
    is_gone[comparison.leaf_before[is_shared]] = False
    id_type = after.arrow_ids.type if before.arrow_ids.type == after.arrow_ids.type else pa.large_string()

    def table(tree: Dendrogram, chosen: np.ndarray, left: np.ndarray, joined: np.ndarray) -> pa.Table:
        leaves = np.flatnonzero(chosen)
        leaves = leaves[np.argsort(-tree.nodes.leaving[leaves], kind="stable")]
        left, joined = (pa.array(side[leaves], mask=side[leaves] < 0) for side in (left, joined))
        return pa.table({"id": tree.arrow_ids.take(leaves).cast(id_type), "before": left, "after": joined})

    moved = table(after, is_shared & (came_from != now), came_from, now)
    added = table(after, ~is_shared, came_from, now)
    return pa.concat_tables([moved, added, table(before, is_gone, was, np.full(len(before), -1))])
