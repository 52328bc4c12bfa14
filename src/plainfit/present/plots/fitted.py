"""The fit among its rows: along a number, by level, or with no predictor at all.

For `price ~ area + pool`, the line along `area` is the prediction at each area for a house with
the commonest `pool`. A row is adjusted to that line by adding its own residual to it.
"""

from typing import Any, NamedTuple

import numpy as np

from plainfit.blocks import Block
from plainfit.errors import PlainfitError, require_switch
from plainfit.estimators.chosen import naive
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import number, rounded
from plainfit.formula import Node, columns_of, label, variables_of
from plainfit.formula.kinds import check
from plainfit.linalg import Floats
from plainfit.predict.grid import InputVariable, Settings, reference_grid
from plainfit.predict.profile import profile
from plainfit.present.plots.chart import AMBER, BLUE, DOT, SERIES, Chart
from plainfit.present.plots.choices import (
    date_axes,
    held_in_words,
    is_predictor,
    movable,
    places_along,
    predictor_named,
    predictors,
    redundant_in_words,
    response_dates,
    response_name,
)
from plainfit.present.plots.colours import OTHERS, dots_by, node_named
from plainfit.present.plots.sample import PlotSample, plot_sample
from plainfit.present.plots.simple_fits import simple_fits
from plainfit.present.plots.ticks import amount, signed
from plainfit.present.prose.wording import effects_in_words
from plainfit.present.text.chosen import verdict

CURVE_POINTS = 200
_MOST_BARS = 40
_MOST_LEVELS = 30
_MOST_LINES = 200
_FEWEST_DEGREES = 3
_CANDIDATES = ("#009e73", "#cc79a7", "#56b4e9", "#7a4fb5", "#a08500")
_RANGES = {"confidence": "its 95% interval", "calibrated": "95% of cases"}


class _Axis(NamedTuple):
    """A predictor, which may be drawn on the scale of a term such as log(area)."""

    variable: InputVariable
    term: Node | None

    @property
    def node(self) -> Node:
        return self.term or self.variable.node

    def places(self, fit: Fit, block: Block) -> Floats:
        return fit.design.numbers(self.node, block)

    def grid(self, fit: Fit) -> tuple[Floats, Floats]:
        """Values of the predictor, and their places, about evenly along the axis."""
        name, spread = self.variable.name, self.variable.spread
        grid = places = np.linspace(spread.min, spread.max, CURVE_POINTS)
        for last in (False, False, True) if self.term else ():
            places = self.places(fit, Block(len(grid), {name: grid}))
            if not np.isfinite(places).all() or len(set(np.sign(np.diff(places))) - {0}) != 1:
                raise PlainfitError(
                    f"x is {label(self.node)!r}, which does not only rise or only fall over the "
                    f"range of {name}, so the fit is no one line along it.\nUse x={name!r}."
                )
            if not last:
                along = (places - places[0]) / (places[-1] - places[0])
                grid = np.interp(np.linspace(0, 1, len(grid)), along, grid)
        return grid, places


