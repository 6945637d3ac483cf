"""Planted hierarchies are found, and other graphs are refused."""

import numpy as np
import pytest
from scipy import sparse

import hcd
from tests.oracle.hierarchies import accuracies, even_paths, hierarchy_cost, planted
from tests.support.planted import adjacency

BINARY = even_paths(2, 2, 2)
UNEVEN = [[0, 0, 0], [1, 1, 1], [1, 2, 2], [1, 2, 3], [2, 3, 4], [2, 4, 5], [2, 5, 6]]
SHAPES = {
    "binary": {"paths": BINARY},
    "weak clusters": {"paths": BINARY, "gamma": 0.2},
    "weights": {"paths": BINARY, "spread": 0.7},
    "hubs": {"paths": BINARY, "skew": 0.5},
    "low degree": {"paths": BINARY, "degree": 10, "gamma": 0.06},
    "bipartite": {"paths": BINARY, "bipartite": True},
    "three by four": {"paths": even_paths(3, 4)},
    "uneven depths": {"paths": UNEVEN},
    "uneven sizes": {"paths": BINARY, "sizes": [16, 1, 8, 8, 4, 2, 16, 4]},
    "flat": {"paths": even_paths(10)},
    "many clusters": {"paths": even_paths(8, 8)},
}


def cliques(count, size):
    return sparse.block_diag([np.ones((size, size))] * count, "csr")


@pytest.mark.parametrize("shape", SHAPES)
def test_the_planted_hierarchy_is_found_at_nearly_its_cost(shape):
    graph, true = planted(30_000, **SHAPES[shape])
    found = hcd.Oracle(graph).query(np.arange(len(true)))
    assert found.max(axis=0).tolist() == true.max(axis=0).tolist()
    assert min(accuracies(found, true)) > 0.98
    assert hierarchy_cost(graph, found) < 1.1 * hierarchy_cost(graph, true)


def test_clusters_that_only_the_weights_show_are_found():
    graph, true = planted(10_000, even_paths(4), gamma=3, degree=60)
    edges = graph.tocoo()
    edges.data[true[edges.row, 0] != true[edges.col, 0]] *= 0.02
    assert accuracies(hcd.Oracle(edges.tocsr()).query(np.arange(2000)), true[:2000])[0] > 0.99


def test_more_clusters_get_more_samples():
    few, many = (hcd.Oracle(planted(20_000, even_paths(count)).graph) for count in (4, 48))
    assert few.samples <= 512 < 16 * 48 < many.samples
    assert len(many.clusters) == 48
    assert many.smallest_visible < few.smallest_visible


def test_isolated_vertices_and_small_components_are_outliers():
    graph, true = planted(20_000, BINARY)
    whole = sparse.block_diag([graph, cliques(400, 4), sparse.csr_array((100_000, 100_000))], "csr")
    oracle = hcd.Oracle(whole)
    assert min(accuracies(oracle.query(np.arange(2000)), true[:2000])) > 0.99
    assert (oracle.query(np.arange(20_000, 23_000)) == -1).all()
    assert sum(cluster.size for cluster in oracle.clusters if cluster.level == 0) == pytest.approx(20_000, rel=0.15)


def test_a_vertex_torn_between_siblings_stays_at_their_parent():
    graph, true = planted(20_000, even_paths(2, 2))
    neighbours = np.concatenate([np.flatnonzero(true[:, 1] == leaf)[:200] for leaf in (0, 1)])
    graph.resize((20_001, 20_001))
    oracle = hcd.Oracle(graph + adjacency(np.full(400, 20_000), neighbours, 20_001))
    torn, neighbour = oracle.query([20_000, int(neighbours[0])]).tolist()
    assert torn == [neighbour[0], -1]


@pytest.mark.parametrize(("count", "size"), [(2, 5), (3, 8), (12, 10), (4, 200)])
def test_tiny_chains_of_cliques(count, size):
    n, joints = count * size, np.arange(1, count) * size
    found = hcd.Oracle(cliques(count, size) + adjacency(joints - 1, joints, n)).query(np.arange(n))
    assert accuracies(found[:, -1:], np.arange(n)[:, None] // size) == [1]


def ring(n, reach):
    source = np.arange(n).repeat(reach)
    return adjacency(source, (source + np.tile(np.arange(1, reach + 1), n)) % n, n)


def grid(side):
    path = sparse.eye_array(side, k=1) + sparse.eye_array(side, k=-1)
    return sparse.kronsum(path, path, "csr")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: planted(30_000, [[0]]).graph, r"one cluster. It may miss clusters of under about \d{3} vertices"),
        (lambda: planted(10_000, [[0]], bipartite=True).graph, "one cluster"),
        (lambda: planted(10_000, even_paths(4), gamma=1).graph, "one cluster"),
        (lambda: cliques(1, 50), "one cluster"),
        (lambda: ring(50_000, 8), "as on a ring"),
        (lambda: ring(400, 8), "shade into each other"),
        (lambda: grid(200), "as on a ring"),
        (lambda: grid(20), "shade into each other"),
        (lambda: cliques(2000, 10), "small clusters"),
        (lambda: cliques(1, 2), "in no cluster"),
        (lambda: cliques(1, 1), "in no cluster"),
        (lambda: cliques(2, 10) * 0, "in no cluster"),
        (lambda: sparse.csr_array((5, 5)), "no edges"),
        (lambda: sparse.csr_array((0, 0)), "no edges"),
        (lambda: hcd.Sparsifier(), "no edges"),
    ],
)
def test_other_graphs_are_refused_with_the_reason(make, reason):
    with pytest.raises(hcd.NotClusterable, match=reason) as refusal:
        hcd.Oracle(make())
    assert isinstance(refusal.value, hcd.HcdError)
