import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import hcd
from hcd.sketch.snapshot import Snapshot
from hcd.tree.memory import loaded_memory, tree_memory
from tests.support.published import publish_tree

pytestmark = pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="reads the peak from Linux's /proc")

MEASURE = """
from pathlib import Path
import hcd, numpy as np, pyarrow as pa
from hcd.sketch.snapshot import Snapshot
from hcd.tree.tables import to_tables

def snapshot(vertices, pairs):
    ends = np.random.default_rng(0).integers(vertices, size=(2, pairs), dtype=np.int32)
    return Snapshot(pa.array(np.arange(vertices)), *ends, np.ones(pairs), True)

def resident(field):
    return 1024 * int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])

{prepare}
Path("/proc/self/clear_refs").write_text("5")
before = resident("VmRSS")
{work}
print(resident("VmHWM") - before)
"""


def added_at_peak(prepare, work):
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}  # as the hcd command sets it
    program = MEASURE.format(prepare=prepare, work=work)
    return int(subprocess.check_output([sys.executable, "-c", program], env=environment))


@pytest.mark.parametrize(("vertices", "pairs", "threads"), [(30_000, 900_000, 2), (100_000, 200_000, 1)])
def test_the_model_of_a_build_is_near_the_measured_peak(vertices, pairs, threads):
    prepare = f"to_tables(hcd.cluster(snapshot(2000, 20_000))); graph = snapshot({vertices}, {pairs})"
    peak = added_at_peak(prepare, f"to_tables(hcd.cluster(graph, threads={threads}))")
    assert 0.5 < peak / tree_memory(vertices, pairs, threads) < 1.2


def test_the_model_of_a_loaded_tree_counts_every_copy_of_long_ids(tmp_path):
    letters = np.random.default_rng(0).integers(ord("A"), ord("z"), (40_000, 1000), np.uint8)
    ends = np.arange(len(letters), dtype=np.int32).reshape(2, -1)
    graph = Snapshot(pa.array(map(bytes, letters), pa.large_string()), *ends, np.ones(ends.shape[1]), True)
    publish_tree(tmp_path, hcd.cluster(graph))
    peak = added_at_peak("import hcd.store.published, pyarrow.compute", f"hcd.load({str(tmp_path)!r}).prepare()")
    assert 0.7 < peak / loaded_memory(len(letters), letters.size) < 1.2
