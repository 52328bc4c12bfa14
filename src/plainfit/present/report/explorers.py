"""All that the three explorers show, worked out here so that the page only looks it up."""

from dataclasses import dataclass
from math import isfinite
from typing import Any, TypeAlias

import numpy as np

from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import number, with_error
from plainfit.formula import Node, columns_of
from plainfit.linalg import Floats, Indices
from plainfit.predict.cases import Case
from plainfit.predict.prediction import Options, predictor
from plainfit.predict.profile import profile
from plainfit.present.document import Paragraph
from plainfit.present.escaping import for_terminal
from plainfit.present.plots.choices import (
    date_axes,
    followers_in_words,
    held_in_words,
    is_date,
    response_name,
    setting_in_words,
)
from plainfit.present.plots.one_term import Centrable, centrable, intercepts
from plainfit.present.plots.sample import PlotSample, plot_sample
from plainfit.present.plots.simple_fits import (
    SimpleFit,
    name_of,
    numeric_variables,
    simple_fits,
    values_of,
)
from plainfit.present.plots.slices import Dial, adjusted, dials, sliced
from plainfit.present.report.stage import Scale, stops
from plainfit.present.text.prediction import case_in_words, meaning

Record: TypeAlias = dict[str, Any]

_MOST_PREDICTORS, _MOST_LEVELS, _MOST_POINTS = 20, 200, 1_000
# How far the probe goes past the data, and how far away a zero is still shown, in its spans.
_BEYOND, _FARTHEST_ZERO = 0.2, 8


@dataclass(frozen=True)
class _Drawn:
    sample: PlotSample
    at: Indices
    """Fewer than the plots have, so that a phone can redraw them as they are dragged."""


def explorers(fit: Fit) -> Record:
    drawn = None
    if fit.data is not None:
        sample = plot_sample(fit)
        drawn = _Drawn(sample, sample.thinned(_MOST_POINTS))
    varying = [dial for dial in dials(fit).values() if dial.varies]
    probes = (_probe(fit, dial, drawn) for dial in varying[:_MOST_PREDICTORS])
    centrings = (_centring(fit, each, drawn) for each in centrable(fit)[:_MOST_PREDICTORS])
    lines = [] if drawn is None else _residuals(fit, drawn)
    closest = min(lines, key=lambda line: line["fit"]["sse"], default=None)
    return {
        "opening": closest and closest["x"]["name"],
        "residuals": lines,
        "caveat": _caveat(fit),
        "probe": list(filter(None, probes)),
        "centering": list(filter(None, centrings)),
        "meaning": meaning(fit, Options()).partition(" For a mean,")[0],
        "followers": followers_in_words(fit),
        "points": "" if drawn is None or len(drawn.at) == fit.sums.rows else f"{len(drawn.at):,}",
        "first": _MOST_PREDICTORS if len(varying) > _MOST_PREDICTORS else 0,
    }


def _caveat(fit: Fit) -> str:
    words = []
    if fit.design.plan.spec.weights is not None:
        words.append("Each squared bar is multiplied by its row's weight.")
    if not fit.supports(Ability.SUMS_OF_SQUARES):
        words.append(
            f"The model itself is {fit.estimator.family}, which does not minimize squared error."
        )
    return " ".join(words)


def _residuals(fit: Fit, drawn: _Drawn) -> list[Record]:
    design, response = fit.design, fit.design.plan.terms.response
    nodes = list(numeric_variables(design).values())[:_MOST_PREDICTORS]
    *fits, itself = simple_fits(fit, [*nodes, response], response)
    found = [
        _line_to_drag(fit, drawn, node, simple)
        for node, simple in zip(nodes, fits, strict=True)
        if simple.sxx > 0
    ]
    if found:
        return found
    flat = SimpleFit(itself.rows, itself.weight, 0.0, itself.y_mean, 0.0, 0.0, itself.syy)
    return [_line_to_drag(fit, drawn, None, flat)]


