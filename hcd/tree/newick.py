"""A tree in Newick's format."""

from collections.abc import Iterator

import numpy as np

from hcd.tree.dendrogram import Dendrogram

_LEAVES_PER_CHUNK = 16_384


def newick(tree: Dendrogram) -> Iterator[str]:
    """Chunks of one Newick text, ending in a semicolon and a new line.

    Text ids are quoted, so none is read as structure. A branch's length is the drop in the linkage's height.
    """
    n, nodes = len(tree), tree.nodes
    length = nodes.height[nodes.parent] - nodes.height
    # Between two leaves stand the ends of some nodes, the smaller first, a comma and the openings of others.
    opened = np.bincount(nodes.start[n:], minlength=n)
    closed = np.bincount(nodes.stop[n:] - 1, minlength=n)
    closing = (f"):{drop}" if drop else ")" for drop in length[n:][np.argsort(nodes.stop[n:], kind="stable")])
    for first in range(0, n, _LEAVES_PER_CHUNK):
        chunk = slice(first, first + _LEAVES_PER_CHUNK)
        leaves = tree.order[chunk]
        columns = (opened[chunk], tree.ids[leaves], length[leaves], closed[chunk])
        texts = (
            "(" * opens + _label(vertex) + (f":{drop}" if drop else "") + "".join(next(closing) for _ in range(closes))
            for opens, vertex, drop, closes in zip(*(column.tolist() for column in columns), strict=True)
        )
        yield ("," if first else "") + ",".join(texts)
    yield ";\n"


def _label(vertex: int | str) -> str:
    return "'" + vertex.replace("'", "''") + "'" if isinstance(vertex, str) else str(vertex)
