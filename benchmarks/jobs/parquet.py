"""Fitted and checked from Parquet, as whole processes. Ten times the rows, beside one tenth."""

import sys
from dataclasses import replace
from functools import partial

from benchmarks import data
from benchmarks.contenders import process
from benchmarks.race import Entries, Job, Target

FORMULA = data.formula(data.predictors(10))
TENTH = "a tenth of the rows"
IN_PROPORTION = Target(0.1, "a tenth", [TENTH])


def command(formula, file_of, checks, rows):
    def line(file):
        return [sys.executable, "-m", "plainfit", "fit", file, formula, "--json"]

    def read(result):
        assert len(result["checks"]) >= checks
        return {row["term"]: row["estimate"] for row in result["coefficients"]}

    path, small = file_of(rows), file_of(2_000)
    return process(f"plainfit, {rows:,} rows", line, path, read, warm_up=small)


def beside_a_tenth(formula, file_of, rows, *, checks):
    """`file_of(rows)` gives a Parquet file. At least `checks` checks must be reported."""
    whole, tenth = (command(formula, file_of, checks, count) for count in (rows, rows // 10))
    return Entries(ours=[whole], peers=[replace(tenth, name=TENTH)])


def entries(scale):
    rows = 10 * data.scaled(10_000_000, scale, least=1_000_000)
    return beside_a_tenth(FORMULA, partial(data.parquet_file, columns=10), rows, checks=6)


JOBS = [
    Job(
        "parquet",
        "100,000,000 rows x 10 from Parquet, fitted and checked",
        entries,
        [IN_PROPORTION],
        most_megabytes=1_000,
        tolerance=0.05,  # They are different samples of one population.
    )
]
