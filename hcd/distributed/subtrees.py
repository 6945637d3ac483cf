"""Building large subtrees as Ray tasks."""

import copy
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from hcd.distributed.connection import connect, ray


@ray.remote
def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*copy.deepcopy(arguments))  # Ray hands arrays over read-only, and the builder works in place


def _submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    return _call.remote(function, *arguments).future()


def spare_cpus(address: str) -> Callable[..., Future[Any]] | None:
    """A way to submit tasks, unless ingest holds every CPU and they would wait for ever."""
    connect(address)
    return _submit if ray.available_resources().get("CPU", 0) >= 1 else None
