"""Reads edge files into plain lists, for comparing."""

import io
import json
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq

from consumers.fields import Fields
from consumers.files.reader import read_edges
from consumers.files.source import FileSource


def write(folder, content, name="edges"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def parquet_of(options=None, /, **columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options or {})
    return buffer.getvalue()


def triples(batches):
    """(source, target, weight) with ids as text."""
    found = []
    for batch in batches:
        weight = [1.0] * len(batch.source) if batch.weight is None else batch.weight.tolist()
        found += zip(map(str, batch.source.tolist()), map(str, batch.target.tolist()), weight, strict=True)
    return found


def batches_of(folder, content, header=None, skip_bad=False, **fields):
    return list(read_edges([write(folder, content)], Fields(**fields), header, skip_bad))


def read(folder, content, **options):
    return triples(batches_of(folder, content, **options))


def rejects(batches):
    return [reject for batch in batches for reject in batch.rejects]


class Store:
    """Keeps positions between builds, as JSON."""

    def __init__(self, folder):
        self.folder, self.positions = folder, {"topic/0": {"offset": 5}}

    def build(self, *contents, add_anyway=False, **fields):
        """The sources of the edges that were read."""
        paths = [
            write(self.folder, data, f"{at}") if isinstance(data, bytes) else data for at, data in enumerate(contents)
        ]
        found = []
        self.files = FileSource(paths, Fields(**fields), add_anyway=add_anyway)
        with closing(self.files) as files:
            files.start(self.positions)
            while not files.finished:
                if batch := files.poll(60):
                    found += map(int, batch.source.tolist())
            self.positions |= json.loads(json.dumps(files.positions()))
        return found
