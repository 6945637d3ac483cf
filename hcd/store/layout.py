"""A store: two logs of manifests, and the objects that they name."""

import os
import uuid
from collections.abc import Callable
from typing import TypeVar

from hcd.errors import Missing, StoreError
from hcd.store.log import Log, M
from hcd.store.manifests import Checkpoint, TreeVersion
from hcd.store.objects import Objects

CHECKPOINTS = "checkpoints"
STATES = "states"
REJECTS = "rejects"
TREES = "trees"
TABLES = "tables"
LATEST = "latest.json"

Result = TypeVar("Result")


class Store:
    def __init__(self, url: str | os.PathLike[str], *, create: bool = False) -> None:
        self.objects = Objects(url, create=create)
        self.url = self.objects.url
        self.checkpoints = Log(self.objects, CHECKPOINTS, Checkpoint)
        self.trees = Log(self.objects, TREES, TreeVersion)

    def read_newest(self, log: Log[M], read: Callable[[M], Result]) -> Result:
        """Read what the newest manifest names, starting again if retention overtakes the reader."""
        while True:
            manifest = log.newest()
            if manifest is None:
                raise StoreError(f"{self.url} holds no {log.folder} yet. `hcd run` and `hcd build` write them")
            try:
                return read(manifest)
            except Missing:
                if log.last_number() == manifest.number:
                    raise


def new_writer() -> str:
    return uuid.uuid4().hex[:12]
