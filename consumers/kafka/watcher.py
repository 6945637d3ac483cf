"""A thread that keeps asking about the topics, because brokers that are down look just like an idle topic."""

import threading
import time

import structlog

from consumers.kafka import cluster as questions
from consumers.kafka.cluster import Cluster, Layout, Partition, Unanswered
from consumers.kafka.places import Plan, name_of, require_same
from consumers.source import SourceError

INTERVAL_SECONDS = 2.0
LONG_TRANSACTION_SECONDS = 60.0  # a producer's default transaction.timeout.ms

log = structlog.get_logger()


class Watcher:
    """Its attributes are replaced whole, so any thread may read them."""

    def __init__(self, cluster: Cluster, plan: Plan) -> None:
        self.layout, self.ends, self.written = plan.layout, plan.ends, plan.written
        self.held_up: str | None = None  # by a transaction that has been open for long
        self._open_since: dict[tuple[Partition, int], float] = {}
        self.last_contact = time.monotonic()
        self.trouble: str | None = None
        self.verdict: SourceError | None = None  # why reading must stop
        self._cluster, self._first = cluster, plan.layout
        self._thread = threading.Thread(target=self._watch, name="kafka-watcher", daemon=True)
        self._thread.start()

    def look(self) -> Layout:
        """Raises Unanswered, or SourceError if these are no longer the topics that reading began on."""
        layout = self._cluster.layout(questions.LATER_SECONDS)
        for topic, topic_id in self._first.topic_ids.items():
            require_same(topic, self._first.cluster_id, topic_id, layout)
        self.layout, self.last_contact = layout, time.monotonic()
        return layout

    def _watch(self) -> None:
        while not self._cluster.closing.wait(INTERVAL_SECONDS):
            try:
                self._find_ends(self.look().partitions)
                self.trouble = None
            except Unanswered as error:
                self.trouble = str(error)
            except SourceError as error:
                self.verdict, self.trouble = error, str(error)
                return

    def _find_ends(self, partitions: list[Partition]) -> None:
        # In this order, so that records that come in between are not taken for an open transaction's.
        written = self._cluster.written(partitions, questions.LATER_SECONDS)
        ends, now = self._cluster.ends(partitions, questions.LATER_SECONDS), time.monotonic()
        self.ends, self.written = ends, written
        self._open_since = {(p, at): self._open_since.get((p, at), now) for p, at in ends.items() if at < written[p]}
        long = [place for place, since in self._open_since.items() if now - since >= LONG_TRANSACTION_SECONDS]
        held_up = None
        if long:
            partition, offset = long[0]
            held_up = (
                f"{name_of(partition)} cannot be read past offset {offset}, where a transaction has been open for over "
                f"{LONG_TRANSACTION_SECONDS:.0f} s. Its producer must end it, or kafka-transactions.sh abort it"
            )
            if held_up != self.held_up:
                log.warning("waiting for an open transaction", reason=held_up, behind=written[partition] - offset)
        self.held_up = held_up

    def stop(self) -> None:
        self._cluster.closing.set()
        self._thread.join()
