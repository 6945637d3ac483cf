"""A broker inside this process, for demos and tests: librdkafka's mock cluster, on loopback.

It keeps only the last 5 MiB of a partition, delivers aborted records and forgets everything on exit. The Python
client does not expose the calls that set it up, so they are made through ctypes.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from confluent_kafka import cimpl

from consumers.source import SourceError

_PRODUCER = 0
_BROKER_ID = 1
_ERROR_BYTES = 512


class EmbeddedBroker:
    def __init__(self) -> None:
        # A library's handle also finds the symbols of those it links to, except on Windows.
        extension = Path(cimpl.__file__)
        self._library = ctypes.CDLL(str(next(extension.parents[1].glob("confluent_kafka*/librdkafka*.dll"), extension)))
        error, room = ctypes.create_string_buffer(_ERROR_BYTES), ctypes.c_size_t(_ERROR_BYTES)
        config = self._pointer("conf_new")
        self._library.rd_kafka_conf_set(config, b"log_level", b"2", error, room)
        self._client = self._pointer("new", _PRODUCER, config, error, room)
        self._cluster = self._pointer("mock_cluster_new", self._client, 1)
        self.address = ctypes.string_at(self._pointer("mock_cluster_bootstraps", self._cluster)).decode()
        self.control("set_controller_id", _BROKER_ID)  # with no controller, nobody answers for topic ids

    def create_topic(self, name: str, partitions: int = 1) -> None:
        if self.control("topic_create", name.encode(), partitions, 1):
            raise SourceError(f"the embedded broker could not create topic {name}")

    def control(self, name: str, *arguments: Any) -> int:
        """Call one of librdkafka's rd_kafka_mock_* functions on this cluster."""
        return getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)

    def close(self) -> None:
        self.control("cluster_destroy")
        self._library.rd_kafka_destroy(self._client)

    def _pointer(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        if not (address := function(*arguments)):
            raise SourceError(f"the embedded broker could not start: rd_kafka_{name} failed")
        return ctypes.c_void_p(address)


@contextmanager
def embedded_broker() -> Iterator[EmbeddedBroker]:
    """Other processes can use its address too.

    >>> with embedded_broker() as broker:
    ...     broker.create_topic("edges", partitions=4)
    ...     broker.address.startswith("127.0.0.1:")
    True
    """
    broker = EmbeddedBroker()
    try:
        yield broker
    finally:
        broker.close()
