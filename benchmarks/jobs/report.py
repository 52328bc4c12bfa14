"""The report on many rows against the same report on few. It has no peer."""

import tempfile
from pathlib import Path

import plainfit
from benchmarks import data
from benchmarks.contenders import call
from benchmarks.race import Entries, Job, Target

FEW = "plainfit, 3,000 rows"
MOST_BYTES = 2_000_000


def entries(scale):
    """Each run fits afresh, since a model keeps what its first report worked out."""
    names = data.predictors(10)

    def reporting(name, rows):
        frame = data.table(rows, len(names))

        def work():
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "report.html")
                plainfit.fit(data.formula(names), frame).report(path)
                return path.stat().st_size

        return call(name, work, lambda size: {"times 2 MB": max(size / MOST_BYTES, 1.0)})

    return Entries(
        ours=[reporting("plainfit, Polars", data.scaled(1_000_000, scale))],
        peers=[reporting(FEW, 3_000)],
    )


JOBS = [
    Job(
        "report",
        "1,000,000 rows x 10, from the table to the HTML file",
        entries,
        [Target(0.5, "3,000 rows", [FEW])],
    )
]
