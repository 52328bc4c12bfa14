"""The Centering explorer: the intercept and its interval, at each centre of one predictor."""

from collections import Counter
from math import floor, isclose, isfinite, log10
from typing import Any

import numpy as np

from plainfit.design.design import NewRows
from plainfit.fitting.fit import Fit, result
from plainfit.formatting import number, with_error
from plainfit.formula import columns_of
from plainfit.inference.coefficients import coefficient_columns
from plainfit.inference.combination import Combination, linear_combination
from plainfit.linalg import Floats
from plainfit.predict.grid import InputVariable, typical_rows
from plainfit.predict.profile import profile
from plainfit.present.labels import relabelled
from plainfit.present.plots.choices import held_in_words, is_date, predictors, setting_in_words
from plainfit.present.plots.ticks import signed
from plainfit.present.report.axes import Axis, drawn, stage

_MOST_PREDICTORS = 20
# How far away a zero is still shown, in the data's spans.
_FARTHEST_ZERO = 8
_FEWEST_STOPS = 40


def linear_columns(fit: Fit) -> list[tuple[int, int]]:
    """The atom and the column of each estimated slope on one number."""
    atoms = fit.design.plan.atoms
    return [
        (atom, at)
        for at, column in enumerate(fit.design.layout.columns)
        if fit.solution.kept[at] and not column.cell and len(column.monomial) == 1
        for atom, power in column.monomial
        if power == 1 and atoms[atom].row is None
    ]


def centrable(fit: Fit) -> list[tuple[int, int]]:
    """Those of the `linear_columns` whose variable no other term shares."""
    plan = fit.design.plan
    nodes = (*(atom.node for atom in plan.atoms), *plan.factors, *plan.terms.offsets)
    readers = Counter(name for node in nodes for name in set(columns_of(node)))
    users = Counter(atom for column in fit.design.layout.columns for atom, _ in column.monomial)
    return [
        (atom, at)
        for atom, at in (linear_columns(fit) if plan.terms.intercept else ())
        if users[atom] == 1 and all(readers[n] == 1 for n in columns_of(plan.atoms[atom].node))
    ]


@result
def _typical_row(fit: Fit) -> NewRows:
    return fit.design.new_rows(typical_rows(predictors(fit).values(), {})[0])


def intercepts(fit: Fit, atom: int, column: int, centres: Floats) -> Combination:
    """At each centre of one variable, with the other predictors centred at typical values."""
    typical = _typical_row(fit)
    rows = typical.matrix.taken(np.zeros(len(centres), dtype=np.intp))
    rows.dense[rows.dense_columns == column] += centres - typical.atoms[atom][0]
    # Like the table's intercept, these are of the model without any of its redundant columns.
    return linear_combination(fit, rows, fit.design.shifts.response, tuple(range(rows.width)))


def centrings(fit: Fit) -> list[dict[str, Any]]:
    # Centering is about the intercept's interval, which a chosen model lacks.
    found = [] if fit.estimator.is_chosen else centrable(fit)[:_MOST_PREDICTORS]
    return list(filter(None, (_centring(fit, *each) for each in found)))


def _other_intercept(fit: Fit, atom: int, column: int) -> str:
    """Why the table of coefficients has another figure for a centre of zero, if it has."""
    here, table = intercepts(fit, atom, column, np.zeros(1)), coefficient_columns(fit)
    estimate, error = table["estimate"][0], table["std_error"][0]
    if isclose(here.estimate[0], estimate, rel_tol=1e-6, abs_tol=1e-9 * fit.sums.response_size):
        return ""
    baselines = ", or at their first level" if fit.design.plan.factors else ""
    return (
        f"The table of coefficients has {signed(with_error(estimate, error)[0])}, because there "
        f"the other terms are all zero{baselines}. Here they are held at typical values."
    )


def _centring(fit: Fit, atom: int, column: int) -> dict[str, Any] | None:
    spread, node = profile(fit).atoms[atom], fit.design.plan.atoms[atom].node
    span, dates = spread.max - spread.min, is_date(fit, node)
    if not span > 1e-12 * abs(spread.max):
        return None
    low, high = spread.min - span / 2, spread.max + span / 2
    if not dates and abs(spread.mean) < _FARTHEST_ZERO * span:
        # Zero is one centre among others, so the slider goes past it.
        room = (max(high, 0.0) - min(low, 0.0)) / 10
        low, high = min(low, -room), max(high, room)
    centres = np.union1d(_stops(low, high, dates and spread.whole), [spread.mean])
    found = intercepts(fit, atom, column, centres)
    curves = np.array([found.estimate, *found.range(0.95)])
    if not np.isfinite(found.estimate).all():
        return None
    mean, slope = int(np.searchsorted(centres, spread.mean)), fit.solution.estimates[column]
    x = y = np.empty(0)
    if fit.data is not None:
        sample, at = drawn(fit)
        x = fit.design.numbers(node, sample.block)[at]
        y = found.estimate[mean] + slope * (x - spread.mean) + sample.residual[at]
    across = Axis.of(fit, node, centres)
    up = Axis.of(fit, fit.design.plan.terms.response, curves, y)
    variable = InputVariable(node, "date" if dates else "number", spread.mean, spread, across.zone)
    values = [setting_in_words(variable, centre) for centre in centres.tolist()]
    values[mean] = setting_in_words(variable, spread.mean, _digits(spread.mean, span))
    return {
        **stage(across, up, x, y),
        "held": relabelled(held_in_words(fit, columns_of(node))),
        "table": _other_intercept(fit, atom, column),
        "mean": mean,
        "zero": int(np.searchsorted(centres, 0)) if 0 in centres else None,
        "values": values,
        "at": across.places(centres),
        "curves": list(map(up.places, curves)),
        "data": across.places([spread.min, spread.max]),
        "outside": ((centres < spread.min) | (centres > spread.max)).astype(int).tolist(),
        "slope": number(slope),
        "intercepts": list(map(_with_interval, *curves.tolist())),
    }


def _digits(value: float, span: float) -> int:
    """Enough to tell it from values a thousandth of the span away."""
    before_point = int(np.log10(max(abs(value), 1))) + 1
    return min(max(4 + int(np.log10(max(abs(value) / span, 1))), before_point), 15)


def _with_interval(height: float, low: float, high: float) -> list[str]:
    value, _, *ends = with_error(height, (high - low) / 2, low, high)
    return [value, " to ".join(ends) if isfinite(low) else "none"]


def _stops(low: float, high: float, whole: bool) -> Floats:
    """Round values for a slider to stop at: 40 to 100 of them, unless whole numbers are fewer."""
    widest = (high - low) / _FEWEST_STOPS
    power = floor(log10(widest))
    step = max(m * 10.0**power for m in (1, 2, 5) if m == 1 or m * 10.0**power <= widest)
    step = max(step, 1.0) if whole else step
    counts = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return np.array([round(count * step, -power) + 0.0 for count in counts.tolist()])
