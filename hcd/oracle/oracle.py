"""The oracle as users see it."""

import os
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from hcd.errors import InputError
from hcd.oracle import saved
from hcd.oracle.adjacency import Adjacency
from hcd.oracle.construct import Findings, construct_tree
from hcd.oracle.queries import Placer, TreeSketch, parents_of
from hcd.tree.lookup import VertexLookup, id_column


class Cluster(NamedTuple):
    level: int  # the column of `query`, from 0
    label: int
    parent: int | None  # its label on the level above
    size: int  # vertices, estimated from the sample


class Oracle:
    """Learns a graph's hierarchy of clusters from a small part of it, then places any vertex by a few random walks.

    After Kapralov, Kumar, Lattanzi and Mousavifar, "Learning Hierarchical Cluster Structure of Graphs in Sublinear
    Time". The clusters must be expanders joined by few edges; any other graph raises `NotClusterable`.

    Args:
        graph: A symmetric SciPy CSR or CSC matrix, or its arrays `(indptr, indices, weights)`, which may be
            memory-mapped and may lack the weights. These are read in place, and must not change while the oracle is
            in use. Or a Sparsifier, which is copied, and whose ids `query` then takes.
        seed: The same graph and seed give the same answers, in any order of queries.
        omega: From 0 to 1/2. Below 1/2 the table of walks is n^(1/2 − omega) times larger and a query that many
            times shorter, until it is down to a few dozen walkers.

    >>> from scipy import sparse
    >>> oracle = Oracle(sparse.block_diag([np.ones((20, 20))] * 3, "csr"))
    >>> labels = oracle.query([0, 19, 20])
    >>> labels.shape, bool(labels[0] == labels[1]), bool(labels[0] == labels[2])
    ((3, 1), True, False)
    """

    def __init__(self, graph: Any, seed: int = 0, omega: float = 0.5) -> None:
        if not isinstance(seed, Integral):
            raise InputError(f"seed must be an integer, not {seed!r}")
        if not isinstance(omega, Real) or not 0 <= float(omega) <= 0.5:
            raise InputError(f"omega must be a number from 0 to 1/2, not {omega!r}")
        adjacency = Adjacency(graph)
        # The matrices are small, and on a busy machine BLAS's threads wait for each other far longer than they work.
        with threadpool_limits(1, "blas"):
            self._adopt(adjacency, *construct_tree(adjacency, float(omega), int(seed) % 2**63))

    def _adopt(self, graph: Adjacency, sketch: TreeSketch, findings: Findings, placer: Placer) -> None:
        self._graph, self._sketch, self._findings, self._placer = graph, sketch, findings, placer
        self._lookup = None if graph.ids is None else VertexLookup(graph.ids)

    def query(self, vertices: Any) -> np.ndarray:
        """A row for each vertex and a column for each level, coarsest first: a label unique in its level.

        An outlier has -1 from the level on at which it fits no cluster, or two equally well.
        """
        column = id_column(vertices)
        if self._lookup is not None:
            positions = self._lookup.leaves(column)
        elif len(column) and column.type != "int64":
            raise InputError(f"the vertices of a matrix are its row numbers, not text such as {column[0].as_py()!r}")
        else:
            positions = column.cast("int64").to_numpy()
        if (unknown := (positions < 0) | (positions >= self._graph.vertices)).any():
            raise InputError(f"the graph has no vertex {column[int(unknown.argmax())].as_py()!r}")
        return self._placer.place(positions)

    @property
    def probes(self) -> int:
        """The adjacency entries read so far, by preprocessing and queries. One that is read again counts again."""
        return self._graph.probes

    @property
    def entries(self) -> int:
        """The entries that the adjacency has: two for each edge."""
        return self._graph.entries

    @property
    def levels(self) -> int:
        return self._sketch.paths.shape[1]

    @property
    def clusters(self) -> list[Cluster]:
        """The hierarchy, level by level. A cluster that splits no further is its own only child."""
        paths = self._sketch.paths
        return [
            Cluster(level, label, int(parents[label]) if level else None, round(size))
            for level, parents in enumerate(parents_of(paths))
            for label, size in enumerate(np.bincount(paths[:, level], self._findings.sizes).tolist())
        ]

    @property
    def samples(self) -> int:
        """The vertices from which the hierarchy was learnt."""
        return self._findings.samples

    @property
    def smallest_visible(self) -> int:
        """A cluster with fewer edges than this many vertices of average degree may have been missed."""
        return self._findings.smallest_visible

    @property
    def weakest_visible(self) -> float:
        """Clusters that send more than this share of their weight outside may have been taken for one."""
        return self._findings.weakest_visible

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what was learnt, without the graph."""
        saved.write(Path(path), self._graph, self._sketch, self._findings)

    @classmethod
    def load(cls, path: str | os.PathLike[str], graph: Any) -> Self:
        """A saved oracle, on the graph that it was built on. It gives the same answers; `probes` starts anew."""
        adjacency = Adjacency(graph)
        sketch, findings = saved.read(Path(path), adjacency)
        oracle = cls.__new__(cls)
        oracle._adopt(adjacency, sketch, findings, Placer(adjacency, sketch))
        return oracle

    def __repr__(self) -> str:
        counts = ", ".join(map(str, self._sketch.paths.max(axis=0) + 1))
        return f"<Oracle: levels of {counts} clusters; may miss those under {self.smallest_visible:,} vertices>"
