"""The top of the tree, where most of the cost is: several cuts compete for each node, on all threads."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hcd.kernels.graph import Graph
from hcd.tree.builder.bisect import Search, bisect
from hcd.tree.builder.efforts import Effort
from hcd.tree.builder.exact import least_side
from hcd.tree.builder.part import Part, copy_part, split, subpart, whole_part
from hcd.tree.builder.refine import measure, new_scratch, refine, score
from hcd.tree.builder.schedule import Job, run
from hcd.tree.builder.starts import inherit, smooth
from hcd.tree.builder.subtree import Rules, build_subtree

EXACT_LEAVES = 16


class Cut(NamedTuple):
    score: float
    side: np.ndarray


def build(
    graph: Graph, paths: np.ndarray, balance: float, effort: Effort, seed: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The vertex at each leaf position, and the depth of the node that parts each position from the next."""
    n = len(paths)
    builder = _Builder(effort, balance, seed, np.empty(n, np.int32), np.empty(max(n - 1, 0), np.int32))
    if n:
        run(builder.node(whole_part(graph, paths), 0, 0), threads)
    return builder.order, builder.split_depth


@dataclass
class _Builder:
    effort: Effort
    balance: float
    seed: int
    order: np.ndarray
    split_depth: np.ndarray

    def node(self, part: Part, start: int, depth: int) -> Job:
        size, effort = len(part.vertices), self.effort
        share = size / len(self.order)
        seed = hash((self.seed, start, size))
        if share < effort.share or size <= EXACT_LEAVES or not part.level.degrees.any():
            yield [partial(self.finish, part, start, depth, seed)]
            return
        least = least_side(size, max(self.balance, 1 / 32))
        cut = yield from self.choose(part, least, share, seed)
        (left,) = yield [partial(split, part, cut.side, np.empty(size, np.uint32))]
        self.split_depth[start + left - 1] = depth
        yield [
            self.node(subpart(part, 0, left), start, depth + 1),
            self.node(subpart(part, left, size), start + left, depth + 1),
        ]

    def choose(self, part: Part, least: int, share: float, seed: int) -> Job:
        effort = self.effort
        attempts = max(1, round(effort.attempts * share**effort.decay))
        steps = [partial(_multilevel, part, least, effort.large, hash((seed, attempt))) for attempt in range(attempts)]
        if part.paths.any():
            old, new = yield [partial(_inherited, part, least, effort.large), steps[0]]
            if old is not None and old.score * 0.95 <= new.score:
                return old
            part.paths[:] = 0
        if effort.dense:
            steps.append(partial(_densest, part, least, effort.large))
        cuts = sorted((yield steps), key=lambda cut: cut.score)
        best = cuts[0]
        for cycle in range(effort.cycles):
            other = cuts[(1 + cycle) % len(cuts)]
            (new,) = yield [partial(_combined, part, least, effort.large, hash((seed, -2 - cycle)), best, other)]
            best = new if new.score < best.score else best
        return best

    def finish(self, part: Part, start: int, depth: int, seed: int) -> None:
        stop = start + len(part.vertices)
        exact = EXACT_LEAVES if len(self.order) <= EXACT_LEAVES else self.effort.exact
        balance = self.balance if len(self.order) <= EXACT_LEAVES else max(self.balance, 1 / 32)
        rules = Rules(balance, exact, self.effort.small)
        build_subtree(copy_part(part), rules, depth, seed, self.order[start:stop], self.split_depth[start : stop - 1])


def _multilevel(part: Part, least: int, search: Search, seed: int) -> Cut:
    side = np.empty(len(part.vertices), np.uint8)
    return Cut(bisect(part.level, side, new_scratch(len(side)), least, search, seed, False), side)


def _combined(part: Part, least: int, search: Search, seed: int, best: Cut, other: Cut) -> Cut:
    side = best.side + 2 * other.side
    return Cut(bisect(part.level, side, new_scratch(len(side)), least, search, seed, True), side)


def _refined(part: Part, side: np.ndarray, least: int, search: Search) -> Cut:
    search = search._replace(coarsest=len(side))
    return Cut(bisect(part.level, side, new_scratch(len(side)), least, search, 0, True), side)


def _inherited(part: Part, least: int, search: Search) -> Cut | None:
    side = np.empty(len(part.vertices), np.uint8)
    return _refined(part, side, least, search) if inherit(part, side, least) >= 0 else None


def _densest(part: Part, least: int, search: Search) -> Cut:
    once, twice = np.empty((2, len(part.vertices)))
    smooth(part.level, part.level.degrees, once)
    smooth(part.level, once, twice)
    side = np.zeros(len(once), np.uint8)
    side[np.argpartition(-twice, least)[:least]] = 1
    return _refined(part, side, least, search)
