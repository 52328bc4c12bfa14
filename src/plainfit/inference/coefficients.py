"""A summary's figures: the coefficients with their errors and tests, and the overall fit."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.linalg.lapack import dtrtri

from plainfit.errors import PlainfitError
from plainfit.fitting.estimator import Ability, Stats
from plainfit.fitting.fit import Fit, result, shared_result
from plainfit.inference.combination import Combination
from plainfit.linalg import Floats
from plainfit.linalg.penalized.gram import Square
from plainfit.linalg.solve import row_lengths
from plainfit.tables import Table, frame

# A column whose spread is a smaller share of its squares never varies.
_CONSTANT = 1e-14


def estimates(fit: Fit) -> Floats:
    solution = fit.solution
    if solution.null.size:
        return np.where(solution.kept, solution.estimates, np.nan)
    return solution.estimates


def covariance(fit: Fit) -> Floats:
    result: Floats = _root_times_middle(fit) @ fit.solution.root.T
    result = (result + result.T) / 2
    absent = _without_errors(fit)
    result[absent], result[:, absent] = np.nan, np.nan
    return result


def std_errors(fit: Fit) -> Floats:
    root = fit.solution.root
    if fit.errors.is_spherical:
        result: Floats = row_lengths(root) * float(fit.errors.middle) ** 0.5
    else:
        result = np.sqrt(np.maximum(np.vecdot(_root_times_middle(fit), root), 0.0))
    if fit.solution.null.size or fit.errors.undefined:
        result[_without_errors(fit)] = np.nan
    return result


def coefficient_columns(fit: Fit, level: float = 0.95) -> dict[str, Any]:
    """The coefficient table, with NaN for what does not exist."""
    small = fit.errors.small_sample
    df = small.coefficient_df if small and fit.errors.corrected else fit.errors.df
    figures = Combination(estimates(fit), std_errors(fit), df).figures(level)
    return {"term": fit.design.layout.names, **figures}


def first_stage(fit: Fit) -> pl.DataFrame:
    if not fit.errors.first_stages:
        raise PlainfitError(
            "first_stage() needs instruments, and this model has none.\n"
            "Name them after a bar in the formula: y ~ w | x ~ z."
        )
    return Table(pl.DataFrame(list(map(asdict, fit.errors.first_stages))).fill_nan(None))


def _root_times_middle(fit: Fit) -> Floats:
    root = fit.solution.root
    return root * fit.errors.middle if fit.errors.is_spherical else root @ fit.errors.middle


def _without_errors(fit: Fit) -> Any:
    absent = ~fit.solution.kept
    absent[list(fit.errors.undefined)] = True
    return absent


def standardized(fit: Fit, level: float) -> pl.DataFrame:
    """In standard deviations of each column and of the response. The intercept has no row."""
    columns = coefficient_columns(fit, level)
    response = fit.overall_sums.centred(-1)[-1]
    if not response > _CONSTANT * fit.overall_sums.squares[-1]:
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
    if fit.design.plan.has_bars or solution.method == "penalized":
        # The whitener is not that of the columns as they stand. Each is a mix of shifted ones.
        sums, unshift = fit.overall_sums, fit.design.unshift()
        centred = sums.products.gram()[:-1, :-1] - np.outer(sums.totals, sums.totals / weight)
        return Square(centred).mixed(unshift.rows, unshift.undone()).squares()[:-1].clip(0.0)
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


@result
def statistics(fit: Fit) -> Stats:
    """With the overall test that the model's standard errors give."""
    stats = fit.estimator.statistics(fit)
    if fit.errors.is_classical or not fit.supports(Ability.SANDWICH):
        return stats
    # Only robust errors pay for this import.
    from plainfit.inference.wald import overall_test

    test, digits = overall_test(fit), min(stats.digits, fit.errors.digits)
    return replace(stats, f=test.f, p_value=test.p_value, digits=digits)
