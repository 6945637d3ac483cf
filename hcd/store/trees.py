"""Publishing trees, in order and with fencing."""

from collections.abc import Mapping
from datetime import datetime

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from hcd.errors import Fenced
from hcd.settings import Retention
from hcd.store.layout import LATEST, TABLES, Store, new_writer
from hcd.store.log import numbered
from hcd.store.manifests import FORMAT, TreeFacts, TreeVersion
from hcd.store.retention import sweep


def publish(store: Store, number: int, tables: Mapping[str, pa.Table], facts: TreeFacts, now: datetime) -> TreeVersion:
    """Commit a tree as version `number`. Raises Fenced if that is taken, or the tree is of an older checkpoint."""
    before = next(store.trees.readable(), None)
    if before and before.facts.checkpoint > facts.checkpoint:
        raise Fenced(f"{store.url} already has a tree of a later checkpoint than {facts.checkpoint}")
    writer = new_writer()
    about = msgspec.json.encode({"format": FORMAT, "version": number, **msgspec.structs.asdict(facts)})
    paths = (numbered(TABLES, number, f"-{writer}-{name}.parquet") for name in tables)
    blobs = store.objects.put_blobs(zip(paths, (_parquet(table, about) for table in tables.values()), strict=True))
    files = dict(zip(tables, blobs, strict=True))
    version = TreeVersion(number=number, writer=writer, created=now, files=files, facts=facts)
    store.trees.append(version)
    point_to_latest(store)
    return version


def _parquet(table: pa.Table, about: bytes) -> memoryview:
    sink = pa.BufferOutputStream()
    labelled = table.replace_schema_metadata({**(table.schema.metadata or {}), b"hcd.published": about})
    pq.write_table(labelled, sink, compression="zstd", use_dictionary=False)
    return memoryview(sink.getvalue()).cast("B")


def point_to_latest(store: Store) -> None:
    """Rewrite the hint until it is still the newest afterwards: a stalled writer may have put back an old one.

    While the newest manifest is lost the hint stays, since it alone shows that the version was used.
    """
    written = None
    while isinstance(newest := next(store.trees.entries(), (0, None))[1], TreeVersion) and newest != written:
        hint = {
            "format": FORMAT,
            "version": newest.number,
            "created": newest.created,
            "files": {name: blob.path for name, blob in newest.files.items()},
            **msgspec.structs.asdict(newest.facts),
        }
        store.objects.put(LATEST, msgspec.json.format(msgspec.json.encode(hint)))
        written = newest


def sweep_trees(store: Store, own: int, retention: Retention, now: datetime) -> None:
    sweep(store.trees, (TABLES,), own, retention.keep_trees, retention.keep_trees_for, now)
