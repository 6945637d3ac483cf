"""How a delimited file is laid out, as its first rows tell it."""

import re
from dataclasses import dataclass, field, replace

from consumers.fields import Fields
from consumers.files.blocks import Block
from consumers.files.cells import WHITESPACE
from consumers.files.columns import Choice, choose, matches
from consumers.files.header import (
    commented_header,
    named_header,
    names_ends,
    refuse_numbered_names,
    refuse_unnamed_header,
)
from consumers.files.marks import Marks, marks_of
from consumers.files.parsed import FileFault, shown
from consumers.files.sample import Row, find_separator, first_rows, has_numbered_ends
from consumers.files.weights import is_number, refuse_times

_ARROWS = ("-", "--", "->", "-->", "<->", "=>", ">", ":", "\u2192")


@dataclass(frozen=True)
class Layout:
    separator: str
    choice: Choice
    body: int  # the offset of the first byte after any title and header
    names: tuple[str, ...] = ()  # of the header
    marks: Marks = field(default_factory=Marks)
    two_sided: bool = False  # sources and targets are numbered apart, each from 1
    entries: int | None = None  # as many as the file says that it has


def find_layout(block: Block, fields: Fields, header: bool | None) -> Layout:
    """`block` is the start of the file. Raises FileFault, naming an option, where the file can be read in two ways."""
    if banner := re.match(rb"(?i)(\xef\xbb\xbf)?\s*%+ ?MatrixMarket([^\r\n]*)", block.data):
        return _matrix_market(block, banner[2].decode().lower().split(), fields)
    stated = re.match(rb'(?i)(\xef\xbb\xbf)?"?sep=([\t ,;|:])"?[\r\n]', block.data)  # a spreadsheet's hint
    separator = stated[2].decode() if stated else find_separator(block)
    rows = first_rows(block, separator, stated.end() if stated else 0)
    konect = re.match(rb"% *(sym|asym|bip) +[a-z]", block.data)
    if konect and fields.timed and fields.time is None:
        fields = replace(fields, time="4")

    index = None if header is False else named_header(block, rows, separator, fields, header)
    if index is not None:
        if header is None:
            refuse_numbered_names(block, rows[index], rows[index + 1 :])
        return _with_header(block, rows[index], rows[index + 1 :], separator, fields, by_position=False)

    marks = marks_of(rows, separator, under_header=False)
    rows = _below_title([row for row in rows if not row.marked or marks.meaning(row.cells) != "comment"])
    if not rows:
        return Layout(separator, Choice(0, 1, None, None), len(block.data))
    # "#source,target" is a header, whatever else such a line might be in this file.
    below = rows[1:] if rows[0].marked and names_ends([cell.lstrip("#%") for cell in rows[0].cells], fields) else rows
    if header is not False and below and (names := commented_header(block, below, separator, fields)):
        return Layout(separator, _checked_choice(block, names, below, fields), below[0].start, tuple(names), marks)
    if header:
        return _with_header(block, rows[0], rows[1:], separator, fields, by_position=True)
    if header is None:
        refuse_unnamed_header(block, rows)
    choice = _checked_choice(block, [], rows, fields, by_position=True)
    two_sided = konect is not None and konect[1] == b"bip"
    return Layout(separator, choice, rows[0].start, marks=marks, two_sided=two_sided)


def _below_title(rows: list[Row]) -> list[Row]:
    """Without the rows at the top that hold one piece of text, or words that are too few for the numbers below."""
    for index, row in enumerate(rows):
        below = rows[index + 1 :]
        too_few = row.width < min((other.width for other in below), default=0) and has_numbered_ends(below[1:])
        if not row.width or row.marked or is_number(row.cells[0]) or not (row.width == 1 or too_few):
            return rows[index:]
    return rows


def _with_header(block: Block, row: Row, below: list[Row], separator: str, fields: Fields, by_position: bool) -> Layout:
    if by_position and any(matches(row.cells, role, fields) for role in ("source", "target")):
        by_position = False  # half a name is no ground for guessing the other half
    choice = _checked_choice(block, row.cells, below, fields, by_position, block.line_at(row.start))
    marks = marks_of(below, separator, under_header=True)
    return Layout(separator, choice, below[0].start if below else len(block.data), tuple(row.cells), marks)


def _checked_choice(
    block: Block, names: list[str], rows: list[Row], fields: Fields, by_position: bool = False, line: int | None = None
) -> Choice:
    line = line or block.line_at(rows[0].start)
    try:
        choice = choose(names, fields, by_position)
    except FileFault as fault:
        raise FileFault(str(fault), line) from None
    widest = max([len(names)] + [len(row.cells) for row in rows])
    for role, column in choice._asdict().items():
        if getattr(fields, role) is not None and column is not None and column >= widest:
            raise FileFault(f"--{role} is {column + 1}, but the rows have {widest} columns", line)
    if rows and not names and fields.target is None and all(row.width > 2 and row.cells[1] in _ARROWS for row in rows):
        raise FileFault(f"the second column holds {shown(rows[0].cells[1])}, not an id; give --target 3", line)
    if choice.weight == 2 and fields.weight is None and not matches(names, "weight", fields):
        refuse_times([row.cells[2] for row in rows if row.width > 2 and not row.marked], line)
    return choice


def _matrix_market(block: Block, banner: list[str], fields: Fields) -> Layout:
    if "coordinate" not in banner:
        raise FileFault("only the coordinate form of Matrix Market lists edges", 1)
    if "complex" in banner and fields.weight is None:
        raise FileFault("a weight cannot be complex; take the real part with --weight 3, or give --weight none", 1)
    rows = [row for row in first_rows(block, WHITESPACE) if not row.marked]
    if not rows or rows[0].width != 3 or not all(re.fullmatch("[0-9]{1,19}", cell) for cell in rows[0].cells):
        found = shown(" ".join(rows[0].cells)) if rows else "nothing"
        line = block.line_at(rows[0].start) if rows else None
        raise FileFault(f"expected the numbers of rows, columns and entries, but found {found}", line)
    height, width, entries = map(int, rows[0].cells)
    body = rows[1].start if len(rows) > 1 else len(block.data)
    return Layout(WHITESPACE, choose([], fields, by_position=True), body, two_sided=height != width, entries=entries)
