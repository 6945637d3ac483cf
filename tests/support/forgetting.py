"""Streams for the ways of forgetting, and the graphs that they should leave."""

from collections import Counter

import numpy as np
import pytest

from hcd.sketch.deletions.cells import level_of
from hcd.sketch.deletions.items import UNIT, pair_hash
from hcd.sketch.memory import SLICES

WAYS = {"decay": {"half_life": 100.0}, "window": {"window": 800.0}, "deletions": {"deletions": True}}
START, ABSURD = 1.7e9, 4e9
TIME_METRICS = {"hcd_edges_late_total", "hcd_edges_waiting", "hcd_edges_early_total", "hcd_stream_timestamp_seconds"}
FORGETTING_METRICS = TIME_METRICS | {"hcd_edges_undecoded", "hcd_deletions_unmatched"}  # a plain sketch has none


def unruly_stream(rng, way, arrivals, vertices):
    """Source, target, weight and time. Ids drift; times are jittered, pause, and are now and then absurd."""
    time = np.linspace(0, 3000, arrivals) + np.linspace(30, 0, arrivals) * rng.normal(size=arrivals)
    source, target = rng.integers(vertices, size=(2, arrivals)) + (time // 100).astype(int)
    time += START + 5000 * (np.arange(arrivals) > arrivals // 5)
    time[[0, 9, arrivals // 2, arrivals - 1]] = ABSURD
    time[[3, arrivals // 3]] = 0
    weight = rng.integers(1, 4, arrivals).astype(float)
    if "deletions" not in way:
        return source, target, weight, time
    deleted = np.flatnonzero(rng.random(arrivals) < 0.6)
    order = rng.permutation(arrivals + len(deleted))
    rows, signs = np.r_[:arrivals, deleted][order], np.where(order < arrivals, 1, -1)
    return source[rows], target[rows], weight[rows] * signs, time[rows]


def unreadable_pairs(vertices=400):
    """A dense graph that lies wholly in the fullest level of the linear sketch, with no sample to group it by."""
    pairs = [(low, high) for high in range(vertices) for low in range(high)]
    return np.array([pair for pair in pairs if level_of(np.uint64(pair_hash(*pair)), UNIT) == 0]).T


def present_weights(way, weight, time, now=None):
    """What each edge should weigh at the end of the stream."""
    if "deletions" in way:
        return weight
    if now is None:
        weight, now = weight * (time < ABSURD), time[time < ABSURD].max()
    if "half_life" in way:
        return weight * np.exp2(np.minimum((time - now) / way["half_life"], 99))
    length = way["window"] / SLICES
    return weight * (np.floor(time / length) >= np.floor(now / length) - SLICES)


def remaining(way, source, target, weight, time, now=None):
    return weights_by_pair(source, target, present_weights(way, weight, time, now))


def weights_by_pair(source, target, weight):
    pairs = Counter()
    for one, other, value in zip(source.tolist(), target.tolist(), weight.tolist(), strict=True):
        if one != other:
            pairs[frozenset((str(one), str(other)))] += value
    return +pairs


def assert_same_pairs(found, expected):
    """But for what has faded."""
    assert found.keys() <= expected.keys()
    assert [found[pair] for pair in expected] == pytest.approx(list(expected.values()), rel=1e-6, abs=2e-5)


def assert_holds(sketch, expected):
    assert_same_pairs(weights_by_pair(*sketch.edges()), expected)
    assert sketch.stats()["total_weight"] == pytest.approx(expected.total(), rel=1e-5)
