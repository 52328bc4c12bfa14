"""Fitted and checked from Parquet, as whole processes. Ten times the rows, beside one tenth."""

import sys
from dataclasses import replace

from benchmarks import data
from benchmarks.contenders import process
from benchmarks.race import Entries, Job, Target

FORMULA = data.formula(data.predictors(10))


def command(rows):
    def line(file):
        return [sys.executable, "-m", "plainfit", "fit", file, FORMULA, "--json"]

    def read(result):
        assert len(result["checks"]) == 6
        return {row["term"]: row["estimate"] for row in result["coefficients"]}

    path, small = data.parquet_file(rows, 10), data.parquet_file(2_000, 10)
    return process(f"plainfit, {rows:,} rows", line, path, read, warm_up=small)


def entries(scale):
    rows = data.scaled(10_000_000, scale, least=1_000_000)
    tenth = command(rows)
    return Entries(ours=[command(10 * rows)], peers=[replace(tenth, name="a tenth of the rows")])


JOBS = [
    Job(
        "parquet",
        "100,000,000 rows x 10 from Parquet, fitted and checked",
        entries,
        [Target(0.1, "a tenth", ["a tenth of the rows"])],
        most_megabytes=1_000,
        tolerance=0.05,  # They are different samples of one population.
    )
]
