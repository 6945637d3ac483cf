"""Errors that a user can act on. Commands print their message with no traceback."""

from numbers import Integral
from typing import Any


class HcdError(Exception):
    """The message names the cause, the place and, where there is one, the way out."""


class InputError(HcdError, ValueError):
    """An argument, a setting or an edge that hcd cannot take."""


class SketchTooSmall(HcdError):
    """A sketch with deletions holds more edges than can be read back. Trying again helps only after deletions."""


class NotClusterable(HcdError):
    """The oracle finds no hierarchy of well-separated clusters in a graph. The message says why."""


class StoreError(HcdError):
    """The store cannot be used, and trying again will not help."""


class StoreUnavailable(StoreError):
    """A request to the store failed. Trying again may help."""


class Damaged(StoreError):
    """A stored object is not what was written."""


class Missing(Damaged):
    """A stored object is gone: lost, or removed by retention while it was being read."""


class Fenced(StoreError):
    """Another writer has committed since this one did."""


def require_whole(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
