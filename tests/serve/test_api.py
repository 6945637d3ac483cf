import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import hcd
from hcd.query.answers import to_json
from hcd.serve import answering, api
from hcd.store.published import PublishedTree
from tests.support.command import eventually
from tests.support.published import HOSTILE, publish_cliques, served

A, B = ([f"{letter}{i}" for i in range(size)] for letter, size in (("a", 12), ("b", 10)))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    publish_cliques(folder, A, B)
    publish_cliques(folder, A + B[:2], B[2:])
    publish_cliques(folder, A + B[:2], B[2:], HOSTILE)
    return folder


@pytest.fixture(scope="module")
def client(store):
    with served(store) as client:
        yield client


def ageless(answer):
    return {**answer, "age_seconds": None}


@pytest.mark.parametrize(
    ("url", "query"),
    [
        ("vertex?id=a1", lambda tree: tree.vertex("a1")),
        ("path?id=a1", lambda tree: tree.path("a1")),
        ("path?node=30", lambda tree: tree.path(node=30)),
        ("common?first=a1&second=b5", lambda tree: tree.common("a1", "b5")),
        ("search?prefix=A1&offset=1&limit=1", lambda tree: tree.search("A1", offset=1, limit=1)),
        ("members?community=1&offset=2&limit=3", lambda tree: tree.members(1, offset=2, limit=3)),
        ("members?node=40", lambda tree: tree.members(node=40)),
        ("subtree?max_nodes=9", lambda tree: tree.subtree(max_nodes=9)),
        ("subtree?node=40&depth=1", lambda tree: tree.subtree(40, depth=1)),
        ("clusters?count=5&offset=1&limit=2", lambda tree: tree.clusters(5, offset=1, limit=2)),
        ("clusters?max_size=4", lambda tree: tree.clusters(max_size=4)),
        ("communities?min_size=9&max_size=12", lambda tree: tree.list_communities(min_size=9, max_size=12)),
        ("communities/2?", lambda tree: tree.community(2)),
        ("tightest?min_size=3&max_size=9&by=density&limit=2", lambda tree: tree.tightest(3, 9, by="density", limit=2)),
        ("diff?community=2&limit=1", lambda tree: tree.diff(community=2, limit=1)),
    ],
)
def test_a_route_gives_what_python_does_for_any_version(store, client, url, query):
    first = hcd.load(store, 1).manifest.created.isoformat().replace("+00:00", "Z")
    for choice, version in (("", 3), ("&version=2", 2), (f"&at={first}", 1)):
        answer = client.get(f"/v1/{url}{choice}").json()
        assert ageless(answer) == ageless(json.loads(to_json(query(hcd.load(store, version)))))
        assert (answer["version"], answer["exact"]) == (version, True)
        assert 0 < answer["age_seconds"] < 300


def test_openapi_types_every_answer_and_no_page_needs_the_internet(client):
    document = client.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        if path.startswith("/v1"):
            (operation,) = methods.values()
            assert operation["responses"]["200"]["content"]["application/json"]["schema"]["$ref"]
    assert schemas["Vertex"]["properties"]["id"]["type"] == "string"
    assert schemas["Vertex"]["properties"].keys() == client.get("/v1/vertex?id=a1").json().keys()
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_hostile_ids_go_in_and_come_back_as_text(client):
    for vertex in HOSTILE:
        answer = client.get("/v1/vertex", params={"id": vertex})
        assert (answer.json()["id"], answer.headers["content-type"]) == (vertex, "application/json")
        assert answer.headers["x-content-type-options"] == "nosniff"
        assert client.get("/v1/search", params={"prefix": vertex}).json()["members"][0]["id"] == vertex
    answer = client.post("/v1/vertices", json={"ids": [*HOSTILE, 5, "nobody"]}).json()
    assert [vertex and vertex["id"] for vertex in answer["vertices"]] == [*HOSTILE, None, None]
    assert answer["unknown"] == ["5", "nobody"]


