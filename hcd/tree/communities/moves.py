"""Move single vertices to the group in which they are worth most."""

import numpy as np

from hcd.kernels.jit import inlined, kernel
from hcd.tree.communities.evidence import FENCE, PART_VOLUME, VOLUME, add, worth
from hcd.tree.communities.levels import Level, gather_links


@kernel
def move_vertices(level: Level, labels: np.ndarray, groups: np.ndarray, least_pull: float, sweeps: int) -> None:
    """Each move raises the total worth and keeps `groups` true. A vertex is due once a neighbour moves."""
    indptr, indices, _, tallies = level
    links, linked = np.zeros(len(groups)), np.empty(len(groups) + 1, np.int32)
    worths = np.empty(len(groups))
    for group in range(len(groups)):
        worths[group] = worth(groups, group, 0.0, 0.0, 0.0)
    is_due = np.ones(len(labels), np.bool_)
    for _ in range(sweeps):
        for node in range(len(labels)):
            if not is_due[node]:
                continue
            is_due[node] = False
            home, volume = labels[node], tallies[node, VOLUME]
            count = gather_links(level, node, labels, links, linked, 0)
            strongest, surest = _candidates(tallies, node, home, groups, links, linked[:count], least_pull)
            best, best_worth, best_gain = home, 0.0, 1e-6
            if surest >= 0:
                left_worth = worth(groups, home, -1.0, -volume, -2 * links[home])
                for choice in range(1 if strongest == surest else 2):
                    group = strongest if choice else surest
                    joined_worth = worth(groups, group, 1.0, volume, 2 * links[group])
                    gain = joined_worth - worths[group] + left_worth - worths[home]
                    if gain > best_gain:
                        best, best_worth, best_gain = group, joined_worth, gain
                if best != home:
                    add(groups, home, -1.0, -volume, -2 * links[home])
                    add(groups, best, 1.0, volume, 2 * links[best])
                    labels[node], worths[home], worths[best] = best, left_worth, best_worth
                    for entry in range(indptr[node], indptr[node + 1]):
                        is_due[indices[entry]] |= labels[indices[entry]] != best
            for group in linked[:count]:
                links[group] = 0.0


@inlined
def _candidates(
    tallies: np.ndarray,
    node: int,
    home: int,
    groups: np.ndarray,
    links: np.ndarray,
    linked: np.ndarray,
    least_pull: float,
) -> tuple[int, int]:
    """Worth takes logarithms, so only two groups are tried: that with most weight, and that with most beyond chance."""
    share = tallies[node, VOLUME] / tallies[node, PART_VOLUME]
    strongest = surest = -1
    most_link = most_excess = -np.inf
    for group in linked:
        chance = share * groups[group, VOLUME]
        if group != home and links[group] > least_pull * chance and groups[group, FENCE] == tallies[node, FENCE]:
            if links[group] - chance > most_excess:
                surest, most_excess = group, links[group] - chance
            if links[group] - 1e-6 * chance > most_link:
                strongest, most_link = group, links[group] - 1e-6 * chance
    return strongest, surest
