"""What each effort spends, and where."""

from dataclasses import dataclass

from hcd.tree.builder.bisect import Search


@dataclass(frozen=True)
class Effort:
    large: Search  # for nodes that hold a large share of the leaves
    small: Search  # for the rest
    attempts: float  # multilevel bisections of the root
    decay: float
    share: float
    exact: int
    cycles: int
    dense: int = 2


_LARGE = Search(80, 30.0, 2, 6, 50, 4, 0.5, 2.0, 1.0)
_SMALL = Search(40, 30.0, 1, 2, 20, 2, 0.5, 2.0, 1.0)
EFFORTS = {
    "fast": Effort(_LARGE, _SMALL, 1, 0.5, 1 / 64, 5, 0),
    "default": Effort(_LARGE, _SMALL, 4, 0.5, 1 / 64, 6, 1),
    "strong": Effort(_LARGE, _LARGE, 16, 0.5, 1 / 256, 8, 2),
}
