"""Joining a Ray cluster, and turning its errors into hcd's."""

import logging
import os
import signal
import socket
from typing import Any
from urllib.parse import urlsplit

from consumers.source import SourceError
from hcd.daemon.intake import IntakeLost
from hcd.errors import HcdError, InputError

try:
    import ray
except ImportError:
    raise InputError("--ray needs the ray extra: pip install '.[ray]' in hcd's folder") from None

__all__ = ["connect", "ray", "result_of"]


def connect(address: str) -> None:
    """hcd never starts a cluster itself: Ray's defaults listen on every address, with no password."""
    if ray.is_initialized():
        return
    if address != "auto":
        _require_listener(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise HcdError(f"cannot join Ray at {address}: {error}") from None
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own would exit without a last checkpoint


def _require_listener(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if "/" in address or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError:
        raise InputError(f"--ray takes the HOST:PORT of a cluster's head, or auto, not {address!r}") from None
    except OSError as error:
        raise HcdError(f"cannot reach Ray at {address}: {error.strerror or error}") from None


def result_of(call: Any) -> Any:
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, HcdError | SourceError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        raise IntakeLost(f"a worker was lost ({str(error).strip().splitlines()[0]})") from None
