"""Versions, and what changed between them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcd.errors import InputError, require_whole
from hcd.query.answers import Diff, Event, Move, Version, Versions
from hcd.query.indexed import IndexedTree, id_list, next_offset, stamp
from hcd.query.lasting import Comparison
from hcd.store.manifests import Changes, TreeVersion

_LISTED_FACTS = (
    "previous",
    "edges",
    "vertices",
    "communities",
    "total_weight",
    "cost",
    "depth",
    "cut_error",
    "changes",
)


class _Compared(NamedTuple):
    since: int | None
    changes: Changes | None
    tables: Mapping[str, pa.Table]


class HistoryQueries(IndexedTree):
    change_tables: Mapping[str, pa.Table]  # as recorded when it was published; a first tree has none
    _last_compared: _Compared | None = None  # so that paging compares only once

    def diff(
        self, since: IndexedTree | None = None, *, community: int | None = None, offset: int = 0, limit: int = 100
    ) -> Diff:
        """What changed since the version before, or since another tree of the store.

        Splits, merges, births and deaths come in that order, the largest first. Vertices that moved come before those
        added and removed, the heaviest first. With a `community`, only what concerns it is listed.
        """
        version, changes, tables = self._compared(since)
        events, moves = (tables.get(name, pa.table({})) for name in ("events", "moves"))
        if community is not None and tables:
            events, moves = _concerning(min(require_whole("community", community), 2**62), events, moves)
        following = next_offset(max(events.num_rows, moves.num_rows), offset, limit)
        totals = events.num_rows, moves.num_rows
        events, moves = (table[offset : offset + limit] for table in (events, moves))
        columns = (id_list(moves["id"]), moves["before"].to_pylist(), moves["after"].to_pylist()) if tables else ()
        listed = [Event(**row) for row in events.to_pylist()], [Move(*row) for row in zip(*columns, strict=True)]
        return Diff(*self._stamp(), version, changes or Changes(), *totals, offset, following, *listed)

    def _compared(self, since: IndexedTree | None) -> _Compared:
        facts = self.manifest.facts
        if since is not None and not isinstance(since, IndexedTree):
            raise InputError(f"since must be a tree from hcd.load, not {since!r}")
        if since is None or since.version == facts.previous:
            return _Compared(facts.previous, facts.changes, self.change_tables)
        compared = self._last_compared
        if compared is None or compared.since != since.version:
            compared = self._last_compared = _Compared(since.version, *Comparison(since, self).changes())
        return compared


def _concerning(community: int, events: pa.Table, moves: pa.Table) -> tuple[pa.Table, pa.Table]:
    import pyarrow.compute as pc

    parts = events["parts"].combine_chunks()
    named = np.array(events["community"].to_numpy() == community)
    named[pc.list_parent_indices(parts).to_numpy()[parts.flatten().to_numpy() == community]] = True
    before, after = (pc.equal(moves[name], community) for name in ("before", "after"))
    return events.filter(named), moves.filter(pc.or_kleene(before, after))


def versions(manifests: Iterable[TreeVersion]) -> Versions:
    return Versions(
        [Version(*stamp(each), *(getattr(each.facts, name) for name in _LISTED_FACTS)) for each in manifests]
    )
