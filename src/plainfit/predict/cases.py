"""One new row: its prediction, and where an actual value falls among rows like it."""

from dataclasses import dataclass, replace
from math import isfinite, nan
from typing import Any

import numpy as np

from plainfit.blocks import Block
from plainfit.data.passes.dataset import Dataset
from plainfit.design.absorbed import absorbed_values, levels_of
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.formula import Node
from plainfit.predict.breakdown import Breakdown, of_row
from plainfit.predict.prediction import PredictOptions, predictor
from plainfit.predict.verdict import Actual, Judge, predictor_for, verdicts


@dataclass(frozen=True)
class Case:
    """NaN or None for what does not exist."""

    prediction: float
    low: float
    high: float
    note: str | None
    actual: float = nan
    share_below: float = nan
    """Of rows with these predictors, the share whose response is below `actual`."""
    verdict: str | None = None
    typical_low: float = nan
    typical_high: float = nan
    """With the one above, where the verdict changes."""
    is_outside: bool = False
    """Whether `actual` lies beyond every fitted row's."""
    breakdown: Breakdown | None = None

    def places(self) -> dict[str, float]:
        """Its known values along a line, from 0 to 1. It needs a range."""
        names = ["low", "high", "prediction", "typical_low", "typical_high"]
        # A value far outside the data would shrink all else to a dot.
        names += [] if self.is_outside else ["actual"]
        values = {name: value for name in names if isfinite(value := getattr(self, name))}
        least, most = min(values.values()), max(values.values())
        return {name: (value - least) / (most - least) for name, value in values.items()}


def one_case(
    fit: Fit, new: Any, options: PredictOptions, actual: Actual | None = None, reasons: bool = False
) -> Case:
    """With `reasons`, it has its `breakdown`."""
    judge = predictor_for(fit, options, actual)
    row = None if isinstance(actual, str) else predictor(fit).lone_block(new)
    row = row or judge.open(new).with_restarts(only_row)
    found = predictor(fit).predicted(options, row)
    prediction, low, high = (float(values[0]) for values in found[:3])
    case = Case(prediction, low, high, found.notes.series().item())
    if reasons and isfinite(prediction):
        case = replace(case, breakdown=of_row(fit, row, found.fitted[0], options.mean))
    if not isinstance(judge, Judge):
        return case
    (value,), shares = judge.ranked(row, found)
    least, most = judge.typical_range(row, found)
    return replace(
        case,
        actual=float(value),
        share_below=float(shares[0]),
        verdict=verdicts(shares).item(),
        typical_low=least,
        typical_high=most,
        is_outside=bool(value < judge.limits.low or value > judge.limits.high),
    )


def breakdown(fit: Fit, new: Any, mean: bool = False) -> Breakdown:
    case = one_case(fit, new, PredictOptions(None, mean=mean), reasons=True)
    if case.breakdown is None:
        reason = case.note or "The model has no prediction for a typical row."
        raise PlainfitError(f"There is no prediction to break down for this case.\n{reason}")
    return case.breakdown


def at_fault(fit: Fit, new: Any) -> tuple[list[Node], list[Node]]:
    """Of a case with no prediction: the variables that are undefined, and those that are unseen."""
    design, plan = fit.design, fit.design.plan
    row = predictor(fit).completed(predictor(fit).open(new).with_restarts(only_row))
    with np.errstate(all="ignore"):
        numbers = (*plan.variables, *plan.terms.offsets)
        undefined = [node for node in numbers if not np.isfinite(design.numbers(node, row)).all()]
        levels = list(zip(plan.factors, design.new_rows(row).levels, strict=True))
        if design.absorption is not None:
            values = absorbed_values(plan, design.scope, row)
            groups = levels_of(plan, design.absorption.groupings, values)
            terms = zip(plan.terms.absorbed, groups, strict=True)
            levels += [(node, level) for term, level in terms for node in term]
    return undefined, [node for node, level in levels if level[0] < 0]


def only_row(data: Dataset) -> Block:
    rows, only = 0, None
    for block in data.stream(lambda block: block):
        rows += block.rows
        if rows > 1:
            break
        only = block if block.rows else only
    if rows != 1 or only is None:
        raise PlainfitError(
            f"Expected one case, but {data.source.name} has {'several' if rows else 'no'} rows.\n"
            "Give the case as NAME=VALUE, or as a file with one row. In Python, give a dict."
        )
    return only
