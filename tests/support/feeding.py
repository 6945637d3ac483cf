"""A topic, the ledger of what was sent to it, and the daemon that must come to agree with it."""

import random
from collections import Counter

import msgpack

import hcd
from tests.support.command import Running, output, status, stored_pairs


class Stream:
    def __init__(self, kafka, store, partitions=3):
        self.topic, self.store, self.partitions = kafka.topic(partitions), store, partitions
        self.rng, self.ledger, self.edges, self.bad = random.Random(0), Counter(), 0, 0
        self.producer = self.topic.producer()
        self.arguments = ["run", "--brokers", kafka.address, "--topic", self.topic.name, "--store", store]

    def send(self):
        """100 edges and a bad message to each partition."""
        for partition in range(self.partitions):
            edges = [(*self.rng.sample(range(200), 2), self.rng.randint(1, 9)) for _ in range(100)]
            for source, target, weight in edges:
                self.ledger[frozenset((str(source), str(target)))] += weight
            self.topic.send([*map(msgpack.packb, edges), b"\xc1"], partition, self.producer)
            self.edges, self.bad = self.edges + len(edges), self.bad + 1

    def daemon(self, *more, **options):
        return Running(*self.arguments, "--listen", "127.0.0.1:0", "--checkpoint-every", "100ms", *more, **options)

    def send_until_committed(self, daemon):
        self.send()
        daemon.until(lambda: any(event["edges"] == self.edges for event in daemon.events("checkpoint")))

    def finish_and_compare(self, *more, **options):
        output(*self.arguments, "--listen", "off", "--until-end", *more, **options)
        assert stored_pairs(self.store) == self.ledger
        facts, vertices = status(self.store), len(frozenset().union(*self.ledger))
        assert [facts[key] for key in ("edges", "rejected", "vertices")] == [self.edges, self.bad, vertices]
        tree = hcd.load(self.store)
        assert (tree.manifest.facts.edges, len(tree)) == (self.edges, vertices)
