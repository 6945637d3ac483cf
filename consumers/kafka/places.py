"""Where each partition is to be read from, and every reason to refuse: stored positions against the topics."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from consumers.kafka.cluster import Cluster, Layout, Partition
from consumers.kafka.settings import TopicSettings
from consumers.source import Positions, SourceError

_MOST_GAPS = 100  # of a partition; older ones are merged into the first


class Place(NamedTuple):
    offset: int  # the next to read
    epoch: int | None = None  # of the leader that wrote the record before it, by which a truncated log is noticed
    gaps: tuple[tuple[int, int], ...] = ()  # accepted jumps, from one offset to another

    def jump(self, offset: int) -> "Place":
        gaps = (*self.gaps, (self.offset, offset))
        if len(gaps) > _MOST_GAPS:
            gaps = ((gaps[0][0], gaps[1][1]), *gaps[2:])
        return Place(offset, None, gaps)


class Plan(NamedTuple):
    layout: Layout
    places: dict[Partition, Place]
    ends: dict[Partition, int]
    written: dict[Partition, int]  # beyond the end only while a transaction is open


def name_of(partition: Partition) -> str:
    return f"{partition[0]}/{partition[1]}"


def partitions_in(positions: Positions) -> dict[Partition, Mapping[str, Any]]:
    """The positions that are of partitions. A topic may be called "file", but no hash is so short."""
    found = {}
    for key, position in positions.items():
        topic, _, number = key.rpartition("/")
        if number.isdecimal() and len(number) <= 10:
            found[topic, int(number)] = position
    return found


def to_position(partition: Partition, place: Place, layout: Layout) -> dict[str, Any]:
    position = {
        "offset": place.offset,
        "leader_epoch": place.epoch,
        "topic_id": layout.topic_ids[partition[0]],
        "cluster_id": layout.cluster_id,
    }
    return {**position, "gaps": [{"from": a, "to": b} for a, b in place.gaps]} if place.gaps else position


def _to_place(position: Mapping[str, Any]) -> Place:
    gaps = tuple((gap["from"], gap["to"]) for gap in position.get("gaps", ()))
    return Place(position["offset"], position.get("leader_epoch"), gaps)


def require_same(topic: str, cluster_id: str | None, topic_id: str | None, now: Layout) -> None:
    """Offsets mean nothing in another cluster, or in a new topic of the same name."""
    if cluster_id and now.cluster_id and cluster_id != now.cluster_id:
        raise SourceError(
            f"topic {topic} was read from Kafka cluster {cluster_id}, but this is cluster {now.cluster_id}. "
            "Check --brokers, or use a new --store"
        )
    if topic_id and now.topic_ids[topic] and topic_id != now.topic_ids[topic]:
        raise SourceError(
            f"topic {topic} was deleted and created again (its id was {topic_id} and is {now.topic_ids[topic]}), "
            "so the stored offsets do not apply to it. Use a new --store"
        )


def over_gap(partition: Partition, place: Place, offset: int, settings: TopicSettings) -> Place:
    """The place at `offset`, where the log goes on, if the user has allowed the jump."""
    if settings.accept_gap:
        return place.jump(offset)
    if offset > place.offset:
        loss = f"offsets {place.offset} to {offset - 1} were removed from Kafka before they were read"
    elif offset == place.offset:
        loss = (
            f"the brokers do not know leader epoch {place.epoch}, under which it was read up to offset {offset}. "
            "The log was restored or replaced, and may hold other records than were read"
        )
    else:
        loss = f"the log was truncated to offset {offset}, after it had been read up to {place.offset}"
    raise SourceError(f"{name_of(partition)}: {loss}. To go on from offset {offset}, give --accept-gap")


def parse_start(start: str) -> str | int | dict[int, int] | datetime:
    if start in ("beginning", "end"):
        return start
    if re.fullmatch(r"\d{1,18}", start):
        return int(start)
    if re.fullmatch(r"\d{1,9}=\d{1,18}(,\d{1,9}=\d{1,18})*", start):
        return {int(number): int(offset) for number, offset in re.findall(r"(\d+)=(\d+)", start)}
    try:
        moment = datetime.fromisoformat(start)
    except ValueError:
        forms = "beginning, end, an offset, offsets by partition (0=120,1=88) or a time (2026-03-01T08:00Z)"
        raise SourceError(f"--start {start} is none of: {forms}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def make_plan(cluster: Cluster, settings: TopicSettings, positions: Positions) -> Plan:
    """Raises SourceError if reading on from `positions` would be wrong."""
    stored = partitions_in(positions)
    known_topics = {topic for topic, _ in stored}
    if left_out := sorted(known_topics - set(settings.topics)):
        raise SourceError(
            f"the store holds edges of topic {', '.join(left_out)}, which is not among those given "
            f"({', '.join(settings.topics)}). Add it with --topic, or use a new --store"
        )
    layout = cluster.patiently(cluster.layout)
    for (topic, number), position in stored.items():
        require_same(topic, position.get("cluster_id"), position.get("topic_id"), layout)
        if number >= layout.partition_counts[topic]:
            raise SourceError(f"the store has read {topic}/{number}, which no longer exists. Use a new --store")
    if not settings.allow_compacted and (compacted := cluster.compacted_topics()):
        raise SourceError(
            f"topic {compacted[0]} is compacted, so Kafka may remove edges before they are read. "
            "To read it all the same, give --allow-compacted"
        )
    beginnings = cluster.patiently(partial(cluster.beginnings, layout.partitions))
    written = cluster.patiently(partial(cluster.written, layout.partitions))
    ends = cluster.patiently(partial(cluster.ends, layout.partitions))
    new = [partition for partition in layout.partitions if partition[0] not in known_topics]
    places = _first_places(cluster, settings, layout, {p: range(beginnings[p], ends[p] + 1) for p in new})
    for partition in layout.partitions:
        if partition in places:
            continue
        place = _to_place(stored[partition]) if partition in stored else Place(0)  # added since the last checkpoint
        if place.offset < beginnings[partition]:
            place = over_gap(partition, place, beginnings[partition], settings)
        elif place.offset > ends[partition] and not (settings.accept_gap and place.epoch is not None):
            place = over_gap(partition, place, ends[partition], settings)  # given an epoch, the leader knows better
        places[partition] = place
    return Plan(layout, places, ends, written)


def _first_places(
    cluster: Cluster, settings: TopicSettings, layout: Layout, spans: Mapping[Partition, range]
) -> dict[Partition, Place]:
    """What --start means for partitions whose readable offsets are `spans`."""
    start = parse_start(settings.start)
    if isinstance(start, dict) and max(start) >= max(layout.partition_counts.values()):
        raise SourceError(f"--start {settings.start}: there is no partition {max(start)}")
    if isinstance(start, datetime):
        found = cluster.patiently(partial(cluster.offsets_at, spans, max(0, round(start.timestamp() * 1000))))
    places = {}
    for partition, span in spans.items():
        if isinstance(start, datetime):
            offset = found[partition] if found[partition] in span else span[-1]
        elif isinstance(start, str):
            offset = span[0] if start == "beginning" else span[-1]
        else:
            offset = start.get(partition[1], span[0]) if isinstance(start, dict) else start
        if offset not in span:
            raise SourceError(f"--start {settings.start}: {name_of(partition)} runs from {span[0]} to {span[-1]}")
        places[partition] = Place(offset)
    return places
