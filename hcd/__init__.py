"""A hierarchy of clusters over a live graph.

Names load on first use, so that reading a tree never imports the compiler or a Kafka client.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Dendrogram": "hcd.tree.dendrogram",
    "HcdError": "hcd.errors",
    "NotClusterable": "hcd.errors",
    "Oracle": "hcd.oracle.oracle",
    "Sparsifier": "hcd.sketch.sparsifier",
    "cluster": "hcd.tree.cluster",
    "dasgupta_cost": "hcd.tree.cost",
    "load": "hcd.store.published",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hcd' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
