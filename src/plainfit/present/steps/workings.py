"""The first rows of a fit, and every sum that working it by hand needs, from one pass.

Here y is the response less any offset, and every sum is weighted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import nan, sqrt
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from plainfit.design.columns import ModelColumn
from plainfit.errors import counted
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.formatting import number
from plainfit.linalg import Floats, Indices
from plainfit.present.document import Element, Tabular
from plainfit.present.equation import DIGITS, beside, equation_digits, figure
from plainfit.summaries import merged_fields
from plainfit.summaries.median import Middle, middle

_MOST_COLUMNS = 5
# A table is whole up to the first count, and beyond it is cut to the second.
_MOST_ROWS, _ROWS_SHOWN = 12, 6
# A residual below this share of the typical one is a zero that was rounded.
_ROUNDING = 1e-11
# And so is a smaller share of the total sum of squares.
_NO_SQUARES = 1e-25

Step = tuple[str, list[Element]]


class FirstRows(NamedTuple):
    numbers: Indices
    """Their places among the rows read, from 1."""
    x: Floats
    """The last of the chosen columns, as the user wrote it."""
    y: Floats
    weights: Floats
    x_deviations: Floats
    y_deviations: Floats
    residuals: Floats


@dataclass(frozen=True)
class _BlockSums:
    first: FirstRows
    products: Floats
    centred: Floats
    signed_products: Floats
    residual_products: Floats
    fitted_squares: float


@dataclass(frozen=True)
class Workings:
    """What every step is written from."""

    fit: Fit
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
    signed_products: Floats
    """Each column times the residual: the sum of the positive products, then of the negative."""
    largest_cosine: float
    """Between the residuals and any of the model's shifted columns."""
    middle: Middle | None
    """Only where the mean is all that was fitted."""

    @property
    def is_weighted(self) -> bool:
        return self.fit.design.plan.spec.weights is not None

    @property
    def w(self) -> str:
        """What each term of a sum is multiplied by."""
        return "w " if self.is_weighted else ""

    @property
    def count(self) -> str:
        """What a mean is divided by."""
        return "Σ w" if self.is_weighted else "n"

    def y(self, value: float) -> str:
        return beside(value, sqrt(self.syy / self.fit.sums.weight))

    def coefficient(self, place: int) -> str:
        return self.precisely(float(self.fit.solution.estimates[self.columns[place]]))

    def precisely(self, value: float) -> str:
        """With the digits that a term of the equation needs."""
        return number(value, max(DIGITS, min(15, equation_digits(self.fit) + 1)))

    def table(
        self, header: Sequence[str], columns: Sequence[Sequence[str]], sums: Sequence[str]
    ) -> Tabular:
        """The first rows, then `sums` under the last columns."""
        first, total = self.first, self.fit.sums.rows
        if self.is_weighted:
            header, columns = ["w", *header], [[*map(figure, first.weights)], *columns]
        numbers = (f"{row:,}" for row in first.numbers)
        rows = [list(cells) for cells in zip(numbers, *columns, strict=True)]
        is_cut = len(rows) < total
        if is_cut:
            rows.append([f"… and {counted(total - len(rows), 'more row')}"])
        rows.append(["sum of all" if is_cut else "sum", *[""] * (len(header) - len(sums)), *sums])
        return Tabular(["row", *header], rows)


