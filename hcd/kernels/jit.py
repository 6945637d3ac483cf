"""The one way to compile a kernel: cached on disk, and free of the GIL."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import config, njit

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


def _private_folder() -> str:
    """A temporary folder that only this user can write, since a cache is code that will be run."""
    folder = Path(tempfile.gettempdir(), f"hcd-kernels-{os.geteuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise PermissionError(folder)
    return str(folder)


def _enable_caching(dispatcher: Any) -> bool:
    """Where numba would, or else in a temporary folder. With nowhere to write, each process compiles for itself."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # neither the installation nor a home can be written
        try:
            config.CACHE_DIR = _private_folder()
            dispatcher.enable_caching()
        except (OSError, RuntimeError):
            return False
    return True


def _compile(function: Any, **options: Any) -> Any:
    dispatcher = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if not config.DISABLE_JIT and _enable_caching(dispatcher):
        # numba only watches the kernel's own file, and would keep running old code of a callee from another.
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
