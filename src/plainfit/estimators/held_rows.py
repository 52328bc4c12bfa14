"""A fit's rows, held in memory on columns that are independent and well conditioned.

Redundant columns are left out. A column that earlier ones nearly repeat, such as `year^3`, is
replaced by its residual on them. The others stay as they are, so categories remain codes.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import changed
from plainfit.linalg import ROUNDOFF, Floats, Indices, Mask
from plainfit.linalg.matrix import Coded, Matrix
from plainfit.linalg.quantile.interior import Cases

# The share of its square that earlier columns must leave. Replacing a level costs a whole column.
_LEFT_OF_A_NUMBER, _LEFT_OF_A_LEVEL = 1e-2, 1e-6
# Squares that shrink this far about a new centre have lost their digits, and are summed again.
_CANCELLED = 1e-2


@dataclass(frozen=True)
class Basis:
    """The held columns: one for each of the fit's kept columns."""

    kept: Indices
    replaced: Mask
    mixes: Floats
    """Each replaced column, as a mix of the shifted ones."""
    left: Floats
    """The length of each column's residual on earlier ones."""
    sum_noise: Floats
    """The most that rounding can add to each column's weighted sum."""

    @staticmethod
    def of(fit: Fit) -> "Basis":
        kept, whitener = np.flatnonzero(fit.solution.kept), fit.solution.whitener
        left = 1 / whitener[kept, np.arange(len(kept))]
        least = np.full(len(whitener), _LEFT_OF_A_LEVEL)
        least[fit.design.layout.dense_columns] = _LEFT_OF_A_NUMBER
        squares = fit.sums.squares[kept]
        replaced = left**2 < least[kept] * squares
        mixes = whitener[:, replaced] * left[replaced]
        largest_sums = np.sqrt(np.where(replaced, left**2, squares) * fit.sums.weight)
        noise = (16 + fit.sums.rows**0.5) * ROUNDOFF * largest_sums
        return Basis(kept, replaced, mixes, left, noise)

    def to_shifted(self, coefficients: Floats) -> Floats:
        """For a vector, or for each column of a matrix."""
        result: Floats = self.mixes @ coefficients[self.replaced]
        result[self.kept[~self.replaced]] += coefficients[~self.replaced]
        return result

    def to_whitened(self, whitener: Floats) -> Floats:
        """The matrix that turns coefficients of these columns into those of the whitened ones."""
        result = np.diag(self.left)
        same = ~self.replaced
        result[:, same] = solve_triangular(whitener[self.kept], np.eye(len(same))[:, same])
        return result

    def matrix(self, shifted: Matrix) -> Matrix:
        width, same = len(self.kept), np.flatnonzero(~self.replaced)
        if len(same) == shifted.width:
            return shifted
        places = np.full(shifted.width + 1, width)
        places[self.kept[same]] = same
        staying = places[shifted.dense_columns] < width
        dense = np.concatenate([shifted.dense[staying], shifted.times(self.mixes)])
        columns = np.append(places[shifted.dense_columns[staying]], np.flatnonzero(self.replaced))
        coded = [Coded(places[part.columns], part.values) for part in shifted.coded]
        if not coded:
            dense, columns = dense[columns.argsort()], np.sort(columns)
        return Matrix(width, dense, columns, coded)


def held_rows(fit: Fit, basis: Basis, hat: Hat | None = None) -> Cases:
    """The response is net of any offset, but not shifted. Without the hat, no variance is known."""
    whole, start = None, 0
    for part in fit.scanner("This", hat).stream(partial(_part, basis)):
        whole = whole or _room_for(part, fit.sums.rows)
        stop = start + part.matrix.rows
        if stop > fit.sums.rows:
            raise changed(fit.source_name)
        for room, values in zip(_arrays(whole), _arrays(part), strict=True):
            room[..., start:stop] = values
        start = stop
    assert whole is not None, "every table has a block"
    return whole


def _part(basis: Basis, rows: FittedRows) -> Cases:
    matrix = basis.matrix(rows.matrix)
    variances = np.full(rows.count, np.nan) if rows.hat is None else rows.variance
    return Cases(matrix, rows.net_response, rows.weights_or_ones, variances, basis.sum_noise)


def _room_for(part: Cases, rows: int) -> Cases:
    matrix = part.matrix
    coded = [
        Coded(np.empty(rows, dtype=np.intp), None if each.values is None else np.empty(rows))
        for each in matrix.coded
    ]
    room = Matrix(matrix.width, np.empty((len(matrix.dense), rows)), matrix.dense_columns, coded)
    return Cases(room, np.empty(rows), np.empty(rows), np.empty(rows), part.sum_noise)


def _arrays(cases: Cases) -> list[Floats | Indices]:
    coded = [a for part in cases.matrix.coded for a in (part.columns, part.values) if a is not None]
    return [cases.response, cases.weights, cases.variances, *coded, cases.matrix.dense]


def response_quantile(cases: Cases, quantile: float) -> float:
    """A value of the response that has the least loss."""
    response, weights = cases.response, cases.weights
    if np.ptp(weights):
        return float(np.quantile(response, quantile, method="inverted_cdf", weights=weights))
    place = int(quantile * len(response))
    return float(np.partition(response, place)[place])


def recentred(fit: Fit, cases: Cases, centre: float) -> Fit:
    """Wild values can drag the shift so far that the other rows lose their digits against it.

    The centre is taken from the response of `cases` too.
    """
    np.subtract(cases.response, centre, out=cases.response)
    design, sums = fit.design, fit.sums
    rise = design.shifts.response - centre
    total = sums.totals[-1] + rise * sums.weight
    products = np.append(sums.with_response + rise * sums.totals, total)
    products[-2] += rise * total
    if products[-2] < _CANCELLED * sums.squares[-1]:
        products = fit.scanner("This").run(partial(_response_sums, centre), operator.add)
    design = replace(design, shifts=replace(design.shifts, response=centre))
    return replace(fit, design=design, sums=sums.with_response_as(products))


def _response_sums(centre: float, rows: FittedRows) -> Floats:
    """About this centre: with each column, with itself, and alone."""
    response = rows.net_response - centre
    weighted = rows.weighted(response)
    return np.append(rows.matrix.transposed_times(weighted), [response @ weighted, weighted.sum()])