def test_integers_beyond_javascript_are_strings_in_every_answer(tmp_path):
    ids = [2**62 + i for i in range(6)]
    publish_cliques(tmp_path, ids[:5])
    publish_cliques(tmp_path, ids)
    urls = ["subtree", "communities", "tightest", "diff", "dendrogram", "members?community=1", "search?prefix=4"]
    with served(tmp_path) as client:
        answers = [client.get(f"/v1/{url}") for url in (*urls, f"vertex?id={ids[5]}", f"path?id={ids[5]}")]
        for answer in (*answers, client.post("/v1/vertices", json={"ids": [ids[5], 2**62 + 9]})):
            assert f'"{ids[5]}"' in answer.text
            assert not re.search(r"[:,\[]\d{16}", answer.text)


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("vertex?id=nobody&version=2", 404, "tree version 2 has no vertex 'nobody'"),
        ("members?community=99", 404, "tree version 3 has no community 99"),
        ("communities/" + "9" * 30, 404, "has no community"),
        ("subtree?node=9999", 404, "has no node 9999"),
        ("path?node=9999", 404, "has no node 9999"),
        ("subtree?version=9", 404, "keeps: 3, 2, 1"),
        ("subtree?at=2001-01-01", 404, "oldest: version 1"),
        ("subtree?at=yesterday", 400, "is not a time"),
        ("subtree?at=1h&version=1", 400, "not both"),
        ("subtree?max_nodes=100000", 400, "max_nodes"),
        ("members", 400, "one of the three"),
        ("members?node=1&limit=100000", 400, "limit"),
        ("clusters?count=1000", 400, "from 1 to the 31 leaves"),
        ("tightest?min_size=9&max_size=3", 400, "max_size"),
        ("diff?since=0", 404, "no tree version 0"),
        ("vertex", 400, "query.id"),
        ("vertex?id=%ff%00", 404, "has no vertex"),
        pytest.param("vertex?id=" + "x" * 20_000, 414, "at most", id="long URL"),
    ],
)
def test_a_refusal_says_why(client, url, status, words):
    answer = client.get(f"/v1/{url}")
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text


def test_requests_and_answers_have_limits(client, monkeypatch):
    def post(content):
        return client.post("/v1/vertices", content=content, headers={"content-type": "application/json"})

    assert len(post(json.dumps({"ids": ["a1"] * 10_000})).json()["vertices"]) == 10_000
    too_many = post(json.dumps({"ids": ["a1"] * 10_001}))
    assert (too_many.status_code, len(too_many.text) < 200) == (400, True)
    assert post(b" " * 2**20 for _ in range(3)).status_code == 413
    for bad in ('{"ids": [1.5]}', '{"ids": [true]}', '{"ids": ["\\ud800"]}', "[" * 100_000, b"\xff"):
        assert post(bad).status_code == 400
    monkeypatch.setattr(api, "MAX_WHOLE_LEAVES", 30)
    assert "hcd export --format json" in client.get("/v1/dendrogram").json()["detail"]
    monkeypatch.setattr(answering, "MAX_ANSWER_BYTES", 1000)
    assert client.get("/v1/subtree").status_code == 413
    assert {client.request(method, "/v1/subtree").status_code for method in ("POST", "PUT", "DELETE")} == {405}


def test_the_whole_tree_versions_diffs_and_live_figures(store, client):
    tree, whole = hcd.load(store), client.get("/v1/dendrogram").json()
    assert (whole["ids"], whole["linkage"]) == (tree.ids.tolist(), tree.linkage.tolist())
    assert whole["communities"] == tree.communities().tolist()
    listed = client.get("/v1/versions").json()["versions"]
    assert [(v["version"], v["changes"] and v["changes"]["moved"]) for v in listed] == [(3, 0), (2, 2), (1, None)]
    changes = client.get("/v1/diff?since=1").json()["changes"]
    assert (changes["moved"], changes["added"], changes["births"]) == (2, len(HOSTILE), 1)
    live = client.get("/v1/live").json()
    assert (live["version"], live["ready"], live["lag"], live["resident_bytes"] > 0) == (3, True, None, True)


def test_probes_and_vertex_queries_do_not_wait_for_heavy_queries(client, monkeypatch):
    started, release = threading.Semaphore(0), threading.Event()
    monkeypatch.setattr(PublishedTree, "tightest", lambda *_, **__: (started.release(), release.wait(60)))
    monkeypatch.setattr(answering, "_MOST_WAITING", 2)
    with ThreadPoolExecutor(2) as threads:
        heavy = [threads.submit(client.get, "/v1/tightest") for _ in range(2)]
        try:
            assert all(started.acquire(timeout=60) for _ in heavy)
            urls = ("/healthz", "/metrics", "/v1/live", "/v1/vertex?id=a1", "/v1/subtree")
            assert [client.get(url).status_code for url in urls] == [200, 200, 200, 200, 429]
            assert not any(request.done() for request in heavy)
        finally:
            release.set()


def test_no_request_fails_while_versions_are_swapped_in(tmp_path):
    with served(tmp_path) as client, ThreadPoolExecutor(1) as thread:
        assert client.get("/v1/vertex?id=a1").status_code == 503
        publish_cliques(tmp_path, A)
        eventually(lambda: client.get("/v1/vertex?id=a1").is_success)
        publishing, seen = thread.submit(lambda: [publish_cliques(tmp_path, A + B[:i]) for i in (1, 2, 3)]), [1]
        while seen[-1] < 4:
            answer = client.get("/v1/members?community=1").raise_for_status().json()
            assert answer["total"] == len(A) + answer["version"] - 1
            seen.append(answer["version"])
            assert not (publishing.done() and publishing.exception())
        assert seen == sorted(seen)
