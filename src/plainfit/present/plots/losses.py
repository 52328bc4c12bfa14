"""Where values lie, what a guess at them costs, and how descent lowers that cost."""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from plainfit.errors import PlainfitError, counted
from plainfit.estimators.chosen import naive
from plainfit.estimators.descent import DescentPath, descent_path
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.rows import FittedRows
from plainfit.formatting import number
from plainfit.linalg import Floats
from plainfit.present.plots.chart import AMBER, BLUE, INK, SERIES, Chart
from plainfit.present.plots.choices import chosen, response_dates, response_name
from plainfit.present.plots.ticks import amount, signed
from plainfit.summaries import merged_fields
from plainfit.summaries.median import middles
from plainfit.summaries.sampling import Sample
from plainfit.summaries.spreads import Spread

# Past the step at which this share of the first gap is left, the curve looks flat.
_CONVERGED = 1e-6
_FEWEST_FOR_BELL = 20
_MOST_BARS = 50
_EDGES, _SAMPLE_SIZE = 201, 1 << 14


@dataclass(frozen=True)
class Distribution:
    """Of the response or the residuals, over all the rows. All of it is weighted.

    The weight and the sum of the values under an edge c give the absolute loss there exactly:

        sum |v - c| = (sum above - c * weight above) + (c * weight below - sum below)
    """

    weight: float
    mean: float
    median: float
    squares: float
    """About the mean."""
    bar_edges: Floats
    bars: Floats
    constants: Floats
    """Rising guesses, with the mean and the median among them."""
    absolute_loss: Floats

    def squared_loss(self, constants: Floats) -> Floats:
        return self.squares + self.weight * (constants - self.mean) ** 2


@dataclass(frozen=True)
class _Survey:
    spread: Spread
    sample: Sample
    total: float

    merge = merged_fields


@shared_result
def distribution(fit: Fit, of_residuals: bool) -> Distribution:
    scanner, weight = fit.scanner("plot()"), fit.sums.weight
    survey = scanner.run(partial(_survey, of_residuals), _Survey.merge)
    spread, sample = survey.spread, survey.sample
    sides = middles(scanner.run, partial(_values, of_residuals), {"": (weight, sample)})[""]
    bar_edges, median = _bar_edges(spread), sum(sides) / 2
    origin = min(max(survey.total / weight, spread.min), spread.max)
    quantiles = np.quantile(sample.values, np.linspace(0, 1, _EDGES))
    even = np.linspace(bar_edges[0], bar_edges[-1], _EDGES)
    edges = np.unique(np.concatenate([bar_edges, even, quantiles, [origin, median]]))
    under, sums, squares = scanner.run(partial(_below, of_residuals, edges, origin), add)
    weight, total = float(under[-1]), float(sums[-1])
    return Distribution(
        weight=weight,
        mean=origin + total / weight,
        median=median,
        squares=max(float(squares[-1]) - total * total / weight, 0.0),
        bar_edges=bar_edges,
        bars=np.diff(np.append(under[np.searchsorted(edges, bar_edges[:-1])], weight)),
        constants=edges,
        absolute_loss=total - 2 * sums[:-1] + (edges - origin) * (2 * under[:-1] - weight),
    )


def _bar_edges(spread: Spread) -> Floats:
    count = int(min(_MOST_BARS, 2 * spread.count ** (1 / 3) + 3))
    span = spread.max - spread.min
    if not span:
        half = max(1.0, abs(spread.min) * 1e-6) / 2
        return np.array([spread.min - half, spread.min + half])
    if not spread.whole or span > 1e6:
        return np.linspace(spread.min, spread.max, count + 1)
    # Bars that hold unequal counts of whole numbers would show a comb that is not in the data.
    width = np.ceil((span + 1) / count)
    edges: Floats = spread.min - 0.5 + width * np.arange(np.ceil((span + 1) / width) + 1)
    return edges


def _values(of_residuals: bool, rows: FittedRows, _: str = "") -> tuple[Floats, Floats | None]:
    """With their weights."""
    values = rows.residuals if of_residuals else np.asarray(rows.selection.response, np.float64)
    return values, rows.weights


def _survey(of_residuals: bool, rows: FittedRows) -> _Survey:
    values, weights = _values(of_residuals, rows)
    total = float(rows.weighted(values).sum())
    return _Survey(Spread.of(values), Sample.of(values, _SAMPLE_SIZE, weights), total)


def _below(of_residuals: bool, edges: Floats, origin: float, rows: FittedRows) -> Floats:
    """The weight, sum and squares of the values below each edge, and last of them all."""
    values, weights = _values(of_residuals, rows)
    # Sorting is several times quicker than finding each value's place among the edges.
    weights = np.ones(len(values)) if weights is None else weights[values.argsort()]
    values = np.sort(values)
    apart, counts = values - origin, np.append(values.searchsorted(edges), len(values))
    parts = (weights, weights * apart, weights * apart * apart)
    return np.array([np.append(0.0, part.cumsum())[counts] for part in parts])


