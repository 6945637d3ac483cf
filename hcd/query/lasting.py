"""Community ids that last from one version to the next, and what changed between two versions."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcd.store.manifests import Changes, TreeVersion
from hcd.tree.dendrogram import Dendrogram
from hcd.tree.tables import to_tables

CHANGE_TABLES = ("events", "moves")
_MOST_COMMUNITIES = 2**31  # in one tree, whose leaves are int32
_EVENTS = pa.schema({"kind": pa.string(), "community": pa.int64(), "size": pa.int32(), "parts": pa.list_(pa.int64())})


class _Side(NamedTuple):
    """The communities of one version."""

    ids: np.ndarray  # by row of its table, so the largest first
    size: np.ndarray
    shared: np.ndarray  # members that are in both versions
    row: np.ndarray  # by flow: the community at this end


class Comparison:
    """How the vertices of two trees flow between their communities. A flow is a pair of communities that share some."""

    def __init__(self, before: Dendrogram, after: Dendrogram) -> None:
        self._before, self._after = before, after
        self._leaf_before = before.lookup.leaves(after.arrow_ids)
        self._is_shared = self._leaf_before >= 0
        old, new = _rows(before)[self._leaf_before[self._is_shared]], _rows(after)[self._is_shared]
        width = max(after.community_table.num_rows, 1)
        pairs, self._flow = np.unique(old * width + new, return_counts=True)
        self._old, self._new = _side(before, old, pairs // width), _side(after, new, pairs % width)

    def inherit_ids(self, first_unused: int) -> np.ndarray:
        """Choose an id for each row of the later tree's community table, which the comparison uses from then on.

        An id passes along a flow that is at least half of each end, leaving out the vertices that only one version
        has, and at least half of the smaller end counting them. The others get new ids from `first_unused` on.
        """
        old, new = self._old, self._new
        smaller = np.minimum(old.size[old.row], new.size[new.row])
        heirs = np.flatnonzero(2 * self._flow >= np.maximum.reduce([old.shared[old.row], new.shared[new.row], smaller]))
        for side in (old, new):  # only exact halves can compete
            heirs = heirs[np.unique(side.row[heirs], return_index=True)[1]]
        ids = np.full(len(new.ids), -1, np.int64)
        ids[new.row[heirs]] = old.ids[old.row[heirs]]
        ids[ids < 0] = first_unused + np.arange(len(ids) - len(heirs))
        self._new = new._replace(ids=ids)
        return ids

    def changes(self) -> tuple[Changes, dict[str, pa.Table]]:
        """The counts, and each of `CHANGE_TABLES`."""
        old, new = self._old, self._new
        events = {
            "splits": self._parted("split", old, new),
            "merges": self._parted("merge", new, old),
            "births": _events("birth", new, np.flatnonzero(~np.isin(new.ids, old.ids))),
            "deaths": _events("death", old, np.flatnonzero(~np.isin(old.ids, new.ids))),
        }
        moves = self._moves()
        counts = {name: table.num_rows for name, table in (events | moves).items()}
        tables = {"events": pa.concat_tables(events.values()), "moves": pa.concat_tables(moves.values())}
        return Changes(**counts, churn=counts["moved"] / max(int(self._flow.sum()), 1)), tables

    def _parted(self, kind: str, whole: _Side, parts: _Side) -> pa.Table:
        """The communities of one version that hold most of each of several in the other."""
        flows = np.flatnonzero(2 * self._flow > parts.shared[parts.row])
        flows = flows[np.bincount(whole.row[flows])[whole.row[flows]] > 1]
        flows = flows[np.lexsort((-self._flow[flows], whole.row[flows]))]
        rows, starts = np.unique(whole.row[flows], return_index=True)
        lists = pa.ListArray.from_arrays(np.append(starts, len(flows)), parts.ids[parts.row[flows]])
        return _events(kind, whole, rows, lists)

    def _moves(self) -> dict[str, pa.Table]:
        before, after = self._before, self._after
        was = np.append(self._old.ids[_rows(before)], -1)  # -1 for a leaf that it lacks
        now = self._new.ids[_rows(after)]
        is_gone = np.ones(len(before), bool)
        is_gone[self._leaf_before[self._is_shared]] = False
        id_type = after.arrow_ids.type if before.arrow_ids.type == after.arrow_ids.type else pa.large_string()

        def table(tree: Dendrogram, chosen: np.ndarray, old: np.ndarray, new: np.ndarray) -> pa.Table:
            leaves = np.flatnonzero(chosen)
            leaves = leaves[np.argsort(-tree.nodes.leaving[leaves], kind="stable")]
            old, new = (pa.array(side[leaves], mask=side[leaves] < 0) for side in (old, new))
            return pa.table({"id": tree.arrow_ids.take(leaves).cast(id_type), "before": old, "after": new})

        came_from = was[self._leaf_before]
        return {
            "moved": table(after, self._is_shared & (came_from != now), came_from, now),
            "added": table(after, ~self._is_shared, came_from, now),
            "removed": table(before, is_gone, was, np.full(len(before), -1)),
        }


def first_unused_id(newest: TreeVersion | None, number: int) -> int:
    """For version `number`, given the newest manifest that can be read. Those after it may have used any number."""
    first, last_known = (1, 0) if newest is None else (newest.facts.next_community, newest.number)
    return first + max(number - 1 - last_known, 0) * _MOST_COMMUNITIES


def with_lasting_ids(
    tree: Dendrogram, previous: Dendrogram | None, first_unused: int
) -> tuple[dict[str, pa.Table], int, Changes | None]:
    """The tables to publish for a new tree, the first id that is unused after it, and the counts of its changes."""
    tables = to_tables(tree)
    change_tables: dict[str, pa.Table] = {}
    if previous is None:
        ids, changes = first_unused + np.arange(tree.community_table.num_rows), None
    else:
        comparison = Comparison(previous, tree)
        ids = comparison.inherit_ids(first_unused)
        changes, change_tables = comparison.changes()
    for name, table in tables.items():
        lasting = pa.array(ids).take(table["community"])
        tables[name] = table.set_column(table.column_names.index("community"), "community", lasting)
    return tables | change_tables, int(ids.max(initial=first_unused - 1)) + 1, changes


def _rows(tree: Dendrogram) -> np.ndarray:
    """By leaf, the row of its community."""
    ids = tree.community_table["community"].to_numpy()
    ascending = ids.argsort()
    return ascending[ids[ascending].searchsorted(tree.communities())]


def _side(tree: Dendrogram, rows_of_shared: np.ndarray, row: np.ndarray) -> _Side:
    ids, size = (tree.community_table[name].to_numpy() for name in ("community", "size"))
    return _Side(ids.astype(np.int64), size, np.bincount(rows_of_shared, minlength=len(ids)), row)


def _events(kind: str, side: _Side, rows: np.ndarray, parts: pa.Array | None = None) -> pa.Table:
    if parts is None:
        parts = pa.ListArray.from_arrays(np.zeros(len(rows) + 1, np.int32), pa.array([], pa.int64()))
    return pa.table([pa.repeat(kind, len(rows)), side.ids[rows], side.size[rows], parts], schema=_EVENTS)
