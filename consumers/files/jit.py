"""How the kernels that read files are compiled: cached on disk, and free of the GIL."""

from numba import njit

kernel = njit(cache=True, nogil=True, no_cfunc_wrapper=True)
inlined = njit(forceinline=True, no_cfunc_wrapper=True, no_cpython_wrapper=True)
