"""Rows as points, columns as vectors, and the fit as a projection."""

from math import atan2, degrees, sqrt
from typing import Any

import numpy as np
import polars as pl
from matplotlib.patches import Polygon

from plainfit.dates import iso_labels
from plainfit.errors import PlainfitError
from plainfit.estimators.chosen import naive
from plainfit.estimators.least_squares import effects, explained_squares
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import fixed, number, share
from plainfit.formula import Column, Node, label
from plainfit.linalg import Floats
from plainfit.predict.neighbours import Neighbours, neighbours
from plainfit.predict.new_rows import open_new, source_of
from plainfit.predict.profile import formula_columns, predictor_columns, profile
from plainfit.present.plots.chart import AMBER, BLUE, INK, MUTED, Chart
from plainfit.present.plots.choices import chosen, date_axes, response_name, variable_named
from plainfit.present.plots.simple_fits import SimpleFit, simple_fits
from plainfit.present.plots.ticks import amount, signed

_MOST_JOINED = 60
# Past this ratio of their ranges, axes of one scale would flatten the points into a line.
_MOST_STRETCH = 5


def rows(
    fit: Fit,
    chart: Chart,
    x: str | None = None,
    y: str | None = None,
    new: Any = None,
    k: int = 5,
    scale: bool = True,
) -> None:
    sample, plan = chart.sample(fit), fit.design.plan
    x, y = _two_columns(fit, x, y)
    # A new row has no response to be compared on.
    on = [name for name in (x, y) if name in predictor_columns(plan)] or [x, y]
    subject = "the new row" if new is not None else "the first row drawn"
    if new is None:
        new = {name: _cell(fit, name, np.asarray(sample.block.columns[name])) for name in on}
    found = neighbours(fit, new, k, on, scale)
    if len(found.measures) > 1:
        raise PlainfitError(f"new has {len(found.measures):,} rows. Give one to draw.")
    given = next(iter(open_new(plan, source_of(fit, new, on), on).table.blocks()))()
    near = [_days_or_numbers(found.cells[0][name]) for name in (x, y)]
    chart.title = f"Rows as points, and those nearest to {subject}"
    chart.reading = (
        f"Nearness is in standard deviations of {' and '.join(on)}, so units do not count."
    )
    if not scale:
        chart.reading = _in_own_units(found)
    chart.reading += " Rows that tie share a point."
    kinds = [(letter, Column(name)) for letter, name in zip("xy", (x, y), strict=True)]
    dates = date_axes(fit, **dict(kinds))
    whole = "".join(letter for letter, node in kinds if profile(fit).numbers[node.name].whole)
    chart.axes(x, y, dates=dates, whole=whole)
    chart.dots(np.asarray(sample.block.columns[x]), np.asarray(sample.block.columns[y]))
    spans = [np.ptp(chart.ax.dataLim.intervalx), np.ptp(chart.ax.dataLim.intervaly)]
    if not scale and len(on) == 2 and max(spans) <= _MOST_STRETCH * min(spans):
        chart.ax.set_aspect("equal", adjustable="datalim")
    elif not scale and len(on) == 2:
        chart.remarks.append("The axes have different scales, so lengths are not as they look.")
    at = [float(np.asarray(given.columns[name])[0]) for name in on]
    if len(on) == 2:
        ends = [[np.full(len(each), own), each] for own, each in zip(at, near, strict=True)]
        chart.segments(ends[0], ends[1], AMBER)
        chart.marks(at[:1], at[1:], BLUE, subject, marker="X", markersize=9, mec="white", zorder=5)
    else:
        across = chart.ax.axvline if on == [x] else chart.ax.axhline
        chart.key(across(at[0], color=BLUE, linewidth=1.2), subject)
    chart.marks(
        near[0], near[1], AMBER, f"the {len(near[0])} nearest", markersize=10, mfc="none", mew=1.5
    )


