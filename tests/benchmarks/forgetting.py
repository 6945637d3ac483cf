"""Error and speed of decay, windows and deletions: python -m tests.benchmarks.forgetting [errors|speed|deletions]"""

import sys
import time

import numpy as np

import hcd
from tests.support.forgetting import present_weights
from tests.support.streams import adversarial_error, chained_cliques, group_cuts, matrix_of, planted, worst_error

BATCH = 100_000


def feed(sketch, *columns):
    """Returns edges a second."""
    started = time.perf_counter()
    for start in range(0, len(columns[0]), BATCH):
        sketch.update(*(column[start : start + BATCH] for column in columns))
    return len(columns[0]) / (time.perf_counter() - started)


def table(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def errors(rng):
    vertices, arrivals = 4000, 3_000_000
    even = planted(rng, vertices, arrivals)
    streams = {
        "Eight groups": even,
        "The same, with Pareto weights": even._replace(weight=1 + rng.pareto(1.1, arrivals)),
        "Hubs and repeats": planted(rng, vertices, arrivals, skewed=True),
        "Cliques of 500, chained by 10 edges": chained_cliques(rng, 8, 500, 10),
    }
    table("Stream", "Forgetting", "A vertex", "A group", "Searched", "Tree cost")
    for name, stream in streams.items():
        times = np.linspace(0, 1, len(stream.source), endpoint=False)
        for label, way in (("10 half-lives", {"half_life": 0.1}), ("2 windows", {"window": 0.5})):
            sketch = hcd.Sparsifier(min_edges=0, **way)
            feed(sketch, *stream.edges, times)
            true = matrix_of(stream.source, stream.target, present_weights(way, stream.weight, times), vertices)
            kept = matrix_of(*sketch.edges(), vertices)
            found = (
                worst_error(kept.sum(axis=0), true.sum(axis=0)),
                worst_error(group_cuts(kept, stream.group), group_cuts(true, stream.group)),
                adversarial_error(true, kept, rng, rounds=60),
            )
            on_sketch, on_all = (hcd.dasgupta_cost(hcd.cluster(graph), true) for graph in (kept, true))
            row(name, label, *(f"{error:.1%}" for error in found), f"{on_sketch / on_all:.3f}")


def speed(rng):
    arrivals = 20_000_000
    ends, times = rng.integers(20_000, size=(2, arrivals)), np.linspace(0, 1, arrivals)
    ways = {
        "None": {},
        "10 half-lives": {"half_life": 0.1},
        "100 half-lives": {"half_life": 0.01},
        "2 windows": {"window": 0.5},
        "10 windows": {"window": 0.1},
        "Deletions": {"deletions": True},
    }
    table("Forgetting", "Edges/s, sampling", "Edges/s, default budget")
    for label, way in ways.items():
        columns = (*ends, np.ones(arrivals), times)
        feed(hcd.Sparsifier(min_edges=0, **way), *(column[::100] % 500 for column in columns))  # loads the kernels
        rates = [feed(hcd.Sparsifier(min_edges=least, **way), *columns) for least in (0, 4_000_000)]
        row(label, *(f"{rate / 1e6:.1f}M" for rate in rates))


def deletions(rng):
    vertices = 4000
    stream = chained_cliques(rng, 20, 200)
    count, halves = len(stream.source), np.arange(vertices) // 100
    doomed = rng.integers(vertices, size=(2, 19 * count))
    weights = {
        "1": stream.weight,
        "1, in up to 1,000 repeats": np.minimum(rng.zipf(2.2, count), 1000),
        "Log-normal": rng.lognormal(size=count),
        "1, and a tenth of 100": np.where(rng.random(count) < 0.1, 100.0, 1.0),
        "Pareto": 1 + rng.pareto(1.2, count),
    }
    table("Weights", "Bytes a vertex", "Bridges", "Half a clique", "Live", "Not decoded", "Snapshot")
    emptied = hcd.Sparsifier(min_edges=0, deletions=True)
    for sign in (1, -1):
        feed(emptied, *doomed, np.full(doomed.shape[1], sign))
    for label, weight in weights.items():
        sketch = hcd.Sparsifier(min_edges=0, seed=1, deletions=True)
        repeated = weight.dtype.kind == "i"
        feed(sketch, *(stream.rows(np.repeat(np.arange(count), weight)).edges if repeated else (*stream[:2], weight)))
        sketch.merge(emptied)
        true = matrix_of(stream.source, stream.target, weight, vertices)
        kept = matrix_of(*sketch.edges(), vertices)
        started = time.perf_counter()
        snapshot = sketch.snapshot()
        seconds = time.perf_counter() - started
        found = [worst_error(group_cuts(kept, sides), group_cuts(true, sides)) for sides in (stream.group, halves)]
        cells = (f"{error:.1%}" for error in (*found, snapshot.cut_error))
        row(label, f"{sketch.nbytes / vertices:,.0f}", *cells, str(snapshot.undecoded_edges), f"{seconds:.1f} s")


if __name__ == "__main__":
    for part in (errors, speed, deletions):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(np.random.default_rng(0))
