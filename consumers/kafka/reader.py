"""Records in order from given places, with no group, no seek and no pause.

`places` always covers exactly the records that `take` gave and `advance` acknowledged.
"""

import re
import threading
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from consumers.kafka.client import CONSUMER_SETTINGS, Connection
from consumers.kafka.cluster import Partition
from consumers.kafka.fetch_size import FetchSize
from consumers.kafka.places import Place, name_of
from consumers.kafka.settings import BATCH_BYTES, BATCH_MESSAGES, QUEUE_BYTES, TopicSettings
from consumers.source import SourceError

_CLOSING_SECONDS = 2.0
_LINGER_SECONDS = 0.005  # after the first record of a quiet spell, so that a trickle still comes in batches
_TUNING = {
    "fetch.queue.backoff.ms": 5,  # the default, a second, stalls whenever the queue has been full
    "fetch.wait.max.ms": 50,  # a fetch of only the idle partitions holds up the busy ones for this long
    "queued.max.messages.kbytes": QUEUE_BYTES // 1024,
    "queued.min.messages": 100_000,
    # Also the most that a batch of zstd may unpack to. A larger one could be neither read nor rejected.
    "receive.message.max.bytes": 2**31 - 1,
}
_FOR_PRODUCERS = {"message.max.bytes": 1000}  # which a consumer only takes as the least for fetch.max.bytes
# After these the client steps over the records that it could not read, or never gets past them.
_UNREADABLE = {
    KafkaError._BAD_MSG,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._UNSUPPORTED_FEATURE,
    KafkaError.INVALID_MSG,
    KafkaError.MSG_SIZE_TOO_LARGE,
}
_OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION, KafkaError.OFFSET_OUT_OF_RANGE}
_TRUNCATED_TO = re.compile(r"broker end offset is (-?\d+)")

log = structlog.get_logger()


