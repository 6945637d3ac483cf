"""What every query needs of a tree: its version, its vertices by weight, and nodes and ids made into answers."""

from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hcd.errors import require_whole
from hcd.query.answers import Cluster, Id, IntegerId, Member, NotInTree
from hcd.query.level_index import LevelIndex, node_communities
from hcd.store.manifests import TreeVersion
from hcd.tree.dendrogram import Dendrogram
from hcd.tree.nodes import COLUMNS

LABEL_MEMBERS = 3
_SHOWN_CHARACTERS = 200


class IndexedTree(Dendrogram):
    """A vertex's rank is its place among all by the weight of its edges, the heaviest first."""

    manifest: TreeVersion

    @property
    def version(self) -> int:
        return self.manifest.number

    def prepare(self) -> None:
        """Build now what queries would build on first use."""
        for name in COLUMNS:
            getattr(self.nodes, name)
        self.lookup.leaf(0)
        _ = self._rank_at, self._index, self.depth

    def _stamp(self) -> tuple[int, datetime, float, bool]:
        return stamp(self.manifest)

    def _page(self, total: int, offset: int, limit: int) -> tuple[int, datetime, float, bool, int, int, int | None]:
        return *self._stamp(), total, offset, next_offset(total, offset, limit)

    @cached_property
    def _leaf_by_rank(self) -> np.ndarray:
        return np.argsort(-self.nodes.leaving[: len(self)], kind="stable").astype(np.int32)

    @cached_property
    def _rank_of(self) -> np.ndarray:
        """By leaf."""
        ranks = np.empty(len(self), np.int32)
        ranks[self._leaf_by_rank] = np.arange(len(self))
        return ranks

    @cached_property
    def _rank_at(self) -> np.ndarray:
        """By position, so that a node's ranks are a slice."""
        return self._rank_of[self.order]

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self)

    def _node_ranks(self, node: int) -> np.ndarray:
        return self._rank_at[self.nodes.start[node] : self.nodes.stop[node]]

    def _row(self, community: int) -> int:
        """In the level table."""
        if (row := self._index.row(require_whole("community", community))) is None:
            raise NotInTree(f"community {community}", self.version)
        return row

    def _core_leaves(self, core: int) -> np.ndarray:
        if require_whole("core", core) >= self.core_table.num_rows:
            raise NotInTree(f"core {core}", self.version)
        return self.core_table["members"][core].values.to_numpy()

    def _heaviest(self, ranks: np.ndarray, count: int) -> np.ndarray:
        """The leaves of the first `count` ranks."""
        return self._leaf_by_rank[np.sort(np.partition(ranks, count)[:count] if count < len(ranks) else ranks)]

    def _leaf(self, vertex: Id) -> int:
        if (leaf := self.lookup.leaf(vertex)) < 0:
            raise NotInTree(f"vertex {str(vertex)[:_SHOWN_CHARACTERS]!r}", self.version)
        return leaf

    def _node(self, node: int | None) -> int:
        """The root, if None."""
        count = len(self.nodes.parent)
        if node is None and not count:
            raise NotInTree("vertices", self.version)
        if node is not None and require_whole("node", node) >= count:
            raise NotInTree(f"node {node}", self.version)
        return count - 1 if node is None else int(node)

    def _ancestors(self, node: int) -> list[int]:
        """From the root down."""
        parent, found = self.nodes.parent.data, []
        while (node := parent[node]) >= 0:
            found.append(node)
        return found[::-1]

    def _communities_of(self, leaf: int) -> list[int]:
        """By level."""
        return [labels.item(leaf) for labels in self.contents.levels]

    def _holder(self, leaves: np.ndarray) -> int:
        """The smallest node that holds them all."""
        nodes, positions = self.nodes, self.nodes.start[leaves]
        node, last = int(leaves[positions.argmin()]), positions.max()
        while nodes.stop[node] <= last:
            node = int(nodes.parent[node])
        return node

    def _ids_of(self, leaves: np.ndarray) -> list[Id]:
        return id_list(self.arrow_ids.take(leaves))

    def _id_lists(self, groups: list[np.ndarray]) -> list[list[Id]]:
        ids = iter(self._ids_of(np.concatenate(groups)) if groups else ())
        return [[next(ids) for _ in range(len(leaves))] for leaves in groups]

    def _member_rows(self, leaves: np.ndarray, level: int | None) -> "zip[tuple[Id, int, int, float]]":
        community, weight = self.contents.levels[self.checked_level(level)][leaves], self.nodes.leaving[leaves]
        return zip(self._ids_of(leaves), leaves.tolist(), community.tolist(), weight.tolist(), strict=True)

    def _members(self, leaves: np.ndarray, level: int | None) -> list[Member]:
        return [Member(*row) for row in self._member_rows(leaves, level)]

    def _clusters(self, chosen: Any, level: int | None) -> list[Cluster]:
        nodes, chosen = self.nodes, np.asarray(chosen, np.intp)

        def column(name: str) -> list[Any]:
            return getattr(nodes, name)[chosen].tolist()

        rows = zip(
            *map(column, ("size", "inside", "leaving", "conductance")),
            density(nodes.inside[chosen], nodes.size[chosen]).tolist(),
            self._id_lists([self._heaviest(self._node_ranks(node), LABEL_MEMBERS) for node in chosen]),
            chosen.tolist(),
            (None if parent < 0 else parent for parent in column("parent")),
            ([] if left < 0 else [left, right] for left, right in zip(column("left"), column("right"), strict=True)),
            *map(column, ("depth", "start", "cut")),
            node_communities(self, chosen, self.checked_level(level)),
            *map(column, ("forced_split", "forced_join")),
            strict=True,
        )
        return [Cluster(*row) for row in rows]


def stamp(manifest: TreeVersion) -> tuple[int, datetime, float, bool]:
    """The fields of an `Answer`."""
    age = (datetime.now(UTC) - manifest.created).total_seconds()
    return manifest.number, manifest.created, max(age, 0.0), manifest.facts.exact


def density(inside: np.ndarray, size: np.ndarray) -> np.ndarray:
    return inside / np.maximum(size * (size - 1.0) / 2, 1)


def id_list(ids: pa.Array | pa.ChunkedArray) -> list[Id]:
    return list(map(IntegerId, ids.to_numpy().tolist())) if pa.types.is_integer(ids.type) else ids.to_pylist()


def next_offset(total: int, offset: int, limit: int) -> int | None:
    end = require_whole("offset", offset) + require_whole("limit", limit, 1)
    return end if end < total else None
