"""The metrics that a person watches, as JSON."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass
class Live:
    """Null where this process does not know: a server alone sees no lag. Ages and `tree_lag` are in seconds."""

    ready: bool
    version: int | None  # the tree that answers by default
    tree_age: float | None
    tree_lag: float | None
    checkpoint_age: float | None
    edges: int | None
    rejected: int | None
    vertices: int | None
    lag: int | None  # messages, over all partitions
    stored_edges: int | None
    budget: int | None
    exact: bool | None
    cut_error: float | None
    sketch_bytes: int | None
    resident_bytes: int  # of all its processes
    memory_planned: int | None
    memory_limit: int | None


def live(readings: dict[str, Any]) -> Live:
    values: dict[str, Any] = {field.name: readings.get(field.name) for field in fields(Live)}
    lag = readings.get("lag")
    values["version"] = readings.get("tree")
    values["lag"] = sum(lag.values()) if lag else None
    values["resident_bytes"] = sum(readings["resident"].values())
    return Live(**values)
