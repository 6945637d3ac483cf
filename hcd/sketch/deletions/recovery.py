"""From the linear sketch to a cut sparsifier (after Ahn, Guha and McGregor, 2012).

Levels are read from the emptiest to the fullest. Where one is too full to read, the vertices that the levels before
show to be well connected become one group. The edges inside a group are then known only by their sample, and those
that leave it, such as bridges, can still be read in full.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hcd.errors import SketchTooSmall
from hcd.sketch.deletions.cells import PLACES, LinearSketch, add_tables
from hcd.sketch.deletions.items import Items, prime_of, weights_of
from hcd.sketch.deletions.peeling import Directory, peel
from hcd.sketch.memory import LEVELS
from hcd.sketch.packing import widened
from hcd.sketch.pairs import Pairs
from hcd.sketch.scan import scan

_CONNECTIVITIES = (64, 32, 16, 8, 4, 2)  # sampled edges across any cut of a group. Lower ones are noisier
_MOST_SCANS = 12
_FEW_UNDECODED = 16  # edges, or this share of those that were read
_FEW_SHARE = 0.01


class Recovered(NamedTuple):
    items: Items
    chances: np.ndarray  # that each item had of being read
    undecoded: int
    complete: bool  # every item was read


def recover(sketch: LinearSketch, directory: Directory) -> Recovered:
    cells = sketch.sums.cells[: sketch.vertices]
    groups = np.arange(len(cells), dtype=np.int32)
    read: list[Items] = []
    groups_at, undecoded = {}, 0
    for level in _emptiest_first(sketch):
        tables = _summed(cells, level, groups)
        found = [sketch.weighed(peel(tables, groups, level, directory))]
        for classes in _ever_looser_classes(read, groups) if _too_full(tables) else ():
            stuck = _used_cells(tables)[groups] > 0
            joined = np.unique(np.where(stuck, classes, ~groups), return_inverse=True)[1].astype(np.int32)
            joined_of_group = np.empty(len(tables), np.int32)
            joined_of_group[groups] = joined
            tables, groups = _summed(tables, 0, joined_of_group), joined
            found.append(sketch.weighed(peel(tables, groups, level, directory)))
            if not _too_full(tables):
                break
        # What was read inside a group, before it formed, was picked by ease of reading and is no fair sample.
        read += [items.rows(groups[items.ends[:, 0]] != groups[items.ends[:, 1]]) for items in found]
        groups_at[level] = groups
        undecoded += _count_unread(tables, sketch.width)
    items = Items(*map(np.concatenate, zip(*read, strict=True)))
    if undecoded > max(_FEW_UNDECODED, _FEW_SHARE * len(items.codes)):
        raise _too_small(sketch.width)
    return Recovered(items, _chances(items, groups_at), undecoded, not undecoded and len(tables) == len(cells))


def _emptiest_first(sketch: LinearSketch) -> list[int]:
    """With codes of any weight, levels wrap round."""
    if not sketch.coded:
        return list(reversed(range(LEVELS)))
    return sorted(range(LEVELS), key=lambda level: _fullness(sketch.sums.cells[: sketch.vertices, level, :, 0]))


def _fullness(copies: np.ndarray) -> float:
    """Grows with the items in a level, and hardly with the copies of any one."""
    return float(np.log1p(np.minimum(copies, prime_of(copies) - copies), dtype=np.float32).sum())


def _summed(cells: np.ndarray, level: int, groups: np.ndarray) -> np.ndarray:
    tables = np.zeros((groups.max(initial=-1) + 1, 1, *cells.shape[2:]), cells.dtype)
    add_tables(tables, 0, cells, level, groups)
    return tables


def _used_cells(tables: np.ndarray) -> np.ndarray:
    halves = tables.view(np.int64)
    return np.asarray(np.count_nonzero(halves[:, 0, :, 0] | halves[:, 0, :, 1], axis=1))


def _too_full(tables: np.ndarray) -> bool:
    """Two items that share all their cells can never be read. A little of that is no reason to form groups."""
    used = _used_cells(tables)
    return bool(used.max(initial=0) > 2 * PLACES or used.sum() > PLACES * _FEW_UNDECODED)


def _count_unread(tables: np.ndarray, width: int) -> int:
    """From the share of each table's cells that is still in use. A cell that is left holds two items or more."""
    used = _used_cells(tables)
    if (used == PLACES * width).any():
        raise _too_small(width)
    ends = np.maximum(-width * np.log1p(-used / (PLACES * width)), 2 * used / PLACES)
    return int(np.ceil(ends.sum() / 2))


def _too_small(width: int) -> SketchTooSmall:
    return SketchTooSmall(
        f"the sketch, of {LEVELS * PLACES * width * 16:,} bytes a vertex, is too small for the edges that are "
        "left, and cannot be read until more are deleted. Its size is fixed: to enlarge it, read the stream again "
        "into a new sketch or store, with more --edges-per-vertex"
    )


def _ever_looser_classes(read: list[Items], groups: np.ndarray) -> Iterator[np.ndarray]:
    """For each of _CONNECTIVITIES, labels of unions of groups that no smaller cut of the sample parts.

    Deletions that await their insertions fill tables too. As a last resort they also count as connections.
    """
    if read:
        classes, real = groups, np.concatenate([items.ends[~(items.weights < 0)] for items in read])
        for connectivity in _CONNECTIVITIES:
            yield (classes := _joined(classes, real, connectivity))
        yield _joined(classes, np.concatenate([items.ends for items in read]), _CONNECTIVITIES[-1])


def _joined(classes: np.ndarray, ends: np.ndarray, connectivity: int) -> np.ndarray:
    """A scan proves some classes that well connected. Joining them keeps smaller cuts, and the next proves more."""
    ends = classes[ends]
    for _ in range(_MOST_SCANS):
        ends, count = ends[ends[:, 0] != ends[:, 1]], int(classes.max()) + 1
        pairs = Pairs(ends.view(np.int64).reshape(-1), np.ones(len(ends)), np.zeros(len(ends), np.int32))
        visited = scan(pairs, count, int(np.bincount(classes).argmax()))
        starts_a_class = widened(visited.attachment) < connectivity
        if starts_a_class.all():
            break
        labels = np.empty(count, np.int32)
        labels[visited.order] = np.cumsum(starts_a_class) - 1
        classes, ends = labels[classes], labels[ends]
    return classes


def _chances(items: Items, groups_at: dict[int, np.ndarray]) -> np.ndarray:
    """An item could be read if it fell in any level at which its ends were in different groups."""
    half_mantissas, exponents = np.frexp(weights_of(items.codes))
    hidden = np.zeros(len(items.codes))
    for level, groups in groups_at.items():
        inside = np.flatnonzero(groups[items.ends[:, 0]] == groups[items.ends[:, 1]])
        # With the weight as m × 2^e, the level is e with chance 1 − m/2, and e + k with chance m / 2^(k + 1).
        steps, halves = (level - exponents[inside]) % LEVELS + 1, half_mantissas[inside]
        hidden[inside] += np.ldexp(halves, -steps) / (1 - 2.0**-LEVELS) + (steps == LEVELS) * (1 - halves)
    return 1 - hidden
