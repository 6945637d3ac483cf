from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import hcd
from hcd.errors import InputError
from hcd.tree.tables import from_tables, to_tables
from tests.support.planted import (
    accounts,
    adjacency,
    adjusted_rand,
    are_connected,
    block_edges,
    blocks,
    overlaps,
    rings_on_top,
)
from tests.support.shapes import random_tree, shaped


def tree_of(matrix, **options):
    return hcd.cluster(matrix, effort="fast", **options)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ([2700, 150, 150], {}),
        ([2100, 600, 300], {}),
        ([2700, 150, 150], {"degree": 8, "stray": 0.5}),
        ([2700, 150, 150], {"spread": 1}),
        ([2000] + [8] * 100, {"stray": 0}),
        ([2000, 500, 100, 30, 15], {"degree": 12, "stray": 2}),
        ([80] * 30, {"degree": 10, "stray": 7}),
        ([1000, 1000], {"degree": 10, "stray": 10}),
    ],
)
def test_planted_groups_and_their_number_are_recovered(sizes, options, seed):
    matrix, planted = blocks(sizes, seed=seed, **options)
    found = tree_of(matrix).communities()
    assert found.max() + 1 == len(sizes)
    assert overlaps(found, planted).min() >= 0.9


@pytest.mark.parametrize(
    ("n", "degree", "spread"), [(60, 6, 0), (3000, 4, 0), (3000, 20, 0), (3000, 20, 1.5), (400, 80, 0)]
)
def test_a_structureless_block_stays_whole(n, degree, spread):
    assert not tree_of(blocks([n], degree, stray=0, spread=spread)[0]).communities().any()


@pytest.mark.parametrize(("count", "size"), [(2, 3), (6, 3), (30, 4), (30, 5)])
def test_cliques_in_a_ring_stay_apart(count, size):
    n = count * size
    edges = [pair for first in range(0, n, size) for pair in combinations(range(first, first + size), 2)]
    edges += [(first, (first + size + 1) % n) for first in range(0, n if count > 2 else 1, size)]
    assert np.array_equal(tree_of(adjacency(*np.transpose(edges), n)).communities(), np.arange(n) // size)


def test_two_hubs_keep_their_own_followers():
    followers = np.arange(2, 400)
    matrix = adjacency(np.r_[0, followers % 2], np.r_[1, followers], 400)
    assert np.array_equal(tree_of(matrix).communities(), np.arange(400) % 2)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e29])
def test_weights_alone_can_make_groups_in_any_unit(unit):
    planted = np.arange(40) // 20
    similarity = np.where(planted[:, None] == planted, 0.9, 0.1) * unit
    assert np.array_equal(tree_of(similarity).communities(), planted)


