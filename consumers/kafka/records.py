"""Kafka's records to a batch of edges, and the names of the fields that a topic has had."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from confluent_kafka import Message

from consumers.edges import to_batch
from consumers.fields import Fields
from consumers.kafka.places import name_of, partitions_in
from consumers.kafka.settings import FORMATS, TopicSettings
from consumers.source import EdgeBatch, Positions, Reject, SourceError
from consumers.wire.decoder import MessageDecoder
from consumers.wire.forms import MAX_MESSAGE_BYTES
from consumers.wire.reasons import listing
from consumers.wire.registry import Registry

CUT_PAYLOAD_BYTES = 2**20  # what is kept of a message that is too large for any setting


class RecordDecoder:
    def __init__(self, settings: TopicSettings, fields: Fields) -> None:
        if settings.format not in FORMATS:
            raise SourceError(f"--format {settings.format} is none of: {', '.join(FORMATS)}")
        self._format, self._fields = settings.format, fields
        self.registry: Registry | None = None
        self._to_msgpack: Callable[[bytes, str], bytes] | None = None
        if url := settings.schema_registry:
            try:
                from consumers.wire.avro import AvroReader
            except ModuleNotFoundError:
                raise SourceError("Avro needs an extra: pip install '.[avro]' in hcd's folder") from None
            self.registry = Registry(url, settings.schema_registry_auth, settings.schema_registry_ca)
            self._to_msgpack = AvroReader(self.registry).to_msgpack
        elif settings.format == "avro":
            raise SourceError("--format avro needs --schema-registry URL")
        self.recall({})

    def recall(self, positions: Positions) -> None:
        """Start afresh from what `memo` put in these positions."""
        stored = partitions_in(positions).values()
        self._namings: list[Mapping[str, str]] = []
        for position in stored:
            self._namings += [names for names in position.get("names", ()) if names not in self._namings]
        self._messages = MessageDecoder(self._format, self._fields, self._to_msgpack, self._namings)
        self._named = sorted(self._messages.unseen.values())
        if any(position.get("fields") == self._named for position in stored):
            self._messages.unseen.clear()

    def memo(self) -> dict[str, Any]:
        """For each position: the named fields once all were seen, and every naming that has read a message."""
        seen = {"fields": self._named} if self._named and not self._messages.unseen else {}
        return seen | ({"names": self._namings} if self._namings else {})

    def decode(self, records: list[Any]) -> EdgeBatch:
        """Takes what Reader.take gave. Raises RegistryUnavailable if they cannot be judged yet."""

        def origin(index: int) -> Reject:
            record = records[index]
            source, (_, stamp) = name_of((record.topic(), record.partition())), record.timestamp()
            return Reject(index, source, record.offset(), "", b"", sent=None if stamp < 0 else stamp / 1000)

        sent = None
        if self._messages.needs_timestamps:
            milliseconds = np.array([stamp for _, stamp in map(Message.timestamp, records)], np.float64)
            sent = np.where(milliseconds < 0, np.nan, milliseconds / 1000)
        return self._batch(list(map(Message.value, records)), sent, origin, lambda index: records[index].topic())

    def decode_again(self, rejects: Sequence[Reject]) -> EdgeBatch:
        """A payload that was cut stays bad, even if its start could be read."""
        payloads = [None if len(reject.payload) == CUT_PAYLOAD_BYTES else reject.payload for reject in rejects]
        sent = np.array([reject.sent for reject in rejects], np.float64) if self._messages.needs_timestamps else None
        return self._batch(payloads, sent, rejects.__getitem__, lambda index: rejects[index].source.rpartition("/")[0])

    def _batch(
        self,
        payloads: list[bytes | None],
        sent: np.ndarray | None,
        origin: Callable[[int], Reject],
        topic_of: Callable[[int], str],
    ) -> EdgeBatch:
        """`origin` gives a message's place and timestamp, by its index."""
        messages = self._messages
        # Only a record that comes alone can be larger than a batch.
        columns, faults = messages.decode(payloads, sent, small=len(payloads) > 1, topic_of=topic_of)
        rejects = []
        for index, (reason, hint) in faults.items():
            payload = payloads[index] or b""
            kept = payload if len(payload) <= MAX_MESSAGE_BYTES else payload[:CUT_PAYLOAD_BYTES]
            rejects.append(origin(index)._replace(index_in_batch=index, reason=reason, payload=kept, hint=hint))
        if len(rejects) < len(payloads) and not messages.unseen:
            self._namings = [messages.names, *messages.earlier]
        return to_batch(columns, self._fields, len(payloads), rejects)

    @property
    def messages_without_field(self) -> int:
        """Good messages that were read, while none has had a field that the user named."""
        return self._messages.tests_of_names if self._messages.unseen else 0

    def unseen_field(self, *, list_fields: bool = False) -> str:
        """A complaint about those, if there are any. A message's keys may be ids, so a log gets no list of them."""
        if not (count := self.messages_without_field):
            return ""
        role, name = next(iter(self._messages.unseen.items()))
        more = listing(self._messages.fields_present) if list_fields else ". `hcd peek` lists their fields"
        return f"--{role} {name}: none of the first {count:,} messages has that field{more}"
