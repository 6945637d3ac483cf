import socket

import pytest

from hcd.errors import InputError
from hcd.serve.guard import Access
from hcd.serve.server import _bind
from hcd.settings import ServerSettings
from tests.support.published import publish_cliques, served

PROBES = ("/healthz", "/readyz", "/metrics")


def status(address, path="/v1/vertex", host="localhost", authorization="", **settings):
    """Of a server bound to `address`. Nothing is bound."""
    refusal = Access.of(ServerSettings(**settings), address).refusal(path, host, authorization)
    return refusal.status if refusal else 200


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_beyond_loopback_ids_need_a_token_or_no_auth(address):
    assert [status(address), status(address, token=""), status(address, no_auth=True)] == [403, 403, 200]
    given = ("", "Bearer", "Bearer wrong", "Basic secret", "Bearer sécret", "Bearer secret", "bearer secret")
    assert [status(address, authorization=each, token="secret") for each in given] == [401] * 5 + [200] * 2
    assert {status(address, path, token=token) for path in PROBES for token in (None, "secret")} == {200}
    detail = Access.of(ServerSettings(), address).closed.detail
    assert all(word in detail for word in ("--token", "HCD_TOKEN", "--no-auth"))


def test_loopback_answers_only_to_its_own_names():
    for host in ("localhost", "LOCALHOST:9470", "127.0.0.1:9470", "[::1]:9470", "hcd.localhost"):
        assert status("127.0.0.1", host=host) == status("::1", host=host) == 200
    for host in ("", "site.example", "localhost.site.example", "127.0.0.1.site.example:9470", "notlocalhost"):
        assert status("127.0.0.1", host=host) == 403
        assert status("127.0.0.1", host=host, authorization="Bearer secret", token="secret") == 200


@pytest.mark.parametrize("settings", [{"token": "secret", "no_auth": True}, {"token": "a secret"}])
def test_a_bad_setting_is_refused_without_showing_the_token(settings):
    with pytest.raises(InputError) as error:
        status("127.0.0.1", **settings)
    assert "secret" not in str(error.value)


def test_every_route_is_behind_the_guard(tmp_path):
    publish_cliques(tmp_path, "abc")
    with served(tmp_path) as client:
        routes = [path for path in client.get("/openapi.json").json()["paths"] if path.startswith("/v1/")]
        assert {client.get(path, headers={"Host": "site.example"}).status_code for path in routes} == {403}
        assert {client.get(path, headers={"Host": "site.example"}).status_code for path in PROBES} == {200}
    with served(tmp_path, token="secret") as client:
        assert {client.get(path).status_code for path in (*routes, "/%761/subtree")} == {401}
        assert {client.get(path).status_code for path in PROBES} == {200}
        assert client.get("/v1/vertex?id=a", headers={"Authorization": "Bearer secret"}).json()["id"] == "a"


def test_accepted_connections_send_without_delay():
    with (
        _bind("127.0.0.1:0") as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as end,
    ):
        assert end.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
