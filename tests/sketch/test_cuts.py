"""The sketch is exact within its budget, and beyond it keeps cuts."""

import numpy as np
import pytest

from hcd import Sparsifier
from hcd.errors import InputError
from tests.support.states import bytes_of
from tests.support.streams import adversarial_error, chained_cliques, group_cuts, matrix_of, planted, worst_error


def sketch_of(stream, edges_per_vertex=32, seed=0):
    sketch = Sparsifier(edges_per_vertex, 0, seed)
    sketch.update(*stream.edges)
    return sketch


def matrices(stream, sketch):
    return matrix_of(*stream.edges, len(stream.group)), matrix_of(*sketch.edges(), len(stream.group))


def assert_keeps_cuts(stream, sketch):
    true, kept = matrices(stream, sketch)
    assert not sketch.stats()["exact"]
    assert kept.nnz == 2 * sketch.stats()["stored_edges"] <= 2 * 32 * len(stream.group)
    assert (kept > 0).multiply(true > 0).nnz == kept.nnz
    assert worst_error(kept.sum(axis=0), true.sum(axis=0)) < 0.01
    assert worst_error(group_cuts(kept, stream.group), group_cuts(true, stream.group)) < 0.05
    assert adversarial_error(true, kept, np.random.default_rng(0), rounds=30) < 0.22


STREAMS = {
    "even": lambda rng: planted(rng, 1600, 400_000),
    "hubs": lambda rng: planted(rng, 1600, 400_000, skewed=True),
    "heavy": lambda rng: planted(rng, 1600, 400_000)._replace(weight=1 + rng.pareto(1.1, 400_000)),
    "sorted": lambda rng: (stream := planted(rng, 1600, 400_000)).rows(np.argsort(stream.source, stable=True)),
}


@pytest.mark.parametrize("make", STREAMS.values(), ids=STREAMS)
def test_cuts_are_kept(make):
    stream = make(np.random.default_rng(1))
    assert_keeps_cuts(stream, sketch_of(stream))


@pytest.mark.parametrize("scale", [1e-300, 1e30])
def test_the_unit_of_weight_does_not_matter(scale):
    stream = planted(np.random.default_rng(2), 1600, 200_000)._replace(weight=np.full(200_000, scale))
    assert_keeps_cuts(stream, sketch_of(stream))


def test_weights_of_every_size_at_once_keep_degrees():
    rng = np.random.default_rng(3)
    stream = planted(rng, 200, 50_000)._replace(weight=10 ** rng.uniform(-323, 30, 50_000))
    true, kept = matrices(stream, sketch_of(stream, edges_per_vertex=8))
    assert worst_error(kept.sum(axis=0), true.sum(axis=0)) < 0.01


@pytest.mark.parametrize("edges_per_vertex", [4, 32])
@pytest.mark.parametrize("in_order", [False, True])
def test_bridges_keep_their_exact_weight(edges_per_vertex, in_order):
    stream = chained_cliques(np.random.default_rng(4), 8, 200)
    if in_order:
        stream = stream.rows(np.argsort(stream.source, stable=True))
    true, kept = matrices(stream, sketch_of(stream, edges_per_vertex))
    assert np.array_equal(group_cuts(kept, stream.group), group_cuts(true, stream.group))


def test_exact_up_to_the_very_budget_and_never_over_it():
    source, target, _ = chained_cliques(np.random.default_rng(5), 1, 60).edges
    sketch = Sparsifier(2, min_edges=300)
    for edge in range(len(source)):
        sketch.update([source[edge], target[edge]], [target[edge], source[edge]])
        stats = sketch.stats()
        assert stats["stored_edges"] <= stats["budget"] == 300
        assert stats["exact"] == (edge < 300)


def test_exact_weights_are_float64_sums():
    stream = planted(np.random.default_rng(6), 80, 20_000)
    stream.weight[:1000] = 2.0**40
    sketch = Sparsifier()
    sketch.update(*stream.edges)
    true, kept = matrices(stream, sketch)
    assert (true != kept).nnz == 0
    assert sketch.stats()["total_weight"] == true.sum() / 2
    assert sketch.snapshot()[4:6] == (True, 0.0)


def test_a_pair_is_estimated_without_bias():
    stream = planted(np.random.default_rng(7), 48, 4000, skewed=True)
    total = 0
    for seed in range(200):
        state = sketch_of(stream, edges_per_vertex=6, seed=seed).state()
        ends = state["id_keys"][state["pair_keys"].view(np.int32)]
        total = total + matrix_of(ends[::2], ends[1::2], state["pair_weights"], 48).toarray()
    true = matrix_of(*stream.edges, 48).toarray()
    for pairs in (true == 1, (true > 1) & (true < 10), true >= 10):
        assert total[pairs].sum() / 200 == pytest.approx(true[pairs].sum(), rel=0.03)


def test_the_live_error_is_that_of_random_cuts():
    rng = np.random.default_rng(8)
    stream = planted(rng, 800, 200_000)
    sketch = sketch_of(stream, edges_per_vertex=8)
    true, kept = matrices(stream, sketch)
    halves = rng.integers(2, size=(32, 800))
    measured = max(worst_error(group_cuts(kept, half), group_cuts(true, half)) for half in halves)
    assert measured / 2 < sketch.snapshot().cut_error < measured * 2
    assert sketch_of(stream, edges_per_vertex=96).snapshot().cut_error < measured / 2


@pytest.mark.parametrize("make", STREAMS.values(), ids=STREAMS)
def test_eight_merged_parts_keep_cuts(make):
    stream = make(np.random.default_rng(9))
    parts = np.array_split(np.arange(len(stream.source)), 8)
    merged, *others = (sketch_of(stream.rows(rows), seed=seed) for seed, rows in enumerate(parts))
    for other in others:
        merged.merge(other)
    assert_keeps_cuts(stream, merged)
    assert merged.stats()["edges"] == len(stream.source)
    assert 0 < merged.snapshot().cut_error < 0.03


def test_exact_parts_merge_exactly_and_the_guest_is_left_alone():
    one, other = Sparsifier(seed=1), Sparsifier(seed=2)
    one.update([7, 8], [8, 9])
    other.update(["a", "8", "alone"], [7, 7, "alone"], [2, 3, 1])
    before = bytes_of(other.state())
    one.merge(other)
    one.merge(Sparsifier(seed=3))
    assert [column.tolist() for column in one.edges()] == [["7", "8", "7"], ["8", "9", "a"], [4, 1, 2]]
    assert [one.stats()[key] for key in ("exact", "vertices", "total_weight")] == [True, 5, 7]
    assert one.recent(since=2)[0].tolist() == ["a", "8", "alone"]
    assert bytes_of(other.state()) == before


def test_a_sampled_guest_makes_the_host_sampled():
    stream = planted(np.random.default_rng(10), 1600, 200_000)
    host = Sparsifier(seed=1)
    host.merge(sketch_of(stream))
    assert_keeps_cuts(stream, Sparsifier.from_state(host.state()))


def test_no_seed_is_merged_twice():
    one, other = Sparsifier(seed=1), Sparsifier(seed=2)
    one.merge(Sparsifier(seed=3))
    other.merge(Sparsifier(seed=3))
    for host, guest in ((one, one), (one, Sparsifier(seed=3)), (Sparsifier.from_state(one.state()), other)):
        with pytest.raises(InputError, match="seed"):
            host.merge(guest)
