"""Quix Streams counting each vertex's edges in its state store. Run by kafka.py, in an environment of its own.

Prints messages a second, from the first tenth of the count on.
"""

import sys
import time

import msgpack
from quixstreams import Application

brokers, topic, count, folder = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]
app = Application(
    brokers,
    consumer_group=f"quix-{topic}",
    auto_offset_reset="earliest",
    state_dir=folder,
    loglevel="WARNING",
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
)
seen, began = 0, 0.0


def count_edge(payload, state):
    global seen, began
    vertex = str(msgpack.unpackb(payload)[0])
    state.set(vertex, state.get(vertex, 0) + 1)
    seen += 1
    if seen == count // 10:
        began = time.perf_counter()
    elif seen == count:
        print((count - count // 10) / (time.perf_counter() - began), flush=True)
        app.stop()


app.dataframe(app.topic(topic, value_deserializer="bytes")).update(count_edge, stateful=True)
app.run()
