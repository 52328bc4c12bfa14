"""Parquet and Arrow files. Polars reads the rows, and arro3 the declarations that Polars drops."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data.base import SAMPLE_ROWS
from plainfit.data.formats.files import File, damaged
from plainfit.data.formats.scans import ScanGrid, worded, zones_unchecked
from plainfit.data.text.labels import label_of
from plainfit.lazy import lazy

_NOT_IN_POLARS = re.compile("ListView|Union|Interval|RunEndEncoded|Decimal256")


class ColumnarGrid(ScanGrid):
    """With the index that pandas stored, and each category's levels in their stored order."""

    def __init__(self, file: File, kind: str) -> None:
        self.file, self.kind = file, kind
        with file.open() as stream:
            self._is_stream = stream.read(4) == b"\xff\xff\xff\xff"
        with worded(file.name, kind), zones_unchecked():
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
        if (
            isinstance(level, dict)
            and level["name"] is not None
            and str(level["name"]) not in header
        ):
            name = str(level["name"])
            number = pl.first().cast(pl.Int64) * level["step"] + level["start"]
            scan = scan.with_row_index(name).select(pl.nth(range(1, len(header) + 1)), number)
            names.append(name)
    return scan, len(names)
