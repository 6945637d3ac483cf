"""A real S3 server, MinIO, on loopback with dummy keys."""

import contextlib
import os
import shutil
import subprocess
import urllib.request
import uuid

import pytest

from tests.support.command import eventually
from tests.support.parts import free_port, missing

KEY, SECRET, BUCKET = "dummy-key", "dummy-secret-0123456789", "hcd"


def client_environment(port):
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
    }


def point_clients_at(monkeypatch, port):
    """Whatever cloud account the developer's shell has is out of reach."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in client_environment(port).items():
        monkeypatch.setenv(name, value)


class S3Server:
    def __init__(self, folder):
        self._folder, self.port = folder, free_port()
        (folder / "data" / BUCKET).mkdir(parents=True)

    def start(self):
        # By default MinIO listens on every address, opens a console and asks its maker for updates.
        quiet = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off"}
        keys = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        self._process = subprocess.Popen(
            ["minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self._folder / "data"],
            env={"PATH": os.environ["PATH"], "HOME": str(self._folder), **quiet, **keys},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        eventually(self._is_ready, 60)

    def _is_ready(self):
        with contextlib.suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{self.port}/minio/health/cluster", timeout=5).status == 200

    def kill(self):
        self._process.kill()
        self._process.wait()

    def new_url(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("minio"):
        missing("MinIO (minio-server on conda-forge)")
    server = S3Server(tmp_path_factory.mktemp("s3"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def s3_url(s3_server, monkeypatch):
    point_clients_at(monkeypatch, s3_server.port)
    return s3_server.new_url()


@pytest.fixture(params=["folder", "s3"])
def store_url(request, tmp_path):
    """The same test on both kinds of store."""
    return str(tmp_path / "store") if request.param == "folder" else request.getfixturevalue("s3_url")
