"""How a delimited file is laid out, as its first rows tell it."""

import re
from dataclasses import dataclass, replace

from consumers.fields import Fields
from consumers.files.blocks import Block
from consumers.files.cells import WHITESPACE
from consumers.files.columns import Choice, choose, matches
from consumers.files.header import commented_header, named_header, refuse_numbered_names, refuse_unnamed_header
from consumers.files.parsed import FileFault, shown
from consumers.files.sample import Row, find_separator, first_rows, unmarked, usual_width
from consumers.files.weights import is_number, refuse_times


@dataclass(frozen=True)
class Layout:
    separator: str
    choice: Choice
    body: int  # the offset of the first byte after any title and header
    names: tuple[str, ...] = ()  # of the header
    marked_ids: bool = False  # a line that starts like "#python" is an edge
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

    index = None if header is False else named_header(block, rows, separator, fields)
    if index is not None:
        if header is None:
            refuse_numbered_names(block, rows[index], rows[index + 1 :])
        return _with_header(block, rows[index], rows[index + 1 :], separator, fields, by_position=False)

    marked_ids = _has_marked_ids(rows)
    rows = _below_title([row for row in rows if marked_ids or not row.marked])
    if not rows:
        return Layout(separator, Choice(0, 1, None, None), len(block.data))
    names = header is not False and commented_header(block, rows[0], usual_width(rows), separator, fields)
    if names:
        return Layout(separator, _checked_choice(block, names, rows, fields), rows[0].start, tuple(names), marked_ids)
    if header:
        rows = rows[next(index for index, row in enumerate(rows) if row.width >= usual_width(rows)) :]
        return _with_header(block, rows[0], rows[1:], separator, fields, by_position=True)
    if header is None:
        refuse_unnamed_header(block, rows)
    choice = _checked_choice(block, [], rows, fields, by_position=True)
    two_sided = konect is not None and konect[1] == b"bip"
    return Layout(separator, choice, rows[0].start, marked_ids=marked_ids, two_sided=two_sided)


def _below_title(rows: list[Row]) -> list[Row]:
    """Without the rows at the top that hold one piece of text."""
    for index, row in enumerate(rows):
        if row.width != 1 or is_number(row.cells[0]):
            return rows[index:]
    return rows


def _has_marked_ids(rows: list[Row]) -> bool:
    """Whether ids such as "#python" show elsewhere than at the start of the odd line."""
    if _has_numbered_ends(rows):
        return False
    as_target = any(row.width > 1 and re.match(r"[#%]\w", row.cells[1]) for row in rows)
    width = usual_width(unmarked(rows))
    marked = sum(row.marked and row.width == width for row in rows)
    return as_target or marked > max(len(rows) / 2, 1)


def _has_numbered_ends(rows: list[Row]) -> bool:
    plain = [row for row in rows if not row.marked and row.width > 1]
    return bool(plain) and all(cell.isdecimal() for row in plain for cell in row.cells[:2])


def _with_header(block: Block, row: Row, below: list[Row], separator: str, fields: Fields, by_position: bool) -> Layout:
    if by_position and any(matches(row.cells, role, fields) for role in ("source", "target")):
        by_position = False  # half a name is no ground for guessing the other half
    choice = _checked_choice(block, row.cells, below, fields, by_position, block.line_at(row.start))
    # CSV has no comments of its own, so under a header "#1 Fan,Ana" is an edge.
    marked_ids = _has_marked_ids(below) or (separator != WHITESPACE and not _has_numbered_ends(below))
    line_end = re.compile(rb"[\r\n]").search(block.data, row.start)
    breaks_inside = any("\n" in name or "\r" in name for name in row.cells)
    assert line_end
    body = (below[0].start if below else len(block.data)) if breaks_inside else line_end.end()
    return Layout(separator, choice, body, tuple(row.cells), marked_ids)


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
