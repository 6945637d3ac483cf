"""How the kernels that read files are compiled: cached on disk, and free of the GIL."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

inlined = njit(forceinline=True, no_cfunc_wrapper=True, no_cpython_wrapper=True)


def kernel(function: Callable[..., Any]) -> Any:
    dispatcher = njit(nogil=True, no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError, AttributeError):  # no folder can be written, or compiling is turned off
        dispatcher.enable_caching()
    return dispatcher
