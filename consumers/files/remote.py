"""An object in S3, GCS or Azure, read from start to end."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from consumers.files.parsed import FileFault

_REQUEST_BYTES = 8 << 20


def is_remote(path: str) -> bool:
    return path.startswith(("s3://", "gs://", "az://"))


@contextmanager
def _explained() -> Iterator[None]:
    from obstore.exceptions import BaseError, PreconditionError

    try:
        yield
    except FileNotFoundError:
        raise FileFault("there is no such object") from None
    except PreconditionError:
        raise FileFault("the object was replaced while it was being read") from None
    except (BaseError, ValueError) as error:
        # The rest of the message is a debug dump, and a URL's query can hold a token.
        raise FileFault(re.sub(r"\?\S+", "", str(error).strip().partition("\n")[0])) from None


class RemoteFile:
    """Keys and endpoint come from the environment, as they do for a store."""

    def __init__(self, url: str) -> None:
        from obstore.store import from_url

        scheme, _, rest = url.partition("://")
        bucket, _, self._key = rest.partition("/")
        with _explained():
            self._store = from_url(f"{scheme}://{bucket}")
            self._about = self._store.head(self._key)
        self._fetched = 0
        self._unread = memoryview(b"")

    def read(self, size: int) -> bytes:
        if not self._unread and self._fetched < self._about["size"]:
            end = min(self._fetched + _REQUEST_BYTES, self._about["size"])
            options: Any = {"range": (self._fetched, end)}
            if self._about["e_tag"]:
                options["if_match"] = self._about["e_tag"]
            with _explained():
                self._unread = memoryview(self._store.get(self._key, options=options).bytes())
            self._fetched = end
        part, self._unread = self._unread[:size], self._unread[size:]
        return bytes(part)
