"""A Ray cluster on loopback, for tests and for trying `--ray`: python ops/ray/start.py [--nodes 2]"""

import argparse
import contextlib
import os
import signal
import tempfile
from pathlib import Path

# Left alone, Ray listens on every address, finds its own by aiming a socket at a public one, and reports usage.
# Whoever joins this cluster needs these too.
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

_OBJECT_STORE_BYTES = 200 * 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--cpus", type=int, default=2, help="of each node")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as home:
        # Without this file the head asks the clouds' metadata addresses where it runs, even with reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        # And without an empty address it reports to its maker that reporting is off.
        os.environ.update(ON_LOOPBACK, HOME=home, RAY_TMPDIR=home, RAY_USAGE_STATS_REPORT_URL="")
        from ray.cluster_utils import Cluster  # reads those variables as it is imported

        node = {"num_cpus": options.cpus, "object_store_memory": _OBJECT_STORE_BYTES, "node_ip_address": "127.0.0.1"}
        cluster = Cluster(shutdown_at_exit=False)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as running:
            running.callback(cluster.shutdown)
            cluster.add_node(**node, include_dashboard=False)
            for _ in range(options.nodes - 1):
                cluster.add_node(**node)
            token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": f"{home}/.ray/auth_token"}
            variables = " ".join(f"{name}={value}" for name, value in (ON_LOOPBACK | token).items())
            print(f"export HCD_RAY={cluster.address} {variables}", flush=True)
            signal.pause()


if __name__ == "__main__":
    main()
