"""A table so small that only the cost of a call counts."""

from benchmarks import data, fits
from benchmarks.contenders import r_call
from benchmarks.race import Entries, Job, Target

CALLS = 50


def entries(scale):
    frame, names, formula = data.table(200, 1), ["x1"], "y ~ x1"
    return Entries(
        ours=[
            *fits.from_frames(formula, frame, calls=CALLS),
            *fits.from_arrays(frame, names, calls=CALLS),
        ],
        peers=[
            fits.polars_ds(frame, names, calls=CALLS),
            fits.polars_ds_report(frame, names, calls=CALLS),
            fits.scikit_learn(frame, names, calls=CALLS),
            fits.statsmodels_formula(formula, frame, calls=CALLS),
            r_call(
                "R lm",
                [],
                frame,
                f"{{ model <- lm({formula}, d); summary(model); model }}",
                fits.R_ANSWER,
                calls=CALLS,
            ),
        ],
    )


JOBS = [Job("small", "200 rows x 1", entries, [Target(15, "statsmodels", ["statsmodels formula"])])]