def fit(
    fit: Fit,
    chart: Chart,
    x: str | None = None,
    by: str | None = None,
    lines: Any = None,
    bands: bool | None = None,
) -> None:
    if bands is None:
        bands = fit.df_residual >= _FEWEST_DEGREES
        if not bands and lines is None:
            chart.remarks.append(
                "With so few rows the 95% bands would fill the plot: none is drawn."
            )
    ranges = _RANGES if require_switch("bands", bands) else {}
    if fit.design.absorption is not None:
        # No real case has the mean effect, so a range of cases would mean nothing.
        ranges = {name: key for name, key in ranges.items() if name == "confidence"}
    if fit.estimator.is_chosen:
        ranges = {name: key for name, key in ranges.items() if name != "confidence"}
        chart.remarks += filter(None, [verdict(fit)])
    if not fit.has_profile:
        fit.scanner("plot('fit')")
    # A column that the model does not read has no lines of its own, and only colours the points.
    colour = None if by is None or is_predictor(fit, by) else by
    group = None if by is None or colour is not None else _group(fit, by)
    if colour is not None:
        fit.scanner(f"by={colour!r:.60}, which is no predictor,")
    free = [each for each in movable(fit) if each is not group]
    terms = fit.design.plan.terms
    # Lines need a number to run along. Otherwise an endogenous term is the model's subject.
    wants_lines = group is not None or lines is not None
    first = () if wants_lines else columns_of(*variables_of(terms.terms[terms.exogenous :]))
    variable = min(free, key=lambda e: (e.name not in first, bool(e.levels)), default=None)
    term = None if x is None or is_predictor(fit, x) else node_named(fit, "x", x)
    if x is not None:
        variable = predictor_named(fit, "x", x) if term is None else _behind(fit, term)
    refuse_unmovable(fit, variable, group)
    if wants_lines and (variable is None or variable.levels):
        raise PlainfitError(
            f"{'by' if group else 'lines'} needs a numeric predictor to draw lines along.\n"
            "Name one with x, or add one to the formula."
        )
    if redundant := redundant_in_words(fit):
        chart.remarks.append(redundant)
    if fit.data is None:
        chart.remarks.append("A saved model holds no rows, so none are drawn.")
    if terms.instruments and lines is None:
        chart.remarks.append("The fit is from instruments, so it need not follow the points.")
    if variable is None:
        _constant(fit, chart, ranges, colour)
    elif variable.levels:
        _by_level(fit, chart, variable, ranges, colour)
    elif lines is not None:
        _with_candidates(fit, chart, _Axis(variable, term), _candidates(lines, group), colour)
    elif group is not None:
        _by_group(fit, chart, _Axis(variable, term), group, "confidence" in ranges)
    else:
        _along(fit, chart, _Axis(variable, term), ranges, colour)


def _behind(fit: Fit, term: Node) -> InputVariable:
    """The one predictor that a term is made from."""
    name, *others = columns_of(term)
    variable = predictor_named(fit, "x", name)
    if others or variable.levels or check(term, fit.design.plan.types) != "number":
        raise PlainfitError(
            f"x is {label(term)!r}, but the fit is drawn along a number that one numeric predictor "
            f"sets.\nUse x={name!r}, plot('added_variable'), or plot('residuals') with this x."
        )
    return variable


def refuse_unmovable(fit: Fit, variable: InputVariable | None, group: InputVariable | None) -> None:
    if fit.design.absorption and (variable is None or reference_grid(fit).is_absorbed(variable)):
        raise PlainfitError(
            f"Beside {effects_in_words(fit)}, the model does not say what goes with "
            f"{'any one predictor' if variable is None else variable.name} alone, so there is no "
            "fit to draw along it.\nUse plot('coefficients') or plot('predicted')."
        )
    for each in (variable, group):
        if each is not None and each.is_redundant:
            raise undetermined(each.name)


def _range(fit: Fit, settings: Settings, interval: str) -> Floats:
    """The two ends of a 95% range, on the scale of the formula's left side."""
    found, response = reference_grid(fit).predicted(settings, interval), fit.design.response
    ends = np.array([found.low, found.high])
    known = ~np.isnan(ends)
    ends[known] = response.apply(ends[known])
    return ends


def adjusted(fit: Fit, sample: PlotSample, free: list[InputVariable]) -> Floats:
    """Each row's response, had its effects and the predictors other than `free` been typical."""
    if len(free) == len(predictors(fit)) and fit.design.absorption is None:
        return sample.response
    settings = {each: sample.block.columns[each.name] for each in free}
    return reference_grid(fit).predicted(settings).fitted + sample.residual


def level_dots(
    fit: Fit, chart: Chart, shown: list[int], settings: Floats, values: Floats, by: str | None
) -> None:
    """A row of points for each level shown, scattered a little so that they can be told apart."""
    # The spare last place is for rows with no level.
    rows = np.full(max(*shown, int(settings.max())) + 2, np.nan)
    rows[shown] = np.arange(len(shown))
    scatter = np.random.default_rng(0).uniform(-0.28, 0.28, len(values)) * (len(values) > 30)
    places = rows[settings.astype(np.intp)] + scatter
    dots_by(fit, chart, values, places, by, np.isfinite(places))


