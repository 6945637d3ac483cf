"""Kafka's records to a batch of edges, in the format that the settings name."""

from typing import Any

import numpy as np
from confluent_kafka import Message

from consumers.edges import to_batch
from consumers.fields import Fields
from consumers.kafka.places import name_of
from consumers.kafka.settings import FORMATS, TopicSettings
from consumers.source import EdgeBatch, Reject, SourceError
from consumers.wire.decoder import MessageDecoder
from consumers.wire.reasons import listing
from consumers.wire.registry import Registry

KEPT_PAYLOAD_BYTES = 2**20  # of a rejected message; Kafka's own default limit


class RecordDecoder:
    def __init__(self, settings: TopicSettings, fields: Fields) -> None:
        if settings.format not in FORMATS:
            raise SourceError(f"--format {settings.format} is none of: {', '.join(FORMATS)}")
        self._fields = fields
        self.good_messages = 0
        self.registry = to_msgpack = None
        if settings.format == "avro":
            if not settings.schema_registry:
                raise SourceError("--format avro needs --schema-registry URL")
            try:
                from consumers.wire.avro import AvroReader
            except ModuleNotFoundError:
                raise SourceError("--format avro needs an extra: pip install '.[avro]' in hcd's folder") from None
            url, auth = settings.schema_registry, settings.schema_registry_auth
            self.registry = Registry(url, auth, settings.schema_registry_ca)
            to_msgpack = AvroReader(self.registry).to_msgpack
        self.messages = MessageDecoder(settings.format, fields, to_msgpack)

    def decode(self, records: list[Any]) -> EdgeBatch:
        """Takes what Reader.take gave. Raises RegistryUnavailable if they cannot be judged yet."""
        payloads = list(map(Message.value, records))
        sent = None
        if self.messages.needs_timestamps:
            milliseconds = np.array([stamp for _, stamp in map(Message.timestamp, records)], np.float64)
            sent = np.where(milliseconds < 0, np.nan, milliseconds / 1000)
        # Only a record that comes alone can be larger than a batch.
        columns, faults = self.messages.decode(payloads, sent, small=len(records) > 1)
        rejects = []
        for index, (reason, hint) in faults.items():
            record, payload = records[index], (payloads[index] or b"")[:KEPT_PAYLOAD_BYTES]
            source = name_of((record.topic(), record.partition()))
            rejects.append(Reject(index, source, record.offset(), reason, payload, hint))
        self.good_messages += len(records) - len(rejects)
        return to_batch(columns, self._fields, len(records), rejects)

    def unseen_field(self) -> str:
        """A complaint, if good messages were read and none had a field that the user named."""
        if not self.good_messages or not self.messages.unseen:
            return ""
        role, name = next(iter(self.messages.unseen.items()))
        present = listing(self.messages.fields_present)
        return f"--{role} {name}: none of the first {self.good_messages:,} messages has that field{present}"
