"""Newey-West errors on one long series, the fit included."""

import numpy as np
import polars as pl

from benchmarks import data, fits
from benchmarks.race import Entries, Job, Target

ROWS, LAGS = 1_000_000, 10


def entries(scale):
    frame, formula = data.table(data.scaled(ROWS, scale), 10), data.formula(data.predictors(10))
    # Smoothing every column alike keeps the slopes, and correlates each row with the last.
    frame = frame.select(pl.all().ewm_mean(alpha=0.4), time=np.arange(len(frame)))
    return Entries(
        ours=fits.from_frames(formula, frame, std_errors="HAC", time="time", lags=LAGS),
        peers=[fits.fixest(formula, frame, vcov=f"NW({LAGS}) ~ time")],
    )


JOBS = [
    Job(
        "hac",
        f"{ROWS:,} rows x 10, with Newey-West errors of {LAGS} lags",
        entries,
        [Target(5, "fixest", ["fixest"])],
    )
]
