"""One round of joining groups, the closest first, unless the graph tells them apart."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import inlined, kernel
from hcd.tree.communities.evidence import (
    FENCE,
    INNER_VOLUME,
    PART_SIZE,
    PART_VOLUME,
    SIZE,
    VOLUME,
    add,
    listing,
    saving,
    worth,
)
from hcd.tree.communities.levels import Level, gather_links

# No group joins while either side has a partner this many times closer, so rounds follow average linkage.
_REACH = 4.0
# Sides linked by less than this share of the weight within either are apart, even if as sparse as two stars.
_THREAD = 0.02
# Two sound groups with less than this share of the links that chance would give the pair stay apart.
_CLEAR_MIXING = 0.35
# Groups with this share of their pairs linked need no other evidence: small cliques cannot offer much.
_CLIQUE_DENSITY = 0.75
# A pair picked from many must show up to this much more evidence, the full amount from this pull on.
_SELECTION_MARGIN, _FULL_MARGIN_PULL = 0.7, 0.25


class Rule(NamedTuple):
    """When two linked groups join. Their pull is the weight between them over what chance would put there."""

    least_pull: float = 0.0
    # Groups that are still growing look weak beside each other, so only grown ones must prove that they differ.
    are_grown: bool = False
    # Scales the evidence that it takes to stay apart. At infinity, all join.
    doubt: float = 1.0


class Joins(NamedTuple):
    """In the order in which they were made. No host is a guest in the same round."""

    guests: np.ndarray
    hosts: np.ndarray
    closeness: np.ndarray  # weight between the two over the product of their volumes

    def labels(self, count: int) -> np.ndarray:
        labels = np.arange(count, dtype=np.int32)
        labels[self.guests] = self.hosts
        return labels


def join_round(level: Level, rule: Rule) -> Joins:
    """No joins come back only if no two groups belong together."""
    linked = np.flatnonzero(np.diff(level.indptr))
    _, closest = _choose_hosts(level, rule, linked, np.full(len(level.tallies), np.inf))
    queue = linked[np.argsort(-closest[linked], kind="stable")[: np.count_nonzero(closest)]]
    hosts, closeness = _choose_hosts(level, rule, queue, closest / _REACH)
    guests = queue[hosts[queue] != queue]
    return Joins(guests, hosts[guests], closeness[guests])


@kernel
def _choose_hosts(level: Level, rule: Rule, queue: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node in turn finds its closest partner, and joins it if that is as close as `least` asks for both.

    A host keeps its own label, and its tally takes in its guests'.
    """
    count = len(level.tallies)
    groups, hosts, closeness = level.tallies.copy(), np.empty(count, np.int32), np.zeros(count)
    for node in range(count):
        hosts[node] = node
    links, linked = np.zeros(count), np.empty(count + 1, np.int32)
    for node in queue:
        if groups[node, SIZE] > level.tallies[node, SIZE]:
            continue
        best, best_link = -1, 0.0
        for group in linked[: gather_links(level, node, hosts, links, linked, 0)]:
            close = links[group] / (groups[group, VOLUME] * groups[node, VOLUME])
            if close > closeness[node] and _belong_together(groups, node, group, links[group], rule):
                best, best_link, closeness[node] = group, links[group], close
            links[group] = 0.0
        if best >= 0 and closeness[node] >= max(least[node], least[best]):
            add(groups, best, groups[node, SIZE], groups[node, VOLUME], groups[node, INNER_VOLUME] + 2 * best_link)
            hosts[node] = best
    return hosts, closeness


@inlined
def _belong_together(groups: np.ndarray, first: int, second: int, link: float, rule: Rule) -> bool:
    """Weighs a pair twice: within its connected part, and on its own, where the rest of the graph has no say."""
    size, volume, inner = groups[first, SIZE], groups[first, VOLUME], groups[first, INNER_VOLUME]
    other_size, other_inner = groups[second, SIZE], groups[second, INNER_VOLUME]
    pull = link * groups[first, PART_VOLUME] / (volume * groups[second, VOLUME])
    if pull < rule.least_pull or groups[first, FENCE] != groups[second, FENCE]:
        return False
    if rule.doubt == np.inf:
        return True
    if link < _THREAD / rule.doubt * min(inner, other_inner):
        return False
    pair_volume = inner + other_inner + 2 * link
    is_clear = link * pair_volume * rule.doubt < _CLEAR_MIXING * (inner + link) * (other_inner + link)
    if is_clear and _is_clique(size, inner) and _is_clique(other_size, other_inner):
        return False
    first_worth, second_worth = worth(groups, first, 0.0, 0.0, 0.0), worth(groups, second, 0.0, 0.0, 0.0)
    if max(first_worth, second_worth) <= 0:
        return True

    part_size, pair_size = groups[first, PART_SIZE], size + other_size
    saved = saving(inner + link, inner, pair_volume) + saving(other_inner + link, other_inner, pair_volume)
    cost = listing(size, pair_size, part_size) + listing(other_size, pair_size, part_size)
    margin = 1 + _SELECTION_MARGIN * min(1.0, pull / _FULL_MARGIN_PULL) * (1 - pair_size / part_size)
    differ = saved > rule.doubt * margin * cost
    gain = worth(groups, second, size, volume, inner + 2 * link) - first_worth - second_worth
    if gain < (1 - rule.doubt) * cost:
        return rule.are_grown and not differ
    return not (differ and is_clear and min(first_worth, second_worth) > 0)


@inlined
def _is_clique(size: float, inner_volume: float) -> bool:
    return size >= 3 and inner_volume >= _CLIQUE_DENSITY * size * (size - 1)
