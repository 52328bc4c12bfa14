"""Predictions for a table of any size, written a block at a time as CSV or Parquet."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from plainfit.analysis.predicting.prediction import Options, Predictor, predictor
from plainfit.analysis.study import Study
from plainfit.blocks import Block, ColumnType, Values
from plainfit.errors import PlainfitError
from plainfit.files import as_path, atomic_write
from plainfit.passes.dataset import Dataset
from plainfit.sources.convert import as_text

_OWN_COLUMNS = ("prediction", "low", "high", "note")
# A spreadsheet runs a cell that starts with one of these, unless the cell is just a number.
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


@dataclass
class Written:
    rows: int = 0
    noted: int = 0
    unanswered: int = 0


@dataclass(frozen=True)
class Batch:
    """A table to predict, and those of its columns to copy beside the predictions."""

    model: Predictor
    data: Dataset
    options: Options
    keep: tuple[str, ...]

    @classmethod
    def of(cls, study: Study, new: Any, options: Options, keep: Sequence[str] = ()) -> "Batch":
        options.check(study)
        for name in keep:
            if name in _OWN_COLUMNS:
                raise PlainfitError(
                    f"Cannot keep {name!r}: the predictions have a column of that name.\n"
                    "Rename it in the file, or leave it out."
                )
        model, names = predictor(study), tuple(dict.fromkeys(keep))
        return cls(model, model.open(new, names), options, names)

    def frames(self, data: Dataset) -> Iterator[pl.DataFrame]:
        return data.stream(partial(self._frame, data))

    def head(self, rows: int | None = None) -> pl.DataFrame:
        """The first rows, or all of them."""

        def gather(data: Dataset) -> pl.DataFrame:
            frames = []
            for frame in self.frames(data):
                frames.append(frame)
                if rows is not None and sum(map(len, frames)) >= rows:
                    break
            return pl.concat(frames)[:rows]

        return self.data.settled(gather)

    def write(self, path: str | os.PathLike[str]) -> Written:
        writer = _WRITERS.get(as_path(path).suffix.lower())
        if writer is None:
            raise PlainfitError(
                f"Cannot tell how to write {os.fspath(path)}.\nEnd its name in .csv or .parquet."
            )
        # Late rows can change how a column is read, and then the file is begun again.
        return self.data.settled(partial(self._write, path, writer))

    def _write(self, path: str | os.PathLike[str], writer: "_Writer", data: Dataset) -> Written:
        written = Written()
        with atomic_write(path) as file:
            writer(_counting(self.frames(data), written), file)
        return written

    def _frame(self, data: Dataset, block: Block) -> pl.DataFrame:
        table, types = self.model.frame(self.options, block), data.table.types
        kept = [_copied(block.columns[name], types[name]).alias(name) for name in self.keep]
        return pl.DataFrame([*kept, *table.get_columns()])


def _copied(values: Values, type_: ColumnType) -> pl.Series:
    if isinstance(values, np.ndarray) and type_.kind == "number":
        return pl.Series(np.asarray(values, dtype=np.float64), nan_to_null=True)
    return as_text(values, type_)


def _counting(frames: Iterable[pl.DataFrame], written: Written) -> Iterator[pl.DataFrame]:
    for frame in frames:
        written.rows += len(frame)
        written.noted += frame["note"].count()
        written.unanswered += frame["prediction"].null_count()
        yield frame


def _as_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for at, frame in enumerate(frames):
        if not at:
            header = _inert(pl.Series(frame.columns)).to_list()
            pl.DataFrame([header], orient="row").write_csv(file, include_header=False)
        inert = (_inert(column) if column.dtype == pl.String else column for column in frame)
        pl.DataFrame(list(inert)).write_csv(file, include_header=False)


def _inert(text: pl.Series) -> pl.Series:
    """An apostrophe makes a spreadsheet show a cell as text."""
    live = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return text.zip_with(~live, "'" + text) if live.any() else text


def _as_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    # Polars cannot add to a Parquet file, but it can stream many small files into one.
    with tempfile.TemporaryDirectory(prefix="plainfit-") as folder:
        parts = []
        for at, frame in enumerate(frames):
            parts.append(Path(folder, f"{at}.parquet"))
            with as_os_error():
                frame.write_parquet(parts[-1], compression="lz4", statistics=False)
        with as_os_error():
            pl.scan_parquet(parts, glob=False).sink_parquet(file)


@contextmanager
def as_os_error() -> Iterator[None]:
    """Polars reports a full disk as a failed computation."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).rpartition(": ")[2]) from None


_Writer = Callable[[Iterable[pl.DataFrame], BinaryIO], None]
_WRITERS: dict[str, _Writer] = {
    "": _as_csv,
    ".csv": _as_csv,
    ".txt": _as_csv,
    ".parquet": _as_parquet,
    ".pq": _as_parquet,
}
