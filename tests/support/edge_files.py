"""Reads edge files into plain lists, for comparing."""

from consumers.fields import Fields
from consumers.files.reader import read_edges


def write(folder, content, name="edges"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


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
