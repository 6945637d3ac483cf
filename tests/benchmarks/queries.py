"""On a tree of a million leaves: loading, queries over HTTP, and a swap under load."""

import argparse
import contextlib
import http.client
import json
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hcd
from tests.support.command import Running
from tests.support.planted import block_edges
from tests.support.published import publish_tree

_BLOCK = 50


def build(folder, leaves):
    """Two versions of a tree that halves a row of random blocks. The builder would only make this slower."""
    from hcd.kernels.graph import from_edges
    from hcd.tree.describe import describe

    random = np.random.default_rng(0)
    source, target, _ = block_edges(random, [_BLOCK] * (leaves // _BLOCK), degree=8, stray=0.1)
    name, gap = random.permutation(leaves), np.arange(1, leaves)
    split_depth = (leaves - 1).bit_length() - 1 - np.log2(gap & -gap).astype(int)
    graph = from_edges(leaves, name[source], name[target], random.lognormal(0, 0.3, len(source)))
    ids = pa.array([f"user:{number}" for number in range(leaves)], pa.large_string())
    tree = describe(graph, ids, name, split_depth, exact=True, balance=0)
    for _ in range(2):
        publish_tree(folder, tree)


def seconds(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


class Client(http.client.HTTPConnection):
    def get(self, path, body=None):
        self.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        answer = self.getresponse()
        return answer.status, answer.read()

    def answer(self, path, body=None):
        status, content = self.get(path, body)
        assert status == 200, content
        return content


def row(name, value):
    print(f"| {name} | {value} |", flush=True)


def compare(name, action, baseline_name, baseline, repeats):
    """Taking turns, so that both meet the same noise."""
    pairs = [(seconds(action, turn), seconds(baseline, turn)) for turn in range(repeats)]
    ours, theirs = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    row(name, f"{ours:.3g} ms, {ours / theirs:.2f} times {baseline_name}")


def heavy_queries(client, leaves):
    ids = json.dumps({"ids": [f"user:{number}" for number in range(0, leaves, leaves // 10_000)][:10_000]})
    paths = ("subtree", "path?id=user:7", "search?prefix=user:12", "communities", "communities/1", "tightest")
    for path, body in (*((path, None) for path in paths), ("vertices", ids)):
        taken = min(seconds(client.answer, f"/v1/{path}", body) for _ in range(3))
        size = len(client.answer(f"/v1/{path}", body))
        row(f"`/v1/{path}`{', 10,000 ids' * bool(body)}", f"{1000 * taken:.0f} ms, {size / 1000:,.0f} KB")


def swap(address, put_in_place):
    def ask_until_swapped(path):
        results, deadline = [], time.monotonic() + 60
        with contextlib.closing(Client(address)) as client:
            while time.monotonic() < deadline:
                started = time.perf_counter()
                status, content = client.get(path)
                results.append((status, time.perf_counter() - started))
                if status == 200 and json.loads(content)["version"] == 2:
                    return results
        raise AssertionError("the new version was never served")

    with ThreadPoolExecutor(4) as threads:
        asked = threads.map(ask_until_swapped, ["/v1/vertex?id=user:7"] * 3 + ["/v1/members?community=1"])
        put_in_place()
        statuses, waits = zip(*(result for results in asked for result in results), strict=True)
    failed = sum(status != 200 for status in statuses)
    row(
        "A swap under 4 clients",
        f"{failed} of {len(waits):,} requests failed; the slowest took {1000 * max(waits):.0f} ms",
    )


def measure(folder):
    manifest = hcd.load(folder).manifest
    leaves, nodes = manifest.facts.vertices, folder / manifest.files["nodes"].path
    print(f"| {leaves:,} leaves | Measured |\n| --- | --- |")
    compare("`hcd.load`", lambda _: hcd.load(folder), "`pq.read_table` of the nodes", lambda _: pq.read_table(nodes), 5)
    second = folder / "trees" / f"{2:012d}.json"
    held_back = second.rename(folder / "held-back")
    with Running("serve", "--store", folder, "--listen", "127.0.0.1:0") as server:
        server.until(lambda: server.get("/readyz")[0] == 200)
        address = server.address.removeprefix("http://")
        with contextlib.closing(Client(address)) as client:
            compare(
                "`/v1/vertex`",
                lambda turn: client.answer(f"/v1/vertex?id=user:{turn * 7919 % leaves}"),
                "`/healthz`",
                lambda _: client.answer("/healthz"),
                2000,
            )
            heavy_queries(client, leaves)
        row("The server's memory", f"{server.metrics()['hcd_memory_resident_bytes'] / 2**20:.0f} MiB")
        swap(address, lambda: held_back.rename(second))
        row("With the version before", f"{server.metrics()['hcd_memory_resident_bytes'] / 2**20:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leaves", type=int, default=1_000_000, help="a multiple of 10,000")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the trees for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        built = arguments.keep or Path(scratch, "built")
        if not built.exists():
            build(built, arguments.leaves)
        measure(shutil.copytree(built, Path(scratch, "store")))


if __name__ == "__main__":
    main()
