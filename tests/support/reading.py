"""Reading a source into plain lists."""

import json

import msgpack

from tests.support.command import eventually

PACKERS = {"msgpack": msgpack.packb, "json": lambda value: json.dumps(value).encode()}


def chain(start, stop):
    """Messages of the edges (i, i + 1), so that an edge's source tells which message it came from."""
    return [msgpack.packb([number, number + 1]) for number in range(start, stop)]


def edges_of(columns):
    weights = [1.0] * len(columns.source) if columns.weight is None else columns.weight.tolist()
    return list(zip(map(str, columns.source.tolist()), map(str, columns.target.tolist()), weights, strict=True))


class Reading:
    """A started source, and all that it has given."""

    def __init__(self, source):
        self.source, self.batches = source, []

    def until(self, condition):
        def step():
            while not condition() and (batch := self.source.poll(0.02)) is not None:
                self.batches.append(batch)
            return condition()

        eventually(step)
        return self

    def to_end(self):
        return self.until(lambda: self.source.finished)

    def to_count(self, edges):
        return self.until(lambda: sum(len(batch.source) for batch in self.batches) >= edges)

    @property
    def edges(self):
        return [edge for batch in self.batches for edge in edges_of(batch)]

    @property
    def numbers(self):
        """Of the messages of `chain`."""
        return [int(source) for source, _, _ in self.edges]

    @property
    def rejects(self):
        return [reject for batch in self.batches for reject in batch.rejects]

    @property
    def positions(self):
        """As they would come back from a store."""
        return json.loads(json.dumps(self.source.positions()))

    @property
    def offsets(self):
        return [position["offset"] for _, position in sorted(self.positions.items())]

    @property
    def trouble(self):
        return self.source.progress().trouble
