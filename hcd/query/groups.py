"""Clusters and communities, and who is in them."""

import numpy as np

from hcd.errors import InputError, require_whole
from hcd.query.answers import Clusters, Communities, Community, Level, Levels, Members, OneCommunity, Subtree
from hcd.query.indexed import LABEL_MEMBERS, IndexedTree
from hcd.query.level_index import count_in_ranges
from hcd.query.top import top_nodes

FIGURES = ("size", "inside", "leaving", "conductance", "density", "tightness")
_CLUSTERS_OF_COMMUNITY = 20


class GroupQueries(IndexedTree):
    def members(
        self,
        community: int | None = None,
        *,
        node: int | None = None,
        core: int | None = None,
        level: int | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> Members:
        """A page of the members of a community of any level, a cluster or a core, the heaviest first.

        Each is shown with its community at `level`, which for a community's members is by default its own.
        """
        if sum(choice is not None for choice in (community, node, core)) != 1:
            raise InputError("members are of a community, a node or a core: give one of the three")
        if community is not None:
            row = self._row(community)
            ranks, level = self._rank_of[self._index.members(row)], self._level_or_own(level, row)
        else:
            ranks = self._node_ranks(self._node(node)) if core is None else self._rank_of[self._core_leaves(core)]
        page = self._page(len(ranks), offset, limit)
        return Members(*page, self._members(self._heaviest(ranks, offset + limit)[offset:], level))

    def subtree(
        self, node: int | None = None, *, depth: int | None = None, max_nodes: int = 255, level: int | None = None
    ) -> Subtree:
        """A node, or the root, and those below it: the largest are opened first, to `depth` splits and `max_nodes`."""
        splits = len(self) if depth is None else require_whole("depth", depth)
        listed = top_nodes(self.nodes, self._node(node), require_whole("max_nodes", max_nodes, 1), splits)
        return Subtree(*self._stamp(), self._clusters(listed, level))

    def clusters(
        self,
        count: int | None = None,
        *,
        max_size: int | None = None,
        level: int | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> Clusters:
        """A page of the subtrees that `cut` labels, the largest first: `count` of them, or those up to `max_size`."""
        if (count is None) == (max_size is None):
            raise InputError("a cut has a number of clusters or a largest size: give one of the two")
        parent = self.nodes.parent
        first_split = len(parent) - self._splits(count, max_size, None)
        tops = np.flatnonzero((parent[:first_split] >= first_split) | (parent[:first_split] < 0))[::-1]
        return Clusters(*self._page(len(tops), offset, limit), self._clusters(tops[offset : offset + limit], level))

    def list_levels(self) -> Levels:
        """The levels of communities, the coarsest first."""
        sizes = [self._index.size[rows] for rows in self._index.rows_of_level]
        levels = [
            Level(
                level=level,
                communities=len(size),
                largest=int(size.max(initial=0)),
                default=level == self.default_level,
            )
            for level, size in enumerate(sizes)
        ]
        return Levels(*self._stamp(), levels)

    def list_communities(
        self,
        *,
        level: int | None = None,
        parent: int | None = None,
        min_size: int = 1,
        max_size: int | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> Communities:
        """A page of a level's communities, the largest first.

        With a `parent`, only those within it are listed: by default its children, in the next level.
        """
        rows = (
            self._rows_at(self.checked_level(level)) if parent is None else self._rows_within(self._row(parent), level)
        )
        rows = rows[within(self._index.size[rows], min_size, max_size)]
        return Communities(*self._page(len(rows), offset, limit), self._communities(rows[offset : offset + limit]))

    def community(self, community: int, *, level: int | None = None) -> OneCommunity:
        """The figures of a community of any level, and where in the tree it lies.

        The clusters are shown with their communities at `level`, by default its own.
        """
        nodes, row = self.nodes, self._row(community)
        leaves, is_member = self._index.members(row), np.zeros(len(self), bool)
        is_member[nodes.start[leaves]] = True
        left = np.flatnonzero(count_in_ranges(is_member, nodes.start, nodes.stop) > nodes.size // 2)
        # Larger nodes come later, so from the end on each is met before those inside it.
        tops: list[int] = []
        while len(left) and len(tops) < _CLUSTERS_OF_COMMUNITY:
            tops.append(top := left[-1])
            start = nodes.start[left]
            left = left[(start < nodes.start[top]) | (start >= nodes.stop[top])]
        holder, *clusters = self._clusters([self._holder(leaves), *tops], self._level_or_own(level, row))
        return OneCommunity(*self._stamp(), self._communities(np.array([row]))[0], holder, clusters)

    def _level_or_own(self, level: int | None, row: int) -> int:
        return self._index.level.item(row) if level is None else level

    def _rows_at(self, level: int) -> np.ndarray:
        rows = self._index.rows_of_level[level]
        return np.arange(rows.start, rows.stop)

    def _rows_within(self, parent: int, level: int | None) -> np.ndarray:
        index = self._index
        own = index.level.item(parent)
        if level is not None and self.checked_level(level) <= own:
            raise InputError(f"community {index.ids[parent]} is of level {own}, so it holds none of level {level}")
        if own + 1 == len(index.rows_of_level):
            return np.empty(0, np.intp)
        rows = self._rows_at(own + 1 if level is None else level)
        return rows[(index.start[rows] >= index.start[parent]) & (index.start[rows] < index.stop[parent])]

    def _communities(self, rows: np.ndarray) -> list[Community]:
        labels = [self._heaviest(self._rank_of[self._index.members(row)], LABEL_MEMBERS) for row in rows]
        table = self.level_table.select([*FIGURES, "community", "level", "parent"]).take(rows)
        pairs = zip(table.to_pylist(), self._id_lists(labels), strict=True)
        return [Community(**figures, label=label) for figures, label in pairs]


def within(sizes: np.ndarray, min_size: int, max_size: int | None) -> np.ndarray:
    large_enough = sizes >= require_whole("min_size", min_size, 1)
    return large_enough if max_size is None else large_enough & (sizes <= require_whole("max_size", max_size, min_size))
