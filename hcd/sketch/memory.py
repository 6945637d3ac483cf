"""How much memory a sketch takes, from its size alone. Imports no compiler, so that planning is instant."""

from typing import NamedTuple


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

    >>> round(sketch_memory(1_000_000, 32_000_000).peak / 2**30, 1)
    1.1
    """
    held = 32 * pairs + 56 * vertices + id_bytes
    return SketchMemory(
        held=held,
        peak=held + 4 * pairs + 16 * vertices,
        state=20 * pairs + 26 * vertices + id_bytes,
        snapshot=16 * pairs + 16 * vertices + id_bytes,
    )
