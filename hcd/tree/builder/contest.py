"""Choosing the split of one large node: which cuts compete, and when the previous tree's split stands."""

from functools import partial

import numpy as np

from hcd.tree.builder.cuts import Cut, Cutter, best_of
from hcd.tree.builder.efforts import Effort
from hcd.tree.builder.part import LIGHTEST, Part
from hcd.tree.builder.schedule import Job
from hcd.tree.builder.starts import inherit

_MAY_HAVE_CORE = 0.01  # in a node less tangled than this, the densest third never wins
_WORTH_CROSSING = 0.002  # below this, a flow has already found what crossing would
_WORTH_FLOW = 0.1  # the stake from which an inherited split gets a flow too
_TRANSFORMED = 0.7  # a split whose score refinement lowers to this share no longer fits the graph
_INVADED = 0.15  # nor does one with this share of vertices from elsewhere
_BEATEN = 0.92  # a rival overturns an inherited split with this share of its score
_CHANCE = 0.1  # of a challenge to a split that seems to fit, at the highest stake: this is what stops drift
_POLISH_GIVES = 0.3  # the share of its score, times its tangle, that a split may give up for gains further down


class Contest:
    """`stake` is what work on this node is worth, from 0 to the root's 1."""

    def __init__(self, part: Part, least: int, stake: float, effort: Effort, seed: int) -> None:
        self._part, self._stake, self._effort, self._seed = part, stake, effort, seed
        self._cutter = Cutter(part.level, least, effort.large)
        # About the cut weight that a score of 1 stands for.
        self.scale = max(len(part.vertices) * float(part.level.degrees.sum()) / 2, LIGHTEST)

    def afresh(self, *entrants: Cut) -> Job:
        """Returns the best of `entrants` and of the cuts that it finds."""
        effort, worth = self._effort, self._stake**0.5
        attempts = max(1, round(effort.attempts * worth))
        cuts = [*entrants, *(yield [partial(self._attempt, effort.branches, turn) for turn in range(attempts)])]
        best = best_of(*cuts)
        if best.tangle > _MAY_HAVE_CORE:
            cuts += yield [partial(self._cutter.densest, best)]
        cuts.sort(key=lambda cut: cut.score)
        best = cuts[0]
        for cycle in range(round(effort.cycles * worth) if best.tangle > _WORTH_CROSSING else 0):
            other, seed = cuts[(1 + cycle) % len(cuts)], hash((self._seed, 0, cycle))
            best = best_of(best, *(yield [partial(self._cutter.crossed, best, other, seed)]))
        return best

    def defended(self, trifle: float) -> Job:
        """Returns the previous tree's split, unless it has become clearly worse than a new one.

        No vertex moves to save less cut weight than `trifle`. If the split is overturned, so are all below it.
        """
        slight = trifle / self.scale
        drawn = self._stake == 1 or self._seed % 1000 < 1000 * _CHANCE * self._stake**0.5
        old, *rivals = yield [self._inherited, self._spot_check] if drawn else [self._inherited]
        if old is None:
            return (yield from self.afresh(*rivals))
        kept, best, strays = old
        invaded = strays > _INVADED * len(kept.side)
        if invaded or best.score < _TRANSFORMED * kept.score - slight:
            rivals += yield [partial(self._attempt, 1, -1)]
        # The scores of a tangled node lie close together, and each step between them is worth more.
        if rivals and best_of(*rivals).score < best.score * (0.96 if best.tangle > 0.1 else _BEATEN) - slight:
            best = yield from self.afresh(best, *rivals)
            if 0.2 < np.mean(best.side != kept.side) < 0.8:
                self._part.paths[:] = 0
        elif best.score >= kept.score * (1 - _POLISH_GIVES * kept.tangle) - slight:
            return kept
        return best._replace(side=1 - best.side) if np.mean(best.side != kept.side) > 0.5 else best

    def _attempt(self, branches: int, turn: int) -> Cut:
        return self._flowed(self._cutter.multilevel(branches, hash((self._seed, turn))))

    def _spot_check(self) -> Cut:
        """A hasty cut, good enough to expose a split that has become plainly wrong."""
        hasty = self._effort.large._replace(rounds=1, tries=4, passes=2)
        return self._cutter._replace(search=hasty).multilevel(1, self._seed)

    def _flowed(self, cut: Cut) -> Cut:
        return self._cutter.flowed(cut) if cut.tangle < self._effort.flow else cut

    def _inherited(self) -> tuple[Cut, Cut, int] | None:
        """The old split with only its balance restored, the same refined, and how many vertices it did not know."""
        side = np.empty(len(self._part.vertices), np.uint8)
        strays = inherit(self._part, side, self._cutter.least)
        if strays < 0:
            return None
        kept = self._cutter.rebalanced(side)
        refined = self._cutter.refined(side)
        return kept, self._flowed(refined) if self._stake > _WORTH_FLOW else refined, strays
