"""The one way to compile a kernel: cached on disk, and free of the GIL."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

# A kernel's arguments go unchecked by mypy: to numba, Python's and numpy's integers are one type.
Result = TypeVar("Result")

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (hcd\.[\w.]+) import", re.MULTILINE)


@cache
def _fingerprint(module: str) -> bytes:
    """A hash of a module's source and of every hcd module that it imports names from."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.exists() else b""
    imported = (_fingerprint(name.decode()) for name in _IMPORT.findall(source))
    return hashlib.sha256(source + b"".join(imported)).digest()


def _compile(function: Any, **options: Any) -> Any:
    dispatcher = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # numba only watches the kernel's own file, and would keep running old code of a callee from another.
    if hasattr(dispatcher, "_cache"):
        dispatcher._cache._cache_file._source_stamp = _fingerprint(function.__module__)
    return dispatcher


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile `function` on its first call. Import other kernels by name: `from hcd.x.y import z`."""
    return _compile(function)


def inlined(function: Callable[..., Result]) -> Callable[..., Result]:
    """A small kernel that is pasted into its callers."""
    return _compile(function, forceinline=True)


def borrowing(function: Callable[..., Result]) -> Callable[..., Result]:
    """A kernel that neither allocates nor returns arrays, and so is spared an atomic reference count on each."""
    return _compile(function, _nrt=False)
