"""The alerts, the dashboard and their docs, against the daemon's metrics and a real Prometheus."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

from hcd.daemon.metrics import METRICS
from tests.support.command import Running, eventually
from tests.support.forgetting import FORGETTING_METRICS
from tests.support.parts import free_port, missing

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "ops/prometheus"
RULES = [rule for group in yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
RECORDED = [rule["record"] for rule in RULES if "record" in rule]


@pytest.fixture
def _prometheus_installed():
    if not all(map(shutil.which, ("prometheus", "promtool"))):
        missing("Prometheus, with promtool")


@pytest.mark.parametrize(
    "path",
    [
        "ops/prometheus/alerts.yml",
        "ops/prometheus/alerts_test.yml",
        "ops/grafana/dashboard.json",
        "docs/deploy.md",
        "docs/metrics.md",
        "docs/runbook.md",
    ],
)
def test_every_metric_that_is_named_exists(path):
    named = set(re.findall(r"\b(?:job:)?hcd_[\w:]*\w", (ROOT / path).read_text()))
    assert named - {metric.name for metric in METRICS} - set(RECORDED) == set()


def test_the_docs_list_every_metric_as_it_is_declared():
    listed = [line for line in (ROOT / "docs/metrics.md").read_text().splitlines() if line.startswith("| `hcd_")]
    declared = [f"| `{metric.name}` | {', '.join(metric.labels)} | {metric.help} |" for metric in METRICS]
    assert listed == declared


def test_every_alert_has_an_entry_in_the_runbook():
    assert set(re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)) == set(ALERTS)
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"


def test_every_alert_fires_in_a_rule_test():
    assert set(re.findall(r'alertname="(\w+)"', (PROMETHEUS / "alerts_test.yml").read_text())) == set(ALERTS)


@pytest.mark.usefixtures("_prometheus_installed")
@pytest.mark.parametrize("check", ["test rules alerts_test.yml", "check config prometheus.yml"])
def test_promtool_is_content(check):
    done = subprocess.run(["promtool", *check.split()], cwd=PROMETHEUS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextlib.contextmanager
def background(*command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def prometheus_scraping(target, folder):
    """The shipped configuration, at a quicker pace. Gives a function that asks its API."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [target]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"

    def ask(path, **parameters):
        with urllib.request.urlopen(f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}") as answer:
            return json.load(answer)["data"]

    def has_started():
        with contextlib.suppress(OSError):
            return ask("query", query="1")

    places = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/series"
    with background("prometheus", *places, f"--web.listen-address={address}", "--log.level=warn"):
        eventually(has_started, 60)
        yield ask


@pytest.mark.usefixtures("_prometheus_installed")
def test_prometheus_scrapes_the_daemon_and_every_panel_has_data(mock_kafka, tmp_path):
    panels = json.loads((ROOT / "ops/grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    empty = {query.replace("$job", "hcd").replace("$__rate_interval", "1m") for query in queries}
    empty |= {*RECORDED, 'process_start_time_seconds{job="hcd"}', *(metric.name for metric in METRICS)}
    empty -= FORGETTING_METRICS | {"hcd_worker_resident_bytes", "job:hcd_edges_dropped:delta10m"}
    topic = mock_kafka.topic(partitions=4).name
    where = ["--brokers", mock_kafka.address, "--topic", topic, "--store", tmp_path / "store"]
    sampled = ["--memory", "2GiB", "--min-edges", 0, "--edges-per-vertex", 2]
    with (
        Running("run", *where, *sampled, "--listen", "127.0.0.1:0", "--checkpoint-every", "1s") as daemon,
        prometheus_scraping(daemon.address.removeprefix("http://"), tmp_path) as ask,
        background(sys.executable, ROOT / "ops/compose/shop.py", mock_kafka.address, topic),
    ):
        daemon.until(lambda: len(daemon.events("tree")) >= 2)

        def all_have_data():
            empty.difference_update([query for query in empty if ask("query", query=query)["result"]])
            return not empty

        with contextlib.suppress(AssertionError):
            eventually(all_have_data, 60)
        assert empty == set()
        # Once scrapes have begun, no rule is even pending, and none fails on the real labels.
        eventually(lambda: not ask("alerts")["alerts"], 60)
        (group,) = ask("rules")["groups"]
        assert [(rule["name"], rule["health"]) for rule in group["rules"]] == [
            (name, "ok") for name in (*RECORDED, *ALERTS)
        ]
