"""A tree as Arrow tables, and back. This is what a store publishes as Parquet."""

import json
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa

from hcd.tree.dendrogram import Dendrogram
from hcd.tree.nodes import COLUMNS, Nodes

TABLES = ("nodes", "communities", "cores")
_SCALARS = b"hcd.tree"
_NULLABLE = {"parent", "left", "right", "community", "piece"}


def to_tables(tree: Dendrogram) -> dict[str, pa.Table]:
    """Each of `TABLES`, with the tree's scalars as JSON in its schema's metadata.

    From here on the tree reads from these tables, and lets go of its graph.
    """
    count = len(tree.nodes.parent)
    ids = pa.chunked_array([tree.arrow_ids, pa.nulls(count - len(tree), tree.arrow_ids.type)])
    columns = {"node": np.arange(count, dtype=np.int32), "id": ids}
    for name in COLUMNS:
        values = getattr(tree.nodes, name)
        columns[name] = pa.array(values, mask=values < 0 if name in _NULLABLE else None)
    tables = {"nodes": pa.table(columns)} | {name: tree.contents.table(name) for name in TABLES[1:]}
    scalars = {
        "leaves": len(tree),
        "cost": tree.cost,
        "depth": tree.depth,
        "exact": tree.exact,
        "balance": tree.balance,
    }
    tables = {name: table.replace_schema_metadata({_SCALARS: json.dumps(scalars)}) for name, table in tables.items()}
    tree.contents = _Stored(tables, tree.cost)
    tree.nodes = Nodes(tree.contents.column)
    return tables


def from_tables(tables: Mapping[str, pa.Table]) -> Dendrogram:
    """The tree that `to_tables` gave these for. It takes constant time: a column is converted on first use."""
    scalars = json.loads(tables["nodes"].schema.metadata[_SCALARS])
    return Dendrogram(_Stored(tables, scalars["cost"]), exact=scalars["exact"], balance=scalars["balance"])


class _Stored:
    """The contents of a tree, read from its tables."""

    def __init__(self, tables: Mapping[str, pa.Table], cost: float) -> None:
        self._tables = dict(tables)
        self.cost = cost

    def __len__(self) -> int:
        return (self._tables["nodes"].num_rows + 1) // 2

    @cached_property
    def ids(self) -> pa.Array:
        return self._tables["nodes"]["id"].slice(0, len(self)).combine_chunks()

    @property
    def known_communities(self) -> tuple[pa.Array, np.ndarray]:
        # A store publishes lasting ids, which are too sparse to index arrays by.
        return self.ids, np.unique(self.column("community")[: len(self)], return_inverse=True)[1].astype(np.int32)

    def column(self, name: str) -> np.ndarray:
        column = self._tables["nodes"][name]
        return (column.fill_null(-1) if column.null_count else column).to_numpy()

    def table(self, name: str) -> pa.Table:
        return self._tables[name]
