import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster

from hcd.errors import InputError
from tests.support.shapes import members, random_tree, shaped


def groups(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels.tolist())}


def test_a_cut_by_count_gives_exactly_that_many_subtrees_from_left_to_right():
    tree, _ = random_tree(50, seed=1)
    subtrees = {frozenset(leaves) for leaves in members(tree)}
    for count in range(1, 51):
        labels = tree.cut(clusters=count)
        assert len(groups(labels)) == count == labels.max() + 1
        assert groups(labels) <= subtrees
        assert (np.diff(labels[tree.order]) >= 0).all()


@pytest.mark.parametrize("limit", [1, 2, 7, 49, 50, np.inf])
def test_cuts_by_size_and_by_height_agree_with_scipy(limit):
    tree, _ = random_tree(50, seed=2)
    expected = groups(fcluster(tree.linkage, limit, "distance"))
    assert groups(tree.cut(height=limit)) == groups(tree.cut(max_size=limit)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"clusters": 2, "height": 3}, "exactly one"),
        ({"clusters": 0}, "from 1 to the 5 leaves"),
        ({"clusters": 6}, "from 1 to the 5 leaves"),
        ({"clusters": 2.5}, "whole number"),
        ({"max_size": 0}, "max_size must be"),
        ({"height": float("nan")}, "height must be"),
        ({"height": "3"}, "height must be"),
    ],
)
def test_a_bad_cut_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        shaped(5).cut(**options)


def test_callers_cannot_change_a_tree_through_what_it_returns():
    tree = shaped(4, [0, 2], [1, 3])
    tree.communities()[:] = 9
    assert tree.communities().tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="read-only"):
        tree.nodes.size[0] = 9
