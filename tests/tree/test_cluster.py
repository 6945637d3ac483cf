"""Every tree is valid and balanced, small ones are the best there are, and large ones find what was planted."""

from fractions import Fraction
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage

import hcd
from hcd.errors import InputError
from tests.support import graphs

EFFORTS = ("fast", "default", "strong")
THIRD = Fraction(1, 3)


def assert_sound(tree, n, balance=THIRD):
    assert sorted(tree.order) == list(range(n))
    if n > 1:
        assert is_valid_linkage(tree.linkage)
        assert is_monotonic(tree.linkage)
        sizes = np.concatenate([np.ones(n), tree.linkage[:, 3]])
        smaller = sizes[tree.linkage[:, :2].astype(int)].min(axis=1)
        assert (smaller * balance.denominator >= tree.linkage[:, 3] * balance.numerator).all()


def reweighted(graph, powers):
    edges = graph.tocoo()
    once = edges.row < edges.col
    weight = 10.0 ** np.random.default_rng(0).choice(powers, once.sum())
    return graphs.adjacency(graph.shape[0], edges.row[once], edges.col[once], weight)


ODD = {
    "empty": lambda: np.zeros((0, 0)),
    "one vertex": lambda: np.ones((1, 1)),
    "one edge": lambda: graphs.path(2),
    "no edges": lambda: np.zeros((100, 100)),
    "one edge among many vertices": lambda: graphs.adjacency(3000, [7], [2000]),
    "star": lambda: graphs.star(3000),
    "clique": lambda: graphs.clique(120),
    "path": lambda: graphs.path(2000),
    "pairs": lambda: graphs.adjacency(4000, np.arange(0, 4000, 2), np.arange(1, 4000, 2)),
    "giant and dust": lambda: graphs.uniform(2000, 1500),
    "social": lambda: graphs.social(1000, 8000),
    "all magnitudes": lambda: reweighted(graphs.uniform(1000, 4000), np.arange(-30, 31)),
    "two extremes": lambda: reweighted(graphs.grid(30, 30), [-30, 30]),
    "tiniest": lambda: reweighted(graphs.uniform(300, 2000), [-320]),
}


@pytest.mark.parametrize("name", ODD)
@pytest.mark.parametrize(
    ("effort", "balance"),
    [("fast", THIRD), ("default", THIRD), ("strong", THIRD), ("default", Fraction(1, 5)), ("fast", Fraction(0))],
)
def test_odd_graphs_give_sound_trees(name, effort, balance):
    graph = ODD[name]()
    tree = hcd.cluster(graph, balance, effort)
    assert_sound(tree, graph.shape[0], balance)
    assert_sound(hcd.cluster(graph, balance, effort, previous=tree), graph.shape[0], balance)


def test_random_graphs_give_sound_trees():
    rng, previous = np.random.default_rng(0), {}
    for seed in range(120):
        n, balance = int(rng.integers(17, 200)), (THIRD, Fraction(3, 10), Fraction(1, 10))[seed % 3]
        graph = graphs.uniform(n, int(n * rng.choice([0.3, 1, 3, 20])), seed)
        tree = hcd.cluster(graph, balance, "fast", seed, previous.get(balance) if seed % 2 else None)
        assert_sound(tree, n, balance)
        previous[balance] = tree


