"""Probe: a whole case, whose prediction the page works out from what is prepared here."""

from typing import Any

import numpy as np

from plainfit.blocks import Block
from plainfit.errors import listed
from plainfit.fitting.fit import Fit
from plainfit.formula import label
from plainfit.linalg import Floats
from plainfit.predict.cautions import Limits
from plainfit.predict.grid import InputVariable, reference_grid, typical_rows
from plainfit.predict.prediction import PredictOptions
from plainfit.present.labels import Labels
from plainfit.present.plots.choices import (
    is_date,
    movable,
    places_along,
    predictors,
    redundant_in_words,
)
from plainfit.present.ranking import by_importance
from plainfit.present.report.axes import SIDE, drawn, whole_numbers
from plainfit.present.report.probe.algebra import algebra, effects_of
from plainfit.present.report.probe.fields import Field, field_of, record_of
from plainfit.present.report.probe.steps import Steps, Untabulated
from plainfit.present.text.prediction import meaning

_MOST_FIELDS, _MOST_WITH_POINTS = 60, 20


def probe(fit: Fit, labels: Labels, case: Block | None = None) -> dict[str, Any] | None:
    """It starts at the case, or else at typical values."""
    start, _ = typical_rows(predictors(fit).values(), {})
    start = (
        start
        if case is None
        else Block(1, {name: case.columns.get(name, own) for name, own in start.columns.items()})
    )
    variance = reference_grid(fit).predictor.predicted(PredictOptions(None), start).variance[0]
    effects = effects_of(fit, case)
    offered = by_importance(fit, movable(fit))[:_MOST_FIELDS]
    while fields := [field_of(each, start) for each in offered]:
        steps = Steps(fit.design, fields, start)
        try:
            sums = algebra(fit, steps, variance, effects)
        except Untabulated as refusal:
            offered = [each for each in offered if each.name not in refusal.names]
            continue
        return {
            **sums,
            "steps": steps.records,
            "fields": [_field(fit, labels, each, start, at) for at, each in enumerate(fields)],
            "residuals": _residuals(fit),
            "terms": list(map(labels.in_terms, _terms(fit))),
            "response": _response(fit, labels) | {"effects": effects.words},
            "limits": _worded(reference_grid(fit).predictor.prediction_limits[False], labels),
            "about": _about(
                fit, labels, offered, effects.words, case is not None, sums["leverage"] is None
            ),
        }
    return None


def _field(fit: Fit, labels: Labels, field: Field, start: Block, place: int) -> dict[str, Any]:
    variable, spread, column = field.variable, field.variable.spread, field.variable.name
    record = record_of(fit, field, start)
    title = labels.title(column) + " (UTC)" * bool(variable.zone and field.levels is None)
    record |= {"name": labels.name(column), "title": title, "points": [], "extent": ""}
    if field.levels is not None:
        if len(field.labels) < len(variable.levels):
            record["extent"] = f"These are the commonest of {len(variable.levels):,} levels."
        return record | {"notes": list(map(labels.in_sentences, record["notes"]))}
    if fit.data is not None and place < _MOST_WITH_POINTS:
        sample, at = drawn(fit)
        x = places_along(fit, variable, sample.block)[at] - spread.min
        x = np.rint(SIDE * x / (spread.max - spread.min))
        # By residual, since the rows' own order would tell which values belong to one row.
        record["points"] = whole_numbers(x[np.lexsort((x, _residual_places(fit)[0]))])
    ends = (labels.amount(column, end, 5) for end in (spread.min, spread.max))
    unit = labels.change(column, record["unit"])
    return record | {
        "extent": f"The data runs from {' to '.join(ends)}.",
        "oneMore": f"{unit} later" if record["date"] else f"{unit} more",
        "gap": labels.in_sentences(record["gap"]),
        "limits": _worded(reference_grid(fit).predictor.inputs.limits.get(column), labels),
    }


def _worded(limits: Limits | None, labels: Labels) -> dict[str, Any] | None:
    if limits is None:
        return None
    sentences = {name: labels.in_sentences(vars(limits)[name]) for name in ("too_low", "too_high")}
    return vars(limits) | sentences


def _residual_places(fit: Fit) -> tuple[Floats, float]:
    """In thousandths of their span, like all the points. Also that unit."""
    if fit.data is None:
        return np.empty(0), 0.0
    sample, at = drawn(fit)
    unit = float(np.ptp(sample.residual[at])) / SIDE or 1.0
    return np.rint(sample.residual[at] / unit), unit


def _residuals(fit: Fit) -> dict[str, Any]:
    places, unit = _residual_places(fit)
    return {"unit": unit, "places": whole_numbers(np.sort(places))}


def _terms(fit: Fit) -> list[str]:
    """By their place among the codings."""
    terms = fit.design.plan.terms
    return ["Intercept"] * terms.intercept + [":".join(map(label, each)) for each in terms.terms]


def _response(fit: Fit, labels: Labels) -> dict[str, Any]:
    response, plan = fit.design.response, fit.design.plan
    return {
        "name": labels.in_terms(response.name),
        "title": labels.title(response.name),
        "written": labels.in_terms(label(plan.terms.response)),
        # What goes before and after a number.
        "form": labels.around(response.name, "\0").split("\0"),
        "change": labels.change(response.name, 77).rsplit("77", 1),
        "date": is_date(fit, response.outcome) and "day",
    }


def _about(
    fit: Fit,
    labels: Labels,
    offered: list[InputVariable],
    effects: str,
    is_case: bool,
    is_rough: bool,
) -> str:
    statistic = meaning(fit, PredictOptions())
    words = list(map(labels.in_sentences, (statistic, redundant_in_words(fit))))
    words.append(effects and f"Predictions and points are with {effects}.")
    texts = [each for each in predictors(fit).values() if each.is_free_text]
    if held := [labels.name(each.name) for each in (*movable(fit), *texts) if each not in offered]:
        where = "as in the case" if is_case else "at typical values"
        words.append(f"This page cannot vary {listed(held, most=6)}, held {where}.")
    if is_rough:
        words.append("With so many columns, the range allows for the first case's leverage alone.")
    return " ".join(filter(None, words))