def _in_own_units(found: Neighbours) -> str:
    words = f"Nearness is in the units of {' and '.join(found.on)}, as they stand."
    distances = found.measures[0]["distance"]
    if not distances.max() or len(found.differences[0]) < 2:
        return words
    across, up = (signed(number(each[-1])) for each in found.differences[0].values())
    farthest = f"differs by ({across}, {up}), a distance of {number(distances[-1], 3)}"
    return f"{words} The farthest that is marked {farthest}."


def _two_columns(fit: Fit, x: str | None, y: str | None) -> tuple[str, str]:
    plan = fit.design.plan
    names = dict.fromkeys((*predictor_columns(plan), *formula_columns(plan)))
    known = [name for name in names if plan.types[name].kind != "category"]
    if len(known) < 2:
        raise PlainfitError(
            "plot('rows') needs two numeric columns, and this model has one.\n"
            "Add a numeric predictor to the formula."
        )
    what = "a numeric column of the model"
    x = next(name for name in known if name != y) if x is None else chosen("x", x, known, what)
    others = [name for name in known if name != x]
    return x, others[0] if y is None else chosen("y", y, others, f"another {what[2:]}")


def _cell(fit: Fit, name: str, values: Floats) -> Any:
    type_ = fit.design.plan.types[name]
    if type_.kind == "date":
        return iso_labels(values[:1], type_.zone)[0]
    return bool(values[0]) if type_.kind == "boolean" else float(values[0])


def _days_or_numbers(column: pl.Series) -> Floats:
    if column.dtype.is_temporal():
        column = column.dt.epoch("s") / 86_400
    return np.asarray(column.cast(pl.Float64), dtype=np.float64)


def index(fit: Fit, chart: Chart, x: str | None = None, y: str | None = None) -> None:
    nodes = _pair(fit, "index", x, y)
    simple, (first, second) = _z_scores(fit, chart, *nodes)
    order, places = np.argsort(second, kind="stable"), np.arange(1, len(first) + 1)
    x, y = map(label, nodes)
    chart.title = f"{y} and {x} as vectors"
    chart.reading = (
        "The more two columns rise and fall together, the smaller their angle. Centred, these are "
        f"{degrees(np.arccos(np.clip(simple.r, -1, 1))):.0f}° apart; the cosine of that is r = "
        f"{fixed(simple.r)}."
    )
    chart.axes(f"rows, in order of {y}", "standard deviations from the mean", whole="x")
    chart.zero()
    few = len(first) <= _MOST_JOINED
    chart.line(places, second[order], BLUE, y, marker="o" * few, markersize=5)
    if few:
        chart.line(places, first[order], AMBER, x, marker="o", markersize=5, linewidth=1)
    else:
        chart.dots(places, first[order], AMBER)
        chart.marks([], [], AMBER, x, markersize=4)


def standardized(fit: Fit, chart: Chart, x: str | None = None) -> None:
    nodes = _pair(fit, "standardized", x, None)
    simple, (across, up) = _z_scores(fit, chart, *nodes)
    x, y = map(label, nodes)
    chart.title = "Regression to the mean"
    chart.reading = (
        f"In standard deviations, the slope of {y} on {x} alone is r. A row 2 above the mean in "
        f"{x} is predicted {fixed(abs(2 * simple.r))} {'below' if simple.r < 0 else 'above'} it "
        f"in {y}."
    )
    chart.axes(f"{x}, as a z-score", f"{y}, as a z-score")
    chart.zero()
    chart.ax.axvline(0, color=INK, linewidth=0.8)
    chart.dots(across, up)
    ends, sign = np.array([across.min(), across.max()]), -1 if simple.r < 0 else 1
    chart.line(ends, simple.r * ends, key=f"fit: slope r = {fixed(simple.r)}")
    chart.guide(ends, sign * ends, f"45°: as extreme in {y}")
    if ends[1] >= 2:
        arrow = {"arrowstyle": "-|>", "color": AMBER, "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
        chart.ax.annotate("", (2, 2 * simple.r), (2, 2 * sign), arrowprops=arrow, zorder=4)
    chart.ax.set_aspect("equal", adjustable="datalim")
    chart.height = 4.5


def _pair(fit: Fit, kind: str, x: str | None, y: str | None) -> tuple[Node, Node]:
    second = response_name(fit) if y is None else y
    return variable_named(fit, kind, "x", x), variable_named(fit, kind, "y", second)


def _z_scores(fit: Fit, chart: Chart, x: Node, y: Node) -> tuple[SimpleFit, tuple[Floats, Floats]]:
    sample, simple = chart.sample(fit), simple_fits(fit, (x,), y)[0]
    if fit.design.plan.has_bars:
        chart.remarks.append("These are the columns as they stand, not the model's estimate.")
    if np.isnan(simple.r):
        raise PlainfitError(
            f"{label(x)} or {label(y)} has gaps or never varies, so it has no z-scores.\n"
            "Choose another variable with x."
        )
    values = (fit.design.numbers(node, sample.block) for node in (x, y))
    return simple, simple.z_scores(*values)


def projection(fit: Fit, chart: Chart) -> None:
    fit = naive(fit)
    fit.estimator.require(Ability.BY_HAND, "plot('projection')")
    name = response_name(fit)
    centred = fit.design.plan.terms.intercept and fit.solution.rank > 1
    explained = explained_squares(fit) if centred else float(effects(fit) @ effects(fit))
    sse, total = fit.solution.sse, explained + fit.solution.sse
    if not total:
        raise PlainfitError(f"{name} never varies, so there is no triangle to draw.")
    run, rise = sqrt(explained / total), sqrt(sse / total)
    chart.title = "The fit is a projection"
    chart.reading = (
        "The fitted values are the nearest point to the data that the model's columns can reach, "
        f"so the residual meets them at a right angle. The squared lengths add up: "
        f"{amount(explained)} + {amount(sse)} = {amount(total)}."
    )
    less = " − mean" if centred else ""
    if fit.design.plan.terms.offsets:
        chart.remarks.append("The offset is taken from the data and the fit.")
    if fit.design.plan.spec.weights is not None:
        chart.remarks.append("Lengths are weighted.")
    _triangle(chart, run, rise)
    lengths = [f"length {number(sqrt(each))}" for each in (total, explained, sse)]
    chart.note(f"{name}{less}\n{lengths[0]}", (run / 2, rise / 2), (-10, 8))
    chart.note(f"fitted{less}\n{lengths[1]}", (run / 2, 0), (0, -7), color=BLUE)
    chart.note(f"residual\n{lengths[2]}", (run, max(rise / 2, 0.06)), (9, 0), color=AMBER)
    angle = f"angle {degrees(atan2(rise, run)):.0f}°, cosine {fixed(run)}"
    if centred or not fit.design.plan.terms.intercept:
        angle += f"\nR² = cosine² = {share(explained / total, 2)}"
    chart.note(angle, (0, 0), (-8, 0), color=MUTED, size=8.5)


def _triangle(chart: Chart, run: float, rise: float) -> None:
    """With a hypotenuse of 1."""
    ax, right = chart.ax, run + 0.42
    plane = [(-0.7, -0.24), (right - 0.16, -0.24), (right, 0.1), (-0.54, 0.1)]
    ax.add_patch(Polygon(plane, color=BLUE, alpha=0.08, linewidth=0))
    chart.note("all that the columns can reach", plane[0], (12, 3), color=MUTED, size=8.5)
    arrow = {"arrowstyle": "-|>", "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
    for start, end, colour in (
        ((0, 0), (run, rise), INK),
        ((0, 0), (run, 0), BLUE),
        ((run, 0), (run, rise), AMBER),
    ):
        ax.annotate("", end, start, arrowprops={**arrow, "color": colour})
    side = min(0.06, run / 2, rise / 2)
    chart.line([run - side, run - side, run], [0, side, side], MUTED, linewidth=1)
    ax.set(xlim=(-0.72, right + 0.02), ylim=(-0.26, max(rise + 0.04, 0.3)))
    ax.set_aspect("equal", adjustable="box", anchor="NW")
    ax.set_axis_off()
    chart.height = 6.6 * (max(rise + 0.04, 0.3) + 0.26) / (right + 0.74) - 0.3