def shown_levels(chart: Chart, variable: InputVariable) -> list[int]:
    if len(variable.levels) > _MOST_LEVELS:
        chart.remarks.append(f"The {_MOST_LEVELS} commonest of {len(variable.levels):,} levels.")
    return variable.commonest(_MOST_LEVELS)


def _group(fit: Fit, by: str) -> InputVariable:
    variable = predictor_named(fit, "by", by)
    if not variable.levels:
        raise PlainfitError(
            f"by is {by!r}, which is a number, and lines are drawn for the levels of a category.\n"
            f"To make it one, write C({by}) in the formula."
        )
    return variable


def _candidates(lines: Any, group: InputVariable | None) -> Floats:
    if group is not None:
        raise PlainfitError("lines and by cannot be drawn together. Leave out one of them.")
    refusal = PlainfitError(
        f"lines is {lines!r:.60}, but must be up to {len(_CANDIDATES)} pairs of finite numbers.\n"
        "Give each as (intercept, slope): lines=[(0, 2), (1, 1.5)]"
    )
    try:
        pairs = np.array(lines, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError, OverflowError):
        raise refusal from None
    if pairs.shape[1:] != (2,) or len(pairs) > len(_CANDIDATES) or not np.isfinite(pairs).all():
        raise refusal
    return pairs


def _fit_name(fit: Fit) -> str:
    quantile = fit.estimator.fitted_quantile
    if quantile is None:
        return "fit"
    return "fitted median" if quantile == 0.5 else f"fitted {quantile:g} quantile"


def _described(fit: Fit, chart: Chart, free: list[InputVariable], term: Node | None = None) -> str:
    """Set the title, and return what to call the response's axis."""
    name = response_name(fit)
    shown = [label(term or free[0].node), *(each.name for each in free[1:])]
    chart.title = f"{name} by {' and '.join(shown)}"
    held = held_in_words(fit, [each.name for each in free], most=4)
    conditions = [held] if held else []
    if fit.design.absorption is not None:
        conditions.insert(0, f"{effects_in_words(fit)} taken out, and their mean put back")
        chart.remarks.append(
            "Only differences within a level set the slope, so it may be less sure than it looks."
        )
    if not conditions:
        return name
    moved = "" if fit.data is None else " Points are the fit plus each row's residual."
    chart.reading = f"With {'; and with '.join(conditions)}.{moved}"
    return f"{name}, adjusted"


def _curve(fit: Fit, settings: Settings) -> Floats:
    fitted = reference_grid(fit).predicted(settings).fitted
    if np.isfinite(fitted).sum() < min(len(fitted), 2):
        raise undetermined(next(iter(settings)).name)
    return fitted


def undetermined(name: str) -> PlainfitError:
    return PlainfitError(
        f"The data cannot tell how the fit changes with {name} while the other predictors stay "
        "fixed: some terms only ever varied together.\n"
        "Leave out the terms that the notes call redundant, or use plot('predicted')."
    )


def _axes(fit: Fit, chart: Chart, axis: _Axis, response: str) -> tuple[Floats, Floats]:
    dates = response_dates(fit, "y") | date_axes(fit, x=axis.node)
    is_whole = axis.term is None and axis.variable.spread.whole
    chart.axes(label(axis.node), response, dates=dates, whole="x" * is_whole)
    return axis.grid(fit)


def _bands(fit: Fit, chart: Chart, x: Floats, settings: Settings, ranges: dict[str, str]) -> None:
    for interval, key in ranges.items():
        ends = np.broadcast_to(_range(fit, settings, interval), (2, len(x)))
        chart.band(x, ends, BLUE, 0.22 if interval == "confidence" else 0.09, key)


def _bars(chart: Chart, sample: PlotSample, x: Floats, y: Floats, residuals: Floats) -> None:
    at = np.flatnonzero(~sample.added)
    key = "residuals"
    if len(at) > 3 * _MOST_BARS:
        # Evenly along the axis, or they would all crowd where the rows do.
        # Ties are shuffled, since the rows may be sorted by the response.
        at = np.random.default_rng(0).permutation(at)
        at, key = at[np.argsort(x[at], kind="stable")], "some residuals"
        at = at[np.unique(np.searchsorted(x[at], np.linspace(x[at[0]], x[at[-1]], _MOST_BARS)))]
    chart.segments([x[at], x[at]], [y[at], y[at] - residuals[at]], AMBER, key, zorder=2.2)


