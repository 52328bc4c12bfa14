"""Numeric columns in memory, from tall and thin to short and wide."""

from functools import partial

from benchmarks import data, fits
from benchmarks.race import Entries, Job, Target

COEFFICIENTS_ONLY = ["polars-ds lin_reg", "scikit-learn Ridge"]
WITH_ERRORS = ["polars-ds report", "statsmodels OLS", "fixest"]


def entries(rows, columns, scale):
    frame, names = data.table(data.scaled(rows, scale), columns), data.predictors(columns)
    formula = data.formula(names)
    return Entries(
        ours=[*fits.from_frames(formula, frame), *fits.from_arrays(frame, names)],
        peers=[
            fits.polars_ds(frame, names),
            fits.scikit_learn(frame, names),
            fits.polars_ds_report(frame, names),
            fits.statsmodels_arrays(frame, names),
            fits.fixest(formula, frame, slow=True),
        ],
    )


def job(rows, columns, over_coefficients, over_errors):
    return Job(
        f"dense-{columns}",
        f"{rows:,} rows x {columns}",
        partial(entries, rows, columns),
        [
            Target(over_coefficients, "coefficients only", COEFFICIENTS_ONLY),
            Target(over_errors, "with errors", WITH_ERRORS),
        ],
        most_megabytes=100,
    )


JOBS = [
    job(8_000_000, 1, 3, 8),
    job(4_000_000, 4, 2.5, 5),
    job(1_500_000, 24, 2, 5),
    job(400_000, 100, 2, 4),
    job(80_000, 350, 1.5, 4),
]
