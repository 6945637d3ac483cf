"""Messages to checked columns of edges. Each message is decoded within its own bounds, and kept or rejected whole."""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgpack
import msgspec
import numpy as np
import pyarrow as pa

from consumers.edges import Columns, find_bad, to_ids, to_seconds
from consumers.fields import Fields
from consumers.wire import forms, reasons
from consumers.wire.forms import JSON, MAX_EDGES_IN_ARRAY, MAX_MESSAGE_BYTES, MSGPACK, UNREADABLE
from consumers.wire.reasons import BadMessage, Fault

if TYPE_CHECKING:
    from consumers.source import Ids

_PACKED_VALUE_BYTES = 8


class Decoded(NamedTuple):
    columns: Columns  # the edges of the good messages, in order
    faults: dict[int, Fault]  # by the index of each bad message, in order


class _Harvest:
    """What a list of messages held."""

    def __init__(self, messages: int) -> None:
        self.rows: list[Any] = []
        self.blocks: list[Any] = []  # messages of packed columns
        self.counts = np.ones(messages, np.intp)  # of edges in each message
        self.packed = np.zeros(messages, bool)
        self.faults: dict[int, Fault] = {}


class MessageDecoder:
    """Reads msgpack or JSON, and any other format through `to_msgpack`, which may raise BadMessage.

    >>> decoded = MessageDecoder("json", Fields()).decode([b"[1, 2]", b"[3]", b'[{"source": 4, "target": 5}]'])
    >>> decoded.columns.source.tolist(), list(decoded.faults)
    ([1, 4], [1])
    """

    def __init__(self, format: str, fields: Fields, to_msgpack: Callable[[bytes], bytes] | None = None) -> None:
        self._fields, self._to_msgpack = fields, to_msgpack
        self._syntax = syntax = JSON if format == "json" else MSGPACK
        self._names = names = forms.field_names(fields)
        self._array_form = forms.array_form(names)
        self._array = syntax.decoder(self._array_form).decode
        self._record = syntax.decoder(forms.record_form(names)).decode
        self._items = syntax.decoder(Annotated[list[msgspec.Raw], msgspec.Meta(max_length=MAX_EDGES_IN_ARRAY)]).decode
        self._block = syntax.decoder(forms.columns_form(names)).decode if format == "msgpack" else None
        self._likely = self._array  # the form of the last edge, which the next nearly always shares
        self.needs_timestamps = fields.timed and not fields.time
        # Arrays have no names and a weight may be absent, so a misspelt name need not make any message bad.
        self.unseen = {role: name for role, name in names.items() if name != role and role != "time"}
        self.fields_present: list[str] = []  # in a message that was read while names were unseen

    def decode(self, payloads: Sequence[bytes | None], sent: np.ndarray | None = None, small: bool = False) -> Decoded:
        """`sent` is each message's time in seconds. `small` promises that none is past the limit on size."""
        harvest = _Harvest(len(payloads))
        if self._to_msgpack or not small:
            payloads = [self._prepare(index, payload, harvest) for index, payload in enumerate(payloads)]
        for index in self._read_edges(payloads, harvest.rows):
            self._read_other(index, payloads[index], harvest)
        columns = self._columns(harvest)
        if sent is not None:
            columns = columns._replace(time=np.repeat(sent, harvest.counts))
        columns = self._without_bad_messages(columns, harvest)
        if self.unseen:
            self._look_for_names(payloads, harvest)
        return Decoded(columns, dict(sorted(harvest.faults.items())))

    def _prepare(self, index: int, payload: bytes | None, harvest: _Harvest) -> bytes | None:
        try:
            if payload and len(payload) > MAX_MESSAGE_BYTES:
                raise reasons.too_large(payload, MAX_MESSAGE_BYTES)
            return self._to_msgpack(payload) if payload and self._to_msgpack else payload
        except BadMessage as bad:
            harvest.faults[index] = bad.fault
            return None

    def _read_edges(self, payloads: Sequence[Any], rows: list[Any]) -> Iterator[int]:
        """Add to `rows` each payload that is an edge of the likely form, and yield the index of every other."""
        rest, index = iter(payloads), 0
        while True:
            before = len(rows)
            try:
                rows.extend(map(self._likely, rest))  # keeps what came before an error, and steps past its cause
                return
            except UNREADABLE:
                index += len(rows) - before
            yield index
            index += 1

    def _read_other(self, index: int, payload: bytes | None, harvest: _Harvest) -> None:
        try:
            if payload and self._syntax.several.match(payload):
                rows = self._several(payload)
                harvest.rows += rows
                harvest.counts[index] = len(rows)
            elif payload and (block := self._packed(payload)) is not None:
                harvest.blocks.append(block)
                harvest.counts[index], harvest.packed[index] = len(block.source) // _PACKED_VALUE_BYTES, True
            elif (row := self._edge(payload)) is not None:
                harvest.rows.append(row)
            else:
                raise reasons.not_an_edge(payload, self._syntax)
        except BadMessage as bad:
            harvest.faults.setdefault(index, bad.fault)
            harvest.counts[index] = 0

    def _edge(self, payload: Any) -> Any:
        """One edge of either form, or None if the payload is neither an array nor a record."""
        for opening, decode in ((self._syntax.array, self._array), (self._syntax.record, self._record)):
            if payload is not None and opening.match(payload):
                row = self._checked(decode, payload)
                self._likely = decode
                return row
        return None

    def _checked(self, decode: Callable[[Any], Any], payload: Any) -> Any:
        try:
            return decode(payload)
        except UNREADABLE as error:
            raise reasons.translate(error, payload, self._syntax, self._names) from None

    def _several(self, payload: bytes) -> list[Any]:
        # A JSON array does not state its length, which would be checked only once every item is an object.
        if self._syntax is JSON and payload.count(b",") > 3 * MAX_EDGES_IN_ARRAY:
            raise BadMessage(f"the array holds more than {3 * MAX_EDGES_IN_ARRAY:,} values")
        items = self._checked(self._items, payload)
        rows: list[Any] = []
        for index in self._read_edges(items, rows):
            try:
                if (row := self._edge(items[index])) is None:
                    raise BadMessage("it is not an array or record")
            except BadMessage as bad:
                raise BadMessage(f"edge {index + 1}: {bad.fault.reason}", bad.fault.hint) from None
            rows.append(row)
        return rows

    def _packed(self, payload: bytes) -> Any:
        """The message as packed columns, or None if it is not of that form."""
        if not self._block or not self._syntax.record.match(payload):
            return None
        try:
            block = self._block(payload)
        except UNREADABLE:
            return None
        sizes = {role: len(column) for role in self._names if (column := getattr(block, role)) is not None}
        if len(set(sizes.values())) > 1 or sizes["source"] % _PACKED_VALUE_BYTES:
            found = ", ".join(f"{role} has {size:,}" for role, size in sizes.items())
            raise BadMessage(f"columns must be equally long, at 8 bytes an edge, but {found}")
        return block

    def _columns(self, harvest: _Harvest) -> Columns:
        if not harvest.blocks:
            return self._columns_of_rows(harvest.rows)
        packed = self._columns_of_blocks(harvest.blocks)
        if not harvest.rows:
            return packed
        loose = self._columns_of_rows(harvest.rows)
        is_packed = np.repeat(harvest.packed, harvest.counts)
        order = np.where(is_packed, np.cumsum(is_packed) + len(harvest.rows), np.cumsum(~is_packed)) - 1
        if (loose.weight is None) != (packed.weight is None):
            loose, packed = _weighted(loose), _weighted(packed)
        return Columns(*(_joined(first, second, order) for first, second in zip(loose, packed, strict=True)))

    def _columns_of_rows(self, rows: list[Any]) -> Columns:
        weights = pa.array([row.weight for row in rows], pa.float64())
        if weights.null_count:
            weights = weights.fill_null(1.0) if weights.null_count < len(rows) else None
        return Columns(
            _ids([row.source for row in rows]),
            _ids([row.target for row in rows]),
            None if weights is None else weights.to_numpy(),
            _seconds([row.time for row in rows]) if "time" in self._names else None,
        )

    def _columns_of_blocks(self, blocks: list[Any]) -> Columns:
        def unpack(role: str, dtype: str) -> np.ndarray:
            parts = [
                np.ones(len(block.source) // _PACKED_VALUE_BYTES, dtype).data if column is None else column
                for block in blocks
                for column in [getattr(block, role)]
            ]
            return np.frombuffer(b"".join(parts), dtype)  # joining also aligns them

        return Columns(
            unpack("source", "<i8"),
            unpack("target", "<i8"),
            unpack("weight", "<f8") if any(block.weight is not None for block in blocks) else None,
            to_seconds(unpack("time", "<f8")) if "time" in self._names else None,
        )

    def _without_bad_messages(self, columns: Columns, harvest: _Harvest) -> Columns:
        bad = find_bad(columns, self._fields)
        if not bad:
            return columns
        ends = np.cumsum(harvest.counts)
        edges = np.fromiter(bad, np.intp, len(bad))
        messages, firsts = np.unique(np.searchsorted(ends, edges, side="right"), return_index=True)
        for message, edge in zip(messages.tolist(), edges[firsts].tolist(), strict=True):
            count = harvest.counts[message]
            place = f"edge {edge - ends[message] + count + 1}: " if count > 1 else ""
            harvest.faults[message] = Fault(place + bad[edge], reasons.value_hint(bad[edge]))
        is_bad = np.zeros(len(ends), bool)
        is_bad[messages] = True
        return columns.without(np.repeat(is_bad, harvest.counts))

    def _look_for_names(self, payloads: Sequence[bytes | None], harvest: _Harvest) -> None:
        records = [row for row in harvest.rows if type(row) is not self._array_form] + harvest.blocks
        for role in list(self.unseen):
            if any(getattr(record, role) is not None for record in records):
                del self.unseen[role]
        good = next((payload for index, payload in enumerate(payloads) if index not in harvest.faults), None)
        if good:
            self.fields_present = reasons.fields_in(good, self._syntax)


def _ids(values: list[int | str]) -> "Ids":
    """Naming the likely type halves the time that Arrow takes to infer it."""
    try:
        if values and isinstance(values[0], str):
            return pa.array(values, pa.string())
        return np.frombuffer(struct.pack(f"={len(values)}q", *values), np.int64)
    except (struct.error, pa.ArrowTypeError):
        return to_ids(values)


def _seconds(values: list[Any]) -> np.ndarray:
    if msgspec.msgpack.Ext in set(map(type, values)):
        values = [_moment(value) if isinstance(value, msgspec.msgpack.Ext) else value for value in values]
    return to_seconds(values)


def _moment(extension: msgspec.msgpack.Ext) -> float | None:
    """The seconds in msgpack's own timestamp."""
    try:
        return msgpack.Timestamp.from_bytes(extension.data).to_unix() if extension.code == -1 else None
    except ValueError:
        return None


def _weighted(columns: Columns) -> Columns:
    return columns._replace(weight=np.ones(len(columns.source))) if columns.weight is None else columns


def _joined(loose: Any, packed: np.ndarray | None, order: np.ndarray) -> Any:
    if packed is None:
        return None
    if isinstance(loose, np.ndarray):
        return np.concatenate([loose, packed])[order]
    return pa.concat_arrays([loose, pa.array(packed).cast(loose.type)]).take(order)
