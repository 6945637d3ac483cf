"""A bound on the memory of requests and answers that are on their way, however slow the clients."""

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hcd.serve.limits import TRANSIT_BYTES

_PIECE_BYTES = 32 * 2**10
_BUSY, _RETRY = "too many large requests and answers are under way: try again shortly", {"Retry-After": "1"}


class Transit:
    """Refuses a body that finds no room. Small ones always pass, and so does all that is not under `prefix`."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith(self._prefix):
            return await self._app(scope, receive, send)
        own, refused = 0, False

        def reserve(size: int) -> bool:
            nonlocal own
            if own + size > _PIECE_BYTES and self._held + size > TRANSIT_BYTES:
                return False
            own, self._held = own + size, self._held + size
            return True

        async def receive_if_room() -> Message:
            message = await receive()
            if not reserve(len(message.get("body", b""))):
                raise HTTPException(429, _BUSY, _RETRY)
            return message

        async def send_if_room(message: Message) -> None:
            nonlocal refused
            if message["type"] == "http.response.start":
                refused = not reserve(int(Headers(raw=message["headers"]).get("content-length", 0)))
                if not refused:
                    await send(message)
            elif not refused:
                await _send_in_pieces(message["body"], message.get("more_body", False), send)

        try:
            await self._app(scope, receive_if_room, send_if_room)
        finally:
            self._held -= own
        if refused:
            await JSONResponse({"detail": _BUSY}, 429, _RETRY)(scope, receive, send)


async def _send_in_pieces(body: bytes, more: bool, send: Send) -> None:
    """Each piece waits for the client. Given the whole, asyncio would keep a copy that nobody counts."""
    for start in range(0, len(body) or 1, _PIECE_BYTES):
        stop = start + _PIECE_BYTES
        await send({"type": "http.response.body", "body": body[start:stop], "more_body": more or stop < len(body)})
