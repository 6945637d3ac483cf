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
            "tightness": _tightness(figures),
            "members": pa.ListArray.from_arrays(np.append(0, figures["size"].cumsum()), members),
        }
    )
    return table.take(np.argsort(-_tightness(figures), kind="stable"))


def level_table(graph: Graph, community: np.ndarray) -> pa.Table:
    figures = group_figures(graph, community)
    count = len(figures["size"])
    names = {"level": np.zeros(count, np.int32), "community": np.arange(count, dtype=np.int32)}
    return pa.table({**names, "parent": pa.nulls(count, pa.int32()), **figures, "tightness": _tightness(figures)})


def hub_table(graph: Graph, ids: pa.Array) -> pa.Table:
    neighbours = np.diff(graph.indptr).astype(np.int32)
    most = max(30, 5 * np.median(neighbours)) if len(neighbours) else 30
    hubs = np.flatnonzero(neighbours > most).astype(np.int32)
    hubs = hubs[np.argsort(-neighbours[hubs], kind="stable")]
    return pa.table(
        {"node": hubs, "id": ids.take(hubs), "neighbours": neighbours[hubs], "damping": most / neighbours[hubs]}
    )


def _tightness(figures: dict[str, np.ndarray]) -> np.ndarray:
    twice = 2 * figures["inside"]
    return twice / np.maximum(twice + figures["leaving"], 1e-300) * twice / figures["size"]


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
