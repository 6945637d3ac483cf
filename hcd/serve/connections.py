"""Connections within limits, since the server shares its process's descriptors with ingest.

uvicorn has no limit that serves: `limit_concurrency` still accepts every connection, and then fails the probes, and
its one timeout starts only after an answer.
"""

import asyncio
import resource
import socket
import time
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_CONNECTIONS = 512
PATIENCE_SECONDS = 20.0


def most_connections() -> int:
    return min(MOST_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)


class _Connection(H11Protocol):
    """One too many takes the place of the quietest, so that a probe always gets in."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= most_connections():
            others: set[Any] = self.connections
            min(others, key=lambda other: (other.awaits_answer, other.active_at)).drop()
        self.active_at = time.monotonic()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self.active_at = time.monotonic()
        super().data_received(data)

    def resume_writing(self) -> None:
        self.active_at = time.monotonic()
        super().resume_writing()

    @property
    def awaits_answer(self) -> bool:
        """Whether the next move is the server's."""
        cycle = self.cycle
        return cycle is not None and not (cycle.more_body or cycle.response_started or self.flow.write_paused)

    def drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()  # close() would wait until the client has read everything


class BoundedServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            loop="asyncio",
            http=_Connection,
            # asyncio accepts this many in each turn of its loop, and some turns pass before they can be counted.
            backlog=max(most_connections() // 16, 1),
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)  # those in the kernel's queue hold no descriptor

    async def on_tick(self, counter: int) -> bool:
        now = time.monotonic()
        connections: list[Any] = list(self.server_state.connections)
        for connection in connections:
            if connection.awaits_answer:
                connection.active_at = now
            elif now - connection.active_at > PATIENCE_SECONDS:
                connection.drop()
        return await super().on_tick(counter)
