"""Robust and clustered standard errors, the fit included."""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks import data, fits
from benchmarks.race import Entries, Job, Target

ROWS, COLUMNS, CLUSTERS = 1_000_000, 10, 10_000
NAMES = data.predictors(COLUMNS)
FORMULA = data.formula(NAMES)


def robust(scale):
    frame = data.table(data.scaled(ROWS, scale), COLUMNS)
    return Entries(
        ours=[
            *fits.from_frames(FORMULA, frame, std_errors="HC3"),
            *fits.from_arrays(frame, NAMES, std_errors="HC3"),
        ],
        peers=[
            fits.polars_ds_report(frame, NAMES, std_err="hc3"),
            fits.statsmodels_arrays(frame, NAMES, cov_type="HC3"),
        ],
    )


def clustered(scale):
    rows = data.scaled(ROWS, scale)
    frame = data.table(rows, COLUMNS, {"firm": CLUSTERS * rows // ROWS})
    # Whole numbers from 0, which every peer takes fastest.
    frame = frame.with_columns(pl.col("firm").to_physical().rank("dense").cast(pl.Int64) - 1)
    firms = np.asarray(frame["firm"])
    labelled = frame.with_columns(pl.format("firm {}", "firm").cast(pl.Categorical))
    with_labels = fits.from_frames(FORMULA, labelled, cluster="firm")[0]
    return Entries(
        ours=[
            *fits.from_frames(FORMULA, frame, cluster="firm"),
            replace(with_labels, name="plainfit, Polars with labels"),
            *fits.from_arrays(frame, NAMES, cluster=firms),
        ],
        peers=[
            fits.fixest(FORMULA, frame, vcov="~firm"),
            fits.pyfixest(FORMULA, frame, vcov={"CRV1": "firm"}),
            fits.statsmodels_arrays(frame, NAMES, cov_type="cluster", cov_kwds={"groups": firms}),
        ],
    )


JOBS = [
    Job(
        "hc3",
        f"{ROWS:,} rows x {COLUMNS}, with HC3 errors",
        robust,
        [Target(2, "fastest peer", ["polars-ds report", "statsmodels OLS"])],
        most_megabytes=100,
    ),
    Job(
        "clustered",
        f"{ROWS:,} rows x {COLUMNS}, with errors clustered in {CLUSTERS:,} groups",
        clustered,
        [Target(3, "fastest peer", ["fixest", "pyfixest", "statsmodels OLS"])],
        most_megabytes=100,
    ),
]
