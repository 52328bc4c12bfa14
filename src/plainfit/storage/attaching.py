"""Give a loaded model its rows again."""

from functools import partial
from typing import Any

from plainfit.data import as_source
from plainfit.data.base import Request
from plainfit.data.passes.dataset import Dataset
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner


def attached(fit: Fit, data: Any) -> Dataset:
    """Opened as for a fit, so that a totals row is left out again. Other rows are refused."""
    plan = fit.design.plan
    asked = plan.spec.request
    request = Request(
        tuple(plan.types), as_labels=asked.as_labels, types=plan.types, where=asked.where
    )
    return Dataset.open(as_source(data), request, plan.spec.texts).with_restarts(
        partial(_verified, fit)
    )


def _verified(fit: Fit, data: Dataset) -> Dataset:
    Scanner(fit.design, fit.sums, data).run(_count, int.__add__)
    return data


def _count(rows: FittedRows) -> int:
    return rows.count
