"""The tightest groups in a range of sizes."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from hcd.errors import InputError, require_whole
from hcd.query.answers import Tightest, TightGroup
from hcd.query.groups import FIGURES, within
from hcd.query.indexed import LABEL_MEMBERS, IndexedTree, density

Ranking = Literal["both", "density", "conductance"]

_KINDS = ("community", "core", "cluster")  # of equal groups, the one with the most lasting name is shown
_LISTED_MEMBERS = 1000
_CHUNK = 1024

Columns = dict[str, np.ndarray]


class TightQueries(IndexedTree):
    def tightest(
        self, min_size: int = 5, max_size: int | None = 100, *, by: Ranking = "both", limit: int = 20
    ) -> Tightest:
        """The best groups that share no vertex, among communities, their dense cores and the tree's clusters.

        Communities and cores are whole even where balance made the tree split them. `by` ranks by the highest
        density, the lowest conductance, or both: density × (1 − conductance).
        """
        if by not in get_args(Ranking):
            raise InputError(f"by must be one of {', '.join(get_args(Ranking))}, not {by!r}")
        require_whole("limit", limit, 1)
        candidates = self._candidates(min_size, max_size)
        dense, conductance = candidates["density"], candidates["conductance"]
        keys = {
            "both": (-dense * (1 - conductance),),
            "density": (conductance, -dense),
            "conductance": (-dense, conductance),
        }[by]
        groups = []
        # Sums over the same edges in another order differ in their last digits, and should tie.
        for index, ranks in self._disjoint(candidates, np.lexsort([_rounded(key) for key in keys])):
            row = {name: column.item(index) for name, column in candidates.items()}
            kind, members = _KINDS[row["kind"]], self._ids_of(self._heaviest(ranks, _LISTED_MEMBERS))
            groups.append(
                TightGroup(
                    **{name: row[name] for name in FIGURES},
                    label=members[:LABEL_MEMBERS],
                    kind=kind,  # type: ignore[arg-type]
                    community=None if row["community"] < 0 else row["community"],
                    node=row["row"] if kind == "cluster" else None,
                    members=members,
                )
            )
            if len(groups) == limit:
                break
        return Tightest(*self._stamp(), groups)

    def _candidates(self, min_size: int, max_size: int | None) -> Columns:
        names = ("size", "inside", "leaving", "conductance", "community", "heaviest")
        sources = [{name: t[name].to_numpy() for name in names} for t in (self.community_table, self.core_table)]
        sources.append({name: getattr(self.nodes, name) for name in names})
        usable = [within(source["size"], min_size, max_size) & (source["inside"] > 0) for source in sources]
        # Two parts with no edge between them are not one group.
        usable[-1] &= (self.nodes.cut > 0) & ~self._is_trimmed_core(usable[1])
        rows = [np.flatnonzero(mask) for mask in usable]
        columns = {name: np.concatenate([s[name][r] for s, r in zip(sources, rows, strict=True)]) for name in names}
        return columns | {
            "density": density(columns["inside"], columns["size"]),
            "kind": np.repeat(np.arange(len(rows)), [len(each) for each in rows]),
            "row": np.concatenate(rows),
        }

    def _is_trimmed_core(self, cores: np.ndarray) -> np.ndarray:
        """By node: whether it is most of one of these cores. It can be denser by chance, and would hide the rest."""
        table, core_size = self.core_table.filter(cores), np.zeros(len(self), np.int32)
        sizes = table["size"].to_numpy()
        core_size[table["members"].combine_chunks().flatten().to_numpy()] = np.repeat(sizes, sizes)
        around = core_size[self.nodes.heaviest]
        return (around // 2 < self.nodes.size) & (self.nodes.size < around)

    def _disjoint(self, candidates: Columns, best_first: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each candidate that shares no vertex with one before it, and its members' ranks."""
        taken = np.zeros(len(self), bool)  # by rank
        for first in range(0, len(best_first), _CHUNK):
            chunk = best_first[first : first + _CHUNK]
            for index in chunk[~taken[self._ranks_of(candidates["heaviest"][chunk])]].tolist():
                kind, row = _KINDS[candidates["kind"][index]], int(candidates["row"][index])
                if kind == "cluster":
                    ranks = self._node_ranks(row)
                elif kind == "core":
                    ranks = self._ranks_of(self.core_table["members"][row].values.to_numpy())
                else:
                    ranks = self._community_ranks(int(candidates["community"][index]))
                if not taken[ranks].any():
                    taken[ranks] = True
                    yield index, ranks

    def _ranks_of(self, leaves: np.ndarray) -> np.ndarray:
        return self._rank_at[self.nodes.start[leaves]]


def _rounded(values: np.ndarray) -> np.ndarray:
    mantissa, exponent = np.frexp(values)
    return np.ldexp(mantissa.round(9), exponent)
