"""A transactional producer of random edges, and its own account of what it committed."""

import random
import struct
import threading
import uuid
from collections import Counter

import msgpack
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from tests.support.command import eventually

PARTITIONS = 4
_GROUPS = 12
_PATIENCE = 120


def _id(number):
    return number if number % 3 else f"v{number}"


class Ledger:
    """Its thread commits or aborts one transaction after another, from `start` to `finish`."""

    def __init__(self, address, topic, seed):
        self.pairs, self.vertices, self.bad = Counter(), set(), Counter()
        self.edges = self.aborted = 0
        self._committed = Counter()  # messages, by transaction
        self._topic, self._random = topic, random.Random(seed)
        self._client = {"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self._finishing, self._failure = threading.Event(), None
        self._thread = threading.Thread(target=self._produce, daemon=True)

    def start(self):
        self._thread.start()

    def check(self):
        if self._failure:
            raise RuntimeError("the producer failed, so there is no ledger to compare with") from self._failure

    def await_commit(self):
        before = self.transactions
        eventually(lambda: self.check() or self.transactions > before, _PATIENCE)

    def finish(self):
        self._finishing.set()
        self._thread.join(_PATIENCE)
        self.check()
        if self._thread.is_alive():
            raise RuntimeError("the producer's last transaction never ended")
        if self._read_back() != self._committed:
            raise RuntimeError("a plain consumer sees other transactions than the ledger holds, whatever hcd did")

    @property
    def transactions(self):
        return len(self._committed)

    def _produce(self):
        try:
            producer = Producer({**self._client, "transactional.id": uuid.uuid4().hex, "linger.ms": 2})
            producer.list_topics(self._topic, timeout=_PATIENCE)
            _until_known(producer.init_transactions)
            while not self._finishing.wait(0.05):
                self._transact(producer, self.transactions + self.aborted)
        except Exception as error:
            self._failure = error

    def _transact(self, producer, number):
        draw = self._random
        good = [self._message(number) for _ in range(draw.randint(1, 12))]
        bad = [self._bad_message(number)] if number and draw.random() < 0.2 else []
        payloads = [payload for payload, _ in good] + bad
        partitions = [draw.randrange(PARTITIONS) for _ in payloads]
        committed = draw.random() < 0.85
        producer.begin_transaction()
        try:
            for payload, partition in zip(payloads, partitions, strict=True):
                producer.produce(self._topic, payload, key=str(number), partition=partition)
            if committed:
                _until_known(producer.commit_transaction)
            else:
                producer.flush(_PATIENCE)  # or the abort would drop the messages unsent
        except KafkaException as failure:
            if failure.args[0].fatal():
                raise
            committed = False
        if not committed:
            _until_known(producer.abort_transaction)
            self.aborted += 1
            return
        self._committed[number] = len(payloads)
        self.bad.update(bad)
        for source, target, weight in (edge for _, edges in good for edge in edges):
            self.edges += 1
            self.vertices.update(ends := frozenset((str(source), str(target))))
            if len(ends) == 2:
                self.pairs[ends] += weight

    def _message(self, transaction):
        """A payload in one of the forms, and its edges. Weights are quarters, so sums are exact in any order."""
        draw, size = self._random, 40 + transaction // 100  # groups grow, so that new ids never stop coming

        def edge(name):
            group = draw.randrange(_GROUPS)
            other = group if draw.random() < 0.9 else draw.randrange(_GROUPS)
            ends = (name(end + _GROUPS * draw.randrange(size)) for end in (group, other))
            return (*ends, draw.randint(1, 40) / 4)

        form = draw.choice(("array", "map", "several", "columns"))
        count = 1 if form in ("array", "map") else draw.randint(2, 20)
        edges = [edge(int if form == "columns" else _id) for _ in range(count)]
        if form in ("array", "several"):
            return msgpack.packb(edges[0] if form == "array" else edges), edges
        values = edges[0]
        if form == "columns":
            values = [struct.pack(f"<{count}{kind}", *(row[at] for row in edges)) for at, kind in enumerate("qqd")]
        return msgpack.packb(dict(zip(("source", "target", "weight"), values, strict=True))), edges

    def _bad_message(self, transaction):
        """Each is unlike any other, and some begin with a good edge, which must not count."""
        only_here = f"bad-{transaction}"
        return self._random.choice(
            (
                b"\xc1" + only_here.encode(),
                msgpack.packb([only_here, 1, -1.0]),
                msgpack.packb([[only_here, 1], [1, 2, float("nan")]]),
                msgpack.packb([[only_here, 1], [1, 2]])[:-1],
            )
        )

    def _read_back(self):
        """Messages by transaction, as Kafka itself has them."""
        reading = {"group.id": "ledger", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer({**self._client, **reading, "isolation.level": "read_committed"})
        consumer.assign([TopicPartition(self._topic, partition, 0) for partition in range(PARTITIONS)])
        seen, ended = Counter(), set()
        # The last commit's markers can reach the partitions a moment after the producer hears of it.
        while (message := consumer.poll(2 if len(ended) == PARTITIONS else _PATIENCE)) is not None:
            if not message.error():
                seen[int(message.key())] += 1
            elif message.error().code() == KafkaError._PARTITION_EOF:
                ended.add(message.partition())
        consumer.close()
        return seen


def _until_known(step):
    """After a time-out a transaction's outcome is unknown, and only asking again settles it."""
    for _ in range(_PATIENCE // 5):
        try:
            return step(5)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise
    raise TimeoutError(f"{step.__name__} got no answer")
