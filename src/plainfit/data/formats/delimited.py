"""Delimited text, cut into runs of whole rows that Polars parses side by side."""

import gzip
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice

import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data import base
from plainfit.data.columns import polars_cells
from plainfit.data.formats.files import File, damaged
from plainfit.data.formats.header import HEAD_ROWS, header_of
from plainfit.data.formats.layout import CheckedRows, Shape
from plainfit.data.formats.text import (
    TextRun,
    count_separators,
    decoded,
    head_of,
    lines_from,
    pieces_of,
    undecodable,
)
from plainfit.data.grid import NO_TYPES, SEARCHED_ROWS, Bare, Chunk, Grid, Span
from plainfit.data.options import Options

PIECE_BYTES = 6_000_000
PART_BYTES = 64_000_000


class DelimitedGrid(Grid):
    separator: str
    written = True

    def __init__(self, file: File, options: Options, names: Sequence[str]) -> None:
        head = head_of(file, options, HEAD_ROWS + (options.header_row or 0))
        index, self.header = header_of(head.rows, head.lines[:-1], names, options, file.name)
        self.file, self.name, self.small = file, file.name, file.small
        self.encoding, self.separator = options.encoding, head.separator
        self.first_line = head.lines[index + 1]
        self.row_bytes = head.row_bytes
        body = [row for row in head.rows[index + 1 :] if any(map(str.strip, row))]
        named = len(self.header) if options.names else len(head.rows[index])
        usual = max(named, sorted(map(len, body))[(len(body) - 1) // 2] if body else 0)
        self.shape = Shape(file.name, head.separator, len(self.header), named, usual)
        self.filled_to_end = all(len(row) == len(self.header) and row[-1] for row in body)
        self.empty = not body and head.lines[-1] <= HEAD_ROWS
        self.start = self._offset()

    def _offset(self) -> int | None:
        """Where the rows begin, if the bytes can be parsed as they are, with no decoding."""
        if self.encoding or self.small:
            return None
        with self.file.open() as stream:
            start = stream.read(1_000_000)
            if re.search(rb"\r[^\n]", start):
                return None
            stream.seek(3 if start.startswith(b"\xef\xbb\xbf") else 0)
            for _ in range(self.first_line - 1):
                stream.readline()
            return stream.tell()

    def stored(self, column: int) -> ColumnType | None:
        return None

    @contextmanager
    def _reader(self, span: Span | None) -> Iterator[Callable[[int], bytes]]:
        if self.start is None:
            with decoded(self.file, self.encoding) as text:
                for _ in islice(text, self.first_line - 1):
                    pass
                yield lambda n: ("\n" + text.read(n).lstrip("\ufeff") + text.readline()).encode()
            return
        with self.file.open() as stream:
            stream.seek(span.start if span else self.start)
            yield partial(lines_from, stream, span.stop if span else None)

    def _pieces(self, size: int, span: Span | None) -> Iterator[tuple[TextRun, bool]]:
        """Each, and whether it is the last. A blank one joins the one before, which has data."""
        blank = re.compile(rb'[\s"%b]*+' % re.escape(self.separator.encode()))
        line = span.line if span else self.first_line
        with self._reader(span) as read:
            pieces = pieces_of(read, line, size, self.separator, self.name)
            held, blanks = next(pieces, TextRun(b"\n", line, 0)), []
            for piece in chain(pieces, [None]):
                if piece and blank.fullmatch(piece.text):
                    blanks.append(piece.text[1:])
                    continue
                yield held._replace(text=b"".join([held.text, *blanks])), piece is None
                held, blanks = piece or held, []

    def sample(self, columns: Sequence[int]) -> Chunk:
        size = min(int(self.row_bytes * base.SAMPLE_ROWS), PIECE_BYTES)
        return next(self._loaders(size, columns, NO_TYPES, None))()

    def chunks(
        self, columns: Sequence[int], bare: Bare = NO_TYPES, span: Span | None = None
    ) -> Iterator[Callable[[], Chunk]]:
        size = min(int(self.row_bytes * base.block_rows(len(columns))), PIECE_BYTES)
        return self._loaders(size, columns, bare, span)

    def _loaders(
        self, size: int, columns: Sequence[int], bare: Bare, span: Span | None
    ) -> Iterator[Callable[[], Chunk]]:
        first = span is None or span.start == self.start
        for piece, last in self._pieces(size, span):
            yield partial(self._load, piece, columns, bare, first, last and (not span or span.last))
            first = False

    def spans(self) -> Sequence[Span | None]:
        """Only reading shows which line breaks are inside quotes, so this reads the file."""
        if self.start is None:
            return [None]
        with self.file.open() as stream:
            if isinstance(stream, gzip.GzipFile):
                return [None]
        spans = [Span(self.start, self.start, self.first_line, False)]
        with self._reader(None) as read:
            size = min(PIECE_BYTES, PART_BYTES)
            for piece in pieces_of(read, self.first_line, size, self.separator, self.name):
                start, stop = spans[-1][:2]
                if stop - start >= PART_BYTES and piece.text[:4_096].strip(b' \t\r\n",;|'):
                    spans.append(Span(stop, stop, piece.line, False))
                spans[-1] = spans[-1]._replace(stop=stop + piece.size)
        return [*spans[:-1], spans[-1]._replace(last=True)]

    def _load(
        self, piece: TextRun, columns: Sequence[int], bare: Bare, first: bool, last: bool
    ) -> Chunk:
        end = len(self.header) - 1
        hopeful = self.filled_to_end
        selected = [*columns, end] if end not in columns and (hopeful or not columns) else columns
        frame = self._parse(piece.text, selected, bare)
        layout = CheckedRows(piece, self.shape, frame.height)
        notes: tuple[str, ...] = ()
        empty: tuple[int, ...] = ()
        if not (hopeful and self._is_regular(piece.text, frame)):
            frame, empty = layout.without_blank_lines(frame)
            notes = layout.check_widths()
        if piece.literal_quote:
            notes += (f'In {self.name}, a quote inside a cell, as in 55" tv, is read as text.',)
        cells = {at: polars_cells(series) for at, series in zip(columns, frame, strict=False)}
        chunk = Chunk(frame.height, cells, layout.place, layout.lines, layout.words, first, last)
        texts = layout.labelled if first and last and frame.height <= SEARCHED_ROWS else tuple
        return chunk._replace(notes=notes, empty=empty, raw=layout.raw, texts=texts)

    def _is_regular(self, text: bytes, frame: pl.DataFrame) -> bool:
        """If no row is blank or short and the separators add up, then no row is long either."""
        end = len(self.header) - 1
        return (
            not frame[str(end)].null_count()
            and any(column.dtype != pl.String and not column.null_count() for column in frame)
            and count_separators(text, ord(self.separator)) == frame.height * end
        )

    def _parse(self, text: bytes, columns: Sequence[int], bare: Bare) -> pl.DataFrame:
        # The leading line break keeps Polars from taking text that starts "x^" for a zlib stream.
        scan = pl.scan_csv(
            text,
            has_header=False,
            separator=self.separator,
            schema={str(i): bare.get(i, pl.String) for i in range(len(self.header))},
            missing_columns="insert",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        try:
            return scan.select(map(str, columns)).collect()[1:]
        except pl.exceptions.ComputeError as error:
            if bare:
                return self._parse(text, columns, NO_TYPES)
            try:
                text.decode()
            except UnicodeDecodeError:
                raise undecodable(self.name, self.encoding) from None
            raise damaged(self.name, "a table", error) from None
