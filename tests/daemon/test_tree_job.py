import json

import pyarrow.parquet as pq
import pytest

import hcd
from hcd.daemon import tree_job
from hcd.daemon.clock import now
from hcd.daemon.tree_job import TreeJob
from hcd.errors import Fenced, StoreError
from hcd.settings import Pipeline, Retention, SketchSettings, TreeSettings
from hcd.store.layout import Store
from hcd.store.trees import publish
from hcd.tree.tables import to_tables
from tests.support.scripted import ingest, random_records

RECORDS = random_records(2, 400, bad_share=0)


def job(url, warnings=None, **settings):
    return TreeJob(Pipeline(str(url), **settings), pytest.fail if warnings is None else warnings.append)


def test_a_build_skips_to_the_newest_checkpoint_and_builds_it_once(store_url):
    builder = job(store_url)
    assert builder.catch_up() is None
    for end in (100, 200, 300):
        checkpoint = ingest(store_url, RECORDS[:end])
    version = builder.catch_up()
    assert (version.number, version.facts.checkpoint, version.facts.edges) == (1, checkpoint.number, 300)
    ingest(store_url, RECORDS[:300])  # a restart with no news
    assert builder.catch_up() is None
    assert sorted(hcd.load(store_url).ids) == list(range(40))


def test_two_requests_reach_a_tree_that_describes_itself(tmp_path):
    ingest(tmp_path, RECORDS)
    job(tmp_path).catch_up()
    latest = json.loads((tmp_path / "latest.json").read_text())
    about = json.loads(pq.read_metadata(tmp_path / latest["files"]["nodes"]).metadata[b"hcd.published"])
    assert about.items() <= latest.items()
    assert (about["format"], about["offsets"], about["exact"]) == (2, {"list/0": 400}, True)
    assert about["cost"] == hcd.load(tmp_path).cost


def test_the_hint_is_repaired_at_start(tmp_path):
    ingest(tmp_path, RECORDS)
    job(tmp_path).catch_up()
    (tmp_path / "latest.json").write_text("stale")
    assert job(tmp_path).catch_up() is None
    assert json.loads((tmp_path / "latest.json").read_text())["version"] == 1


def test_a_stalled_builder_cannot_publish_an_older_checkpoint(store_url):
    builder = job(store_url)
    ingest(store_url, RECORDS[:100])
    old, tables = builder.catch_up(), to_tables(hcd.load(store_url))
    ingest(store_url, RECORDS)
    new = builder.catch_up()
    for number, facts in ((3, old.facts), (2, new.facts)):
        with pytest.raises(Fenced):
            publish(Store(store_url), number, tables, facts, now())
    assert (hcd.load(store_url).manifest, new.facts.previous) == (new, 1)


def test_other_settings_give_one_new_tree(tmp_path):
    ingest(tmp_path, RECORDS)
    first, second = job(tmp_path), job(tmp_path, tree=TreeSettings(balance=0.1))
    assert [bool(builder.catch_up()) for builder in (first, second, first, second)] == [True, True, False, False]
    assert hcd.load(tmp_path).balance == 0.1


def test_a_damaged_tree_is_refused_by_readers_and_replaced(tmp_path):
    ingest(tmp_path, RECORDS)
    (tmp_path / job(tmp_path).catch_up().files["nodes"].path).write_bytes(b"PAR1")
    with pytest.raises(StoreError, match="damaged"):
        hcd.load(tmp_path)
    warnings = []
    assert job(tmp_path, warnings).catch_up().number == 2
    assert "damaged" in warnings[0]
    assert len(hcd.load(tmp_path)) == 40


def test_old_trees_go_and_asking_for_one_names_those_kept(tmp_path):
    builder = job(tmp_path, retention=Retention(keep_trees=2, keep_trees_for=0))
    for end in (100, 200, 300, 400):
        ingest(tmp_path, RECORDS[:end])
        builder.catch_up()
    assert {int(path.name[:12]) for path in tmp_path.glob("tables/*")} == {3, 4}
    assert hcd.load(tmp_path, version=3).manifest.facts.edges == 300
    with pytest.raises(StoreError, match=r"no tree version 1.*4, 3"):
        hcd.load(tmp_path, version=1)


def test_staleness_tells_a_steady_stream_from_one_that_changed(tmp_path):
    def blocks(seed, name):
        edges = random_records(seed, 2000, vertices=10, bad_share=0)
        return [(name(i % 10, u), name(i % 10, v), w) for i, (u, v, w) in enumerate(edges)]

    records, staleness, builder = [], [], job(tmp_path)
    for seed, name in enumerate([lambda block, i: 10 * block + i] * 2 + [lambda block, i: block + 10 * i]):
        records += blocks(seed, name)
        ingest(tmp_path, records)
        staleness.append(builder.catch_up().facts.staleness)
    assert staleness[0] is None
    assert 0.9 < staleness[1] < 1.3
    assert staleness[2] > 5


def test_a_tree_of_a_sampled_sketch_says_so_with_the_measured_error(tmp_path):
    ingest(tmp_path, RECORDS, sketch=SketchSettings(4, 0))
    facts = job(tmp_path).catch_up().facts
    assert not facts.exact
    assert 0 < facts.cut_error < 1


def test_a_starting_builder_reads_the_tree_before_once(tmp_path, monkeypatch):
    ingest(tmp_path, RECORDS[:100])
    job(tmp_path).catch_up()
    ingest(tmp_path, RECORDS)
    reads, read = [], tree_job.read_tree
    monkeypatch.setattr(tree_job, "read_tree", lambda *arguments: reads.append(1) or read(*arguments))
    assert (job(tmp_path).catch_up().number, reads) == (2, [1])
