"""Probe: a whole case, whose prediction the page works out from what is prepared here."""

from typing import Any

import numpy as np

from plainfit.blocks import Block
from plainfit.errors import listed
from plainfit.fitting.fit import Fit
from plainfit.formula import label
from plainfit.predict.grid import InputVariable, reference_grid, typical_rows
from plainfit.predict.prediction import PredictOptions
from plainfit.present.plots.choices import (
    is_date,
    movable,
    places_along,
    predictors,
    redundant_in_words,
)
from plainfit.present.prose.ranking import by_importance
from plainfit.present.prose.wording import effects_in_words
from plainfit.present.report.axes import SIDE, drawn
from plainfit.present.report.probe.algebra import algebra
from plainfit.present.report.probe.fields import Field, field_of, record_of
from plainfit.present.report.probe.lookup import rounded
from plainfit.present.report.probe.steps import Steps, Untabulated
from plainfit.present.text.prediction import meaning

_MOST_FIELDS, _MOST_WITH_POINTS = 60, 20


def probe(fit: Fit, case: Block | None = None) -> dict[str, Any] | None:
    """It starts at the case, or else at typical values."""
    start, _ = typical_rows(predictors(fit).values(), {})
    start = start if case is None else Block(1, {name: case.columns[name] for name in start.columns})
    variance = reference_grid(fit).predictor.predicted(PredictOptions(None), start).variance[0]
    offered = by_importance(fit, movable(fit))[:_MOST_FIELDS]
    while fields := [field_of(each, start) for each in offered]:
        steps = Steps(fit.design, fields, start)
        try:
            sums = algebra(fit, steps, variance)
        except Untabulated as refusal:
            offered = [each for each in offered if each.name not in refusal.names]
            continue
        return {
            **sums,
            "steps": steps.records,
            "fields": [_field(fit, each, start, at) for at, each in enumerate(fields)],
            "residuals": _residuals(fit),
            "terms": _terms(fit),
            "response": _response(fit),
            "about": _about(fit, offered, case is not None, sums["leverage"] is None),
        }
    return None


def _field(fit: Fit, field: Field, start: Block, place: int) -> dict[str, Any]:
    variable, spread = field.variable, field.variable.spread
    record = record_of(fit, field, start)
    record |= {"name": variable.name + (" (UTC)" if variable.zone else ""), "points": []}
    if fit.data is not None and field.levels is None and place < _MOST_WITH_POINTS:
        sample, at = drawn(fit)
        shares = (places_along(fit, variable, sample.block)[at] - spread.min) / (spread.max - spread.min)
        record["points"] = rounded(np.rint(SIDE * shares))
    return record


def _residuals(fit: Fit) -> dict[str, Any]:
    """In thousandths of their span, like all the points."""
    if fit.data is None:
        return {"unit": 0, "places": []}
    sample, at = drawn(fit)
    unit = float(np.ptp(sample.residual[at])) / SIDE or 1.0
    return {"unit": unit, "places": rounded(np.rint(sample.residual[at] / unit))}


def _terms(fit: Fit) -> list[str]:
    """By their place among the codings."""
    terms = fit.design.plan.terms
    return ["Intercept"] * terms.intercept + [":".join(map(label, each)) for each in terms.terms]


def _response(fit: Fit) -> dict[str, Any]:
    response, plan = fit.design.response, fit.design.plan
    return {
        "name": response.name,
        "written": label(plan.terms.response),
        "date": is_date(fit, response.outcome) and "day",
        "effects": f"{effects_in_words(fit)}, at their mean" if plan.absorbed else "",
    }


def _about(fit: Fit, offered: list[InputVariable], is_case: bool, is_rough: bool) -> str:
    words = [meaning(fit, PredictOptions()).partition(" For a mean,")[0], redundant_in_words(fit)]
    if fit.design.absorption is not None:
        words.append(f"Predictions and points are with {effects_in_words(fit)} at their mean.")
    if held := [each.name for each in movable(fit) if each not in offered]:
        where = "as in the case" if is_case else "at typical values"
        words.append(f"This page cannot vary {listed(held, most=6)}, held {where}.")
    if is_rough:
        words.append("With so many columns, the range allows for the first case's leverage alone.")
    return " ".join(filter(None, words))
