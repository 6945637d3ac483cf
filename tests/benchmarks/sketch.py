"""Speed and memory of the sketch, beside summing every edge into a SciPy matrix. Reads memory from Linux's /proc.

python -m tests.benchmarks.sketch                     the comparison, text ids and small batches
python -m tests.benchmarks.sketch --memory            measured bytes beside those of hcd.sketch.memory
python -m tests.benchmarks.sketch --arrivals 1e9      memory and cut error as one stream goes on
"""

import argparse
import ctypes
import multiprocessing
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from hcd import Sparsifier
from hcd.sketch.memory import sketch_memory
from tests.support.streams import group_cuts, matrix_of, planted, worst_error

BATCH = 2_000_000
MIB = 2**20


def resident(field="VmRSS"):
    """Bytes now, or with "VmHWM" at the peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def load_kernels():
    sketch = Sparsifier(2, 0)
    sketch.update(*planted(np.random.default_rng(0), 80, 2000).edges)
    sketch.update(["a"], ["b"])
    sketch.edges()


def batches(vertices, arrivals, size=BATCH):
    rng = np.random.default_rng(0)
    return (planted(rng, vertices, size) for _ in range(arrivals // size))


def text_ids(vertices):
    return pa.array([f"account-{vertex}" for vertex in range(vertices)])


class SciPySum:
    def __init__(self, vertices):
        self.matrix = sparse.csr_array((vertices, vertices))

    def update(self, source, target, weight):
        ends = np.minimum(source, target).astype(np.int32), np.maximum(source, target).astype(np.int32)
        self.matrix = self.matrix + sparse.csr_array((weight, ends), self.matrix.shape)

    def edges(self):
        return self.matrix


def ingest(keeper, vertices, arrivals):
    """Edges a second, counting one edges(); bytes gained at the peak of the updates; the longest update."""
    load_kernels()
    taker = Sparsifier(min_edges=0) if keeper == "hcd" else SciPySum(vertices)
    deque(batches(vertices, 2 * BATCH), maxlen=1)  # so that the peak of making a batch is not counted
    before, seconds = resident("VmHWM"), []
    for batch in batches(vertices, arrivals):
        seconds.append(timed(taker.update, *batch.edges))
    gained = resident("VmHWM") - before
    return arrivals / (sum(seconds) + timed(taker.edges)), gained, max(seconds)


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def compare():
    print("| 100M arrivals on | Kept in | Edges/s | Peak memory | Longest update of 2M |\n|---|---|---|---|---|")
    for vertices in (20_000, 1_000_000):
        for keeper in ("hcd", "SciPy"):
            speed, gained, pause = in_new_process(ingest, keeper, vertices, 100_000_000)
            print(
                f"| {vertices:,} vertices | {keeper} | {speed / 1e6:.1f}M | {gained / MIB:,.0f} MiB | {pause:.1f} s |"
            )

    print("\n| Ids | Vertices | Edges a batch | Edges/s |\n|---|---|---|---|")
    for text, vertices, size, arrivals in (
        (False, 2000, 1, 10_000),
        (False, 2000, 100, 500_000),
        (False, 2000, 2000, 10_000_000),
        (True, 2000, 2000, 10_000_000),
        (True, 2_000_000, 2000, 10_000_000),
    ):
        sketch, names, seconds = Sparsifier(), text_ids(vertices), 0.0
        rng = np.random.default_rng(0)
        for _ in range(arrivals // size):
            ends = rng.integers(vertices, size=(2, size))
            seconds += timed(sketch.update, *(map(names.take, ends) if text else ends))
        print(f"| {'Arrow text' if text else 'int64'} | {vertices:,} | {size:,} | {arrivals / seconds / 1e6:.2g}M |")


def footprint(vertices, edges_per_vertex, min_edges, text):
    """Pairs of measured and predicted bytes, for a sketch that has been full."""
    load_kernels()
    sketch, names = Sparsifier(edges_per_vertex, min_edges), text_ids(vertices if text else 0)
    forget_peak()
    before, held = resident(), 0
    for source, target, *_ in batches(vertices, 2 * max(edges_per_vertex * vertices, min_edges), size=50_000):
        sketch.update(*((names.take(source), names.take(target)) if text else (source, target)))
        held, stats = max(held, resident() - before), sketch.stats()
        if not stats["exact"] and stats["stored_edges"] > 0.97 * stats["budget"]:
            break
    peak = resident("VmHWM") - before
    ctypes.CDLL(None).malloc_trim(0)
    forget_peak()
    before = resident()
    sketch.snapshot()
    snapshot = resident("VmHWM") - before
    state = sum(value.nbytes for value in sketch.state().values() if isinstance(value, np.ndarray))
    predicted = sketch_memory(stats["vertices"], stats["budget"], stats["id_bytes"])
    return list(zip((held, peak, state, snapshot), predicted, strict=True))


def memory():
    print("| MiB, measured (predicted) | Held | Peak | State | Snapshot |\n|---|---|---|---|---|")
    for name, case in {
        "10,000 vertices, 4M pairs": (10_000, 32, 4_000_000, False),
        "300,000 vertices, 9.6M pairs": (300_000, 32, 0, False),
        "1.5M text ids, 6M pairs": (1_500_000, 4, 0, True),
    }.items():
        cells = (f"{measured / MIB:,.0f} ({said / MIB:,.0f})" for measured, said in in_new_process(footprint, *case))
        print(f"| {name} | {' | '.join(cells)} |")


def long_run(arrivals, vertices=20_000):
    print("| Arrivals | Memory | Pairs | Live cut error | Worst group's cut error |\n|---|---|---|---|---|")
    sketch, true_cuts = Sparsifier(min_edges=0), np.zeros(8)
    size, report_at = 100_000, 1_000_000
    for done, (source, target, weight, group) in enumerate(batches(vertices, arrivals, size), 1):
        sketch.update(source, target, weight)
        crossing = group[source] != group[target]
        true_cuts += np.bincount(group[source], crossing) + np.bincount(group[target], crossing)
        if done * size in (report_at, arrivals):
            report_at *= 10
            kept_cuts = group_cuts(matrix_of(*sketch.edges(), vertices), group)
            print(
                f"| {done * size:,} | {sketch.nbytes / MIB:.1f} MiB, {resident() / MIB:.0f} in the process "
                f"| {sketch.stats()['stored_edges']:,} | {sketch.snapshot().cut_error:.2%} "
                f"| {worst_error(kept_cuts, true_cuts):.2%} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--arrivals", type=float)
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    load_kernels()
    if options.arrivals:
        long_run(int(options.arrivals))
    elif options.memory:
        memory()
    else:
        compare()
