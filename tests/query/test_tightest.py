import pytest

from hcd.errors import InputError
from hcd.query import tight
from tests.support.nested import DEPARTMENTS, FIRMS, TEAMS, A, B, C, E, names, publish_firms, publish_nested
from tests.support.published import publish_cliques


def test_a_core_hides_what_it_overlaps_and_levels_compete(tmp_path):
    tree = publish_firms(tmp_path)
    groups = tree.tightest(3, 30).groups
    found = [(group.kind, group.core, group.level, group.size) for group in groups]
    assert found == [("core", 0, 1, 4), ("community", None, 2, 8), ("community", None, 2, 4), ("community", None, 1, 3)]
    assert [group.community for group in groups[1:]] == [6, 9, 3]
    assert groups[0].community == tree.vertex(groups[0].members[0]).community
    assert sorted(groups[0].members) == B[:2] + C[:2]
    for group in groups:
        assert group.tightness == pytest.approx(4 * group.inside**2 / (2 * group.inside + group.leaving) / group.size)
    assert [group.community for group in tree.tightest(9, 20).groups] == [1, 2]
    assert [group.size for group in tree.tightest(3, None, by="conductance", limit=10**30).groups] == [3, 22]


def test_a_core_that_is_a_community_is_shown_as_that(tmp_path):
    tree = publish_nested(tmp_path, FIRMS, DEPARTMENTS, TEAMS, default=1, cores=[A, E])
    assert [(group.kind, group.community) for group in tree.tightest(3, 7, limit=2).groups] == [
        ("community", 6),
        ("community", 3),
    ]


def test_with_a_kind_only_such_vertices_count(tmp_path):
    ring = names("account", 0, 6) + names("card", 0, 2)
    household = [*names("account", 6, 8), *names("card", 2, 8), "accounts:1", "account"]
    mules = names("account", 8, 20) + names("card", 8, 10)
    tree = publish_nested(tmp_path, [ring, household, mules], cores=[mules[6:]])
    assert [group.counted for group in tree.tightest(6, 10).groups] == [8, 10, 8]
    answer = tree.tightest(3, 6, "account")
    assert [(group.counted, group.size, set(group.members)) for group in answer.groups] == [
        (6, 8, set(mules[6:])),
        (6, 8, set(ring)),
    ]
    assert answer.kind == "account"
    assert [group.counted for group in tree.tightest(5, 9, kind="card").groups] == [6]
    for kind in ("acount", "account:", "", "\ud800"):
        with pytest.raises(InputError, match=r"no vertex is of kind .*: 'account', 'card', 'accounts'$"):
            tree.tightest(kind=kind)


@pytest.mark.parametrize("ids", [range(6), "abcdef"])
def test_ids_without_a_colon_have_no_kind(tmp_path, ids):
    with pytest.raises(InputError, match="no id here has one"):
        publish_cliques(tmp_path, ids).tightest(kind="a")


def test_a_list_that_is_cut_says_so_and_the_rest_can_be_fetched(tmp_path, monkeypatch):
    monkeypatch.setattr(tight, "_LISTED_MEMBERS", 3)
    tree = publish_firms(tmp_path)
    groups = tree.tightest(3, 30).groups
    assert [group.truncated for group in groups] == [True, True, True, False]
    for group in groups:
        which = {"community": group.community} if group.core is None else {"core": group.core}
        ids = [each.id for start in range(0, 9, 3) for each in tree.members(**which, offset=start, limit=3).members]
        assert (len(set(ids)), ids[:3]) == (group.size, group.members)
