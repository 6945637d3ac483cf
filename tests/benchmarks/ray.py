"""A backfill on two Ray workers beside one held to one core, and the costs that size a larger cluster."""

import argparse
import gzip
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import hcd
from hcd.store.objects import Objects
from hcd.store.states import read_state, write_state
from tests.support.command import HCD, status
from tests.support.graphs import nested_edges
from tests.support.ray import local_ray

FILES, PIECE, VERTICES = 8, 1_000_000, 20_000


def write_files(folder, edges):
    """Each file repeats a piece of its own, which keeps the writing short."""
    for number in range(FILES):
        source, target = nested_edges(VERTICES, PIECE, seed=number)[:2]
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(
            pa.table([source, target], ["u", "v"]), text, pyarrow.csv.WriteOptions(include_header=False)
        )
        piece = gzip.compress(text.getvalue().to_pybytes(), 1)
        (folder / f"{number}.csv.gz").write_bytes(piece * (edges // FILES // PIECE))
    return sorted(folder.glob("*.gz"))


def backfill(files, workers):
    """The edges and seconds of the whole command, with Ray and hcd both held to one core for each worker."""
    cores = ["taskset", "--cpu-list", f"0-{workers - 1}"]
    with local_ray("--nodes", 1, "--cpus", workers, prefix=cores) as cluster, tempfile.TemporaryDirectory() as store:
        command = [*cores, HCD, "build", *files, "--store", store, "--workers", str(workers), "--min-edges", "0"]
        start = time.perf_counter()
        subprocess.run(command, env=cluster, check=True, capture_output=True)
        return time.perf_counter() - start, status(store)["edges"]


def shard_costs(vertices):
    """Per vertex of full sketches: bytes stored, and seconds to store one, and to read and merge one."""
    shards = [hcd.Sparsifier(min_edges=0, seed=seed) for seed in range(4)]
    for seed, shard in enumerate(shards):
        shard.update(*nested_edges(vertices, 50 * vertices, seed=seed)[:2])
    with tempfile.TemporaryDirectory() as folder:
        objects, start = Objects(folder), time.perf_counter()
        states = [write_state(objects, 1, str(seed), shard.state()) for seed, shard in enumerate(shards[1:])]
        stored = time.perf_counter()
        for state in states:
            shards[0].merge(hcd.Sparsifier.from_state(read_state(objects, state)))
        costs = [sum(chunk.size for state in states for chunk in state.chunks), stored - start]
    return np.array([*costs, time.perf_counter() - stored]) / len(states) / vertices


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=320_000_000)
    parser.add_argument("--vertices", type=int, default=100_000, help="of the sketches that are merged")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(Path(folder), options.edges)
        (one, edges), (two, _) = backfill(files, 1), backfill(files, 2)
    size, store, merge = shard_costs(options.vertices)
    print("| Measured | |\n| --- | --- |")
    print(f"| {edges:,} edges in {FILES} gzipped files, one worker on one core | {one:.1f} s |")
    print(f"| The same, two workers on two cores | {two:.1f} s, {one / two:.2f} times as fast |")
    print(f"| Per edge and core | {2 * two / edges * 1e9:.0f} ns |")
    print(
        f"| Per vertex of a full sketch: checkpoint size, and time to write it | {size:.0f} B, {store * 1e6:.1f} µs |"
    )
    print(f"| Per vertex and merge, with reading | {merge * 1e6:.1f} µs |")


if __name__ == "__main__":
    main()
