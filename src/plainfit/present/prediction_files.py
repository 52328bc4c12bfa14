"""Results for each row of a table of any size, written a block at a time.

They go to one CSV or Parquet file, or to a folder of Parquet files written where the rows are read.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
import polars as pl

from plainfit.blocks import Block, ColumnType, Values
from plainfit.data.passes.dataset import Dataset
from plainfit.data.text.convert import as_text
from plainfit.errors import PlainfitError
from plainfit.files import as_path, atomic_folder, atomic_write
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.integers import reaches_long, unrounded
from plainfit.predict.prediction import PredictOptions, Predictor
from plainfit.predict.verdict import COLUMNS, Actual, Judge, predictor_for

T = TypeVar("T")

_OWN_COLUMNS = ("prediction", "low", "high", "note")
# A spreadsheet runs a cell that starts with one of these, unless the cell is just a number.
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_FILE_ROWS, _FILE_CELLS = 1_000_000, 8_000_000


class _LongIntegers(Exception):
    """A kept column, by name, has whole numbers that floats would round."""


@dataclass
class Written:
    rows: int = 0
    noted: int = 0
    unanswered: int = 0

    def counted(self, frame: pl.DataFrame) -> pl.DataFrame:
        self.rows += len(frame)
        self.noted += frame["note"].count()
        self.unanswered += frame["prediction"].null_count()
        return frame


@dataclass(frozen=True)
class Batch:
    """A table to predict, and those of its columns to copy beside the predictions."""

    model: Predictor | Judge
    data: Dataset
    options: PredictOptions
    keep: tuple[str, ...]
    as_digits: frozenset[str] = frozenset()
    """Numeric columns that are copied as text, so that no digit is lost."""

    @classmethod
    def of(
        cls,
        fit: Fit,
        new: Any,
        options: PredictOptions,
        keep: Sequence[str] = (),
        actual: Actual | None = None,
    ) -> "Batch":
        model, names = predictor_for(fit, options, actual), tuple(dict.fromkeys(keep))
        for name in keep:
            if name in _OWN_COLUMNS or (actual is not None and name in COLUMNS):
                raise PlainfitError(
                    f"Cannot keep {name!r}: the predictions have a column of that name.\n"
                    "Rename it in the file, or leave it out."
                )
        return cls(model, model.open(new, names), options, names)

    def frames(self, data: Dataset) -> Iterator[pl.DataFrame]:
        return data.stream(partial(self._frame, data))

    def head(self, rows: int | None = None) -> pl.DataFrame:
        """The first rows, or all of them."""
        wanted = inf if rows is None else rows
        return self._with_restarts(
            lambda batch, data: next(_gathered(batch.frames(data), wanted))[:rows]
        )

    def write(self, path: str | os.PathLike[str]) -> Written:
        writer = _WRITERS.get(as_path(path).suffix.lower())
        if writer is None:
            raise PlainfitError(
                f"Cannot tell how to write {os.fspath(path)}.\nEnd its name in .csv or .parquet."
            )

        def write(batch: Batch, data: Dataset) -> Written:
            written = Written()
            with atomic_write(path) as file:
                writer(map(written.counted, batch.frames(data)), file)
            return written

        return self._with_restarts(write)

    def _with_restarts(self, work: Callable[["Batch", Dataset], T]) -> T:
        """Late rows can change how a column is read or written, and then the work starts again."""
        try:
            return self.data.with_restarts(partial(work, self))
        except _LongIntegers as found:
            return replace(self, as_digits=self.as_digits.union(found.args))._with_restarts(work)

    def _frame(self, data: Dataset, block: Block) -> pl.DataFrame:
        table, types = self.model.frame(self.options, block), data.table.types
        kept = [self._copied(n, block.columns[n], types[n]).alias(n) for n in self.keep]
        return pl.DataFrame([*kept, *table.get_columns()])

    def _copied(self, name: str, values: Values, type_: ColumnType) -> pl.Series:
        if not isinstance(values, np.ndarray) or type_.kind != "number" or name in self.as_digits:
            return as_text(values, type_)
        if unrounded(values).dtype.kind != "f" and reaches_long(values):
            raise _LongIntegers(name)
        return pl.Series(np.asarray(values, dtype=np.float64), nan_to_null=True)


def _as_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for at, frame in enumerate(frames):
        if not at:
            header = _escaped(pl.Series(frame.columns)).to_list()
            pl.DataFrame([header], orient="row").write_csv(file, include_header=False)
        escaped = (_escaped(column) if column.dtype == pl.String else column for column in frame)
        pl.DataFrame(list(escaped)).write_csv(file, include_header=False)


def _escaped(text: pl.Series) -> pl.Series:
    """An apostrophe makes a spreadsheet show a cell as text."""
    is_formula = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return text.zip_with(~is_formula, "'" + text) if is_formula.any() else text


def _as_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    # Polars cannot add to a Parquet file, but it can stream many small files into one.
    with tempfile.TemporaryDirectory(prefix="plainfit-") as folder:
        parts = []
        for at, frame in enumerate(frames):
            parts.append(Path(folder, f"{at}.parquet"))
            with _as_os_error():
                frame.write_parquet(parts[-1], compression="lz4", statistics=False)
        with _as_os_error():
            pl.scan_parquet(parts, glob=False).sink_parquet(file)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Polars reports a full disk as a failed computation."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).rpartition(": ")[2]) from None


_WRITERS = {
    **dict.fromkeys(("", ".csv", ".txt"), _as_csv),
    **dict.fromkeys((".parquet", ".pq"), _as_parquet),
}


def write_rows(fit: Fit, folder: str | os.PathLike[str], full: bool) -> None:
    # Predicting should not pay for importing the checks.
    from plainfit.checks.sums.influence import row_pass

    scanner, of_rows, most_rows = row_pass(fit, full, "write_rows()")
    with atomic_folder(folder) as draft:
        if full:
            # A whole block's table could be gigabytes, so each piece is made as it is written.
            scanner.by_part(_unchanged, partial(_write_in_turn, draft, of_rows), most_rows)
        else:
            scanner.by_part(of_rows, partial(_write_part, draft), most_rows)


def _unchanged(rows: T) -> T:
    return rows


def _write_in_turn(
    folder: Path,
    table: Callable[[FittedRows], pl.DataFrame],
    part: int,
    pieces: Iterator[FittedRows],
) -> None:
    _write_part(folder, part, map(table, pieces))


def write_predictions(
    fit: Fit,
    new: Any,
    folder: str | os.PathLike[str],
    options: PredictOptions,
    actual: Actual | None = None,
) -> None:
    model = predictor_for(fit, options, actual)

    def write(data: Dataset) -> None:
        with atomic_folder(folder) as draft:
            data.by_part(partial(model.frame, options), partial(_write_part, draft))

    model.open(new).with_restarts(write)


def _write_part(folder: Path, part: int, frames: Iterator[pl.DataFrame]) -> None:
    """The names sort in row order, and a part that is run again writes the same files."""
    for number, frame in enumerate(_gathered(frames, _FILE_ROWS, _FILE_CELLS)):
        with _as_os_error():
            frame.write_parquet(folder / f"part-{part:06}-{number:06}.parquet")


def _gathered(
    frames: Iterator[pl.DataFrame], rows: float, cells: float = inf
) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    for frame in frames:
        waiting.append(frame)
        if sum(map(len, waiting)) >= min(rows, cells / frame.width):
            yield pl.concat(waiting)
            waiting = []
    if waiting:
        yield pl.concat(waiting)
