"""One narrow interface to a folder, S3, GCS or Azure."""

import contextlib
import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
import obstore.store
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from hcd.errors import Damaged, InputError, Missing, StoreError, StoreUnavailable

Bytes = bytes | memoryview

_PROBE = "conditional-write-probe"


class Blob(msgspec.Struct, frozen=True):
    """An immutable object, and what it must hold."""

    path: str
    size: int
    sha256: str


class Objects:
    """Objects by path. A write is whole and durable once it returns, and never seen in part."""

    def __init__(self, url: str | os.PathLike[str], *, create: bool = False) -> None:
        self.url = os.fspath(url)
        self.folder = _folder_of(self.url)
        if self.folder and not create and not self.folder.is_dir():
            raise StoreError(f"there is no store at {self.url}: no such folder")
        with self._translated("open"):
            if self.folder:
                if not self.folder.is_dir():
                    _make_folder(self.folder)
                self._store: obstore.store.ObjectStore = obstore.store.LocalStore(self.folder)
            else:
                # Few retries here, so that the daemon soon learns of an outage and can report it.
                # No client_options: passing any would switch off those in the environment, such as AWS_ALLOW_HTTP.
                self._store = obstore.store.from_url(
                    self.url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)}
                )

    def get(self, path: str) -> memoryview:
        with self._translated(f"read {path} from"):
            return memoryview(self._store.get(path).bytes())

    def list(self, folder: str) -> dict[str, datetime]:
        """When each object of a folder was written, by path."""
        with self._translated(f"list {folder}/ in"):
            return {entry["path"]: entry["last_modified"] for entry in self._store.list(folder).collect()}

    def put(self, path: str, data: Bytes) -> None:
        self._write(path, data, replace=True)

    def create(self, path: str, data: Bytes, attempts: int = 3) -> bool:
        """Write only if absent, and return whether it was. A repeated request can lose to its own first attempt."""
        try:
            self._write(path, data, replace=False)
        except FileExistsError:
            return False
        except StoreUnavailable:
            # obstore never repeats a conditional put, not even one sent on a connection that had just been closed.
            if attempts == 1:
                raise
            return self.create(path, data, attempts - 1)
        return True

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            with contextlib.suppress(Missing), self._translated(f"delete {path} from"):
                self._store.delete(path)

    def put_blob(self, path: str, data: Bytes) -> Blob:
        self.put(path, data)
        return Blob(path, len(data), hashlib.sha256(data).hexdigest())

    def put_blobs(self, contents: Iterable[tuple[str, Bytes]]) -> Sequence[Blob]:
        """All or none on a full disk, where a manifest must find room before anything is swept."""
        blobs = []
        try:
            for path, data in contents:
                blobs.append(self.put_blob(path, data))
        except StoreError:
            if self.folder:
                self.delete([blob.path for blob in blobs])
            raise
        return blobs

    def get_blob(self, blob: Blob) -> memoryview:
        data = self.get(blob.path)
        if hashlib.sha256(data).hexdigest() != blob.sha256:
            raise Damaged(f"{blob.path} in {self.url} is damaged: its checksum differs from its manifest's")
        return data

    def require_conditional_writes(self) -> None:
        """Fencing rests on create-if-absent, which some S3 look-alikes accept and ignore."""
        if all(self.create(_PROBE, b"hcd checks that this object cannot be created twice\n") for _ in range(2)):
            raise StoreError(
                f"{self.url} ignores conditional writes (If-None-Match), so two writers could overwrite each "
                "other's checkpoints. Use a server that enforces them, or a folder"
            )

    def _write(self, path: str, data: Bytes, *, replace: bool) -> None:
        with self._translated(f"write {path} to"):
            if self.folder:
                _write_durably(self.folder / path, data, replace=replace)
            else:
                # One request an object: an aborted multipart upload would leave parts that no listing shows.
                self._store.put(path, data, mode="overwrite" if replace else "create", use_multipart=False)

    @contextlib.contextmanager
    def _translated(self, action: str) -> Iterator[None]:
        try:
            yield
        except (AlreadyExistsError, PreconditionError):
            raise FileExistsError from None
        except (BaseError, OSError) as error:
            if isinstance(error, FileExistsError) and action != "open":
                raise
            kind = Missing if isinstance(error, FileNotFoundError) else StoreError if self.folder else StoreUnavailable
            raise kind(f"cannot {action} {self.url}: {_cause(error)}") from None


def _folder_of(url: str) -> Path | None:
    if not url:
        raise InputError("the store's address is empty")
    if "://" not in url:
        return Path(url).expanduser().absolute()
    parts = urlsplit(url)
    if "@" in url.partition("://")[2].split("/")[0] or parts.query:
        raise InputError("a store's URL must hold no credentials or query: set them in the environment")
    if parts.scheme not in ("s3", "gs", "az", "file"):
        raise InputError(f"a store is a folder or an s3://, gs:// or az:// URL, not {parts.scheme}://")
    return Path(unquote(parts.netloc + parts.path)).absolute() if parts.scheme == "file" else None


def _cause(error: Exception) -> str:
    """The error's first line, less a signed query or a server's echo of the request: both can hold secrets."""
    text = getattr(error, "strerror", None) or str(error)
    code = re.search(r"<Code>(\w+)</Code>", text)
    summary = re.sub(r"\?\S+", "", text.partition("\n")[0].partition("<")[0]).strip()
    if "http://" in summary and "builder error" in summary:
        return "its endpoint is plain HTTP. To allow that, set AWS_ALLOW_HTTP=true"
    return f"{summary} {code[1]}" if code else summary


def _write_durably(target: Path, data: Bytes, *, replace: bool) -> None:
    # obstore's local store never syncs, so a power cut could leave a committed manifest empty.
    if not target.parent.is_dir():
        _make_folder(target.parent)
    partial = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(partial, target)
    finally:
        partial.unlink(missing_ok=True)
    _sync(target.parent)


def _make_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _sync(folder.parent)


def _sync(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
