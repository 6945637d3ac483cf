"""An oracle as a file: numpy's .npz of plain arrays, with its scalars as JSON. The graph is not in it."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np

from hcd.errors import InputError
from hcd.oracle.adjacency import Adjacency
from hcd.oracle.construct import Findings
from hcd.oracle.queries import TreeSketch
from hcd.oracle.walks import Visits, Walk

FORMAT = 1


def write(path: Path, graph: Adjacency, sketch: TreeSketch, findings: Findings) -> None:
    about = {
        "format": FORMAT,
        "graph": {"vertices": graph.vertices, "entries": graph.entries, "fingerprint": graph.fingerprint()},
        "walk": sketch.walk._asdict(),
        "seed": sketch.seed,
        "findings": findings._asdict() | {"sizes": findings.sizes.tolist()},
    }
    # A write that fails must leave an earlier file whole.
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            np.savez(
                file, about=json.dumps(about), paths=sketch.paths, inverse=sketch.inverse, **sketch.table._asdict()
            )
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def read(path: Path, graph: Adjacency) -> tuple[TreeSketch, Findings]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            about = json.loads(str(arrays["about"]))
            if about["format"] != FORMAT:
                raise InputError(f"{path} is an oracle of format {about['format']}; this hcd reads format {FORMAT}")
            _check_graph(path, graph, **about["graph"])
            table = Visits(*(arrays[name] for name in Visits._fields))
            sketch = TreeSketch(arrays["paths"], table, arrays["inverse"], Walk(**about["walk"]), about["seed"])
            _check_shapes(sketch)
            return sketch, Findings(**about["findings"] | {"sizes": np.array(about["findings"]["sizes"])})
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, EOFError, KeyError, NotImplementedError, TypeError, ValueError):
        raise InputError(f"{path} is not a saved oracle, or is damaged") from None


def _check_graph(path: Path, graph: Adjacency, vertices: int, entries: int, fingerprint: str) -> None:
    if (vertices, entries) != (graph.vertices, graph.entries):
        raise InputError(
            f"{path} was built on a graph of {vertices:,} vertices and {entries:,} entries, "
            f"but this one has {graph.vertices:,} and {graph.entries:,}"
        )
    if fingerprint != graph.fingerprint():
        raise InputError(f"{path} was built on another graph: the size is the same, but edges, weights or ids differ")


def _check_shapes(sketch: TreeSketch) -> None:
    """Kernels check no bounds, so a file must not lead them outside their arrays."""
    leaves, _ = sketch.paths.shape
    fits = (
        [column.dtype for column in (*sketch.table, sketch.paths)] == ["i4", "i4", "f4", "i4"]
        and {column.shape for column in sketch.table} == {(len(sketch.table.vertex),)}
        and sketch.inverse.shape == (leaves, leaves)
        and all(0 <= labels.min() <= labels.max() < leaves for labels in (sketch.table.owner, sketch.paths))
        and all(isinstance(number, int) and number > 0 for number in sketch.walk[:3])
        and sketch.walk.lazy is False
    )
    if not fits:
        raise ValueError
