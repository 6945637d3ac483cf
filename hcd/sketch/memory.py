"""How much memory a sketch takes, from its size alone. Imports no compiler, so that planning is instant."""

from typing import NamedTuple

_KEPT_BY_MALLOC = 28 * 2**20  # outgrown arrays that were too small to go back to the system


class SketchMemory(NamedTuple):
    held: int  # resident between updates
    peak: int  # resident while the sketch grows or shrinks
    state: int  # of the copy that state() makes
    snapshot: int  # added, at its peak, by snapshot()


def budget(vertices: int, edges_per_vertex: int, min_edges: int) -> int:
    """The most pairs that a sketch of so many vertices stores."""
    return max(edges_per_vertex * vertices, min_edges)


def sketch_memory(vertices: int, pairs: int, id_bytes: int = 0) -> SketchMemory:
    """Bytes for a sketch that is full at `pairs`. `id_bytes` is the total length of the ids that are text.

    A sketch that has been restored but not updated has no index yet, and holds 11 bytes a pair less.

    >>> round(sketch_memory(1_000_000, 32_000_000).peak / 2**30, 1)
    1.2
    """
    # A pair has 20 bytes of columns and about 11 of index. While the sketch shrinks, 16 of adjacency replace the index.
    freed = min(8 * pairs, _KEPT_BY_MALLOC)
    return SketchMemory(
        held=32 * pairs + 68 * vertices + id_bytes + freed,
        peak=36 * pairs + 72 * vertices + id_bytes + freed,
        state=20 * pairs + 26 * vertices + id_bytes,
        snapshot=max(8 * pairs + 72 * vertices, 16 * pairs + 40 * vertices + id_bytes),
    )
