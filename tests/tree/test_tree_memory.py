import subprocess
import sys
from pathlib import Path

import pytest

from hcd.tree.memory import tree_memory

MEASURE = """
from pathlib import Path
import hcd, numpy as np, pyarrow as pa
from hcd.sketch.snapshot import Snapshot

def snapshot(vertices, pairs):
    ends = np.random.default_rng(0).integers(vertices, size=(2, pairs), dtype=np.int32)
    return Snapshot(pa.array(np.arange(vertices)), *ends, np.ones(pairs), True)

def resident(field):
    return 1024 * int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])

hcd.cluster(snapshot(2000, 20_000))
graph = snapshot(30_000, 900_000)
Path("/proc/self/clear_refs").write_text("5")
before = resident("VmRSS")
hcd.cluster(graph, threads=2)
print(resident("VmHWM") - before)
"""


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="reads the peak from Linux's /proc")
def test_the_model_is_near_the_measured_peak():
    peak = int(subprocess.run([sys.executable, "-c", MEASURE], capture_output=True, check=True).stdout)
    assert 0.5 < peak / tree_memory(30_000, 900_000, threads=2) < 1.2