@pytest.mark.parametrize("tail", ["pareto", "lognormal", "exponential"])
@pytest.mark.parametrize("groups", [1, 10])
def test_weights_with_a_long_tail_neither_hide_groups_nor_invent_them(tail, groups):
    rng, size = np.random.default_rng(1), 3000 // groups
    source, anywhere = rng.integers(3000, size=(2, 20_000))
    target = np.where(rng.random(20_000) < 0.75, source // size * size + anywhere % size, anywhere)
    weight = getattr(rng, tail)(*{"pareto": [1.2], "lognormal": [0, 2], "exponential": [1]}[tail], size=20_000)
    found = tree_of(sparse.coo_array((weight, (source, target)), (3000, 3000))).communities()
    assert overlaps(found, np.arange(3000) // size).min() >= 0.8


@pytest.mark.parametrize("degree", [3, 10])
def test_rings_among_hubs_and_small_components_are_the_tightest_cores(degree):
    matrix, rings = accounts(30_000, degree=degree)
    assert rings_on_top(tree_of(matrix), rings) == 20


def test_a_ring_is_found_though_the_tree_splits_it_at_the_root():
    source, target, _ = block_edges(np.random.default_rng(0), [2000], degree=8, stray=0)
    pairs = np.transpose(list(combinations(range(994, 1006), 2)))
    crowd = np.setdiff1d(np.arange(2012), pairs)
    source, target = np.r_[crowd[source], pairs[0], 994, 1005], np.r_[crowd[target], pairs[1], 0, 2000]
    tree = shaped(2012, source, target, left_size=lambda size: 1000 if size == 2012 else size // 2)
    assert tree.core_table["members"][0].as_py() == list(range(994, 1006))


@pytest.mark.parametrize("seed", range(3))
def test_every_count_gives_that_many_connected_and_nested_groups(seed):
    tree, matrix = random_tree(70, seed)
    tree, parts = from_tables(to_tables(tree)), connected_components(matrix)[0]
    coarser = np.zeros(70, int)
    for count in range(parts, 71):
        labels = tree.communities(count)
        assert labels.max() + 1 == count == len(set(zip(labels, coarser, strict=True)))
        assert are_connected(matrix, labels)
        coarser = labels
    for count, message in [(parts - 1, f"at least {parts}"), (71, "at most 70"), (2.5, "whole number")]:
        with pytest.raises(InputError, match=message):
            tree.communities(count)


def test_a_count_joins_the_closest_communities_and_parts_a_large_graph_into_connected_pieces():
    random = np.random.default_rng(0)
    source, target, planted = block_edges(random, [1500, 300, 900, 300], degree=16, stray=0.2)
    siblings = block_edges(random, [1800, 1200], degree=2, stray=0)
    matrix = adjacency(np.r_[source, siblings[0]], np.r_[target, siblings[1]], 3000)
    tree = tree_of(matrix)
    assert overlaps(tree.communities(), planted).min() > 0.99
    assert overlaps(tree.communities(2), planted // 2).min() > 0.99
    assert np.array_equal(tree.communities(4), tree.communities())
    assert tree.communities(500).max() == 499
    assert are_connected(matrix, tree.communities(500))


def test_the_tables_hold_each_groups_figures():
    matrix = blocks([300, 40, 12], degree=10, stray=0.5, spread=0.5)[0]
    tree, dense = tree_of(matrix), (matrix - sparse.diags_array(matrix.diagonal())).toarray()
    communities, cores = tree.community_table.to_pylist(), tree.core_table.to_pylist()
    groups = [np.flatnonzero(tree.communities() == row["community"]) for row in communities]
    assert [row["size"] for row in communities] == [300, 40, 12]
    assert (cores[0]["community"], cores[0]["size"]) == (2, 12)
    for row, members in zip(communities + cores, groups + [row["members"] for row in cores], strict=True):
        volume, inside = dense[members].sum(), dense[np.ix_(members, members)].sum() / 2
        assert tree.communities()[row["heaviest"]] == row["community"]
        assert row["size"] == len(members)
        assert (row["inside"], row["leaving"]) == pytest.approx((inside, volume - 2 * inside))
        assert row["conductance"] == pytest.approx(row["leaving"] / min(volume, dense.sum() - volume))
        assert row["density"] == pytest.approx(2 * inside / len(members) / (len(members) - 1))
        assert row["heaviest"] == members[dense[members].sum(axis=1).argmax()]


def test_communities_with_no_clear_borders_stay_as_they_were():
    random = np.random.default_rng(0)
    source = np.repeat(np.arange(4000), 5)
    target = (source + random.integers(1, 30, len(source))) % 4000
    old = random.random(len(source)) < 0.95
    before = from_tables(to_tables(tree_of(adjacency(source[old], target[old], 4000))))
    after = tree_of(adjacency(source, target, 4000), previous=before)
    assert before.communities().max() > 10
    assert adjusted_rand(after.communities(), before.communities()) > 0.9


def test_communities_follow_splits_merges_and_new_vertices():
    before = tree_of(blocks([600, 200, 200], seed=1)[0])
    old = before.communities()
    planted = np.r_[np.where(old > 0, 2, np.arange(1000) % 2), [3] * 30, [2] * 30]
    source, target, _ = block_edges(np.random.default_rng(2), np.bincount(planted), degree=20, stray=1)
    name = planted.argsort(kind="stable")
    after = tree_of(adjacency(name[source], name[target], 1060), previous=before)
    assert overlaps(after.communities(), planted).min() == 1


def test_changing_the_matrix_afterwards_does_not_change_the_tree():
    matrix, planted = blocks([300, 100])
    tree = tree_of(matrix)
    cost = hcd.dasgupta_cost(tree, matrix)
    matrix.data[:], matrix.indices[:] = 7, 0
    assert tree.cost == cost
    assert np.array_equal(tree.communities(), planted)
