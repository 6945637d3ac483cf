"""Decay and windows, and the clock that they share."""

import numpy as np
import pytest

import hcd
from hcd import Sparsifier
from hcd.sketch.timed.clock import MOST_WAITING
from tests.support.forgetting import ABSURD, START, WAYS, assert_holds, present_weights, remaining
from tests.support.states import same_state
from tests.support.streams import adversarial_error, chained_cliques, group_cuts, matrix_of, planted, worst_error

both_ways = pytest.mark.parametrize("way", [WAYS["decay"], WAYS["window"]], ids=["decay", "window"])
DAY = 86400.0


def steady(count=2000, length=2000.0):
    return START + np.linspace(0, length, count)


def inserted(times, place, count=1, time=ABSURD):
    return np.insert(times, place, np.full(count, time))


TIMES = {
    "absurd first": lambda rng: inserted(steady(), 0),
    "absurd second": lambda rng: inserted(steady(), 1),
    "absurd last": lambda rng: inserted(steady(), 2000),
    "absurd first message": lambda rng: inserted(steady(), 0, 1500),
    "absurd message": lambda rng: inserted(steady(), 1500, 120),
    "absurd now and then": lambda rng: np.where(rng.random(2000) < 0.02, ABSURD * (1 + rng.random(2000)), steady()),
    "zero first": lambda rng: inserted(steady(), 0, time=0),
    "zero second": lambda rng: inserted(steady(), 1, time=0),
    "a pause": lambda rng: np.r_[steady(), steady(600, 5) + 3 * DAY],
    "a pause of years": lambda rng: np.r_[steady(), steady(600, 5) + 999 * DAY],
    "a pause in a small file": lambda rng: np.r_[steady(10, 9), steady(3, 2) + 3 * DAY],
    "a pause in a slow stream": lambda rng: np.r_[steady(50, 9000), steady(4, 600) + 3 * DAY],
    "absurd in a slow stream": lambda rng: inserted(steady(60, 30_000), 30, 3),
    "zeros last": lambda rng: inserted(steady(2000, 90_000), 2000, 100, time=0),
    "sparse": lambda rng: START + np.cumsum(rng.uniform(0.1, 2, 60) * DAY),
    "sparse and short": lambda rng: START + np.arange(3) * DAY,
    "dense and then sparse": lambda rng: np.r_[steady(), START + np.arange(1, 300) * DAY],
    "nights": lambda rng: np.concatenate([steady(300) + day * DAY for day in range(7)]),
    "one time a batch": lambda rng: START + np.repeat(np.arange(30) * DAY, 50),
    "unsorted": lambda rng: rng.permutation(steady(5000, 20 * DAY)),
    "unsorted years": lambda rng: START + rng.random(5000) * 3000 * DAY,
    "newest first": lambda rng: steady(2000, DAY)[::-1],
    "partitions in turn": lambda rng: steady(6000, DAY).reshape(-1, 3).T.reshape(-1),
    "partitions far apart": lambda rng: np.stack([steady(), steady() + 9 * DAY], 1).reshape(-1),
    "a slow partition ahead": lambda rng: np.insert(steady(), np.arange(100, 1100, 100), steady(10, 99) + 1900),
}


@both_ways
@pytest.mark.parametrize("make", TIMES.values(), ids=TIMES)
def test_nothing_that_should_count_is_lost(way, make):
    rng = np.random.default_rng(0)
    time = make(rng)
    columns = np.arange(len(time)) % 500, 500 + rng.integers(9, size=len(time)), rng.uniform(1, 2, len(time)), time
    sketch = Sparsifier(**way)
    sketch.update(*columns)
    assert_holds(sketch, remaining(way, *columns))
    assert sketch.stats()["waiting_edges"] == np.sum(time >= ABSURD)
    assert sketch.stats()["stream_time"] == time[time < ABSURD].max()


@both_ways
def test_a_part_of_one_absurd_record_wipes_nothing_in_a_merge(way):
    columns = np.arange(2000), np.arange(2000) + 1, np.ones(2000), steady()
    for order in (1, -1):
        good, bad = Sparsifier(**way), Sparsifier(seed=1, **way)
        good.update(*columns)
        bad.update([1], [2], time=[ABSURD])
        first, second = (good, bad)[::order]
        first.merge(second)
        assert_holds(first, remaining(way, *columns))


