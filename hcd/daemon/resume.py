"""Going on from a store's last checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

from hcd.errors import InputError
from hcd.settings import SketchSettings
from hcd.sketch.sparsifier import Sparsifier
from hcd.store.layout import Store
from hcd.store.manifests import Checkpoint, State
from hcd.store.sketches import read_sketch


def require_same_meaning(store: Store, checkpoint: Checkpoint, meaning: Mapping[str, Any]) -> None:
    """Refuse settings under which new edges would not mean what the stored ones do."""
    changed = [
        f"--{name.replace('_', '-')} is {_show(value)} here and {_show(checkpoint.meaning[name])} in the store"
        for name, value in meaning.items()
        if checkpoint.edges and checkpoint.meaning.get(name, value) != value
    ]
    if changed:
        raise InputError(
            f"cannot go on from {store.url}: {'; '.join(changed)}. Give the stored setting, or use a new store"
        )


def _show(value: Any) -> str:
    return "not set" if value is None or value is False or value == "" else "set" if value is True else repr(value)


def resumed_sketch(store: Store, states: Sequence[State], settings: SketchSettings, min_edges: int) -> Sparsifier:
    budget: dict[str, Any] = {"edges_per_vertex": settings.edges_per_vertex, "min_edges": min_edges}
    if states:
        return read_sketch(store, states, **budget)
    return Sparsifier(**budget, **settings.meaning)
