"""Plots of the residuals. Each says what to look for, and leaves the verdict to the checks."""

import numpy as np
from scipy.special import betaincinv, ndtri

from plainfit.blocks import Codes
from plainfit.errors import PlainfitError, counted
from plainfit.estimators.chosen import naive
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import capitalized
from plainfit.linalg import Floats
from plainfit.present.plots.chart import AMBER, BLUE, INK, Chart
from plainfit.present.plots.choices import (
    date_axes,
    is_predictor,
    places_along,
    predictor_named,
    response_dates,
    response_name,
)
from plainfit.present.plots.colours import dots_by, sampled_column
from plainfit.present.plots.fitted import level_dots, shown_levels
from plainfit.present.plots.sample import PlotSample

_NAMED_ROWS = 3
_BACKING = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
_PLACES = 20
_FEWEST_ROWS, _FEWEST_TIED = 20, 5
_MOST_STRIPES = 12


def residuals(fit: Fit, chart: Chart, x: str | None = None, by: str | None = None) -> None:
    sample = chart.sample(fit)
    values, name = _weighted(fit, chart, sample)
    chart.reading = "Look for a curve or a funnel. A sound model would show neither."
    if _allows_any_spread(fit):
        chart.reading = "Look for a trend that leaves zero. The spread need not be even."
    if fit.design.plan.terms.instruments:
        chart.remarks.append(
            "With instruments, a slope along the fit or an endogenous term is no fault."
        )
    if x is None:
        places = _along_fitted(fit, chart, sample, name)
        chart.title = "Residuals" + " against fitted values" * (places is sample.fitted)
    elif not is_predictor(fit, x):
        term, type_, found = sampled_column(fit, "x", x)
        if isinstance(found, Codes):
            raise PlainfitError(
                f"x is {x!r}, which holds labels, and is no predictor of the model.\n"
                f"To colour the points by it, use by={x!r}."
            )
        chart.title, places = f"Residuals against {term}", np.asarray(found, dtype=np.float64)
        chart.axes(term, name, dates={"x": type_.zone} if type_.kind == "date" else None)
        if (lacking := ~np.isfinite(places)).any():
            chart.remarks.append(
                f"{counted(int(lacking.sum()), 'row')} without it cannot be drawn."
            )
    else:
        variable = predictor_named(fit, "x", x)
        chart.title = f"Residuals against {variable.name}"
        places = places_along(fit, variable, sample.block)
        if variable.levels:
            if not _allows_any_spread(fit):
                chart.reading = "Look for a level that lies off zero, or spreads more widely."
            chart.axes(name, "")
            levels = shown_levels(chart, variable)
            level_dots(fit, chart, levels, places, values, by)
            chart.ax.axvline(0, color=INK, linewidth=0.8)
            chart.levels([variable.labels[level] for level in levels])
            return
        dates = date_axes(fit, x=variable.node)
        chart.axes(variable.name, name, dates=dates, whole="x" * variable.spread.whole)
    chart.zero()
    _with_trend(fit, chart, sample, places, values, _trend_quantile(fit), by=by)


def order(fit: Fit, chart: Chart) -> None:
    sample = chart.sample(fit)
    values, name = _weighted(fit, chart, sample)
    chart.title = "Residuals in row order"
    chart.reading = "Look for drift, waves or long runs on one side of zero."
    chart.axes("row", name, whole="x")
    chart.zero()
    rows = sample.row_numbers.astype(np.float64)
    _with_trend(fit, chart, sample, rows, values, _trend_quantile(fit), span=0.1)


def scale(fit: Fit, chart: Chart) -> None:
    sample = chart.sample(fit)
    values, name = _weighted(fit, chart, sample)
    if sample.leverage is not None:
        # A row of high leverage pulls the fit to itself, which shrinks its residual.
        values = values / np.sqrt(np.where(sample.leverage < 1, 1 - sample.leverage, np.nan))
    chart.title = "Size of the residuals"
    chart.reading = "Look for a trend that rises or falls, which would mean an uneven spread."
    if _allows_any_spread(fit):
        chart.remarks.append(f"{capitalized(fit.estimator.family)} does not assume an even spread.")
    places = _along_fitted(fit, chart, sample, f"size of {name}")
    _with_trend(
        fit, chart, sample, places, np.abs(values), None if fit.supports(Ability.MEAN) else 0.5
    )
    chart.ax.update_datalim([(places[0], 0)])
    chart.ax.set_ylim(bottom=0)


