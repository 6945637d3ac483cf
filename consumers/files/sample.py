"""A look at the first rows of delimited text, to find its separator."""

import re
from collections import Counter
from typing import NamedTuple

from consumers.files.blocks import Block
from consumers.files.cells import WHITESPACE, Scanner
from consumers.files.weights import is_number

_SAMPLE_ROWS = 200
_SEPARATORS = "\t;|,"  # the rarer a character is inside a value, the earlier


class Row(NamedTuple):
    cells: list[str]
    width: int  # without empty cells at the end
    start: int  # in the block
    marked: bool  # starts like "#python": a comment or an id


def first_rows(block: Block, separator: str, at: int = 0) -> list[Row]:
    scanner = Scanner(separator, _SAMPLE_ROWS)
    scanner.scan(block.data, at, last=True)
    facts = zip(scanner.widths.tolist(), scanner.starts.tolist(), scanner.marked.tolist(), strict=True)
    return [Row(scanner.cells(row), *fact) for row, fact in enumerate(facts)]


def unmarked(rows: list[Row]) -> list[Row]:
    """The rows that are surely not comments, or else all."""
    return [row for row in rows if not row.marked] or rows


def usual_width(rows: list[Row]) -> int:
    """The commonest width; of equals, the one nearest to the end, away from any title."""
    widths = Counter(row.width for row in reversed(rows) if row.width > 1)
    return widths.most_common(1)[0][0] if widths else 0


def has_numbered_ends(rows: list[Row]) -> bool:
    plain = [row for row in rows if not row.marked and row.width > 1]
    return sum(row.cells[0].isdecimal() and row.cells[1].isdecimal() for row in plain) > 0.9 * len(plain)


def find_separator(block: Block) -> str:
    """The separator that splits the first rows most cleanly."""
    spaced = unmarked(first_rows(block, WHITESPACE))
    splits = {mark: unmarked(first_rows(block, mark)) for mark in _SEPARATORS if mark.encode() in block.data}
    splits = {mark: rows for mark, rows in splits.items() if _splits(rows)}
    if not splits:
        return WHITESPACE
    best = max(splits, key=lambda mark: _cleanness(splits[mark]))
    if best == "\t":
        return WHITESPACE if _tabs_only_align(splits[best], spaced) else best
    # The commas of "a b 1,5" are inside a value.
    spaced = _body(spaced)
    ends_are_clean = bool(spaced) and all(row.width > 2 and best not in row.cells[0] + row.cells[1] for row in spaced)
    third_fits = ends_are_clean and all(is_number(row.cells[2]) or row.cells[2].startswith("{") for row in spaced)
    return WHITESPACE if third_fits else best


def _body(rows: list[Row]) -> list[Row]:
    """The later half, which is past any title and header."""
    return rows[len(rows) // 2 :]


def _splits(rows: list[Row]) -> bool:
    return any(2 * sum(len(row.cells) > 1 for row in part) > len(part) for part in (rows, _body(rows)))


def _cleanness(rows: list[Row]) -> tuple[float, float, float]:
    """First few values with another separator left inside, then rows of one width, then many numbers."""
    rows = _body(rows)
    leftover = re.compile(r'[\t;|"]|,(?! )')
    dirty = sum(any(leftover.search(cell) and not is_number(cell) for cell in row.cells[:2]) for row in rows)
    even = Counter(len(row.cells) if row.width else -row.start for row in rows).most_common(1)[0][1]
    broken = sum(not row.width or len(row.cells) < 2 for row in rows)
    numbers = sum(is_number(cell) for row in rows for cell in row.cells[:3])
    return -(dirty + broken) / len(rows), even / len(rows), numbers / len(rows)


def _tabs_only_align(tabbed: list[Row], spaced: list[Row]) -> bool:
    """Whether tabs are mixed with spaces or doubled, rather than one to each cell."""
    numeric = all(cell.isdecimal() for row in _body(spaced) for cell in row.cells[:2])
    mixed = any(re.fullmatch(r"[0-9]+( +[0-9.]+)+", cell) for row in tabbed for cell in row.cells[:2])
    doubled = all("" in row.cells[:2] for row in _body(tabbed))
    return (numeric and mixed) or (doubled and "" in tabbed[0].cells[:2] and len({row.width for row in spaced}) == 1)
