"""A cut sample that can be scaled, can lose pairs and vertices, and can share a rate with others."""

import numpy as np

from hcd.sketch.connectivity import strengthen
from hcd.sketch.packing import narrowed, widened
from hcd.sketch.pairs import Pairs, ends_of
from hcd.sketch.probes import tallies_of
from hcd.sketch.sample import CutSample
from hcd.sketch.sampling import VERTEX
from hcd.sketch.thinning import Looseness, resample, weigh
from hcd.sketch.timed.mending import mend


class ForgetfulSample(CutSample):
    # Under decay all bounds loosen, steadily and evenly. That does little harm, and a scan helps only briefly.
    _LOOSENESS = Looseness(most_inflation=5, most_variance=1.25, least_rate=5)

    @property
    def degrees(self) -> np.ndarray:
        return self._sampler.vertices["degree"][: self.vertices]

    def scale(self, factor: float) -> None:
        """Multiply every weight, and all that was learned from them, by a power of two."""
        pairs, strengths = self._table.first(self.stored), self._sampler.links["strength"]
        for exact in (pairs.weights, self.degrees, self._sampler.tallies, self._sampler.ledger["total_weight"]):
            exact *= factor
        if not self.exact:
            for narrow in (pairs.unseen, strengths):
                narrow[:] = narrowed(widened(narrow) * factor)
            self._anchor()

    def remove(self, kept_vertices: np.ndarray, least_weight: float) -> None:
        """Drop lighter pairs and those of other vertices. The mask may be longer than this sample's vertices."""
        kept_vertices, pairs = kept_vertices[: self.vertices], self._table.first(self.stored)
        kept = pairs.weights >= least_weight
        if not kept_vertices.all():
            for ends in ends_of(pairs.keys):
                kept &= kept_vertices[ends]
        if not kept.all() or self.degrees[~kept_vertices].any():
            self._drop(pairs, kept)
        if not kept_vertices.all():
            self._renumber(kept_vertices)
        if not self.stored:
            self._ledger["shrinks"] = self._ledger["total_weight"] = self.degrees[:] = self._sampler.tallies[:] = 0
            self._sampler.links[:] = self._sampler.vertices["anchor"] = self._ledger["rate"] = 0
        if not self.exact:
            self._anchor()
        while self.stored > self.budget:
            self._shrink()
        if self._table.capacity > min(4 * self.stored, 2 * self.budget) + 1024:
            self.trim()

    def reopen(self) -> None:
        """Let every arrival in again, if the rate that was set for a larger graph now leaves much room empty."""
        if self.stored < self.budget // 2:
            self._ledger["rate"] = 0

    def trim(self) -> None:
        """Give up the index and the spare room."""
        if self._table.capacity > self.stored:
            self._table.resize(self.stored, self.stored)

    def rescan(self) -> None:
        strengthen(
            self._sampler.links[: self.vertices], self._table.first(self.stored), self._chance()[0] % self.vertices
        )
        self._anchor()

    def weigh(self, most_degrees: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """Importances, as if no vertex had more than its `most_degrees`, which only raises them.

        From now on bounds are capped at the mean of those. Else a pair of hubs would be noisy in every slice.
        """
        self._ledger["most_bound"] = most_degrees.sum() / np.count_nonzero(most_degrees)
        vertices = self._sampler.vertices[: self.vertices].view(np.uint8).copy().view(VERTEX)  # faster than by field
        vertices["degree"] = np.minimum(vertices["degree"], most_degrees[: self.vertices])
        return weigh(self._sampler._replace(vertices=vertices), self._table.first(self.stored), bins)

    def thin(self, importances: np.ndarray, rate: float) -> None:
        self._table.drop_index()
        stream = self._chance()[1]
        self._ledger["shrinks"] += 1
        self._ledger["rate"] = rate
        resample(self._sampler, self._table.first(self.stored), importances, stream)

    def _calibrated(self, pairs: Pairs, degrees: np.ndarray) -> np.ndarray:
        weights = super()._calibrated(pairs, degrees)
        mend(pairs._replace(weights=weights), degrees)
        return weights

    def _drop(self, pairs: Pairs, kept: np.ndarray) -> None:
        """Exact sums lose what the pairs weighed, or calibration would invent it again. Old bounds no longer hold."""
        keys, weights = pairs.keys[~kept], pairs.weights[~kept]
        lost = sum(np.bincount(ends, weights, self.vertices) for ends in ends_of(keys))
        self.degrees[:] = np.maximum(self.degrees - lost, 0)
        self._sampler.tallies[:] -= tallies_of(self._sampler.vertices["sides"].copy(), keys, weights)
        self._sampler.links[:] = 0
        self._table.drop_index()
        self._ledger["stored"] = len(kept) - len(keys)
        for column in pairs:
            column[: self.stored] = column[kept]
        self._ledger["total_weight"] = (
            pairs.weights[: self.stored].sum() if self.exact else max(self.total_weight - weights.sum(), 0)
        )

    def _renumber(self, kept: np.ndarray) -> None:
        numbers = np.cumsum(kept, dtype=np.int32) - 1
        self._table.drop_index()
        for ends in ends_of(self._table.first(self.stored).keys):
            ends[:] = numbers[ends]
        vertices, links = self._sampler.vertices[: len(kept)][kept], self._sampler.links[: len(kept)][kept]
        links["parent"] = np.where(links["strength"] > 0, numbers[links["parent"]], 0)
        self._sampler = self._sampler._replace(vertices=vertices, links=links)
        self._ledger["vertices"] = len(vertices)
