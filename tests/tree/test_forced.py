from itertools import combinations

import numpy as np

from tests.support.shapes import members, random_tree, shaped


def marked(tree, column):
    return [(tree.nodes.start[node], tree.nodes.stop[node]) for node in np.flatnonzero(column)]


def test_the_split_of_a_dominant_community_and_the_join_of_its_shard_are_forced():
    edges = [*combinations(range(12), 2), *combinations(range(12, 16), 2), (11, 12)]
    tree = shaped(16, *np.transpose(edges))
    assert marked(tree, tree.nodes.forced_split) == [(0, 16)]
    assert marked(tree, tree.nodes.forced_join) == [(8, 16)]


def test_nothing_is_forced_where_the_tree_follows_the_communities():
    tree = shaped(16, *np.transpose([*combinations(range(8), 2), *combinations(range(8, 16), 2), (7, 8)]))
    assert not tree.nodes.forced_split.any()
    assert not tree.nodes.forced_join.any()


def test_a_join_with_no_edge_across_is_forced():
    tree = shaped(4, [0, 2], [1, 3])
    assert marked(tree, tree.nodes.forced_join) == [(0, 4)]


def test_a_node_has_the_community_of_its_majority():
    tree, _ = random_tree(60, seed=3)
    for node, leaves in enumerate(members(tree)):
        counts = np.bincount(tree.communities()[leaves])
        assert tree.nodes.community[node] == (counts.argmax() if 2 * counts.max() > len(leaves) else -1)
