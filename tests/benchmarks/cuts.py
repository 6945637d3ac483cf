"""How far the sketch's cuts are from the true ones, and what that costs a tree: python -m tests.benchmarks.cuts"""

import numpy as np

import hcd
from tests.support.streams import adversarial_error, chained_cliques, group_cuts, matrix_of, planted, worst_error

VERTICES, ARRIVALS = 4000, 3_000_000


def cases(rng):
    """Name, stream, edges per vertex, and the number of parts that are sketched apart and merged."""
    even = planted(rng, VERTICES, ARRIVALS)
    for edges_per_vertex in (16, 32, 64):
        yield "Eight groups", even, edges_per_vertex, 1
    yield "The same, sorted by source", even.rows(np.argsort(even.source, stable=True)), 32, 1
    yield "The same, merged from eight parts", even, 32, 8
    yield "The same, with Pareto weights", even._replace(weight=1 + rng.pareto(1.1, ARRIVALS)), 32, 1
    yield "Hubs and repeats", planted(rng, VERTICES, ARRIVALS, skewed=True), 32, 1
    for links in (1, 100, 2000):
        yield (
            f"Cliques of 500, chained by {links:,} edge{'s' * (links > 1)}",
            chained_cliques(rng, 8, 500, links),
            32,
            1,
        )


def sketch_of(stream, edges_per_vertex, parts):
    sketches = [hcd.Sparsifier(edges_per_vertex, min_edges=0, seed=part) for part in range(parts)]
    for part, sketch in enumerate(sketches):
        sketch.update(*stream.rows(slice(part, None, parts)).edges)
        if part:
            sketches[0].merge(sketch)
    return sketches[0]


def main():
    rng = np.random.default_rng(0)
    print("| Stream | Edges per vertex | A vertex | Live | A group | Searched | Tree cost |\n" + "|---" * 7 + "|")
    for name, stream, edges_per_vertex, parts in cases(rng):
        sketch = sketch_of(stream, edges_per_vertex, parts)
        true, kept = matrix_of(*stream.edges, VERTICES), matrix_of(*sketch.edges(), VERTICES)
        errors = (
            worst_error(kept.sum(axis=0), true.sum(axis=0)),
            sketch.snapshot().cut_error,
            worst_error(group_cuts(kept, stream.group), group_cuts(true, stream.group)),
            adversarial_error(true, kept, rng, rounds=60),
        )
        on_sketch, on_all = (hcd.dasgupta_cost(hcd.cluster(graph), true) for graph in (kept, true))
        cells = " | ".join(f"{error:.1%}" for error in errors)
        print(f"| {name} | {edges_per_vertex} | {cells} | {on_sketch / on_all:.3f} |", flush=True)


if __name__ == "__main__":
    main()
