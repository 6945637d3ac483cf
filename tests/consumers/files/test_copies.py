"""A file's edges count once, in whatever order or format they come again."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pytest

from consumers.files.copies import refuse_copies_between
from consumers.files.signature import Signature
from consumers.source import EdgeBatch, SourceError
from tests.support.command import output, refusal, status
from tests.support.edge_files import Store, parquet_of, write


def csv(rows, header="source,target"):
    return "".join([f"{header}\n", *(",".join(map(str, row)) + "\n" for row in rows)]).encode()


def parquet(rows):
    return parquet_of(**dict(zip(("source", "target", "weight"), zip(*rows, strict=True), strict=False)))


def day(seed, count=1000, vertices=300):
    return np.random.default_rng(seed).integers(vertices, size=(count, 2)).tolist()


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


GUISES = {
    "mended": lambda rows: csv([[9001, 9002], *rows[1:]]),
    "sorted": lambda rows: csv(sorted(rows)),
    "parquet": parquet,
    "turned": lambda rows: gzip.compress(csv(rows, "target,source")),
    "text ids": lambda rows: "".join(json.dumps([str(u), str(v), 1]) + "\n" for u, v in rows).encode(),
}


@pytest.mark.parametrize("guise", GUISES)
@pytest.mark.parametrize(("count", "vertices"), [(6, 300), (1000, 300), (100_000, 20), (100_000, 10**12)])
def test_a_copy_is_refused_and_leaves_no_position(store, guise, count, vertices):
    rows = day(1, count, vertices)
    store.build(write(store.folder, csv(rows), "monday.csv"))
    with pytest.raises(SourceError, match=r"again: it repeats the edges of .*monday.csv.*--replace.*--add-anyway"):
        store.build(write(store.folder, GUISES[guise](rows), "again"))
    assert (store.files.resumable, len(store.files.positions())) == (False, 1)


def test_parts_and_wholes_and_copies_within_a_command(store):
    monday, tuesday = day(1), day(2)
    with pytest.raises(SourceError, match="repeats"):
        store.build(csv(monday), parquet(monday))
    store.build(csv(monday), csv(tuesday))
    for overlapping in (parquet(monday + tuesday), csv(monday[500:])):
        with pytest.raises(SourceError, match="it repeats"):
            store.build(overlapping)
    with pytest.raises(SourceError, match="the part that was added to it repeats"):
        store.build(csv(monday + tuesday))


def test_a_file_that_grew_adds_its_new_rows_and_is_known_as_a_whole(store):
    rows = day(1, 20) * 2 + day(2, 5000)
    for first, last in ((0, 20), (20, 40), (40, 5030), (5030, 5040)):
        assert len(store.build(csv(rows[:last]))) == last - first
    whole = Store(store.folder)
    whole.build(parquet(rows))
    assert [*store.positions.values()][-1]["signature"] == [*whole.positions.values()][-1]["signature"]


def test_weights_as_float32_are_the_same_and_other_weights_are_not(store):
    rows = day(1)
    (source, target), weight = np.transpose(rows), np.random.default_rng(0).integers(10**6, size=len(rows)) / 100
    store.build(csv(zip(source, target, weight, strict=True), "source,target,weight"))
    with pytest.raises(SourceError, match="repeats"):
        store.build(parquet_of(source=source, target=target, weight=weight.astype(np.float32)))
    for other in (weight + 1, -weight):
        assert store.build(parquet_of(source=source, target=target, weight=other), deletions=True)


def test_the_same_pairs_at_other_times_are_new(store):
    def dated(date):
        return csv(([*row, date] for row in day(1)), "source,target,time")

    assert len(store.build(dated("2026-03-01"), dated("2026-03-02"), timed=True)) == 2000
    with pytest.raises(SourceError, match="repeats"):
        store.build(dated(1772409600_000), timed=True)


@pytest.mark.parametrize(("count", "vertices"), [(3, 12), (30, 8), (200, 20), (1000, 20), (20_000, 20)])
def test_days_among_the_same_busy_pairs_all_add(store, count, vertices):
    assert len(store.build(*(csv(day(seed, count, vertices)) for seed in range(40)))) == 40 * count


def test_days_that_list_mostly_the_same_pairs_once_each_all_add(store):
    regulars = day(0, 750, 10**6)
    assert len(store.build(*(csv(day(seed, 250, 10**6) + regulars) for seed in range(1, 20)))) == 19_000


def test_a_few_rows_that_an_earlier_file_has_too_add(store):
    rows = day(1, 100)
    assert len(store.build(csv(rows), csv(rows[5:6]), csv(rows[5:8][::-1]), csv(rows[10:22]))) == 116


def test_a_copy_can_be_added_anyway_but_only_once(store):
    store.build(csv(day(1)))
    assert [len(store.build(parquet(day(1)), add_anyway=anyway)) for anyway in (True, True, False)] == [1000, 0, 0]


def test_workers_files_are_held_against_each_other(store):
    store.build(csv(day(0)))

    def share(*contents, **options):
        worker = Store(store.folder)
        worker.positions = dict(store.positions)
        worker.build(*contents, **options)
        return worker.positions

    first = share(csv(day(1)), csv(day(1) + day(2, 10)))
    refuse_copies_between([first, share(csv(day(3))), share()], store.positions)
    with pytest.raises(SourceError, match="repeats"):
        refuse_copies_between([first, share(parquet(day(1)))], first)
    refuse_copies_between([share(guise(day(0)), add_anyway=True) for guise in GUISES.values()], store.positions)


def as_released(store):
    for position in store.positions.values():
        position.pop("signature", None)


def test_a_file_with_no_signature_is_known_by_its_length_until_it_is_given_again(store):
    store.build(csv(day(1)))
    as_released(store)
    for content in (parquet(day(1)), csv(day(2))):
        with pytest.raises(SourceError, match="exactly as many rows"):
            store.build(content)
    assert len(store.build(csv(day(3, 999)), csv(day(1)), csv(day(2)))) == 1999
    with pytest.raises(SourceError, match="repeats"):
        store.build(parquet(day(1)))


def test_a_file_with_no_signature_gets_one_when_it_grows(store):
    store.build(csv(day(1)))
    as_released(store)
    rows = day(1) + day(2, 5)
    assert len(store.build(csv(rows))) == 5
    with pytest.raises(SourceError, match="repeats"):
        store.build(parquet(rows))


@pytest.mark.parametrize("counts", [[50], [1000, 1000], range(1000, 1012)], ids=["short", "fixed", "crowded"])
def test_a_length_that_could_be_chance_refuses_nothing(store, counts):
    store.build(*(csv(day(seed, count)) for seed, count in enumerate(counts)))
    as_released(store)
    assert store.build(csv(day(99, counts[0])))


def test_the_hash_stays_as_stores_hold_it_and_integers_equal_their_text():
    def stored(source, target, time=None):
        signature = Signature()
        signature.update(EdgeBatch(source, target, None, time, len(source)))
        return signature.stored()

    numbers = np.array([0, 7, -7, 2**63 - 1, -(2**63)])
    assert stored(numbers, numbers * 0) == stored(pa.array(["0"] * 5), pa.array(["x", *map(str, numbers)])[1:])
    assert len({stored(pa.array([text]), numbers[:1]) for text in ("7", "07", "-7", "7x", "0", "-0", "-")}) == 7
    assert stored(pa.array(["ann"]), np.array([7]), np.array([1.7e9])) == "TUzPXQAAgD8="


def test_hcd_build_commits_nothing_of_a_copy(tmp_path):
    output("build", write(tmp_path, csv(day(1)), "monday.csv"), "--store", tmp_path / "store")
    copy = write(tmp_path, parquet(day(1)))
    assert "monday.csv" in refusal("build", copy, "--store", tmp_path / "store", "--checkpoint-every", "0s")
    assert status(tmp_path / "store")["edges"] == 1000
