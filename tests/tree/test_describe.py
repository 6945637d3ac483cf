import pickle

import numpy as np
import pytest
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage, leaves_list

from tests.support.shapes import members, random_tree, shaped, split_depths


@pytest.mark.parametrize("n", [2, 3, 10, 150])
def test_the_linkage_is_valid_and_monotonic_and_keeps_the_leaf_order(n):
    tree, _ = random_tree(n, seed=n)
    assert is_valid_linkage(tree.linkage)
    assert is_monotonic(tree.linkage)
    assert np.array_equal(leaves_list(tree.linkage), tree.order)


def test_the_shape_comes_back_as_it_was_given():
    order = np.random.default_rng(0).permutation(100)
    tree = shaped(100, order=order, left_size=lambda size: size // 3 + 1 - (size == 3))
    assert np.array_equal(tree.order, order)
    assert np.array_equal(tree.split_depth, split_depths(100, lambda size: size // 3 + 1 - (size == 3)))
    assert tree.depth == tree.split_depth.max() + 1


@pytest.mark.parametrize("seed", range(4))
def test_each_figure_of_each_node_matches_its_definition(seed):
    tree, matrix = random_tree(60, seed)
    nodes, below, degree = tree.nodes, members(tree), matrix.sum(axis=1)
    for node, leaves in enumerate(below):
        rest = np.setdiff1d(np.arange(60), leaves)
        leaving = matrix[np.ix_(leaves, rest)].sum()
        assert tree.order[nodes.start[node] : nodes.stop[node]].tolist() == leaves
        assert nodes.size[node] == len(leaves)
        assert nodes.inside[node] == pytest.approx(matrix[np.ix_(leaves, leaves)].sum() / 2)
        assert nodes.leaving[node] == pytest.approx(leaving, rel=1e-12, abs=0)
        smaller_volume = min(degree[leaves].sum(), degree[rest].sum())
        assert nodes.conductance[node] == pytest.approx(leaving and leaving / smaller_volume)
        assert nodes.heaviest[node] in leaves
        assert degree[nodes.heaviest[node]] == pytest.approx(degree[leaves].max())
        if node >= 60:
            left, right = nodes.left[node], nodes.right[node]
            assert nodes.parent[left] == nodes.parent[right] == node
            assert nodes.cut[node] == pytest.approx(matrix[np.ix_(below[left], below[right])].sum())


def test_a_light_edge_is_not_lost_beside_heavy_ones():
    tree = shaped(4, [0, 1, 2], [1, 2, 3], [1e30, 0.25, 1e30])
    assert tree.nodes.leaving[4:].tolist() == [0.25, 0.25, 0]


def test_a_very_deep_tree_is_described():
    n = 50_000
    tree = shaped(n, np.zeros(n - 1, int), np.arange(1, n), left_size=lambda size: size - 1)
    assert tree.depth == n - 1
    assert tree.cost == n * (n + 1) / 2 - 1


@pytest.mark.parametrize("n", [0, 1])
def test_a_tree_needs_no_splits(n):
    tree = shaped(n)
    assert (len(tree), tree.cost, tree.depth, tree.linkage.shape) == (n, 0, 0, (0, 4))
    for labels in (tree.cut(n), tree.cut(max_size=5), tree.communities(), tree.communities(n), tree.ids, tree.order):
        assert labels.tolist() == [0] * n


def test_a_tree_pickles_before_and_after_its_figures_are_known():
    tree, _ = random_tree(40, seed=0)
    early = pickle.loads(pickle.dumps(tree))
    cost, labels = tree.cost, tree.communities()
    for copy in (early, pickle.loads(pickle.dumps(tree))):
        assert copy.cost == cost
        assert np.array_equal(copy.communities(), labels)
        assert np.array_equal(copy.linkage, tree.linkage)
