"""Publish the demo's generated purchases for ever, at a gentle pace: shop.py BROKERS TOPIC"""

import sys
import time
from collections.abc import Iterator

from consumers.kafka.produce import produce
from consumers.kafka.settings import TopicSettings
from consumers.source import EdgeBatch
from hcd.demo.shop import purchases

EDGES_A_SECOND = 1000


def paced() -> Iterator[EdgeBatch]:
    for batch in purchases(EDGES_A_SECOND, seed=time.time_ns()):
        yield batch
        time.sleep(1)


if __name__ == "__main__":
    brokers, topic = sys.argv[1:]
    produce(paced(), TopicSettings(brokers, (topic,)), edges_per_message=100)
