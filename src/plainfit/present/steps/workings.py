"""The first rows of a fit, and every sum that working it by hand needs, from one pass.

Here y is the response less any offset, and every sum is weighted.
"""

import operator
from dataclasses import dataclass
from functools import partial
from math import nan, sqrt

import numpy as np

from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats, Indices
from plainfit.summaries.median import Middle, middle

PURPOSE = "steps()"
MOST_COLUMNS = 5
# A table is whole up to the first count, and beyond it is cut to the second.
_MOST_ROWS, _ROWS_SHOWN = 12, 6
# A residual below this share of the typical one is a zero that was rounded.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class FirstRows:
    numbers: Indices
    """Their places among the rows read, from 1."""
    values: Floats
    """The chosen columns as the user wrote them; then the five below."""

    @property
    def x(self) -> Floats:
        return self.values[:-5]

    @property
    def y(self) -> Floats:
        return self.values[-5, :]

    @property
    def weights(self) -> Floats:
        return self.values[-4, :]

    @property
    def x_deviations(self) -> Floats:
        """Of the last chosen column."""
        return self.values[-3, :]

    @property
    def y_deviations(self) -> Floats:
        return self.values[-2, :]

    @property
    def residuals(self) -> Floats:
        return self.values[-1, :]


@dataclass(frozen=True)
class _Part:
    first: FirstRows
    products: Floats
    centred: Floats
    pulls: Floats
    leans: Floats
    fitted_squares: float


@dataclass(frozen=True)
class Workings:
    columns: Indices
    """The first few of the model's columns that are not redundant."""
    first: FirstRows
    products: Floats
    """Of those columns and then y, with each other."""
    mean: float
    sxx: float
    """For the last of the columns."""
    sxy: float
    syy: float
    sse: float
    model_squares: float
    """Of the fitted values: about the mean of y, or about zero if there is no intercept."""
    total_squares: float
    """Of y, likewise."""
    r_fitted: float
    """The correlation of y with the fitted values."""
    pulls: Floats
    """Each column times the residual: the sum of the positive products, then of the negative."""
    largest_cosine: float
    """Between the residuals and any of the model's shifted columns."""
    middle: Middle | None
    """Only where the mean is all that was fitted."""


def workings(fit: Fit) -> Workings:
    fit.estimator.require(Ability.SUMS_OF_SQUARES, "The calculation that steps() shows")
    scanner = fit.scanner(PURPOSE)
    sums, intercept = fit.sums, fit.design.plan.terms.intercept
    columns = np.flatnonzero(fit.solution.kept)[:MOST_COLUMNS]
    wanted = sums.rows if sums.rows <= _MOST_ROWS else _ROWS_SHOWN
    found = scanner.in_order().run(
        partial(_part, fit.with_data(None), columns, wanted), partial(_merged, wanted)
    )
    # The rows and columns are 1, then x, y and the fitted values less their means, then e.
    about = found.centred
    syy, sse = float(about[2, 2]), float(about[4, 4])
    fitted = float(about[3, 3] - about[0, 3] ** 2 / sums.weight)
    varies = fitted > _ROUNDING * about[3, 3] and syy > 0 and len(columns) > intercept
    mean = fit.design.shifts.response + float(sums.totals[-1]) / sums.weight
    lengths = np.sqrt(sums.squares[:-1] * sse)[fit.solution.kept]
    cosines = np.abs(found.leans[fit.solution.kept]) / np.where(lengths, lengths, 1.0)
    return Workings(
        columns=columns,
        first=found.first,
        products=found.products,
        mean=mean,
        sxx=float(about[1, 1]),
        sxy=float(about[1, 2]),
        syy=syy,
        sse=sse,
        model_squares=float(about[3, 3]) if intercept else found.fitted_squares,
        total_squares=syy if intercept else float(found.products[-1, -1]),
        r_fitted=float(about[2, 3]) / sqrt(syy) / sqrt(fitted) if varies else nan,
        pulls=found.pulls,
        largest_cosine=float(cosines.max(initial=0.0)),
        middle=middle(scanner.run, operator.attrgetter("net_response"), mean)
        if intercept and len(columns) == 1
        else None,
    )


def _part(fit: Fit, columns: Indices, wanted: int, rows: FittedRows) -> _Part:
    sums, solution = fit.sums, fit.solution
    weights = np.ones(rows.count) if rows.weights is None else rows.weights
    least = _ROUNDING * sqrt(solution.sse / sums.weight) if solution.sse else np.inf
    residuals = np.where(np.abs(rows.residuals) < least, 0.0, rows.residuals)

    written = np.ones((len(columns) + 1, rows.count))
    for values, at in zip(written, columns, strict=False):
        _multiply_out(values, rows, at)
    written[-1] = rows.net_response

    last = np.zeros(len(solution.kept))
    last[columns[-1:]] = 1.0
    centred = np.ones((5, rows.count))
    centred[1] = rows.matrix.times(last) - sums.totals[:-1] @ last / sums.weight
    centred[2] = rows.response - sums.totals[-1] / sums.weight
    centred[3], centred[4] = centred[2] - residuals, residuals

    weighted = weights * residuals
    pulls, fitted = written[:-1] * weighted, written[-1] - residuals
    first = np.vstack([written[:, :wanted], weights[:wanted], centred[[1, 2, 4], :wanted]])
    return _Part(
        FirstRows(rows.places(np.arange(min(wanted, rows.count))) + 1, first),
        np.vecdot(written[:, None], written if rows.weights is None else written * weights),
        np.vecdot(centred[:, None], centred if rows.weights is None else centred * weights),
        np.array([np.maximum(pulls, 0.0).sum(axis=1), np.minimum(pulls, 0.0).sum(axis=1)]),
        rows.matrix.transposed_times(weighted),
        float((weights * fitted) @ fitted),
    )


def _multiply_out(ones: Floats, rows: FittedRows, at: int) -> None:
    column = rows.design.layout.columns[at]
    for atom, power in column.monomial:
        ones *= np.asarray(rows.selection.atoms[atom], dtype=np.float64) ** power
    for factor, level in column.cell:
        ones *= rows.levels[factor] == level


def _merged(wanted: int, a: _Part, b: _Part) -> _Part:
    numbers = np.append(a.first.numbers, b.first.numbers)
    values = np.hstack([a.first.values, b.first.values])
    return _Part(
        FirstRows(numbers[:wanted], values[:, :wanted]),
        a.products + b.products,
        a.centred + b.centred,
        a.pulls + b.pulls,
        a.leans + b.leans,
        a.fitted_squares + b.fitted_squares,
    )
