"""Any number of communities, by replaying the order in which their pieces merge. Needs no graph and no compiler."""

from numbers import Integral

import numpy as np
import pyarrow as pa

from hcd.errors import InputError


def regroup(communities: pa.Table, piece: np.ndarray, count: int) -> np.ndarray:
    """A label per leaf, from the piece of each, after as many merges as leave `count` groups."""
    merges = communities["pieces"].combine_chunks().flatten()
    pieces, into, step = len(merges), merges.field("into"), merges.field("step")
    if not isinstance(count, Integral):
        raise InputError(f"count must be a whole number, not {count!r}")
    if count < into.null_count:
        raise InputError(
            f"count must be at least {into.null_count:,}, the number of the graph's connected parts, not {count}: "
            "communities never join parts that no edge links. cut(clusters=) does"
        )
    if count > pieces:
        raise InputError(
            f"count must be at most {pieces:,}, the number of pieces that the communities are made of, not {count}. "
            "cut(clusters=) goes finer"
        )
    return by_size(merged(into.fill_null(-1).to_numpy(), step.fill_null(-1).to_numpy(), pieces - count)[piece])


def merged(into: np.ndarray, step: np.ndarray, steps: int) -> np.ndarray:
    """The piece that leads each piece's group after the first `steps` merges."""
    group = np.where((step >= 0) & (step < steps), into, np.arange(len(into)))
    while not np.array_equal(further := group[group], group):
        group = further
    return group


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same groups as int32 from 0 on: the largest first, and among equals that with the first member."""
    sizes = np.bincount(labels)
    first = np.full(len(sizes), len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    rank = np.empty(len(sizes), np.int32)
    rank[np.lexsort((first, -sizes))] = np.arange(len(sizes))
    return rank[labels]
