"""A sketch's state follows from its seed and its edges, and from nothing else."""

import json
import pickle
from itertools import pairwise

import numpy as np
import pytest

from hcd import Sparsifier
from tests.support.states import bytes_of, same_state
from tests.support.streams import planted


def restored(sketch, **budget):
    """As from a store: scalars through JSON, and arrays that cannot be written to."""
    state = sketch.state()
    for name, value in state.items():
        if isinstance(value, np.ndarray):
            assert value.dtype.kind in "iuf"
            state[name] = np.frombuffer(value.tobytes(), value.dtype).reshape(value.shape)
        else:
            state[name] = json.loads(json.dumps(value, allow_nan=False))
    return Sparsifier.from_state(state, **budget)


@pytest.mark.parametrize("edges_per_vertex", [1, 4, 32, 1000])
@pytest.mark.parametrize("text", [False, True])
def test_batches_snapshots_and_restarts_change_nothing(edges_per_vertex, text):
    rng = np.random.default_rng(edges_per_vertex)
    source, target, _ = planted(rng, 400, 150_000).edges
    source = source + np.arange(len(source)) // 500  # vertices keep coming
    weight = rng.pareto(2, len(source)) * (rng.random(len(source)) > 0.01)
    if text:
        names = np.array([f"v{vertex}" if vertex % 3 else str(vertex) for vertex in range(700)], object)
        source, target = names[source], names[target]
    whole, pieces = Sparsifier(edges_per_vertex, 0, seed=3), Sparsifier(edges_per_vertex, 0, seed=3)
    whole.update(source, target, weight)

    stops = np.unique([*range(20), *rng.integers(len(source), size=40), len(source)])
    for piece, (start, stop) in enumerate(pairwise(stops)):
        pieces.update(source[start:stop], target[start:stop], weight[start:stop])
        if piece % 3 == 0:
            pieces = restored(pieces)
        if piece % 7 == 0:
            pieces.snapshot()
    assert whole.stats()["exact"] == (edges_per_vertex == 1000)
    assert same_state(whole, pieces)


def test_two_threads_give_the_same_sketch_each_time():
    stream = planted(np.random.default_rng(0), 8000, 600_000)
    one, other = Sparsifier(32, 0), Sparsifier(32, 0)
    one.update(*stream.edges)
    for start in range(0, 600_000, 50_000):
        other.update(*stream.rows(slice(start, start + 50_000)).edges)
    assert not one.stats()["exact"]
    assert same_state(one, other)
    assert np.array_equal(one.edges()[2], other.edges()[2])


def test_another_seed_gives_another_sample():
    stream = planted(np.random.default_rng(0), 200, 10_000)
    one, other = Sparsifier(8, 0, seed=0), Sparsifier(8, 0, seed=1)
    one.update(*stream.edges)
    other.update(*stream.edges)
    assert len(np.intersect1d(one.state()["pair_keys"], other.state()["pair_keys"])) < 0.6 * one.stats()["stored_edges"]


def test_later_updates_touch_neither_a_state_nor_a_snapshot():
    source, target, weight = planted(np.random.default_rng(0), 200, 20_000).edges
    sketch = Sparsifier(8, 0)
    sketch.update([f"v{vertex}" for vertex in source[:500]], target[:500])
    state, snapshot = sketch.state(), sketch.snapshot()
    state_before, snapshot_before = bytes_of(state), [column.tolist() for column in snapshot[:4]]
    sketch.update([f"v{vertex}" for vertex in source], target, weight)
    assert bytes_of(state) == state_before
    assert [column.tolist() for column in snapshot[:4]] == snapshot_before


def test_a_sketch_can_be_sent_to_another_process():
    sketch = Sparsifier(8, 0)
    sketch.update(*planted(np.random.default_rng(0), 200, 10_000).edges)
    assert same_state(pickle.loads(pickle.dumps(sketch)), sketch)


def test_an_empty_sketch_is_small_and_can_be_restored():
    sketch = restored(Sparsifier())
    assert sketch.nbytes < 10_000
    sketch.update([1], ["a"])
    assert sketch.stats()["stored_edges"] == 1
    assert sketch.nbytes < 30_000


def test_a_lowered_budget_holds_at_once_and_frees_memory():
    sketch = Sparsifier()
    sketch.update(*planted(np.random.default_rng(0), 1000, 200_000).edges)
    smaller = restored(sketch, edges_per_vertex=16, min_edges=0)
    assert 0.75 * 16_000 < smaller.stats()["stored_edges"] <= smaller.stats()["budget"] == 16_000
    assert smaller.nbytes < sketch.nbytes / 5
    assert not smaller.stats()["exact"]
    assert smaller.edges()[2].sum() == pytest.approx(sketch.stats()["total_weight"], rel=1e-3)


def test_a_raised_budget_gets_used():
    rng = np.random.default_rng(0)
    sketch = Sparsifier(4, 0)
    sketch.update(*planted(rng, 1000, 200_000).edges)
    larger = restored(sketch, edges_per_vertex=32)
    larger.update(*planted(rng, 1000, 50_000).edges)
    assert 0.75 * 32_000 < larger.stats()["stored_edges"] <= 32_000
