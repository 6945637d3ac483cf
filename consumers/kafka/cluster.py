"""Questions to the brokers about the topics: what they are, and where they begin and end.

Two of the admin client's calls are avoided, because librdkafka aborts the process if a broker stops during them:
describe_cluster, and every call that goes to a group's coordinator.
"""

import concurrent.futures
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import structlog
from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec

from consumers.kafka.client import Connection
from consumers.kafka.settings import TopicSettings
from consumers.source import SourceError

Partition: TypeAlias = tuple[str, int]
Answer = TypeVar("Answer")

START_SECONDS = 10.0  # how long the brokers get to answer at start
LATER_SECONDS = 3.0

_NO_TOPIC_ID = "A" * 22  # from brokers older than 2.8
_SHORTEST_PAUSE = 0.05
_PATIENCE_WITH_NEW_TOPIC = 1.0  # not every broker knows of a topic the moment it is created

log = structlog.get_logger()


class Unanswered(SourceError):
    """A question that may well be answered later."""

    def __init__(self, message: str, code: int = KafkaError._TIMED_OUT) -> None:
        super().__init__(message)
        self.code = code


class Layout(NamedTuple):
    cluster_id: str | None
    topic_ids: dict[str, str | None]
    partition_counts: dict[str, int]
    partitions: list[Partition]  # this worker's share
    leaders: int  # brokers that lead any partition


class Cluster:
    """Safe to use from several threads. Nothing here creates a topic."""

    def __init__(self, settings: TopicSettings, connection: Connection) -> None:
        self._settings, self._connection = settings, connection
        self._admin = connection.open(AdminClient, {}, {"allow.auto.create.topics": "false"})
        self.closing = threading.Event()

    def patiently(self, question: Callable[[float], Answer]) -> Answer:
        """Ask until the time allowed at start is over, unless the answer is final."""
        began = time.monotonic()
        while True:
            try:
                return question(max(began + START_SECONDS - time.monotonic(), 1.0))
            except Unanswered as error:
                patience = {
                    KafkaError._AUTHENTICATION: 0.0,
                    KafkaError.TOPIC_AUTHORIZATION_FAILED: 0.0,
                    KafkaError.UNKNOWN_TOPIC_OR_PART: _PATIENCE_WITH_NEW_TOPIC,
                }.get(error.code, START_SECONDS)
                if time.monotonic() - began >= patience:
                    raise
                time.sleep(_SHORTEST_PAUSE)

    def layout(self, timeout: float) -> Layout:
        topics = TopicCollection(list(dict.fromkeys(self._settings.topics)))
        asked = self._admin.describe_topics(topics, request_timeout=timeout)
        described = {name: self._answer(future, f"topic {name}") for name, future in asked.items()}
        ids = {name: str(topic.topic_id) for name, topic in described.items()}
        counts = {name: len(topic.partitions) for name, topic in described.items()}
        worker, workers = self._settings.share
        return Layout(
            self._cluster_id(),
            {name: None if topic_id == _NO_TOPIC_ID else topic_id for name, topic_id in ids.items()},
            counts,
            [(name, number) for name, count in counts.items() for number in range(worker, count, workers)],
            len({one.leader.id for topic in described.values() for one in topic.partitions if one.leader}),
        )

    def beginnings(self, partitions: Iterable[Partition], timeout: float) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.earliest(), timeout)

    def ends(self, partitions: Iterable[Partition], timeout: float) -> dict[Partition, int]:
        """The last stable offsets: an open transaction, and all that follows it, lies beyond the end."""
        return self._offsets(partitions, OffsetSpec.latest(), timeout)

    def written(self, partitions: Iterable[Partition], timeout: float) -> dict[Partition, int]:
        """The high watermarks, which lie beyond the ends while a transaction is open."""
        return self._offsets(partitions, OffsetSpec.latest(), timeout, IsolationLevel.READ_UNCOMMITTED)

    def offsets_at(self, partitions: Iterable[Partition], milliseconds: int, timeout: float) -> dict[Partition, int]:
        """The first record at or after a time. Negative where there is none."""
        return self._offsets(partitions, OffsetSpec.for_timestamp(milliseconds), timeout)

    def _offsets(
        self, partitions: Iterable[Partition], which: Any, timeout: float, level: Any = IsolationLevel.READ_COMMITTED
    ) -> dict[Partition, int]:
        wanted = {TopicPartition(*partition): which for partition in partitions}
        if not wanted:
            return {}
        asked = self._admin.list_offsets(wanted, isolation_level=level, request_timeout=timeout)
        return {
            (key.topic, key.partition): self._answer(future, f"{key.topic}/{key.partition}").offset
            for key, future in asked.items()
        }

    def compacted_topics(self) -> list[str]:
        resources = [ConfigResource("topic", name) for name in dict.fromkeys(self._settings.topics)]
        compacted = []
        for resource, future in self._admin.describe_configs(resources, request_timeout=LATER_SECONDS).items():
            try:
                policy = self._answer(future, f"the settings of {resource.name}").get("cleanup.policy")
            except Unanswered as error:
                if error.code != KafkaError._UNSUPPORTED_FEATURE:  # the embedded broker, which never compacts
                    log.warning("cannot tell whether the topic is compacted", topic=resource.name, cause=str(error))
                continue
            if policy and "compact" in policy.value:
                compacted.append(resource.name)
        return compacted

    def _cluster_id(self) -> str | None:
        """From the metadata that came last."""
        try:
            return self._admin.cluster_id(timeout=LATER_SECONDS)
        except KafkaException as error:
            raise Unanswered(self._connection.failure(error)) from None

    def _answer(self, future: concurrent.futures.Future[Any], subject: str) -> Any:
        connection = self._connection
        while not concurrent.futures.wait([future], _SHORTEST_PAUSE).done:
            self._admin.poll(0)  # delivers logs and errors
            if self.closing.is_set():
                raise Unanswered("closing")
            if connection.refused:
                message, connection.last_error = connection.failure(None), None
                raise Unanswered(message, KafkaError._AUTHENTICATION)
        self._admin.poll(0)
        try:
            answer = future.result()
        except KafkaException as error:
            code = error.args[0].code()
            if code == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise Unanswered(f"{subject} does not exist at {connection.brokers}. Check --topic", code) from None
            if code in (KafkaError._TIMED_OUT, KafkaError._TIMED_OUT_QUEUE, KafkaError._TRANSPORT):
                raise Unanswered(connection.failure(error), code) from None
            raise Unanswered(f"Kafka would not describe {subject}: {connection.describe(error)}", code) from None
        connection.last_error = None
        return answer

    def close(self) -> None:
        self._admin.__exit__(None, None, None)
