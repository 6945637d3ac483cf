"""Communities on planted graphs beside Louvain's, and what they cost: python -m tests.benchmarks.communities"""

import argparse
import time

import numpy as np
from scipy import sparse
from sknetwork.clustering import Louvain

import hcd
from hcd.tree.tables import to_tables
from tests.support.planted import accounts, adjacency, adjusted_rand, blocks, overlaps, rings_on_top

PLANTED = {
    "9,000 + 500 + 500": ([9000, 500, 500], 20, 1),
    "7,000 + 2,000 + 1,000": ([7000, 2000, 1000], 20, 1),
    "8,000 + 200 × 8, unlinked": ([8000] + [8] * 200, 20, 0),
    "50 × 100, half the edges at random": ([100] * 50, 8, 8),
    "One random block of 10,000": ([10_000], 20, 0),
}


def quality(seed):
    print("| Planted groups | Found | Worst overlap | Louvain: found | Louvain: worst overlap |")
    print("| --- | --- | --- | --- | --- |")
    for name, (sizes, degree, stray) in PLANTED.items():
        matrix, planted = blocks(sizes, degree, stray, seed)
        found = hcd.cluster(matrix, seed=seed).communities(), Louvain().fit_predict(sparse.csr_matrix(matrix))
        cells = (f"{labels.max() + 1} | {overlaps(labels, planted).min():.2f}" for labels in found)
        print(f"| {name} | {' | '.join(cells)} |")


def rings(seed):
    matrix, planted = accounts(100_000, seed=seed)
    edges = sparse.triu(matrix).tocoo()
    old = np.random.default_rng(seed).random(edges.nnz) < 0.95
    before = hcd.cluster(adjacency(edges.row[old], edges.col[old], 100_000, edges.data[old]), seed=seed)
    labels = before.communities()
    after = hcd.cluster(matrix, seed=seed, previous=before)
    print(f"| Planted rings among the 20 tightest cores, of 100,000 accounts | {rings_on_top(after, planted)} of 20 |")
    print(
        f"| Adjusted Rand index there, across the last 5% of edges | {adjusted_rand(labels, after.communities()):.3f} |"
    )


def speed(n, seed):
    matrix, _ = blocks([n // 2] + [n // 20] * 5 + [250] * (n // 1000), degree=48, stray=12, seed=seed)
    start = time.process_time()
    tree = hcd.cluster(matrix, seed=seed)
    built = time.process_time()
    to_tables(tree)
    print(f"| CPU seconds for a tree of {len(tree):,} vertices and {matrix.nnz // 2:,} pairs | {built - start:.1f} |")
    print(f"| CPU seconds for its communities, cores and node figures | {time.process_time() - built:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vertices", type=int, default=200_000, help="of the graph that is timed")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    quality(options.seed)
    print("\n| Measure | Result |\n| --- | --- |")
    rings(options.seed)
    speed(options.vertices, options.seed)
