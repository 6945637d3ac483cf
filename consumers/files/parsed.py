"""What the reader of each format gives back."""

from collections.abc import Callable
from typing import NamedTuple

from consumers.edges import Columns


class FileFault(Exception):
    """A file cannot be read any further. Whoever knows its name turns this into a SourceError."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class Parsed(NamedTuple):
    """Rows as columns. A row in `bad` holds a placeholder."""

    columns: Columns
    bad: dict[int, str]  # the index of each row that could not be read, and why
    locate: Callable[[int], tuple[int, bytes]]  # a row's line and text, from its index


def shown(value: object) -> str:
    """A user's value for a message: quoted, short, and with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 100 else text[:97] + "..."
