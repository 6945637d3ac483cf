import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from hcd.store.objects import Objects
from tests.support.parts import free_port
from tests.support.s3 import point_clients_at

START = [sys.executable, Path(__file__).parents[2] / "ops/s3/start.py"]


@pytest.mark.usefixtures("s3_server")  # for its check that MinIO is installed
def test_it_listens_on_loopback_prints_working_settings_and_stops(monkeypatch):
    port = free_port()
    point_clients_at(monkeypatch, port)
    with subprocess.Popen([*START, "--port", str(port)], stdout=subprocess.PIPE, text=True) as command:
        try:
            while (line := command.stdout.readline()).startswith("export "):
                monkeypatch.setenv(*line.split()[1].split("="))
            assert "s3://hcd/NAME" in line
            Objects("s3://hcd/NAME").require_conditional_writes()
            (server,) = psutil.Process(command.pid).children()
            listening = {socket.laddr for socket in server.net_connections() if socket.status == psutil.CONN_LISTEN}
            assert listening - {("::1", port)} == {("127.0.0.1", port)}
        finally:
            command.terminate()
    assert (command.returncode, server.is_running()) == (0, False)


def test_a_port_in_use_is_refused(s3_server):
    done = subprocess.run([*START, "--port", str(s3_server.port)], capture_output=True, text=True)
    assert done.returncode == 1
    assert "choose another --port" in done.stderr
