"""What Polars can stream with its types known: Parquet, Arrow, JSON Lines and lazy frames."""

import io
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data import base
from plainfit.data.columns import is_text, polars_cells, polars_type
from plainfit.data.encoded import decoded, is_encoded
from plainfit.data.formats import text
from plainfit.data.formats.files import File, damaged
from plainfit.data.frames import PolarsGrid
from plainfit.data.grid import (
    LABEL_COLUMNS,
    NO_TYPES,
    Cells,
    Chunk,
    Grid,
    Span,
    Unusable,
    Words,
    with_last,
)
from plainfit.errors import PlainfitError

PART_CELLS = 16_000_000
# In a large file of JSON Lines, the keys are those of this many records.
KEYED_RECORDS = 10_000
_IGNORE_ZONES = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_OFFSET_ZONE = re.compile(r"time_zone='(?!UTC'|[A-Z]\w*/)")


class ScanGrid(Grid):
    """`kind` is a file's format, for messages, and None for the user's own query."""

    scanned = True

    def __init__(self, scan: pl.LazyFrame, name: str, kind: str | None, small: bool) -> None:
        self.scan, self.name, self.kind, self.small = scan, name, kind, small
        with worded(name, kind), zones_unchecked():
            schema = scan.collect_schema()
            if kind in ("Parquet", "Arrow"):
                self.rows = scan.select(pl.len()).collect().item()
        self.header, self.dtypes = tuple(schema.names()), schema.dtypes()
        self.empty = self.rows == 0
        self._has_offsets = bool(_OFFSET_ZONE.search(str(schema)))

    def stored(self, column: int) -> ColumnType | None:
        dtype = self.dtypes[column]
        if isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > 38:
            raise Unusable("decimals of more than 38 digits")
        if is_encoded(dtype):
            dtype = decoded(self._head([column]).to_series()).dtype
        return polars_type(dtype)

    def _selected(self, columns: Sequence[int]) -> pl.LazyFrame:
        if self._has_offsets:
            os.environ[_IGNORE_ZONES] = "1"
        return self.scan.select(pl.nth(*(columns or [0])))

    def _head(self, columns: Sequence[int]) -> pl.DataFrame:
        with worded(self.name, self.kind):
            return self._selected(columns).head(base.SAMPLE_ROWS).collect()

    def sample(self, columns: Sequence[int]) -> Chunk:
        frame = self._head(columns)
        return self._load(frame, columns, 0, frame.height < base.SAMPLE_ROWS)

    def chunks(
        self,
        columns: Sequence[int],
        bare: Mapping[int, type[pl.DataType]] = NO_TYPES,
        span: Span | None = None,
    ) -> Iterator[Callable[[], Chunk]]:
        scan, start = self._selected(columns), span.start if span else 0
        if span:
            scan = scan.slice(start, span.stop - start)
        with worded(self.name, self.kind):
            batches = scan.collect_batches(chunk_size=base.block_rows(len(columns)))
            filled = (batch for batch in batches if batch.height)
            for frame, last in with_last(filled, pl.DataFrame(schema=scan.collect_schema())):
                yield partial(self._load, frame, columns, start, last and (not span or span.last))
                start += frame.height

    def spans(self) -> Sequence[Span | None]:
        size = max(PART_CELLS // len(self.header), 1)
        if self.rows is None or self.rows <= size:
            return [None]
        stops = [*range(size, self.rows, size), self.rows]
        return [Span(index * size, stop, 0, stop == self.rows) for index, stop in enumerate(stops)]

    def _load(self, frame: pl.DataFrame, columns: Sequence[int], start: int, last: bool) -> Chunk:
        cells = {c: _cells(series) for c, series in zip(columns, frame, strict=False)}

        def place(row: int) -> str:
            return f"row {start + row + 1} of {self.name}"

        def words(rows: range, most: int | None = LABEL_COLUMNS) -> Words:
            if not (texts := self.text_columns()[:most]):
                return {}
            with worded(self.name, self.kind):
                found = self._selected(texts).slice(start + rows.start, len(rows)).collect()
            return {at: series.to_list() for at, series in zip(texts, found, strict=True)}

        positions = partial(np.arange, start, start + frame.height)
        chunk = Chunk(frame.height, cells, place, positions, words, start == 0, last)
        return chunk._replace(all_words=partial(words, most=None))

    def text_columns(self) -> Sequence[int]:
        found = [at for at, dtype in enumerate(self.dtypes) if is_text(dtype)]
        return sorted(found, key=lambda at: at < len(self.header) - self.index_columns)


def _cells(series: pl.Series) -> Cells:
    return polars_cells(decoded(series, is_judged=True) if is_encoded(series.dtype) else series)


@contextmanager
def zones_unchecked() -> Iterator[None]:
    """Otherwise Polars panics at a file with a zone such as +05:30, even in an unused column.

    The variable is never removed, since that is unsafe while other threads read the environment.
    """
    before = os.environ.get(_IGNORE_ZONES, "0")
    os.environ[_IGNORE_ZONES] = "1"
    try:
        yield
    finally:
        os.environ[_IGNORE_ZONES] = before


@contextmanager
def worded(name: str, kind: str | None) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if kind == "JSON Lines":
            reason = str(error).partition("\n")[0][:200]
            raise PlainfitError(
                f"Cannot read {name} as JSON Lines ({reason}). It may be cut short, or have a bare "
                "NaN or Infinity, which JSON does not allow: write null instead."
            ) from None
        if kind:
            raise damaged(name, kind, error) from None
        raise PlainfitError(f"Polars could not compute {name}: {error}") from None


def json_grid(file: File, encoding: str | None) -> Grid:
    """Values are read as text, so that one odd record meets the same rules as one odd cell."""
    source = file.location
    with text.decoded(file, encoding) as stream, worded(file.name, "JSON Lines"):
        start = stream.read(1_000)
        is_array = start.lstrip("\ufeff \t\n").startswith("[")
        if is_array or encoding or file.small or start.startswith("\ufeff"):
            source = (start + stream.read()).removeprefix("\ufeff").encode()
            if is_array:
                frame = pl.read_json(io.BytesIO(source), infer_schema_length=None)
                return PolarsGrid(frame, file.name)
        records = None if file.small else KEYED_RECORDS
        if isinstance(source, str):
            source = source.replace("[", "[[]")  # this scan always takes its path for a pattern
        guessed = pl.scan_ndjson(source, infer_schema_length=records).collect_schema()
        schema = {key: kind if kind.is_nested() else pl.String for key, kind in guessed.items()}
        return ScanGrid(pl.scan_ndjson(source, schema=schema), file.name, "JSON Lines", file.small)
