"""The weight that each node of a tree cuts, holds and lets out."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.graph import Graph
from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.ranges import RangeMinimum, argmin, range_minimum
from hcd.tree.nodes import conductance
from hcd.tree.shape import Shape

# The weight leaving a node is a small difference of large sums. So a sum is a row of three: its rounded value, what
# rounding lost, and its number of edges, which tells nothing from nearly nothing.
_VALUE, _LOST, _EDGES = range(3)


class Figures(NamedTuple):
    """Columns by node, as in `Nodes`."""

    cut: np.ndarray
    inside: np.ndarray
    leaving: np.ndarray
    conductance: np.ndarray
    heaviest: np.ndarray


def figures_of(graph: Graph, shape: Shape, split_depth: np.ndarray) -> Figures:
    count = len(shape.parent)
    cut, inside, leaving, heaviest = np.zeros(count), np.zeros(count), np.zeros(count), np.arange(count, dtype=np.int32)
    sums, gap_sums = np.zeros((count, 3)), np.zeros((len(split_depth), 3))
    _sum_edges(graph, shape.start, range_minimum(split_depth), sums, gap_sums)
    _sum_subtrees(shape, sums, gap_sums, Figures(cut, inside, leaving, np.empty(0), heaviest))
    return Figures(cut, inside, leaving, conductance(inside, leaving, inside.max(initial=0)), heaviest)


@inlined
def _add(sums: np.ndarray, row: int, value: float, lost: float, edges: float) -> None:
    """Knuth's two-sum."""
    before = sums[row, _VALUE]
    total = before + value
    taken = total - before
    sums[row, _VALUE] = total
    sums[row, _LOST] += (before - (total - taken)) + (value - taken) + lost
    sums[row, _EDGES] += edges


@borrowing
def _sum_edges(graph: Graph, position: np.ndarray, gaps: RangeMinimum, sums: np.ndarray, gap_sums: np.ndarray) -> None:
    """Adds each edge to both its leaves, and to the gap at which the tree parts them."""
    indptr, indices, weights = graph
    for vertex in range(len(indptr) - 1):
        for entry in range(indptr[vertex], indptr[vertex + 1]):
            _add(sums, vertex, weights[entry], 0.0, 1.0)
            if indices[entry] > vertex:
                here, there = position[vertex], position[indices[entry]]
                _add(gap_sums, argmin(gaps, min(here, there), max(here, there)), weights[entry], 0.0, 1.0)


@borrowing
def _sum_subtrees(shape: Shape, sums: np.ndarray, gap_sums: np.ndarray, figures: Figures) -> None:
    """Bottom up: what leaves a node is what leaves its children, less twice what runs between them."""
    cut, inside, leaving, _, heaviest = figures
    for node in range(len(sums)):
        left, right = shape.left[node], shape.right[node]
        if left >= 0:
            gap = shape.stop[left] - 1
            for child in (left, right):
                _add(sums, node, sums[child, _VALUE], sums[child, _LOST], sums[child, _EDGES])
                _add(sums, node, -gap_sums[gap, _VALUE], -gap_sums[gap, _LOST], -gap_sums[gap, _EDGES])
            cut[node] = gap_sums[gap, _VALUE] + gap_sums[gap, _LOST]
            inside[node] = inside[left] + inside[right] + cut[node]
            first, second = min(heaviest[left], heaviest[right]), max(heaviest[left], heaviest[right])
            heaviest[node] = second if leaving[second] > leaving[first] else first
        if sums[node, _EDGES] > 0:
            leaving[node] = max(sums[node, _VALUE] + sums[node, _LOST], 0.0)
