"""Cut communities into pieces and order their merges, so that any count can be had later without the graph."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing
from hcd.tree.communities.joins import closest_joins
from hcd.tree.communities.labels import parents_of
from hcd.tree.communities.merges import merged
from hcd.tree.communities.network import Network, contract

# There are at most this many more pieces than communities.
SPARE_PIECES = 1024
# Merges are sorted afterwards, so a round can take in a wide range of them.
_NEARLY = 0.25


class Pieces(NamedTuple):
    """Numbered in the order of their communities."""

    piece: np.ndarray  # by node
    into: np.ndarray  # by piece: the piece whose group it and its own group merge into, or -1
    step: np.ndarray  # by piece: how many merges come before that one, or -1


def pieces_of(
    network: Network, degree: np.ndarray, levels: list[np.ndarray], default: int, shard: np.ndarray
) -> Pieces:
    """`shard` labels connected parts of the finest level. Merges complete each level in turn, the closest first."""
    groups, volume = contract(network, shard), np.bincount(shard, degree)
    count = len(volume)
    into, leaders, closeness = np.full(count, -1, np.int32), np.arange(count), np.full(count, np.inf)
    stages = []
    for fence in (*(parents_of(shard, labels) for labels in levels[::-1]), np.zeros(count, np.int32)):
        guests = [np.empty(0, np.int64)]
        while len((joins := closest_joins(groups, volume, fence[leaders], _NEARLY)).guests):
            guests.append(leaders[joins.guests])
            into[guests[-1]] = leaders[joins.hosts]
            _loosen(closeness, guests[-1], into, joins.affinity)
            groups, volume = contract(groups, joins.labels), np.bincount(joins.labels, volume)
            leaders = np.delete(leaders, joins.guests)
        stage = np.concatenate(guests)
        stages.append(stage[np.argsort(-closeness[stage], kind="stable")])
        closeness[:] = np.inf

    early = max(sum(map(len, stages[: len(levels) - default])) - SPARE_PIECES, 0)
    step = np.full(count, -1, np.int32)
    step[np.concatenate(stages)] = np.arange(count - len(leaders))
    leader = merged(into, step, early)
    kept = np.flatnonzero(leader == np.arange(count))
    kept = kept[np.argsort(parents_of(shard, levels[default])[kept], kind="stable")]
    number = np.empty(count, np.int32)
    number[kept] = np.arange(len(kept))
    piece = np.append(number[leader], np.int32(-1))
    return Pieces(piece[shard], piece[into[kept]], np.maximum(step[kept] - early, -1))


@borrowing
def _loosen(closeness: np.ndarray, guests: np.ndarray, into: np.ndarray, affinity: np.ndarray) -> None:
    """A merge counts as no closer than those that made its two sides, so that sorting keeps it after them."""
    for join, guest in enumerate(guests):
        closeness[guest] = closeness[into[guest]] = min(affinity[join], closeness[guest], closeness[into[guest]])
