"""The plan of a sketch's memory, beside what numpy really allocates."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from hcd import Sparsifier
from hcd.sketch.memory import budget, sketch_memory
from tests.support.streams import planted


def test_a_full_sketch_stays_within_its_plan():
    stream = planted(np.random.default_rng(0), 40_000, 2_000_000)
    Sparsifier(2, 0).update(*planted(np.random.default_rng(0), 80, 2000).edges)  # compiling allocates too
    tracemalloc.start()
    sketch = Sparsifier(32, 0)
    sketch.update(*stream.edges)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    stats = sketch.stats()
    assert not stats["exact"]
    assert stats["budget"] == budget(40_000, 32, 0)
    plan = sketch_memory(40_000, stats["budget"])
    assert 0.75 * plan.held < sketch.nbytes < plan.held
    assert 0.75 * plan.peak < peak < plan.peak
    state_bytes = sum(value.nbytes for value in sketch.state().values() if isinstance(value, np.ndarray))
    assert state_bytes == pytest.approx(sketch_memory(40_000, stats["stored_edges"]).state, rel=0.05)


def test_planning_imports_no_compiler():
    subprocess.run(
        [sys.executable, "-c", "import sys, hcd.sketch.memory; assert 'numba' not in sys.modules"], check=True
    )
