"""Errors for few clusters, and the bootstrap. The fit is included."""

from functools import partial

import polars as pl

from benchmarks import data, fits
from benchmarks.contenders import r_call
from benchmarks.race import Entries, Job, Target

FORMULA = data.formula(data.predictors(5))


def table(rows, clusters, scale):
    frame = data.table(data.scaled(rows, scale), 5, {"firm": clusters})
    return frame.with_columns(pl.col("firm").to_physical().cast(pl.Int64))


def cr2(scale):
    frame, work = table(5_000, 50, scale), f"lm_robust({FORMULA}, d, clusters = firm)"
    return Entries(
        ours=fits.from_frames(FORMULA, frame, cluster="firm", std_errors="HC2"),
        peers=[r_call("estimatr", ["estimatr"], frame, work, fits.R_ANSWER)],
    )


def jackknife(scale):
    """pyfixest's has a further factor for small samples."""
    frame = table(200_000, 50, scale)
    return Entries(
        ours=fits.from_frames(FORMULA, frame, cluster="firm", std_errors="HC3"),
        peers=[fits.pyfixest(FORMULA, frame, vcov={"CRV3": "firm"}, slow=False)],
    )


def few(scale):
    """plainfit corrects the errors, which the peer does not, so only the estimates are compared."""
    frame = table(1_000_000, 12, scale)
    ours = fits.from_frames(
        FORMULA, frame, cluster="firm", read=lambda t: fits.answer(t["term"], t["estimate"])
    )
    return Entries(ours, [fits.fixest(FORMULA, frame, vcov="~firm")])


def bootstrap(cluster, scale):
    """The draws differ, so the errors agree only roughly."""
    frame, by = table(2_000, 50, scale), "NULL" if cluster is None else f"d${cluster}"
    work = f"sqrt(diag(vcovBS(lm({FORMULA}, d), {by}, R = 999)))"
    return Entries(
        ours=fits.from_frames(FORMULA, frame, std_errors="bootstrap", cluster=cluster),
        peers=[r_call("sandwich", ["sandwich"], frame, work, "c('se(x1)' = result[['x1']])")],
    )


def job(name, description, entries, peer, **options):
    return Job(name, description, entries, [Target(2, peer, [peer])], **options)


JOBS = [
    job("cr2", "5,000 rows x 5 in 50 clusters, with CR2 errors", cr2, "estimatr"),
    job(
        "jackknife",
        "200,000 rows x 5 in 50 clusters, with the jackknife's errors",
        jackknife,
        "pyfixest",
        tolerance=0.03,
    ),
    job("few-clusters", "1,000,000 rows x 5 in 12 clusters", few, "fixest"),
    *(
        job(
            f"bootstrap-{name}",
            f"2,000 rows x 5, 999 resamples of the {name}",
            partial(bootstrap, cluster),
            "sandwich",
            tolerance=0.15,
        )
        for name, cluster in (("rows", None), ("clusters", "firm"))
    ),
]
