"""JSON Lines: an object or an array to each line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from consumers.edges import Columns, to_ids, to_seconds
from consumers.fields import Fields
from consumers.files.blocks import Block
from consumers.files.columns import Choice, choose, ignores_weights, matches
from consumers.files.limits import BATCH_ROWS
from consumers.files.parsed import FileFault, Parsed, shown
from consumers.files.weights import WeightText, refuse_times

_LINE = re.compile(rb"(?:\xef\xbb\xbf)?[ \t]*+(?:(?:#|%|//)[^\r\n]*|([^\r\n]*))[\r\n]+")
_ONE_TO_A_LINE = "JSON Lines has one edge to a line, which `jq -c '.[]'` makes from an array"
_SAMPLE_LINES = 1000


def _lines(block: Block) -> Iterator[re.Match[bytes]]:
    return (line for line in _LINE.finditer(block.data) if line[1])


def is_json(sample: Block) -> bool:
    first = next(_lines(sample), None)
    return first is not None and re.match(rb'\{\s*("|\}|$)|\[\s*([\[{"]|-?[0-9]+\s*,|$)', first[1]) is not None


def _decode(line: bytes) -> Any:
    try:
        return msgspec.json.decode(line)
    except RecursionError:
        raise FileFault("the record is nested too deeply") from None
    except ValueError as error:
        raise FileFault(f"the line is not JSON ({error})") from None


class JsonLines:
    """Reads one file, whose first lines are `sample`."""

    body = 0

    def __init__(self, sample: Block, fields: Fields) -> None:
        self.fields = fields
        named = (fields.source, fields.target, fields.weight, fields.time)
        self._dotted = [name for name in named if name and "." in name]
        self._choice = lru_cache(maxsize=64)(self._choose)
        self._weights = WeightText()
        self._check(sample)

    def _check(self, sample: Block) -> None:
        """Refuse a file, or an option, that fits none of the first lines."""
        records: list[Any] = []
        faults = []
        for line in islice(_lines(sample), _SAMPLE_LINES):
            if line[1].strip() in (b"[", b"{"):
                raise FileFault(f"this is one JSON document; {_ONE_TO_A_LINE}", sample.line_at(line.start()))
            try:
                self._values(record := _decode(line[1]))
                records.append(record)
            except FileFault as fault:
                faults.append(FileFault(str(fault), sample.line_at(line.start())))
        if not records:
            raise faults[0]
        first_line = sample.line_at(next(_lines(sample)).start())
        if isinstance(records[0], list):
            if all(matches([str(value) for value in records[0]], end, Fields()) for end in ("source", "target")):
                raise FileFault("JSON Lines has no header; remove this line", first_line)
            if self.fields.weight is None and self._choice(None).weight is not None:
                refuse_times([str(row[2]) for row in records if isinstance(row, list) and len(row) > 2], first_line)
        elif self.fields.weight is not None and not ignores_weights(self.fields):
            keys = list(dict.fromkeys(key for record in records if isinstance(record, dict) for key in record))
            if not matches(keys, "weight", self.fields):
                raise FileFault(f"--weight names {shown(self.fields.weight)}, but the fields are {shown(keys)}")

    def _choose(self, keys: tuple[str, ...] | None) -> Choice:
        if keys is None:
            return choose([], self.fields, by_position=True)
        fields = self.fields
        if not ignores_weights(fields) and not matches(keys, "weight", fields):
            fields = replace(fields, weight="none")  # this record has none, so it weighs 1
        return choose(keys, fields)

    def _values(self, record: Any) -> tuple[Any, Any, Any, Any]:
        """A record's source, target, weight and time."""
        if type(record) is dict:
            for name in self._dotted:
                _lift(record, name)
            choice, values = self._choice(tuple(record)), list(record.values())
        elif type(record) is list:
            choice, values = self._choice(None), record
        else:
            raise FileFault("the line is neither an object nor an array")
        source, target, weight, time = (None if at is None or at >= len(values) else values[at] for at in choice)
        if type(source) not in (int, str) or type(target) not in (int, str):
            if type(record) is list and isinstance(source, dict | list):
                raise FileFault(f"the line holds several edges; {_ONE_TO_A_LINE}")
            end, value = ("target", target) if type(source) in (int, str) else ("source", source)
            raise FileFault(
                f"the {end} id is {'missing' if value is None else f'{shown(value)}, not an integer or text'}"
            )
        if weight is not None and type(weight) not in (int, float, str):
            raise FileFault(f"the weight {shown(weight)} is not a number")
        return source, target, weight, time if type(time) in (int, float, str) else None

    def parse(self, blocks: Iterable[Block]) -> Iterator[Parsed]:
        for block in blocks:
            lines = _lines(block)
            while (parsed := self._parse_lines(block, islice(lines, BATCH_ROWS))) is not None:
                yield parsed

    def _parse_lines(self, block: Block, lines: Iterable[re.Match[bytes]]) -> Parsed | None:
        starts: list[int] = []
        edges, bad = [], {}
        for line in lines:
            try:
                edges.append(self._values(_decode(line[1])))
            except FileFault as fault:
                bad[len(starts)] = str(fault)
                edges.append((0, 0, None, 0))
            starts.append(line.start())
        if not edges:
            return None
        sources, targets, weights, times = map(list, zip(*edges, strict=True))
        weight, unreadable = self._weight(weights)
        columns = Columns(to_ids(sources), to_ids(targets), weight, to_seconds(times) if self.fields.timed else None)
        return Parsed(columns, unreadable | bad, lambda index: block.locate(starts[index]))

    def _weight(self, values: list[Any]) -> tuple[np.ndarray | None, dict[int, str]]:
        if values.count(None) == len(values):
            return None, {}
        weight = np.array([value if type(value) is float else 1.0 for value in values])
        written = [index for index, value in enumerate(values) if type(value) in (int, str)]
        weight[written], bad = self._weights.read(pa.array([str(values[index]) for index in written], pa.string()))
        return weight, {written[index]: reason for index, reason in bad.items()}

    def check_total(self, rows: int) -> None:
        """JSON Lines does not say how many records it has."""


def _lift(record: dict[str, Any], name: str) -> None:
    """Put the value at a dotted name among the record's own keys."""
    value: Any = record
    for key in name.split("."):
        if type(value) is not dict or key not in value:
            return
        value = value[key]
    record.setdefault(name, value)
