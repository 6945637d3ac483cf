"""The oracle's reads, time and accuracy as a planted graph grows, beside a whole tree on the fast effort."""

import argparse
import time

import numpy as np

import hcd
from tests.oracle.hierarchies import accuracies, even_paths, hierarchy_cost, planted

QUERIES = 1000
COST_UP_TO = 1_000_000  # the cost takes a query for every vertex


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def measure(n, with_tree):
    """Prints a row, and returns the entries that preprocessing read."""
    graph, true = planted(n, even_paths(2, 2, 2))
    oracle, building = timed(lambda: hcd.Oracle(graph))
    probes, asked = oracle.probes, np.random.default_rng(0).choice(n, QUERIES, replace=False)
    found, placing = timed(lambda: oracle.query(asked))
    cells = [f"{n:,}", f"{probes:,}", f"{probes / graph.nnz:.1%}", f"{building:.2f} s"]
    cells += [f"{(oracle.probes - probes) / QUERIES:.0f}", f"{placing / QUERIES * 1e6:.0f} µs"]
    cells += [f"{min(accuracies(found, true[asked])):.3f}", "", ""]
    if n <= COST_UP_TO:
        cells[-2] = f"{hierarchy_cost(graph, oracle.query(np.arange(n))) / hierarchy_cost(graph, true):.3f}"
    if with_tree:
        seconds = timed(lambda: hcd.cluster(graph, effort="fast"))[1]
        cells[-1] = f"{seconds:.1f} s, {seconds / (building + placing):.0f}×"
    print(f"| {' | '.join(cells)} |", flush=True)
    return probes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vertices", type=int, nargs="+", default=[10**4, 10**5, 10**6, 4 * 10**6, 10**7])
    parser.add_argument("--trees-up-to", type=int, default=10**6, metavar="VERTICES")
    options = parser.parse_args()
    small = planted(2000, even_paths(2)).graph
    hcd.Oracle(small)
    hcd.cluster(small, effort="fast")
    print("| Vertices | Entries read | Share | Build | Reads a query | Query | Accuracy | Cost | Whole tree |")
    print("|---" * 9 + "|")
    probes = [measure(n, n <= options.trees_up_to) for n in options.vertices]
    if len(probes) > 1:
        print(f"\nReads grow as n^{np.polyfit(np.log(options.vertices), np.log(probes), 1)[0]:.2f}.")


if __name__ == "__main__":
    main()
