"""`hcd build` beside only reading the file with pyarrow, and beside only updating the sketch.

Each file is built at two lengths, and the rate is taken from the difference. That leaves out starting up and the
tree, which cost the same for both: the graph is small enough for the short file to hold nearly every pair.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import hcd

PIECE = 2_000_000
FORMATS = {"CSV": "csv", "CSV, gzip": "csv.gz", "Parquet": "parquet"}


def make_piece(vertices):
    rng = np.random.default_rng(0)
    names = rng.choice(10_000_000, vertices, replace=False)
    return pa.table({"source": rng.choice(names, PIECE), "target": rng.choice(names, PIECE)})


def write_files(piece, folder, suffix, lengths):
    paths = [folder / f"{pieces}.{suffix}" for pieces in lengths]
    if suffix == "parquet":
        for path, pieces in zip(paths, lengths, strict=True):
            pq.write_table(pa.concat_tables([piece] * pieces), path)
        return paths
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(piece, text, pyarrow.csv.WriteOptions(include_header=False))
    parts = [b"source,target\n", text.getvalue().to_pybytes()]
    header, body = [gzip.compress(part, 4) for part in parts] if suffix.endswith("gz") else parts
    for path, pieces in zip(paths, lengths, strict=True):
        with path.open("wb") as file:
            file.writelines([header, *[body] * pieces])
    return paths


def best_rate(action, *arguments):
    """Of one piece, with memory and caches warm: the hardest figure to be held against."""
    return PIECE / min(timeit.repeat(lambda: action(*arguments), number=1, repeat=7))


def update_rate(piece):
    sketch = hcd.Sparsifier()
    columns = [column.to_numpy() for column in piece.columns]
    return best_rate(sketch.update, *columns)


def build(path):
    """The command's seconds, and the most memory that its reading process held."""
    with tempfile.TemporaryDirectory() as store:
        command = [Path(sys.executable).with_name("hcd"), "build", path, "--store", store]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(f"hcd build {path} failed")
        return time.perf_counter() - start, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=50_000_000)
    parser.add_argument("--vertices", type=int, default=1000)
    options = parser.parse_args()
    piece, pieces = make_piece(options.vertices), max(options.edges // PIECE, 2)
    update = update_rate(piece)
    headings = "`hcd build` | pyarrow | `update` | Ratio to the slower | Memory, short / long file"
    print(f"| {pieces * PIECE:,} edges | {headings} |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, suffix in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            short, long = write_files(piece, Path(folder), suffix, [1, pieces])
            os.sync()  # or the first checkpoint would wait for these files to reach the disk
            read = best_rate(pq.read_table if suffix == "parquet" else pyarrow.csv.read_csv, short)
            short_seconds, short_peak = min(build(short), build(short))  # the first may compile
            long_seconds, long_peak = min(build(long), build(long))
        rate = (pieces - 1) * PIECE / (long_seconds - short_seconds)
        rates = " | ".join(f"{value / 1e6:.1f}M/s" for value in (rate, read, update))
        print(
            f"| {name} | {rates} | {rate / min(read, update):.2f} | {short_peak >> 20} / {long_peak >> 20} MiB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
