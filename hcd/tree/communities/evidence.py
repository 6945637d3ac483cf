"""How much a graph says for a group: the nats that knowing the group saves in writing down the edges.

A group saves by predicting where its members' edges end, and costs the list of its members. Any split of a random
graph costs more than it saves, however well it was chosen, and a small dense group saves much however large the graph.
"""

import math

import numpy as np

from hcd.kernels.jit import inlined, kernel

# A tally is a row of float64. Its first three entries add up over members. The rest are the same for all members: the
# totals of their connected part, which is all that a group is measured against, and a fence that no group may cross.
SIZE, VOLUME, INNER_VOLUME, PART_SIZE, PART_VOLUME, FENCE = range(6)
TALLY_WIDTH = 6

# In a part of a few vertices even two cliques barely repay their lists, so lists are half price at this size.
_SMALL_PART = 14.0


@kernel
def saving(volume: float, inner_volume: float, whole_volume: float) -> float:
    """Half the volume times the divergence between the share of edge ends that stay in and the share by chance."""
    outer_volume, rest = volume - inner_volume, whole_volume - volume
    nats = 0.0
    if inner_volume > 1e-9 * volume > 0:
        nats += inner_volume * math.log(inner_volume * whole_volume / (volume * volume))
    if outer_volume > 1e-9 * volume > 0 and rest > 0:
        nats += outer_volume * math.log(outer_volume * whole_volume / (volume * rest))
    return nats / 2 if inner_volume * whole_volume > volume * volume else -nats / 2


@kernel
def listing(size: float, whole_size: float, part_size: float) -> float:
    """The cost of saying which of `whole_size` vertices are the members, and how tight they are."""
    return (size + 0.5) * math.log(whole_size / size) * part_size / (part_size + _SMALL_PART)


@inlined
def worth(tallies: np.ndarray, group: int, size: float, volume: float, inner_volume: float) -> float:
    """What a group saves less what it costs, once the three amounts are added to its tally."""
    part_size = tallies[group, PART_SIZE]
    size += tallies[group, SIZE]
    volume += tallies[group, VOLUME]
    inner_volume += tallies[group, INNER_VOLUME]
    if size < 0.5:
        return 0.0
    return saving(volume, inner_volume, tallies[group, PART_VOLUME]) - listing(size, part_size, part_size)


@inlined
def add(tallies: np.ndarray, group: int, size: float, volume: float, inner_volume: float) -> None:
    tallies[group, SIZE] += size
    tallies[group, VOLUME] += volume
    tallies[group, INNER_VOLUME] += inner_volume
