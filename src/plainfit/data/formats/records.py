"""JSON: one array of records, or a record on each line."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data import base
from plainfit.data.columns import polars_cells, polars_type
from plainfit.data.formats.files import File, empty_file, first_line_of
from plainfit.data.formats.text import PIECE_BYTES, decoded, line_breaks, line_reader
from plainfit.data.frames import PolarsGrid
from plainfit.data.grid import NO_TYPES, Bare, Chunk, Grid, Span, Words, with_last
from plainfit.errors import PlainfitError
from plainfit.linalg import Indices

# In a large file of JSON Lines, the keys are those of this many records.
KEYED_RECORDS = 10_000


def json_grid(file: File, encoding: str | None) -> Grid:
    with decoded(file, encoding) as stream, _worded(file.name):
        start = stream.read(1_000).removeprefix("\ufeff")
        if not start.lstrip().startswith("["):
            return JsonLinesGrid(file, encoding)
        array = io.BytesIO((start + stream.read()).encode())
        return PolarsGrid(pl.read_json(array, infer_schema_length=None), file.name)


class _Records(NamedTuple):
    text: bytes
    breaks: Indices
    """The line break before each record, and the last one."""

    @staticmethod
    def of(text: bytes) -> "_Records":
        breaks = line_breaks(text)
        is_regular = (np.frombuffer(text, np.uint8)[breaks[:-1] + 1] == ord("{")).all()
        if not (is_regular and text.endswith(b"\n")):
            text = b"\n".join([b"", *filter(bytes.strip, text.split(b"\n")), b""])
            breaks = line_breaks(text)
        return _Records(text, breaks)


class JsonLinesGrid(Grid):
    """Values are read as text, so that one odd record meets the same rules as one odd cell."""

    parses_numbers = True

    def __init__(self, file: File, encoding: str | None) -> None:
        self.file, self.name, self.small, self._encoding = file, file.name, file.small, encoding
        with decoded(file, encoding) as stream:
            lines = list(islice(stream, None if file.small else KEYED_RECORDS))
            # Lines that end in CR alone are left to the decoder.
            is_plain = getattr(stream, "newlines", None) in (None, "\n", "\r\n", ("\n", "\r\n"))
        if not lines:
            raise empty_file(file.name)
        self._start = (3 if lines[0].startswith("\ufeff") else 0) if is_plain else None
        head = "".join(lines).removeprefix("\ufeff").encode()
        self._row_bytes = len(head) / len(lines)
        schema = pl.scan_ndjson(head, infer_schema_length=None).collect_schema()
        self.header = tuple(schema.names())
        self._nested = {at: kind for at, kind in enumerate(schema.dtypes()) if kind.is_nested()}

    def stored(self, column: int) -> ColumnType | None:
        return polars_type(self._nested.get(column, pl.String()))

    def text_columns(self) -> Sequence[int]:
        return [at for at in range(len(self.header)) if at not in self._nested]

    def sample(self, columns: Sequence[int]) -> Chunk:
        return next(self._loaders(base.SAMPLE_ROWS, columns, NO_TYPES))()

    def chunks(
        self, columns: Sequence[int], bare: Bare = NO_TYPES, span: Span | None = None
    ) -> Iterator[Callable[[], Chunk]]:
        return self._loaders(base.block_rows(len(columns)), columns, bare)

    def _loaders(
        self, rows: int, columns: Sequence[int], bare: Bare
    ) -> Iterator[Callable[[], Chunk]]:
        size, before = min(int(self._row_bytes * rows), PIECE_BYTES), 0
        with line_reader(self.file, self._encoding, self._start) as read:
            pieces = map(_Records.of, iter(partial(read, size), b"\n"))
            filled = (records for records in pieces if len(records.breaks) > 1)
            for records, last in with_last(filled, _Records.of(b"\n")):
                yield partial(self._load, records, columns, bare, before, last)
                before += len(records.breaks) - 1

    def _load(
        self, records: _Records, columns: Sequence[int], bare: Bare, before: int, last: bool
    ) -> Chunk:
        text, breaks = records
        frame, rows = self._parse(text, columns, bare), len(breaks) - 1

        def place(row: int) -> str:
            return f"row {before + row + 1} of {self.name}"

        def raw(part: range) -> str:
            return text[breaks[part.start] : breaks[part.stop]].decode(errors="replace")

        def words(part: range) -> Words:
            found = self._parse(raw(part).encode(), self.text_columns(), NO_TYPES)
            return {at: found[self.header[at]].to_list() for at in self.text_columns()}

        cells = {at: polars_cells(frame[self.header[at]]) for at in columns}
        positions = partial(np.arange, before, before + rows)
        return Chunk(rows, cells, place, positions, words, not before, last)

    def _parse(self, text: bytes, columns: Sequence[int], bare: Bare) -> pl.DataFrame:
        schema = {self.header[at]: bare.get(at, pl.String) for at in columns}
        if not schema or len(text) < 2:
            return pl.DataFrame(schema=schema)
        with _worded(self.name):
            try:
                return pl.read_ndjson(text, schema=schema)
            except pl.exceptions.ComputeError:
                if not bare:
                    raise
        return self._parse(text, columns, NO_TYPES)


@contextmanager
def _worded(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise PlainfitError(
            f"Cannot read {name} as JSON Lines ({first_line_of(error)}). It may be cut short, or "
            "have a bare NaN or Infinity, which JSON does not allow: write null instead."
        ) from None
