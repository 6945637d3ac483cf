import numpy as np
import pytest
from scipy import sparse

from hcd.errors import InputError
from hcd.sketch.sparsifier import Sparsifier
from hcd.tree.cost import EdgeScorer, dasgupta_cost
from tests.support.shapes import members, random_tree, shaped


@pytest.mark.parametrize("seed", range(4))
def test_the_cost_matches_its_definition(seed):
    tree, matrix = random_tree(80, seed)
    clusters = [set(leaves) for leaves in members(tree)]
    edges = zip(*np.triu(matrix).nonzero(), strict=True)
    expected = sum(matrix[edge] * min(len(cluster) for cluster in clusters if cluster >= set(edge)) for edge in edges)
    assert tree.cost == pytest.approx(expected)
    assert dasgupta_cost(tree, sparse.csr_array(matrix)) == pytest.approx(expected)
    assert dasgupta_cost(tree.linkage, matrix) == pytest.approx(expected)


def test_a_chain_of_a_hundred_thousand_joins_is_scored():
    n = 100_000
    linkage = np.c_[np.r_[0, n : 2 * n - 2], 1:n, np.zeros(n - 1), 2 : n + 1]
    assert dasgupta_cost(linkage, sparse.eye_array(n, k=1)) == n * (n + 1) / 2 - 1


@pytest.mark.parametrize(
    ("linkage", "message"),
    [
        ([[0, 1, 1, 2]], "2 leaves, but the graph 3"),
        ([[0, 3, 1, 2], [1, 2, 1, 3]], "row 0"),
        ([[0, 1, 1, 2], [np.nan, 3, 1, 3]], "row 1"),
        ([[0, 1, 1, 2], [1, 3, 1, 3]], "cluster 1 more than once"),
        ([0, 1, 2], "shape"),
        ("tree", "neither"),
    ],
)
def test_a_bad_linkage_is_refused(linkage, message):
    with pytest.raises(InputError, match=message):
        dasgupta_cost(linkage, np.ones((3, 3)))


def test_a_graph_is_matched_to_a_tree_by_id():
    matrix = np.array([[0, 5, 0], [5, 0, 1], [0, 1, 0]])
    assert dasgupta_cost(shaped(3, ids=["2", "0", "1"]), matrix) == 5 * 2 + 1 * 3
    with pytest.raises(InputError, match="vertex 2 has edges"):
        dasgupta_cost(shaped(3, ids=["02", "0", "1"]), matrix)


def test_batches_of_edges_are_scored_by_id():
    scorer = EdgeScorer(shaped(4, ids=["a", "7", "007", "d"]))
    scorer.add(["a", "007", "a", "x"], [7, "7", "a", "x"], [5, 1, 100, 100])
    scorer.add(["d", "x", "x"], ["007", "a", "y"])
    scorer.add([], [])
    for weight in ([1, -1], [1, np.nan], [1], ["heavy", 1]):
        with pytest.raises(InputError, match="weigh"):
            scorer.add(["a", "a"], ["d", "x"], weight)
    assert (scorer.cost, scorer.weight, scorer.unknown_weight) == (5 * 2 + 1 * 4 + 1 * 2, 7, 2)


def test_a_sketch_is_scored_by_id():
    sketch = Sparsifier()
    sketch.update(["a", "b", "b"], ["b", "c", "b"], [5, 1, 9])
    assert dasgupta_cost(shaped(3, ids=["b", "a", "c"]), sketch) == 5 * 3 + 1 * 3
    assert dasgupta_cost(shaped(0), Sparsifier()) == 0
