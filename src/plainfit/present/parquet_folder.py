"""Per-row results as a folder of Parquet files, each written where its rows are read."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from plainfit.checks.sums.influence import Influence, table_of
from plainfit.data.passes.dataset import Dataset
from plainfit.files import atomic_folder
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.predict.prediction import Options, predictor
from plainfit.present.prediction_files import as_os_error

_FILE_ROWS = 1_000_000


def write_rows(fit: Fit, folder: str | os.PathLike[str]) -> None:
    fit.estimator.require(Ability.LEVERAGE, "write_rows()")
    scanner = fit.scanner("write_rows()", fit.hat)
    with atomic_folder(folder) as draft:
        scanner.by_part(partial(table_of, Influence.of(fit)), partial(_write_part, draft))


def write_predictions(fit: Fit, new: Any, folder: str | os.PathLike[str], options: Options) -> None:
    options.check(fit)
    model = predictor(fit)

    def write(data: Dataset) -> None:
        with atomic_folder(folder) as draft:
            data.by_part(partial(model.frame, options), partial(_write_part, draft))

    model.open(new).settled(write)


def _write_part(folder: Path, part: int, frames: Iterator[pl.DataFrame]) -> None:
    """The names sort in row order, and a part that is run again writes the same files."""
    for number, frame in enumerate(_gathered(frames)):
        with as_os_error():
            frame.write_parquet(folder / f"part-{part:06}-{number:06}.parquet")


def _gathered(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    for frame in frames:
        waiting.append(frame)
        if sum(map(len, waiting)) >= _FILE_ROWS:
            yield pl.concat(waiting)
            waiting = []
    if waiting:
        yield pl.concat(waiting)
