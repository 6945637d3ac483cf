"""What only Apache Kafka can show."""

import os
import subprocess
import sys
import time
from datetime import UTC, datetime

import numpy as np
import pytest
from confluent_kafka.admin import NewPartitions
from structlog.testing import capture_logs

from consumers.kafka import watcher
from consumers.kafka.produce import produce
from consumers.kafka.settings import SOURCE_MEMORY_BYTES
from consumers.source import EdgeBatch, SourceError
from tests.support.command import eventually
from tests.support.kafka import Topic, wait_for
from tests.support.reading import chain


def transactional(topic):
    producer = topic.producer(**{"transactional.id": topic.name})
    producer.init_transactions(60)
    return producer


def transaction(topic, producer, payloads, ending):
    producer.begin_transaction()
    topic.send(payloads, producer=producer)
    if ending:
        getattr(producer, f"{ending}_transaction")(60)


def recreate(topic, payloads):
    wait_for(topic.kafka.admin.delete_topics([topic.name]))
    topic.kafka.create_topic(topic.name)
    topic.send(payloads)


def test_aborted_records_are_skipped_and_a_last_marker_leaves_no_lag(kafka, read):
    topic = kafka.topic()
    producer, live = transactional(topic), read(topic, until_end=False, group="g")
    transaction(topic, producer, chain(0, 3), "commit")
    transaction(topic, producer, chain(3, 6), "abort")
    transaction(topic, producer, chain(6, 9), "commit")
    live.until(lambda: live.offsets == [12])
    batches = len(live.batches)
    transaction(topic, producer, chain(9, 12), "abort")
    live.until(lambda: live.offsets == [16])
    assert len(live.batches) == batches
    for reading in (live, read(topic, group="g").to_end()):
        assert reading.numbers == [0, 1, 2, 6, 7, 8]
        assert reading.positions == live.positions
        assert reading.source.progress().lag == {(topic.name, 0): 0}


def test_an_open_transaction_is_the_end_and_shows_as_lag_and_then_as_trouble(kafka, read, monkeypatch):
    topic = kafka.topic()
    topic.send(chain(0, 2))
    transaction(topic, producer := transactional(topic), chain(2, 4), None)
    topic.send(chain(4, 6))
    first = read(topic).to_end()
    assert (first.numbers, first.offsets) == ([0, 1], [2])
    first.source.close()
    live = read(topic, first.positions, until_end=False)
    assert (live.source.progress().lag, live.trouble) == ({(topic.name, 0): 4}, None)
    with capture_logs() as logs:
        monkeypatch.setattr(watcher, "LONG_TRANSACTION_SECONDS", 0.3)
        assert f"{topic.name}/0 cannot be read past offset 2" in live.until(lambda: live.trouble).trouble
    assert [line["behind"] for line in logs if "open transaction" in line["event"]] == [4]
    producer.commit_transaction(60)
    assert live.to_count(4).until(lambda: not live.trouble).numbers == [2, 3, 4, 5]


def test_a_leader_epoch_that_the_brokers_never_had_is_a_gap(kafka, read):
    topic = kafka.topic()
    topic.send(chain(0, 3))
    restored = {name: at | {"leader_epoch": 7} for name, at in read(topic).to_end().positions.items()}
    topic.send(chain(3, 6))
    with pytest.raises(SourceError, match=f"{topic.name}/0: .* leader epoch 7.*from offset 3, give --accept-gap"):
        read(topic, restored).to_end()
    accepted = read(topic, restored, accept_gap=True).to_end()
    assert (accepted.numbers, accepted.positions[f"{topic.name}/0"]["gaps"]) == ([3, 4, 5], [{"from": 3, "to": 3}])


def test_a_huge_message_that_compresses_well_is_rejected(kafka, read):
    topic = kafka.topic()
    producer = topic.producer(**{"compression.type": "zstd", "message.max.bytes": 2**27})
    topic.send([*chain(0, 1000), bytes(90 * 2**20), *chain(1000, 1001)], producer=producer)
    reading = read(topic).to_end()
    assert reading.numbers == list(range(1001))
    assert [(reject.offset, reject.reason[:28]) for reject in reading.rejects] == [
        (1000, "the message has 94,371,840 b")
    ]
    assert reading.source.read_again({}, reading.rejects).rejects