def workings(fit: Fit) -> Workings:
    fit.estimator.require(Ability.BY_HAND, "The calculation that steps() shows")
    scanner = fit.scanner("steps()")
    sums, intercept = fit.sums, fit.design.plan.terms.intercept
    columns = np.flatnonzero(fit.solution.kept)[:_MOST_COLUMNS]
    wanted = sums.rows if sums.rows <= _MOST_ROWS else _ROWS_SHOWN
    of_block = partial(_part, fit.with_data(None), columns, wanted)
    found = scanner.in_order().run(of_block, partial(_merged, wanted))
    # The rows and columns are 1, then x, y and the fitted values less their means, then e.
    about = found.centred
    syy, sse = float(about[2, 2]), float(about[4, 4])
    fitted = float(about[3, 3] - about[0, 3] ** 2 / sums.weight)
    varies = fitted > _ROUNDING * about[3, 3] and syy > 0 and len(columns) > intercept
    mean = fit.design.shifts.response + float(sums.totals[-1]) / sums.weight
    lengths = np.sqrt(sums.squares[:-1] * sse)[fit.solution.kept]
    cosines = np.abs(found.residual_products[fit.solution.kept]) / np.where(lengths, lengths, 1.0)
    model = float(about[3, 3]) if intercept else found.fitted_squares
    total = syy if intercept else float(found.products[-1, -1])
    is_mean, y = intercept and len(columns) == 1, attrgetter("net_response")
    return Workings(
        fit=fit,
        columns=columns,
        first=found.first,
        products=found.products,
        mean=mean,
        sxx=float(about[1, 1]),
        sxy=float(about[1, 2]),
        syy=syy,
        sse=sse,
        model_squares=0.0 if is_mean or model < _NO_SQUARES * total else model,
        total_squares=total,
        r_fitted=float(about[2, 3]) / sqrt(syy) / sqrt(fitted) if varies else nan,
        signed_products=found.signed_products,
        largest_cosine=float(cosines.max(initial=0.0)),
        middle=middle(scanner.run, y, sums.weight, mean) if is_mean else None,
    )


def _part(fit: Fit, columns: Indices, wanted: int, rows: FittedRows) -> _BlockSums:
    sums, solution = fit.sums, fit.solution
    weights = rows.weights_or_ones
    least = _ROUNDING * sqrt(solution.sse / sums.weight) if solution.sse else np.inf
    residuals = np.where(np.abs(rows.residuals) < least, 0.0, rows.residuals)

    written = np.ones((len(columns) + 1, rows.count))
    for values, at in zip(written, columns, strict=False):
        multiply_out(values, rows.design.layout.columns[at], rows.selection.atoms, rows.levels)
    written[-1] = rows.net_response

    last = np.zeros(len(solution.kept))
    last[columns[-1:]] = 1.0
    centred = np.ones((5, rows.count))
    centred[1] = rows.matrix.times(last) - sums.totals[:-1] @ last / sums.weight
    centred[2] = rows.response - sums.totals[-1] / sums.weight
    centred[3], centred[4] = centred[2] - residuals, residuals

    weighted = weights * residuals
    signed_products, fitted = written[:-1] * weighted, written[-1] - residuals
    at = np.arange(min(wanted, rows.count))
    shown = (*written[:, at][[len(columns) - 1, -1]], weights[at], *centred[:, at][[1, 2, 4]])
    return _BlockSums(
        FirstRows(rows.places(at) + 1, *shown),
        np.vecdot(written[:, None], rows.weighted(written)),
        np.vecdot(centred[:, None], rows.weighted(centred)),
        np.array(
            [
                np.maximum(signed_products, 0.0).sum(axis=1),
                np.minimum(signed_products, 0.0).sum(axis=1),
            ]
        ),
        rows.matrix.transposed_times(weighted),
        float((weights * fitted) @ fitted),
    )


def multiply_out(
    ones: Floats, column: ModelColumn, atoms: Sequence[Floats], levels: Sequence[Indices]
) -> Floats:
    """The column as the user wrote it, in place."""
    for atom, power in column.monomial:
        ones *= np.asarray(atoms[atom], dtype=np.float64) ** power
    for factor, level in column.cell:
        ones *= levels[factor] == level
    return ones


def _merged(wanted: int, a: _BlockSums, b: _BlockSums) -> _BlockSums:
    first = FirstRows._make(both[:wanted] for both in map(np.append, a.first, b.first))
    return merged_fields(a, b, first=first)
