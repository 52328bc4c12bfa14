"""What Polars can stream with its types known: Parquet, Arrow and lazy frames."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data import base
from plainfit.data.base import SAMPLE_ROWS
from plainfit.data.columns import TEXT_TYPES, decoded, is_encoded, polars_cells, polars_type
from plainfit.data.formats.files import File, damaged
from plainfit.data.grid import (
    LABEL_COLUMNS,
    NO_TYPES,
    Bare,
    Cells,
    Chunk,
    Grid,
    Span,
    Unusable,
    Words,
    with_last,
)
from plainfit.data.text.labels import label_of
from plainfit.errors import PlainfitError
from plainfit.lazy import lazy

PART_CELLS = 16_000_000
_IGNORE_ZONES = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_OFFSET_ZONE = re.compile(r"time_zone='(?!UTC'|[A-Z]\w*/)")
_NOT_IN_POLARS = re.compile("ListView|Union|Interval|RunEndEncoded|Decimal256")


class ScanGrid(Grid):
    """`kind` is a file's format, for messages, and None for the user's own query."""

    scanned = True

    def __init__(self, scan: pl.LazyFrame, name: str, kind: str | None, small: bool) -> None:
        self.scan, self.name, self.kind, self.small = scan, name, kind, small
        with _worded(name, kind), _zones_unchecked():
            schema = scan.collect_schema()
            if kind:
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
        with _worded(self.name, self.kind):
            return self._selected(columns).head(base.SAMPLE_ROWS).collect()

    def sample(self, columns: Sequence[int]) -> Chunk:
        frame = self._head(columns)
        return self._load(frame, columns, 0, frame.height < base.SAMPLE_ROWS)

    def chunks(
        self, columns: Sequence[int], bare: Bare = NO_TYPES, span: Span | None = None
    ) -> Iterator[Callable[[], Chunk]]:
        scan, start = self._selected(columns), span.start if span else 0
        if span:
            scan = scan.slice(start, span.stop - start)
        with _worded(self.name, self.kind):
            batches = scan.collect_batches(chunk_size=base.block_rows(len(columns)))
            filled = (batch for batch in batches if batch.height)
            for frame, last in with_last(filled, pl.DataFrame(schema=scan.collect_schema())):
                yield partial(self._load, frame, columns, start, last and (not span or span.last))
                start += frame.height

    def spans(self) -> Sequence[Span | None]:
        rows = self.rows or 0
        if (count := min(-(-rows * len(self.header) // PART_CELLS), rows)) < 2:
            return [None]
        edges = [rows * part // count for part in range(count + 1)]
        return [Span(start, stop, 0, stop == rows) for start, stop in pairwise(edges)]

    def _load(self, frame: pl.DataFrame, columns: Sequence[int], start: int, last: bool) -> Chunk:
        cells = {c: _cells(series) for c, series in zip(columns, frame, strict=False)}

        def place(row: int) -> str:
            return f"row {start + row + 1} of {self.name}"

        def words(rows: range, most: int | None = LABEL_COLUMNS) -> Words:
            if not (texts := self.text_columns()[:most]):
                return {}
            with _worded(self.name, self.kind):
                found = self._selected(texts).slice(start + rows.start, len(rows)).collect()
            return {at: series.to_list() for at, series in zip(texts, found, strict=True)}

        positions = partial(np.arange, start, start + frame.height)
        chunk = Chunk(frame.height, cells, place, positions, words, start == 0, last)
        return chunk._replace(all_words=partial(words, most=None))

    def text_columns(self) -> Sequence[int]:
        found = [at for at, dtype in enumerate(self.dtypes) if type(dtype) in TEXT_TYPES]
        return sorted(found, key=lambda at: at < len(self.header) - self.index_columns)


def _cells(series: pl.Series) -> Cells:
    return polars_cells(decoded(series, is_judged=True) if is_encoded(series.dtype) else series)


@contextmanager
def _zones_unchecked() -> Iterator[None]:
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
def _worded(name: str, kind: str | None) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if kind:
            raise damaged(name, kind, error) from None
        raise PlainfitError(f"Polars could not compute {name}: {error}") from None


class ColumnarGrid(ScanGrid):
    """Parquet and Arrow. Polars reads the rows, and arro3 the declarations that Polars drops.

    Those are the index that pandas stored, and each category's levels in their stored order.
    """

    def __init__(self, file: File, kind: str) -> None:
        self.file, self.kind = file, kind
        with file.open() as stream:
            self._is_stream = stream.read(4) == b"\xff\xff\xff\xff"
        with _worded(file.name, kind), _zones_unchecked():
            try:
                scan = self._scan()
                stored = scan.collect_schema()
            except pl.exceptions.PanicException:
                scan = self._known_columns().lazy()
                stored = scan.collect_schema()
        self._categories, index = [], []
        # arro3 cannot read 128-bit integers, and only Polars writes them.
        if "Int128" not in str(stored):
            with self._batches() as batches:
                self._categories = [f.name for f in batches.schema if self._is_category(f)]
                pandas = json.loads(batches.schema.metadata.get(b"pandas", "{}"))
            index = pandas.get("index_columns", [])
        scan, self.index_columns = _index_last(scan, stored.names(), index)
        super().__init__(scan, file.name, kind, file.small)

    def _scan(self) -> pl.LazyFrame:
        if self.kind == "Parquet":
            return pl.scan_parquet(self.file.location, glob=False)
        if self._is_stream:  # it has no index to scan by
            return pl.read_ipc_stream(self.file.location).lazy()
        return pl.scan_ipc(self.file.location, glob=False)

    @contextmanager
    def _batches(self, parquet_rows: int = 1) -> Iterator[Any]:
        from arro3 import io

        read: Any = io.read_ipc_stream if self._is_stream else io.read_ipc
        if self.kind == "Parquet":
            read = partial(io.read_parquet, batch_size=parquet_rows)
        with self.file.open() as stream:
            try:
                yield read(stream)
            except Exception as error:  # noqa: BLE001  (arro3 has no class of its own)
                raise damaged(self.file.name, str(self.kind), error) from None

    def _known_columns(self) -> pl.DataFrame:
        with self._batches(SAMPLE_ROWS) as batches:
            table = batches.read_all()
        known = [field.name for field in table.schema if not _NOT_IN_POLARS.search(str(field.type))]
        return pl.DataFrame(table.select(known))

    def _is_category(self, field: Any) -> bool:
        """Polars keeps the order of its own, and Parquet keeps that of text only."""
        from arro3.core import DataType

        return (
            DataType.is_dictionary(field.type)
            and not any(key.startswith(b"_PL_") for key in field.metadata)
            and not (self.kind == "Parquet" and DataType.is_primitive(field.type.value_type))
        )

    @lazy
    def _levels(self) -> dict[str, tuple[str, ...]]:
        """From one row's batch, since a batch that spans row groups is coded anew."""
        from arro3.core import dictionary_dictionary

        with self._batches() as batches:
            first = next(batches)
        stored = {name: dictionary_dictionary(first[name]).to_pylist() for name in self._categories}
        return {name: tuple(map(label_of, levels)) for name, levels in stored.items()}

    def stored(self, column: int) -> ColumnType | None:
        stored, name = super().stored(column), self.header[column]
        if name in self._categories:
            return ColumnType("category", () if self.empty else self._levels[name])
        return stored


def _index_last(
    scan: pl.LazyFrame, header: Sequence[str], index: Sequence[Any]
) -> tuple[pl.LazyFrame, int]:
    """pandas gives each level of its index as a column's name, or as a range that is not stored."""
    names = [level for level in index if isinstance(level, str) and level in header]
    if names:
        order = sorted(range(len(header)), key=lambda at: header[at] in names)
        scan = scan.select(pl.nth(order))
    for level in index:
        is_named_range = isinstance(level, dict) and level["name"] is not None
        if is_named_range and (name := str(level["name"])) not in header:
            number = pl.first().cast(pl.Int64) * level["step"] + level["start"]
            scan = scan.with_row_index(name).select(pl.nth(range(1, len(header) + 1)), number)
            names.append(name)
    return scan, len(names)
