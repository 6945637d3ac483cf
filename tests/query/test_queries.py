"""Each query against the plain definition, on trees of any shape."""

import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import hcd
from hcd.errors import InputError, StoreError
from hcd.query.answers import NotInTree
from tests.support.planted import accounts
from tests.support.published import publish_cliques, publish_tree
from tests.support.shapes import members, random_tree, shaped


@pytest.fixture(scope="module", params=[1, 2, 60])
def case(request, tmp_path_factory):
    """The tree, its graph, and each node's leaves with the heaviest first."""
    tree, matrix = random_tree(request.param, seed=request.param)
    tree = publish_tree(tmp_path_factory.mktemp("store"), tree)
    weight = tree.nodes.leaving[: len(tree)]
    assert weight == pytest.approx(matrix.sum(axis=1))
    return tree, matrix, [sorted(leaves, key=lambda leaf: (-weight[leaf], leaf)) for leaves in members(tree)]


def paged(query, field, limit=7):
    rows, offset = [], 0
    while offset is not None:
        page = query(offset=offset, limit=limit)
        rows, offset = rows + getattr(page, field), page.next_offset
    assert len(rows) == page.total
    return rows


def test_ancestors_paths_and_common_clusters(case):
    tree, _, below = case
    labels, many = tree.communities(), tree.vertices([*range(len(tree)), "007"])
    assert (many.vertices[-1], many.unknown) == (None, ["007"])
    for leaf in range(len(tree)):
        holders = [node for node in reversed(range(len(below))) if leaf in below[node]]
        vertex, path = tree.vertex(str(leaf)), tree.path(leaf)
        assert (vertex.id, vertex.community, vertex.community_size) == (leaf, labels[leaf], sum(labels == labels[leaf]))
        assert vertex.ancestors == many.vertices[leaf].ancestors == holders[:-1]
        assert vertex.ancestor_sizes == [len(below[node]) for node in holders[:-1]]
        assert [cluster.node for cluster in path.nodes] == holders
        for parent, child, sibling in zip(path.nodes, path.nodes[1:], path.siblings, strict=False):
            assert {child.node, sibling.node} == set(parent.children)
        other = leaf * 7 % len(tree)
        assert tree.common(leaf, other).cluster.node == min(node for node in holders if other in below[node])


def test_nodes_have_their_figures_labels_and_members(case):
    tree, matrix, below = case
    listed = tree.subtree(max_nodes=1000).nodes
    assert sorted(cluster.node for cluster in listed) == list(range(len(below)))
    for cluster in listed:
        leaves = below[cluster.node]
        inside = matrix[np.ix_(leaves, leaves)].sum() / 2
        assert (cluster.size, cluster.label) == (len(leaves), leaves[:3])
        assert cluster.density == pytest.approx(inside / max(len(leaves) * (len(leaves) - 1) / 2, 1))
        found = paged(lambda node=cluster.node, **page: tree.members(node=node, **page), "members")
        assert [member.id for member in found] == leaves


def test_a_subtree_keeps_to_its_depth_and_opens_the_largest_first(case):
    tree = case[0]
    assert {cluster.node for cluster in tree.subtree(depth=2).nodes} == set(np.flatnonzero(tree.nodes.depth <= 2))
    listed = tree.subtree(max_nodes=10).nodes
    opened = {cluster.parent for cluster in listed}
    assert len(listed) == min(9, 2 * len(tree) - 1)
    assert min((c.size for c in listed if c.node in opened), default=1) >= max(
        c.size for c in listed if c.node not in opened
    )


def test_cuts_list_the_subtrees_that_cut_labels(case):
    tree, _, below = case
    for count, max_size in ((1, None), (min(9, len(tree)), None), (len(tree), None), (None, 5)):
        labels = tree.cut(count, max_size=max_size)
        found = paged(lambda c=count, m=max_size, **page: tree.clusters(c, max_size=m, **page), "clusters")
        assert sorted(sorted(below[c.node]) for c in found) == sorted(
            list(np.flatnonzero(labels == x)) for x in set(labels)
        )


