"""Chunks of bytes, cut again into blocks of whole lines that know their line numbers."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from consumers.files.limits import CHUNK_BYTES, MAX_ROW_BYTES
from consumers.files.parsed import FileFault

TOO_LONG = f"the line is longer than {MAX_ROW_BYTES:,} bytes"


@dataclass
class Block:
    """UTF-8 that ends with a line break."""

    data: bytes
    line: int  # of the first byte, from 1
    newline: bytes  # the byte that lines are counted by
    too_long: bool = False  # `data` is only the start of a line that passed the limit

    @cached_property
    def _breaks(self) -> np.ndarray:
        return np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord(self.newline))

    def line_at(self, offset: int) -> int:
        return self.line + int(self._breaks.searchsorted(offset))

    def locate(self, offset: int) -> tuple[int, bytes]:
        """The number and the text of the line that starts at `offset`."""
        end = self.data.find(self.newline, offset)
        return self.line_at(offset), self.data[offset:end].rstrip(b"\r\n")

    def rest(self, offset: int) -> "Block":
        return Block(self.data[offset:], self.line + _count(self.data[:offset], self.newline), self.newline)


def _count(data: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def _newline_of(head: bytes) -> bytes:
    """Old Macs, and some spreadsheets on new ones, end lines with a carriage return alone."""
    return b"\r" if b"\r\n" not in head and _count(head, b"\r") > _count(head, b"\n") else b"\n"


def _after_last_break(data: bytes) -> int:
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1)) + 1


def _first_break(data: bytes) -> int:
    feed = data.find(b"\n")
    feed = len(data) if feed < 0 else feed
    carriage_return = data.find(b"\r", 0, feed)
    return feed if carriage_return < 0 else carriage_return


def _checked(block: Block) -> Block:
    way_out = "save the file as UTF-8, or convert it with iconv"
    try:
        block.data.decode()
    except UnicodeDecodeError as error:
        reason = f"the byte 0x{block.data[error.start]:02X} is not UTF-8; {way_out}"
        raise FileFault(reason, block.line_at(error.start)) from error
    if (zero := block.data.find(0)) >= 0:
        raise FileFault(f"a zero byte is not UTF-8 text; {way_out}", block.line_at(zero))
    return block


def sample_of(head: bytes) -> Block:
    """The whole lines of a file's first chunk."""
    data = head + b"\n" if len(head) < CHUNK_BYTES else head[: _after_last_break(head)]
    if not data:
        raise FileFault(TOO_LONG, 1)
    return _checked(Block(data, 1, _newline_of(head)))


def blocks_of(chunks: Iterable[bytes], skip: int = 0) -> Generator[Block, None, None]:
    """Every line from byte `skip` on."""
    line, newline = 1, b""
    pending = b""  # the start of a line whose end has not come yet
    discarding = False
    for chunk in chunks:
        newline = newline or _newline_of(chunk)
        if skip:
            line += _count(chunk[:skip], newline)
            chunk, skip = chunk[skip:], max(skip - len(chunk), 0)
        end = _first_break(chunk)
        if not discarding and len(pending) + end > MAX_ROW_BYTES:
            yield Block((pending + chunk)[:1024] + newline, line, newline, too_long=True)
            pending, discarding = b"", True
        if discarding:
            chunk, discarding = chunk[end:], end == len(chunk)
        if cut := _after_last_break(chunk):
            data, pending = pending + memoryview(chunk)[:cut], b""
            yield _checked(Block(data, line, newline))
            line += _count(data, newline)
        pending += chunk[cut:]
    if pending:
        yield _checked(Block(pending + newline, line, newline))
