"""Deletions: every item exactly while that is smaller, and from then on a linear sketch."""

from typing import Any, Self

import numpy as np

from hcd.errors import InputError
from hcd.sketch.calibration import calibrated
from hcd.sketch.columns import Edges
from hcd.sketch.deletions.cells import LinearSketch
from hcd.sketch.deletions.exact import ExactItems
from hcd.sketch.deletions.items import Items, items_of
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
        self._form: ExactItems | LinearSketch = ExactItems()
        self._room = 0

    def add(self, edges: Edges) -> None:
        start = 0
        while start < edges.source.rows:
            if not self._room:
                self._tidy()
            count = min(self._room, edges.source.rows - start)
            for chunk in self._numbered(edges, start, start + count):
                self._add(items_of(chunk.ends, chunk.weights), chunk.vertex_keys)
            start, self._room = start + count, self._room - count

    def merge(self, other: Self) -> None:
        ours, theirs = self._form, other._form
        if isinstance(ours, LinearSketch) and isinstance(theirs, LinearSketch) and ours.width != theirs.width:
            raise InputError("sketches with deletions can only be merged if they have the same edges_per_vertex")
        numbers = self._adopt_vertices(other)
        if isinstance(theirs, ExactItems):
            self._add(theirs.items._replace(ends=numbers[theirs.items.ends]), self.ids.keys)
        else:
            self._linear(theirs.width).merge(theirs, numbers, self.ids.count)
        self._tidy()

    def set_budget(self, budget: Budget) -> None:
        super().set_budget(budget)
        self._tidy()

    def estimate(self) -> Estimate:
        form = self._form
        if isinstance(form, LinearSketch):
            return self._estimate_from(form)
        items = form.items.rows(form.items.copies > 0)
        return self._estimate(_pairs_of(items.ends, items.weights, items.weights), 0.0, True, form.unmatched, 0)

    def stats(self) -> dict[str, Any]:
        form = self._form
        total = {"total_weight": max(float(form.totals[:, 1].sum()), 0.0)}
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
        self._form = LinearSketch.from_state(state) if "cells" in state else ExactItems.from_state(state, self.ids.keys)
        self._room = state["room"]

    def _most_items(self) -> int:
        most = budget(self.ids.count, items_per_vertex(self.budget.edges_per_vertex), self.budget.min_edges)
        return min(max(most, _LEAST_ITEMS), MAX_PAIRS)

    def _add(self, items: Items, vertex_keys: np.ndarray) -> None:
        if isinstance(self._form, ExactItems):
            self._form.add(items, vertex_keys, self._most_items())
        else:
            self._form.add(items, vertex_keys)

    def _tidy(self) -> None:
        self._keep_vertices(self._form.tidy(self.ids.count))
        form, most = self._form, self._most_items()
        if isinstance(form, ExactItems) and form.rows <= _FULL_SHARE * most:
            self._room = min(most - form.rows, max(form.rows, CHUNK))
        else:
            self._linear(table_width(self.budget.edges_per_vertex))
            self._room = max(_ARRIVALS_A_VERTEX * self.ids.count, CHUNK)

    def _linear(self, width: int) -> LinearSketch:
        """The hand-over, if it is still to come."""
        if isinstance(self._form, ExactItems):
            linear = LinearSketch(width)
            linear.add(self._form.items, self.ids.keys)
            self._form = linear
        return self._form

    def _estimate_from(self, sketch: LinearSketch) -> Estimate:
        directory = directory_of(self.ids.keys)
        items, chances, undecoded, complete = recover(sketch, directory)
        real, estimates = items.copies > 0, items.weights / chances
        pairs, error = _pairs_of(items.ends[real], estimates[real], items.weights[real]), 0.0
        if not complete and real.any() and sketch.heaviest < _WIDEST_RANGE * np.median(pairs.weights):
            # The exact sums include unmatched deletions, and the graph must not.
            unmatched = _pairs_of(items.ends[~real], -estimates[~real], -estimates[~real])
            degrees = sketch.sums.degrees[: sketch.vertices] + sum(
                np.bincount(ends, unmatched.weights, sketch.vertices) for ends in ends_of(unmatched.keys)
            )
            tallies = sketch.sums.tallies + tallies_of(directory.sides, unmatched.keys, unmatched.weights)
            seen = sum(np.bincount(ends, items.weights[real], sketch.vertices) for ends in items.ends[real].T)
            pairs = pairs._replace(weights=calibrated(pairs, np.maximum(degrees, seen)))
            error = worst_error(tallies, directory.sides, pairs.keys, pairs.weights)
        return self._estimate(pairs, error, complete, -int(items.copies[~real].sum()), undecoded)

    def _estimate(self, pairs: Pairs, error: float, exact: bool, unmatched: int, undecoded: int) -> Estimate:
        """On just the vertices that still have an edge."""
        low, high = ends_of(pairs.keys)
        present = np.zeros(self.ids.count, bool)
        present[low] = present[high] = True
        numbers = np.cumsum(present, dtype=np.int32) - 1
        vertices = np.flatnonzero(present)
        return Estimate(numbers[low], numbers[high], pairs.weights, error, exact, vertices, unmatched, undecoded)


def _pairs_of(ends: np.ndarray, weights: np.ndarray, seen: np.ndarray) -> Pairs:
    """Items of one pair add up."""
    low, high = np.minimum(ends[:, 0], ends[:, 1]), np.maximum(ends[:, 0], ends[:, 1])
    keys, pair_of = np.unique(low.astype(np.int64) << 32 | high, return_inverse=True)
    totals, unseen = (np.bincount(pair_of, values).astype(float, copy=False) for values in (weights, weights - seen))
    return Pairs(keys, totals, narrowed(unseen))
