"""All that the three explorers show, worked out here so that the page only looks it up."""

from collections import Counter
from dataclasses import dataclass, replace
from math import floor, isfinite, log10
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from plainfit.estimators.chosen import naive
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import number, with_error
from plainfit.formula import Node, columns_of, label
from plainfit.inference.combination import Combination, linear_combination
from plainfit.linalg import Floats, Indices
from plainfit.predict.cases import Case
from plainfit.predict.grid import InputVariable, Value, reference_grid, typical_rows
from plainfit.predict.prediction import PredictOptions
from plainfit.predict.profile import profile
from plainfit.present.document import Paragraph
from plainfit.present.escaping import for_terminal
from plainfit.present.plots.choices import (
    date_axes,
    held_in_words,
    is_date,
    movable,
    places_along,
    predictors,
    redundant_in_words,
    setting_in_words,
)
from plainfit.present.plots.fitted import adjusted
from plainfit.present.plots.sample import PlotSample, plot_sample
from plainfit.present.plots.simple_fits import SimpleFit, numeric_variables, simple_fits
from plainfit.present.plots.ticks import tick_labels, tick_places
from plainfit.present.prose.wording import effects_in_words
from plainfit.present.text.case import case_in_words
from plainfit.present.text.prediction import meaning

Record: TypeAlias = dict[str, Any]

_MOST_PREDICTORS, _MOST_LEVELS, _MOST_POINTS = 20, 200, 1_000
# How far the probe goes past the data, and how far away a zero is still shown, in its spans.
_BEYOND, _FARTHEST_ZERO = 0.2, 8
_SIDE = 1_000
_FEWEST_STOPS = 40


@dataclass(frozen=True)
class _Axis:
    """The page is given places along it, from 0 to 1,000, not values."""

    name: str
    low: float
    high: float
    is_date: bool = False
    whole: bool = False
    zone: str | None = None

    def exact(self, values: ArrayLike) -> Floats:
        return (np.asarray(values, dtype=np.float64) - self.low) / (self.high - self.low) * _SIDE

    def places(self, values: ArrayLike) -> list[int | None]:
        """None for a gap. What lies far off the stage is brought nearer."""
        rounded = np.rint(np.clip(self.exact(values), -9 * _SIDE, 10 * _SIDE))
        return [int(place) if isfinite(place) else None for place in rounded.tolist()]

    def record(self) -> Record:
        is_date, zone = self.is_date, self.zone
        at = tick_places(self.low, self.high, is_date=is_date, whole=self.whole, zone=zone)
        ticks = zip(self.places(at), tick_labels(at, is_date=is_date, zone=zone), strict=True)
        return {"name": for_terminal(self.name), "ticks": list(ticks)}


def explorers(fit: Fit) -> Record:
    points = fit.sums.rows if fit.data is None else len(_drawn(fit)[1])
    varying = movable(fit)
    probes = (_probe(fit, variable) for variable in varying[:_MOST_PREDICTORS])
    # Centering is about the intercept's interval, which a chosen model lacks.
    movable_zeros = [] if fit.estimator.is_chosen else centrable(fit)[:_MOST_PREDICTORS]
    centrings = (_centring(fit, *each) for each in movable_zeros)
    # A line through the columns as they stand is far from a fit with effects or instruments.
    lines = [] if fit.data is None or fit.design.plan.has_bars else _residuals(fit)
    closest = min(lines, key=lambda line: line["fit"]["sse"], default=None)
    return {
        "opening": closest and closest["x"]["name"],
        "residuals": lines,
        "caveat": _caveat(fit),
        "probe": list(filter(None, probes)),
        "centering": list(filter(None, centrings)),
        "meaning": _meaning(fit),
        "redundant": redundant_in_words(fit),
        "points": "" if points == fit.sums.rows else f"{points:,}",
        "first": _MOST_PREDICTORS if len(varying) > _MOST_PREDICTORS else 0,
    }


