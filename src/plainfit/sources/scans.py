"""What Polars can stream with its types known: Parquet, Arrow, JSON Lines and lazy frames."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import polars as pl

from plainfit.blocks import ColumnType
from plainfit.errors import PlainfitError
from plainfit.sources import base
from plainfit.sources.columns import is_text, polars_cells, polars_type
from plainfit.sources.files import File, damaged
from plainfit.sources.frames import LABEL_COLUMNS, polars_grid
from plainfit.sources.grid import NO_TYPES, Chunk, Grid, Span, with_last
from plainfit.sources.text import decoded

PART_CELLS = 16_000_000
# In a large file of JSON Lines, the keys are those of this many records.
KEYED_RECORDS = 10_000


class ScanGrid(Grid):
    """`kind` is a file's format, for messages, and None for the user's own query."""

    scanned = True

    def __init__(self, scan: pl.LazyFrame, name: str, kind: str | None, small: bool) -> None:
        self.scan, self.name, self.kind, self.small = scan, name, kind, small
        with _worded(name, kind):
            schema = scan.collect_schema()
            if kind in ("Parquet", "Arrow"):
                self.rows = scan.select(pl.len()).collect().item()
        self.header, self.dtypes = tuple(schema.names()), schema.dtypes()
        self.empty = self.rows == 0

    def stored(self, column: int) -> ColumnType | None:
        return polars_type(self.dtypes[column])

    def _selected(self, columns: Sequence[int]) -> pl.LazyFrame:
        return self.scan.select(pl.nth(*(columns or [0])))

    def sample(self, columns: Sequence[int]) -> Chunk:
        with _worded(self.name, self.kind):
            frame = self._selected(columns).head(base.SAMPLE_ROWS).collect()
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
        with _worded(self.name, self.kind):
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
        cells = {c: polars_cells(series) for c, series in zip(columns, frame, strict=False)}

        def place(row: int) -> str:
            return f"row {start + row + 1} of {self.name}"

        def words(row: int) -> list[str]:
            if not any(map(is_text, self.dtypes[:LABEL_COLUMNS])):
                return []
            with _worded(self.name, self.kind):
                return polars_grid(self.scan.slice(start + row, 1).collect()).words(0)

        return Chunk(frame.height, cells, place, words, start == 0, last)


@contextmanager
def _worded(name: str, kind: str | None) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if kind == "JSON Lines" and str(error).endswith(("('N')", "('I')")):
            raise PlainfitError(
                f"{name} has a bare NaN or Infinity, which JSON does not allow. Write null instead."
            ) from None
        if kind:
            raise damaged(name, kind, error) from None
        raise PlainfitError(f"Polars could not compute {name}: {error}") from None


def parquet_grid(file: File) -> Grid:
    with _worded(file.name, "Parquet"):
        scan = pl.scan_parquet(file.location, glob=False)
        stored = scan.collect_schema()
        folders = {key: value for key, value in file.partition.items() if key not in stored}
        scan = scan.with_columns(pl.lit(v, pl.String).alias(key) for key, v in folders.items())
    return ScanGrid(scan, file.name, "Parquet", file.small)


def arrow_grid(file: File) -> Grid:
    with file.open() as stream, _worded(file.name, "Arrow"):
        if stream.read(4) == b"\xff\xff\xff\xff":  # the stream format has no index to scan by
            return polars_grid(pl.read_ipc_stream(file.location), file.name)
        return ScanGrid(pl.scan_ipc(file.location, glob=False), file.name, "Arrow", file.small)


def json_grid(file: File, encoding: str | None) -> Grid:
    """Values are read as text, so that one odd record meets the same rules as one odd cell."""
    source = file.location
    with decoded(file, encoding) as stream, _worded(file.name, "JSON Lines"):
        start = stream.read(1_000)
        is_array = start.lstrip("\ufeff \t\n").startswith("[")
        if is_array or encoding or file.small or start.startswith("\ufeff"):
            source = (start + stream.read()).removeprefix("\ufeff").encode()
            if is_array:
                frame = pl.read_json(io.BytesIO(source), infer_schema_length=None)
                return polars_grid(frame, file.name)
        records = None if file.small else KEYED_RECORDS
        if isinstance(source, str):
            source = source.replace("[", "[[]")  # this scan always takes its path for a pattern
        guessed = pl.scan_ndjson(source, infer_schema_length=records).collect_schema()
        schema = {key: kind if kind.is_nested() else pl.String for key, kind in guessed.items()}
        return ScanGrid(pl.scan_ndjson(source, schema=schema), file.name, "JSON Lines", file.small)
