"""The two look-ups that reading needs from a Confluent-style Schema Registry."""

import base64
import http.client
import json
import ssl
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from consumers.source import SourceError

_TIMEOUT_SECONDS = 5
_LARGEST_ANSWER = 2**24
_SCHEMA_NOT_FOUND = 40403


class RegistryUnavailable(SourceError):
    """The registry gave no answer that says anything about a message."""

    status: int | None = None


class Registry:
    def __init__(self, url: str, auth: str | None = None, authorities: str | None = None) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
        except ValueError:
            valid = False
        if not valid:
            raise SourceError("--schema-registry must be an http:// or https:// URL")
        user, _, host = parts.netloc.rpartition("@")
        self._url = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"  # with no secret in it
        self._auth = auth or unquote(user)
        try:
            self._tls = ssl.create_default_context(cafile=authorities)
        except OSError as error:
            raise SourceError(f"cannot read --schema-registry-ca {authorities}: {error}") from None

    def check(self) -> None:
        """Fail unless a registry answers here and knows these credentials."""
        try:
            self.by_id(1)
        except RegistryUnavailable as error:
            if error.status != http.HTTPStatus.FORBIDDEN:  # schema 1 may be somebody else's
                raise

    def by_id(self, schema_id: int) -> dict[str, Any] | None:
        """None only if the registry itself says that there is no such schema."""
        return self._get(f"/schemas/ids/{schema_id}")

    def by_version(self, subject: str, version: int) -> dict[str, Any] | None:
        return self._get(f"/subjects/{quote(subject, safe='')}/versions/{int(version)}?deleted=true")

    def _get(self, path: str) -> dict[str, Any] | None:
        request = Request(self._url + path, headers={"Accept": "application/vnd.schemaregistry.v1+json"})
        if self._auth:
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(self._auth.encode()).decode()}")
        try:
            try:
                response = urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._tls)
            except HTTPError as refusal:
                response = refusal
            with response:
                status, answer = response.status, _parsed(response.read(_LARGEST_ANSWER))
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise RegistryUnavailable(f"cannot reach the schema registry at {self._url}: {cause}") from None
        if status == http.HTTPStatus.OK and "schema" in answer:
            return answer
        if answer.get("error_code") == _SCHEMA_NOT_FOUND:
            return None
        option = "--schema-registry-auth" if status in (401, 403) else "--schema-registry"
        failure = RegistryUnavailable(f"{self._url}{path} gave status {status} and no schema. Check {option}")
        failure.status = status
        raise failure


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(body)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
