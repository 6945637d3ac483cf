import numpy as np
import pytest
from scipy import sparse

from hcd.errors import InputError
from hcd.kernels.graph import from_adjacency, from_edges


def dense(graph):
    n = len(graph.indptr) - 1
    matrix = sparse.csr_array((graph.weights, graph.indices, graph.indptr), (n, n)).toarray()
    assert np.count_nonzero(matrix) == len(graph.indices), "a row holds a repeat or a zero"
    return matrix


def test_repeats_add_up_in_either_direction_and_loops_and_zeros_go():
    rng = np.random.default_rng(0)
    source, target, weight = *rng.integers(30, size=(2, 500)), rng.integers(3, size=500)
    expected = np.zeros((32, 32))
    np.add.at(expected, (source, target), weight * (source != target))
    np.testing.assert_array_equal(dense(from_edges(32, source, target, weight)), expected + expected.T)


@pytest.mark.parametrize(("source", "target"), [([0], [3]), ([-1], [0]), ([0, 1], [1]), ([2**32], [1])])
def test_edges_that_do_not_fit_are_refused(source, target):
    with pytest.raises(InputError):
        from_edges(3, source, target)


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_symmetric_matrix_and_its_triangle_are_one_graph(form):
    upper = np.triu(np.random.default_rng(1).integers(3, size=(9, 9)), 1)
    for matrix in (upper, upper.T, upper + upper.T, upper + upper.T + np.eye(9)):
        np.testing.assert_array_equal(dense(from_adjacency(form(matrix))), upper + upper.T)


def test_the_directions_of_an_asymmetric_matrix_add_up():
    assert dense(from_adjacency([[0, 1], [2, 0]])).tolist() == [[0, 3], [3, 0]]


def test_rounding_does_not_make_a_matrix_asymmetric():
    assert dense(from_adjacency([[0, 1], [1 + 1e-12, 0]])).tolist() == [[0, 1], [1, 0]]


def test_small_integers_do_not_overflow_as_repeats_add_up():
    matrix = sparse.coo_array((np.array([100, 100], np.int8), ([0, 0], [1, 1])), (2, 2))
    assert dense(from_adjacency(matrix))[0, 1] == 200


def test_the_callers_matrix_is_untouched():
    matrix = sparse.csr_array(([1.0, 0.0, 2.0], [2, 1, 2], [0, 3, 3, 3]), (3, 3))
    assert dense(from_adjacency(matrix))[2].tolist() == [3, 0, 0]
    assert (matrix.data.tolist(), matrix.indices.tolist()) == ([1, 0, 2], [2, 1, 2])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 3)), "square"),
        ("edges.csv", "square"),
        ([[0, 1], [1]], "not a matrix"),
        ([["a", "b"], ["c", "d"]], "real numbers"),
        (np.ones((2, 2), complex), "real numbers"),
        ([[0, 1], [-1, 0]], r"-1.0 at \[1, 0\]"),
        ([[0, np.nan], [1, 0]], r"nan at \[0, 1\]"),
        ([[0, np.inf], [1, 0]], "inf at"),
        ([[0, 1e31], [1, 0]], "from 0 to 1e"),
    ],
)
def test_a_bad_matrix_is_refused_with_the_reason(matrix, message):
    with pytest.raises(InputError, match=message):
        from_adjacency(matrix)