def histogram(fit: Fit, chart: Chart, of: str = "residuals") -> None:
    of_residuals = chosen("of", of, ("residuals", "response")) == "residuals"
    found, name = distribution(fit, of_residuals), response_name(fit)
    edges, bars, mean, median = found.bar_edges, found.bars, found.mean, found.median
    exact = of_residuals and not fit.solution.sse
    if exact:
        edges, bars, mean, median = np.array([-0.5, 0.5]), np.array([found.weight]), 0.0, 0.0
        chart.remarks.append("The fit is exact: every residual is zero.")
    weighted = fit.design.plan.spec.weights is not None
    dates = {} if of_residuals else response_dates(fit, "x")
    x, y = "residual" if of_residuals else name, "total weight" if weighted else "rows"
    chart.axes(x, y, dates=dates, whole="y" * (not weighted))
    chart.ax.bar(edges[:-1], bars, np.diff(edges), align="edge", color="#b4c0ce", edgecolor="white")
    sd = (found.squares / found.weight) ** 0.5
    for value, colour, word, dashes in ((mean, BLUE, "mean", "-"), (median, AMBER, "median", "--")):
        line = chart.ax.axvline(value, color=colour, linewidth=2, linestyle=dashes)
        chart.key(line, f"{word} {_among(value, sd)}")
    if not of_residuals:
        chart.title = f"How {name} is spread"
        chart.reading = "It need not be a bell. A long tail would pull the mean from the median."
        return
    chart.title = "How the residuals are spread"
    chart.reading = "Look for a second hump, a long tail, or a gap between mean and median."
    if quantile := fit.estimator.fitted_quantile:
        below = f"{100 * quantile:g}%"
        chart.reading = f"A quantile fit aims to leave {below} of them below zero, in any shape."
    elif fit.supports(Ability.CHECKS) and fit.sums.rows >= _FEWEST_FOR_BELL and not exact:
        grid = np.linspace(edges[0], edges[-1], 200)
        height = found.weight * (edges[1] - edges[0]) / (sd * np.sqrt(2 * np.pi))
        bell = height * np.exp(-(((grid - mean) / sd) ** 2) / 2)
        chart.line(grid, bell, INK, "normal curve", linewidth=1)


def loss(fit: Fit, chart: Chart) -> None:
    found, name = distribution(fit, False), response_name(fit)
    sd = (found.squares / found.weight) ** 0.5
    chart.title = f"One guess at every {name}: mean or median?"
    chart.reading = "Squared error is least at the mean. Absolute error is least at the median."
    chart.axes(f"the guess at {name}", "loss ÷ its minimum", dates=response_dates(fit, "x"))
    if not sd:
        chart.remarks.append(
            f"{name} never varies, so both losses are zero at {number(found.mean)}."
        )
        return
    first, last = np.searchsorted(found.constants, [found.mean - 1.2 * sd, found.mean + 1.2 * sd])
    near = slice(max(first - 1, 0), last + 1)
    guesses, least = found.constants[near], found.absolute_loss.min()
    even = np.linspace(guesses[0], guesses[-1], 200)
    key = f"squared error: {amount(found.squares)} at the mean, {_among(found.mean, sd)}"
    chart.line(even, found.squared_loss(even) / found.squares, BLUE, key)
    key = f"absolute error: {amount(least)} at the median, {_among(found.median, sd)}"
    chart.line(guesses, found.absolute_loss[near] / least, AMBER, key)
    side = 1 if found.mean >= found.median else -1
    for value, colour, word, towards in (
        (found.mean, BLUE, "mean", side),
        (found.median, AMBER, "median", -side),
    ):
        chart.marks([value], [1], colour, markeredgecolor="white", markersize=8)
        chart.note(word, (value, 1), (towards, -7), color=colour)
    chart.ax.margins(y=0.1)


def descent(fit: Fit, chart: Chart, of: str = "loss") -> None:
    fit = naive(fit)
    fit.estimator.require(Ability.BY_HAND, "Gradient descent")
    of, path = chosen("of", of, ("loss", "coefficients")), descent_path(fit)
    if len(path.steps) < 2:
        raise PlainfitError(
            "Gradient descent starts at the mean, which is already this model's fit, so it takes "
            "no step.\nAdd a predictor to the formula, or look at plot('loss')."
        )
    gaps = path.loss - path.least_loss
    shown = slice(max(int((gaps > _CONVERGED * gaps[0]).sum()) + 1, 2))
    steps = counted(int(path.steps[-1]), "step")
    chart.title = "Gradient descent, step by step"
    chart.reading = (
        f"Each step goes downhill on the standardized columns, at a rate of {path.step_size:.2g}. "
    )
    chart.reading += (
        f"It reaches the exact fit in {steps}."
        if path.converged
        else f"After {steps} it is still short of the exact fit: some columns nearly repeat others."
    )
    x = path.steps[shown]
    if of == "loss":
        chart.axes("step", "mean squared error", whole="x")
        chart.line(x, path.loss[shown], key="descent", marker="o" * (len(x) <= 40), markersize=5)
        chart.guide(x[[0, -1]], [path.least_loss] * 2, f"least squares: {amount(path.least_loss)}")
    else:
        _coefficient_paths(fit, chart, path, shown)
    if x[-1] > 100:
        chart.ax.set_xscale("symlog", linthresh=1, linscale=0.4)
        chart.ax.set_xlim(left=0)
        chart.ax.xaxis.set_major_formatter("{x:,.0f}")


def _coefficient_paths(fit: Fit, chart: Chart, path: DescentPath, shown: slice) -> None:
    x = path.steps[shown]
    chart.axes("step", "coefficient ÷ its exact value", whole="x")
    moving = np.flatnonzero(fit.solution.estimates)
    moving = moving[moving >= fit.design.plan.terms.intercept]
    if len(moving) > len(SERIES):
        chart.remarks.append(f"The first {len(SERIES)} of {len(moving):,} terms.")
    for at, colour in zip(moving.tolist(), SERIES, strict=False):
        shares = path.coefficients[shown, at] / fit.solution.estimates[at]
        chart.line(x, shares, colour, fit.design.layout.names[at])
    chart.guide(x[[0, -1]], [1, 1], "exact")


def _among(value: float, sd: float) -> str:
    """With the digits that matter beside this spread, so rounding noise reads as zero."""
    text = number(round(value, 3 - int(np.floor(np.log10(sd)))), 15) if sd else number(value)
    return signed(text)
