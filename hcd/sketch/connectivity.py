"""Lower bounds on the lightest cut between any two vertices.

If no cut lighter than c parts u from v, nor v from w, then none parts u from w. So the links that scans prove
are kept as a maximum spanning forest, and the bound for a pair is the weakest link on its path. Cuts only grow as
edges arrive, so old links stay true. That matters: a scan proves little about the vertices it visits first, and
earlier scans, begun elsewhere, make up for it.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from hcd.kernels.arrays import Integer
from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.union_find import find, link
from hcd.sketch.packing import unpack
from hcd.sketch.pairs import Pairs
from hcd.sketch.scan import Scan, scan

# Each vertex's link, with its narrow strength. A root, or a vertex that no scan has met, has strength 0. Links
# weaken towards the root, and a path has at most log2(vertices) of them.
LINK = np.dtype([("parent", "i4"), ("strength", "i4")])
_UNBOUNDED = 0x7FF00000  # narrow infinity
_CENTRE_MASK = 0xFF


class _Candidates(NamedTuple):
    """Number i is vertex i's old link, and number vertices + i is the scan's link from position i - 1 to i."""

    ranked: np.ndarray  # int64: strength and number, packed
    links: np.ndarray
    scan: Scan


def strengthen(links: np.ndarray, pairs: Pairs, first: int) -> None:
    """Scan the pairs from the vertex `first`, and add to `links` what that proves."""
    visited = scan(pairs, len(links), first)
    ranked = np.concatenate([links["strength"], visited.attachment], dtype=np.int64) << 32
    ranked |= np.arange(len(ranked))
    ranked.sort()
    forest = np.zeros_like(links)
    _span(_Candidates(ranked, links, visited), np.full(len(links), -1, np.int32), forest)
    links[:] = forest


@borrowing
def _span(candidates: _Candidates, sets: np.ndarray, forest: np.ndarray) -> None:
    """Kruskal's algorithm, which hangs the root of the smaller set from that of the larger."""
    for rank in range(len(candidates.ranked) - 1, -1, -1):
        strength, number = unpack(candidates.ranked[rank])
        if strength == 0:
            break
        position = np.int64(number) - len(sets)
        if position >= 0:
            one, other = candidates.scan.order[position - 1], candidates.scan.order[position]
        else:
            one, other = np.int32(number), candidates.links[number].parent
        one, other = find(sets, one), find(sets, other)
        if one != other:
            root = link(sets, one, other)
            hung = forest[one + other - root]
            hung.parent, hung.strength = root, strength


@inlined
def connectivity(links: np.ndarray, one: Integer, other: Integer) -> Integer:
    """The narrow bound for two vertices. The end with the stronger link climbs, so the last link is the weakest."""
    one, other, strength = np.int64(one), np.int64(other), np.int32(_UNBOUNDED)
    while one != other and strength > 0:
        if links[one].strength < links[other].strength:
            one, other = other, one
        one, strength = links[one].parent, links[one].strength
    return strength


def anchor(links: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Spare most pairs the climb. Sets each vertex's `anchor`, and returns the bounds between centres.

    The centres are the vertices with the most descendants, numbered from 1. An anchor holds the number of the first
    centre on the way up, or 0, in its low byte, and the narrow bound between the two in the rest.
    """
    descendants = np.zeros(len(links), np.int32)
    _count_descendants(links, descendants)
    most = min(_CENTRE_MASK, isqrt(np.count_nonzero(links["strength"])))
    centres = np.flatnonzero(descendants > np.partition(descendants, -most - 1)[-most - 1])
    numbers = np.zeros(len(links), np.uint8)
    numbers[centres] = np.arange(1, len(centres) + 1)
    between = np.zeros((len(centres) + 1, len(centres) + 1), np.int32)
    _anchor(links, centres, numbers, vertices, between)
    return between


@inlined
def anchored_bound(between: np.ndarray, one: Integer, other: Integer) -> Integer:
    """A narrow bound from two anchors. If they differ, a climb would find no better."""
    by_centres = between[np.uint8(one), np.uint8(other)]
    return min(by_centres, min(one, other) & ~_CENTRE_MASK)


@borrowing
def _count_descendants(links: np.ndarray, descendants: np.ndarray) -> None:
    for vertex in range(len(links)):
        while links[vertex].strength > 0:
            vertex = links[vertex].parent
            descendants[vertex] += 1


@borrowing
def _anchor(
    links: np.ndarray, centres: np.ndarray, numbers: np.ndarray, vertices: np.ndarray, between: np.ndarray
) -> None:
    for one in range(len(centres)):
        for other in range(len(centres)):
            between[one + 1, other + 1] = connectivity(links, centres[one], centres[other])
    for vertex in range(len(links)):
        above, strength = vertex, _UNBOUNDED
        while numbers[above] == 0 and strength > 0:
            above, strength = links[above].parent, links[above].strength
        vertices[vertex].anchor = (strength & ~_CENTRE_MASK) | numbers[above] if strength > 0 else 0
