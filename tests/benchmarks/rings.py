"""Are planted rings listed among the tightest groups? python -m tests.benchmarks.rings"""

import argparse
import tempfile
from collections import Counter

import numpy as np

import hcd
from tests.benchmarks.communities import all_levels, print_header, print_row
from tests.support import jobs
from tests.support.planted import accounts, adjacency
from tests.support.published import publish_tree


def listed(graph, *sizes, **options):
    with tempfile.TemporaryDirectory() as folder:
        return [group.members for group in publish_tree(folder, hcd.cluster(graph)).tightest(*sizes, **options).groups]


def as_groups(levels, rings):
    """The group of each ring's most common label, at each level."""
    return (np.flatnonzero(labels == np.bincount(labels[ring]).argmax()) for labels in levels for ring in rings)


def cases(seed):
    """Each sort's name, matrix and rings, hcd's list, and which vertices count."""
    matrix, rings = accounts(100_000, seed=seed)
    yield "Dense, among 100,000 accounts", matrix, rings, listed(matrix, 7, 40, limit=20), np.ones(100_000, bool)

    matrix, sorts = jobs.hidden_rings(seed, each=7)
    groups = listed(matrix, 10, 60, limit=21)
    for sort, rings in sorts.items():
        yield sort.capitalize(), matrix, rings, groups, np.ones(matrix.shape[0], bool)

    edges, rings = jobs.payments(seed, homes=10_000, rings=21)
    ids, ends = np.unique(edges, return_inverse=True)
    sketch = hcd.Sparsifier()
    sketch.update(*edges)
    groups = [ids.searchsorted(group) for group in listed(sketch, 6, 60, kind="account", limit=21)]
    matrix, is_account = adjacency(*ends.reshape(2, -1), len(ids)), np.char.startswith(ids, "account:")
    for first, sort in enumerate(("pooled cards", "one device", "a chain")):
        yield f"Payments: {sort}", matrix, [ids.searchsorted(ring) for ring in rings[first::3]], groups, is_account


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12])
    found, known = {}, None
    for seed in parser.parse_args().seeds:
        for name, matrix, rings, groups, counts in cases(seed):
            if known is None or known[0] is not matrix:
                known = matrix, all_levels(matrix)
            sources = {"listed": map(np.array, groups)} | {
                who: as_groups(each, rings) for who, each in known[1].items()
            }
            row = found.setdefault(name, Counter())
            row["planted"] += len(rings)
            for who, candidates in sources.items():
                row[who] += jobs.matched((group[counts[group]] for group in candidates), rings)
    print_header("Rings", "Planted", "Listed first", "A group of hcd", "Leiden", "Louvain", "Infomap")
    for name, row in found.items():
        print_row(name, *row.values())


if __name__ == "__main__":
    main()
