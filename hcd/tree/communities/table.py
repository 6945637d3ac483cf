"""The published figures of groups, on the graph's true weights."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from hcd.kernels.graph import Graph
from hcd.kernels.jit import borrowing
from hcd.tree.communities.labels import apart, members_of, parents_of
from hcd.tree.nodes import conductance

Columns = dict[str, np.ndarray]


def group_figures(graph: Graph, labels: np.ndarray) -> Columns:
    """A row per label. Labels are int32 from 0 on, with none unused."""
    size = np.bincount(labels)
    inside, leaving, heaviest = np.zeros(len(size)), np.zeros(len(size)), np.zeros(len(size), np.int32)
    _sum_groups(graph, labels, inside, leaving, heaviest, np.full(len(size), -1.0))
    return {
        "size": size.astype(np.int32),
        "inside": inside,
        "leaving": leaving,
        "conductance": conductance(inside, leaving, inside.sum() + leaving.sum() / 2),
        "density": inside / np.maximum(size * (size - 1) / 2, 1),
        "heaviest": heaviest,
    }


def community_table(figures: Columns, community_of_piece: np.ndarray, into: np.ndarray, step: np.ndarray) -> pa.Table:
    """Pieces are numbered in the order of their communities. One that never merges has -1 for `into` and `step`."""
    merges = pa.StructArray.from_arrays(
        [apart(len(into)), pa.array(into, mask=into < 0), pa.array(step, mask=into < 0)],
        names=["piece", "into", "step"],
    )
    count = len(figures["size"])
    pieces = pa.ListArray.from_arrays(np.searchsorted(community_of_piece, np.arange(count + 1)), merges)
    return pa.table({"community": apart(count), **figures, "pieces": pieces}).drop_columns("tightness")


def level_table(figures: list[Columns], levels: list[np.ndarray]) -> pa.Table:
    parents = [pa.nulls(len(figures[0]["size"]), pa.int32())]
    parents += [parents_of(finer, coarser) for coarser, finer in pairwise(levels)]
    return pa.concat_tables(
        pa.table(
            {"level": np.full(len(parent), level, np.int32), "community": apart(len(parent)), "parent": parent} | rest
        )
        for level, (parent, rest) in enumerate(zip(parents, figures, strict=True))
    )


def core_table(labellings: list[tuple[np.ndarray, np.ndarray, Columns]], community: np.ndarray) -> pa.Table:
    """From labellings, each with which of its groups are cores, and their figures. By density × (1 − conductance)."""
    tables = []
    for labels, is_core, figures in labellings:
        lists = pa.ListArray.from_arrays(*(each.astype(np.int32) for each in members_of(labels)))
        tables.append(
            pa.table({"community": community[figures["heaviest"]], **figures, "members": lists}).filter(is_core)
        )
    table = pa.concat_tables(tables).combine_chunks()
    return table.take(np.argsort(table["density"].to_numpy() * (table["conductance"].to_numpy() - 1), kind="stable"))


def hub_table(graph: Graph, ids: pa.Array, vertices: np.ndarray, damping: np.ndarray) -> pa.Table:
    """`damping` is that of each of `vertices`."""
    rows = np.flatnonzero(damping < 1)
    rows = rows[np.argsort(damping[rows], kind="stable")]
    hubs = vertices[rows].astype(np.int32)
    neighbours = np.diff(graph.indptr)[hubs].astype(np.int32)
    return pa.table({"node": hubs, "id": ids.take(hubs), "neighbours": neighbours, "damping": damping[rows]})


@borrowing
def _sum_groups(
    graph: Graph, labels: np.ndarray, inside: np.ndarray, leaving: np.ndarray, heaviest: np.ndarray, most: np.ndarray
) -> None:
    indptr, indices, weights = graph
    for vertex in range(len(labels)):
        group, within, without = labels[vertex], 0.0, 0.0
        for entry in range(np.uint64(indptr[vertex]), np.uint64(indptr[vertex + 1])):
            weight = weights[entry] * (labels[np.uint32(indices[entry])] == group)
            within += weight
            without += weights[entry] - weight
        inside[group] += within / 2
        leaving[group] += without
        if within + without > most[group]:
            most[group], heaviest[group] = within + without, vertex
