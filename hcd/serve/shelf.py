"""The trees that the server answers from."""

from hcd.store.layout import Store
from hcd.store.manifests import TreeVersion
from hcd.store.published import PublishedTree, read_tree


class Shelf:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.latest: PublishedTree | None = None

    def swap(self, manifest: TreeVersion) -> None:
        """Load a new version beside the old, which answers until then."""
        self.latest = read_tree(self._store, manifest)
