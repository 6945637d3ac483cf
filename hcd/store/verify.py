"""Checking every stored object against its checksum."""

from collections.abc import Iterator

from hcd.errors import Damaged, Missing
from hcd.store.layout import Store
from hcd.store.log import Log, M
from hcd.store.objects import Blob


def verify(store: Store) -> Iterator[tuple[str, list[str]]]:
    """The path of each manifest, with what is wrong with it or with the objects it names."""
    store.require_checkpoints_if_used()
    yield from _verify(store.checkpoints)
    yield from _verify(store.trees)


def _verify(log: Log[M]) -> Iterator[tuple[str, list[str]]]:
    whole: set[Blob] = set()
    for number, entry in log.entries():
        if isinstance(entry, Damaged):
            yield log.path(number), [str(entry)]
            continue
        faults = []
        for blob in (blob for blob in entry.blobs if blob not in whole):
            try:
                log.objects.get_blob(blob)
                whole.add(blob)
            except Damaged as damage:
                faults.append(f"{blob.path} is missing" if isinstance(damage, Missing) else str(damage))
        if not faults or number in log.listing():  # or else retention removed it meanwhile
            yield log.path(number), faults