class Reader:
    def __init__(
        self,
        settings: TopicSettings,
        connection: Connection,
        places: Mapping[Partition, Place],
        stops: Mapping[Partition, int],
        fetch_size: FetchSize,
    ) -> None:
        """Reads nothing at or beyond a partition's offset in `stops`."""
        self.places = dict(places)  # replaced whole, never changed, since other threads look at it
        self.lost: dict[Partition, int | None] = {}  # whose place has left the log; with where it was cut, or -1
        self.errors: dict[Partition, str] = {}  # each stays until its partition is heard from again
        self.heard = False  # whether any fetch has succeeded
        self._connection, self._stops = connection, stops
        self._waiting: list[Message] = []
        self._after_waiting = self.places
        self._failure: SourceError | None = None  # raised once the records before it are handed out
        defaults = {**_TUNING, **fetch_size.for_new_client(), "group.id": settings.group}
        self._consumer = connection.open(Consumer, defaults, {**CONSUMER_SETTINGS, **_FOR_PRODUCERS})
        self._assigned = [
            TopicPartition(*partition, place.offset, leader_epoch=-1 if place.epoch is None else place.epoch)
            for partition, place in places.items()
        ]
        self._consumer.assign(self._assigned)

    def take(self, timeout: float) -> list[Message]:
        """The next records: one, or as many as fit in BATCH_BYTES. The same again until `advance` is called."""
        if not self._waiting and not self._failure:
            self._fetch(timeout)
        if not self._waiting and self._failure:
            raise self._failure
        if sum(map(len, self._waiting)) <= BATCH_BYTES:
            return self._waiting
        return self._waiting[: bisect_right(list(accumulate(map(len, self._waiting))), BATCH_BYTES) or 1]

    def advance(self, records: list[Message]) -> None:
        self._waiting = self._waiting[len(records) :]
        self.places = self._past(records) if self._waiting else self._after_waiting

    def go_back(self, places: dict[Partition, Place], records: list[Message]) -> None:
        """To just after `records`, which followed `places`. Nothing may be taken afterwards."""
        self.places = places
        self.places = self._past(records)

    @property
    def drained(self) -> bool:
        """Whether all that came from the client has been handed out."""
        return not self._waiting

    @property
    def at_stops(self) -> bool:
        return all(self.places[partition].offset >= stop for partition, stop in self._stops.items())

    def show_offsets(self, offsets: Mapping[Partition, int]) -> None:
        """Commit the group's offsets, for lag monitors. Does not wait."""
        with suppress(KafkaException):
            self._consumer.commit(offsets=[TopicPartition(*p, at) for p, at in offsets.items()], asynchronous=True)

    def close(self) -> None:
        """The client would wait most of a minute for a last commit to brokers that are gone."""
        closer = threading.Thread(target=self._consumer.close, name="kafka-closer", daemon=True)
        closer.start()
        closer.join(_CLOSING_SECONDS)

    def _fetch(self, timeout: float) -> None:
        try:
            # Waiting for a full batch would let large messages pile up beyond the queue's limit.
            records = self._consumer.consume(BATCH_MESSAGES, 0)
            if not records and (records := self._consumer.consume(1, timeout)):
                records += self._consumer.consume(BATCH_MESSAGES - 1, _LINGER_SECONDS)
            positions = self._consumer.position(self._assigned)
        except KafkaException as error:
            raise SourceError(f"the Kafka client failed: {self._connection.describe(error)}") from None
        ends: dict[Partition, int] = {}
        errors: dict[Partition, str] = {}
        if any(map(Message.error, records)):
            records = self._without_events(records, ends, errors)
            if self._failure:
                positions = []  # the client may have stepped over what it could not read
        after = self._reached(self.places, positions, ends)
        # The client's position only rises, so it falls short of the count if it repeated a record. It passes the
        # count at transaction markers and other legal holes, which could hide a repeat.
        moved = sum(after[partition].offset - place.offset for partition, place in self.places.items())
        if self._failure or moved != len(records):
            records = self._only_new(records)
            after = self._reached(self._past(records), positions, ends)
        self.heard = self.heard or bool(records)
        lasting = {p: text for p, text in self.errors.items() if p not in ends and after[p] == self.places[p]}
        self.errors = lasting | errors  # a new one may have followed its partition's records, and is not told twice
        self._waiting, self._after_waiting = records, after
        if not records:
            self.places = after

    def _reached(
        self, places: Mapping[Partition, Place], positions: list[TopicPartition], ends: Mapping[Partition, int]
    ) -> dict[Partition, Place]:
        """How far the client has come, which is past the last record where markers or removed records follow it."""
        reached = dict(places)
        for position in positions:
            partition = position.topic, position.partition
            offset = max(position.offset, ends.get(partition, 0))
            offset = min(offset, self._stops.get(partition, offset))
            if offset > (place := places[partition]).offset:
                reached[partition] = Place(offset, _known(position.leader_epoch, offset == position.offset), place.gaps)
        return reached

    def _only_new(self, records: list[Any]) -> list[Message]:
        following = {partition: place.offset for partition, place in self.places.items()}
        new = []
        for record in records:
            partition, offset = (record.topic(), record.partition()), record.offset()
            if following[partition] <= offset < self._stops.get(partition, offset + 1):
                following[partition] = offset + 1
                new.append(record)
        return new

    def _past(self, records: list[Any]) -> dict[Partition, Place]:
        lasts = {(record.topic(), record.partition()): record for record in records}
        return self.places | {
            partition: Place(last.offset() + 1, _known(last.leader_epoch()), self.places[partition].gaps)
            for partition, last in lasts.items()
        }

    def _without_events(
        self, messages: list[Message], ends: dict[Partition, int], errors: dict[Partition, str]
    ) -> list[Message]:
        """Errors and the ends of partitions arrive as messages. Nothing after a failure is kept."""
        records: list[Message] = []
        for message in messages:
            if message.error():
                self._note_event(message, records, ends, errors)
                if self._failure:
                    break
            else:
                records.append(message)
        return records

    def _note_event(
        self, event: Any, before: list[Message], ends: dict[Partition, int], errors: dict[Partition, str]
    ) -> None:
        partition, error = (event.topic(), event.partition()), event.error()
        code, text = error.code(), self._connection.describe(error)
        if code == KafkaError._PARTITION_EOF:
            ends[partition], self.heard = event.offset(), True
        elif error.fatal() or (code == KafkaError.TOPIC_AUTHORIZATION_FAILED and not self.heard):
            self._failure = SourceError(f"cannot read {event.topic() or 'from Kafka'}: {text}")
        elif partition not in self.places:
            log.warning("kafka client", detail=text)  # such as a group that may not be used, which reading never needs
        elif code in _UNREADABLE:
            offset = self._past(before)[partition].offset
            self._failure = SourceError(
                f"{name_of(partition)} is damaged or unreadable at or after offset {offset}: "
                f"{text}. Mend the broker's copy, or delete the records up to there and give --accept-gap"
            )
        elif code in _OUT_OF_RANGE:
            self.lost[partition] = int(found[1]) if (found := _TRUNCATED_TO.search(text)) else None
        else:
            errors[partition] = f"cannot read {name_of(partition)}: {text}"


def _known(epoch: int | None, applies: bool = True) -> int | None:
    return epoch if applies and epoch is not None and epoch >= 0 else None