READ_AND_PRINT_GROWTH = """
import re, sys
from consumers.fields import Fields
from consumers.kafka.settings import TopicSettings
from consumers.kafka.source import KafkaSource

def peak():
    return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024

source = KafkaSource(TopicSettings(sys.argv[1], (sys.argv[2],)), Fields(), until_end=True)
source.start({})
before, edges = peak(), 0
while not source.finished:
    edges += len(batch.source) if (batch := source.poll(0.1)) else 0
source.close()
print(edges, peak() - before)
"""


def test_a_backlog_that_compresses_well_is_read_within_the_memory_allowed(kafka):
    topic, count = kafka.topic(), 6000
    producer = topic.producer(**{"compression.type": "zstd", "linger.ms": 50})
    topic.send([b'{"source": 1, "target": 2, "note": "%b"}' % (b"the same text " * 7000)] * count, producer=producer)
    command = [sys.executable, "-c", READ_AND_PRINT_GROWTH, kafka.address, topic.name]
    edges, growth = map(int, subprocess.run(command, capture_output=True, check=True).stdout.split()[-2:])
    assert edges == count
    assert growth < SOURCE_MEMORY_BYTES


def test_a_recreated_topic_is_refused_at_start_before_a_commit_and_while_idle(kafka, read, monkeypatch):
    topic = kafka.topic()
    topic.send(chain(0, 5))
    monkeypatch.setattr(watcher, "INTERVAL_SECONDS", 3600)
    busy = read(topic, until_end=False).to_count(5)
    monkeypatch.setattr(watcher, "INTERVAL_SECONDS", 0.1)
    idle = read(topic, until_end=False, accept_gap=True).to_count(5)
    recreate(topic, chain(100, 120))
    for attempt in (
        lambda: read(topic, busy.positions, accept_gap=True),
        busy.source.confirm,
        lambda: idle.until(lambda: False),
    ):
        with pytest.raises(SourceError, match=f"topic {topic.name} was deleted and created again"):
            attempt()


def test_another_cluster_is_refused(kafka, mock_kafka, read):
    topic = kafka.topic()
    mock_kafka.create_topic(topic.name)
    with pytest.raises(SourceError, match="was read from Kafka cluster mockCluster"):
        read(topic, read(Topic(mock_kafka, topic.name)).positions)


def test_added_partitions_are_read_from_their_start_by_the_worker_they_fall_to(kafka, read):
    topic = kafka.topic()
    topic.send(chain(0, 2))
    whole, odd = (read(topic, until_end=False, share=share) for share in [(0, 1), (1, 2)])
    stopped = whole.to_count(2).positions
    wait_for(kafka.admin.create_partitions([NewPartitions(topic.name, 3)]))
    kafka.wait_for_leaders(topic.name, 3)
    for partition in range(3):
        topic.send(chain(10 + partition, 11 + partition), partition)
    assert sorted(whole.to_count(5).numbers) == [0, 1, 10, 11, 12]
    assert (odd.to_count(1).numbers, list(odd.positions)) == ([11], [f"{topic.name}/1"])
    assert sorted(read(topic, stopped, start="end").to_end().numbers) == [10, 11, 12]


def test_a_compacted_topic_is_refused_unless_allowed_and_its_holes_are_no_gaps(kafka, read):
    topic = kafka.topic(cleanup_policy="compact,delete", segment_ms="1", min_cleanable_dirty_ratio="0")
    now = int(time.time() * 1000)
    topic.send(chain(0, 1), key=b"first", timestamp=now - 3000)
    topic.send(chain(1, 5), key=b"repeated", timestamp=now - 2000)
    topic.send(chain(5, 6), key=b"last", timestamp=now - 1000)
    with pytest.raises(SourceError, match=f"topic {topic.name} is compacted.*--allow-compacted"):
        read(topic)
    eventually(lambda: read(topic, allow_compacted=True).to_end().numbers == [0, 4, 5])
    inside_the_hole = read(topic, allow_compacted=True, start="2").to_end()
    assert inside_the_hole.numbers == [4, 5]
    assert "gaps" not in inside_the_hole.positions[f"{topic.name}/0"]


