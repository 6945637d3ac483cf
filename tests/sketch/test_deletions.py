"""Deletions, before and after the hand-over to the linear sketch."""

import numpy as np
import pytest

from hcd import Sparsifier
from hcd.errors import InputError, SketchTooSmall
from hcd.sketch.deletions.peeling import directory_of
from tests.support.forgetting import weights_by_pair
from tests.support.streams import chained_cliques, group_cuts, matrix_of, worst_error


def noise(vertices, count, seed=0):
    return *np.random.default_rng(seed).integers(vertices, size=(2, count)), np.ones(count)


def negated(edges):
    return edges[1], edges[0], -edges[2]


def handed_over(edges_per_vertex=32, seed=0):
    """An empty sketch that is already linear."""
    sketch, edges = Sparsifier(edges_per_vertex, 0, seed, deletions=True), noise(600, 300_000)
    sketch.update(*edges)
    sketch.update(*negated(edges))
    assert not sketch.stats()["exact"]
    return sketch


@pytest.mark.parametrize("hand_over", [None, 0, 1, 2])
def test_a_deletion_means_the_same_wherever_the_hand_over_falls(hand_over):
    steps = [
        [("a", "b", 1), ("b", "a", 1), ("a", "b", 1), ("c", "d", -2.5), ("e", "f", 1), ("e", "f", 1), ("g", "h", 1e30)],
        [("a", "b", -1), ("d", "c", 2.5), ("e", "f", -2), ("x", "y", -1), ("a", "b", 0.5), ("h", "g", -1e30)],
        [("b", "a", -1), ("a", "a", -1)],
    ]
    sketch, filler = Sparsifier(32, 0, deletions=True), noise(300, 60_000)
    for step, edges in enumerate(steps):
        if step == hand_over:
            sketch.update(*filler)
            sketch.update(*negated(filler))
        sketch.update(*zip(*edges, strict=True))
    snapshot = sketch.snapshot()
    assert sketch.stats()["exact"] == (hand_over is None)
    assert weights_by_pair(*sketch.edges()) == {frozenset("ab"): 1.5, frozenset("ef"): 2}
    assert sorted(snapshot.ids.to_pylist()) == list("abef")
    assert (snapshot.unmatched_deletions, snapshot.undecoded_edges, snapshot.exact) == (2, 0, True)


@pytest.mark.parametrize("scale", [1, 1e-9, 3e12])
def test_bridges_and_cuts_outlast_the_deletion_of_most_edges(scale):
    rng, sketch = np.random.default_rng(0), Sparsifier(min_edges=0, deletions=True)
    stream = chained_cliques(rng, 6, 200)
    weight = scale * rng.lognormal(size=len(stream.source))
    doomed = noise(1200, 1_000_000)
    for edges in (negated(doomed), (stream.source, stream.target, weight), doomed):
        sketch.update(*edges)
        assert sketch.nbytes < 4000 * 1200 + 500_000
    true, kept = matrix_of(stream.source, stream.target, weight, 1200), matrix_of(*sketch.edges(), 1200)
    assert (kept > 0).multiply(true > 0).nnz == kept.nnz < true.nnz
    assert worst_error(group_cuts(kept, stream.group), group_cuts(true, stream.group)) < 1e-6
    halves = np.arange(1200) // 100
    assert worst_error(group_cuts(kept, halves), group_cuts(true, halves)) < 0.04
    assert 0 < sketch.snapshot().cut_error < 0.04


@pytest.mark.parametrize("linear", [(True, True), (True, False), (False, True)])
def test_a_deletion_finds_its_insertion_in_another_part(linear):
    one, other = (handed_over(seed=seed) if linear[seed] else Sparsifier(seed=seed, deletions=True) for seed in (0, 1))
    edges = noise(5000, 20_000)
    one.update(*negated([column[:1000:-1] for column in edges]))
    other.update(edges[0].astype(str), *edges[1:])
    one.merge(other)
    assert weights_by_pair(*one.edges()) == weights_by_pair(*(column[:1001] for column in edges))


def test_linear_sketches_of_different_sizes_are_not_merged():
    with pytest.raises(InputError, match="same edges_per_vertex"):
        handed_over().merge(handed_over(16, seed=1))


def test_ids_that_share_a_fingerprint_are_told_apart():
    fingerprints = directory_of(np.arange(200_000)).fingerprints
    order = np.argsort(fingerprints)
    twins = np.flatnonzero(np.diff(fingerprints[order]) == 0)
    assert len(twins) > 2
    source, target = np.r_[order[twins], order[twins], order[twins + 1]], np.r_[order[twins + 1], twins, twins]
    sketch, weight = handed_over(), np.arange(len(source)) + 1.0
    sketch.update(source, target, weight)
    assert weights_by_pair(*sketch.edges()) == weights_by_pair(source, target, weight)


def test_a_sketch_too_small_says_so_until_enough_is_deleted():
    sketch, (source, target, _) = Sparsifier(16, 0, deletions=True), noise(20, 400_000)
    weight = np.random.default_rng(0).uniform(1, 2, len(source))
    sketch.update(source, target, weight)
    with pytest.raises(SketchTooSmall, match="more --edges-per-vertex"):
        sketch.snapshot()
    sketch.update(source[100:], target[100:], -weight[100:])
    assert weights_by_pair(*sketch.edges()) == pytest.approx(weights_by_pair(source[:100], target[:100], weight[:100]))


def test_edges_that_cannot_be_decoded_are_counted():
    sketch, source = handed_over(16), np.repeat(np.arange(0, 4000, 2), 2)
    sketch.update(source, source + 1, np.tile([1, 1.125], 2000))
    snapshot = sketch.snapshot()
    assert 0 < snapshot.undecoded_edges == 2 * (2000 - len(snapshot.weight))
    assert set(snapshot.weight) == {2.125}
    assert not snapshot.exact
