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
DEPLOYMENTS = {
    document["metadata"]["name"]: document["spec"]
    for name in KUSTOMIZATION["resources"]
    for document in yaml.safe_load_all((ROOT / "ops/kubernetes" / name).read_text())
    if document["kind"] == "Deployment"
}
FILES = [
    "Dockerfile",
    "docs/deploy.md",
    "docs/metrics.md",
    "docs/runbook.md",
    "ops/compose/compose.yaml",
    "ops/prometheus/alerts.yml",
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
