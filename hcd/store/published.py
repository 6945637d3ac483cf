"""Reading published trees. Nothing here needs the compiler or Kafka."""

import os
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from hcd.errors import Missing, StoreError
from hcd.store.layout import Store
from hcd.store.manifests import TreeVersion
from hcd.tree.dendrogram import Dendrogram
from hcd.tree.tables import from_tables


class PublishedTree(Dendrogram):
    """A tree from a store. `manifest.facts` says what it was built from."""

    def __init__(self, tree: Dendrogram, manifest: TreeVersion) -> None:
        super().__init__(tree.contents, exact=tree.exact, balance=tree.balance)
        self.manifest = manifest

    def __reduce__(self) -> tuple[type, tuple[Dendrogram, TreeVersion]]:
        return PublishedTree, (Dendrogram(self.contents, exact=self.exact, balance=self.balance), self.manifest)

    @property
    def version(self) -> int:
        return self.manifest.number


def read_tree(store: Store, manifest: TreeVersion) -> PublishedTree:
    tables = {
        name: pq.ParquetFile(pa.BufferReader(pa.py_buffer(store.objects.get_blob(blob)))).read()
        for name, blob in manifest.files.items()
    }
    return PublishedTree(from_tables(tables), manifest)


def load(store: str | os.PathLike[str], version: int | None = None) -> PublishedTree:
    """The newest tree of a store, or the given version.

    `store` is a folder, or an `s3://`, `gs://` or `az://` URL with its credentials in the environment.
    """
    opened = Store(store)
    if version is None:
        return opened.read_newest(opened.trees, partial(read_tree, opened))
    try:
        manifest = opened.trees.read(version)
    except Missing:
        kept = ", ".join(map(str, list(opened.trees.listing())[:10])) or "none"
        raise StoreError(f"{opened.url} has no tree version {version}. The newest that it keeps: {kept}") from None
    return read_tree(opened, manifest)
