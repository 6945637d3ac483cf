import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from hcd import units
from hcd.cli.declare import command
from hcd.cli.options import FieldOptions, TopicOptions
from hcd.errors import InputError
from hcd.settings import Pipeline
from tests.support.command import output, refusal


def parsed(*arguments, env=None):
    got, app = [], typer.Typer()

    @app.command()
    @command
    def probe(pipeline: Pipeline, topic: TopicOptions, reading: FieldOptions):
        got.extend((pipeline, topic, reading))

    result = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return got


def test_an_option_beats_a_variable_which_beats_the_file(tmp_path):
    config = tmp_path / "hcd.toml"
    config.write_text('store = "file"\nseed = 1\nedges-per-vertex = 8\ncheckpoint_every = "200ms"\nskip-bad = true\n')
    pipeline, *_ = parsed("--store", "option", env={"HCD_CONFIG": str(config), "HCD_STORE": "x", "HCD_SEED": "2"})
    assert (pipeline.store, pipeline.sketch.seed, pipeline.sketch.edges_per_vertex) == ("option", 2, 8)
    assert (pipeline.checkpoint_every, pipeline.skip_bad, pipeline.tree.balance) == (0.2, True, 1 / 3)


def test_the_file_takes_a_table_of_kafka_settings_and_lists(tmp_path):
    config = tmp_path / "hcd.toml"
    config.write_text(
        'store = "s"\nbrokers = "b"\ntopic = "t"\nignore = [7, "a b"]\n'
        '[kafka]\nsasl.password = "two words="\n"check.crcs" = true\n'
    )
    _, topic, reading = parsed("--config", config)
    assert topic.settings().topics == ("t",)
    assert topic.settings().client == {"sasl.password": "two words=", "check.crcs": "true"}
    assert reading.fields().ignore == {"7", "a b"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--balance", "1/2"], "--balance"),
        (["--checkpoint-every", "soon"], "--checkpoint-every"),
        (["--memory", "10MiB"], "too little"),
        (["--roles", "cook"], "ingest, build, serve"),
        (["--listen", "9470"], "HOST:PORT"),
        (["--workers", "4"], "--workers needs --ray"),
        (["--kafka", "hunter2"], "KEY=VALUE"),
        (["--config", "typo.toml"], "--chekpoint-every"),
        (["--config", "absent.toml"], "absent.toml"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, arguments, named):
    (tmp_path / "typo.toml").write_text('chekpoint-every = "1s"')
    message = refusal("run", "--brokers", "127.0.0.1:1", "--topic", "t", "--store", "s", *arguments, cwd=tmp_path)
    assert named in message
    assert "hunter2" not in message


def test_help_shows_nothing_from_the_settings_file(tmp_path):
    names = ("schema-registry", "schema-registry-auth", "brokers", "store", "token", "start")
    (tmp_path / "hcd.toml").write_text("".join(f'{name} = "hunter2"\n' for name in names))
    assert "hunter2" not in output("run", "--config", tmp_path / "hcd.toml", "--help")


def test_the_version_is_the_projects():
    project = tomllib.loads(Path(__file__).parents[2].joinpath("pyproject.toml").read_text())["project"]
    assert output("--version") == f"hcd {project['version']}\n"


def test_units():
    assert [units.duration(text) for text in ("200ms", "30", "1.5h", "7d")] == [0.2, 30, 5400, 604800]
    assert [units.size(text) for text in ("2GiB", "2Gi", "500MB", "64")] == [2**31, 2**31, 500_000_000, 64]
    for text in ("", "-1s", "nan", "1e9", "5 fortnights"):
        with pytest.raises(InputError):
            units.duration(text)


def test_help_and_status_import_no_heavy_library():
    program = "import sys, hcd.cli.main, hcd.store.layout, hcd.store.status; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"numpy", "numba", "pyarrow", "confluent_kafka", "fastapi", "structlog"}
