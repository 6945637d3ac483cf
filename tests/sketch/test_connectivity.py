"""The bounds are true, checked against maximum flows."""

import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import maximum_flow

from hcd.sketch.connectivity import LINK, anchor, anchored_bound, connectivity, strengthen
from hcd.sketch.packing import widen
from hcd.sketch.pairs import Pairs
from hcd.sketch.sampling import VERTEX
from hcd.sketch.scan import scan
from tests.support.streams import matrix_of, planted


def random_graph(seed, vertices, arrivals):
    rng = np.random.default_rng(seed)
    source, target, _ = planted(rng, vertices, arrivals, groups=4, inside=0.7).edges
    matrix = matrix_of(source, target, rng.integers(1, 5, arrivals), vertices)
    low, high = np.nonzero(np.triu(matrix.toarray()))
    return matrix, Pairs(low << 32 | high, matrix.toarray()[low, high], np.zeros(len(low), np.int32))


@pytest.mark.parametrize("vertices", [4, 32, 36, 1100])
def test_the_scan_always_takes_a_most_attached_vertex(vertices):
    matrix, pairs = random_graph(0, vertices, 3 * vertices)
    visited = scan(pairs, vertices, first=2)
    assert visited.order[0] == 2
    dense, attached = matrix.toarray(), np.zeros(vertices)
    for vertex, attachment in zip(*visited, strict=True):
        assert widen(attachment) == attached[vertex] == attached.max()
        attached += dense[vertex]
        attached[vertex] = -np.inf


@pytest.mark.parametrize("seed", range(6))
def test_no_bound_is_above_the_lightest_cut(seed):
    matrix, pairs = random_graph(seed, 28, 30 + 60 * seed)
    links, vertices = np.zeros(28, LINK), np.zeros(28, VERTEX)
    for first in (0, 9, 18):
        strengthen(links, pairs, first)
    between = anchor(links, vertices)
    capacities, bounds, flows = matrix.astype(np.int32), [], []
    for one, other in itertools.combinations(range(28), 2):
        bounds.append(widen(connectivity(links, one, other)))
        flows.append(maximum_flow(capacities, one, other).flow_value)
        anchors = vertices["anchor"][[one, other]]
        if anchors[0] != anchors[1]:
            assert widen(anchored_bound(between, *anchors)) == bounds[-1]
    assert np.all(np.less_equal(bounds, flows))
    assert sum(bounds) > 0.5 * sum(flows)
