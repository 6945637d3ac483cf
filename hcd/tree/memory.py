"""How much memory building a tree takes, from the graph's size alone. Imports no compiler, so planning is instant."""

import os


def default_threads() -> int:
    """One for each core that this process may use. Past four, each adds more memory than speed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 4)


def tree_memory(vertices: int, pairs: int, threads: int | None = None) -> int:
    """Bytes that `cluster` adds at its peak to the snapshot it is given, at any effort.

    Fitted to random graphs, which shrink least as they are coarsened; a graph with structure takes less.

    >>> round(tree_memory(1_000_000, 10_000_000, threads=2) / 2**30, 1)
    1.4
    """
    # A pair has 24 bytes in the adjacency and 16 in the builder's copy. Each thread holds coarsenings of its own.
    threads = threads or default_threads()
    return (40 + 46 * threads) * pairs + (60 + 40 * threads) * vertices + 2**23
