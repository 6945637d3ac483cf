"""Nested communities on graphs like users', and what holds on any graph."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

import hcd
from tests.support import jobs
from tests.support.planted import adjacency, adjusted_rand, are_connected, blocks, overlaps
from tests.support.published import publish_tree


def tree_of(graph, **options):
    return hcd.cluster(graph, effort="fast", **options)


def sketch_of(*columns, **options):
    sketch = hcd.Sparsifier(**options)
    sketch.update(*columns)
    return sketch


def agreement(found, planted):
    return adjusted_rand(found[planted >= 0], planted[planted >= 0])


def odd_graph(seed):
    """Blocks, stars, paths and lone vertices of any sizes, with weights of any spread."""
    random = np.random.default_rng(seed)
    n = int(random.integers(2, 600))
    source = random.integers(n, size=int(n * random.uniform(0.3, 6)))
    width = random.integers(2, 40)
    targets = [source // width * width + random.integers(width, size=len(source)), source + 1, source % 3]
    targets.append(random.integers(n, size=len(source)))
    target = np.choose(random.choice(4, len(source), p=random.dirichlet([3, 1, 1, 0.5])), targets) % n
    return adjacency(source, target, n, random.lognormal(0, random.choice([0, 1, 30]), len(source)).clip(0, 1e27))


@pytest.mark.parametrize("seed", range(60))
def test_levels_are_nested_and_connected_and_cores_connected_on_any_graph(seed):
    matrix = odd_graph(seed)
    before = tree_of(odd_graph(seed + 1)) if seed % 2 else None
    if before:
        before.levels()
    tree = tree_of(matrix, previous=before, resolution=[1, 1, 0.2, 5][seed // 2 % 4])
    levels = tree.levels().T
    assert 1 <= len(levels) <= 5
    assert np.array_equal(levels[tree.default_level], tree.communities())
    for labels in levels:
        assert are_connected(matrix, labels)
        assert (np.diff(np.bincount(labels)) <= 0).all()
    for coarse, fine in pairwise(levels):
        assert coarse.max() < fine.max() == len(set(zip(coarse, fine, strict=True))) - 1
    cores = tree.core_table["members"].to_pylist()
    assert len(set(map(frozenset, cores))) == len(cores)
    assert all(are_connected(matrix[core][:, core], np.zeros(len(core), int)) for core in cores)
    cap = seed % 12 + 1
    capped = tree.communities(max_size=cap)
    assert np.bincount(capped).max() <= cap
    assert are_connected(matrix, capped)


@pytest.mark.parametrize("seed", range(2))
def test_there_is_a_level_for_each_scale(seed):
    matrix, scales = jobs.firm(seed)
    tree = tree_of(matrix)
    assert tree.levels().shape[1] == 3
    assert min(map(agreement, tree.levels().T, scales)) > 0.98


@pytest.mark.parametrize("sizes", [[60] * 80, [3000, 400, 400, 20], [15] * 400, [30] * 200])
def test_a_graph_with_one_scale_has_one_level(sizes):
    matrix, planted = blocks(sizes, degree=14, stray=2)
    (labels,) = tree_of(matrix).levels().T
    assert overlaps(labels, planted).min() > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_hubs_are_named_and_glue_no_services(seed):
    matrix, (domain, team) = jobs.service_map(seed)
    tree = tree_of(matrix)
    assert sorted(tree.hub_table["id"].to_pylist()) == np.flatnonzero(team < 0).tolist()
    assert tree.hub_table["neighbours"].to_pylist() == sorted(np.diff(matrix.indptr)[team < 0], reverse=True)
    assert agreement(tree.communities(), team) > 0.9
    assert max(agreement(labels, domain) for labels in tree.levels().T) > 0.9


def test_a_vertex_with_many_neighbours_in_one_community_is_no_hub():
    matrix, planted = blocks([300] * 6, degree=6, stray=0.5)
    followers = np.flatnonzero(planted == 0)
    tree = tree_of(matrix + adjacency(followers[1:], np.full(299, followers[0]), 1800))
    assert tree.hub_table.num_rows == 0
    assert agreement(tree.communities(), planted) > 0.97


@pytest.mark.parametrize("seed", range(2))
def test_two_edges_a_vertex_are_enough(seed):
    matrix, (topic,) = jobs.knowledge_graph(seed)
    assert agreement(tree_of(matrix).communities(), topic) > 0.75


def test_faint_groups_are_kept_where_they_predict_unseen_edges():
    matrix, planted = blocks([10] * 400, degree=4, stray=14)
    assert agreement(tree_of(matrix).communities(), planted) > 0.05


@pytest.mark.parametrize(("sizes", "degree", "stray"), [([500] * 8, 6, 8), ([1000] * 4, 4, 2), ([2000] * 2, 4, 1)])
def test_large_sparse_groups_that_local_moves_miss_come_from_the_tree(sizes, degree, stray):
    matrix, planted = blocks(sizes, degree, stray)
    assert agreement(hcd.cluster(matrix).communities(), planted) > 0.8


def test_a_chain_that_is_a_whole_component_stays_whole():
    crowd = blocks([200, 200])[0]
    labels = tree_of(sparse.block_diag([crowd, np.eye(6, k=1) + np.eye(6, k=-1)])).levels()
    assert len(np.unique(labels[400:], axis=0)) == 1


def test_a_large_tree_comes_in_sections():
    child = np.arange(1, 5000)
    parent = np.random.default_rng(0).integers(child)
    labels = tree_of(adjacency(child, parent, 5000)).communities()
    assert np.bincount(labels).max() < 500
    assert np.mean(labels[child] == labels[parent]) > 0.95


def test_the_order_of_the_rows_does_not_matter():
    edges = sparse.triu(jobs.knowledge_graph(0, topics=30)[0]).tocoo()
    ends, results = np.char.add("v", np.array([edges.row, edges.col]).astype(str)), []
    for seed in range(3):
        rows = np.random.default_rng(seed).permutation(edges.nnz)
        tree = tree_of(sketch_of(*ends[:: (-1) ** seed, rows], edges.data[rows]), seed=seed)
        results.append(dict(zip(tree.ids, tree.levels().tolist(), strict=True)))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("seed", range(2))
def test_payments_make_households_and_the_rings_come_first(seed, tmp_path):
    edges, rings = jobs.payments(seed)
    tree = publish_tree(tmp_path, tree_of(sketch_of(*edges)))
    assert set(tree.hub_table["id"].to_pylist()) == {"device:unknown", *(f"ip:shared-{i}" for i in range(12))}
    assert max(tree.level_table["size"].to_pylist()) < 60
    listed = tree.tightest(6, 60, kind="account", limit=len(rings)).groups
    assert jobs.matched(([m for m in group.members if m.startswith("account:")] for group in listed), rings, 0.9) == 9


def test_rings_are_listed_and_are_groups_though_camouflaged_hijacked_or_sparse(tmp_path):
    matrix, rings = jobs.hidden_rings(0)
    tree = publish_tree(tmp_path, tree_of(matrix))
    listed = [group.members for group in tree.tightest(10, 60, limit=12).groups]
    finest = tree.levels()[:, -1]
    homes = [np.flatnonzero(finest == np.median(finest[ring])) for each in rings.values() for ring in each]
    for each in rings.values():
        assert jobs.matched(listed, each) == jobs.matched(homes, each) == 4


def test_a_ring_of_repeated_edges_stands_out_in_dense_communities():
    matrix, _ = blocks([500] * 4, degree=120, stray=10)
    ring = np.arange(0, 2000, 140)
    ends = ring[np.array(np.triu_indices(len(ring), 1))]
    tree = tree_of(matrix + 20 * adjacency(*ends, 2000))
    assert tree.core_table["members"][0].as_py() == ring.tolist()


def test_a_resolution_gives_finer_or_coarser_groups_nested_with_the_graphs_own():
    matrix, _ = jobs.knowledge_graph(0)
    found = [tree_of(matrix, resolution=resolution).communities() for resolution in (0.02, 0.1, 1, 4, 16)]
    assert all(coarse.max() < fine.max() for coarse, fine in pairwise(found))
    for coarse, fine in pairwise(found[1:4]):
        assert len(set(zip(coarse, fine, strict=True))) == fine.max() + 1


def test_a_cap_keeps_whole_what_fits_and_parts_the_rest_where_it_is_weakest():
    matrix, planted = blocks([20] * 30, degree=12, stray=1)
    assert overlaps(tree_of(matrix).communities(max_size=50), planted).min() == 1
    matrix, (_, department, team) = jobs.firm(0, divisions=2)
    assert agreement(tree_of(matrix).communities(max_size=40), team) > 0.85
    assert agreement(tree_of(matrix).communities(max_size=np.bincount(department).max()), department) > 0.85


def test_every_level_stays_put_as_edges_arrive():
    edges = sparse.triu(jobs.firm(0)[0]).tocoo()
    arrival, tree = np.random.default_rng(0).random(edges.nnz), None
    for share in (0.9, 0.95, 1):
        kept = arrival < share
        before, tree = tree, tree_of(adjacency(edges.row[kept], edges.col[kept], edges.shape[0]), previous=tree)
        assert tree.levels().shape[1] == 3
        if before:
            assert min(map(adjusted_rand, before.levels().T, tree.levels().T)) > 0.99
            assert before.default_level == tree.default_level


def test_a_sampled_sketch_gives_the_same_groups_and_keeps_its_rings(tmp_path):
    matrix, planted = blocks([400] * 10, degree=160, stray=30)
    edges, ring, planted = sparse.triu(matrix).tocoo(), np.arange(4000, 4012), np.r_[planted, [10] * 12]
    inner = ring[np.array(np.triu_indices(12, 1))]
    sketch = sketch_of(np.r_[edges.row, inner[0], ring], np.r_[edges.col, inner[1], ring - 3000], min_edges=0)
    tree = publish_tree(tmp_path, tree_of(sketch))
    assert not tree.exact
    assert tree.levels().shape[1] == 1
    assert agreement(tree.communities(), planted[tree.ids]) > 0.99
    assert sorted(tree.tightest(5, 50).groups[0].members) == ring.tolist()
