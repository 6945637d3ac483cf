"""Clusters and communities, and who is in them."""

import numpy as np
import pyarrow as pa

from hcd.errors import InputError, require_whole
from hcd.query.answers import Clusters, Communities, Community, Members, OneCommunity, Subtree
from hcd.query.indexed import LABEL_MEMBERS, IndexedTree
from hcd.query.top import top_nodes

FIGURES = ("size", "inside", "leaving", "conductance", "density")
_CLUSTERS_OF_COMMUNITY = 20


class GroupQueries(IndexedTree):
    def members(
        self, community: int | None = None, *, node: int | None = None, offset: int = 0, limit: int = 100
    ) -> Members:
        """A page of a community's or a cluster's members, the heaviest first."""
        if (community is None) == (node is None):
            raise InputError("members are of a community or of a node: give one of the two")
        ranks = self._node_ranks(self._node(node)) if community is None else self._community_ranks(community)
        page = self._page(len(ranks), offset, limit)
        return Members(*page, self._members(self._heaviest(ranks, offset + limit)[offset:]))

    def subtree(self, node: int | None = None, *, depth: int | None = None, max_nodes: int = 255) -> Subtree:
        """A node, or the root, and those below it: the largest are opened first, to `depth` levels and `max_nodes`."""
        levels = len(self) if depth is None else require_whole("depth", depth)
        listed = top_nodes(self.nodes, self._node(node)("max_nodes", max_nodes, 1), levels)
        return Subtree(*self._stamp(), self._clusters(listed))

    def clusters(
        self, count: int | None = None, *, max_size: int | None = None, offset: int = 0, limit: int = 100
    ) -> Clusters:
        """A page of the subtrees that `cut` labels, the largest first: `count` of them, or those up to `max_size`."""
        if (count is None) == (max_size is None):
            raise InputError("a cut has a number of clusters or a largest size: give one of the two")
        parent = self.nodes.parent
        first_split = len(parent) - self._splits(count, max_size, None)
        tops = np.flatnonzero((parent[:first_split] >= first_split) | (parent[:first_split] < 0))[::-1]
        return Clusters(*self._page(len(tops), offset, limit), self._clusters(tops[offset : offset + limit]))

    def list_communities(
        self, *, min_size: int = 1, max_size: int | None = None, offset: int = 0, limit: int = 100
    ) -> Communities:
        """A page of the communities, the largest first."""
        rows = np.flatnonzero(within(self.community_table["size"].to_numpy(), min_size, max_size))
        page = self._page(len(rows), offset, limit)
        return Communities(*page, self._communities(self.community_table.take(rows[offset : offset + limit])))

    def community(self, community: int) -> OneCommunity:
        """A community's figures, and where in the tree it lies."""
        leaves, table = self._leaf_by_rank[self._community_ranks(community)], self.community_table
        (figures,) = self._communities(table.filter(table["community"].to_numpy() == community))
        # Larger nodes come later, so from the end on each is met before those inside it.
        left = np.flatnonzero(self.nodes.community == community)
        tops: list[int] = []
        while len(left) and len(tops) < _CLUSTERS_OF_COMMUNITY:
            tops.append(top := left[-1])
            start = self.nodes.start[left]
            left = left[(start < self.nodes.start[top]) | (start >= self.nodes.stop[top])]
        holder, *clusters = self._clusters([self._holder(leaves), *tops])
        return OneCommunity(*self._stamp(), figures, holder, clusters)

    def _communities(self, rows: pa.Table) -> list[Community]:
        ids = rows["community"].to_pylist()
        labels = self._id_lists([self._leaf_by_rank[self._community_ranks(each)[:LABEL_MEMBERS]] for each in ids])
        return [Community(*row) for row in zip(*(rows[name].to_pylist() for name in FIGURES), labels, ids, strict=True)]


def within(sizes: np.ndarray, min_size: int, max_size: int | None) -> np.ndarray:
    large_enough = sizes >= require_whole("min_size", min_size, 1)
    return large_enough if max_size is None else large_enough & (sizes <= require_whole("max_size", max_size, min_size))
