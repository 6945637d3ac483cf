import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from obstore.store import from_url

from consumers.fields import Fields
from consumers.files import remote
from consumers.files.reader import read_edges
from consumers.files.source import FileSource
from consumers.source import SourceError
from tests.support.edge_files import triples
from tests.support.s3 import SECRET


def test_objects_are_read_range_by_range(s3_url, monkeypatch):
    monkeypatch.setattr(remote, "_REQUEST_BYTES", 100)
    table = io.BytesIO()
    pq.write_table(pa.table({"source": [2], "target": [3]}), table)
    objects = {"a b.csv.gz": gzip.compress(b"1,2\n"), "empty": b"", "b.parquet": table.getvalue()}
    for name, data in objects.items():
        from_url(s3_url).put(name, data)
    assert triples(read_edges([f"{s3_url}/{name}" for name in objects], Fields())) == [("1", "2", 1), ("2", "3", 1)]


def test_an_object_that_is_replaced_meanwhile(s3_url, monkeypatch):
    monkeypatch.setattr(remote, "_REQUEST_BYTES", 4)
    from_url(s3_url).put("edges", b"1,2\n3,4\n")
    file = remote.RemoteFile(f"{s3_url}/edges")
    assert file.read(4) == b"1,2\n"
    from_url(s3_url).put("edges", b"5,6\n7,8\n")
    with pytest.raises(remote.FileFault, match="replaced"):
        file.read(4)


def test_a_missing_object_and_a_wrong_key_are_found_first(s3_url, monkeypatch):
    with pytest.raises(SourceError, match="absent: there is no such object"):
        FileSource([f"{s3_url}/absent"], Fields()).validate({})
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{SECRET}-wrong")
    with pytest.raises(SourceError, match="403") as caught:
        FileSource([f"{s3_url}/absent"], Fields()).validate({})
    assert SECRET not in str(caught.value)
