"""Lower bounds on the lightest cut between any two vertices.

If no cut lighter than c parts u from v, nor v from w, then none parts u from w. So the links that scans prove
are kept as a maximum spanning forest, and the bound for a pair is the weakest link on its path. Cuts only grow as
edges arrive, so old links stay true. That matters: a scan proves little about the vertices it visits first, and
earlier scans, begun elsewhere, make up for it.
"""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import borrowing, inlined
from hcd.kernels.union_find import find, link
from hcd.sketch.arrays import unpack
from hcd.sketch.pairs import Pairs
from hcd.sketch.scan import Scan, scan

# Each vertex's link, with its narrow strength. A root, or a vertex that no scan has met, has strength 0. Links
# weaken towards the root, and a path has at most log2(vertices) of them.
LINK = np.dtype([("parent", "i4"), ("strength", "i4")])
_UNBOUNDED = 0x7FF00000  # narrow infinity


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
        if position < 0:
            one, other = np.int64(number), np.int64(candidates.links[number].parent)
        else:
            one, other = candidates.scan.order[position - 1], candidates.scan.order[position]
        one, other = find(sets, one), find(sets, other)
        if one != other:
            root = link(sets, one, other)
            hung = forest[one + other - root]
            hung.parent, hung.strength = root, strength


@inlined
def connectivity(links: np.ndarray, one: int, other: int) -> int:
    """The narrow bound for two vertices. The end with the stronger link climbs, so the last link is the weakest."""
    one, other, strength = np.int64(one), np.int64(other), np.int32(_UNBOUNDED)  # type: ignore[assignment]
    while one != other and strength > 0:
        if links[one].strength < links[other].strength:
            one, other = other, one
        one, strength = links[one].parent, links[one].strength
    return strength  # type: ignore[return-value]


@borrowing
def set_holds(links: np.ndarray, vertices: np.ndarray) -> None:
    """Give each vertex as its `hold` the bound between it and one central vertex, the forest's busiest parent.

    Where two holds differ the lesser is the pair's bound, and no path need be climbed.
    """
    for vertex in range(len(links)):
        vertices[vertex].hold = 0
    centre = 0
    for vertex in range(len(links)):
        if links[vertex].strength > 0:
            parent = links[vertex].parent
            vertices[parent].hold += 1
            if vertices[parent].hold > vertices[centre].hold:
                centre = parent
    for vertex in range(len(links)):
        vertices[vertex].hold = connectivity(links, vertex, centre)
