"""What the explorers show, worked out here so that the page need do no statistics."""

from typing import Any

import numpy as np

from plainfit.blocks import Block, Kind
from plainfit.estimators.chosen import naive
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formula import Node
from plainfit.formula.nodes import unimputed
from plainfit.predict.grid import InputVariable
from plainfit.present.labels import Labels
from plainfit.present.plots.losses import distribution
from plainfit.present.plots.simple_fits import SimpleFit
from plainfit.present.plots.ticks import amount
from plainfit.present.prose.wording import grouped, shown
from plainfit.present.report.axes import SIDE, Axis, drawn, stage
from plainfit.present.report.centering import centrings, linear_columns
from plainfit.present.report.probe import probe
from plainfit.summaries.spreads import Spread

_MOST_LINES, _GUESSES = 20, 80


def explorers(fit: Fit, labels: Labels, case: Block | None = None) -> dict[str, Any]:
    points = fit.sums.rows if fit.data is None else len(drawn(fit)[1])
    return {
        "probe": probe(fit, labels, case),
        "constant": [] if fit.data is None else _constant(fit),
        "residuals": _lines(fit),
        "centering": centrings(fit),
        "weighted": fit.design.plan.spec.weights is not None,
        "points": "" if points == fit.sums.rows else f"{points:,}",
    }


def _lines(fit: Fit) -> list[dict[str, Any]]:
    """One for each slope, the strongest first. Only least squares makes that line the best."""
    plan, solution = fit.design.plan, fit.solution
    is_least = naive(fit).supports(Ability.SUMS_OF_SQUARES) and not plan.has_bars
    # Some other line beats one that `auto` has shrunk.
    is_least = is_least and solution.sse <= naive(fit).solution.sse * (1 + 1e-9)
    if fit.data is None or not (is_least and plan.spans_constant):
        return []
    lines = [(plan.atoms[atom].node, _line(fit, at)) for atom, at in linear_columns(fit)]
    lines.sort(key=lambda each: -(each[1].slope ** 2) * each[1].sxx)
    return [_line_to_drag(fit, *each) for each in lines[:_MOST_LINES] if each[1].sxx > 0]


def _line(fit: Fit, at: int) -> SimpleFit:
    """Through the response less what the other terms add. Its SSE is the model's own."""
    sums, means = fit.sums, fit.sums.totals / fit.sums.weight + fit.design.column_shifts
    sxx, slope = float(sums.centred(at)[at]), float(fit.solution.estimates[at])
    x_mean, y_mean = float(means[at]), float(means[-1])
    return SimpleFit(sums.rows, sums.weight, x_mean, y_mean, sxx, slope, fit.solution.sse)


def _line_to_drag(fit: Fit, node: Node, line: SimpleFit) -> dict[str, Any]:
    sample, at = drawn(fit)
    x = fit.design.numbers(node, sample.block)[at]
    y = line.y_mean + line.slope * (x - line.x_mean) + sample.residual[at]
    across = Axis.of(fit, node, x, whole=bool((x == np.rint(x)).all()))
    up = Axis.of(fit, fit.design.plan.terms.response, y, line.y_mean)
    return {
        **stage(across, up, x, y),
        "term": grouped(node),
        "alone": fit.solution.rank <= 2 and not fit.design.plan.terms.offsets,
        "mean": [float(across.exact(line.x_mean)), float(up.exact(line.y_mean))],
        "unit": [(axis.high - axis.low) / SIDE for axis in (across, up)],
        "fit": vars(line),
    }


def _constant(fit: Fit) -> list[dict[str, Any]]:
    """One guess for every row, at each stop with both its losses over all the rows."""
    found, node = distribution(fit, False), fit.design.plan.terms.response
    sd = (found.squares / found.weight) ** 0.5
    if not (sd > 0 and found.absolute_loss.min() > 0):
        return []
    stops, evenly = found.constants, found.mean + sd * np.linspace(-1.5, 1.5, _GUESSES)
    wanted = [found.mean, found.median, *evenly]
    nearest = np.abs(stops[:, None] - wanted).argmin(axis=0)
    places = np.unique(nearest)
    guesses, absolute = stops[places], found.absolute_loss[places]
    losses = np.array([found.squared_loss(guesses), absolute])
    ratios = losses / losses.min(axis=1, keepdims=True)
    across = Axis.of(fit, node, guesses)
    up = Axis("loss ÷ its least value", 0.9, min(float(ratios.max()), 2.5))
    kind: Kind = "date" if across.is_date else "number"
    spread = Spread.of(np.array([found.mean - sd, found.mean + sd]))
    variable = InputVariable(unimputed(node), kind, found.mean, spread, across.zone)
    return [
        {
            **stage(across, up, np.empty(0), np.empty(0)),
            "at": across.exact(guesses).round(2).tolist(),
            "curves": list(map(up.places, ratios)),
            "values": [shown(variable, guess) for guess in guesses.tolist()],
            "losses": [list(map(amount, each)) for each in losses.tolist()],
            "mean": int(places.searchsorted(nearest[0])),
            "median": int(places.searchsorted(nearest[1])),
        }
    ]
