"""What a new build takes over from the previous tree: each vertex's path from the root."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcd.kernels.jit import kernel
from hcd.tree.dendrogram import Dendrogram


def previous_paths(previous: Dendrogram | None, ids: pa.Array, balance: float) -> np.ndarray:
    """The path of each of `ids`, or 0. A tree of another balance has the wrong splits, so nothing is taken from it."""
    paths = np.zeros(len(ids), np.uint64)
    if previous is None or len(previous) < 2 or not len(ids) or abs(previous.balance - balance) > 1e-3:
        return paths
    old_paths = np.zeros(len(previous) + 1, np.uint64)  # the last stands for every new vertex
    old_paths[previous.order] = _leaf_paths(np.array(previous.split_depth, np.int32))
    old_ids = previous.arrow_ids
    if old_ids.type != ids.type:
        old_ids, ids = old_ids.cast(pa.large_string()), ids.cast(pa.large_string())
    if ids[: len(old_ids)].equals(old_ids):
        paths[: len(old_ids)] = old_paths[:-1]
        return paths
    return old_paths[pc.index_in(ids, value_set=old_ids).fill_null(len(old_ids)).to_numpy()]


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
