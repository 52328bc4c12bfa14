"""Coefficients in standard deviations of each column and of the response."""

import numpy as np
import polars as pl
from scipy.linalg.lapack import dtrtri

from plainfit.fitting.fit import Fit, shared_result
from plainfit.inference.coefficients import coefficient_columns
from plainfit.linalg import Floats
from plainfit.tables import frame

# A column whose spread is a smaller share of its squares never varies.
_CONSTANT = 1e-14


def standardized(fit: Fit, level: float) -> pl.DataFrame:
    """The intercept has no spread, and so no row."""
    columns = coefficient_columns(fit, level)
    response = fit.sums.centred(fit.design.layout.width)[-1]
    if not response > _CONSTANT * fit.sums.squares[-1]:
        response = np.nan
    ratios = np.sqrt(_squares_about_means(fit) / response)
    for name in ("estimate", "std_error", "low", "high"):
        columns[name] = columns[name] * ratios
    return frame(columns)[int(fit.design.plan.terms.intercept) :]


@shared_result
def _squares_about_means(fit: Fit) -> Floats:
    """For the user's columns, whose whitened coordinates are the inverse of the root."""
    solution, weight = fit.solution, fit.sums.weight
    result = np.full(len(solution.kept), np.nan)
    if not solution.rank:
        return result
    coordinates = dtrtri(np.triu(solution.root[solution.kept]).T, lower=True, overwrite_c=True)[0].T
    if fit.design.plan.terms.intercept:
        squares = np.einsum("ij,ij->j", coordinates[1:], coordinates[1:])
    else:
        constant = fit.sums.totals[:-1] @ solution.whitener
        means = constant @ coordinates / weight
        centred = coordinates - np.outer(constant, means)
        outside = 0.0 if fit.design.plan.spans_constant else weight - constant @ constant
        squares = (centred**2).sum(axis=0) + means**2 * max(outside, 0.0)
        if not fit.design.plan.spans_constant:
            squares[squares <= _CONSTANT * weight * means**2] = np.nan
    result[solution.kept] = squares
    return result
