"""One file, of any format, as batches of edges."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from typing import Any

import numpy as np

from consumers.edges import Columns, find_bad, to_batch
from consumers.fields import Fields
from consumers.files.ahead import Ahead
from consumers.files.blocks import TOO_LONG, Block, blocks_of, sample_of
from consumers.files.content import STANDARD_INPUT, Content, size_of
from consumers.files.history import Recognition, options_of
from consumers.files.json_lines import JsonLines, is_json
from consumers.files.limits import CHUNK_BYTES
from consumers.files.parquet import Parquet, is_parquet
from consumers.files.parsed import FileFault, Parsed
from consumers.source import EdgeBatch, Positions, Reject, SourceError

Paths = Iterable[str | os.PathLike[str]]


def name_of(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fsencode(path).decode(errors="replace")


@contextmanager
def naming(path: str, unit: str = "line") -> Iterator[None]:
    """Turns what goes wrong with a file into a SourceError that names it."""
    try:
        yield
    except FileFault as fault:
        place = name_of(path) if fault.line is None else f"{name_of(path)}, {unit} {fault.line}"
        raise SourceError(f"{place}: {fault}") from None
    except OSError as error:
        raise SourceError(f"{name_of(path)}: {error.strerror or error}") from None


class EdgeFile:
    """Opening reads only enough to refuse an unclear file. With `known`, rows that those files held are left out."""

    def __init__(self, path: str, fields: Fields, header: bool | None, known: Positions | None = None) -> None:
        self._path = path
        self.name = name_of(path)
        self.rows = 0
        with naming(path), ExitStack() as cleanup:
            self._content = content = Content(path, cleanup)
            exact_size = None
            if is_parquet(content.head):
                self._file = content.seekable_file()
                self._format: Any = Parquet(self._file, fields)
                exact_size = os.fstat(self._file.fileno()).st_size
            self.seen = None
            if known is not None:
                self.seen = Recognition(content.head, known, options_of(fields, header), exact_size)
            if exact_size is None:
                self._format = _text_format(content.head, fields, header)
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    @property
    def bytes_read(self) -> float:
        """Of the file as it is stored."""
        if isinstance(self._format, Parquet):
            return os.fstat(self._file.fileno()).st_size * self.rows / max(self._format.rows, 1)
        return self._content.bytes_read

    def batches(self, skip_bad: bool) -> Iterator[EdgeBatch]:
        parquet = isinstance(self._format, Parquet)
        with naming(self._path, "row" if parquet else "line"):
            for parsed in self._parse_parquet() if parquet else self._parse_text():
                batch = self._checked(parsed, skip_bad)
                self.rows += batch.records
                yield batch

    def _parse_text(self) -> Iterator[Parsed]:
        chunks, skip = self._content.chunks(), 0
        if self.seen:
            chunks, skip = self.seen.watch(chunks), self.seen.skip
        # Reading, inflating and hashing get a thread of their own, beside parsing.
        with closing(Ahead(blocks_of(chunks, max(skip, self._format.body)))) as blocks:
            for too_long, run in groupby(blocks, lambda block: block.too_long):
                yield from (_too_long if too_long else self._format.parse)(run)
        if not skip:
            self._format.check_total(self.rows)

    def _parse_parquet(self) -> Iterator[Parsed]:
        if not self.seen:
            yield from self._format.parse()
            return
        hashing = self.seen.watch(_chunks_at(self._file.fileno()))
        if self.seen.skip:  # an earlier file has the same size and start
            _exhaust(hashing)
            if self.seen.same_as:
                return
        for parsed in self._format.parse():
            yield parsed
            while self.seen.size < self.bytes_read and next(hashing, None):
                pass
        _exhaust(hashing)

    def _checked(self, parsed: Parsed, skip_bad: bool) -> EdgeBatch:
        fields = self._format.fields
        bad = find_bad(parsed.columns, fields) | parsed.bad
        rejects = []
        for index in sorted(bad):
            line, payload = parsed.locate(index)
            hint = "--weight none" if bad[index].startswith("the weight") else ""
            if not skip_bad:
                way_out = f", and {hint} ignores weights" if hint else ""
                raise FileFault(f"{bad[index]}; --skip-bad passes over such rows{way_out}", line)
            rejects.append(Reject(index, self.name, line, bad[index], payload, hint))
        return to_batch(parsed.columns.without(list(bad)), fields, len(parsed.columns.source), rejects)


def _text_format(head: bytes, fields: Fields, header: bool | None) -> Any:
    sample = sample_of(head)
    if is_json(sample):
        return JsonLines(sample, fields)
    from consumers.files.delimited import Delimited  # loads numba, which the other formats do without

    return Delimited(sample, len(head) < CHUNK_BYTES, fields, header)


def _too_long(blocks: Iterable[Block]) -> Iterator[Parsed]:
    nothing = np.zeros(1, np.int64)
    for block in blocks:
        yield Parsed(Columns(nothing, nothing), {0: TOO_LONG}, block.locate)


def _chunks_at(descriptor: int) -> Iterator[bytes]:
    """Leaves the file's own position to the Parquet reader."""
    offset = 0
    while chunk := os.pread(descriptor, CHUNK_BYTES, offset):
        offset += len(chunk)
        yield chunk


def _exhaust(chunks: Iterator[bytes]) -> None:
    for _ in chunks:
        pass


def check_file(path: str, fields: Fields, header: bool | None, known: Positions | None = None) -> int | None:
    """Refuse a missing or unclear file, and give its size. A pipe has none, and is not touched."""
    with naming(path):
        size = size_of(path)
    if size is not None:
        EdgeFile(path, fields, header, known).close()
    return size


def read_edges(
    paths: Paths, fields: Fields, header: bool | None = None, skip_bad: bool = False
) -> Generator[EdgeBatch, None, None]:
    """Every edge of these files, in order. "-" is standard input. Raises SourceError.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "payments.csv")
    ...     _ = path.write_text("from;to;weight\\nana;bo;1,5\\n")
    ...     [(batch.source.to_pylist(), batch.weight.tolist()) for batch in read_edges([path], Fields())]
    [(['ana'], [1.5])]
    """
    names = [os.fspath(path) for path in paths]
    for path in names[1:]:
        check_file(path, fields, header)
    for path in names:
        with closing(EdgeFile(path, fields, header)) as file:
            yield from file.batches(skip_bad)
