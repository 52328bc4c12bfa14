"""A model for each group, with standard errors. The groups differ in size."""

from functools import partial

import polars as pl

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call
from benchmarks.race import Entries, Job, Target

NAMES = data.predictors(3)
PEERS = ["polars-ds group_by", "polars-ds group_by, lazy"]


def answer(table):
    """From the key, the term, the estimate and its error."""
    return {
        f"{key} {term.replace('__bias__', 'Intercept')} {figure}": value
        for key, term, *values in table.rows()
        for figure, value in zip(("estimate", "error"), values, strict=False)
    }


def polars_ds(name, frame):
    def prepare():
        import polars_ds as pds

        report = pds.lin_reg_report(*NAMES, target="y", add_bias=True, null_policy="ignore")
        grouped = frame.group_by("g").agg(report.alias("report"))
        return grouped.collect

    def prepare_eager():
        import polars_ds as pds

        report = pds.lin_reg_report(*NAMES, target="y", add_bias=True, null_policy="ignore")
        return lambda: frame.group_by("g").agg(report.alias("report"))

    def read(result):
        return answer(result.explode("report").unnest("report")[:, :4])

    return prepared_call(name, prepare if isinstance(frame, pl.LazyFrame) else prepare_eager, read)


def entries(groups, is_text, is_sorted, scale):
    rows = data.scaled(2_000_000, scale)
    frame = data.table(rows, len(NAMES), {"g": min(groups, rows // 200)})
    key = pl.col("g").cast(pl.String) if is_text else pl.col("g").to_physical().cast(pl.Int64)
    frame = frame.with_columns(key)
    frame = frame.sort("g") if is_sorted else frame

    def work():
        return plainfit.fit_by(data.formula(NAMES), frame, "g").coefficients()

    ours = call("plainfit", work, lambda table: answer(table[:, :4]))
    return Entries([ours], [polars_ds(PEERS[0], frame), polars_ds(PEERS[1], frame.lazy())])


def job(groups, ratio, is_text, is_sorted):
    keys, order = "text" if is_text else "integer", "sorted" if is_sorted else "shuffled"
    return Job(
        f"groups-{groups}-{keys}-{order}",
        f"2,000,000 rows x 3 by {groups:,} groups, {order} {keys} keys",
        partial(entries, groups, is_text, is_sorted),
        [Target(ratio, "with errors", PEERS)],
    )


JOBS = [
    job(groups, ratio, is_text, is_sorted)
    for groups, ratio in ((100, 2), (10_000, 6))
    for is_text in (False, True)
    for is_sorted in (False, True)
]
