"""Join groups with their nearest neighbours."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing
from hcd.tree.communities.labels import apart, compact
from hcd.tree.communities.leiden import Partition
from hcd.tree.communities.network import Network, contract, node_count


class Joins(NamedTuple):
    """The closest first. No host is a guest."""

    guests: np.ndarray
    hosts: np.ndarray
    affinity: np.ndarray
    labels: np.ndarray  # by group, after all of them


def closest_joins(groups: Network, volume: np.ndarray, fence: np.ndarray, nearly: float) -> Joins:
    """One round of average linkage, by weight over the product of volumes, among groups of the same `fence`.

    A host takes all guests that are `nearly` as close as its closest, so a star takes a few rounds, not one a leaf.
    """
    inverse = 1 / np.maximum(volume, 1e-30)
    nearest, pull = _nearest(groups, inverse, fence)
    affinity = pull * inverse
    closest_first = np.flatnonzero(affinity)
    closest_first = closest_first[np.argsort(-affinity[closest_first], kind="stable")]
    host_of = apart(len(volume))
    _join(closest_first, nearest, affinity, nearly, host_of, np.zeros(len(volume), bool))
    guests = closest_first[host_of[closest_first] != closest_first]
    return Joins(guests, host_of[guests], affinity[guests], compact(host_of))


def without_strays(partition: Partition, is_stray: np.ndarray, appeal: np.ndarray) -> Partition:
    """Each stray group joins the neighbour with the most weight to it, times `appeal`, which is 0 for strays."""
    groups, merged = partition.groups, apart(len(is_stray))
    while is_stray.any():
        count = node_count(groups)
        nearest, _ = _nearest(groups, appeal.astype(np.float64), np.zeros(count, np.int32))
        if not (joins := is_stray & (nearest >= 0)).any():
            break
        step = compact(np.where(joins, nearest, apart(count)))
        groups, merged, is_stray, appeal = contract(groups, step), step[merged], is_stray[~joins], appeal[~joins]
    return Partition(merged[partition.labels], groups)


def _nearest(groups: Network, appeal: np.ndarray, fence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By group, the neighbour with the greatest weight times appeal, or -1; and that product."""
    nearest, pull = np.full(len(appeal), -1, np.int32), np.zeros(len(appeal))
    _find_nearest(groups, appeal, fence, nearest, pull)
    return nearest, pull


@borrowing
def _find_nearest(
    groups: Network, appeal: np.ndarray, fence: np.ndarray, nearest: np.ndarray, pull: np.ndarray
) -> None:
    for group in range(len(appeal)):
        for entry in range(groups.indptr[group], groups.indptr[group + 1]):
            other = groups.indices[entry]
            if groups.weights[entry] * appeal[other] > pull[group] and fence[other] == fence[group]:
                nearest[group], pull[group] = other, groups.weights[entry] * appeal[other]


@borrowing
def _join(
    closest_first: np.ndarray,
    nearest: np.ndarray,
    affinity: np.ndarray,
    nearly: float,
    host_of: np.ndarray,
    is_host: np.ndarray,
) -> None:
    for group in closest_first:
        host = nearest[group]
        if not is_host[group] and host_of[host] == host and affinity[group] >= nearly * affinity[host]:
            host_of[group], is_host[host] = host, True
