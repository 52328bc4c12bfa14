"""Delimited text, cut into runs of whole rows that Polars parses side by side."""

import csv
import gzip
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data import base, totals
from plainfit.data.columns import polars_cells
from plainfit.data.formats.files import File, damaged
from plainfit.data.formats.header import HEAD_ROWS, header_of
from plainfit.data.formats.text import (
    PIECE_BYTES,
    Rows,
    TextRun,
    blank_rows,
    count_lines,
    count_separators,
    head_of,
    line_breaks,
    line_reader,
    pieces_of,
    rows_of,
    undecodable,
)
from plainfit.data.grid import NO_TYPES, SEARCHED_ROWS, Bare, Chunk, Grid, Span, Words
from plainfit.data.options import Options
from plainfit.errors import PlainfitError, counted
from plainfit.linalg import Indices

PART_BYTES = 64_000_000
_NEAR_ROWS = 128


class DelimitedGrid(Grid):
    separator: str
    written = parses_numbers = True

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
        with self.file.open() as stream:
            # Unzipping a small file twice would cost more than decoding it.
            if self.encoding or (self.small and isinstance(stream, gzip.GzipFile)):
                return None
            start = stream.read(-1 if self.small else 1_000_000)
            if b"\r" in start and re.search(rb"\r[^\n]", start):
                return None
            stream.seek(0)
            for _ in range(self.first_line - 1):
                stream.readline()
            # The mark may follow a header that was put before an export.
            return stream.tell() + 3 * (stream.read(3) == BOM_UTF8)

    def stored(self, column: int) -> ColumnType | None:
        return None

    def _reader(self, span: Span | None) -> AbstractContextManager[Callable[[int], bytes]]:
        start, stop = span[:2] if span else (self.start, None)
        return line_reader(self.file, self.encoding, start, stop, self.first_line - 1)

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
        needs_end = end not in columns and (self.filled_to_end or not columns)
        selected = [*columns, end] if needs_end else columns
        frame = self._parse(piece.text, selected, bare)
        layout = CheckedRows(piece, self.shape, frame.height)
        notes: tuple[str, ...] = ()
        empty: tuple[int, ...] = ()
        if not (self.filled_to_end and self._is_regular(piece.text, frame)):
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


class Shape(NamedTuple):
    name: str
    separator: str
    columns: int
    header_cells: int
    """More than `columns` if the header ends in separators."""
    usual_cells: int
    """More again if most rows end in a separator that the header lacks."""


