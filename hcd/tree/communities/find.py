"""From a graph to its nested communities, cores and hubs, and their tables."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcd.kernels.graph import Graph
from hcd.tree.communities.cores import tightness
from hcd.tree.communities.hubs import damp, hub_damping
from hcd.tree.communities.labels import or_alone, parents_of
from hcd.tree.communities.levels import hierarchy, modular_level
from hcd.tree.communities.merges import by_size
from hcd.tree.communities.network import connected_parts, degrees, inner_volumes, sorted_by
from hcd.tree.communities.pieces import SPARE_PIECES, pieces_of
from hcd.tree.communities.rescale import rescaled
from hcd.tree.communities.table import community_table, core_table, group_figures, hub_table, level_table
from hcd.tree.communities.temper import tempered
from hcd.tree.nodes import label_ranges
from hcd.tree.shape import Shape

# About as many as the groups that local moves can miss. Smaller subtrees of a sparse graph are too noisy to join.
_LARGE_SUBTREES = 16


class Earlier(NamedTuple):
    """The communities of the tree before, for a warm start."""

    levels: np.ndarray  # int32 [vertices of the new graph, k], dense labels from 0 per column, -1 for a new vertex
    default_level: int


class Found(NamedTuple):
    levels: np.ndarray  # int32 [n, k], coarsest first; labels from 0 in each column, the largest group first
    default_level: int
    piece: np.ndarray  # int32 by vertex
    tables: dict[str, pa.Table]


def find_communities(graph: Graph, ids: pa.Array, resolution: float, earlier: Earlier | None, shape: Shape) -> Found:
    """The search sees the vertices in the order of their ids, so that of the edges does not matter.

    The tree's `shape` gives the pieces, and a second opinion on large groups that look random.
    """
    order = pc.sort_indices(ids).to_numpy().astype(np.intp)
    network = tempered(graph, order)
    before = [] if earlier is None else [or_alone(labels[order]) for labels in earlier.levels.T]
    damping, rough = hub_damping(network, before[modular_level(network, before)] if before else None)
    hubs = hub_table(graph, ids, order, damping)
    damp(network, damping)

    # With a community's nodes side by side, most look-ups stay in the processor's cache however large the graph.
    network, was = sorted_by(network, rough)
    order, node = order[was], np.empty_like(order)
    node[order] = np.arange(len(order))
    before = [labels[was] for labels in before]
    # With another resolution, the earlier default was not the graph's own choice, and so is no incumbent.
    incumbent = earlier.default_level if earlier and resolution == 1 else None
    levels, default, cores = hierarchy(
        network, rough[was], _subtrees(shape, len(order) // _LARGE_SUBTREES)[order], before, incumbent
    )
    if resolution != 1:
        levels, default = rescaled(
            network, levels, default, resolution, before[earlier.default_level] if earlier else None
        )
    levels, degree = [by_size(labels) for labels in levels], degrees(network)[0]

    def figures(labels: np.ndarray) -> dict[str, np.ndarray]:
        columns = group_figures(graph, labels[node])
        return columns | {
            "tightness": tightness(inner_volumes(network, labels), np.bincount(labels, degree), columns["size"])
        }

    shards = connected_parts(network, levels[-1], _subtrees(shape, len(order) // SPARE_PIECES)[order])
    piece, into, step = pieces_of(network, degree, levels, default, shards)
    level_figures = [figures(labels) for labels in levels]
    tables = {
        "communities": community_table(level_figures[default], parents_of(piece, levels[default]), into, step),
        "levels": level_table(level_figures, levels),
        "cores": core_table(
            [(labels[node], is_core, figures(labels)) for labels, is_core in cores], levels[default][node]
        ),
        "hubs": hubs,
    }
    return Found(np.stack([labels[node] for labels in levels]).T, default, piece[node], tables)


def _subtrees(shape: Shape, max_size: int) -> np.ndarray:
    """A label by vertex for the largest subtrees of at most `max_size` leaves."""
    n = (len(shape.start) + 1) // 2
    split = np.flatnonzero(shape.stop - shape.start > max(max_size, 1))
    return label_ranges(shape.start[shape.right[split]], n)[shape.start[:n]]