def _mean(fit: Fit) -> float:
    """NaN where a saved model has not kept it."""
    plan = fit.design.plan
    if not plan.terms.offsets:
        return fit.design.shifts.response + float(fit.overall_sums.totals[-1]) / fit.sums.weight
    if plan.spec.weights is None:
        return profile(fit).response.mean
    response = plan.terms.response
    return np.nan if fit.data is None else simple_fits(fit, (response,), response)[0].y_mean


def _mean_line(fit: Fit, variable: InputVariable) -> tuple[float, str]:
    """Its height and its key. Adjusted points are moved together, and their mean moves too."""
    if not held_in_words(fit, [variable.name]):
        mean = _mean(fit)
        return mean, "mean only" if np.isfinite(mean) else ""
    if fit.data is None:
        return np.nan, ""
    sample = plot_sample(fit)
    values = adjusted(fit, sample, [variable])
    used = np.isfinite(values) & ~sample.added
    weights = None if sample.weights is None else sample.weights[used]
    return float(np.average(values[used], weights=weights)), "mean of the points"


def _along(fit: Fit, chart: Chart, axis: _Axis, ranges: dict[str, str], by: str | None) -> None:
    variable = axis.variable
    grid, places = _axes(fit, chart, axis, _described(fit, chart, [variable], axis.term))
    chart.line(places, _curve(fit, {variable: grid}), key=_fit_name(fit))
    _bands(fit, chart, places, {variable: grid}, ranges)
    mean, key = _mean_line(fit, variable)
    chart.guide(places[[0, -1]], [mean] * 2, key)
    if fit.data is not None:
        sample = chart.sample(fit)
        x, y = axis.places(fit, sample.block), adjusted(fit, sample, [variable])
        dots_by(fit, chart, x, y, by)
        if by is None:
            _bars(chart, sample, x, y, sample.residual)


def _with_candidates(fit: Fit, chart: Chart, axis: _Axis, pairs: Floats, by: str | None) -> None:
    sample, plan, x_name = chart.sample(fit), fit.design.plan, label(axis.node)
    simple = simple_fits(fit, (axis.node,), plan.terms.response)[0]
    if not simple.sxx > 0:
        raise PlainfitError(f"{x_name} has gaps or never varies, so no line on it has an SSE.")
    ends = _axes(fit, chart, axis, response_name(fit))[1][[0, -1]]
    chart.title = f"Lines through {response_name(fit)} by {x_name}"
    chart.reading = "No line has a smaller sum of squared errors (SSE) than least squares."
    is_own = len(predictors(fit)) == 1 and fit.design.layout.names == ("Intercept", x_name)
    if not is_own or not naive(fit).supports(Ability.SUMS_OF_SQUARES):
        chart.reading += f" This is the simple fit on {x_name} alone, not the model's."
    x = axis.places(fit, sample.block)
    dots_by(fit, chart, x, sample.response, by)
    best = simple.y_mean + simple.slope * (ends - simple.x_mean)
    chart.line(ends, best, key=f"least squares: SSE {amount(simple.sse)}")
    for (intercept, slope), colour in zip(pairs.tolist(), _CANDIDATES, strict=False):
        equation = f"{signed(number(intercept))} {'−' if slope < 0 else '+'} {number(abs(slope))} x"
        key = f"{equation}: SSE {amount(simple.sse_of(intercept, slope))}"
        chart.line(ends, intercept + slope * ends, colour, key, linewidth=1.5)
    chart.guide(ends, [simple.y_mean] * 2, f"mean only: SSE {amount(simple.syy)}")
    residuals = sample.response - simple.y_mean - simple.slope * (x - simple.x_mean)
    _bars(chart, sample, x, sample.response, residuals)


