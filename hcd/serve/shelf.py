"""The trees that the server answers from: the newest, and older ones in bounded memory."""

import threading

import pyarrow as pa

from hcd.serve.limits import OLDER_BYTES
from hcd.store.layout import Store
from hcd.store.manifests import TreeVersion
from hcd.store.published import NoSuchVersion, PublishedTree, find_version, read_tree
from hcd.tree.memory import loaded_memory


class NoTreeYet(NoSuchVersion):
    def __init__(self) -> None:
        super().__init__("no tree has been published yet")


class Shelf:
    """Beside the newest tree it keeps as many as fit in `older_bytes`, or the one last used if that is larger."""

    def __init__(self, store: Store, older_bytes: int = OLDER_BYTES) -> None:
        self.store, self._older_bytes = store, older_bytes
        self.latest: PublishedTree | None = None
        self._older: dict[int, PublishedTree] = {}  # the least recently used first
        self._changing, self._loading = threading.Lock(), threading.Lock()

    def swap(self, manifest: TreeVersion) -> None:
        """Load a new version beside the old, which answers until then."""
        with self._loading:
            self._make_room(0)
            replaced, self.latest = self.latest, self._read(manifest)
            if replaced is not None and replaced.version < manifest.number:
                self._keep(replaced)
            else:  # the store was restored or emptied, so its numbers may come to mean other trees
                self._make_room(self._older_bytes)

    def held(self, version: int | None) -> PublishedTree | None:
        """That version, or the newest, if it is in memory. Never waits for the store."""
        latest = self.latest
        if version is None or (latest is not None and latest.version == version):
            return latest
        with self._changing:
            if (tree := self._older.pop(version, None)) is not None:
                self._older[version] = tree
            return tree

    def get(self, version: int | None = None, at: str | None = None) -> PublishedTree:
        if at is None and (tree := self.held(version)) is not None:
            return tree
        if at is None and version is None:
            raise NoTreeYet
        manifest = find_version(self.store, version, at)
        if (tree := self.held(manifest.number)) is not None:
            return tree
        with self._loading:
            if (tree := self.held(manifest.number)) is None:
                self._make_room(0 if self.latest is None else _bytes(self.latest))  # a guess, until it is read
                self._keep(tree := self._read(manifest))
            return tree

    def _read(self, manifest: TreeVersion) -> PublishedTree:
        tree = read_tree(self.store, manifest)
        tree.prepare()
        pa.default_memory_pool().release_unused()  # Arrow would keep the buffers that decoding needed
        return tree

    def _keep(self, tree: PublishedTree) -> None:
        self._make_room(_bytes(tree))
        with self._changing:
            self._older[tree.version] = tree

    def _make_room(self, needed: int) -> None:
        with self._changing:
            while self._older and needed + sum(map(_bytes, self._older.values())) > self._older_bytes:
                del self._older[next(iter(self._older))]


def _bytes(tree: PublishedTree) -> int:
    id_bytes = 0 if pa.types.is_integer(tree.arrow_ids.type) else tree.arrow_ids.nbytes
    return loaded_memory(len(tree), id_bytes) + sum(table.nbytes for table in tree.change_tables or ())