def _meaning(fit: Fit) -> str:
    words = meaning(fit, PredictOptions()).partition(" For a mean,")[0]
    if fit.design.absorption is None:
        return words
    return f"Predictions and points are with {effects_in_words(fit)} at their mean. {words}".strip()


def _drawn(fit: Fit) -> tuple[PlotSample, Indices]:
    """Fewer points than the plots have, so that a phone can redraw them as they are dragged."""
    return plot_sample(fit), plot_sample(fit).thinned(_MOST_POINTS)


def _caveat(fit: Fit) -> str:
    words = []
    if fit.design.plan.spec.weights is not None:
        words.append("Each squared bar is multiplied by its row's weight.")
    if not naive(fit).supports(Ability.SUMS_OF_SQUARES):
        words.append(
            f"The model itself is {fit.estimator.family}, which does not minimize squared error."
        )
    return " ".join(words)


def _residuals(fit: Fit) -> list[Record]:
    design, response = fit.design, fit.design.plan.terms.response
    nodes = list(numeric_variables(design).values())[:_MOST_PREDICTORS]
    *fits, itself = simple_fits(fit, (*nodes, response), response)
    pairs = zip(nodes, fits, strict=True)
    if found := [_line_to_drag(fit, node, simple) for node, simple in pairs if simple.sxx > 0]:
        return found
    flat = SimpleFit(itself.rows, itself.weight, 0.0, itself.y_mean, 0.0, 0.0, itself.syy)
    return [_line_to_drag(fit, None, flat)]


def _line_to_drag(fit: Fit, node: Node | None, simple: SimpleFit) -> Record:
    """With no `node`, the line is flat and the rows are in their own order."""
    sample, at = _drawn(fit)
    design, y = fit.design, sample.response[at]
    if node is None:
        x = sample.row_numbers[at].astype(np.float64)
        across = _Axis("row", *_span(x), whole=True)
    else:
        x = design.numbers(node, sample.block)[at]
        whole = bool((x == np.rint(x)).all())
        across = _axis(fit, node, x, whole=whole)
    up = _axis(fit, design.plan.terms.response, y, simple.y_mean)
    return {
        **_stage(across, up, x, y),
        "flat": node is None,
        "mean": [float(across.exact(simple.x_mean)), float(up.exact(simple.y_mean))],
        "unit": [(axis.high - axis.low) / _SIDE for axis in (across, up)],
        "fit": vars(simple),
    }


def _probe(fit: Fit, variable: InputVariable) -> Record | None:
    settings = _settings(variable)
    found = reference_grid(fit).predicted({variable: settings}, "calibrated")
    if not np.isfinite(found.prediction).any():
        return None
    curves = np.array([found.prediction, found.low, found.high])
    notes = [for_terminal(note or "") for note in found.notes.series()]
    distinct = list(dict.fromkeys(notes))
    cases = map(Case, *curves.tolist(), [None] * len(settings))
    if variable.levels:
        stage = _level_stage(fit, variable, curves)
    else:
        stage = _number_stage(fit, variable, np.array(settings), curves)
    return {
        **stage,
        "levels": bool(variable.levels),
        "held": for_terminal(held_in_words(fit, [variable.name], most=_MOST_PREDICTORS)),
        "start": settings.index(variable.typical) if variable.typical in settings else 0,
        "values": [for_terminal(setting_in_words(variable, each)) for each in settings],
        "sentences": [_sentence(fit, case) for case in cases],
        "notes": distinct,
        "note": list(map(distinct.index, notes)),
    }


def _level_stage(fit: Fit, variable: InputVariable, curves: Floats) -> Record:
    count, none = curves.shape[1], np.empty(0)
    across, up = _Axis(variable.name, -0.6, count - 0.4), _outcome_axis(fit, curves)
    positions = np.arange(count) if variable.kind != "category" else curves[0].argsort().argsort()
    extent = f"The {count} commonest of" if count < len(variable.levels) else "The data has"
    return {
        **_stage(across, up, none, none),
        "at": across.places(positions),
        "curves": list(map(up.places, curves)),
        "extent": f"{extent} {len(variable.levels):,} levels.",
    }


