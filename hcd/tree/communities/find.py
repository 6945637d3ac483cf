"""Find the communities of a graph."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from hcd.kernels.graph import Graph
from hcd.tree.communities.merges import by_size
from hcd.tree.communities.table import community_table
from hcd.tree.shape import Shape


class Found(NamedTuple):
    community: np.ndarray  # int32 by vertex
    piece: np.ndarray  # int32 by vertex
    table: pa.Table


def find_communities(graph: Graph, shape: Shape, before: np.ndarray | None) -> Found:
    """The connected parts, each of one piece."""
    n = len(graph.indptr) - 1
    count, labels = connected_components(csr_array((graph.weights, graph.indices, graph.indptr), (n, n)))
    labels, never = by_size(labels), np.full(count, -1, np.int32)
    return Found(labels, labels, community_table(graph, labels, labels, never, never))
