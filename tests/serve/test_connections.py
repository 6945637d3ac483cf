"""Clients that are many, idle or slow, against servers of the test's own on loopback."""

import contextlib
import resource
import socket
import threading
from urllib.parse import urlsplit

import psutil
import pytest

from hcd.serve import api, connections, transit
from hcd.store.published import PublishedTree
from tests.support.command import Running, eventually
from tests.support.published import publish_cliques, served

LARGE = 12 * 2**20  # more than the kernel buffers for a connection
DENDROGRAM = b"GET /v1/dendrogram HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    publish_cliques(folder, "abc")
    return folder


@pytest.fixture
def connect():
    with contextlib.ExitStack() as opened:

        def connect(url, sending=b""):
            connection = opened.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
            connection.settimeout(30)
            connection.connect(("127.0.0.1", urlsplit(str(url)).port))
            connection.sendall(sending)
            return connection

        yield connect


@pytest.fixture
def large_answers(monkeypatch):
    monkeypatch.setattr(api, "json_chunks", lambda *_, **__: [bytes(range(256)) * (LARGE // 256)])
    monkeypatch.setattr(transit, "TRANSIT_BYTES", 2 * LARGE)


def bytes_until_closed(connection):
    count = 0
    with contextlib.suppress(ConnectionResetError):
        while data := connection.recv(2**20):
            count += len(data)
    return count


def test_idle_connections_leave_descriptors_free_and_probes_answered(store, connect):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    with Running("serve", "--store", store, "--listen", "127.0.0.1:0", preexec_fn=lower_limit) as server:
        server.until(lambda: server.get("/readyz")[0] == 200)
        address, process = server.address, psutil.Process(server.process.pid)
        process.suspend()  # so that they all arrive at once
        for _ in range(120):
            connect(address)
        process.resume()
        assert [server.get(path)[0] for path in ("/healthz", "/metrics", "/v1/vertex?id=a")] == [200] * 3
        assert process.num_fds() < 64
        assert server.stop() == 0
        assert "Traceback" not in server.text


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /healthz HT",
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\nGET /hea",
        b"POST /v1/vertices HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
    ],
)
def test_a_client_that_falls_silent_is_dropped(store, connect, monkeypatch, capfd, sent):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.2)
    with served(store) as client:
        assert bytes_until_closed(connect(client.base_url, sent)) < 500
    assert "Traceback" not in capfd.readouterr().err


def test_a_client_that_waits_for_its_answer_outlasts_idle_ones(store, connect, monkeypatch):
    started, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(PublishedTree, "list_levels", lambda _: started.set() or go_on.wait(60))
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 3)
    with served(store) as client:
        waiting = connect(client.base_url, b"GET /v1/levels HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert started.wait(60)
        assert [bytes_until_closed(idle) for idle in [connect(client.base_url) for _ in range(6)]] == [0] * 6
        go_on.set()
        assert waiting.recv(12) == b"HTTP/1.1 200"


@pytest.mark.usefixtures("large_answers")
def test_readers_that_stall_hold_bounded_memory_until_they_are_dropped(store, connect, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 600)
    with served(store) as client:
        readers = [connect(client.base_url, DENDROGRAM) for _ in range(6)]
        statuses = [int(reader.recv(12)[-3:]) for reader in readers]
        assert sorted(statuses) == [200] * 2 + [429] * 4
        assert client.post("/v1/vertices", json={"ids": ["a" * 100] * 1000}).status_code == 429
        assert [client.get(path).status_code for path in ("/readyz", "/metrics", "/v1/vertex?id=a")] == [200] * 3

        monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0)
        eventually(lambda: not served_connections(client))
        monkeypatch.setattr(connections, "PATIENCE_SECONDS", 600)
        assert max(map(bytes_until_closed, readers)) < LARGE
        for _ in range(3):  # each gives its room back
            assert client.get("/v1/dendrogram").content == bytes(range(256)) * (LARGE // 256)


def served_connections(client):
    return [
        each for each in psutil.Process().net_connections() if each.raddr and each.laddr.port == client.base_url.port
    ]


def test_no_path_redirects(store):
    with served(store) as client:
        paths = [*client.get("/openapi.json").json()["paths"], "/viewer"]
        assert [path + end for path in paths for end in ("", "/") if client.get(path + end).is_redirect] == []
