"""The sketch that a checkpoint holds."""

from collections.abc import Sequence
from typing import Any

from hcd.errors import StoreError
from hcd.sketch.sparsifier import Sparsifier
from hcd.store.layout import Store
from hcd.store.manifests import Checkpoint, State
from hcd.store.states import read_state


def read_sketch(store: Store, states: Sequence[State], **budget: Any) -> Sparsifier:
    """The merge of one or more states, each of another part of the stream."""
    merged = Sparsifier.from_state(read_state(store.objects, states[0]), **budget)
    for state in states[1:]:
        merged.merge(Sparsifier.from_state(read_state(store.objects, state), **budget))
    return merged


def newest_sketch(store: Store) -> tuple[Checkpoint, Sparsifier]:
    def read(checkpoint: Checkpoint) -> tuple[Checkpoint, Sparsifier]:
        if not checkpoint.states:
            raise StoreError(f"{store.url} holds no edges yet")
        return checkpoint, read_sketch(store, checkpoint.states)

    return store.read_newest(store.checkpoints, read)
