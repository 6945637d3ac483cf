#!/usr/bin/env python3
"""Run an S3 server on loopback with dummy keys, until interrupted. Needs MinIO (minio-server on conda-forge)."""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

KEY, SECRET, BUCKET = "dummy-key", "dummy-secret-0123456789", "hcd"
START_SECONDS = 60

# By default MinIO opens a console and asks its maker for updates.
SETTINGS = {
    "MINIO_BROWSER": "off",
    "MINIO_UPDATE": "off",
    "MINIO_CALLHOME_ENABLE": "off",
    "MINIO_ROOT_USER": KEY,
    "MINIO_ROOT_PASSWORD": SECRET,
}


class S3Failed(Exception):
    pass


def client_environment(port: int) -> dict[str, str]:
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
    }


class Server:
    """Has one bucket, whose objects stay in `folder` between starts."""

    def __init__(self, folder: Path, port: int) -> None:
        if not shutil.which("minio"):
            raise S3Failed("minio is not on the PATH: install minio-server from conda-forge")
        self.port, self.bucket, self.log = port, folder / "data" / BUCKET, folder / "minio.log"
        self.process: subprocess.Popen[bytes] | None = None
        self.bucket.mkdir(parents=True, exist_ok=True)

    def start(self) -> None:
        """Returns once the server takes writes."""
        try:
            socket.create_server(("127.0.0.1", self.port)).close()
        except OSError as error:
            raise S3Failed(f"port {self.port} cannot be used ({error.strerror}): choose another --port") from None
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}", str(self.bucket.parent)]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.log.parent.resolve()), **SETTINGS}
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        give_up = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < give_up:
            if self._is_ready():
                return
            time.sleep(0.05)
        self.kill()
        raise S3Failed(f"MinIO did not start:\n{self.log.read_text(errors='replace')[-2000:]}")

    def _is_ready(self) -> bool:
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            without_proxy.open(f"http://127.0.0.1:{self.port}/minio/health/cluster", timeout=5).close()
        except OSError:
            return False
        return True

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


def serve(folder: Path, port: int) -> None:
    server = Server(folder, port)
    try:
        server.start()
        variables = "".join(f"export {name}={value}\n" for name, value in client_environment(port).items())
        print(f"{variables}# With these, --store s3://{BUCKET}/NAME is ready. Ctrl-C stops it.", flush=True)
        if server.process and server.process.wait():
            raise S3Failed(f"MinIO stopped:\n{server.log.read_text(errors='replace')[-2000:]}")
    finally:
        server.kill()


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--port", type=int, default=9000, help="on 127.0.0.1 (default: 9000)")
    arguments.add_argument("--data", type=Path, help="a folder to keep objects in (default: they are deleted on exit)")
    chosen = arguments.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="s3-") as scratch:
            serve(chosen.data or Path(scratch), chosen.port)
    except S3Failed as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        pass
