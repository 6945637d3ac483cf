"""The peak memory of `hcd run` on Apache Kafka, beside what `hcd estimate` predicts."""

import argparse
import contextlib
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from consumers.source import EdgeBatch
from consumers.wire.encoder import encode
from hcd.store.layout import Store
from hcd.units import show_size
from ops.kafka.start import Broker, free_port
from tests.benchmarks.kafka import PIECE, Topic
from tests.support.command import Running, output, status
from tests.support.graphs import nested_edges

ID_LENGTH = 16
# name: vertices, arrivals, whether ids are text, and the levels of a planted hierarchy
CASES = {
    "small": (2_000, 3_000_000, False, 6),
    "dense": (20_000, 40_000_000, False, 6),
    "random": (100_000, 10_000_000, False, 0),
    "wide": (250_000, 40_000_000, False, 6),
    "sparse": (1_000_000, 3_000_000, True, 6),
    "million": (1_000_000, 80_000_000, False, 6),
}


def stream(vertices, arrivals, text, levels):
    for seed in range(arrivals // PIECE):
        ends = nested_edges(vertices, PIECE, seed, levels)
        if text:
            ends = [pc.utf8_lpad(pa.array(end).cast(pa.string()), ID_LENGTH, "u") for end in ends]
        yield EdgeBatch(*ends, None, None, PIECE)


def as_messages(piece):
    return encode(piece, "msgpack", 5000)


def peak_until_served(daemon, store, edges):
    """Resident bytes of the main process, the builder and both, until a tree of so many edges is being served."""
    main, peak = psutil.Process(daemon.process.pid), np.zeros(3)
    while True:
        family = [main, *main.children()]
        for _ in range(30):
            with contextlib.suppress(psutil.Error):
                ingest, *others = (process.memory_info().rss for process in family)
                peak = np.maximum(peak, [ingest, sum(others), ingest + sum(others)])
            time.sleep(0.01)
        tree = Store(store).trees.newest()
        if daemon.metrics()["hcd_tree_version"] == getattr(tree, "number", None) and tree.facts.edges == edges:
            return peak


def row(brokers, vertices, arrivals, text, levels):
    with (
        Topic(brokers, stream(vertices, arrivals, text, levels), as_messages) as topic,
        tempfile.TemporaryDirectory() as store,
    ):
        where = ["--brokers", brokers, "--topic", topic.name, "--store", store, "--listen", "127.0.0.1:0"]
        with Running("run", *where, "--checkpoint-every", "5s") as daemon:
            peaks = [peak_until_served(daemon, store, topic.edges)]
            for _ in range(2):  # in the long run, each build and each swap has a tree before it
                topic.send(stream(vertices, PIECE, text, levels), as_messages)
                peaks.append(peak_until_served(daemon, store, topic.edges))
        (*parts, peak), facts = np.max(peaks, axis=0), status(store)
    size = ["--vertices", facts["vertices"], "--id-length", ID_LENGTH * text]
    size += ["--pairs", facts["stored_edges"]] * facts["exact"]
    predicted = json.loads(output("estimate", *size, "--json"))["peak_bytes"]
    graph = f"{vertices:,}{' text ids' * text} | {arrivals:,} | {'exact' if facts['exact'] else 'sampled'}"
    return f"| {graph} | {' | '.join(map(show_size, [*parts, peak, predicted]))} | {predicted / peak - 1:+.0%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES)[:-1], help=", ".join(CASES))
    names = parser.parse_args().cases
    output("compile")
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder), free_port())
        try:
            broker.start()
            print(
                "| Vertices | Edges | Sketch | Main | Builder | Both at once | Estimate | Error |\n"
                + "| --- " * 8
                + "|"
            )
            for name in names:
                print(row(broker.address, *CASES[name]), flush=True)
        finally:
            broker.stop(kill=True)


if __name__ == "__main__":
    main()