@both_ways
@pytest.mark.parametrize("seed", range(20))
def test_any_times_give_one_state_and_leave_no_edge_unaccounted(way, seed):
    rng, count = np.random.default_rng(seed), 150
    steps = rng.choice([0, 1, 300, 2000, 1e5, 1e8], count, p=rng.dirichlet([3, 3, 2, 1, 0.5, 0.2]))
    odd = rng.choice([0, -500, 3000, -1e30, 1e30, 1e9], count, p=rng.dirichlet([20, 2, 2, 0.3, 0.3, 0.5]))
    columns = np.arange(count), -1 - np.arange(count), np.ones(count), np.cumsum(steps) + odd
    whole, pieces = Sparsifier(**way), Sparsifier(**way)
    whole.update(*columns)
    for rows in np.split(np.arange(count), np.sort(rng.integers(count, size=25))):
        pieces = Sparsifier.from_state(pieces.state())
        pieces.update(*(column[rows] for column in columns))
    assert same_state(whole, pieces)
    stats = whole.stats()
    waiting = [int(source) for _, _, source, *_ in whole.state()["clock_waiting"]]
    assert stats["waiting_edges"] == len(waiting)
    assert (columns[3][waiting] > stats["stream_time"]).all()
    taken = [np.delete(column, waiting) for column in columns]
    assert_holds(whole, remaining(way, *taken, now=stats["stream_time"]))


