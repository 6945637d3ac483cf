"""The image's launcher, the compose file and the manifests, as far as they can be tested with no container engine."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import typer
import yaml

from hcd import units
from hcd.cli.main import app

ROOT = Path(__file__).parents[2]
COMMANDS = typer.main.get_command(app).commands
SERVICES = yaml.safe_load((ROOT / "ops/compose/compose.yaml").read_text())["services"]
KUSTOMIZATION = yaml.safe_load((ROOT / "ops/kubernetes/kustomization.yaml").read_text())
MANIFESTS = [
    document
    for path in (*(f"kubernetes/{name}" for name in KUSTOMIZATION["resources"]), "ray/rayjob.yaml")
    for document in yaml.safe_load_all((ROOT / "ops" / path).read_text())
]


def named(kind, documents=MANIFESTS):
    return {document["metadata"]["name"]: document for document in documents if document["kind"] == kind}


def ray_pods(job):
    """The head's, then the workers'."""
    cluster = job["spec"]["rayClusterSpec"]
    return [group["template"]["spec"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])]


DEPLOYMENTS = {name: document["spec"] for name, document in named("Deployment").items()}
RAY_JOB = named("RayJob")["hcd"]
FILES = [
    "Dockerfile",
    "docs/deploy.md",
    "docs/metrics.md",
    "docs/runbook.md",
    "ops/compose/compose.yaml",
    "ops/prometheus/alerts.yml",
    "ops/ray/rayjob.yaml",
    *(f"ops/kubernetes/{name}" for name in ("kustomization.yaml", *KUSTOMIZATION["resources"])),
]


def options_of(*commands):
    return {flag for name in commands for option in COMMANDS[name].params for flag in option.opts}


def container_of(name):
    (container,) = DEPLOYMENTS[name]["template"]["spec"]["containers"]
    return container


def parsed(arguments, environment, monkeypatch):
    """The settings that hcd's own parser makes of them."""
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    command, *rest = arguments
    return COMMANDS[command].make_context(command, rest).params


@pytest.mark.parametrize("path", FILES)
def test_every_variable_command_and_option_that_is_named_exists(path):
    text = (ROOT / path).read_text()
    variables = {option.envvar for command in COMMANDS.values() for option in command.params}
    assert set(re.findall(r"\bHCD_[A-Z_]+", text)) - variables == set()
    assert set(re.findall(r"`(--[a-z-]+)", text)) - options_of(*COMMANDS) == set()
    for command, rest in re.findall(r"(?:`|^    |bin/)hcd ([a-z]+)([^`\n]*)", text, re.MULTILINE):
        assert set(re.findall(r"--[a-z-]+", rest)) - options_of(command) == set()


def test_the_compose_stack_is_wired_together(monkeypatch):
    hcd = SERVICES["hcd"]
    environment = {name: re.sub(r"\$\{\w+:-(.*)\}", r"\1", value) for name, value in hcd["environment"].items()}
    settings = parsed(hcd["command"], environment, monkeypatch)
    (topic,), port = settings["topic"], settings["listen"].split(":")[1]
    assert SERVICES["shop"]["command"] == [settings["brokers"], topic]
    assert f"--topic {topic} " in SERVICES["topic"]["command"]
    assert f"//{settings['brokers']}" in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"-name {settings['store'].split('/')[2]} " in SERVICES["s3"]["healthcheck"]["test"][1]
    assert settings["memory"] == units.size(f"{hcd['mem_limit']}ib")
    assert settings["token"]
    assert f'"hcd:{port}"' in (ROOT / "ops/prometheus/prometheus.yml").read_text()


def test_compose_publishes_on_loopback_only_and_mounts_files_that_exist():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        mounted = [volume.split(":")[0] for volume in service.get("volumes", ()) if volume.startswith(".")]
        assert all((ROOT / "ops/compose" / path).exists() for path in mounted)


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_each_pod_parses_its_settings_and_is_probed_where_it_listens(name, monkeypatch):
    container, (config,) = container_of(name), KUSTOMIZATION["configMapGenerator"]
    settings = parsed(container["args"], dict(line.split("=", 1) for line in config["literals"]), monkeypatch)
    (port,) = container["ports"]
    assert settings["listen"] == f"0.0.0.0:{port['containerPort']}"
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    assert probes == [{"path": path, "port": port["name"]} for path in ("/healthz", "/healthz", "/readyz")]
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/tmp"]


