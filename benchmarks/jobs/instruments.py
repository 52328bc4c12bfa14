"""Two-stage least squares, with one endogenous predictor and one instrument."""

import numpy as np

from benchmarks import data, fits
from benchmarks.race import Entries, Job, Target

ROWS = 1_000_000
FORMULA = f"{data.formula(data.predictors(9))} | x10 ~ z"


def entries(scale):
    frame = data.table(data.scaled(ROWS, scale), 10)
    instrument, confounder = np.random.default_rng(3).standard_normal((2, len(frame)))
    shift = 0.6 * instrument + 0.5 * confounder
    frame = frame.with_columns(
        x10=frame["x10"] + frame["x10"].std() * shift,
        y=frame["y"] + 8 * shift + 10 * confounder,
        z=40 + 6 * instrument,
    )
    return Entries(ours=fits.from_frames(FORMULA, frame), peers=[fits.fixest(FORMULA, frame)])


JOBS = [
    Job(
        "instrument",
        f"{ROWS:,} rows x 10, one of them with an instrument",
        entries,
        [Target(5, "fixest", ["fixest"])],
    )
]
