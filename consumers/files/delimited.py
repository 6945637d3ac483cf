"""CSV, TSV, whitespace lists and Matrix Market."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from consumers.edges import Columns, to_seconds
from consumers.fields import Fields
from consumers.files.blocks import Block
from consumers.files.cells import WHITESPACE, Scanner
from consumers.files.layout import find_layout
from consumers.files.limits import BATCH_ROWS, CHUNK_BYTES
from consumers.files.marks import IN_DOUBT
from consumers.files.parsed import FileFault, Parsed
from consumers.files.weights import WeightText

_NETWORKX_WEIGHT = r"^\{(?:.*?'weight': *(?:np\.\w+\()?([^,})]*))?.*$"


class Delimited:
    """Reads one file, whose first lines are `sample`."""

    def __init__(self, sample: Block, complete: bool, fields: Fields, header: bool | None) -> None:
        self._layout = layout = find_layout(sample, fields, header)
        if layout.body >= len(sample.data) and not complete:
            raise FileFault(f"the first {CHUNK_BYTES:,} bytes hold no edge")
        self.body = layout.body
        self.fields = fields
        if layout.two_sided and not fields.source_prefix + fields.target_prefix:
            self.fields = replace(fields, source_prefix="row:", target_prefix="column:")
        self._scanner = Scanner(layout.separator, BATCH_ROWS)
        self._weights = WeightText("," if layout.separator == ";" else ".")

    def parse(self, blocks: Iterable[Block]) -> Iterator[Parsed]:
        open_row = None  # from a quote that had not closed when its block ended
        for block in blocks:
            if open_row:
                block = Block(open_row.data + block.data, open_row.line, block.newline)
            at = yield from self._parse_block(block, last=False)
            open_row = block.rest(at) if at < len(block.data) else None
        if open_row:
            yield from self._parse_block(open_row, last=True)

    def check_total(self, rows: int) -> None:
        """After the whole file has been read."""
        entries = self._layout.entries
        if entries is not None and rows != entries:
            raise FileFault(f"the size line promises {entries:,} entries, but there are {rows:,}")

    def _parse_block(self, block: Block, last: bool) -> Generator[Parsed, None, int]:
        at = 0
        while True:
            at = self._scanner.scan(block.data, at, last)
            if self._scanner.count:
                yield self._rows_of(block)
            if self._scanner.count < BATCH_ROWS:
                return at

    def _rows_of(self, block: Block) -> Parsed:
        scanner, choice = self._scanner, self._layout.choice
        weight, bad = self._weight(choice.weight)
        bad |= self._misshapen()
        time = None if choice.time is None else to_seconds(self._column(choice.time))
        columns = Columns(self._column(choice.source), self._column(choice.target), weight, time)
        starts = scanner.starts.copy()
        unwanted = self._repeated_headers(columns)
        for index in np.flatnonzero(scanner.marked).tolist():
            meaning = self._layout.marks.meaning(scanner.cells(index))
            if meaning == "comment":
                unwanted.append(index)
            elif meaning == "doubt":
                bad[index] = IN_DOUBT
        if unwanted:
            kept = np.delete(np.arange(len(starts)), unwanted)
            bad = {new: bad[old] for new, old in enumerate(kept.tolist()) if old in bad}
            columns, starts = columns.without(unwanted), starts[kept]
        return Parsed(columns, bad, lambda index: block.locate(int(starts[index])))

    def _column(self, column: int) -> np.ndarray | pa.Array:
        numbers = self._scanner.integers(column)
        return self._scanner.text(column) if numbers is None else numbers

    def _weight(self, column: int | None) -> tuple[np.ndarray | None, dict[int, str]]:
        if column is None or self._scanner.widths.max() <= column:
            return None, {}
        values = self._column(column)
        if isinstance(values, np.ndarray):
            return values.astype(np.float64), {}
        if self._layout.separator == WHITESPACE and pc.starts_with(values, "{").true_count:
            values = pc.replace_substring_regex(values, _NETWORKX_WEIGHT, r"\1")
        return self._weights.read(values)

    def _misshapen(self) -> dict[int, str]:
        widths, names = self._scanner.widths, self._layout.names
        bad = {}
        if names:
            for index in np.flatnonzero(widths > len(names)).tolist():
                reason = f"the row has {widths[index]} values but the header has {len(names)}"
                bad[index] = f"{reason}: quote any value that holds the separator"
        for index in np.flatnonzero(widths < 2).tolist():
            bad[index] = "the row has only one value" if widths[index] else "a quote is left open"
        return bad

    def _repeated_headers(self, columns: Columns) -> list[int]:
        """Files that were joined end to end hold their header more than once."""
        names, choice = self._layout.names, self._layout.choice
        numbered = isinstance(columns.source, np.ndarray) or isinstance(columns.target, np.ndarray)
        if numbered or max(choice.source, choice.target) >= len(names):
            return []
        same = pc.and_(pc.equal(columns.source, names[choice.source]), pc.equal(columns.target, names[choice.target]))
        return pc.indices_nonzero(same).to_pylist()
