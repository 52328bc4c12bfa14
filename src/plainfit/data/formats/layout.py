"""The rows of one piece of delimited text, checked against the header."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from plainfit.data import totals
from plainfit.data.formats.files import damaged
from plainfit.data.formats.text import (
    Rows,
    TextRun,
    blank_rows,
    count_lines,
    end_with,
    lines_before,
    rows_of,
)
from plainfit.data.grid import Words
from plainfit.errors import PlainfitError, counted
from plainfit.linalg import Indices

_NEAR_ROWS = 128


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
        return self.piece.line + lines_before(self.piece.text, self.rows.starts)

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
        open_ended = end_with(self.piece.text, self.rows, ord(shape.separator))
        usual = cells == shape.usual_cells
        often_empty = bool((open_ended & usual).any())
        plainly_trailing = open_ended & (cells == shape.header_cells + 1)
        if often_empty:
            plainly_trailing &= usual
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
