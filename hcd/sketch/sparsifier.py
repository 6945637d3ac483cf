"""The sketch as users see it: checks their edges, numbers their ids, and hands both to the core."""

from typing import Any, Self

import numpy as np

from hcd.errors import InputError
from hcd.kernels.graph import frozen
from hcd.kernels.two_threads import in_halves, one_ahead
from hcd.sketch.columns import checked_edges, id_column
from hcd.sketch.ids import VertexIds
from hcd.sketch.recent import RecentArrivals
from hcd.sketch.sample import CutSample
from hcd.sketch.snapshot import Snapshot

EdgeArrays = tuple[np.ndarray, np.ndarray, np.ndarray]

_CHUNK = 1 << 16  # edges numbered at a time, so that a large batch takes no more memory than a small one
_ONES = frozen(np.ones(_CHUNK), np.float64)


class Sparsifier:
    """A one-pass sketch of an undirected graph that keeps the weight of every cut, nearly, in bounded memory.

    It holds at most max(`edges_per_vertex` × vertices, `min_edges`) pairs, and is exact until there are more. Its
    state depends only on the seed and the sequence of edges. One thread may use it at a time, but any may call
    `stats`. After Fung, Hariharan, Harvey and Panigrahi, "A general framework for graph sparsification" (2011).

    >>> sketch = Sparsifier()
    >>> sketch.update(["ann", "bob", "bob"], ["bob", "ann", "eve"], [1, 2, 5])
    >>> [column.tolist() for column in sketch.edges()]
    [['ann', 'bob'], ['bob', 'eve'], [3.0, 5.0]]
    """

    def __init__(self, edges_per_vertex: int = 32, min_edges: int = 4_000_000, seed: int = 0) -> None:
        seed = _whole("seed", seed, 0)
        self._seeds = [seed]  # its own, then those of the sketches merged into it
        self._edges = 0
        self._ids = VertexIds()
        self._recent = RecentArrivals(seed)
        self._core = CutSample(*_checked_budget(edges_per_vertex, min_edges), seed)

    def update(self, source: Any, target: Any, weight: Any = None, time: Any = None) -> None:
        """Add edges, from lists or from numpy, pandas or Arrow columns. Ids are integers or strings.

        A missing `weight` is 1 for each edge. A bad edge raises InputError, and then none is added.
        """
        edges = checked_edges(source, target, weight, time)
        rows = edges.source.rows

        def number(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            ends = self._ids.number(edges.source, edges.target, start, min(start + _CHUNK, rows))
            weights = _ONES[: len(ends)] if edges.weight is None else edges.weight[start : start + _CHUNK]
            return ends, weights, self._ids.keys

        for ends, weights, vertex_keys in one_ahead(number, range(0, rows, _CHUNK)):
            self._core.add(ends, weights, vertex_keys)
            self._recent.add(self._edges, ends, weights)
            self._edges += len(ends)

    def merge(self, other: Self) -> None:
        """Add the sketch of another part of the stream, which is left as it was. This sketch's budget holds."""
        if not isinstance(other, Sparsifier):
            raise InputError(f"only a Sparsifier can be merged, not {type(other).__name__}")
        if shared := set(self._seeds) & set(other._seeds):
            raise InputError(
                f"both sketches hold a part with the seed {min(shared)}, so their errors would add up rather than "
                "cancel: give each part a seed of its own, and merge it once"
            )
        ids = id_column(other._ids.to_arrow(), "id")
        numbers = self._ids.number(ids, ids, 0, ids.rows)[:, 0].copy()
        self._core.merge(other._core, numbers, self._ids.keys)
        self._recent.merge(other._recent, numbers, self._edges)
        self._edges += other._edges
        self._seeds += other._seeds

    def snapshot(self) -> Snapshot:
        """The graph as it stands, on numbered vertices."""
        source, target, weight, cut_error = self._core.estimate()
        return Snapshot(self._ids.to_arrow(), source.copy(), target.copy(), weight, self._core.exact, cut_error)

    def edges(self) -> EdgeArrays:
        """Source, target and weight of each pair, once. Ids are int64 if all are integers, else all are strings."""
        source, target, weight, _ = self._core.estimate()
        ids = np.asarray(self._ids.to_arrow())
        return _looked_up(ids, source), _looked_up(ids, target), weight

    def recent(self, since: int | None = None) -> EdgeArrays:
        """The last 2,048 arrivals, or an even sample of at most so many from those after the first `since`."""
        arrivals = self._recent.sample(None if since is None else _whole("since", since, 0))
        source, target = (np.array(self._ids.to_arrow(arrivals[end].copy())) for end in ("source", "target"))
        return source, target, arrivals["weight"].copy()

    def vertex_keys(self) -> np.ndarray:
        """An int64 for each vertex that depends on its id alone, for counting the vertices of several sketches."""
        return self._ids.keys.copy()

    @property
    def nbytes(self) -> int:
        """The size of the sketch's arrays, with their spare room."""
        return self._ids.nbytes + self._core.nbytes + self._recent.nbytes

    def stats(self) -> dict[str, Any]:
        """Counters, as JSON values. Self-loops count among `edges`, but add nothing to `total_weight`."""
        return {
            "edges": self._edges,
            "total_weight": self._core.total_weight,
            "vertices": self._core.vertices,
            "stored_edges": self._core.stored,
            "budget": self._core.budget,
            "exact": self._core.exact,
            "sketch_bytes": self.nbytes,
            "id_bytes": self._ids.text_bytes,
        }

    def state(self) -> dict[str, Any]:
        """A copy of all that `from_state` needs, as plain arrays and JSON values."""
        parts = self._ids.state() | self._core.state() | self._recent.state()
        return {"edges": self._edges, "seeds": list(self._seeds)} | parts

    @classmethod
    def from_state(
        cls, state: dict[str, Any], edges_per_vertex: int | None = None, min_edges: int | None = None
    ) -> Self:
        """Go on from a `state()`, with its budget or another. The sketch takes over those arrays that are writable."""
        budget = _checked_budget(
            state["edges_per_vertex"] if edges_per_vertex is None else edges_per_vertex,
            state["min_edges"] if min_edges is None else min_edges,
        )
        sketch = cls(*budget, state["seeds"][0])
        sketch._seeds, sketch._edges = list(state["seeds"]), state["edges"]
        sketch._ids = VertexIds.from_state(state)
        sketch._recent = RecentArrivals.from_state(state, state["seeds"][0])
        sketch._core = CutSample.from_state(state, sketch._ids.keys)
        sketch._core.set_budget(*budget)
        return sketch

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),)

    def __repr__(self) -> str:
        stats = self.stats()
        return (
            f"<Sparsifier: {stats['edges']:,} edges on {stats['vertices']:,} vertices, "
            f"{stats['stored_edges']:,} pairs stored, {'exact' if stats['exact'] else 'sampled'}>"
        )


def _looked_up(ids: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    result = np.empty(len(vertices), ids.dtype)

    def look_up(_: int, rows: slice) -> None:
        for start in range(rows.start, rows.stop, _CHUNK):  # numpy first widens the indexes it is given
            chunk = slice(start, min(start + _CHUNK, rows.stop))
            ids.take(vertices[chunk], out=result[chunk], mode="clip")

    in_halves(len(vertices), look_up)
    return result


def _checked_budget(edges_per_vertex: Any, min_edges: Any) -> tuple[int, int]:
    return _whole("edges_per_vertex", edges_per_vertex, 1), _whole("min_edges", min_edges, 0)


def _whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= value < 2**63:
        raise InputError(f"{name} must be an integer from {least} to 2⁶³ − 1, not {value!r}")
    return int(value)
