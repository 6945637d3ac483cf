"""The nodes of a tree as columns. Leaves are nodes 0 to n-1, and node n+i is row i of the linkage."""

from collections.abc import Callable

import numpy as np


class Nodes:
    """A read-only array for each column, indexed by node and fetched on first use. -1 stands for none.

    A parent comes after its children and is no smaller than any node before it, so the root is the last.
    """

    parent: np.ndarray
    left: np.ndarray
    right: np.ndarray
    depth: np.ndarray  # the root's is 0
    size: np.ndarray  # leaves below
    height: np.ndarray  # as in the linkage: 0 for a leaf, else the size
    start: np.ndarray  # the leaves below are tree.order[start:stop]
    stop: np.ndarray
    cut: np.ndarray  # weight between the two children
    inside: np.ndarray  # weight of the edges with both ends below
    leaving: np.ndarray  # weight of the edges with one end below
    conductance: np.ndarray
    heaviest: np.ndarray  # the leaf below with the most weight on its edges
    community: np.ndarray  # the one that holds more than half of the leaves below
    piece: np.ndarray  # of a leaf: the part of its community that holds it
    forced_split: np.ndarray
    forced_join: np.ndarray

    def __init__(self, fetch: Callable[[str], np.ndarray]) -> None:
        self._fetch = fetch

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in COLUMNS:
            raise AttributeError(f"nodes have no column {name!r}; they have {', '.join(COLUMNS)}")
        column = self._fetch(name).view()
        column.flags.writeable = False
        setattr(self, name, column)
        return column

    def __dir__(self) -> list[str]:
        return list(COLUMNS)


COLUMNS = tuple(Nodes.__annotations__)


def level_column(level: int) -> str:
    """The name of the column that has each vertex's community at a level, in published and exported tables."""
    return f"level_{level}"


def conductance(inside: np.ndarray, leaving: np.ndarray, total_weight: float) -> np.ndarray:
    """The weight leaving each group over the smaller of its volume and the rest's; 0 where none leaves."""
    rest_inside = np.maximum(total_weight - inside - leaving, 0)
    volume = 2 * np.minimum(inside, rest_inside) + leaving
    return np.divide(leaving, volume, out=np.zeros(len(leaving)), where=leaving > 0)


def label_ranges(starts: np.ndarray, length: int) -> np.ndarray:
    """A label per position, from 0 on, that goes up by one at each of `starts`."""
    rises = np.zeros(length, np.int32)
    rises[starts] = 1
    return np.cumsum(rises, dtype=np.int32)