def qq(fit: Fit, chart: Chart) -> None:
    sample = chart.sample(fit, ends_only=True)
    drawn, name = _weighted(fit, chart, sample)
    values = np.sort(drawn[~sample.added])
    count = len(values)
    ranks = np.arange(1.0, count + 1)
    expected = _normal_scores(ranks, count)
    lower, middle, upper = np.quantile(values, [0.25, 0.5, 0.75], method="normal_unbiased")
    slope, centre = (upper - lower) / (2 * ndtri(0.75)), (lower + upper) / 2
    if not slope:
        slope, centre = values.std(), middle
    chart.title = "Residuals against the normal curve"
    chart.reading = "Look for points off the line: skew would bend them, heavy tails curl the ends."
    if not fit.supports(Ability.CHECKS):
        chart.remarks.append(
            f"{capitalized(fit.estimator.family)} does not assume normal residuals."
        )
    chart.axes("normal quantile", name)
    # The two ends are those of all the rows, so their ranks are known.
    inside = slice(int(values[0] == drawn.min()), count - int(values[-1] == drawn.max()))
    low, high = _normal_scores(np.array([1.0, fit.sums.rows]), fit.sums.rows)
    chart.dots([low, *expected[inside], high], [drawn.min(), *values[inside], drawn.max()])
    chart.line(expected[[0, -1]], centre + slope * expected[[0, -1]], key="normal", linewidth=1.2)
    # The i-th smallest of n uniform values has a beta distribution.
    at = np.unique(np.searchsorted(expected, np.linspace(expected[0], expected[-1], 60)))
    ends = ndtri(betaincinv(ranks[at], count + 1 - ranks[at], [[0.025], [0.975]]))
    chart.band(expected[at], centre + slope * ends, BLUE, 0.14, "95% range for each point")


def _normal_scores(ranks: Floats, count: int) -> Floats:
    """Blom's."""
    scores: Floats = ndtri((ranks - 0.375) / (count + 0.25))
    return scores


def influence(fit: Fit, chart: Chart) -> None:
    fit = naive(fit)
    fit.estimator.require(Ability.LEVERAGE, "plot('influence')")
    sample = chart.sample(fit)
    leverage, size, cooks = sample.leverage, sample.studentized, sample.cooks_d
    assert leverage is not None and size is not None and cooks is not None
    chart.title = "Which rows pull the fit"
    chart.reading = "Look for rows that are both far to the right and far from zero."
    name, drawn = "studentized residual", np.isfinite(size)
    ranked = np.flatnonzero(drawn)
    if not drawn.any():
        chart.remarks.append("Too little error is left to studentize the residuals.")
        (size, name), drawn = _weighted(fit, chart, sample), ~drawn
    level = np.ptp(leverage) <= 1e-9 * leverage.max()
    if level:
        chart.reading = "Look for rows much farther from zero than the rest."
        places = _along_rows(chart, sample, "leverage", name)
    else:
        chart.axes("leverage", name)
        places = leverage
    chart.zero()
    chart.dots(places[drawn], size[drawn])
    if (forced := np.isnan(size)).any():
        key = "leverage 1: the fit is forced through it"
        chart.marks(places[forced], np.zeros(forced.sum()), INK, key, marker="x")
    if (beyond := np.isinf(size)).any():
        edge = np.sign(size[beyond]) * (1 + 2 * np.abs(size[drawn]).max())
        chart.marks(places[beyond], edge, INK, "off the scale: the rest fit exactly", marker="D")
    chart.ax.margins(y=0.12)
    chart.ax.set_xlim(0, 1.15 * places.max())
    worst = ranked[np.argsort(-cooks[ranked])][:_NAMED_ROWS]
    if len(worst) and fit.df_residual < fit.sums.rows:
        chart.marks(places[worst], size[worst], AMBER, "largest Cook's distance", markersize=5)
        limits = chart.ax.get_ylim()
        _name_rows(chart, sample.row_numbers[worst].tolist(), places[worst], size[worst])
        if not level:
            _cook_contours(fit, chart, max(map(abs, limits)))
        chart.ax.set_ylim(limits)


def _name_rows(chart: Chart, numbers: list[int], x: Floats, y: Floats) -> None:
    """The highest above, the lowest below, and the other on the side away from its neighbour."""
    order = np.argsort(-y)
    for turn, at in enumerate(order):
        offset = (0, -6) if turn else (0, 5)
        if 0 < turn < len(order) - 1:
            nearest = min(order[[0, -1]], key=lambda other: abs(y[other] - y[at]))
            offset = (6 if x[at] > x[nearest] else -6, 0)
        chart.note(f"row {numbers[at]}", (x[at], y[at]), offset, size=8, bbox=_BACKING)


