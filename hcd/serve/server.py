"""Running the HTTP server on a thread."""

import contextlib
import socket
import threading
from collections.abc import Iterator

import structlog

from hcd.daemon.vitals import Vitals
from hcd.daemon.watch import StoreWatch
from hcd.errors import InputError
from hcd.serve.app import create_app
from hcd.serve.connections import BoundedServer
from hcd.serve.guard import Access
from hcd.serve.shelf import Shelf
from hcd.settings import ServerSettings
from hcd.store.layout import Store

log = structlog.get_logger()


def _bind(listen: str) -> socket.socket:
    host, colon, port = listen.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--listen takes HOST:PORT or off, not {listen!r}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {listen}: {error.strerror}. Choose another with --listen") from None
    # asyncio does this only for sockets of its own making. Without it, each body on a reused connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def serving(store: Store, settings: ServerSettings, vitals: Vitals, *, trees: bool, alone: bool) -> Iterator[None]:
    """Probes and metrics, and with `trees` the API. A server that is `alone` is unready until it has a tree."""
    with _bind(settings.listen) as listener:
        host, port = listener.getsockname()[:2]
        access = Access.of(settings, host)
        shelf = Shelf(store) if trees else None
        watch = StoreWatch(store, vitals, shelf.swap if shelf else None, needs_tree=alone)
        server = BoundedServer(create_app(vitals, watch, shelf, access))
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        vitals.address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        thread.start()
        log.info("listening", address=vitals.address)
        if trees and access.closed:
            log.warning("only probes and metrics are served", reason=access.closed.detail)
        try:
            yield
        finally:
            server.should_exit = True
            watch.close()
            thread.join()
