"""Makes room, by sampling the stored pairs at a lower rate."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.intrinsics import prefetch
from hcd.kernels.jit import borrowing
from hcd.kernels.random import uniform
from hcd.kernels.two_threads import in_halves
from hcd.sketch.packing import narrow, unpack, widen, widened
from hcd.sketch.pairs import Pairs
from hcd.sketch.sampling import Sampler, importance_of

_KEPT_SHARE = 0.8  # of the pairs, in one step. Larger steps lean too hard on one scan's bounds
_BIN_SHIFT = 16  # narrow values in bins of a sixteenth of an octave
_BINS = 1025 * 16  # up to 4, and no importance is over 2
_AHEAD = 64
_JUDGED_PAIRS = 20_000


class Looseness(NamedTuple):
    """When old bounds will do. Just after a scan, inflation is about 1.3 and variance about 1.1."""

    most_inflation: float = 2.5
    most_variance: float = 1.15
    least_rate: float = 10


def needs_scan(sampler: Sampler, pairs: Pairs, allowed: Looseness) -> bool:
    """Whether the bounds are too loose to thin by. A scan is most of a shrink's cost, so it is worth asking.

    Some of the pairs are weighed, beside their importance by degree alone, which no scan can lower. Loose bounds
    inflate importances: evenly, which lowers the rate and so endangers light cuts, or unevenly, which adds variance.
    """
    judged = Pairs(*(column[:: len(column) // _JUDGED_PAIRS + 1].copy() for column in pairs))
    importances = widened(weigh(sampler, judged, new_bins()))
    degrees, weights = sampler.vertices["degree"][judged.keys.view(np.int32).reshape(-1, 2)], judged.weights[:, None]
    by_degree = np.minimum((weights / np.maximum(degrees, weights)).sum(axis=1), importances)
    return bool(
        importances.sum() > allowed.most_inflation * by_degree.sum()
        or importances.sum() * (by_degree**2 / importances).sum() > allowed.most_variance * by_degree.sum() ** 2
        or importances.mean() > _KEPT_SHARE / allowed.least_rate
    )


def thin(sampler: Sampler, pairs: Pairs, stream: int) -> None:
    """Set the rate at which _KEPT_SHARE of the pairs are expected to stay, and sample them at it, in place."""
    importances = weigh(sampler, pairs, bins := new_bins())
    sampler.ledger["rate"] = rate_that_keeps(_KEPT_SHARE * len(importances), bins)
    resample(sampler, pairs, importances, stream)


def rate_that_keeps(target: float, bins: np.ndarray) -> float:
    counts, sums = bins[:, np.flatnonzero(bins[0, :, 0] + bins[1, :, 0])].sum(axis=0).T
    # For each bin: the rate that meets the target if just the bins above it are certain to stay. All but the right
    # one overstate what stays, and so are too low.
    certain = counts.sum() - np.cumsum(counts)
    return float(((target - certain) / np.cumsum(sums)).max())


def new_bins() -> np.ndarray:
    """For each half of the pairs, the count and the sum of the importances in each bin."""
    return np.zeros((2, _BINS, 2))


def weigh(sampler: Sampler, pairs: Pairs, bins: np.ndarray) -> np.ndarray:
    """Each pair's narrow importance, which is also added to `bins`."""
    importances = np.empty(len(pairs.keys), np.int32)
    in_halves(len(importances), lambda half, rows: _bin(sampler, pairs.rows(rows), importances[rows], bins[half]))
    return importances


@borrowing
def _bin(sampler: Sampler, pairs: Pairs, importances: np.ndarray, bins: np.ndarray) -> None:
    for pair in range(len(pairs.keys)):
        for end in unpack(pairs.keys[min(pair + _AHEAD, len(pairs.keys) - 1)]):
            prefetch(sampler.vertices, end)
        low, high = unpack(pairs.keys[pair])
        importances[pair] = importance = narrow(importance_of(sampler, low, high, pairs.weights[pair]))
        bins[importance >> _BIN_SHIFT, 0] += 1
        bins[importance >> _BIN_SHIFT, 1] += widen(importance)


@borrowing
def resample(sampler: Sampler, pairs: Pairs, importances: np.ndarray, stream: int) -> None:
    """Every pair is written, and one that is dropped is written over: that spares a branch no one can predict."""
    rate, kept = sampler.ledger[0].rate, 0
    for pair in range(len(pairs.keys)):
        chance, weight = min(rate * widen(importances[pair]), 1.0), pairs.weights[pair]
        pairs.keys[kept] = pairs.keys[pair]
        pairs.weights[kept] = weight / chance
        pairs.unseen[kept] = narrow(widen(pairs.unseen[pair]) + (weight / chance - weight))
        kept += uniform(stream, pair) <= chance
    sampler.ledger[0].stored = kept
