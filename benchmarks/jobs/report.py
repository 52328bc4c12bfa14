"""The report has no peer. Many rows are set against few, and many levels against their fit."""

import tempfile
from pathlib import Path

import plainfit
from benchmarks import data
from benchmarks.contenders import call
from benchmarks.race import Entries, Job, Target

FEW = "plainfit, 3,000 rows"
FIT = "plainfit, the fit alone"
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


def wide(name, description, levels):
    def entries(scale):
        counts = {column: data.scaled(count, scale, least=5) for column, count in levels.items()}
        frame = data.table(data.scaled(100_000, scale), 2, counts)

        def fit_and(method):
            def work():
                model = plainfit.fit(data.formula(["x1", "x2", *levels]), frame)
                if method:
                    with tempfile.TemporaryDirectory() as folder:
                        getattr(model, method)(Path(folder, "result"))
                return model.coef

            return call(f"plainfit, fit and {method}" if method else FIT, work, dict)

        return Entries(ours=[fit_and("report"), fit_and("save")], peers=[fit_and(None)])

    return Job(name, description, entries, [Target(0.2, "the fit", [FIT])], most_megabytes=1_500)


JOBS = [
    wide("report-levels", "100,000 rows and 4,900 levels, to a file", {"g": 4_900}),
    wide("report-crossed", "the same with two categories of 2,450", {"g": 2_450, "h": 2_450}),
    Job(
        "report",
        "1,000,000 rows x 10, from the table to the HTML file",
        entries,
        [Target(0.5, "3,000 rows", [FEW])],
    ),
]
