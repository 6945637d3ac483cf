"""The tightest groups in a range of sizes."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Literal, get_args

import numpy as np

from hcd.errors import InputError, require_whole
from hcd.query.answers import Tightest, TightGroup
from hcd.query.groups import FIGURES, within
from hcd.query.indexed import LABEL_MEMBERS, IndexedTree
from hcd.query.kinds import is_of_kind
from hcd.query.level_index import count_in_ranges

Ranking = Literal["both", "density", "conductance"]

_LISTED_MEMBERS = 1000
_CHUNK = 1024


class TightQueries(IndexedTree):
    """Candidates are numbered as the rows of the level table, followed by those of the core table."""

    def tightest(
        self,
        min_size: int = 5,
        max_size: int | None = 100,
        kind: str | None = None,
        *,
        by: Ranking = "both",
        limit: int = 20,
    ) -> Tightest:
        """The best connected groups that share no vertex, among the cores and the communities of all levels.

        With a `kind`, such as "account" for the id "account:7", the sizes count only such vertices. `by` ranks by the
        highest density, the lowest conductance, or both: the highest tightness.
        """
        if by not in get_args(Ranking):
            raise InputError(f"by must be one of {', '.join(get_args(Ranking))}, not {by!r}")
        most = min(require_whole("limit", limit, 1), len(self))
        counted = self._column("size") if kind is None else self._count(is_of_kind(self.arrow_ids, kind))
        best_first = self._ranking(by)
        chosen = islice(self._disjoint(best_first[within(counted, min_size, max_size)[best_first]]), most)
        return Tightest(*self._stamp(), kind, [self._tight_group(each, counted.item(each)) for each in chosen])

    def _column(self, name: str) -> np.ndarray:
        return np.concatenate([table[name].to_numpy() for table in (self.level_table, self.core_table)])

    def _leaves(self, candidate: int) -> np.ndarray:
        core = candidate - self.level_table.num_rows
        return self._index.members(candidate) if core < 0 else self._core_leaves(core)

    def _count(self, is_counted: np.ndarray) -> np.ndarray:
        """By candidate, how many of these leaves it has."""
        index, cores, size = (
            self._index,
            self.core_table["members"].combine_chunks(),
            self.core_table["size"].to_numpy(),
        )
        stop = size.cumsum()
        of_communities = count_in_ranges(is_counted[index.leaves], index.start, index.stop)
        return np.append(of_communities, count_in_ranges(is_counted[cores.flatten().to_numpy()], stop - size, stop))

    @cached_property
    def _rankings(self) -> dict[str, np.ndarray]:
        return {}

    def _ranking(self, by: Ranking) -> np.ndarray:
        """The candidates that have an edge, the best first."""
        if by not in self._rankings:
            dense, conductance = self._column("density"), self._column("conductance")
            keys = {
                "both": (-self._column("tightness"),),
                "density": (conductance, -dense),
                "conductance": (-dense, conductance),
            }[by]
            # Sums over the same edges in another order differ in their last digits, and should tie.
            order = np.lexsort([_rounded(key) for key in keys]).astype(np.int32)
            self._rankings[by] = order[dense[order] > 0]
        return self._rankings[by]

    def _disjoint(self, best_first: np.ndarray) -> Iterator[int]:
        """Each candidate that shares no vertex with one given before it."""
        taken, heaviest = np.zeros(len(self), bool), self._column("heaviest")
        for first in range(0, len(best_first), _CHUNK):
            chunk = best_first[first : first + _CHUNK]
            for candidate in chunk[~taken[heaviest[chunk]]].tolist():
                if not taken[leaves := self._leaves(candidate)].any():
                    taken[leaves] = True
                    yield candidate

    def _tight_group(self, candidate: int, counted: int) -> TightGroup:
        leaves = self._leaves(candidate)
        row = self._community_row(leaves)
        core = candidate - self.level_table.num_rows if row is None else None
        (figures,) = (self.core_table.slice(core, 1) if row is None else self.level_table.slice(row, 1)).to_pylist()
        members = self._ids_of(self._heaviest(self._rank_of[leaves], _LISTED_MEMBERS))
        return TightGroup(
            **{name: figures[name] for name in (*FIGURES, "community")},
            label=members[:LABEL_MEMBERS],
            kind="community" if core is None else "core",
            level=figures.get("level", self.default_level),
            core=core,
            counted=counted,
            members=members,
            truncated=len(members) < len(leaves),
        )

    def _community_row(self, leaves: np.ndarray) -> int | None:
        """The community with just these members, if any: its id lasts. The default level's comes before others."""
        levels = self.contents.levels
        for labels in (levels[self.default_level], *levels):
            row = self._row(community := labels.item(leaves[0]))
            if self._index.size[row] == len(leaves) and (labels[leaves] == community).all():
                return row
        return None


def _rounded(values: np.ndarray) -> np.ndarray:
    mantissa, exponent = np.frexp(values)
    return np.ldexp(mantissa.round(9), exponent)
