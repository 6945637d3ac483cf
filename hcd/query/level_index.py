"""From a community's id to its row of the level table, and to its members."""

import itertools

import numpy as np
import pyarrow as pa

from hcd.tree.dendrogram import Dendrogram


class LevelIndex:
    """Levels nest, so in one order of the leaves every community is a range: `leaves[start[row] : stop[row]]`.

    The other arrays are by row of the level table too.
    """

    def __init__(self, tree: Dendrogram) -> None:
        table, self.rows_of_level = tree.level_table, level_rows(tree)
        self.ids, self.level, self.size = (table[name].to_numpy() for name in ("community", "level", "size"))
        self._by_id = self.ids.argsort().astype(np.int32)
        self._ascending = self.ids[self._by_id]
        self.start = np.zeros(table.num_rows, np.int32)
        for level, rows in enumerate(self.rows_of_level):
            in_order = np.arange(rows.start, rows.stop)
            if level:
                in_order = in_order[self.start[positions(table["parent"][rows].to_numpy(), self.ids)].argsort()]
            self.start[in_order] = self.size[in_order].cumsum() - self.size[in_order]
        self.stop = self.start + self.size
        self.leaves = self.start[positions(tree.contents.levels[-1], self.ids)].argsort().astype(np.int32)

    def row(self, community: int) -> int | None:
        """None for an id that no level has."""
        if not len(self.ids) or community > self._ascending.item(-1):
            return None
        slot = self._ascending.searchsorted(community)
        return self._by_id.item(slot) if self._ascending.item(slot) == community else None

    def members(self, row: int) -> np.ndarray:
        return self.leaves[self.start[row] : self.stop[row]]


def level_rows(tree: Dendrogram) -> list[slice]:
    """For each level, its rows of `level_table`."""
    bounds = tree.level_table["level"].to_numpy().searchsorted(np.arange(len(tree.contents.levels) + 1))
    return list(itertools.starmap(slice, itertools.pairwise(bounds.tolist())))


def positions(labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Where each label is among `ids`, which has them all."""
    import pyarrow.compute as pc

    return pc.index_in(pa.array(labels), pa.array(ids)).to_numpy()


def count_in_ranges(is_counted: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    before = np.zeros(len(is_counted) + 1, np.int32)
    np.cumsum(is_counted, dtype=np.int32, out=before[1:])
    return before[stop] - before[start]


def node_communities(tree: Dendrogram, nodes: np.ndarray, level: int) -> list[int | None]:
    """For each node, the community of that level which holds more than half of its leaves, if any."""
    if level == tree.default_level:
        return [None if community < 0 else community for community in tree.nodes.community[nodes].tolist()]
    labels, found = tree.contents.levels[level], []
    for start, stop in zip(tree.nodes.start[nodes], tree.nodes.stop[nodes], strict=True):
        below = labels[tree.order[start:stop]]
        below.partition(middle := len(below) // 2)  # only the median can be a majority
        found.append(below.item(middle) if np.count_nonzero(below == below[middle]) > middle else None)
    return found
