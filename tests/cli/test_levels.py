"""Levels through the commands, the exports and HTTP, which must all say what Python does."""

import collections
import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import hcd
from hcd.cli.main import app
from hcd.errors import InputError
from hcd.query import tight
from hcd.query.answers import to_json
from tests.support.command import output
from tests.support.nested import publish_firms
from tests.support.published import clique_edges, served


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    publish_firms(folder := tmp_path_factory.mktemp("store"))
    return folder


@pytest.fixture(scope="module")
def client(store):
    with served(store) as client:
        yield client


def run(store, words):
    return CliRunner().invoke(app, [*words.split(), "--store", str(store)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("words", "url", "query", "text"),
    [
        ("query levels", "levels", lambda t: t.list_levels(), "1 3 13 default"),
        ("query vertex b:5 --level 2", "vertex?id=b:5&level=2", lambda t: t.vertex("b:5", level=2), "0 4 22 1 1 13"),
        ("query path e:0 --level 0", "path?id=e:0&level=0", lambda t: t.path("e:0", level=0), "48 4 25"),
        (
            "query common a:0 b:0 --level 2",
            "common?first=a:0&second=b:0&level=2",
            lambda t: t.common("a:0", "b:0", level=2),
            "a:0 7",
        ),
        ("query search e --level 0", "search?prefix=e&level=0", lambda t: t.search("e", level=0), "e:2 5"),
        ("query communities --level 0", "communities?level=0", lambda t: t.list_communities(level=0), "4 0 22"),
        ("query communities --parent 2", "communities?parent=2", lambda t: t.list_communities(parent=2), "9 2 2 4"),
        ("query community 9 --level 0", "communities/9?level=0", lambda t: t.community(9, level=0), "9 2 2 4"),
        (
            "query members --core 0 --level 2",
            "members?core=0&level=2",
            lambda t: t.members(core=0, level=2),
            "8 3,583 c:0",
        ),
        ("query subtree --level 0 --depth 0", "subtree?level=0&depth=0", lambda t: t.subtree(level=0, depth=0), "4 25"),
        ("query clusters --count 1 --level 0", "clusters?count=1&level=0", lambda t: t.clusters(1, level=0), "4 25"),
        ("query hubs --level 2 --limit 1", "hubs?level=2&limit=1", lambda t: t.hubs(level=2, limit=1), "8 99 0.25 c:0"),
        ("query tightest --kind a", "tightest?kind=a", lambda t: t.tightest(kind="a"), "community 4 0 - 7 22"),
        ("diff --level 2", "diff?level=2", lambda t: t.diff(level=2), "7 6 b:5"),
    ],
)
def test_a_command_and_a_route_give_what_python_does(store, client, words, url, query, text):
    answers = to_json(query(hcd.load(store))), run(store, f"{words} --json").stdout, client.get(f"/v1/{url}").text
    python, command, route = ({**json.loads(answer), "age_seconds": None} for answer in answers)
    assert python == command == route
    assert text in " ".join(run(store, words).stdout.split())


def test_many_vertices_take_a_level(store, client):
    command = json.loads(run(store, "query vertex a:0 e:0 --level 2 --json").stdout)
    for answer in (command, client.post("/v1/vertices?level=2", json={"ids": ["a:0", "e:0"]}).json()):
        assert [(each["community"], each["levels"]) for each in answer["vertices"]] == [
            (6, [4, 1, 6]),
            (10, [5, 3, 10]),
        ]


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("vertex?id=a:0&level=3", 400, "one of 0, 1, 2"),
        ("communities?level=-1", 400, "one of 0, 1, 2"),
        ("members?core=1", 404, "has no core 1"),
        ("tightest?kind=z", 400, "'a', 'b', 'c'"),
    ],
)
def test_a_refusal_says_why(client, url, status, words):
    answer = client.get(f"/v1/{url}")
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text


def test_a_cut_list_names_the_command_for_the_rest(store, monkeypatch):
    monkeypatch.setattr(tight, "_LISTED_MEMBERS", 3)
    assert "hcd query members --core 0 --version 2" in run(store, "query tightest --min-size 4").stdout


def test_exports_take_a_level_or_carry_them_all(store, client):
    tree = hcd.load(store)
    expected = dict(zip(tree.ids, tree.levels().tolist(), strict=True))
    assert run(store, "export --format membership").stdout.startswith("id,community,weight\n")
    rows = list(csv.DictReader(io.StringIO(run(store, "export --format membership --level 2 --all-levels").stdout)))
    table = pq.read_table(pa.BufferReader(run(store, "export --format parquet --level 2 --all-levels").stdout_bytes))
    for exported in (rows, table.to_pylist()):
        assert list(exported[0]) == ["id", "community", "weight", "level_0", "level_1", "level_2"]
        assert {row["id"]: [int(row[f"level_{level}"]) for level in range(3)] for row in exported} == expected
        assert all(row["community"] == row["level_2"] for row in exported)
    command = json.loads(run(store, "export --format json --level 0 --all-levels").stdout)
    for whole in (command, client.get("/v1/dendrogram?level=0&all_levels=true").json()):
        assert dict(zip(whole["ids"], whole["levels"], strict=True)) == expected
        assert whole["communities"] == [row[0] for row in whole["levels"]]
    picture = run(store, "export --format svg --level 2").stdout
    assert ("5 communities" in picture, "#10<" in picture, "#3<" in picture) == (True, True, False)
    for words in ("newick --level 0", "svg --max-size 3", "edges --all-levels", "json --level 0 --max-size 3"):
        with pytest.raises(InputError, match="level"):
            run(store, f"export --format {words}")


def test_capped_groups_are_exported(tmp_path):
    edges = pa.table(list(clique_edges([range(12), range(20, 23)])), names=["source", "target", "weight"])
    pq.write_table(edges, tmp_path / "edges.parquet")
    output("build", tmp_path / "edges.parquet", "--store", store := tmp_path / "store")
    tree = hcd.load(store)
    rows = csv.DictReader(io.StringIO(run(store, "export --format membership --max-size 5").stdout))
    exported = {int(row["id"]): int(row["community"]) for row in rows}
    assert exported == dict(zip(tree.ids, tree.communities(max_size=5), strict=True))
    assert (max(collections.Counter(exported.values()).values()) <= 5, exported[20]) == (True, exported[22])


@pytest.mark.parametrize("resolution", ["0", "-1", "nan", "inf", "fine"])
def test_a_bad_resolution_is_a_wrong_option(tmp_path, resolution):
    done = run(tmp_path, f"build edges.csv --resolution {resolution}")
    assert (done.exit_code, "is not a number" in done.stderr) == (2, True)
