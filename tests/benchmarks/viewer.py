"""What the page's first view loads on a large tree: python -m tests.benchmarks.viewer"""

import argparse
import tempfile

import numpy as np
from playwright.sync_api import expect

from tests.support.browser import Tab, chromium
from tests.support.command import Running, eventually
from tests.support.published import publish_tree
from tests.support.shapes import shaped

GROUP = 64


def publish(store, leaves):
    """Only the tree's size matters here, so it is not searched for: it halves a row of stars, each a community."""
    random, vertex = np.random.default_rng(0), np.arange(leaves)
    ids = [f"{each:036x}" for each in random.permutation(leaves).tolist()]  # as long as a UUID
    source = np.r_[vertex, random.integers(leaves, size=leaves // 100)]
    target = np.r_[vertex // GROUP * GROUP, random.integers(leaves, size=leaves // 100)]
    publish_tree(store, shaped(leaves, source, target, random.uniform(1, 2, len(source)), ids=ids))
    return ids[0]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--leaves", type=int, default=1_000_000)
    leaves = parser.parse_args().leaves
    with tempfile.TemporaryDirectory() as store:
        vertex = publish(store, leaves)
        with Running("serve", "--store", store, "--listen", "127.0.0.1:0") as server, chromium() as browser:
            eventually(lambda: server.get("/readyz")[0] == 200)
            print(f"| First view, of {leaves:,} leaves | Requests | Loaded |\n| --- | --- | --- |")
            for name, state in ("The whole tree", {}), ("A link to a vertex", {"vertex": vertex}):
                tab = Tab(browser, server.address)
                expect(tab.open(**state)("#icicle .cell").first).to_be_visible()
                print(f"| {name} | {len(tab.requests)} | {tab.received_bytes() / 1000:.0f} KB |")
                tab.close()


if __name__ == "__main__":
    main()
