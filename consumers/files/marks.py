"""Lines that start like "#python" or "%20": a comment in one file, an edge in another."""

import re
from dataclasses import dataclass
from typing import Literal

from consumers.files.cells import WHITESPACE
from consumers.files.sample import Row, has_numbered_ends, unmarked, usual_width

IN_DOUBT = "this may be a comment or an edge: put a space after the mark of a comment, or quote the id"


@dataclass(frozen=True)
class Marks:
    """What a file's other rows say about such lines."""

    spaced: bool = True  # a whitespace list, where comments are at home
    width: int = 0
    numbered: bool = False  # the other ids are integers
    are_ids: bool = False

    def meaning(self, cells: list[str]) -> Literal["edge", "comment", "doubt"]:
        if self.are_ids and (len(cells) == self.width or not (self.spaced or " " in cells[0])):
            return "edge"
        if self.spaced or len(cells) != self.width:
            return "comment"
        if self.numbered and (cells[0][1:].isdecimal() or not cells[1].isdecimal()):
            return "comment"  # an edge that was struck out, or the columns' names
        return "doubt"


def marks_of(rows: list[Row], separator: str, under_header: bool) -> Marks:
    numbered = has_numbered_ends(rows)
    width = usual_width([row._replace(width=len(row.cells)) for row in unmarked(rows)])
    as_target = any(row.width > 1 and re.match(r"[#%]\w", row.cells[1]) for row in rows)
    mostly = sum(row.marked and len(row.cells) == width for row in rows) > max(len(rows) / 2, 1)
    # CSV has no comments of its own, so under a header "#1 Fan,Ana" is an edge.
    are_ids = not numbered and (as_target or mostly or (under_header and separator != WHITESPACE))
    return Marks(separator == WHITESPACE, width, numbered, are_ids)
