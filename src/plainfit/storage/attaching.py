"""Give a loaded model its rows again."""

from functools import partial
from typing import Any

from plainfit.design.plan import required_names
from plainfit.fitting.record import Fit
from plainfit.fitting.scan import Rows, Scanner
from plainfit.passes.dataset import Dataset, conditions
from plainfit.sources import as_source
from plainfit.sources.base import Request


def attached(fit: Fit, data: Any) -> Dataset:
    """Opened as for a fit, so that a totals row is left out again. Other rows are refused."""
    plan = fit.design.plan
    asked = plan.specification
    _, as_labels = required_names(asked.formula, asked.where, asked.weights, asked.cluster)
    request = Request(
        tuple(plan.types), as_labels=as_labels, types=plan.types, where=conditions(asked.where)
    )
    texts = [asked.formula, *filter(None, [asked.where])]
    return Dataset.open(as_source(data), request, texts).settled(partial(_verified, fit))


def _verified(fit: Fit, data: Dataset) -> Dataset:
    Scanner(fit.design, fit.sums, data).run(_count, int.__add__)
    return data


def _count(rows: Rows) -> int:
    return rows.count
