import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hcd.kernels.union_find import find, singletons, unite


def test_sets_are_the_connected_components():
    source, target = np.random.default_rng(0).integers(500, size=(2, 300))
    count, label = connected_components(coo_array((np.ones(300), (source, target)), shape=(500, 500)), directed=False)
    sets = singletons(500)
    joins = sum(unite(sets, first, second) for first, second in zip(source, target, strict=True))
    roots = np.array([find(sets, item) for item in range(500)])
    assert joins == 500 - count
    assert len(set(zip(roots, label, strict=True))) == len(set(roots)) == count
    assert np.array_equal(-sets[roots], np.bincount(label)[label])
