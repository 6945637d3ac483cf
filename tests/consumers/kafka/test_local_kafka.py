"""The command's refusals. Every test with the `kafka` fixture runs the rest of it."""

import socket
import subprocess
import sys

from ops.kafka import start


def run(*arguments, **options):
    return subprocess.run([sys.executable, start.__file__, *arguments], capture_output=True, text=True, **options)


def test_a_missing_java_is_named():
    done = run(env={"PATH": ""})
    assert (done.returncode, done.stderr) == (1, "java is not on the PATH: install Java 17 or later\n")


def test_a_port_in_use_is_named(kafka):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("--port", str(taken.getsockname()[1]))
    assert done.returncode == 1
    assert done.stderr.endswith("choose another --port\n")