def _by_group(fit: Fit, chart: Chart, axis: _Axis, group: InputVariable, bands: bool) -> None:
    variable = axis.variable
    grid, places = _axes(fit, chart, axis, _described(fit, chart, [variable, group], axis.term))
    named, drawn = group.commonest(len(SERIES)), group.commonest(_MOST_LINES)
    if len(group.levels) > len(named):
        are_all = len(drawn) == len(group.levels)
        others = "the others" if are_all else f"the next {len(drawn) - len(named)}"
        chart.remarks.append(
            f"Of {len(group.levels):,} levels, the {len(named)} commonest are in colour and "
            f"{others} in grey."
        )
    if bands := bands and len(drawn) <= 3:
        chart.remarks.append("Each band is the 95% range of its line.")
    levels = group.levels_at(np.repeat(drawn, len(grid)))
    curves = _curve(fit, {variable: np.tile(grid, len(drawn)), group: levels})
    for level, curve in zip(drawn, curves.reshape(len(drawn), -1), strict=True):
        if level not in named:
            chart.line(places, curve, DOT, linewidth=0.5, alpha=0.35, zorder=1.5)
            continue
        colour = SERIES[named.index(level)]
        chart.line(places, curve, colour, group.labels[level])
        if bands:
            settings: Settings = {variable: grid, group: group.levels_at([level])}
            chart.band(places, _range(fit, settings, "confidence"), colour, 0.2)
    if fit.data is not None:
        sample = chart.sample(fit)
        x, y = axis.places(fit, sample.block), adjusted(fit, sample, [variable, group])
        own = places_along(fit, group, sample.block)
        rest = ~np.isin(own, named)
        chart.dots(x[rest], y[rest], OTHERS, len(x))
        for level, colour in zip(named, SERIES, strict=False):
            chart.dots(x[own == level], y[own == level], colour, len(x))


def _by_level(
    fit: Fit, chart: Chart, variable: InputVariable, ranges: dict[str, str], by: str | None
) -> None:
    chart.axes(_described(fit, chart, [variable]), "", dates=response_dates(fit, "x"))
    shown = np.array(shown_levels(chart, variable))
    if len(shown) > len(SERIES) and variable.kind == "category":
        shown = shown[np.argsort(-_curve(fit, {variable: variable.levels_at(shown)}))]
    settings, rows = {variable: variable.levels_at(shown)}, np.arange(len(shown))
    chart.marks(_curve(fit, settings), rows, BLUE, _fit_name(fit), markeredgecolor="white")
    for interval, key in ranges.items():
        width, alpha = (2.5, 1) if interval == "confidence" else (9, 0.16)
        ends = _range(fit, settings, interval)
        chart.segments(ends, [rows, rows], BLUE, key, linewidth=width, alpha=alpha)
    mean, key = _mean_line(fit, variable)
    chart.guide([mean] * 2, [-1, len(rows)], key)
    if fit.data is not None:
        sample = chart.sample(fit)
        values = adjusted(fit, sample, [variable])
        level_dots(
            fit, chart, shown.tolist(), places_along(fit, variable, sample.block), values, by
        )
    chart.levels([variable.labels[level] for level in shown])


def _constant(fit: Fit, chart: Chart, ranges: dict[str, str], by: str | None) -> None:
    name, level = response_name(fit), float(reference_grid(fit).predicted({}).fitted[0])
    chart.axes("row", name, dates=response_dates(fit, "y"), whole="x")
    chart.title = f"One guess for every row: {name} = {rounded(level, 4)}"
    chart.reading = "With no predictor, the fit is a flat line, and a residual is the gap to it."
    last = fit.sums.rows_read if fit.data is None else plot_sample(fit).row_numbers[-1]
    ends = np.array([1.0, last])
    chart.line(ends, [level] * 2, key=_fit_name(fit))
    _bands(fit, chart, ends, {}, ranges)
    if fit.data is not None:
        sample = chart.sample(fit)
        dots_by(fit, chart, sample.row_numbers.astype(float), sample.response, by)
        _bars(chart, sample, sample.row_numbers.astype(float), sample.response, sample.residual)
