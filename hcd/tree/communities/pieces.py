"""Cut communities into pieces and order their merges, so that any count can be had later without the graph."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import kernel
from hcd.tree.communities.joins import Rule, join_round
from hcd.tree.communities.levels import Level, compact, contract, overlay
from hcd.tree.communities.merges import merged
from hcd.tree.communities.search import fenced

# There are at most this many more pieces than communities.
SPARE_PIECES = 1024


class Pieces(NamedTuple):
    """Numbered in the order of their communities. All merges within communities come before any across."""

    piece: np.ndarray  # by vertex
    into: np.ndarray  # by piece: the piece whose group it and its own group merge into, or -1
    step: np.ndarray  # by piece: how many merges come before that one, or -1


def pieces_of(vertices: Level, community: np.ndarray, subtrees: np.ndarray) -> Pieces:
    """Starts from the connected parts that communities and subtrees have in common. Only linked groups merge."""
    shard = overlay(vertices, community, subtrees)
    groups = contract(fenced(vertices, community), shard)
    count = len(groups.tallies)
    into, leaders = np.full(count, -1, np.int32), np.arange(count)
    groups, leaders, within = _merge_all(groups, leaders, into)
    _, _, across = _merge_all(fenced(groups, 0), leaders, into)

    early = max(len(within) - SPARE_PIECES, 0)
    step = np.full(count, -1, np.int32)
    step[np.concatenate([within, across])] = np.arange(len(within) + len(across))
    leader = merged(into, step, early)
    community_of_shard = np.empty(count, np.int32)
    community_of_shard[shard] = community
    kept = np.flatnonzero(leader == np.arange(count))
    kept = kept[np.argsort(community_of_shard[kept], kind="stable")]
    number = np.empty(count, np.int32)
    number[kept] = np.arange(len(kept))
    piece = np.append(number[leader], np.int32(-1))
    return Pieces(piece[shard], piece[into[kept]], np.maximum(step[kept] - early, -1))


def _merge_all(groups: Level, leaders: np.ndarray, into: np.ndarray) -> tuple[Level, np.ndarray, np.ndarray]:
    """Joins all that the fences allow, and notes in `into` where each group's leading shard went.

    Returns the groups that are left, their leaders, and the leaders that merged, the closest first.
    """
    tightness = np.full(len(into), np.inf)
    guests = [np.empty(0, np.int64)]
    while len((joins := join_round(groups, Rule(doubt=np.inf))).guests):
        guests.append(leaders[joins.guests])
        into[guests[-1]] = leaders[joins.hosts]
        _loosen(tightness, guests[-1], into, joins.closeness)
        groups, leaders = contract(groups, compact(joins.labels(len(leaders)))), np.delete(leaders, joins.guests)
    sequence = np.concatenate(guests)
    return groups, leaders, sequence[np.argsort(-tightness[sequence], kind="stable")]


@kernel
def _loosen(tightness: np.ndarray, guests: np.ndarray, into: np.ndarray, closeness: np.ndarray) -> None:
    """A merge counts as no closer than those that made its two sides, so that sorting keeps it after them."""
    for join, guest in enumerate(guests):
        tightness[guest] = tightness[into[guest]] = min(closeness[join], tightness[guest], tightness[into[guest]])
