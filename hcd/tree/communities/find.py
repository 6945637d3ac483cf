"""Find the communities of a graph, starting from its tree."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcd.kernels.graph import Graph
from hcd.tree.communities.cores import cores_of
from hcd.tree.communities.levels import first_level
from hcd.tree.communities.merges import by_size
from hcd.tree.communities.pieces import SPARE_PIECES, pieces_of
from hcd.tree.communities.search import search
from hcd.tree.communities.table import community_table, core_table, hub_table, level_table
from hcd.tree.nodes import label_ranges
from hcd.tree.shape import Shape

# Subtrees this small seldom hold two communities, yet carry what the tree's large splits found out.
_SEED_SIZE = 16


class Earlier(NamedTuple):
    """The communities of the tree before, for a warm start."""

    levels: np.ndarray  # int32 [vertices of the new graph, k], dense labels from 0 per column, -1 for a new vertex
    default_level: int
    resolutions: tuple[float, ...]  # one per level; () for a tree of 0.1.0


class Found(NamedTuple):
    levels: np.ndarray  # int32 [n, k], coarsest first; labels from 0 in each column, the largest group first
    default_level: int
    resolutions: tuple[float, ...]  # one per level
    piece: np.ndarray  # int32 by vertex
    tables: dict[str, pa.Table]


def find_communities(
    graph: Graph, ids: pa.Array, resolution: float, earlier: Earlier | None, order: np.ndarray, shape: Shape
) -> Found:
    before = None if earlier is None else earlier.levels[:, earlier.default_level]
    n = len(order)
    position = shape.start[:n]
    vertices = first_level(graph, order)
    # In a small graph, communities are small too.
    seeds = _subtrees(shape, min(_SEED_SIZE, n // 64))
    community = by_size(search(vertices, seeds, None if before is None else before[order])[position])
    piece, into, step = pieces_of(vertices, community[order], _subtrees(shape, n // SPARE_PIECES))
    tables = {
        "communities": community_table(graph, community, piece[position], into, step),
        "levels": level_table(graph, community),
        "hubs": hub_table(graph, ids),
        "cores": core_table(graph, community, cores_of(vertices, community[order])[position]),
    }
    return Found(community[:, None], 0, (resolution,), piece[position], tables)


def _subtrees(shape: Shape, max_size: int) -> np.ndarray:
    """A label by position for the largest subtrees of at most `max_size` leaves."""
    split = np.flatnonzero(shape.stop - shape.start > max(max_size, 1))
    return label_ranges(shape.start[shape.right[split]], (len(shape.start) + 1) // 2)