def _line_to_drag(fit: Fit, drawn: _Drawn, node: Node | None, simple: SimpleFit) -> Record:
    """With no `node`, the line is flat and the rows are in their own order."""
    design, sample, y = fit.design, drawn.sample, drawn.sample.response[drawn.at]
    if node is None:
        x = sample.row_numbers[drawn.at].astype(np.float64)
        across = Scale.around("row", x, whole=True)
    else:
        x = values_of(design, node, sample.block)[drawn.at]
        whole = bool((x == np.rint(x)).all())
        across = Scale.around(name_of(node), x, **_calendar(fit, node), whole=whole)
    up = Scale.around(
        response_name(fit), y, simple.y_mean, **_calendar(fit, design.plan.terms.response)
    )
    return {
        **_stage(across, up, x, y),
        "flat": node is None,
        "mean": [float(across.exact(simple.x_mean)), float(up.exact(simple.y_mean))],
        "unit": [(scale.high - scale.low) / 1_000 for scale in (across, up)],
        "fit": vars(simple),
    }


def _probe(fit: Fit, dial: Dial, drawn: _Drawn | None) -> Record | None:
    settings = _settings(dial)
    found = sliced(fit, {dial.name: settings}, "calibrated")
    if not np.isfinite(found.prediction).any():
        return None
    curves = np.array([found.prediction, found.low, found.high])
    notes = [for_terminal(note or "") for note in found.notes.series()]
    distinct = list(dict.fromkeys(notes))
    cases = map(Case, *curves.tolist(), [None] * len(settings))
    stage = (
        _level_stage(fit, dial, curves)
        if dial.levels
        else _number_stage(fit, dial, settings, curves, drawn)
    )
    return {
        **stage,
        "levels": bool(dial.levels),
        "held": for_terminal(held_in_words(fit, [dial.name], most=_MOST_PREDICTORS)),
        "start": int(np.abs(settings - dial.typical).argmin()),
        "values": [for_terminal(setting_in_words(dial, each)) for each in settings.tolist()],
        "sentences": [_sentence(fit, case) for case in cases],
        "notes": distinct,
        "note": list(map(distinct.index, notes)),
    }


def _level_stage(fit: Fit, dial: Dial, curves: Floats) -> Record:
    count, none = curves.shape[1], np.empty(0)
    across, up = Scale(dial.name, -0.6, count - 0.4), _outcome_scale(fit, curves)
    positions = np.arange(count) if dial.numbers else curves[0].argsort().argsort()
    extent = f"The {count} commonest of" if count < len(dial.levels) else "The data has"
    return {
        **_stage(across, up, none, none),
        "at": across.places(positions),
        "curves": list(map(up.places, curves)),
        "extent": f"{extent} {len(dial.levels):,} levels.",
    }


def _number_stage(
    fit: Fit, dial: Dial, settings: Floats, curves: Floats, drawn: _Drawn | None
) -> Record:
    least, most = dial.spread.min, dial.spread.max
    x = y = np.empty(0)
    if drawn is not None:
        x = dial.settings(drawn.sample.block)[drawn.at]
        y = predictor(fit).response.undo(adjusted(fit, drawn.sample, [dial])[drawn.at])
    inside = curves[:, (least <= settings) & (settings <= most)]
    # A curve may run away outside the data, and is followed only so far.
    near = _outcome_scale(fit, inside, y)
    room = _BEYOND * (near.high - near.low)
    up = _outcome_scale(fit, inside, y, np.clip(curves[0], near.low - room, near.high + room))
    across = Scale.around(
        dial.name, settings, is_date=dial.is_date, zone=dial.zone, whole=dial.spread.whole
    )
    low, high = (setting_in_words(dial, end, _digits(end, most - least)) for end in (least, most))
    return {
        **_stage(across, up, x, y),
        "at": across.places(settings),
        "curves": list(map(up.places, curves)),
        "data": across.places([least, most]),
        "extent": f"The data runs from {low} to {high}.",
    }


def _outcome_scale(fit: Fit, *values: Floats) -> Scale:
    response = predictor(fit).response
    return Scale.around(response.name, *values, **_calendar(fit, response.outcome))


