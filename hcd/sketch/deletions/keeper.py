"""Deletions: every pair exactly while that is smaller, and from then on a linear sketch."""

from typing import Any, Self

import numpy as np

from hcd.errors import InputError
from hcd.sketch.calibration import calibrated
from hcd.sketch.columns import Edges
from hcd.sketch.deletions.cells import LinearSketch
from hcd.sketch.deletions.changes import ROUNDING, Changes, changes_of
from hcd.sketch.deletions.exact import ExactPairs
from hcd.sketch.deletions.format_1 import upgraded
from hcd.sketch.deletions.items import Items
from hcd.sketch.deletions.peeling import directory_of
from hcd.sketch.deletions.recovery import recover
from hcd.sketch.keeper import CHUNK, Budget, Keeper
from hcd.sketch.memory import budget, items_per_vertex, table_width
from hcd.sketch.packing import narrowed
from hcd.sketch.pairs import MAX_PAIRS, Pairs, ends_of
from hcd.sketch.probes import tallies_of, worst_error
from hcd.sketch.sample import Estimate

_LEAST_ITEMS = 1024
_FULL_SHARE = 7 / 8  # a table that is fuller after tidying would be tidied too often
_ARRIVALS_A_VERTEX = 16  # between two tidyings of the linear sketch
_WIDEST_RANGE = 1e10  # of weights, beyond which the rounding of degrees could outweigh an edge


class DeletionKeeper(Keeper):
    """An arrival adds at most one row, so the table is tidied only after as many arrivals as there was room."""

    def clear(self) -> None:
        super().clear()
        self._form: ExactPairs | LinearSketch = ExactPairs()
        self._room = 0

    def add(self, edges: Edges) -> None:
        start = 0
        while start < edges.source.rows:
            if not self._room:
                self._tidy()
            count = min(self._room, edges.source.rows - start)
            for chunk in self._numbered(edges, start, start + count):
                self._add(changes_of(chunk.ends, chunk.weights), chunk.vertex_keys)
            start, self._room = start + count, self._room - count

    def merge(self, other: Self) -> None:
        ours, theirs = self._form, other._form
        if isinstance(ours, LinearSketch) and isinstance(theirs, LinearSketch):
            if ours.width != theirs.width:
                raise InputError("sketches with deletions can only be merged if they have the same edges_per_vertex")
            if ours.coded != theirs.coded:
                raise InputError(
                    "a dense sketch with deletions that hcd 0.1.0 began cannot be merged with another dense one: "
                    "give it the other's edges directly, in one process, or read the whole stream again"
                )
        numbers = self._adopt_vertices(other)
        if isinstance(theirs, ExactPairs):
            ends = np.ascontiguousarray(np.sort(numbers[theirs.pairs.ends])[:, ::-1])
            self._add(theirs.pairs._replace(ends=ends), self.ids.keys)
        else:
            self._linear(theirs.emptied()).merge(theirs, numbers, self.ids.count)
        self._tidy()

    def set_budget(self, budget: Budget) -> None:
        super().set_budget(budget)
        self._tidy()

    def estimate(self) -> Estimate:
        form = self._form
        if isinstance(form, LinearSketch):
            return self._estimate_from(form)
        real = form.pairs.weights > 0
        return self._estimate(_pairs_of(form.pairs.ends[real], form.pairs.weights[real]), 0.0, True, form.unmatched, 0)

    def stats(self) -> dict[str, Any]:
        form = self._form
        total = {"total_weight": max(float(form.total[0]), 0.0)}
        if isinstance(form, LinearSketch):  # it stores no pair, and only a snapshot can tell what is unmatched
            return total | {"stored_edges": 0, "budget": 0, "exact": False}
        sizes = {"stored_edges": form.rows, "budget": self._most_items()}
        return total | sizes | {"exact": True, "unmatched_deletions": form.unmatched}

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._form.nbytes

    def state(self) -> dict[str, Any]:
        return super().state() | self._form.state() | {"room": self._room}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if "totals" in state:
            self._form = upgraded(state, self.ids.keys)
        else:
            self._form = (LinearSketch if "cells" in state else ExactPairs).from_state(state)
        self._room = state["room"]

    def _most_items(self) -> int:
        most = budget(self.ids.count, items_per_vertex(self.budget.edges_per_vertex), self.budget.min_edges)
        return min(max(most, _LEAST_ITEMS), MAX_PAIRS)

    def _add(self, changes: Changes, vertex_keys: np.ndarray) -> None:
        if isinstance(self._form, ExactPairs):
            self._form.add(changes, self._most_items())
        else:
            self._form.add(changes, vertex_keys)

    def _tidy(self) -> None:
        self._keep_vertices(self._form.tidy(self.ids.count))
        form, most = self._form, self._most_items()
        if isinstance(form, ExactPairs) and form.rows <= _FULL_SHARE * most:
            self._room = min(most - form.rows, max(form.rows, CHUNK))
        else:
            self._linear(LinearSketch(table_width(self.budget.edges_per_vertex)))
            self._room = max(_ARRIVALS_A_VERTEX * self.ids.count, CHUNK)

    def _linear(self, empty: LinearSketch) -> LinearSketch:
        """The hand-over, if it is still to come."""
        if isinstance(self._form, ExactPairs):
            empty.add(self._form.pairs, self.ids.keys)
            self._form = empty
        return self._form

    def _estimate_from(self, sketch: LinearSketch) -> Estimate:
        directory = directory_of(self.ids.keys, sketch.sums.cells)
        items, chances, undecoded, complete = recover(sketch, directory)
        degrees, estimates, unknown = (
            sketch.sums.degrees[: sketch.vertices],
            items.weights / chances,
            np.isnan(items.weights),
        )
        if unknown.any():
            estimates[unknown], items.weights[unknown], complete = _shares(items, estimates, degrees), 0.0, False
            undecoded += int(np.sum(estimates[unknown] == 0))
        ends, estimates, seen = _netted(items.ends, estimates, items.weights)
        real, error = estimates > 0, 0.0
        pairs, unmatched = _pairs_of(ends[real], estimates[real], seen[real]), _pairs_of(ends[~real], -estimates[~real])
        if not complete and real.any() and sketch.heaviest < _WIDEST_RANGE * np.median(pairs.weights):
            # The exact sums include unmatched deletions, and the graph must not.
            degrees = degrees + _degrees(ends[~real], unmatched.weights, len(degrees))
            tallies = sketch.sums.tallies + tallies_of(directory.sides, unmatched.keys, unmatched.weights)
            least = _degrees(ends[real], seen[real], len(degrees))
            pairs = pairs._replace(weights=calibrated(pairs, np.maximum(degrees, least)))
            error = worst_error(tallies, directory.sides, pairs.keys, pairs.weights)
        return self._estimate(pairs, error, complete, len(unmatched.keys), undecoded)

    def _estimate(self, pairs: Pairs, error: float, exact: bool, unmatched: int, undecoded: int) -> Estimate:
        """On just the vertices that still have an edge."""
        low, high = ends_of(pairs.keys)
        present = np.zeros(self.ids.count, bool)
        present[low] = present[high] = True
        numbers = np.cumsum(present, dtype=np.int32) - 1
        vertices = np.flatnonzero(present)
        return Estimate(numbers[low], numbers[high], pairs.weights, error, exact, vertices, unmatched, undecoded)


