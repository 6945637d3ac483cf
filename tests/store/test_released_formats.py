"""Stores that earlier releases wrote still open whole, and take more edges. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

import hcd
from hcd.store.layout import Store
from hcd.store.rejects import read_rejects
from hcd.store.sketches import newest_sketch
from hcd.store.verify import verify
from tests.support.command import output

STORES = [
    pytest.param(path.parent / name, expected, id=f"{path.parent.name}/{name}")
    for path in sorted(Path(__file__).parents[1].glob("fixtures/format-*/expected.json"))
    for name, expected in json.loads(path.read_text()).items()
]


@pytest.mark.parametrize(("folder", "expected"), STORES)
def test_it_opens_whole_and_goes_on(folder, expected, tmp_path):
    store = Store(shutil.copytree(folder, tmp_path / "store"))
    assert not any(faults for _, faults in verify(store))
    checkpoint, sketch = newest_sketch(store)
    assert (sketch.stats()["edges"], sketch.stats()["exact"]) == (expected["edges"], expected["exact"])
    assert sketch.edges()[2].sum() == pytest.approx(expected["weight"], rel=1e-6 if expected["exact"] else 0.02)
    assert len(list(read_rejects(store.objects, checkpoint.rejects))) == expected["rejected"]
    tree = hcd.load(store.url)
    assert {vertex: tree.vertex(vertex).community for vertex in map(str, tree.ids)} == expected["communities"]
    assert tree.cost == expected["cost"]

    (tmp_path / "more.csv").write_text("source,target,time\nnew,newer,1772361100\n")
    output("build", tmp_path / "more.csv", "--store", store.url, *expected["options"])
    later = hcd.load(store.url)
    assert (later.version, later.manifest.facts.edges) == (tree.version + 1, expected["edges"] + 1)
    assert set(map(str, later.ids)) == {*expected["communities"], "new", "newer"}