def least_cost(weights, balance):
    """By trying every tree."""

    @cache
    def best(leaves):
        costs = [
            len(leaves) * weights[np.ix_(left, right)].sum() + best(left) + best(right)
            for size in range(1, len(leaves) // 2 + 1)
            if size >= balance * len(leaves)
            for left in combinations(leaves, size)
            for right in [tuple(leaf for leaf in leaves if leaf not in left)]
        ]
        return min(costs, default=0)

    return best(tuple(range(len(weights))))


@pytest.mark.parametrize("balance", [THIRD, Fraction(1, 4), Fraction(1, 7), Fraction(0)])
def test_small_graphs_get_the_best_tree_of_their_balance(balance):
    for seed, n in enumerate([3, 4, 5, 6, 7, 8, 8, 9]):
        graph = graphs.social(n, 2 * n, seed, groups=1)
        tree = hcd.cluster(graph, balance, "fast")
        assert_sound(tree, n, balance)
        assert tree.cost == least_cost(graph.toarray(), balance)


def test_with_no_balance_a_small_star_is_peeled_leaf_by_leaf():
    assert hcd.cluster(graphs.star(16), balance=0).cost == sum(range(2, 17))


def clique_cost(n):
    return (n**3 - n) // 3


@cache
def path_cost(n):
    return 0 if n == 1 else n + path_cost(n // 2) + path_cost(n - n // 2)


@pytest.mark.parametrize("effort", EFFORTS)
def test_known_optima(effort):
    def cost(graph):
        return hcd.cluster(graphs.shuffled(graph), effort=effort).cost

    assert cost(graphs.clique(50)) == clique_cost(50)
    assert cost(graphs.path(16)) == path_cost(16)
    assert path_cost(1000) <= cost(graphs.path(1000)) <= (1.05 if effort == "fast" else 1.02) * path_cost(1000)
    assert cost(graphs.union(*[graphs.clique(12)] * 64)) == 64 * clique_cost(12)
    assert cost(graphs.union(graphs.clique(30), graphs.clique(40), graphs.clique(50))) == sum(
        map(clique_cost, (30, 40, 50))
    )


def test_less_balance_costs_less():
    graph = graphs.union(graphs.clique(90), graphs.clique(5), graphs.clique(5))
    assert hcd.cluster(graph, balance=0).cost == clique_cost(90) + 2 * clique_cost(5) < hcd.cluster(graph).cost
    graph = graphs.social(2000, 8000)
    assert max(hcd.cluster(graph, 0).cost, hcd.cluster(graph, 0.2).cost) < hcd.cluster(graph).cost


@pytest.mark.parametrize("effort", EFFORTS)
def test_a_planted_hierarchy_is_found(effort):
    graph = graphs.adjacency(2048, *graphs.nested_edges(2048, 40_000, levels=3, decay=0.3))
    names = np.random.default_rng(0).permutation(2048)
    labels = hcd.cluster(graph[names][:, names], effort=effort).cut(clusters=8)
    assert len(set(zip(labels, names // 256, strict=True))) == 8


def test_the_unit_of_weight_does_not_matter():
    graph = graphs.social(1000, 6000)
    for scale in (2.0**-90, 2.0**90):
        assert hcd.cluster(graph * scale).cost == hcd.cluster(graph).cost * scale


def test_one_huge_edge_does_not_hide_the_rest():
    graph = graphs.union(*[graphs.clique(50) * 1e-20] * 4) + graphs.adjacency(200, [0], [1], [1e20])
    labels = hcd.cluster(graph).cut(clusters=4)
    assert (labels.reshape(4, 50) == labels[::50, None]).all()


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("graph", [graphs.social(2000, 12_000), graphs.nearest_neighbours(3000)], ids=["social", "map"])
def test_the_tree_depends_on_the_seed_and_not_on_threads(graph, effort):
    one, many = (hcd.cluster(graph, effort=effort, seed=5, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.linkage, many.linkage)
    other = hcd.cluster(graph, effort=effort, seed=6)
    assert not np.array_equal(one.order, other.order)
    one, many = (hcd.cluster(graph, effort=effort, previous=other, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.linkage, many.linkage)


def test_more_effort_costs_less():
    graph = graphs.social(4000, 20_000)
    fast, default, strong = (hcd.cluster(graph, effort=effort).cost for effort in EFFORTS)
    assert strong < default < fast


def test_a_large_star_has_the_best_cost_of_its_balance():
    size, cost = 100_000, 0
    while size > 1:
        kept = 2 * size // 3
        size, cost = kept, cost + size * (size - kept)
    assert hcd.cluster(graphs.star(100_000), effort="fast").cost == pytest.approx(cost, rel=1e-3)


@pytest.mark.parametrize(
    "option",
    [
        {"balance": 0.4},
        {"balance": -0.1},
        {"balance": float("nan")},
        {"balance": "1/3"},
        {"effort": "best"},
        {"seed": 1.5},
        {"threads": 0},
        {"previous": np.zeros((2, 4))},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(InputError, match=next(iter(option))):
        hcd.cluster(graphs.path(3), **option)
