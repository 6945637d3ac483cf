"""An embedded broker, a stream into it, and the real daemon reading it."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from consumers.fields import Fields
from consumers.kafka.embedded import embedded_broker
from consumers.kafka.produce import produce
from consumers.kafka.settings import SOURCE_MEMORY_BYTES, TopicSettings
from consumers.kafka.source import KafkaSource
from consumers.source import EdgeBatch
from hcd.daemon.clock import Stop
from hcd.daemon.roles import Feed, run_roles
from hcd.daemon.vitals import Vitals
from hcd.demo.shop import OPENING_BATCHES, purchases
from hcd.errors import InputError
from hcd.query.text import community_lines
from hcd.settings import ROLES, Pipeline, ServerSettings
from hcd.store.layout import Store
from hcd.store.published import PublishedTree, read_tree

_TOPIC, _PARTITIONS = "edges", 16
_BATCH = 1000
# The embedded broker keeps only 5 MiB a partition, so the stream stays this close to the daemon.
_MOST_UNREAD = 20_000
_SHOWN_COMMUNITIES = 12


class Demo:
    """Streams `edges`, or an endless shop. With `until_end`, stops once the first clusters are shown."""

    def __init__(self, edges: Iterator[EdgeBatch] | None, vitals: Vitals, stop: Stop, *, until_end: bool) -> None:
        self._edges, self._vitals, self._stop, self._until_end = edges, vitals, stop, until_end
        self._sent = 0

    def run(self, pipeline: Pipeline, server: ServerSettings | None) -> None:
        with embedded_broker() as broker, ThreadPoolExecutor(1, "demo") as thread:
            broker.create_topic(_TOPIC, _PARTITIONS)
            topic = TopicSettings(broker.address, (_TOPIC,))
            narrator = thread.submit(self._narrate, topic, Store(pipeline.store))
            narrator.add_done_callback(self._after_narration)
            try:
                feed = Feed(partial(KafkaSource, topic, Fields()), SOURCE_MEMORY_BYTES)
                run_roles(pipeline, ROLES, feed, server, self._vitals, self._stop)
            finally:
                self._stop.request()
            narrator.result()

    def _after_narration(self, narrator: Future[None]) -> None:
        if self._until_end or narrator.exception():
            self._stop.request()

    def _narrate(self, topic: TopicSettings, store: Store) -> None:
        shop = purchases(_BATCH)
        produce(self._paced(self._edges or itertools.islice(shop, OPENING_BATCHES), 0), topic, 50)
        if not (self._sent or self._stop):
            raise InputError("the file holds no edges")
        while not self._stop:
            newest = store.trees.newest()
            if newest and newest.facts.edges == self._sent:
                print(_summary(read_tree(store, newest)), flush=True)
                break
            time.sleep(0.1)
        if self._vitals.address and not self._stop:
            print(f"\nViewer  {self._vitals.address}", flush=True)
        if not (self._until_end or self._stop):
            coming = "" if self._edges else "Soon    a ring of gift cards, then an aisle of telescopes\n"
            print(f"{coming}Try     hcd status --store {store.url}\nCtrl-C stops the demo.", flush=True)
            if not self._edges:
                produce(self._paced(shop, 0.5), topic)

    def _paced(self, batches: Iterator[EdgeBatch], pause: float) -> Iterator[EdgeBatch]:
        for batch in batches:
            for first in range(0, len(batch.source), _BATCH):
                while not self._stop and self._sent - (self._vitals.counts or {}).get("edges", 0) > _MOST_UNREAD:
                    time.sleep(0.005)
                if self._stop:
                    return
                rows = slice(first, first + _BATCH)
                source, weight = batch.source[rows], None if batch.weight is None else batch.weight[rows]
                self._sent += len(source)
                yield EdgeBatch(source, batch.target[rows], weight, None, len(source))
                time.sleep(pause)


def _summary(tree: PublishedTree) -> str:
    count = tree.manifest.facts.communities
    lines = [f"{tree.manifest.facts.edges:,} edges, {len(tree):,} vertices, {count:,} communities. The largest:\n"]
    return "\n".join([*lines, *community_lines(tree.list_communities(limit=_SHOWN_COMMUNITIES).communities)])
