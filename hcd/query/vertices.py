"""Where vertices sit."""

from typing import Any

import numpy as np
import pyarrow as pa

from hcd.errors import InputError
from hcd.query.answers import Common, Id, IntegerId, Members, Path, Placed, Vertex, Vertices
from hcd.query.indexed import IndexedTree, id_list
from hcd.tree.lookup import id_column


class VertexQueries(IndexedTree):
    def vertex(self, vertex: Id) -> Vertex:
        """A vertex's community and ancestors. Raises NotInTree for an id that this version lacks."""
        nodes, leaf = self.nodes, self._leaf(vertex)
        ancestors, community = self._ancestors(leaf), nodes.community.item(leaf)
        return Vertex(
            *self._stamp(),
            IntegerId(vertex) if pa.types.is_integer(self.arrow_ids.type) else str(vertex),
            leaf,
            community,
            self._community_size.item(self._community_ids.searchsorted(community)),
            nodes.leaving.item(leaf),
            ancestors,
            nodes.size.take(ancestors).tolist(),
        )

    def vertices(self, vertices: Any) -> Vertices:
        """The same for a list or a column of ids. Unknown ones are listed, and raise nothing."""
        asked = id_column(vertices)
        leaves = self.lookup.leaves(asked)
        found = (Placed(*row, self._ancestors(row[1])) for row in self._member_rows(leaves[leaves >= 0]))
        placed = [next(found) if leaf >= 0 else None for leaf in leaves.tolist()]
        return Vertices(*self._stamp(), placed, id_list(asked.filter(leaves < 0)))

    def path(self, vertex: Id | None = None, *, node: int | None = None) -> Path:
        """The clusters from the root down to a vertex or a node, with their figures and their siblings."""
        if (vertex is None) == (node is None):
            raise InputError("a path leads to a vertex or to a node: give one of the two")
        end = self._node(node) if vertex is None else self._leaf(vertex)
        path = np.array([*self._ancestors(end), end])
        siblings = self.nodes.left[path[:-1]] - path[1:] + self.nodes.right[path[:-1]]
        return Path(*self._stamp(), self._clusters(path), self._clusters(siblings))

    def common(self, first: Id, second: Id) -> Common:
        """The smallest cluster that holds two vertices."""
        leaves = np.array([self._leaf(first), self._leaf(second)])
        one, other = members = self._members(leaves)
        (cluster,) = self._clusters([self._holder(leaves)])
        return Common(*self._stamp(), cluster, members, one.community == other.community)

    def search(self, prefix: str, *, offset: int = 0, limit: int = 20) -> Members:
        """The vertices whose ids start with `prefix`, in any letter case: that very id, then the heaviest first."""
        import pyarrow.compute as pc

        matches = pc.starts_with(self.arrow_ids.cast(pa.large_string()), str(prefix), ignore_case=True)
        leaves = self._leaf_by_rank[matches.to_numpy(zero_copy_only=False)[self._leaf_by_rank]]
        if (same := self.lookup.leaf(prefix)) >= 0:
            leaves = np.append(same, leaves[leaves != same])
        return Members(*self._page(len(leaves), offset, limit), self._members(leaves[offset : offset + limit]))
