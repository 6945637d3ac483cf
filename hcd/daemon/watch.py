"""The newest manifests of a store, kept fresh by a thread so that no request waits for the store."""

import threading
from collections.abc import Callable

import structlog

from hcd.daemon.vitals import Vitals
from hcd.errors import Damaged, HcdError
from hcd.store.layout import Store
from hcd.store.manifests import Checkpoint, TreeVersion

log = structlog.get_logger()


class StoreWatch:
    """`on_tree` is called with each new tree's manifest, before `tree` shows it."""

    def __init__(
        self, store: Store, vitals: Vitals, on_tree: Callable[[TreeVersion], None] | None, *, needs_tree: bool
    ) -> None:
        self.store, self._vitals, self._on_tree, self._needs_tree = store, vitals, on_tree, needs_tree
        self.checkpoint: Checkpoint | None = None
        self.tree: TreeVersion | None = None
        self.reachable = False
        self._damaged: list[TreeVersion] = []
        self._closed = threading.Event()
        vitals.report("store", "not read yet")
        threading.Thread(target=self._watch, name="watch", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        interval = 0.25 if self.store.objects.folder else 2.0  # a cloud charges for each listing
        logged = False
        while not self._closed.is_set():
            try:
                self._refresh()
                trouble = None
            except (HcdError, MemoryError) as error:
                trouble = str(error) or "out of memory"
                if not logged:
                    log.warning("cannot read the store", reason=trouble)
            self.reachable, logged = trouble is None, trouble is not None
            # A server that holds a tree goes on answering from it, and each answer says how old it is.
            self._vitals.report("store", None if self.tree else trouble)
            self._vitals.report("tree", "none is published yet" if self._needs_tree and not self.tree else None)
            self._closed.wait(interval)

    def _refresh(self) -> None:
        self.checkpoint = next(self.store.checkpoints.readable(), None)
        for manifest in self.store.trees.readable():
            if manifest == self.tree:
                return
            if manifest not in self._damaged and self._offer(manifest):
                self.tree = manifest
                return

    def _offer(self, manifest: TreeVersion) -> bool:
        try:
            if self._on_tree:
                self._on_tree(manifest)
        except Damaged as damage:
            log.error("a tree is damaged: serving the one before", reason=str(damage))
            self._damaged.append(manifest)
            return False
        return True
