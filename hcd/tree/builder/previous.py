"""What a new build takes over from the previous tree: each vertex's path from the root, and its twig."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcd.kernels.jit import kernel
from hcd.tree.dendrogram import Dendrogram

_TWIGS = 2048  # a twig holds at most one in this many leaves, within the bounds below
_TWIG_LEAVES = 6, 128


class Legacy(NamedTuple):
    """By vertex of the new graph."""

    paths: np.ndarray  # uint64; 0 for a new vertex
    twigs: np.ndarray  # int32: the number of the small subtree that held it. A new vertex is a twig of its own


def legacy_of(previous: Dendrogram | None, ids: pa.Array, balance: float) -> Legacy:
    """A tree of another balance has the wrong splits, so nothing is taken from it."""
    paths = np.zeros(len(ids), np.uint64)
    if previous is None or len(previous) < 2 or not len(ids) or abs(previous.balance - balance) > 1e-3:
        return Legacy(paths, np.empty(0, np.int32))
    positions = _positions(previous, ids)
    paths = np.append(_leaf_paths(np.array(previous.split_depth, np.int32)), np.uint64(0))[positions]
    leaf_twigs = _leaf_twigs(previous)
    twigs, new = leaf_twigs[positions], np.flatnonzero(positions == len(previous))
    twigs[new] = leaf_twigs[-1] + 1 + np.arange(len(new))
    return Legacy(paths, twigs)


def _positions(previous: Dendrogram, ids: pa.Array) -> np.ndarray:
    """The old leaf position of each of `ids`, or the one past the last."""
    n, old_ids = len(previous), previous.arrow_ids
    positions = np.full(max(n + 1, len(ids)), n, np.intp)
    positions[:n] = previous.nodes.start[:n]
    if old_ids.type != ids.type:
        old_ids, ids = old_ids.cast(pa.large_string()), ids.cast(pa.large_string())
    if ids[:n].equals(old_ids):
        return positions[: len(ids)]
    return positions[pc.index_in(ids, value_set=old_ids).fill_null(n).to_numpy()]


def _leaf_twigs(previous: Dendrogram) -> np.ndarray:
    """By leaf position, and one past the last."""
    nodes, firsts = previous.nodes, np.zeros(len(previous) + 1, np.int32)
    large = nodes.stop - nodes.start > np.clip(len(previous) // _TWIGS, *_TWIG_LEAVES)
    firsts[nodes.start[nodes.right[large]]] = 1
    return np.cumsum(firsts, out=firsts)


@kernel
def _leaf_paths(split_depth: np.ndarray) -> np.ndarray:
    """By leaf position: a one in the top bit, then a bit for each of the first 63 turns, 1 for right."""
    paths = np.empty(len(split_depth) + 1, np.uint64)
    path = paths[0] = np.uint64(1) << np.uint64(63)
    for gap, depth in enumerate(split_depth):
        if depth < 63:
            shift = np.uint64(62 - depth)
            path = ((path >> shift) | np.uint64(1)) << shift
        paths[gap + 1] = path
    return paths
