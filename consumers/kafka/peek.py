"""How the first messages of a topic would be read. Touches no store and commits nothing."""

import time
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from consumers.fields import Fields
from consumers.kafka import cluster as questions
from consumers.kafka.client import Connection, check_settings
from consumers.kafka.cluster import Cluster
from consumers.kafka.fetch_size import FetchSize
from consumers.kafka.places import make_plan, name_of
from consumers.kafka.reader import Reader
from consumers.kafka.records import RecordDecoder
from consumers.kafka.settings import TopicSettings
from consumers.source import SourceError


class Edge(NamedTuple):
    source: int | str
    target: int | str
    weight: float
    time: float | None


class Peeked(NamedTuple):
    partition: str  # "topic/3"
    offset: int
    payload: bytes | None
    edges: list[Edge]  # after prefixes, and without the ignored
    ignored: int
    reason: str  # why it would be rejected, or "" if it is good
    hint: str


class Peek(NamedTuple):
    messages: list[Peeked]
    warning: str  # of a named field that none of the good messages has, or ""


def peek(settings: TopicSettings, fields: Fields, count: int = 10) -> Peek:
    """Up to `count` messages from `settings.start`; fewer if the topics end first.

    >>> from consumers.kafka.embedded import embedded_broker
    >>> with embedded_broker() as broker:
    ...     broker.create_topic("edges")
    ...     peek(TopicSettings(broker.address, ("edges",)), Fields())
    Peek(messages=[], warning='')
    """
    check_settings(settings)
    decoder, connection = RecordDecoder(settings, fields), Connection(settings)
    with closing(Cluster(settings, connection)) as cluster:
        plan = make_plan(cluster, replace(settings, allow_compacted=True), {})
    messages: list[Peeked] = []
    with closing(Reader(settings, connection, plan.places, plan.ends, FetchSize(settings))) as reader:
        deadline = time.monotonic() + questions.START_SECONDS
        while len(messages) < count and not reader.at_stops:
            if records := reader.take(0.1)[: count - len(messages)]:
                messages += [_examine(record, decoder) for record in records]
                reader.advance(records)
                deadline = time.monotonic() + questions.START_SECONDS
            elif time.monotonic() > deadline:
                raise SourceError(next(iter(reader.errors.values()), connection.failure("no record came in time")))
    return Peek(messages, decoder.unseen_field(list_fields=True))


def _examine(record: Any, decoder: RecordDecoder) -> Peeked:
    batch = decoder.decode([record])
    count = len(batch.source)
    weights = [1.0] * count if batch.weight is None else batch.weight.tolist()
    times = [None] * count if batch.time is None else batch.time.tolist()
    edges = list(map(Edge, batch.source.tolist(), batch.target.tolist(), weights, times))
    reason, hint = (batch.rejects[0].reason, batch.rejects[0].hint) if batch.rejects else ("", "")
    partition = name_of((record.topic(), record.partition()))
    return Peeked(partition, record.offset(), record.value(), edges, batch.ignored, reason, hint)
