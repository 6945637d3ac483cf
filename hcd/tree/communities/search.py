"""Grow small groups into communities, by joining groups and moving vertices in turn."""

import numpy as np

from hcd.kernels.jit import kernel
from hcd.tree.communities.evidence import FENCE
from hcd.tree.communities.joins import Rule, join_round
from hcd.tree.communities.levels import Level, compact, connected_parts, contract, overlay
from hcd.tree.communities.moves import move_vertices

# Asking for a strong pull at first lets small groups form before a large one can soak up their members.
_STAGES = (Rule(least_pull=5.0), Rule(least_pull=2.5), Rule(), Rule(are_grown=True))
# It takes this much more evidence to part a known community, and this much less to keep two apart.
_LOYALTY = 1.3
# Moving vertices takes most of the time. More sweeps, or sweeps after fewer joins, found nothing better.
_SWEEPS = 2
_SHRINK = 3


def search(vertices: Level, seeds: np.ndarray, before: np.ndarray | None) -> np.ndarray:
    """Labels from 0 on for connected communities, grown from the groups of `seeds`.

    With the labels of an earlier version, -1 for a new vertex, the search first stays within each of those, where it
    finds what has split off. Only then may vertices move and groups join across them.
    """
    if before is None:
        return _grow(vertices, connected_parts(vertices, seeds), doubt=1.0)
    fences = before.copy()
    _adopt_newcomers(vertices, fences)
    labels = _grow(fenced(vertices, fences), overlay(vertices, fences, seeds), doubt=_LOYALTY)
    return _grow(vertices, labels, doubt=1 / _LOYALTY)


def fenced(level: Level, fences: np.ndarray | int) -> Level:
    tallies = level.tallies.copy()
    tallies[:, FENCE] = fences
    return level._replace(tallies=tallies)


def _grow(vertices: Level, labels: np.ndarray, doubt: float) -> np.ndarray:
    """Vertices move each time that the groups have shrunk to a third in number, and at the end of a stage."""
    labels, groups = _settle(vertices, labels, contract(vertices, labels), _STAGES[0])
    for stage in _STAGES:
        rule = stage._replace(doubt=doubt)
        # Moves can break off groups that must join again, so the rounds are counted rather than trusted to end.
        for _ in range(len(labels).bit_length()):
            count = len(groups.tallies)
            goal = count - int(np.count_nonzero(np.diff(groups.indptr))) * (_SHRINK - 1) // _SHRINK
            labels, groups = _join(labels, groups, rule, goal)
            left = len(groups.tallies)
            if left < count or stage.are_grown:
                labels, groups = _settle(vertices, labels, groups, rule)
            if left > goal or left == count:
                break
    return _join(labels, groups, rule, goal=0)[0]


def _join(labels: np.ndarray, groups: Level, rule: Rule, goal: int) -> tuple[np.ndarray, Level]:
    """Until no more than `goal` groups are left, or no two belong together."""
    while len(groups.tallies) > goal and len((joins := join_round(groups, rule)).guests):
        joined = compact(joins.labels(len(groups.tallies)))
        labels, groups = joined[labels], contract(groups, joined)
    return labels, groups


def _settle(vertices: Level, labels: np.ndarray, groups: Level, rule: Rule) -> tuple[np.ndarray, Level]:
    move_vertices(vertices, labels, groups.tallies, rule.least_pull, 2 * _SWEEPS if rule.are_grown else _SWEEPS)
    labels = connected_parts(vertices, labels)
    return labels, contract(vertices, labels)


@kernel
def _adopt_newcomers(vertices: Level, labels: np.ndarray) -> None:
    """A new vertex takes the label of its heaviest neighbour that has one."""
    for node in range(len(labels)):
        if labels[node] < 0:
            heaviest = 0.0
            for entry in range(vertices.indptr[node], vertices.indptr[node + 1]):
                if labels[vertices.indices[entry]] >= 0 and vertices.weights[entry] > heaviest:
                    labels[node], heaviest = labels[vertices.indices[entry]], vertices.weights[entry]
