"""Immutable numbered manifests. Creating the next one is the commit, and the fence."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Generic, TypeVar

import msgspec

from hcd.errors import Damaged, Fenced, Missing, StoreError, StoreUnavailable
from hcd.store.manifests import FORMAT, Manifest
from hcd.store.objects import Objects

M = TypeVar("M", bound=Manifest)


class _Version(msgspec.Struct):
    format: int


class _Envelope(_Version):
    sha256: str
    manifest: msgspec.Raw


def numbered(folder: str, number: int, suffix: str) -> str:
    """The path of a manifest, or of an object written for it."""
    return f"{folder}/{number:012d}{suffix}"


def number_of(path: str) -> int | None:
    """The manifest that an object was written for, or None if hcd did not name it."""
    match = re.fullmatch(r"[\w-]+/(\d{12})[.-][^/]+", path)
    return int(match[1]) if match else None


class Log(Generic[M]):
    """`reached` gives a number that is known to have been committed, by which a lost manifest is noticed."""

    def __init__(self, objects: Objects, folder: str, kind: type[M], reached: Callable[[], int]) -> None:
        self.objects, self.folder, self._kind, self._reached = objects, folder, kind, reached
        self._parsed: dict[int, tuple[datetime, M]] = {}

    def path(self, number: int) -> str:
        return numbered(self.folder, number, ".json")

    def listing(self) -> dict[int, datetime]:
        """When each manifest was written, by number, newest first."""
        found = {}
        for path, written in self.objects.list(self.folder).items():
            if (number := number_of(path)) is not None and path == self.path(number):
                found[number] = written
        self._parsed = {n: entry for n, entry in self._parsed.copy().items() if found.get(n) == entry[0]}
        return dict(sorted(found.items(), reverse=True))

    def last_number(self) -> int:
        return next(iter(self.listing()), 0)

    def read(self, number: int) -> M:
        data, place = self.objects.get(self.path(number)), f"{self.path(number)} in {self.objects.url}"
        try:
            if (found := msgspec.json.decode(data, type=_Version).format) > FORMAT:
                raise StoreError(f"{place} has format {found}, and this hcd reads up to format {FORMAT}: upgrade hcd")
            envelope = msgspec.json.decode(data, type=_Envelope)
            if hashlib.sha256(envelope.manifest).hexdigest() != envelope.sha256:
                raise Damaged(f"{place} is damaged: its checksum is wrong")
            return msgspec.json.decode(envelope.manifest, type=self._kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Damaged(f"{place} is damaged: {error}") from None

    def entries(self) -> Iterator[tuple[int, M | Damaged]]:
        """Each manifest or what is wrong with it, newest first."""
        reached = self._reached()  # before the listing, which must then show that number or a later one
        listing = self.listing()
        if reached > next(iter(listing), 0):
            yield reached, Damaged(f"{self.path(reached)} in {self.objects.url} was committed, and is missing")
        for number, written in listing.items():
            try:
                entry = self._parsed.get(number) or (written, self.read(number))
            except Missing:
                continue  # retention removed it after the listing
            except Damaged as damage:
                yield number, damage
            else:
                self._parsed[number] = entry
                yield number, entry[1]

    def readable(self) -> Iterator[M]:
        """The manifests that are whole, newest first."""
        return (entry for _, entry in self.entries() if not isinstance(entry, Damaged))

    def newest(self) -> M | None:
        """Raises Damaged rather than passing an older manifest off as the newest."""
        for _, entry in self.entries():
            if isinstance(entry, Damaged):
                raise entry
            return entry
        return None

    def append(self, manifest: M) -> None:
        """Steps 2 to 4 of a commit. Safe to repeat with the same manifest."""
        body = msgspec.json.encode(manifest)
        data = msgspec.json.encode(_Envelope(FORMAT, hashlib.sha256(body).hexdigest(), msgspec.Raw(body)))
        path, failure = self.path(manifest.number), None
        # 2. Create the manifest, only if absent.
        try:
            created = self.objects.create(path, data)
        except StoreError as error:
            created, failure = False, error
        # 3. On any error read it back: a retried request can lose to its own first attempt.
        if not created:
            with contextlib.suppress(Missing):
                created = self.objects.get(path) == data
        if not created:
            self.require_last(manifest.number - 1)
            raise failure or StoreUnavailable(f"{path} in {self.objects.url} is being written by another writer")
        # 4. Once old manifests are deleted, a stalled writer can create a number again.
        self.require_last(manifest.number)

    def require_last(self, number: int) -> None:
        if (last := self.last_number()) > number:
            raise Fenced(
                f"another writer has taken over {self.objects.url} (it wrote {self.path(last)}). "
                "Nothing is lost: it reads on from the last checkpoint. Run one writer a store"
            )
