"""Inputs away from the tuned path. Each is held to twice its fastest peer with standard errors."""

import numpy as np
import polars as pl

import plainfit
from benchmarks import data, fits
from benchmarks.contenders import call, prepared_call, r_call
from benchmarks.race import Entries, Job, Target

ROWS, NAMES = 1_000_000, data.predictors(10)
FORMULA = data.formula(NAMES)
ABSORBING = ["fixest", "pyfixest"]
SKIPPING = ["polars-ds report", "fixest"]
DENSE = [*SKIPPING, "statsmodels OLS"]


def table(scale, levels=None):
    return data.table(data.scaled(ROWS, scale), len(NAMES), levels)


def text(scale):
    frame = table(scale, {"town": 200, "month": 12})
    formula, absorbed = f"{FORMULA} + town + month", f"{FORMULA} | town + month"
    worded = frame.with_columns(pl.col("town", "month").cast(pl.String))
    in_pandas = data.as_pandas(frame).astype({"town": "str", "month": "str"})

    def ours(name, rows):
        def work():
            return plainfit.fit(formula, rows).coefficients()

        return call(f"plainfit, {name}", work, fits.table_answer)

    return Entries(
        ours=[ours("Polars", worded), ours("pandas", in_pandas)],
        peers=[fits.fixest(absorbed, worded), fits.pyfixest(absorbed, worded)],
    )


def missing(scale):
    frame, draws = table(scale), np.random.default_rng(3)
    gaps = (
        frame[name].clone().scatter(draws.choice(len(frame), len(frame) // 50), None)
        for name in NAMES[:3]
    )
    frame = frame.with_columns(gaps)
    return Entries(
        ours=fits.from_frames(FORMULA, frame),
        peers=[
            fits.polars_ds_report(frame, NAMES, null_policy="skip"),
            fits.fixest(FORMULA, frame),
        ],
    )


def weights(scale):
    frame = table(scale)
    frame = frame.with_columns(w=np.random.default_rng(3).lognormal(size=len(frame)))
    return Entries(
        ours=fits.from_frames(FORMULA, frame, weights="w"),
        peers=[
            # polars-ds 0.13 fails on weights under Polars 2.
            fits.statsmodels_arrays(frame, NAMES, weights="w"),
            fits.fixest(FORMULA, frame, more=", weights = ~w"),
        ],
    )


def interactions(scale):
    frame, formula = table(scale, {"g": 12}), "y ~ x1 * x2 + x3 * g + I(x4^2) + x4"
    return Entries(ours=fits.from_frames(formula, frame), peers=[fits.fixest(formula, frame)])


def levels(scale):
    frame = table(scale, {"g": data.scaled(2_000, scale, least=50)})
    absorbed = f"{FORMULA} | g"
    return Entries(
        ours=fits.from_frames(f"{FORMULA} + g", frame),
        peers=[fits.fixest(absorbed, frame), fits.pyfixest(absorbed, frame)],
    )


def dense(frame, calls=1):
    return Entries(
        ours=[
            *fits.from_frames(FORMULA, frame, calls=calls),
            *fits.from_arrays(frame, NAMES, calls=calls),
        ],
        peers=[
            fits.polars_ds_report(frame, NAMES, calls=calls),
            fits.statsmodels_arrays(frame, NAMES, calls=calls, slow=calls == 1),
            fits.fixest(FORMULA, frame),
        ],
    )


def single(scale):
    return dense(table(scale).cast(pl.Float32))


def collinear(scale):
    """x2 is x1 to five digits, so plainfit reads the rows again. The peers keep a digit or two."""
    return dense(table(scale).with_columns(x2=pl.col("x1") + pl.col("x2") * (1e-4 / 7)))


def ames(scale):
    frame, formula = plainfit.example("ames"), "price ~ bedrooms + area + neighborhood"
    lm = f"{{ model <- lm({formula}, d); summary(model); model }}"
    worded = frame.select("price", "bedrooms", "area", "neighborhood")
    return Entries(
        ours=fits.from_frames(formula, worded, calls=10),
        peers=[
            fits.fixest(formula, worded),
            r_call("R lm", [], worded, lm, fits.R_ANSWER, calls=10),
        ],
    )


def estimator(rows, calls):
    def entries(scale):
        frame = data.table(data.scaled(rows, scale), len(NAMES))
        X, y = frame.select(NAMES).to_numpy(order="c"), frame["y"].to_numpy()

        def contender(name, module):
            def prepare():
                regression = __import__(module, fromlist=["_"]).LinearRegression
                return lambda: regression().fit(X, y)

            def read(model):
                return fits.answer(["Intercept", *NAMES], [model.intercept_, *model.coef_])

            return prepared_call(name, prepare, read, calls=calls)

        return Entries(
            ours=[contender("plainfit", "plainfit.sklearn")],
            peers=[contender("scikit-learn", "sklearn.linear_model")],
        )

    target = Target(2 if calls == 1 else 1, "scikit-learn", ["scikit-learn"])
    name = "estimator" if calls == 1 else "estimator-small"
    return Job(name, f"LinearRegression.fit, {rows:,} rows x 10", entries, [target])


def job(name, description, entries, peers=DENSE, **options):
    return Job(name, description, entries, [Target(2, "with errors", peers)], **options)


JOBS = [
    job("text", "1,000,000 rows x 10, and text of 200 and 12 levels", text, ABSORBING),
    job("missing", "1,000,000 rows x 10, 6% with a missing value", missing, SKIPPING),
    job("weights", "1,000,000 rows x 10, weighted", weights, ["fixest", "statsmodels OLS"]),
    job(
        "interactions",
        "1,000,000 rows, a product, a square and 12 slopes",
        interactions,
        ["fixest"],
    ),
    job("levels", "1,000,000 rows x 10, and 2,000 levels", levels, ABSORBING),
    job("float32", "1,000,000 rows x 10, in float32", single),
    job("collinear", "1,000,000 rows x 10, two nearly the same", collinear, tolerance=0.5),
    Job(
        "ames",
        "2,930 house sales, 2 numbers and 28 levels",
        ames,
        [Target(1, "with errors", ["fixest", "R lm"])],
    ),
    estimator(ROWS, 1),
    estimator(500, 20),
]
