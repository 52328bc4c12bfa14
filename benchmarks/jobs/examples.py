"""The other estimators on small real tables, where a fit's fixed costs are most of its time."""

import plainfit
from benchmarks import fits
from benchmarks.contenders import r_call
from benchmarks.race import Entries, Job, Target

CALLS = 10
HOUSES = "price ~ area + lot_area + quality + year_built + garage_cars"
PANEL = "homicide ~ law + unemployment + poverty | state + year"
# `result` is a summary's table. Its terms are named as plainfit's are.
TABLE = "setNames(result[, 1], sub('^fit_', '', rownames(result)))"


def job(name, description, example, formula, package, work, tolerance=1e-6, **options):
    def entries(scale):
        frame = plainfit.example(example)
        frame = frame.select(name for name in frame.columns if name in formula).drop_nulls()
        peer = r_call(package, [package], frame, work.format(formula), TABLE, calls=CALLS)
        return Entries(fits.from_frames(formula, frame, calls=CALLS, **options), [peer])

    targets = [Target(2, package, [package])]
    return Job(f"example-{name}", description, entries, targets, tolerance=tolerance)


JOBS = [
    job(
        "absorbed",
        "550 rows x 3, absorbing 50 states and 11 years",
        *("castle", PANEL, "fixest", "coeftable(feols({}, d, vcov = 'iid'))"),
    ),
    job(
        "clustered",
        "the same, clustered by state",
        *("castle", PANEL, "fixest", "coeftable(feols({}, d, vcov = ~state))"),
        cluster="state",
    ),
    job(
        "instrument",
        "2,930 house sales x 3, one of them with an instrument",
        "ames",
        "price ~ quality + year_built | area ~ bedrooms",
        *("fixest", "coeftable(feols({}, d, vcov = 'iid'))"),
    ),
    job(
        "huber",
        "2,930 house sales x 5, Huber's loss",
        *("ames", HOUSES, "MASS", "coef(summary(rlm({}, d)))"),
        tolerance=1e-3,
        loss="huber",
    ),
    job(
        "median",
        "2,930 house sales x 5, the median",
        *("ames", HOUSES, "quantreg", "coef(summary(rq({}, data = d), se = 'nid'))"),
        quantile=0.5,
    ),
]
