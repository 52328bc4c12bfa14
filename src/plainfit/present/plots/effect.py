"""The prediction along one variable, in the response's own units, with the others held."""

import numpy as np

from plainfit.blocks import Block
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.inference.combination import check_level
from plainfit.linalg import Floats, Mask
from plainfit.predict.grid import InputVariable, Settings, Value, reference_grid
from plainfit.present.plots.chart import DOT, SERIES, Chart
from plainfit.present.plots.choices import (
    date_axes,
    held_in_words,
    movable,
    places_along,
    predictor_named,
    setting_in_words,
)
from plainfit.present.plots.fitted import CURVE_POINTS, refuse_unmovable, shown_levels, undetermined
from plainfit.present.prose.wording import Wording, effects_in_words

_MOST_ORDERED = 6


def effect(
    fit: Fit, chart: Chart, name: str | None = None, by: str | None = None, level: float = 0.95
) -> None:
    check_level(level)
    if name is None:
        if not (free := [each.name for each in movable(fit) if each.name != by]):
            raise PlainfitError(
                "plot('effect') needs a predictor that can vary alone, and this model has none.\n"
                "Use plot('coefficients') or plot('predicted')."
            )
        name = free[0]
    variable = predictor_named(fit, "name", name)
    group = None if by is None else predictor_named(fit, "by", by)
    if group is variable:
        raise PlainfitError(f"{name} is both the name and by.\nGive by another predictor.")
    refuse_unmovable(fit, variable, group)
    series: list[tuple[Settings, str]] = [({}, "")]
    if group is not None:
        series = [
            ({group: each}, f"{group.name} = {setting_in_words(group, each)}")
            for each in _values(chart, group)
        ]
    _describe(fit, chart, variable, group, level)
    (_by_level if variable.levels else _along)(fit, chart, variable, series, level)


def _values(chart: Chart, group: InputVariable) -> list[Value]:
    if not group.levels:
        return list(group.stops)
    if len(group.levels) > len(SERIES):
        chart.remarks.append(
            f"The {len(SERIES)} commonest of {len(group.levels):,} levels of {group.name}."
        )
    return group.levels_at(group.commonest(len(SERIES)))


def _describe(
    fit: Fit, chart: Chart, variable: InputVariable, group: InputVariable | None, level: float
) -> None:
    names = [each.name for each in (variable, group) if each is not None]
    chart.title = f"Predicted {fit.design.response.name} by {' and '.join(names)}"
    held = [held_in_words(fit, names, most=4)]
    held += [f"{effects_in_words(fit)} at their mean"] if fit.design.absorption else []
    if conditions := "; and with ".join(filter(None, held)):
        chart.reading = f"With {conditions}."
    if np.isfinite(fit.errors.middle).all():
        ranges = "Bars" if variable.levels else "Bands"
        chart.remarks.append(f"{ranges} are {100 * level:g}% intervals for the fit, not for cases.")


def _predictions(
    fit: Fit,
    variable: InputVariable,
    values: Floats | list[Value],
    series: list[Settings],
    level: float,
) -> Floats:
    """For each series: the predictions, their low ends and their high ones."""
    grid = reference_grid(fit)
    found = np.array(
        [grid.predicted({variable: values, **each}, "confidence", level)[:3] for each in series]
    )
    if np.isfinite(found[:, 0]).sum() < min(len(values), 2):
        raise undetermined(variable.name)
    return found


def _along(
    fit: Fit,
    chart: Chart,
    variable: InputVariable,
    series: list[tuple[Settings, str]],
    level: float,
) -> None:
    dates = date_axes(fit, x=variable.node, y=fit.design.response.outcome)
    chart.axes(
        variable.name, Wording(fit).predicted, dates=dates, whole="x" * variable.spread.whole
    )
    x = np.linspace(variable.spread.min, variable.spread.max, CURVE_POINTS)
    found = _predictions(fit, variable, x, [each for each, _ in series], level)
    block = None if fit.data is None else chart.sample(fit).block
    own = x[[0, -1]] if block is None else places_along(fit, variable, block)
    is_cut = False
    for (settings, key), colour, (curve, *ends) in zip(series, SERIES, found, strict=False):
        rows = own if block is None else own[_in_level(fit, settings, block)]
        low, high = np.nanmin(rows, initial=np.inf), np.nanmax(rows, initial=-np.inf)
        inside = (x >= low - (x[1] - x[0])) & (x <= high + (x[1] - x[0]))
        chart.line(x, np.where(inside, curve, np.nan), colour, key)
        chart.band(x, np.where(inside, ends, np.nan), colour, 0.18)
        if not inside.all():
            is_cut, limits = True, chart.ax.dataLim.frozen()
            chart.line(x, curve, colour, linewidth=1, linestyle=":")
            chart.ax.dataLim.set(limits)  # a curve far from its rows must not set the scale
    if block is None:
        chart.remarks.append("The line runs from the least value in the data to the greatest.")
        return
    chart.remarks.append(
        "Ticks mark the rows." + " A line is dotted beyond its own level's rows." * is_cut
    )
    alpha, place = min(0.8, 12 / len(own) ** 0.5), chart.ax.get_xaxis_transform()
    chart.marks(own, np.full(len(own), 0.015), DOT, marker="|", alpha=alpha, transform=place)
    chart.ax.margins(y=0.08)


def _in_level(fit: Fit, settings: Settings, block: Block) -> Mask:
    """The rows that a series is about. One at a value of a number is about them all."""
    for group, value in settings.items():
        if group.levels and isinstance(value, float | str):
            return np.asarray(places_along(fit, group, block) == list(group.levels).index(value))
    return np.ones(block.rows, dtype=bool)


def _by_level(
    fit: Fit,
    chart: Chart,
    variable: InputVariable,
    series: list[tuple[Settings, str]],
    level: float,
) -> None:
    dates = date_axes(fit, x=fit.design.response.outcome)
    chart.axes(Wording(fit).predicted, "", dates=dates)
    shown = np.array(shown_levels(chart, variable))
    found = _predictions(fit, variable, variable.levels_at(shown), [s for s, _ in series], level)
    if len(shown) > _MOST_ORDERED and variable.kind == "category":
        order = np.argsort(-found[0, 0], kind="stable")
        shown, found = shown[order], found[..., order]
    apart = (np.arange(len(series)) - (len(series) - 1) / 2) * min(0.2, 0.7 / len(series))
    for (_, key), colour, (values, *ends), shift in zip(series, SERIES, found, apart, strict=False):
        rows = np.arange(len(shown)) + shift
        chart.segments(ends, [rows, rows], colour, linewidth=2)
        chart.marks(values, rows, colour, key, markeredgecolor="white", markersize=7)
    counts = list(variable.levels.values())
    chart.levels([f"{variable.labels[at]} ({counts[at]:,})" for at in shown])
    chart.height *= 1 + 0.3 * (len(series) - 1) * (len(shown) > _MOST_ORDERED)
    chart.remarks.append("Beside each level is its count of rows.")
    if np.isnan(found[:, 0]).any():
        chart.remarks.append("Where there is no point, the data cannot tell.")