def _pairs_of(ends: np.ndarray, weights: np.ndarray, seen: np.ndarray | None = None) -> Pairs:
    """Of distinct pairs, with the higher end first."""
    keys = ends[:, 1].astype(np.int64) << 32 | ends[:, 0]
    return Pairs(keys, weights, narrowed(weights - (weights if seen is None else seen)))


def _degrees(ends: np.ndarray, weights: np.ndarray, vertices: int) -> np.ndarray:
    return np.bincount(ends[:, 0], weights, vertices) + np.bincount(ends[:, 1], weights, vertices)


def _shares(items: Items, estimates: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """For each item whose weight could not be read, an even share of what its ends' degrees still lack."""
    unknown = np.isnan(estimates)
    missing = degrees - _degrees(items.ends[~unknown], estimates[~unknown], len(degrees))
    ends = items.ends[unknown]
    return np.asarray(np.maximum(missing[ends] / np.bincount(ends.reshape(-1))[ends], 0).min(axis=1))


def _netted(ends: np.ndarray, estimates: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cells of format 1 can hold several items of one pair."""
    keys, pair_of = np.unique(ends.min(axis=1).astype(np.int64) << 32 | ends.max(axis=1), return_inverse=True)
    net, gross, seen = (np.bincount(pair_of, values).astype(float) for values in (estimates, np.abs(estimates), seen))
    kept = np.abs(net) > ROUNDING / 8 * gross
    return keys[kept].view(np.int32).reshape(-1, 2), net[kept], np.clip(seen[kept], 0, np.abs(net[kept]))
