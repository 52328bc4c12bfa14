"""Delimited text, cut into runs of whole rows that Polars parses side by side."""

import csv
import gzip
import re
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from plainfit.blocks import ColumnType
from plainfit.errors import PlainfitError, counted
from plainfit.sources import base
from plainfit.sources.files import File, damaged
from plainfit.sources.grid import NO_TYPES, Cells, Chunk, Grid, Span, with_last
from plainfit.sources.header import HEAD_ROWS, header_of
from plainfit.sources.options import Options
from plainfit.sources.rows import Rows, blank_rows, count_lines, end_with, rows_of
from plainfit.sources.text import Piece, decoded, head_of, lines_from, pieces_of, undecodable

PIECE_BYTES = 8_000_000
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
        self.named_cells = len(self.header) if options.names else len(head.rows[index])
        widths = [len(row) for row in head.rows[index + 1 :] if any(map(str.strip, row))]
        self.usual_cells = max(self.named_cells, statistics.median_low(widths or [0]))
        self.empty = not widths and head.lines[-1] <= HEAD_ROWS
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

    def _pieces(self, size: int, span: Span | None = None) -> Iterator[Piece]:
        blank = re.compile(rb'[\s"%b]*+' % re.escape(self.separator.encode()))
        line = span.line if span else self.first_line
        with self._reader(span) as read:
            for piece in pieces_of(read, line, size, self.separator, self.name):
                if not blank.fullmatch(piece.text):
                    yield piece

    def sample(self, columns: Sequence[int]) -> Chunk:
        size = min(int(self.row_bytes * base.SAMPLE_ROWS), PIECE_BYTES)
        return next(self._loaders(size, columns, NO_TYPES, None))()

    def chunks(
        self,
        columns: Sequence[int],
        bare: Mapping[int, type[pl.DataType]] = NO_TYPES,
        span: Span | None = None,
    ) -> Iterator[Callable[[], Chunk]]:
        size = min(int(self.row_bytes * base.block_rows(len(columns))), PIECE_BYTES)
        return self._loaders(size, columns, bare, span)

    def _loaders(
        self,
        size: int,
        columns: Sequence[int],
        bare: Mapping[int, type[pl.DataType]],
        span: Span | None,
    ) -> Iterator[Callable[[], Chunk]]:
        first = span is None or span.start == self.start
        for piece, last in with_last(self._pieces(size, span), Piece(b"\n", self.first_line, 0)):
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
        self,
        piece: Piece,
        columns: Sequence[int],
        bare: Mapping[int, type[pl.DataType]],
        first: bool,
        last: bool,
    ) -> Chunk:
        rows = rows_of(piece.text, ord(self.separator))
        frame = self._parse(piece.text, columns or [0], bare)
        if frame.height != len(rows.cells):
            raise damaged(self.name, "a table", ValueError(f"near line {piece.line}"))
        if blank := blank_rows(piece.text, rows, ord(self.separator)):
            kept = np.delete(np.arange(frame.height), blank)
            frame, rows = frame[kept], Rows(*(values[kept] for values in rows))
        notes = self._check_widths(piece, rows)
        if piece.literal_quote:
            notes += (f'In {self.name}, a quote inside a cell, as in 55" tv, is read as text.',)
        cells: dict[int, Cells] = {
            column: series if series.dtype == pl.String else series.to_numpy()
            for column, series in zip(columns, frame, strict=False)
        }
        place, words = partial(self._place, piece, rows), partial(self._cells, piece, rows)
        return Chunk(frame.height, cells, place, words, first, last, notes)

    def _parse(
        self, text: bytes, columns: Sequence[int], bare: Mapping[int, type[pl.DataType]]
    ) -> pl.DataFrame:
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
            if "utf-8" in str(error).lower():
                raise undecodable(self.name, self.encoding) from None
            raise damaged(self.name, "a table", error) from None

    def _place(self, piece: Piece, rows: Rows, row: int) -> str:
        line = piece.line + count_lines(piece.text, int(rows.starts[row]))
        return f"line {line} of {self.name}"

    def _cells(self, piece: Piece, rows: Rows, row: int) -> list[str]:
        text = piece.text[rows.starts[row] : rows.stops[row]].decode(errors="replace")
        cut = text[: csv.field_size_limit() - 1].replace("\r", " ")
        return next(csv.reader([cut], delimiter=self.separator))

    def _check_widths(self, piece: Piece, rows: Rows) -> tuple[str, ...]:
        if not len(rows.cells):
            return ()
        if rows.cells.max() > self.named_cells:
            self._check_long_rows(piece, rows)
        short = np.flatnonzero(rows.cells < len(self.header))
        if not len(short):
            return ()
        if self.separator == " ":
            raise self._wrong_width(
                piece, rows, short[0], "Spaces cannot show which is absent: write NA in its place."
            )
        return (
            f"Some rows of {self.name} have fewer cells than there are columns. The cells at "
            "their ends are read as missing.",
        )

    def _check_long_rows(self, piece: Piece, rows: Rows) -> None:
        """Let trailing separators pass, unless a cell may have pushed an empty one outwards."""
        open_ended = end_with(piece.text, rows, ord(self.separator))
        usual = rows.cells == self.usual_cells
        often_empty = bool((open_ended & usual).any())
        plainly_trailing = open_ended & (rows.cells == self.named_cells + 1)
        if often_empty:
            plainly_trailing &= usual
        for row in np.flatnonzero((rows.cells > self.named_cells) & ~plainly_trailing).tolist():
            shifted = often_empty and rows.cells[row] > self.usual_cells
            extra = min(self.named_cells, self.usual_cells - shifted)
            if any(map(str.strip, self._cells(piece, rows, row)[extra:])):
                raise self._wrong_width(
                    piece,
                    rows,
                    row,
                    f"Put quotes around any cell that holds {self.separator!r}, or set separator, "
                    "header_row or names (--separator, --header-row, --names).",
                )

    def _wrong_width(self, piece: Piece, rows: Rows, row: int, fix: str) -> PlainfitError:
        cells = int(rows.cells[row])
        text = piece.text[rows.starts[row] : rows.stops[row]][:80].decode(errors="replace")
        return PlainfitError(
            f"Too {'many' if cells > len(self.header) else 'few'} cells in "
            f"{self._place(piece, rows, row)}: {cells:,}, for {counted(len(self.header), 'column')}"
            f". It reads {text!r}. {fix}"
        )
