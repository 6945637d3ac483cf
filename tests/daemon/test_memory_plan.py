import json
import re

from consumers.kafka.settings import SOURCE_MEMORY_BYTES
from hcd.daemon.memory import MemoryPlan
from hcd.settings import SketchSettings
from tests.support.command import output


def test_long_ids_outgrow_a_limit_and_the_advice_leads_to_one_that_holds_them():
    stats = {"vertices": 100_000, "stored_edges": 500_000, "id_bytes": 100_000_000}
    plan = MemoryPlan(SketchSettings(memory=2400 << 20), SOURCE_MEMORY_BYTES)  # what such a run really takes
    assert plan.exceeded(stats)
    assert not plan.exceeded(stats | {"id_bytes": 0})
    command = re.search("`hcd (.*)`", plan.advice(stats))[1].replace("N", "100000")
    advised = json.loads(output(*command.split(), "--json"))["most_bytes"]
    assert not MemoryPlan(SketchSettings(memory=advised), SOURCE_MEMORY_BYTES).exceeded(stats)