def test_there_is_one_writer_whose_budget_follows_its_memory_limit():
    writer = DEPLOYMENTS["hcd-writer"]
    assert (writer["replicas"], writer["strategy"]) == (1, {"type": "Recreate"})
    from_limit = {"name": "HCD_MEMORY", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}
    assert from_limit in container_of("hcd-writer")["env"]
    assert container_of("hcd-writer")["resources"]["limits"]["memory"]  # or it would be the whole node's


def test_servers_have_an_identity_that_no_writer_shares():
    server, writer = (DEPLOYMENTS[name]["template"]["spec"] for name in ("hcd-server", "hcd-writer"))
    accounts = [pod["serviceAccountName"] for pod in (server, writer, *ray_pods(RAY_JOB))]
    assert accounts == ["hcd-server"] + ["hcd-writer"] * 3
    assert [named("ServiceAccount")[name]["automountServiceAccountToken"] for name in accounts] == [False] * 4


def test_the_ray_job_has_what_kuberay_needs(monkeypatch):
    cluster, (head,) = RAY_JOB["spec"]["rayClusterSpec"], ray_pods(RAY_JOB)[0]["containers"]
    (config,) = KUSTOMIZATION["configMapGenerator"]
    environment = dict(line.split("=", 1) for line in config["literals"])
    listen = parsed(RAY_JOB["spec"]["entrypoint"].split()[1:], environment, monkeypatch)["listen"]
    ports = {port["name"]: port["containerPort"] for port in head["ports"]}
    assert ports == {"gcs-server": 6379, "dashboard": 8265, "http": int(listen.split(":")[1])}
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras["kuberay"] == [f"ray[default]>={cluster['rayVersion'].removesuffix('.0')}"]
    assert cluster["authOptions"] == {"mode": "token"}


def test_the_ray_head_asks_no_metadata_address(tmp_path, monkeypatch):
    usage = pytest.importorskip("ray._common.usage.usage_lib")
    asked = []
    monkeypatch.setattr(usage, "get_cloud_from_metadata_requests", lambda: asked.append(True))
    pod = ray_pods(RAY_JOB)[0]
    (head,), (volume,) = pod["containers"], pod["volumes"]
    (mount,), variables = head["volumeMounts"], {each["name"]: each["value"] for each in head["env"]}
    assert (mount["name"], mount["mountPath"]) == (volume["name"], f"{variables['HOME']}/ray_bootstrap_config.yaml")
    (tmp_path / "mounted").write_text(named("ConfigMap")[volume["configMap"]["name"]]["data"][mount["subPath"]])
    assert usage.get_cluster_config_to_report(str(tmp_path / "mounted")).cloud_provider == "local"
    assert (asked, variables["RAY_USAGE_STATS_REPORT_URL"]) == ([], "")


def test_the_ray_job_replaces_the_writer_and_finds_its_settings():
    if not shutil.which("kubectl"):
        pytest.skip("install kubectl")
    documents = list(yaml.safe_load_all(subprocess.check_output(["kubectl", "kustomize", ROOT / "ops/ray"])))
    assert list(named("Deployment", documents)) == ["hcd-server"]
    for pod in ray_pods(named("RayJob", documents)["hcd"]):
        settings = pod["containers"][0]["envFrom"][0]["configMapRef"]["name"]
        assert "HCD_STORE" in named("ConfigMap", documents)[settings]["data"]


def test_the_build_context_holds_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = [*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], project["project"]["readme"]]
    admitted = re.findall(r"^!(.*?)/?$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(needed) <= set(admitted)


@pytest.fixture
def launch(tmp_path):
    """The image's launcher, in front of a program that shows its arguments and the cache that it finds."""
    for folder in ("venv/bin", "kernels/tree", "tmp"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "kernels/tree/build.nbi").write_text("compiled")
    program = tmp_path / "venv/bin/hcd"
    program.write_text('#!/bin/sh\nprintf "%s|" "$@"; cat "$NUMBA_CACHE_DIR/tree/build.nbi"\n')
    program.chmod(0o755)
    launcher = shutil.copy(ROOT / "ops/image/hcd", tmp_path)

    def run(cache):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        return subprocess.run([launcher, "run", "a b"], env=environment, capture_output=True, text=True)

    return run


def test_the_launcher_copies_the_kernels_once(launch, tmp_path):
    assert launch("tmp/cache").stdout == "run|a b|compiled"
    (tmp_path / "tmp/cache/tree/build.nbi").write_text("added to")
    assert launch("tmp/cache").stdout == "run|a b|added to"
    assert os.listdir(tmp_path / "tmp") == ["cache"]


def test_the_launcher_says_which_folder_it_cannot_write(launch):
    done = launch("absent/cache")
    assert (done.returncode, done.stdout) == (1, "")
    assert "absent must be writable" in done.stderr
