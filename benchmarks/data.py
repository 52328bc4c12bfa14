"""Seeded tables that resemble real ones: means far from zero, unequal scales, mild correlation."""

import getpass
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

CORRELATION = 0.3


def scaled(rows, scale, least=2_000):
    return max(round(rows * scale), min(rows, least))


def predictors(count):
    return [f"x{number}" for number in range(1, count + 1)]


def formula(terms):
    return f"y ~ {' + '.join(terms)}"


def table(rows, columns, levels=None, *, part=0):
    """A Polars frame of `y`, `x1`, `x2`, ... and an Enum for each name and count in `levels`.

    Tables that differ only in `part` are different rows of the same population.
    """
    population, draws = np.random.default_rng(1), np.random.default_rng([2, part])
    common = draws.standard_normal(rows)
    y = 500 + 20 * draws.standard_normal(rows)
    data = {}
    for name in predictors(columns):
        spread, mean = 10 ** population.uniform(-0.5, 2), population.uniform(1, 8)
        z = CORRELATION**0.5 * common + (1 - CORRELATION) ** 0.5 * draws.standard_normal(rows)
        data[name] = spread * (mean + z)
        y += population.choice([-1, 1]) * population.uniform(4, 12) * z
    for name, count in (levels or {}).items():
        sizes = population.lognormal(0, 0.7, count)
        codes = draws.choice(count, rows, p=sizes / sizes.sum())
        labels = [f"{name}{level:0{len(str(count))}}" for level in range(count)]
        data[name] = pl.Series(labels, dtype=pl.Enum(labels)).gather(codes)
        y += population.normal(0, 15, count)[codes]
    return pl.DataFrame({"y": y, **data})


def as_pandas(frame):
    """NumPy-backed columns, and a Categorical for each Enum."""
    return pd.DataFrame({column.name: _pandas_column(column) for column in frame})


def _pandas_column(column):
    if isinstance(column.dtype, pl.Enum):
        labels = column.dtype.categories.to_list()
        return pd.Categorical.from_codes(column.to_physical().to_numpy(), labels)
    return column.to_numpy()


def cache_folder():
    folder = Path(tempfile.gettempdir(), f"plainfit-benchmarks-{getpass.getuser()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def cached_file(name, write):
    """A file that `write(path)` makes once, and that later runs reuse."""
    path = cache_folder() / name
    if not path.exists():
        unfinished = path.with_name(f"unfinished-{name}")
        write(unfinished)
        unfinished.replace(path)
    return path


def csv_file(rows, columns, levels, *, currency=False):
    """With `currency`, the same values, with a dollar sign on each `y`."""
    part_rows = 1_000_000

    def write(path):
        with path.open("wb") as file:
            for part, start in enumerate(range(0, rows, part_rows)):
                frame = table(min(part_rows, rows - start), columns, {"g": levels}, part=part)
                frame = frame.with_columns(pl.col(float).round(4))
                if currency:
                    frame = frame.with_columns(y=pl.format("${}", "y"))
                frame.write_csv(file, include_header=part == 0)

    return cached_file(f"{rows}x{columns}-{levels}{'-currency' * currency}.csv", write)


def parquet_file(rows, columns):
    def write(path):
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            for part, start in enumerate(range(0, rows, 1_000_000)):
                frame = table(min(1_000_000, rows - start), columns, part=part)
                frame.write_ipc(Path(folder, f"{part:05}.arrow"))
            pl.scan_ipc(Path(folder, "*.arrow")).sink_parquet(path)

    return cached_file(f"{rows}x{columns}.parquet", write)
