"""The histogram, mean, median and losses of the response or the residuals, over all the rows.

The weight and the sum of the values under an edge c give the absolute loss there exactly:

    sum |v - c| = (sum above - c * weight above) + (c * weight below - sum below)
"""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats
from plainfit.present.plots.sample import plot_sample
from plainfit.summaries.median import middle
from plainfit.summaries.spreads import Spread

_MOST_BARS = 50
_EDGES = 201


@dataclass(frozen=True)
class Distribution:
    """All of it is weighted."""

    weight: float
    mean: float
    median: float
    squares: float
    """About the mean."""
    bar_edges: Floats
    bars: Floats
    constants: Floats
    """Rising guesses, with the median among them."""
    absolute_loss: Floats

    def squared_loss(self, constants: Floats) -> Floats:
        return self.squares + self.weight * (constants - self.mean) ** 2


@shared_result
def distribution(fit: Fit, of_residuals: bool) -> Distribution:
    sample, scanner = plot_sample(fit), fit.scanner("plot()")
    spread = scanner.run(partial(_spread, of_residuals), Spread.merge)
    bar_edges, origin = _bar_edges(spread), spread.mean
    quantiles = np.quantile(
        sample.residual if of_residuals else sample.response, np.linspace(0, 1, _EDGES)
    )
    even = np.linspace(bar_edges[0], bar_edges[-1], _EDGES)
    edges = np.unique(np.concatenate([bar_edges, even, quantiles]))
    cells = scanner.run(partial(_cells, of_residuals, edges, origin), add)
    under, sums, squares = cells.cumsum(axis=1)
    weight, total = float(under[-1]), float(sums[-1])
    mean = origin + total / weight
    loss = total - 2 * sums[:-1] + (edges - origin) * (2 * under[:-1] - weight)
    halfway = middle(scanner.run, partial(_values, of_residuals), fit.sums.weight, mean)
    place = int(np.searchsorted(edges, halfway.median))
    bars = np.diff(np.append(under[np.searchsorted(edges, bar_edges[:-1])], weight))
    return Distribution(
        weight=weight,
        mean=mean,
        median=halfway.median,
        squares=max(float(squares[-1]) - total * total / weight, 0.0),
        bar_edges=bar_edges,
        bars=bars,
        constants=np.insert(edges, place, halfway.median),
        absolute_loss=np.insert(loss, place, halfway.absolute_about_median),
    )


def _bar_edges(spread: Spread) -> Floats:
    count = int(min(_MOST_BARS, 2 * spread.count ** (1 / 3) + 3))
    span = spread.max - spread.min
    if not span:
        half = max(1.0, abs(spread.min) * 1e-6) / 2
        return np.array([spread.min - half, spread.min + half])
    if not spread.whole or span > 1e6:
        even: Floats = np.linspace(spread.min, spread.max, count + 1)
        return even
    # Bars that hold unequal counts of whole numbers would show a comb that is not in the data.
    width = np.ceil((span + 1) / count)
    edges: Floats = spread.min - 0.5 + width * np.arange(np.ceil((span + 1) / width) + 1)
    return edges


def _values(of_residuals: bool, rows: FittedRows) -> Floats:
    return rows.residuals if of_residuals else np.asarray(rows.selection.response, np.float64)


def _spread(of_residuals: bool, rows: FittedRows) -> Spread:
    return Spread.of(_values(of_residuals, rows))


def _cells(of_residuals: bool, edges: Floats, origin: float, rows: FittedRows) -> Floats:
    """The weight, sum and squares of the values from each edge up to the next."""
    values = _values(of_residuals, rows)
    cells, apart = np.searchsorted(edges, values, side="right"), values - origin
    weights = np.ones(rows.count) if rows.weights is None else rows.weights
    parts = (weights, weights * apart, weights * apart * apart)
    return np.array([np.bincount(cells, part, len(edges) + 1) for part in parts], dtype=np.float64)