@both_ways
@pytest.mark.parametrize("offset", [3 * DAY, -3 * DAY, 1e12, -START])
@pytest.mark.parametrize("where", ["first", "second", "middle", "last", "scattered"])
@pytest.mark.parametrize(("count", "wrong"), [(60, 3), (3000, 3), (3000, 200)])
def test_a_small_share_of_wrong_times_changes_nothing(way, offset, where, count, wrong):
    rng = np.random.default_rng(0)
    columns = np.arange(count), np.arange(count) + 1, np.ones(count), steady(count, 700)
    places = {"first": 0, "second": 1, "middle": count // 2, "last": count}.get(where, rng.integers(count, size=wrong))
    bad = np.full(wrong, -1), np.full(wrong, -2), np.ones(wrong), START + offset + rng.uniform(0, 5000, wrong)
    sketch = Sparsifier(**way)
    sketch.update(*(np.insert(column, places, values) for column, values in zip(columns, bad, strict=True)))
    assert_holds(sketch, remaining(way, *columns))


@both_ways
def test_times_that_are_a_little_ahead_do_not_move_the_present(way):
    rng, sketch = np.random.default_rng(0), Sparsifier(**way)
    time = steady(20_000) + (rng.random(20_000) < 0.05) * rng.uniform(0, 3000, 20_000)
    sketch.update(np.arange(20_000), np.arange(20_000) + 1, time=time)
    assert sketch.stats()["stream_time"] == pytest.approx(START + 2000, abs=15)
    assert sketch.stats()["late_edges"] == 0


def test_a_large_first_message_with_a_wrong_time_is_outvoted():
    sketch, time = Sparsifier(window=800), inserted(steady(200_000, 700), 0, 50_000)
    sketch.update(np.zeros(len(time), int), np.ones(len(time), int), time=time)
    assert (sketch.stats()["total_weight"], sketch.stats()["late_edges"]) == (200_000, 0)


def test_dropped_edges_are_counted():
    count = 8 * MOST_WAITING
    time = np.where(np.arange(count) % 4 == 3, ABSURD, steady(count))
    time[[-2, -4]] = START
    sketch = Sparsifier(window=800)
    sketch.update(np.zeros(count, int), np.ones(count, int), time=time)
    stats = sketch.stats()
    assert (stats["late_edges"], stats["waiting_edges"] + stats["early_edges"]) == (2, count // 4)
    assert stats["waiting_edges"] < 1.2 * MOST_WAITING


def test_ten_thousand_half_lives_overflow_nothing():
    rng, sketch = np.random.default_rng(0), Sparsifier(4, 0, half_life=1)
    source, target = rng.integers(30, size=(2, 200_000))
    time, weight = np.linspace(0, 10_000, len(source)), np.full(len(source), 1e30)
    sketch.update(source, target, weight, time)
    true = matrix_of(source, target, present_weights({"half_life": 1}, weight, time), 30)
    assert sketch.stats()["total_weight"] == pytest.approx(true.sum() / 2, rel=1e-3)
    assert sketch.edges()[2].sum() == pytest.approx(true.sum() / 2, rel=0.02)


def test_an_idle_vertex_stays_while_it_is_heavy():
    sketch = Sparsifier(half_life=1)
    sketch.update(["heavy", "light"], ["a", "a"], [2.0**40, 1], [0, 0])
    sketch.update(["a"] * 40, ["b"] * 40, time=np.arange(1, 41))
    assert sketch.snapshot().ids.to_pylist() == ["heavy", "a", "b"]
    assert sketch.edges()[2] == pytest.approx([1, 2])


@both_ways
@pytest.mark.parametrize("parts", [1, 3])
def test_cuts_are_kept(way, parts):
    rng = np.random.default_rng(0)
    stream, time = planted(rng, 4000, 2_000_000), steady(2_000_000, 2400)
    sketch, *others = sketches = [Sparsifier(32, 0, seed, **way) for seed in range(parts)]
    for part, each in enumerate(sketches):
        each.update(*stream.rows(slice(part, None, parts)).edges, time[part::parts])
    for other in others:
        sketch.merge(other)
    true = matrix_of(stream.source, stream.target, present_weights(way, stream.weight, time), 4000)
    kept = matrix_of(*sketch.edges(), 4000)
    assert kept.nnz <= 2 * sketch.stats()["stored_edges"] <= 2 * 32 * 4000
    assert worst_error(kept.sum(axis=0), true.sum(axis=0)) < 0.01
    assert worst_error(group_cuts(kept, stream.group), group_cuts(true, stream.group)) < 0.035
    assert adversarial_error(true, kept, rng, rounds=30) < 0.21


def test_a_vertex_that_loses_all_its_old_pairs_keeps_its_weight():
    rng, sketch = np.random.default_rng(0), Sparsifier(8, 0, half_life=1)
    light = np.arange(300, 400)
    source = np.r_[light, rng.integers(300, size=50_000), light, light]
    target = np.r_[light % 100, rng.integers(300, size=50_000), light % 100 + 100, light % 100 + 200]
    time = np.r_[np.zeros(100), np.linspace(0, 4, 50_000), np.full(200, 4)]
    sketch.update(source, target, time=time)
    true, kept = matrix_of(source, target, np.exp2(time - 4), 400), matrix_of(*sketch.edges(), 400)
    assert worst_error(kept.sum(axis=0)[light], true.sum(axis=0)[light]) < 0.01


def test_a_bridge_is_not_judged_by_edges_that_expire_before_it():
    rng, sketch = np.random.default_rng(0), Sparsifier(32, 0, window=800)
    stream = chained_cliques(rng, 4, 300)
    sketch.update(*rng.integers(1200, size=(2, 200_000)), np.full(200_000, 1e6), np.linspace(0, 799, 200_000))
    sketch.update(*stream.edges, np.linspace(800, 1650, len(stream.source)))
    assert group_cuts(matrix_of(*sketch.edges(), 1200), stream.group).tolist() == [1, 2, 2, 1]


def test_communities_follow_a_change_within_three_half_lives():
    rng, sketch = np.random.default_rng(0), Sparsifier(32, 0, half_life=1)
    for start, half_lives in ((0, 10), (10, 3)):
        names, stream = rng.permutation(400), planted(rng, 400, 20_000 * half_lives)
        time = start + np.linspace(0, half_lives, len(stream.source))
        sketch.update(names[stream.source], names[stream.target], time=time)
        tree = hcd.cluster(sketch)
        groups = stream.group[np.argsort(names)[tree.ids]]
        assert len(set(zip(groups, tree.communities(), strict=True))) == len(set(tree.communities())) == 8