def test_start_at_a_time(kafka, read):
    topic, now = kafka.topic(2), int(time.time())
    for number in range(3):
        topic.send(chain(number, number + 1), timestamp=(now - 30 + 10 * number) * 1000)
    topic.send(chain(9, 10), partition=1, timestamp=(now - 30) * 1000)
    reading = read(topic, start=datetime.fromtimestamp(now - 20, UTC).isoformat()).to_end()
    assert (reading.numbers, reading.offsets) == ([1, 2], [3, 1])


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_a_damaged_record_stops_reading_and_is_never_stepped_over(kafka, read, compression):
    topic = kafka.topic()
    producer = topic.producer(**{"compression.type": compression})
    topic.send(chain(0, 5), producer=producer)
    topic.send(chain(5, 500), producer=producer)
    last_id_byte = kafka.segment(topic.name).stat().st_size - 2
    topic.send(chain(500, 505), producer=producer)
    with kafka.segment(topic.name).open("r+b") as segment:
        segment.seek(last_id_byte)
        segment.write(b"\x55")
    reading = read(topic, accept_gap=True)
    with pytest.raises(SourceError, match=f"{topic.name}/0 is damaged.*CRC"):
        reading.to_end()
    assert reading.numbers == list(range(reading.offsets[0]))
    assert 5 <= reading.offsets[0] < 500


def test_a_broker_restart_is_trouble_and_a_log_truncated_meanwhile_is_noticed(kafka, read, impatient):
    whole, cut = kafka.topic(), kafka.topic()
    whole.send(chain(0, 5))
    cut.send(chain(0, 5))
    size_at_five = kafka.segment(cut.name).stat().st_size
    cut.send(chain(5, 10))
    survivor, witness = read(whole, until_end=False).to_count(5), read(cut, until_end=False).to_count(10)
    kafka.broker.stop()
    try:
        # While the broker shuts down, the first trouble may be a partition with no leader.
        survivor.until(lambda: f"cannot reach Kafka at {kafka.address}" in (survivor.trouble or ""))
        assert survivor.source.progress().seconds_since_contact >= 0.5
        survivor.source.confirm()  # a last checkpoint needs no broker
        os.truncate(kafka.segment(cut.name), size_at_five)
    finally:
        kafka.broker.start()
    kafka.wait_for_leaders(cut.name, 1)
    whole.send(chain(5, 10))
    cut.send(chain(100, 110))  # so that offset 10 exists again, and only the leader's epoch tells
    survivor.to_count(10).until(lambda: not survivor.trouble)
    assert survivor.numbers == list(range(10))
    assert read(whole, survivor.positions).to_end().numbers == []

    for reading in (witness, read(cut, witness.positions)):
        with pytest.raises(SourceError, match="truncated to offset 5, after it had been read up to 10"):
            reading.to_count(11)
    accepted = read(cut, witness.positions, accept_gap=True).to_end()
    assert accepted.numbers == list(range(100, 110))
    assert accepted.positions[f"{cut.name}/0"]["gaps"] == [{"from": 10, "to": 5}]


def test_producing_creates_a_topic_and_names_a_message_too_large(kafka, read):
    topic = Topic(kafka, "made-by-producing")
    batch = EdgeBatch(np.arange(100_000), np.arange(100_000), None, None, 0)
    with pytest.raises(SourceError, match="Lower --edges-per-message"):
        produce([batch], topic.settings(), edges_per_message=100_000)
    assert produce([batch], topic.settings(), edges_per_message=10_000) == 100_000
    assert sorted(read(topic).to_end().numbers) == list(range(100_000))


def test_a_message_past_the_limit_is_rejected_and_large_ones_come_in_small_batches(kafka, read):
    topic = kafka.topic(max_message_bytes=str(2**25))
    half_a_mebibyte = b"[1, 2]".ljust(2**19)
    payloads = [half_a_mebibyte] * 10 + [b"[3, 4]".ljust(2**23 + 1), b"[5, 6]".ljust(2**23)]
    topic.send(payloads, producer=topic.producer(**{"message.max.bytes": 2**25}))
    reading = read(topic, format="json").to_end()
    assert reading.numbers == [1] * 10 + [5]
    assert max(batch.records for batch in reading.batches) <= 4
    (reject,) = reading.rejects
    assert (reject.reason, len(reject.payload)) == (
        "the message has 8,388,609 bytes, and the limit is 8,388,608",
        2**20,
    )
