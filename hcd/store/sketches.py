"""The sketch that a checkpoint holds."""

import contextlib
from collections.abc import Sequence
from typing import Any

from hcd.errors import Missing, StoreError
from hcd.kernels.graph import Graph
from hcd.sketch.sparsifier import Sparsifier
from hcd.store.layout import Store
from hcd.store.manifests import Checkpoint, State, TreeVersion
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


def graph_of(store: Store, tree: TreeVersion) -> Graph:
    """The graph that a tree was built from. Its vertices are the tree's leaves."""
    for checkpoint in store.checkpoints.readable():
        if checkpoint.origin == tree.facts.origin:
            with contextlib.suppress(Missing):  # retention overtook the reader
                return read_sketch(store, checkpoint.states).snapshot().graph()
    raise StoreError(
        f"this needs the edges of tree version {tree.number}, and {store.url} no longer keeps its checkpoint, "
        f"{tree.facts.checkpoint}. Load the newest tree, or raise --keep-checkpoints"
    )
