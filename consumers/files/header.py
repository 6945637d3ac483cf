"""Which row of delimited text is its header, if any, and where that is in doubt."""

import re

from consumers.fields import Fields
from consumers.files.blocks import Block
from consumers.files.cells import WHITESPACE
from consumers.files.columns import is_column_number, matches, unnamed_ends
from consumers.files.parsed import FileFault, shown
from consumers.files.sample import Row, first_rows, has_numbered_ends, usual_width
from consumers.files.weights import is_number

_MAX_TITLE_ROWS = 30
_HEADER_WORDS = frozenset(
    """account actor address author buyer callee caller child citing cited client customer dest destination device
    dst email end followee follower friend from head id item movie name node origin parent payee payer person product
    protein receiver recipient seller sender server service source src start tail target to user vertex""".split()  # noqa: SIM905
)


def names_ends(cells: list[str], fields: Fields) -> bool:
    """Whether these cells hold the names of both ends, be they the usual names or those of the options."""
    named = [role for role in ("source", "target") if not is_column_number(getattr(fields, role))]
    if named and all(matches(cells, role, fields) for role in named):
        return True
    return all(matches(cells, role, Fields()) for role in ("source", "target"))


def _is_prose(row: Row, width: int) -> bool:
    """Split at spaces, "Payments from Ana to Bo" also names both ends."""
    words = [cell.casefold() for cell in row.cells]
    apart = "from" in words and "to" in words and abs(words.index("from") - words.index("to")) > 1
    return apart or row.width > width + 1


def named_header(block: Block, rows: list[Row], separator: str, fields: Fields, header: bool | None) -> int | None:
    """The index of the row that names both ends. Any rows above it are a title."""
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if row.marked and len(row.cells[0]) > 1:
            continue
        below = rows[index + 1 :]
        width = usual_width(below) or row.width
        if not names_ends(row.cells, fields) or (separator == WHITESPACE and below and _is_prose(row, width)):
            continue
        edges_above = [above for above in rows[:index] if _looks_alike(above, below) and not above.marked]
        many_above = len(edges_above) > 2 or any(is_number(above.cells[0]) for above in edges_above)
        common_words = "to" in row.cells or "from" in row.cells
        if many_above and common_words and not header:
            return None  # an edge of a graph of words
        if many_above:
            reason = "this looks like a header, but edges stand above it; remove it, or give --no-header"
            raise FileFault(reason, block.line_at(row.start))
        if edges_above and common_words and not header:
            raise _header_or_edge(block, row)
        return index
    return None


def _kinds(row: Row) -> list[bool]:
    return [is_number(cell) for cell in row.cells[: row.width]]


def _looks_alike(row: Row, others: list[Row]) -> bool:
    return row.width > 1 and any(_kinds(row) == _kinds(other) for other in others[:5])


def commented_header(block: Block, rows: list[Row], separator: str, fields: Fields) -> list[str] | None:
    """The names in a comment such as "# src dst time" above the first row."""
    width = usual_width(rows)
    for line in reversed(block.data[: rows[0].start].splitlines()[-_MAX_TITLE_ROWS:]):
        line = line.removeprefix(b"\xef\xbb\xbf").strip()
        for mark in dict.fromkeys((separator, WHITESPACE, ",")):
            for row in first_rows(Block(line.lstrip(b"#%") + b"\n", 1, b"\n"), mark):
                fits = row.width == width and not (mark == WHITESPACE and _is_prose(row, width))
                if fits and line.startswith((b"#", b"%")) and names_ends(row.cells, fields):
                    return row.cells
    return None


def refuse_numbered_names(block: Block, header: Row, below: list[Row]) -> None:
    """Stop at "node1 node2" above "node2 node3", which may be a header or an edge."""
    stems = {re.sub(r"[12]$", "", cell) for cell in header.cells[:2]}
    if len(stems) == 1 and any(row.cells != header.cells and set(row.cells[:2]) & set(header.cells) for row in below):
        raise _header_or_edge(block, header)


def _header_or_edge(block: Block, row: Row) -> FileFault:
    reason = f"{shown(row.cells)} may be a header or an edge; say which with --header or --no-header"
    return FileFault(reason, block.line_at(row.start))


def refuse_unnamed_header(block: Block, rows: list[Row]) -> None:
    """Stop if the first row is plainly no edge: it is unlike the rows below it, or made of a header's words."""
    first, below = rows[0], rows[1:]
    if any(is_number(cell) for cell in first.cells):
        if first.width > 1 and not first.marked and _is_caption(first, below):
            raise _header_or_edge(block, first)
        return
    seen_below = {cell for row in below if row.cells != first.cells for cell in row.cells}
    if seen_below & set(first.cells[:2]):
        return
    if _stands_out(first, below) or _in_header_words(first, below):
        reason = f"{unnamed_ends(first.cells)}, or give --header to pass over this row or --no-header if it is an edge"
        raise FileFault(f"the header {reason}", block.line_at(first.start))


def _is_caption(first: Row, below: list[Row]) -> bool:
    """Such as "Edges 2024" above numbered ends, or a matrix's size above pairs."""
    if len(below) < 3 or not has_numbered_ends(below):
        return False
    is_size = first.width == 3 and first.cells[0] == first.cells[1] and all(row.width == 2 for row in below)
    return is_size or any(cell.replace(" ", "").isalpha() for cell in first.cells[:2])


def _stands_out(first: Row, below: list[Row]) -> bool:
    coded = []
    for column, name in enumerate(first.cells):
        values = [row.cells[column] for row in below if column < row.width and row.cells[column]]
        if name and values and 2 * sum(map(is_number, values)) > len(values):
            return True
        codes = len(values) > 1 and all(re.search(r"[0-9@]", value) for value in values)
        coded.append(codes and not re.search(r"[0-9@]", name))
    return len(coded) > 1 and all(coded[:2])


def _in_header_words(first: Row, below: list[Row]) -> bool:
    """Whether two cells are made of such words, as "payer_id" is, or hold one where no row below does."""
    own, others = _words(first), [_words(row) for row in below if row.cells != first.cells]
    if not others:
        return False
    if _made_of(own) > 1 and all(_made_of(other) < 2 for other in others):
        return True
    return _holding(own) > 1 and not any(map(_holding, others))


def _words(row: Row) -> list[set[str]]:
    cells = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower() for cell in row.cells)
    return [set(re.findall(r"[a-z]+|[0-9]+", cell)) for cell in cells]


def _made_of(cells: list[set[str]]) -> int:
    return sum(bool(words) and words <= _HEADER_WORDS for words in cells)


def _holding(cells: list[set[str]]) -> int:
    return sum(not words.isdisjoint(_HEADER_WORDS) for words in cells)
