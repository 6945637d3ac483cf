"""Do 20 planted rings come out on top, among 100,000 accounts with hubs and thousands of small components?"""

import argparse
import tempfile
import time

import hcd
from tests.support.planted import accounts
from tests.support.published import publish_tree


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accounts", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Seed | Communities | Rings among the first 20 | Their accounts listed | Other accounts listed | Query |")
    print("| --- | --- | --- | --- | --- | --- |")
    for seed in range(arguments.seeds):
        adjacency, rings = accounts(arguments.accounts, seed=seed)
        with tempfile.TemporaryDirectory() as folder:
            tree = publish_tree(folder, hcd.cluster(adjacency))
        started = time.process_time()
        groups = [set(group.members) for group in tree.tightest(7, 40, limit=len(rings)).groups]
        seconds = time.process_time() - started
        found = sum(any(len(group & ring) >= 0.8 * len(group | ring) for group in groups) for ring in map(set, rings))
        listed, planted = set().union(*groups), set().union(*rings)
        print(
            f"| {seed} | {tree.community_table.num_rows:,} | {found} | {len(listed & planted)} of {len(planted)} "
            f"| {len(listed - planted)} | {1000 * seconds:.0f} ms |",
            flush=True,
        )


if __name__ == "__main__":
    main()
