"""The published figures of a partition's groups."""

import numpy as np
import pyarrow as pa

from hcd.kernels.graph import Graph
from hcd.kernels.jit import kernel
from hcd.tree.nodes import conductance


def group_figures(graph: Graph, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Columns with a row per label. Labels are int32 from 0 on, with none unused."""
    size = np.bincount(labels)
    inside, leaving, heaviest = np.zeros(len(size)), np.zeros(len(size)), np.zeros(len(size), np.int32)
    _sum_groups(graph, labels, inside, leaving, heaviest)
    return {
        "size": size.astype(np.int32),
        "inside": inside,
        "leaving": leaving,
        "conductance": conductance(inside, leaving, inside.sum() + leaving.sum() / 2),
        "density": inside / np.maximum(size * (size - 1) / 2, 1),
        "heaviest": heaviest,
    }


def community_table(
    graph: Graph, community: np.ndarray, piece: np.ndarray, into: np.ndarray, step: np.ndarray
) -> pa.Table:
    """Pieces are numbered in the order of their communities. One that never merges has -1 for `into` and `step`."""
    figures = group_figures(graph, community)
    community_of_piece = np.empty(len(into), np.int32)
    community_of_piece[piece] = community
    merges = pa.StructArray.from_arrays(
        [np.arange(len(into), dtype=np.int32), pa.array(into, mask=into < 0), pa.array(step, mask=into < 0)],
        names=["piece", "into", "step"],
    )
    count = len(figures["size"])
    pieces = pa.ListArray.from_arrays(np.searchsorted(community_of_piece, np.arange(count + 1)), merges)
    return pa.table({"community": np.arange(count, dtype=np.int32), **figures, "pieces": pieces})


def core_table(graph: Graph, community: np.ndarray, core: np.ndarray) -> pa.Table:
    """A row per core, the tightest first. `core` is -1 for a vertex in none."""
    count = int(core.max(initial=-1)) + 1
    figures = {name: column[:count] for name, column in group_figures(graph, np.where(core < 0, count, core)).items()}
    members = np.argsort(core, kind="stable")[np.count_nonzero(core < 0) :].astype(np.int32)
    table = pa.table(
        {
            "community": community[figures["heaviest"]],
            **figures,
            "members": pa.ListArray.from_arrays(np.append(0, figures["size"].cumsum()), members),
        }
    )
    return table.take(np.argsort(-figures["density"] * (1 - figures["conductance"]), kind="stable"))


@kernel
def _sum_groups(
    graph: Graph, labels: np.ndarray, inside: np.ndarray, leaving: np.ndarray, heaviest: np.ndarray
) -> None:
    indptr, indices, weights = graph
    most = np.full(len(inside), -1.0)
    for vertex in range(len(labels)):
        group, within, without = labels[vertex], 0.0, 0.0
        for entry in range(indptr[vertex], indptr[vertex + 1]):
            if labels[indices[entry]] == group:
                within += weights[entry]
            else:
                without += weights[entry]
        inside[group] += within / 2
        leaving[group] += without
        if within + without > most[group]:
            most[group], heaviest[group] = within + without, vertex
