"""States of format 1, which counted the copies of each pair and inserted weight."""

import contextlib
from typing import Any

import numpy as np

from hcd.errors import SketchTooSmall
from hcd.sketch.deletions.cells import LinearSketch
from hcd.sketch.deletions.changes import ROUNDING, Changes, changes_of
from hcd.sketch.deletions.exact import ExactPairs
from hcd.sketch.deletions.items import UNIT, Items
from hcd.sketch.deletions.peeling import directory_of
from hcd.sketch.deletions.recovery import recover
from hcd.sketch.deletions.residues import PRIME


def upgraded(state: dict[str, Any], vertex_keys: np.ndarray) -> ExactPairs | LinearSketch:
    """A linear sketch that cannot be read in full keeps its cells."""
    if "cells" not in state:
        table = ExactPairs()
        table.add(_changes(Items(*(state[f"item_{name}"] for name in Items._fields))), 0)
        return table
    copies, weights = state["totals"].T  # of each power of two
    ones = np.arange(len(copies)) == UNIT >> 23
    missing = {
        "scales": np.zeros((len(state["degrees"]), 3)),
        "total": np.array([weights.sum(), 0.0]),
        "unweighted": bool(not copies[~ones].any() and (copies == weights).all()),
    }
    stored = LinearSketch.from_state(state | missing)
    with contextlib.suppress(SketchTooSmall):
        found = recover(stored, directory_of(vertex_keys, stored.sums.cells))
        if found.complete:
            sketch = LinearSketch(stored.width)
            sketch.add(_changes(found.items), vertex_keys)
            return sketch
    return stored


def _changes(items: Items) -> Changes:
    """A weight that float32 may have rounded can leave dust when it is deleted."""
    items = items.rows((items.copies != 0) & (items.weights != 0))
    each = changes_of(items.ends, items.weights / items.copies)
    many = np.flatnonzero(items.copies != 1)
    each.residues[many] = each.residues[many].astype(object) * items.copies[many].astype(object) % PRIME
    each.slack[(each.weights % 1 != 0) | (each.weights > 2**24)] = np.inf
    return each._replace(
        weights=items.weights, slack=np.minimum(each.slack, ROUNDING * np.abs(items.weights), dtype="f4")
    )
