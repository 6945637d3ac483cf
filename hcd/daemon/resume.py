"""Going on from a store's last checkpoint."""

from collections.abc import Sequence
from typing import Any

from hcd.settings import SketchSettings
from hcd.sketch.sparsifier import Sparsifier
from hcd.store.layout import Store
from hcd.store.manifests import State
from hcd.store.sketches import read_sketch


def resumed_sketch(store: Store, states: Sequence[State], settings: SketchSettings, min_edges: int) -> Sparsifier:
    budget: dict[str, Any] = {"edges_per_vertex": settings.edges_per_vertex, "min_edges": min_edges}
    if states:
        return read_sketch(store, states, **budget)
    return Sparsifier(**budget, **settings.meaning)
