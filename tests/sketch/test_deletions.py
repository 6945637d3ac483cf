"""Deletions, before and after the hand-over to the linear sketch."""

from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pytest

from hcd import Sparsifier
from hcd.errors import InputError, SketchTooSmall
from hcd.sketch.deletions.cells import LinearSketch, cell_of
from hcd.sketch.deletions.items import UNIT, pair_hash
from hcd.sketch.deletions.peeling import directory_of
from hcd.store.layout import Store
from hcd.store.sketches import newest_sketch
from tests.support.forgetting import unreadable_pairs, weights_by_pair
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
    assert weights_by_pair(*sketch.edges()) == {frozenset("ab"): 1.5}
    assert sorted(snapshot.ids.to_pylist()) == list("ab")
    assert (snapshot.unmatched_deletions, snapshot.undecoded_edges, snapshot.exact) == (1, 0, True)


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
    assert worst_error(group_cuts(kept, halves), group_cuts(true, halves)) < 0.06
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
    fingerprints = directory_of(np.arange(200_000), LinearSketch(8).sums.cells).fingerprints
    order = np.argsort(fingerprints)
    twins = np.flatnonzero(np.diff(fingerprints[order]) == 0)
    assert len(twins) > 2
    source, target = np.r_[order[twins], order[twins], order[twins + 1]], np.r_[order[twins + 1], twins, twins]
    sketch, weight = handed_over(), np.arange(len(source)) + 1.0
    sketch.update(source, target, weight)
    assert weights_by_pair(*sketch.edges()) == weights_by_pair(source, target, weight)


def test_a_sketch_too_small_says_so_until_enough_is_deleted():
    sketch, (source, target) = Sparsifier(16, 0, deletions=True), unreadable_pairs()
    weight = np.random.default_rng(0).uniform(1, 2, len(source))
    sketch.update(source, target, weight)
    with pytest.raises(SketchTooSmall, match="more --edges-per-vertex"):
        sketch.snapshot()
    sketch.update(source[100:], target[100:], -weight[100:])
    assert weights_by_pair(*sketch.edges()) == pytest.approx(weights_by_pair(source[:100], target[:100], weight[:100]))


def test_edges_that_cannot_be_decoded_are_counted():
    """Four pairs in a ring that share all their cells block one another."""
    sketch, pairs = handed_over(16), unreadable_pairs(1200).T.tolist()
    alike = defaultdict(lambda: defaultdict(set))
    for low, high in pairs:
        cells = tuple(cell_of(np.uint64(pair_hash(low, high)), UNIT, place, 6) for place in range(3))
        alike[cells][low].add(high)
    one, other, shared = next(
        (one, other, sorted(ends[one] & ends[other]))
        for ends in alike.values()
        for one, other in combinations(ends, 2)
        if len(ends[one] & ends[other]) > 1
    )
    sketch.update([one, one, other, other, "a"], [*shared[:2], *shared[:2], "b"], [1, 2, 4, 8, 1])
    snapshot = sketch.snapshot()
    assert (snapshot.undecoded_edges, snapshot.ids.to_pylist(), snapshot.exact) == (4, ["a", "b"], False)


def restored(sketch):
    return Sparsifier.from_state(sketch.state())


def empty(linear, seed=0):
    return handed_over(seed=seed) if linear else Sparsifier(seed=seed, deletions=True)


both_forms = pytest.mark.parametrize("linear", [False, True], ids=["exact", "linear"])
NETS = [
    ([1, 1, -2], 0),
    ([5, -2], 3),
    ([0.1, 0.2, -0.3], 0),
    ([-2, 1, 4], 3),
    ([0.1, 0.2, -(0.1 + 0.2)], 0),
    ([1 / 3, 1 / 3, 1 / 3, -1], 0),
    ([np.pi, np.e, -(np.pi + np.e)], 0),
    ([np.pi, -float(np.float32(np.pi))], 0),
    ([1e30, 1, -1e30], 1),
    ([10**12 + 1, -(10**12)], 1),
    ([12345678.91, -12345678, -0.9], 0.01),
    ([3e-30, -1e-30], 2e-30),
    ([2**31 - 1], 2**31 - 1),
    ([1e9, 1e-9 / 3], 1e9),
]


