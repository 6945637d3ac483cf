#!/usr/bin/env python3
"""Fetch Apache Kafka with Maven and run one broker on loopback, until interrupted. Needs Java 17 and Maven."""

import argparse
import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hcd"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
QUICK_START = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
JAVA = ["java", *QUICK_START, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
START_SECONDS = 120

# One broker that is its own controller, with small internal topics.
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "num.partitions": 4,
    "num.network.threads": 2,
    "num.io.threads": 2,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 2**23,
}


class KafkaFailed(Exception):
    pass


def fetch_jars() -> Path:
    """The folder of Kafka's jars, which appears whole or not at all."""
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        if not shutil.which("mvn"):
            raise KafkaFailed("mvn is not on the PATH: install Maven")
        print(f"Fetching Apache Kafka into {jars}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            fetched = Path(scratch, "jars")
            _run(["mvn", "-B", "-q", "-f", shutil.copy(POM, scratch), COPY_JARS, f"-DoutputDirectory={fetched}"])
            try:
                fetched.rename(jars)
            except OSError:
                if not jars.exists():  # else another start was quicker
                    raise
    return jars


def _run(command: list[str]) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise KafkaFailed(f"{command[0]} failed:\n{done.stdout[-2000:]}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Broker:
    """`listeners` maps more security protocols to their ports. The data stays in `folder` between starts."""

    def __init__(
        self,
        folder: Path,
        port: int,
        heap: str = "512m",
        listeners: dict[str, int] | None = None,
        settings: dict[str, object] | None = None,
    ) -> None:
        if not shutil.which("java"):
            raise KafkaFailed("java is not on the PATH: install Java 17 or later")
        self.address, self.data, self.log = f"127.0.0.1:{port}", folder / "data", folder / "kafka.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._port, self._config = port, folder / "server.properties"
        self._java = [*JAVA, f"-Xmx{heap}", "-cp", str(fetch_jars() / "*")]
        ports = {"PLAINTEXT": port, **(listeners or {}), "CONTROLLER": free_port()}
        protocols = {name: name for name in ports} | {"CONTROLLER": "PLAINTEXT"}
        everything = {
            **SETTINGS,
            "log.dirs": self.data.resolve().as_posix(),
            "listeners": ",".join(f"{name}://127.0.0.1:{number}" for name, number in ports.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "controller.quorum.voters": f"1@127.0.0.1:{ports['CONTROLLER']}",
            **(settings or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        lines = "".join(f"{key}={value}\n" for key, value in everything.items())
        self._config.write_text(lines, encoding="utf-8")

    def start(self) -> None:
        """Returns once the broker answers."""
        try:
            socket.create_server(("127.0.0.1", self._port)).close()
        except OSError as error:
            raise KafkaFailed(f"cannot listen on {self.address} ({error.strerror}): choose another --port") from None
        if not (self.data / "meta.properties").exists():
            cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "--config", str(self._config)]
            _run([*self._java, *tool])
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", str(self._config)], stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(kill=True)
                raise KafkaFailed(f"Kafka did not start:\n{self.log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.1)

    def _answers(self) -> bool:
        api_versions_request = bytes.fromhex("0000000a 0012 0000 00000001 ffff")
        try:
            with socket.create_connection(("127.0.0.1", self._port), timeout=5) as connection:
                connection.sendall(api_versions_request)
                return bool(connection.recv(4))
        except OSError:
            return False

    def stop(self, kill: bool = False) -> None:
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092, help="on 127.0.0.1 (default: 9092)")
    parser.add_argument("--data", type=Path, help="a folder to keep topics in (default: they are deleted on exit)")
    parser.add_argument("--heap", default="512m", help="the JVM's limit (default: 512m)")
    parser.add_argument("--fetch-only", action="store_true", help="fill the cache and exit")
    options = parser.parse_args()
    if options.fetch_only:
        print(fetch_jars())
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="kafka-") as scratch:
        broker = Broker(options.data or Path(scratch), options.port, options.heap)
        try:
            broker.start()
            print(f"Kafka is ready at {broker.address}. Ctrl-C stops it.", flush=True)
            if broker.process and broker.process.wait():
                raise KafkaFailed(f"Kafka stopped:\n{broker.log.read_text(errors='replace')[-2000:]}")
        finally:
            broker.stop(kill=not options.data)


if __name__ == "__main__":
    try:
        main()
    except KafkaFailed as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass
