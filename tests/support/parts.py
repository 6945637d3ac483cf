"""What to do when a real server or browser is not installed."""

import os
import socket

import pytest


def missing(what_to_install):
    """CI must test against every real part; elsewhere a missing one skips its tests."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"install {what_to_install}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