@both_forms
def test_weights_net_in_every_order(linear):
    sketch, expected = empty(linear), {}
    for case, (weights, left) in enumerate(NETS):
        for place, order in enumerate(permutations(weights)):
            ends = f"a{case}.{place}", f"b{case}.{place}"
            sketch.update(*([end] * len(order) for end in ends), order)
            expected |= {frozenset(ends): left} if left else {}
    assert weights_by_pair(*sketch.edges()) == pytest.approx(expected, rel=1e-6, abs=0)
    assert sketch.snapshot().unmatched_deletions == 0


@pytest.mark.parametrize("seed", range(12))
def test_any_split_among_parts_and_restarts_agrees_with_a_ledger(seed):
    rng, ledger, rows = np.random.default_rng(seed), Counter(), []
    scale = Fraction(10) ** int(rng.integers(-12, 12))
    for source, target in rng.integers(200, size=(600, 2)).tolist():
        shares = [
            int(share) * scale / 10 ** int(rng.integers(4)) for share in rng.integers(-99, 999, rng.integers(1, 5))
        ]
        shares += [-sum(shares)] * (rng.random() < 0.5)
        rows += [(*rng.permutation([source, target]), float(share)) for share in shares]
        ledger[frozenset((str(source), str(target)))] += sum(shares) * (source != target)
    parts = [empty(rng.random() < seed % 3 / 2, part) for part in range(3)]
    for batch in np.array_split(rng.permutation(len(rows)), 12):
        part = rng.integers(3)
        parts[part] = restored(parts[part])
        parts[part].update(*zip(*(rows[row] for row in batch), strict=True))
    for part in parts[1:]:
        parts[0].merge(part)
    sketch = restored(parts[0])
    expected = {pair: float(weight) for pair, weight in (+ledger).items()}
    assert weights_by_pair(*sketch.edges()) == pytest.approx(expected, rel=1e-9, abs=0)
    assert sketch.snapshot().unmatched_deletions == len(-ledger)


@pytest.mark.parametrize(("inserted", "deleted"), [([1, 1], [-2]), ([2.5], [-2.5])])
def test_cells_of_format_1_that_cannot_all_be_read_carry_on(inserted, deleted):
    source, target = np.triu_indices(300, 1)
    sketch = Sparsifier(min_edges=0, deletions=True)
    sketch._keeper._form = form = LinearSketch(8)
    form.sums = form.sums._replace(cells=np.zeros((0, 9, 24, 4), np.int32))
    for weight in inserted:
        sketch.update(source, target, np.full(len(source), weight))
    totals = np.zeros((256, 2))
    totals[126 + np.frexp(inserted[0])[1]] = len(inserted) * len(source), sum(inserted) * len(source)
    sketch = restored(Sparsifier.from_state(sketch.state() | {"totals": totals}))
    assert not sketch.snapshot().exact
    with pytest.raises(InputError, match=r"that hcd 0\.1\.0 began"):
        sketch.merge(handed_over(seed=1))
    for weight in deleted:
        sketch.update(source[9:], target[9:], np.full(len(source) - 9, weight))
    assert weights_by_pair(*sketch.edges()) == weights_by_pair(source[:9], target[:9], np.full(9, sum(inserted)))


def test_a_dense_graph_deleted_in_other_shares_leaves_nothing_behind():
    sketch, (source, target, weight) = Sparsifier(min_edges=0, deletions=True), noise(500, 200_000)
    for share in (0.1, 0.2):
        sketch.update(source, target, share * weight)
    sketch.update(source[50:], target[50:], -0.3 * weight[50:])
    assert not sketch.stats()["exact"]
    assert weights_by_pair(*sketch.edges()) == pytest.approx(
        weights_by_pair(source[:50], target[:50], 0.3 * weight[:50])
    )


@pytest.mark.parametrize("name", ["deletions", "linear"])
def test_an_edge_of_format_1_is_deleted_in_any_split(name):
    sketch = newest_sketch(Store(Path(__file__).parents[1] / "fixtures/format-1" / name))[1]
    source, target, weight = sketch.edges()
    for share in (0.25, 0.75):
        sketch.update(source[1:], target[1:], -share * weight[1:])
        sketch = restored(sketch)
    assert weights_by_pair(*sketch.edges()) == pytest.approx(weights_by_pair(source[:1], target[:1], weight[:1]))
