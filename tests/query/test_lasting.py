import duckdb
import pytest

import hcd
from hcd.daemon.metrics import _of_tree
from hcd.daemon.tree_job import TreeJob
from hcd.settings import Pipeline, Retention
from hcd.store.manifests import Changes
from tests.support.published import clique_edges, publish_cliques
from tests.support.scripted import ingest

A, B, C, D = list(range(12)), list(range(20, 28)), list(range(30, 36)), list(range(40, 45))


def ids(tree, *groups):
    return [tree.vertex(group[0]).community for group in groups]


def events(diff):
    return [(event.kind, event.community, event.parts) for event in diff.events]


def test_ids_follow_members_as_communities_grow_shrink_and_change_rank(tmp_path):
    assert ids(publish_cliques(tmp_path, A, B, C), A, B, C) == [1, 2, 3]
    tree = publish_cliques(tmp_path, A[:4], [*B, A[4]], [*C, *(f"new{i}" for i in range(20))])
    diff = tree.diff()
    assert ids(tree, A, B, C) == [1, 2, 3]
    assert diff.changes == Changes(moved=1, added=20, removed=7, churn=1 / 19)
    assert [(move.id, move.before, move.after) for move in (diff.moves[0], diff.moves[1], diff.moves[-1])] == [
        ("4", 1, 2),
        ("new19", None, 3),
        ("5", 1, None),
    ]
    assert [tree.diff(community=each).total_moves for each in (1, 2, 3, 4)] == [8, 1, 20, 0]
    assert _of_tree(tree.manifest, None)["churn"] == 1 / 19


def test_the_larger_part_keeps_the_id_through_a_split_or_a_merge(tmp_path):
    first = publish_cliques(tmp_path, A, B, C, D)
    second = publish_cliques(tmp_path, A[:7], A[7:], B + C)
    assert ids(second, A, A[7:], B, C) == [1, 5, 2, 2]
    expected = [("split", 1, [1, 5]), ("merge", 2, [2, 3]), ("birth", 5, []), ("death", 3, []), ("death", 4, [])]
    assert events(second.diff()) == expected
    assert events(second.diff(community=3)) == [expected[1], expected[3]]
    assert {move.id for move in second.diff().moves if move.after} == {*A[7:], *C}
    third = publish_cliques(tmp_path, A, B, C, D)
    assert ids(third, A, B, C, D) == [1, 2, 6, 7]
    assert third.diff(first).changes == Changes(births=2, deaths=2, moved=11, churn=11 / 31)
    assert third.diff(third).changes == Changes()


@pytest.mark.parametrize(
    ("groups", "kept"),
    [([A[:6], A[6:]], 1), ([A[:4], A[4:8], A[8:]], 0), ([[A[0], *range(100, 111)]], 0), ([D], 0)],
    ids=["halves", "thirds", "turnover", "nothing shared"],
)
def test_an_id_goes_to_one_community_at_most_and_only_if_that_is_mostly_the_same(tmp_path, groups, kept):
    publish_cliques(tmp_path, A)
    found = ids(publish_cliques(tmp_path, *groups), *groups)
    assert (found.count(1), len(set(found))) == (kept, len(groups))


def build(folder, *groups):
    """By a builder that has just started."""
    records = [edge for group in groups for edge in zip(*clique_edges([group]), strict=True)]
    ingest(folder, records)
    return TreeJob(Pipeline(str(folder), retention=Retention(keep_trees=2, keep_trees_for=0)), print).catch_up()


def test_ids_last_through_restarts_and_retention_and_sql_sees_them(tmp_path):
    for count in range(1, 5):
        version = build(tmp_path, *[D, C, B, A][:count])
    assert ids(hcd.load(tmp_path), D, C, B, A) == [1, 2, 3, 4]
    assert events(hcd.load(tmp_path, 3).diff()) == [("birth", 3, [])]  # though version 2 is gone
    nodes, communities = (
        duckdb.read_parquet(str(tmp_path / version.files[name].path)) for name in ("nodes", "communities")
    )
    assert nodes.filter("id = 40").select("community").fetchall() == [(1,)]
    assert communities.select("community, size").fetchall() == [(4, 12), (3, 8), (2, 6), (1, 5)]


@pytest.mark.parametrize("damaged", ["tables/*2-*-nodes.parquet", "trees/*2.json"])
def test_after_damage_ids_come_from_the_tree_before_and_none_is_reused(tmp_path, damaged):
    build(tmp_path, D)
    build(tmp_path, D, C)
    next(tmp_path.glob(damaged)).write_bytes(b"junk")
    assert build(tmp_path, D, C, B).facts.previous == 1
    kept, *others = ids(hcd.load(tmp_path), D, C, B)
    assert (kept, min(others) > 2) == (1, True)
    build(tmp_path, D, C, B, A)
    assert ids(hcd.load(tmp_path), D, C, B, A) == [1, *others, max(others) + 1]
