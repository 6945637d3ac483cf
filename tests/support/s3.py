"""A real S3 server, MinIO, on loopback with dummy keys."""

import os
import shutil
import uuid

import pytest

from ops.s3.start import BUCKET, Server, client_environment
from ops.s3.start import SECRET as SECRET
from tests.support.parts import free_port, missing


def point_clients_at(monkeypatch, port):
    """Whatever cloud account the developer's shell has is out of reach."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in client_environment(port).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("minio"):
        missing("MinIO (minio-server on conda-forge)")
    server = Server(tmp_path_factory.mktemp("s3"), free_port())
    server.start()
    yield server
    server.kill()


@pytest.fixture
def s3_url(s3_server, monkeypatch):
    point_clients_at(monkeypatch, s3_server.port)
    return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"


@pytest.fixture(params=["folder", "s3"])
def store_url(request, tmp_path):
    """The same test on both kinds of store."""
    return str(tmp_path / "store") if request.param == "folder" else request.getfixturevalue("s3_url")
