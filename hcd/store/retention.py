"""Removing old manifests, and the objects that none names."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from hcd.errors import Damaged
from hcd.store.log import Log, M, number_of
from hcd.store.manifests import Manifest


def horizon(active: Iterable[datetime], now: datetime, seconds: float) -> datetime:
    """The moment `seconds` ago, not counting the longest gap between the times at which the store was written.

    That gap may be a jump of the clock, which must not expire everything before it.
    """
    longest = 0.0
    for later, earlier in pairwise([now, *sorted((moment for moment in active if moment < now), reverse=True)]):
        if (now - later).total_seconds() >= seconds + longest:
            break
        longest = max(longest, (later - earlier).total_seconds())
    return now - timedelta(seconds=min(seconds + longest, now.timestamp()))


def retained(manifests: Sequence[Manifest], count: int, since: datetime) -> set[int]:
    """Of manifests, newest first: the last `count` contents, and the first of each hour from `since` on.

    Counting contents means that a crash loop's takeovers evict nothing.
    """
    by_content: dict[int, Manifest] = {}
    for manifest in manifests:
        by_content.setdefault(manifest.content, manifest)
    distinct = list(by_content.values())
    by_hour = {m.created.timestamp() // 3600: m for m in distinct if m.created >= since}
    return {manifest.number for manifest in (*distinct[:count], *by_hour.values())}


def sweep(log: Log[M], folders: Sequence[str], own: int, count: int, seconds: float, now: datetime) -> None:
    """Tidy up after committing manifest `own`. A writer that is no longer the last deletes nothing.

    An object is named for the manifest it was written for. Up to `own` those numbers are taken, so an
    object that no kept manifest names can never be committed. Later ones may be, and are left alone.
    """
    entries = dict(log.entries())
    if max(entries, default=None) != own or isinstance(entries[own], Damaged):
        return
    whole = [entry for entry in entries.values() if not isinstance(entry, Damaged)]
    kept = retained(whole, count, horizon((manifest.created for manifest in whole), now, seconds))
    named = {blob.path for manifest in whole if manifest.number in kept for blob in manifest.blobs}
    named.update(log.path(number) for number in kept)
    # Manifests go first, so that none is left naming an object that is gone.
    for folder in (log.folder, *folders):
        paths = sorted(log.objects.list(folder).keys() - named)
        log.objects.delete([path for path in paths if (number_of(path) or own + 1) <= own])