@dataclass
class CheckedRows:
    """The rows of one piece, checked against the header."""

    piece: TextRun
    shape: Shape
    height: int
    """The rows that Polars found, blank lines among them."""
    _rows: Rows | None = None

    @property
    def rows(self) -> Rows:
        """Found when first needed: regular text needs them only for a message."""
        if self._rows is None:
            self._rows = rows_of(self.piece.text, ord(self.shape.separator))
        return self._rows

    def place(self, row: int) -> str:
        line = self.piece.line + count_lines(self.piece.text, int(self.rows.starts[row]))
        return f"line {line} of {self.shape.name}"

    def lines(self) -> Indices:
        return self.piece.line + line_breaks(self.piece.text).searchsorted(self.rows.starts) - 1

    def raw(self, rows: range) -> str:
        start, stop = self.rows.starts[rows[0]], self.rows.stops[rows[-1]]
        return self.piece.text[start:stop].decode(errors="replace")

    def words(self, rows: range) -> Words:
        columns = self.shape.columns
        padded = ((cells + [""] * columns)[:columns] for cells in self._cells_in(rows))
        return dict(enumerate(zip(*padded, strict=True)))

    def labelled(self) -> Iterator[Sequence[str | None]]:
        """Where each label first occurs, the cells above and below it."""
        text = self.piece.text
        whole = pl.Series([text]).cast(pl.String, strict=False).fill_null("")
        for ending in whole.str.extract_all(totals.endings(self.shape.separator))[0].unique():
            row = int(self.rows.starts.searchsorted(text.find(ending.encode()) + 1, "right")) - 1
            near = range(max(row - _NEAR_ROWS, 0), min(row + _NEAR_ROWS, len(self.rows.starts)))
            if places := [at for at, cell in enumerate(self.cells(row)) if totals.is_label(cell)]:
                words = self.words(near)
                yield from (words[at] for at in places if at in words)

    def cells(self, row: int) -> list[str]:
        return next(self._cells_in(range(row, row + 1)))

    def _cells_in(self, rows: range) -> Iterator[list[str]]:
        longest = csv.field_size_limit() - 1
        for start, stop in self._extents(rows):
            text = self.piece.text[start:stop].decode(errors="replace")[:longest].replace("\r", " ")
            if '"' in text:
                yield next(csv.reader([text], delimiter=self.shape.separator))
            else:
                yield text.split(self.shape.separator)

    def _extents(self, rows: range) -> Iterable[tuple[int, int]]:
        """The first and last rows of regular text are found without finding the others."""
        text = self.piece.text
        if self._rows is None and len(rows) == 1 and rows[0] in (0, self.height - 1):
            start = text.rfind(b"\n", 0, -1) + 1 if rows[0] else 1
            stop = text.find(b"\n", start)
            if stop > start and text.count(b'"', start, stop) % 2 == 0:
                return [(start, stop - text.endswith(b"\r", start, stop))]
        starts, stops = (ends[rows.start : rows.stop].tolist() for ends in self.rows[:2])
        return zip(starts, stops, strict=True)

    def without_blank_lines(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, tuple[int, ...]]:
        """An empty row stays if it has a cell for each column, as in ",,". Those are given too."""
        if frame.height != len(self.rows.cells):
            raise damaged(self.shape.name, "a table", ValueError(f"after line {self.piece.line}"))
        blank = blank_rows(self.piece.text, self.rows, ord(self.shape.separator))
        kept = ~blank | (self.rows.cells >= self.shape.columns)
        if not kept.all():
            self._rows = Rows(*(values[kept] for values in self.rows))
            frame, blank = frame.filter(kept), blank[kept]
        return frame, tuple(np.flatnonzero(blank).tolist())

    def check_widths(self) -> tuple[str, ...]:
        """Refuses a row that is too long, and returns a note if any is too short."""
        shape, cells = self.shape, self.rows.cells
        if (cells > shape.header_cells).any():
            self._check_long_rows()
        short = np.flatnonzero(cells < shape.columns)
        if not len(short):
            return ()
        if shape.separator == " ":
            raise self._refusal(short[0], "Spaces cannot show which is absent: write NA for it.")
        return (
            f"Some rows of {shape.name} have fewer cells than there are columns. The cells at "
            "their ends are read as missing.",
        )

    def _check_long_rows(self) -> None:
        """Let trailing separators pass, unless a cell may have pushed an empty one outwards."""
        shape, cells = self.shape, self.rows.cells
        data, mark = np.frombuffer(self.piece.text, np.uint8), ord(shape.separator)
        open_ended = data[self.rows.stops - 1] == mark
        usual = cells == shape.usual_cells
        often_empty = bool((open_ended & usual).any())
        plainly_trailing = open_ended & usual if often_empty else open_ended.copy()
        # A row's extra cells are empty if it ends in as many separators.
        rows, reach = np.flatnonzero(plainly_trailing), 2
        while len(rows := rows[cells[rows] - shape.header_cells >= reach]):
            plainly_trailing[rows] &= data[self.rows.stops[rows] - reach] == mark
            rows, reach = rows[plainly_trailing[rows]], reach + 1
        for row in np.flatnonzero((cells > shape.header_cells) & ~plainly_trailing).tolist():
            shifted = often_empty and cells[row] > shape.usual_cells
            extra = min(shape.header_cells, shape.usual_cells - shifted)
            if any(map(str.strip, self.cells(row)[extra:])):
                raise self._refusal(
                    row,
                    f"Put quotes around any cell that holds {shape.separator!r}, or set separator, "
                    "header_row or names (--separator, --header-row, --names).",
                )

    def _refusal(self, row: int, fix: str) -> PlainfitError:
        cells, columns = int(self.rows.cells[row]), self.shape.columns
        text = self.raw(range(row, row + 1))
        return PlainfitError(
            f"Too {'many' if cells > columns else 'few'} cells in {self.place(row)}: {cells:,}, "
            f"for {counted(columns, 'column')}. It reads {text[:80]!r}. {fix}"
        )
