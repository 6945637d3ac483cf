"""A Ray cluster of two nodes on loopback."""

import contextlib
import importlib.util
import os
import signal
import subprocess
import sys

import pytest

from ops.ray import start
from tests.support.parts import missing


@contextlib.contextmanager
def local_ray(*options, prefix=()):
    """Gives the environment in which hcd joins it."""
    command = [*prefix, sys.executable, start.__file__, *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as cluster:
        try:
            _, *variables = next(line for line in cluster.stdout if line.startswith("export ")).split()
            yield os.environ | dict(variable.split("=") for variable in variables)
        finally:
            cluster.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                cluster.wait(30)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(cluster.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def on_ray():
    if not importlib.util.find_spec("ray"):
        missing("Ray: pip install '.[ray]'")
    with local_ray("--nodes", 2, "--cpus", 2) as environment:
        yield environment
