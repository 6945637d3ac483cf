"""A seeded order of visiting vertices: shuffled blocks, which need no memory and keep most of the cache's help."""

from hcd.kernels.jit import inlined

_BLOCK = 8
_STRIDE = 2_147_483_659  # a prime above any number of blocks, so that stepping by it visits each once


@inlined
def count_blocks(n: int) -> int:
    return (n + _BLOCK - 1) // _BLOCK


@inlined
def block_at(n: int, seed: int, visit: int) -> tuple[int, int]:
    """The range of vertices that comes `visit`-th."""
    block = ((seed & 0xFFFFFFFF) + visit * _STRIDE) % count_blocks(n)
    return block * _BLOCK, min(n, (block + 1) * _BLOCK)
