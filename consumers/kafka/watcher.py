"""A thread that keeps asking about the topics, because brokers that are down look just like an idle topic."""

import threading
import time

from consumers.kafka import cluster as questions
from consumers.kafka.cluster import Cluster, Layout, Unanswered
from consumers.kafka.places import Plan, require_same
from consumers.source import SourceError

INTERVAL_SECONDS = 2.0


class Watcher:
    """Its attributes are replaced whole, so any thread may read them."""

    def __init__(self, cluster: Cluster, plan: Plan) -> None:
        self.layout, self.ends = plan.layout, plan.ends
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
                self.ends = self._cluster.ends(self.look().partitions, questions.LATER_SECONDS)
                self.trouble = None
            except Unanswered as error:
                self.trouble = str(error)
            except SourceError as error:
                self.verdict, self.trouble = error, str(error)
                return

    def stop(self) -> None:
        self._cluster.closing.set()
        self._thread.join()
