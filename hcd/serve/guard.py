"""Who may read vertex ids, and how much a request may send."""

import hmac
import ipaddress
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hcd.errors import InputError
from hcd.settings import ServerSettings

API = "/v1"
MAX_BODY_BYTES = 2 * 2**20
MAX_URL_BYTES = 16 * 2**10

_PROBES = ("/healthz", "/readyz", "/metrics")
_HOST = re.compile(r"(?:\[([^]]+)\]|([^:]+))(?::\d*)?")


class Refusal(NamedTuple):
    status: int
    detail: str


@dataclass(frozen=True)
class Access:
    """Only paths under /v1 hold ids. A token guards them on any address; with none, only loopback serves them."""

    on_loopback: bool
    token: str | None = field(default=None, repr=False)
    no_auth: bool = False

    @classmethod
    def of(cls, settings: ServerSettings, bound_address: str) -> "Access":
        if settings.token and settings.no_auth:
            raise InputError("--token and --no-auth contradict each other: set one")
        # The token is not quoted: errors are logged.
        if settings.token and not re.fullmatch(r"[!-~]+", settings.token):
            raise InputError("--token takes printable ASCII with no spaces, since it travels in a header")
        return cls(_is_loopback(bound_address), settings.token or None, settings.no_auth)

    @property
    def closed(self) -> Refusal | None:
        """Why nobody can read ids, if that is so."""
        if self.on_loopback or self.token or self.no_auth:
            return None
        return Refusal(
            403,
            "this server listens beyond loopback, so it serves vertex ids only with a token. Start it with --token "
            "(or HCD_TOKEN), or with --no-auth (HCD_NO_AUTH=true) to serve them to anyone who can reach it",
        )

    def refusal(self, path: str, host: str, authorization: str) -> Refusal | None:
        if self.no_auth or path in _PROBES:
            return None
        # Any web page can point a name of its own at 127.0.0.1, but it cannot choose the Host that the browser sends.
        if self.on_loopback and not self.token and not _names_loopback(host):
            return Refusal(
                403,
                "this server answers to localhost and loopback addresses. For another name, set --token or --no-auth",
            )
        if not path.startswith(API):
            return None
        if not self.token:
            return self.closed
        scheme, _, given = authorization.partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self.token.encode()):
            return None
        return Refusal(401, "send the server's token in the header `Authorization: Bearer TOKEN`")


class Guard:
    """Applies `Access` and the limits on requests, before any route sees one."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        host, authorization = (headers.get(name, b"").decode("latin-1") for name in (b"host", b"authorization"))
        refusal = self._access.refusal(scope["path"], host, authorization)
        if not refusal and len(scope["path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
            refusal = Refusal(414, f"a URL has at most {MAX_URL_BYTES:,} bytes")
        if refusal:
            challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
            await JSONResponse({"detail": refusal.detail}, refusal.status, challenge)(scope, receive, send)
            return
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413, f"a request has at most {MAX_BODY_BYTES:,} bytes: send fewer ids at a time")
            return message

        await self._app(scope, limited, send)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def _names_loopback(host: str) -> bool:
    match = _HOST.fullmatch(host.lower())
    name = (match[1] or match[2]).removesuffix(".") if match else ""
    return name == "localhost" or name.endswith(".localhost") or _is_loopback(name)
