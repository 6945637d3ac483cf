"""Where vertices sit."""

from typing import Any

import numpy as np
import pyarrow as pa

from hcd.errors import InputError
from hcd.query.answers import Common, Hub, Hubs, Id, IntegerId, Members, Path, Placed, Vertex, Vertices
from hcd.query.indexed import IndexedTree, id_list
from hcd.tree.lookup import id_column


class VertexQueries(IndexedTree):
    def vertex(self, vertex: Id, *, level: int | None = None) -> Vertex:
        """A vertex's communities and ancestors. Raises NotInTree for an id that this version lacks."""
        nodes, leaf, level = self.nodes, self._leaf(vertex), self.checked_level(level)
        ancestors, communities = self._ancestors(leaf), self._communities_of(leaf)
        sizes = [self._index.size.item(self._row(community)) for community in communities]
        return Vertex(
            *self._stamp(),
            IntegerId(vertex) if pa.types.is_integer(self.arrow_ids.type) else str(vertex),
            leaf,
            communities[level],
            sizes[level],
            nodes.leaving.item(leaf),
            ancestors,
            nodes.size.take(ancestors).tolist(),
            level,
            communities,
            sizes,
        )

    def vertices(self, vertices: Any, *, level: int | None = None) -> Vertices:
        """The same for a list or a column of ids. Unknown ones are listed, and raise nothing."""
        asked = id_column(vertices)
        leaves = self.lookup.leaves(asked)
        rows = self._member_rows(leaves[leaves >= 0], level)
        found = (Placed(*row, self._ancestors(row[1]), self._communities_of(row[1])) for row in rows)
        placed = [next(found) if leaf >= 0 else None for leaf in leaves.tolist()]
        return Vertices(*self._stamp(), placed, id_list(asked.filter(leaves < 0)))

    def path(self, vertex: Id | None = None, *, node: int | None = None, level: int | None = None) -> Path:
        """The clusters from the root down to a vertex or a node, with their figures and their siblings."""
        if (vertex is None) == (node is None):
            raise InputError("a path leads to a vertex or to a node: give one of the two")
        end = self._node(node) if vertex is None else self._leaf(vertex)
        path = np.array([*self._ancestors(end), end])
        siblings = self.nodes.left[path[:-1]] - path[1:] + self.nodes.right[path[:-1]]
        return Path(*self._stamp(), self._clusters(path, level), self._clusters(siblings, level))

    def common(self, first: Id, second: Id, *, level: int | None = None) -> Common:
        """The smallest cluster that holds two vertices."""
        leaves = np.array([self._leaf(first), self._leaf(second)])
        one, other = members = self._members(leaves, level)
        (cluster,) = self._clusters([self._holder(leaves)], level)
        return Common(*self._stamp(), cluster, members, one.community == other.community)

    def search(self, prefix: str, *, level: int | None = None, offset: int = 0, limit: int = 20) -> Members:
        """The vertices whose ids start with `prefix`, in any letter case: that very id, then the heaviest first."""
        import pyarrow.compute as pc

        matches = pc.starts_with(self.arrow_ids.cast(pa.large_string()), str(prefix), ignore_case=True)
        leaves = self._leaf_by_rank[matches.to_numpy(zero_copy_only=False)[self._leaf_by_rank]]
        if (same := self.lookup.leaf(prefix)) >= 0:
            leaves = np.append(same, leaves[leaves != same])
        return Members(*self._page(len(leaves), offset, limit), self._members(leaves[offset : offset + limit], level))

    def hubs(self, *, level: int | None = None, offset: int = 0, limit: int = 100) -> Hubs:
        """A page of the vertices whose edges were damped to find communities, that with the most neighbours first."""
        page = self._page(self.hub_table.num_rows, offset, limit)
        hubs = self.hub_table[offset : offset + limit]
        neighbours, damping = (hubs[name].to_pylist() for name in ("neighbours", "damping"))
        rows = zip(self._member_rows(hubs["node"].to_numpy(), level), neighbours, damping, strict=True)
        return Hubs(*page, [Hub(*member, count, factor) for member, count, factor in rows])