def _number_stage(fit: Fit, variable: InputVariable, settings: Floats, curves: Floats) -> Record:
    least, most = variable.spread.min, variable.spread.max
    x = y = np.empty(0)
    if fit.data is not None:
        sample, at = _drawn(fit)
        x = places_along(fit, variable, sample.block)[at]
        y = fit.design.response.undo(adjusted(fit, sample, [variable])[at])
    inside = curves[:, (least <= settings) & (settings <= most)]
    # A curve may run away outside the data, and is followed only so far.
    near = _outcome_axis(fit, inside, y)
    room = _BEYOND * (near.high - near.low)
    up = _outcome_axis(fit, inside, y, np.clip(curves[0], near.low - room, near.high + room))
    across = _axis(fit, variable.node, settings, whole=variable.spread.whole)
    low, high = (
        setting_in_words(variable, end, _digits(end, most - least)) for end in (least, most)
    )
    return {
        **_stage(across, up, x, y),
        "at": across.places(settings),
        "curves": list(map(up.places, curves)),
        "data": across.places([least, most]),
        "extent": f"The data runs from {low} to {high}.",
    }


def _outcome_axis(fit: Fit, *values: Floats) -> _Axis:
    response = fit.design.response
    return replace(_axis(fit, response.outcome, *values), name=response.name)


def _axis(fit: Fit, node: Node, *values: ArrayLike, whole: bool = False) -> _Axis:
    zones = date_axes(fit, own=node)
    return _Axis(label(node), *_span(*values), bool(zones), whole, zones.get("own"))


def _settings(variable: InputVariable) -> list[Value]:
    if variable.levels:
        return variable.levels_at(variable.commonest(_MOST_LEVELS))
    least, most, whole = variable.spread.min, variable.spread.max, variable.spread.whole
    beyond = max(_BEYOND * (most - least), float(whole))
    low = max(least - beyond, 0.0) if least >= 0 else least - beyond
    settings = np.union1d(_stops(low, most + beyond, whole), [variable.typical])
    return list(settings.tolist()) if len(settings) > 1 else [least, most]


def _sentence(fit: Fit, case: Case) -> str:
    first = case_in_words(fit, case, PredictOptions()).parts[0]
    assert isinstance(first, Paragraph)
    return for_terminal(first.words)


def centrable(fit: Fit) -> list[tuple[int, int]]:
    """The atom and the column of each variable that has one slope, which no other term shares."""
    plan, columns = fit.design.plan, fit.design.layout.columns
    nodes = (*(atom.node for atom in plan.atoms), *plan.factors, *plan.terms.offsets)
    readers = Counter(name for node in nodes for name in set(columns_of(node)))
    users = Counter(atom for column in columns for atom, _ in column.monomial)
    return [
        (atom, at)
        for at, column in enumerate(columns if plan.terms.intercept else ())
        if fit.solution.kept[at] and not column.cell and len(column.monomial) == 1
        for atom, power in column.monomial
        if power == users[atom] == 1
        and plan.atoms[atom].row is None
        and all(readers[name] == 1 for name in columns_of(plan.atoms[atom].node))
    ]


def intercepts(fit: Fit, atom: int, column: int, centres: Floats) -> Combination:
    """At each centre of one variable, with the other predictors centred at typical values."""
    typical = fit.design.new_rows(typical_rows(predictors(fit).values(), {})[0])
    rows = typical.matrix.taken(np.zeros(len(centres), dtype=np.intp))
    rows.dense[rows.dense_columns == column] += centres - typical.atoms[atom][0]
    # Like the table's intercept, these are of the model without any of its redundant columns.
    return linear_combination(fit, rows, fit.design.shifts.response, tuple(range(rows.width)))


