"""Turn the shape that the builder found into a `Dendrogram`, leaving all else until somebody asks for it."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from hcd.kernels.graph import Graph
from hcd.tree.communities.find import Earlier, Found, find_communities
from hcd.tree.dendrogram import Dendrogram, KnownCommunities
from hcd.tree.figures import Figures, figures_of
from hcd.tree.forced import Marks, marks_of
from hcd.tree.lookup import VertexLookup
from hcd.tree.shape import Shape, shape_of


def describe(
    graph: Graph,
    ids: pa.Array,
    order: np.ndarray,
    split_depth: np.ndarray,
    *,
    exact: bool,
    balance: float,
    previous: Dendrogram | None = None,
    resolution: float = 1.0,
) -> Dendrogram:
    """The tree with the vertex `order[i]` at leaf position i, and positions i and i+1 parted at `split_depth[i]`.

    The tree keeps `graph`, which nobody may change afterwards, until it is turned into tables. Its communities stay
    as near to those of `previous` as the graph allows.
    """
    order, split_depth = np.array(order, np.int32), np.array(split_depth, np.int32)
    contents = _Described(graph, ids, order, split_depth, float(balance), float(resolution), previous)
    return Dendrogram(contents, exact=bool(exact), balance=float(balance))


class _Described:
    """The contents of a new tree, each part worked out from the graph on first use."""

    def __init__(
        self,
        graph: Graph,
        ids: pa.Array,
        order: np.ndarray,
        split_depth: np.ndarray,
        balance: float,
        resolution: float,
        previous: Dendrogram | None,
    ) -> None:
        self.ids = ids
        self._graph, self._split_depth, self._balance = graph, split_depth, balance
        self._shape, self._resolution = shape_of(order, split_depth), resolution
        # Only the labels are kept: holding the tree itself would chain every version to all those before it.
        self._previous = None if previous is None else previous.contents.known_communities

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def cost(self) -> float:
        return float((self._figures.cut * self.column("size")).sum())

    @property
    def default_level(self) -> int:
        return int(self._found.default_level)

    @property
    def levels(self) -> list[np.ndarray]:
        return list(self._found.levels.T)

    @property
    def known_communities(self) -> KnownCommunities | None:
        if "_found" not in vars(self):
            return self._previous
        return KnownCommunities(self.ids, self.levels, self.default_level)

    def graph(self) -> Graph:
        return self._graph

    def column(self, name: str) -> np.ndarray:
        if name in Shape._fields:
            return getattr(self._shape, name)
        if name in Figures._fields:
            return getattr(self._figures, name)
        if name in Marks._fields:
            return getattr(self._marks, name)
        if name == "piece":
            return np.concatenate([self._found.piece, np.full(len(self._split_depth), -1, np.int32)])
        size = self._shape.stop - self._shape.start
        return size if name == "size" else np.where(size > 1, size, np.int32(0))

    def table(self, name: str) -> pa.Table:
        return self._found.tables[name]

    @cached_property
    def _figures(self) -> Figures:
        return figures_of(self._graph, self._shape, self._split_depth)

    @cached_property
    def _found(self) -> Found:
        earlier = None if self._previous is None else _earlier(self._previous, self.ids)
        return find_communities(self._graph, self.ids, self._resolution, earlier, self._shape)

    @cached_property
    def _marks(self) -> Marks:
        community = np.ascontiguousarray(self.levels[self.default_level])
        return marks_of(self._shape, self._figures.cut, community, self._balance)


def _earlier(known: KnownCommunities, ids: pa.Array) -> Earlier:
    leaves = VertexLookup(known.ids).leaves(ids)
    is_shared = leaves >= 0
    levels = np.full((len(ids), len(known.levels)), -1, np.int32)
    for level, labels in enumerate(known.levels):
        # Lasting ids are too sparse to index arrays by, and a group may have lost all its members.
        levels[is_shared, level] = np.unique(labels[leaves[is_shared]], return_inverse=True)[1]
    return Earlier(levels, known.default_level)