def _calendar(fit: Fit, node: Node) -> Record:
    """The options of a `Scale` along this variable."""
    zones = date_axes(fit, own=node)
    return {"is_date": bool(zones), "zone": zones.get("own")}


def _settings(dial: Dial) -> Floats:
    if dial.levels:
        return np.array(dial.commonest(_MOST_LEVELS), dtype=np.float64)
    least, most, whole = dial.spread.min, dial.spread.max, dial.spread.whole
    beyond = max(_BEYOND * (most - least), float(whole))
    low = max(least - beyond, 0.0) if least >= 0 else least - beyond
    settings = np.union1d(stops(low, most + beyond, whole), [dial.typical])
    return settings if len(settings) > 1 else np.array([least, most])


def _sentence(fit: Fit, case: Case) -> str:
    first = case_in_words(fit, case, Options()).parts[0]
    assert isinstance(first, Paragraph)
    return for_terminal(first.words)


def _centring(fit: Fit, variable: Centrable, drawn: _Drawn | None) -> Record | None:
    spread, name = profile(fit).atoms[variable.atom], name_of(variable.node)
    span, dates = spread.max - spread.min, is_date(fit, variable.node)
    if not span > 1e-12 * abs(spread.max):
        return None
    low, high = spread.min - span / 2, spread.max + span / 2
    if spread.min >= 0 and not dates:
        low = max(low, 0.0)
    if not dates and abs(spread.mean) < _FARTHEST_ZERO * span:
        low, high = min(low, 0.0), max(high, 0.0)
    centres = np.union1d(stops(low, high, dates and spread.whole), [spread.mean])
    heights, reach = intercepts(fit, variable, centres)
    if not np.isfinite(heights).all():
        return None
    x = y = np.empty(0)
    if drawn is not None:
        x = values_of(fit.design, variable.node, drawn.sample.block)[drawn.at]
        y = intercepts(fit, variable, x)[0] + drawn.sample.residual[drawn.at]
    curves = np.array([heights, heights - reach, heights + reach])
    across = Scale.around(name, centres, **_calendar(fit, variable.node))
    response = fit.design.plan.terms.response
    up = Scale.around(response_name(fit), curves, y, **_calendar(fit, response))
    mean, dial = (
        int(np.searchsorted(centres, spread.mean)),
        Dial(name, 0.0, spread, dates, zone=across.zone),
    )
    values = [setting_in_words(dial, centre) for centre in centres.tolist()]
    values[mean] = setting_in_words(dial, spread.mean, _digits(spread.mean, span))
    return {
        **_stage(across, up, x, y),
        "held": for_terminal(held_in_words(fit, columns_of(variable.node), _MOST_PREDICTORS)),
        "mean": mean,
        "zero": int(np.searchsorted(centres, 0)) if 0 in centres else None,
        "values": values,
        "at": across.places(centres),
        "curves": list(map(up.places, curves)),
        "data": across.places([spread.min, spread.max]),
        "outside": ((centres < spread.min) | (centres > spread.max)).astype(int).tolist(),
        "slope": number(fit.solution.estimates[variable.column]),
        "intercepts": list(map(_with_interval, heights.tolist(), reach.tolist())),
    }


def _digits(value: float, span: float) -> int:
    """Enough to tell it from values a thousandth of the span away."""
    before_point = int(np.log10(max(abs(value), 1))) + 1
    return min(max(4 + int(np.log10(max(abs(value) / span, 1))), before_point), 15)


def _with_interval(height: float, reach: float) -> list[str]:
    value, _, low, high = with_error(height, reach, height - reach, height + reach)
    return [value, f"{low} to {high}" if isfinite(reach) else "none"]


def _stage(across: Scale, up: Scale, x: Floats, y: Floats) -> Record:
    known = np.isfinite(x) & np.isfinite(y)
    return {
        "x": across.record(),
        "y": up.record(),
        "points": [across.places(x[known]), up.places(y[known])],
    }
