"""Publish edges to a topic."""

from collections.abc import Iterable
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from consumers.kafka import cluster
from consumers.kafka.client import Connection
from consumers.kafka.settings import TopicSettings
from consumers.source import EdgeBatch, SourceError
from consumers.wire.encoder import encode
from consumers.wire.forms import MAX_EDGES_IN_ARRAY, MAX_MESSAGE_BYTES

_TUNING = {
    "enable.idempotence": "true",  # so that a retry adds no edge twice
    "linger.ms": 20,
    "message.timeout.ms": 60_000,
    "queue.buffering.max.kbytes": 65_536,
    "topic.metadata.propagation.max.ms": 5000,  # how long a missing topic gets to be created
}


def produce(batches: Iterable[EdgeBatch], settings: TopicSettings, edges_per_message: int = 1) -> int:
    """Return the number of edges, once the brokers have acknowledged them all. The brokers may create the topic.

    >>> import numpy as np
    >>> from consumers.kafka.embedded import embedded_broker
    >>> batch = EdgeBatch(np.array([1, 2]), np.array([2, 3]), weight=None, time=None, records=2)
    >>> with embedded_broker() as broker:
    ...     produce([batch], TopicSettings(broker.address, ("edges",)))
    2
    """
    if len(settings.topics) != 1:
        raise SourceError("edges are published to one --topic")
    if settings.format not in ("msgpack", "json"):
        raise SourceError(f"--format {settings.format} cannot be published: choose msgpack or json")
    if not 1 <= edges_per_message <= MAX_EDGES_IN_ARRAY:
        raise SourceError(f"--edges-per-message must be between 1 and {MAX_EDGES_IN_ARRAY:,}")
    publisher, edges = _Publisher(settings), 0
    try:
        publisher.connect()
        for batch in batches:
            publisher.send(encode(batch, settings.format, edges_per_message))
            edges += len(batch.source)
    finally:
        publisher.flush()  # also when the input turns out bad, so that what was sent is all that came before
    return edges


class _Publisher:
    def __init__(self, settings: TopicSettings) -> None:
        self._topic = settings.topics[0]
        self._connection = Connection(settings)
        self._failure: KafkaError | None = None
        reports = {"on_delivery": self._note_failure, "delivery.report.only.error": True}
        self._producer = self._connection.open(Producer, _TUNING, reports)

    def connect(self) -> None:
        for _ in range(max(1, round(cluster.START_SECONDS))):
            try:
                self._producer.list_topics(self._topic, timeout=1)
                return
            except KafkaException as error:
                problem = error
            self._producer.poll(0)
            if self._connection.refused:
                break
        raise SourceError(self._connection.failure(problem))

    def send(self, payloads: Iterable[bytes]) -> None:
        producer, topic = self._producer, self._topic
        for payload in payloads:
            if len(payload) > MAX_MESSAGE_BYTES:
                raise SourceError(f"a message would pass {MAX_MESSAGE_BYTES:,} bytes. Lower --edges-per-message")
            while True:
                try:
                    producer.produce(topic, payload)
                    break
                except BufferError:
                    self._serve_reports(0.05)
                except KafkaException as error:
                    raise self._refusal(error.args[0]) from None
        self._serve_reports(0)

    def flush(self) -> None:
        while not self._failure and self._producer.flush(0.1):
            continue
        self._serve_reports(0)

    def _serve_reports(self, timeout: float) -> None:
        self._producer.poll(timeout)
        if self._failure:
            self._producer.purge()
            raise self._refusal(self._failure)

    def _note_failure(self, error: KafkaError | None, message: Any) -> None:
        self._failure = self._failure or error

    def _refusal(self, error: KafkaError) -> SourceError:
        advice = {
            KafkaError.MSG_SIZE_TOO_LARGE: "Lower --edges-per-message",
            KafkaError.UNKNOWN_TOPIC_OR_PART: "Create the topic first",
            KafkaError._UNKNOWN_TOPIC: "Create the topic first",
        }.get(error.code(), "Some edges may have been published")
        return SourceError(f"cannot publish to {self._topic}: {self._connection.describe(error)}. {advice}")
