"""JSON Lines: an object or an array to each line."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from operator import itemgetter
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

_ONE_TO_A_LINE = "JSON Lines has one edge to a line, which `jq -c '.[]'` makes from an array"
_SAMPLE_LINES = 1000
_ID_TYPES = frozenset({int, str})  # exactly: a bool is neither
_SCALAR_TYPES = _ID_TYPES | {float}


def _lines(block: Block) -> Iterator[tuple[int, bytes]]:
    """The offset and the text of each line that is neither empty nor a comment."""
    start = 0
    for line in block.data.splitlines(keepends=True):
        text = line.removeprefix(BOM_UTF8).strip()
        if text and not text.startswith((b"#", b"%", b"//")):
            yield start, text
        start += len(line)


def is_json(sample: Block) -> bool:
    first = [line for _, line in islice(_lines(sample), 5)]
    opens = bool(first) and re.match(rb'\{\s*("|\}|$)|\[\s*([\[{"]|-?[0-9]+\s*,|$)', first[0]) is not None
    return opens or any(re.match(rb'\{\s*"[^"]+"\s*:', line) for line in first)


def _decode(line: bytes) -> Any:
    try:
        return msgspec.json.decode(line)
    except RecursionError:
        raise FileFault("the record is nested too deeply") from None
    except ValueError as error:
        cause = "(it holds NaN or Infinity)" if re.search(rb"[:,\[] *-?(NaN|Infinity)", line) else f"({error})"
        raise FileFault(f"the line is not JSON {cause}") from None


class JsonLines:
    """Reads one file, whose first lines are `sample`."""

    body = 0

    def __init__(self, sample: Block, fields: Fields) -> None:
        self.fields = fields
        named = (fields.source, fields.target, fields.weight, fields.time)
        self._dotted = [name for name in named if name and "." in name]
        self._picker = lru_cache(maxsize=16)(self._make_picker)
        self._weights = WeightText()
        self._check(sample)

    def _check(self, sample: Block) -> None:
        """Refuse a file, or an option, that fits none of the first lines."""
        records: list[Any] = []
        faults = []
        for start, line in islice(_lines(sample), _SAMPLE_LINES):
            if line in (b"[", b"{"):
                raise FileFault(f"this is one JSON document; {_ONE_TO_A_LINE}", sample.line_at(start))
            try:
                self._values(record := _decode(line))
                records.append(record)
            except FileFault as fault:
                faults.append(FileFault(str(fault), sample.line_at(start)))
        if not records:
            raise faults[0]
        first_line = sample.line_at(next(_lines(sample))[0])
        if isinstance(records[0], list):
            if all(matches([str(value) for value in records[0]], end, Fields()) for end in ("source", "target")):
                raise FileFault("JSON Lines has no header; remove this line", first_line)
            if self.fields.weight is None and self._choose(3).weight is not None:
                refuse_times([str(row[2]) for row in records if isinstance(row, list) and len(row) > 2], first_line)
        elif self.fields.weight is not None and not ignores_weights(self.fields):
            keys = list(dict.fromkeys(key for record in records if isinstance(record, dict) for key in record))
            if not matches(keys, "weight", self.fields):
                raise FileFault(f"--weight names {shown(self.fields.weight)}, but the fields are {shown(keys)}")

    def _choose(self, keys: tuple[str, ...] | int) -> Choice:
        """For an object with these keys, or an array of this length."""
        if isinstance(keys, int):
            return choose([], self.fields, by_position=True)
        fields = self.fields
        if not ignores_weights(fields) and not matches(keys, "weight", fields):
            fields = replace(fields, weight="none")  # this record has none, so it weighs 1
        return choose(keys, fields)

    def _make_picker(self, keys: tuple[str, ...] | int) -> Callable[[list[Any]], Any]:
        """It takes a record's values followed by None, which stands for whatever is missing."""
        length = keys if isinstance(keys, int) else len(keys)
        return itemgetter(*(length if at is None else min(at, length) for at in self._choose(keys)))

    def _values(self, record: Any) -> tuple[Any, Any, Any, Any]:
        """A record's source, target, weight and time."""
        if type(record) is dict:
            for name in self._dotted:
                _lift(record, name)
            source, target, weight, time = self._picker(tuple(record))([*record.values(), None])
        elif type(record) is list:
            source, target, weight, time = self._picker(len(record))([*record, None])
        else:
            raise FileFault("the line is neither an object nor an array")
        if type(source) not in _ID_TYPES or type(target) not in _ID_TYPES:
            if type(record) is list and isinstance(source, dict | list):
                raise FileFault(f"the line holds several edges; {_ONE_TO_A_LINE}")
            source, target = _id(source, "source"), _id(target, "target")
        if weight is not None and type(weight) not in _SCALAR_TYPES:
            raise FileFault(f"the weight {shown(weight)} is not a number")
        return source, target, weight, time if type(time) in _SCALAR_TYPES else None

    def parse(self, blocks: Iterable[Block]) -> Iterator[Parsed]:
        for block in blocks:
            lines = _lines(block)
            while (parsed := self._parse_lines(block, islice(lines, BATCH_ROWS))) is not None:
                yield parsed

    def _parse_lines(self, block: Block, lines: Iterable[tuple[int, bytes]]) -> Parsed | None:
        starts: list[int] = []
        edges: list[Any] = []  # four values each: a tuple for each edge would keep the garbage collector busy
        bad = {}
        for start, line in lines:
            try:
                edges += self._values(_decode(line))
            except FileFault as fault:
                bad[len(starts)] = str(fault)
                edges += (0, 0, None, 0)
            starts.append(start)
        if not edges:
            return None
        sources, targets, weights, times = (edges[column::4] for column in range(4))
        weight, unreadable = self._weight(weights)
        columns = Columns(to_ids(sources), to_ids(targets), weight, to_seconds(times) if self.fields.timed else None)
        return Parsed(columns, unreadable | bad, lambda index: block.locate(starts[index]))

    def _weight(self, values: list[Any]) -> tuple[np.ndarray | None, dict[int, str]]:
        if values.count(None) == len(values):
            return None, {}
        weight = np.array([value if type(value) is float else 1.0 for value in values])
        written = [index for index, value in enumerate(values) if value is not None and type(value) is not float]
        weight[written], bad = self._weights.read(pa.array([str(values[index]) for index in written], pa.string()))
        return weight, {written[index]: reason for index, reason in bad.items()}

    def check_total(self, rows: int) -> None:
        """JSON Lines does not say how many records it has."""


def _id(value: Any, end: str) -> int | str:
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return int(value)  # to JSON, 7.0 and 7 are one number
    if type(value) in _ID_TYPES:
        return value
    fault = "missing" if value is None else f"{shown(value)}, not an exact integer or text"
    raise FileFault(f"the {end} id is {fault}")


def _lift(record: dict[str, Any], name: str) -> None:
    """Put the value at a dotted name among the record's own keys."""
    value: Any = record
    for key in name.split("."):
        if type(value) is not dict or key not in value:
            return
        value = value[key]
    record.setdefault(name, value)