def test_communities_are_listed_with_their_members_and_places(case):
    tree, _, below = case
    labels, listed = tree.communities(), paged(tree.list_communities, "communities", limit=2)
    assert [community.size for community in listed] == sorted(np.unique(labels, return_counts=True)[1], reverse=True)
    for community in listed:
        leaves = [leaf for leaf in below[-1] if labels[leaf] == community.community]
        assert [member.id for member in tree.members(community.community).members] == leaves
        one = tree.community(community.community)
        assert (one.community, community.label) == (community, leaves[:3])
        assert one.holder.node == min(node for node, held in enumerate(below) if set(leaves) <= set(held))
        covered = [leaf for cluster in one.clusters for leaf in below[cluster.node]]
        assert len(covered) == len(set(covered))
        assert set(leaves) <= set(covered) or len(one.clusters) == 20


@pytest.mark.parametrize("by", ["both", "density", "conductance"])
def test_tight_groups_are_ranked_disjoint_and_in_range(case, by):
    tree, matrix, _ = case
    groups = tree.tightest(2, 12, by=by).groups
    scores = [{"both": g.tightness, "density": g.density}.get(by, -g.conductance) for g in groups]
    assert scores == pytest.approx(sorted(scores, reverse=True))
    assert len({vertex for group in groups for vertex in group.members}) == sum(group.size for group in groups)
    assert bool(tree.tightest(2, None, by=by).groups) == matrix.any()
    for group in groups:
        assert 2 <= group.size <= 12
        assert connected_components(matrix[np.ix_(group.members, group.members)])[0] == 1
        assert group.inside == pytest.approx(matrix[np.ix_(group.members, group.members)].sum() / 2)


def test_planted_rings_come_first_even_where_the_tree_splits_them(tmp_path):
    adjacency, rings = accounts(4000, rings=5)
    upper = np.triu(np.ones((8, 8)), 1).nonzero()
    groups = publish_tree(tmp_path / "rings", hcd.cluster(adjacency)).tightest(7, 40, limit=5).groups
    for ring in map(set, rings):
        assert any(len(ring & set(group.members)) >= 0.8 * len(ring | set(group.members)) for group in groups)
    torn = publish_tree(tmp_path / "torn", shaped(16, upper[0] + 4, upper[1] + 4))
    assert sorted(torn.tightest(4).groups[0].members) == list(range(4, 12))


def test_search_puts_the_very_id_first_and_then_the_heaviest(tmp_path):
    tree = publish_cliques(tmp_path / "text", ["ab", "a.", "AB1", "b", "abc"])
    assert [member.id for member in tree.search("ab").members] == ["ab", "abc", "AB1"]
    assert [member.id for member in tree.search("a.").members] == ["a."]
    assert [member.id for member in publish_cliques(tmp_path / "numbers", range(12)).search(1).members] == [1, 11, 10]


def test_a_time_picks_the_tree_that_was_newest_then(tmp_path):
    now = datetime.now(UTC)
    for hours in (30, 10, 0):
        publish_cliques(tmp_path, "abc", created=now - timedelta(hours=hours))
    times = ("24h", now - timedelta(hours=10), (now - timedelta(hours=1)).replace(tzinfo=None).isoformat(), "0s")
    assert [hcd.load(tmp_path, at=at).version for at in times] == [1, 2, 2, 3]
    assert hcd.load(tmp_path, 1).vertex("a").age_seconds == pytest.approx(30 * 3600, abs=300)
    with pytest.raises(StoreError, match="oldest: version 1"):
        hcd.load(tmp_path, at="2d")
    with pytest.raises(InputError, match="not a time"):
        hcd.load(tmp_path, at="5")


def test_mistakes_are_named_and_a_tree_pickles(tmp_path):
    tree = pickle.loads(pickle.dumps(publish_cliques(tmp_path, "abc")))
    with pytest.raises(NotInTree, match="tree version 1 has no vertex 'z'"):
        tree.common("a", "z")
    for mistake in ({"offset": -1}, {"limit": 0}, {"limit": 1.5}, {"node": 0}):
        with pytest.raises(InputError):
            tree.members(1, **mistake)
    assert tree.diff().since is None