def _centring(fit: Fit, atom: int, column: int) -> Record | None:
    spread, node = profile(fit).atoms[atom], fit.design.plan.atoms[atom].node
    span, dates = spread.max - spread.min, is_date(fit, node)
    if not span > 1e-12 * abs(spread.max):
        return None
    low, high = spread.min - span / 2, spread.max + span / 2
    if spread.min >= 0 and not dates:
        low = max(low, 0.0)
    if not dates and abs(spread.mean) < _FARTHEST_ZERO * span:
        low, high = min(low, 0.0), max(high, 0.0)
    centres = np.union1d(_stops(low, high, dates and spread.whole), [spread.mean])
    found = intercepts(fit, atom, column, centres)
    curves = np.array([found.estimate, *found.range(0.95)])
    if not np.isfinite(found.estimate).all():
        return None
    x = y = np.empty(0)
    if fit.data is not None:
        sample, at = _drawn(fit)
        x = fit.design.numbers(node, sample.block)[at]
        y = intercepts(fit, atom, column, x).estimate + sample.residual[at]
    across = _axis(fit, node, centres)
    up = _axis(fit, fit.design.plan.terms.response, curves, y)
    mean = int(np.searchsorted(centres, spread.mean))
    variable = InputVariable(node, "date" if dates else "number", spread.mean, spread, across.zone)
    values = [setting_in_words(variable, centre) for centre in centres.tolist()]
    values[mean] = setting_in_words(variable, spread.mean, _digits(spread.mean, span))
    return {
        **_stage(across, up, x, y),
        "held": for_terminal(held_in_words(fit, columns_of(node), _MOST_PREDICTORS)),
        "mean": mean,
        "zero": int(np.searchsorted(centres, 0)) if 0 in centres else None,
        "values": values,
        "at": across.places(centres),
        "curves": list(map(up.places, curves)),
        "data": across.places([spread.min, spread.max]),
        "outside": ((centres < spread.min) | (centres > spread.max)).astype(int).tolist(),
        "slope": number(fit.solution.estimates[column]),
        "intercepts": list(map(_with_interval, *curves.tolist())),
    }


def _digits(value: float, span: float) -> int:
    """Enough to tell it from values a thousandth of the span away."""
    before_point = int(np.log10(max(abs(value), 1))) + 1
    return min(max(4 + int(np.log10(max(abs(value) / span, 1))), before_point), 15)


def _with_interval(height: float, low: float, high: float) -> list[str]:
    value, _, *ends = with_error(height, (high - low) / 2, low, high)
    return [value, " to ".join(ends) if isfinite(low) else "none"]


def _stage(across: _Axis, up: _Axis, x: Floats, y: Floats) -> Record:
    known = np.isfinite(x) & np.isfinite(y)
    return {
        "x": across.record(),
        "y": up.record(),
        "points": [across.places(x[known]), up.places(y[known])],
    }


def _stops(low: float, high: float, whole: bool) -> Floats:
    """Round values for a slider to stop at: 40 to 100 of them, unless whole numbers are fewer."""
    widest = (high - low) / _FEWEST_STOPS
    power = floor(log10(widest))
    step = max(m * 10.0**power for m in (1, 2, 5) if m == 1 or m * 10.0**power <= widest)
    step = max(step, 1.0) if whole else step
    counts = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return np.array([round(count * step, -power) + 0.0 for count in counts.tolist()])


def _span(*values: ArrayLike) -> tuple[float, float]:
    """The ends of an axis that holds them all, with a margin."""
    every = np.concatenate([np.ravel(each) for each in values])
    known = every[np.isfinite(every)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    margin = 0.05 * (high - low) if high - low > 1e-13 * abs(high) else 0.1 * abs(high) or 1.0
    return low - margin, high + margin
