"""Versions, and what changed between them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcd.errors import InputError, require_whole
from hcd.query.answers import Diff, Event, Move, Version, Versions
from hcd.query.changes import ChangeTables, changes_between
from hcd.query.comparison import Comparison
from hcd.query.indexed import IndexedTree, id_list, next_offset, stamp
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
    tables: ChangeTables | None


class HistoryQueries(IndexedTree):
    change_tables: ChangeTables | None  # as recorded when it was published; a first tree has none
    _last_compared: _Compared | None = None  # so that paging compares only once

    def diff(
        self,
        since: IndexedTree | None = None,
        *,
        level: int | None = None,
        community: int | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> Diff:
        """What changed at a level since the version before, or since another tree of the store.

        Splits, merges, births and deaths come in that order, the largest first. Vertices that moved come before those
        added and removed, the heaviest first. With a `community`, the level is its own, and only what concerns it is
        listed.
        """
        version, tables = self._compared(since)
        if community is not None:
            community = min(require_whole("community", community), 2**62)
        level = self.checked_level(level) if community is None else self._level_of(community, tables, level)
        if tables is None:
            following = next_offset(0, offset, limit)
            return Diff(*self._stamp(), version, level, None, Changes(), 0, 0, offset, following, [], [])
        events, moves = changes = tables.at(level)
        if community is not None:
            events, moves = _concerning(community, events, moves)
        following = next_offset(max(events.num_rows, moves.num_rows), offset, limit)
        totals = events.num_rows, moves.num_rows
        events, moves = (table[offset : offset + limit] for table in (events, moves))
        columns = id_list(moves["id"]), moves["before"].to_pylist(), moves["after"].to_pylist()
        listed = [Event(**row) for row in events.to_pylist()], [Move(*row) for row in zip(*columns, strict=True)]
        compared = version, level, None if level is None else tables.since_levels[level]
        return Diff(*self._stamp(), *compared, changes.counts(len(self)), *totals, offset, following, *listed)

    def _level_of(self, community: int, tables: ChangeTables | None, asked: int | None) -> int | None:
        """Its level now, or that at which it died, which is None if the whole level is gone."""
        level: int | None = self.checked_level(asked)
        if (row := self._index.row(community)) is not None:
            level = self._index.level.item(row)
        elif tables is not None:
            events = tables.level_events
            level = next(iter(events["level"].filter(events["community"].to_numpy() == community).to_pylist()), level)
        if asked not in (None, level):
            raise InputError(f"community {community} is not of level {asked}. Its id is enough: leave out the level")
        return level

    def _compared(self, since: IndexedTree | None) -> _Compared:
        previous = self.manifest.facts.previous
        if since is not None and not isinstance(since, IndexedTree):
            raise InputError(f"since must be a tree from hcd.load, not {since!r}")
        if since is None or since.version == previous:
            return _Compared(previous, self.change_tables)
        compared = self._last_compared
        if compared is None or compared.since != since.version:
            compared = self._last_compared = _Compared(since.version, changes_between(Comparison(since, self)))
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