def _cook_contours(fit: Fit, chart: Chart, reach: float) -> None:
    df, right = fit.df_residual, min(chart.ax.get_xlim()[1], 0.999)
    leverage = np.linspace(right / 100, right, 100)
    squares = 0.5 * (fit.sums.rows - df) * (1 - leverage) / leverage
    edge = np.sqrt(squares * (df - 1) / np.where(squares < df, df - squares, np.nan))
    if (edge < reach).any():
        chart.guide(leverage, edge, "Cook's distance 0.5")
        chart.guide(leverage, -edge)


def _along_fitted(fit: Fit, chart: Chart, sample: PlotSample, y: str) -> Floats:
    """Name the axes, and return each row's place across them."""
    if np.ptp(sample.fitted):
        chart.axes(f"fitted {response_name(fit)}", y, dates=response_dates(fit, "x"))
        return sample.fitted
    return _along_rows(chart, sample, "fitted value", y)


def _along_rows(chart: Chart, sample: PlotSample, shared: str, y: str) -> Floats:
    chart.remarks.append(f"Every row has the same {shared}, so they are drawn in order.")
    chart.axes("row", y, whole="x")
    return sample.row_numbers.astype(np.float64)


def _weighted(fit: Fit, chart: Chart, sample: PlotSample) -> tuple[Floats, str]:
    if not fit.solution.sse:
        chart.remarks.append("The fit is exact: every residual is zero.")
    if sample.weights is None:
        return sample.residual, "residual"
    return sample.residual * np.sqrt(sample.weights), "residual × √weight"


def _allows_any_spread(fit: Fit) -> bool:
    return not (fit.supports(Ability.CHECKS) or fit.errors.is_spherical)


def _trend_quantile(fit: Fit) -> float | None:
    """A wild value that does not move the fit must not move the trend."""
    return None if fit.supports(Ability.MEAN) else fit.estimator.fitted_quantile or 0.5


def _with_trend(
    fit: Fit,
    chart: Chart,
    sample: PlotSample,
    x: Floats,
    y: Floats,
    quantile: float | None,
    span: float = 0.5,
    by: str | None = None,
) -> None:
    dots_by(fit, chart, x, y, by)
    places, trend = smoothed(x[~sample.added], y[~sample.added], quantile, span)
    if len(places) > 1:
        which = {None: "", 0.5: " of the median"}.get(quantile, " of the quantile")
        chart.line(places, trend, AMBER, f"trend{which}")


def smoothed(x: Floats, y: Floats, quantile: float | None, span: float) -> tuple[Floats, Floats]:
    """The mean of y along x, or its `quantile`. Empty where too few rows could show a trend.

    Each place fits a line to the nearest `span` of the rows, with tricube weights
    (Cleveland, 1979).
    """
    known = np.isfinite(x) & np.isfinite(y)
    order = np.argsort(y[known])
    x, y = x[known][order], y[known][order]
    places, counts = np.unique(x, return_counts=True)
    if len(x) < _FEWEST_ROWS or len(places) < 2:
        return x[:0], y[:0]
    span = min(max(span, _FEWEST_ROWS / len(x)), 0.75)
    striped = len(places) <= _MOST_STRIPES
    # At the very ends a few rows would swing the curve.
    ends = np.quantile(x, [0.005, 0.995])
    evenly = np.linspace(ends[0], ends[1], int(_PLACES / span))
    places = places[counts >= _FEWEST_TIED] if striped else evenly
    apart = x - places[:, None]
    weights = (apart == 0).astype(np.float64) if striped else _tricube(np.abs(apart), span)
    weights /= weights.sum(axis=1, keepdims=True)
    if quantile is not None:
        return places, y[(weights.cumsum(axis=1) >= quantile).argmax(axis=1)]
    centre = np.vecdot(weights, apart)
    apart -= centre[:, None]
    squares = np.vecdot(weights, apart * apart)
    slope = (weights * apart) @ y / np.where(squares > 1e-12 * centre**2, squares, np.inf)
    return places, weights @ y - slope * centre


def _tricube(distances: Floats, span: float) -> Floats:
    count = int(span * distances.shape[1])
    reach = np.partition(distances, count, axis=1)[:, count, None]
    # A little further, so that rows tied at the edge still count.
    reach = np.where(reach > 0, 1.01 * reach, distances.max(axis=1, keepdims=True))
    near = np.minimum(distances / reach, 1.0)
    weights: Floats = 1 - near * near * near
    return weights * weights * weights
