"""The coefficients' covariance, standard errors, tests and intervals."""

from typing import Any

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.inference.combination import Combination, t_multiplier
from plainfit.linalg import Floats
from plainfit.linalg.solve import row_lengths


def estimates(fit: Fit) -> Floats:
    solution = fit.solution
    if solution.null.size:
        return np.where(solution.kept, solution.estimates, np.nan)
    return solution.estimates


def coefficient_df(fit: Fit) -> int | Floats:
    errors = fit.errors
    if errors.corrected and errors.small_sample is not None:
        return errors.small_sample.coefficient_df
    return fit.errors.df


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
    df = coefficient_df(fit)
    estimate, error = estimates(fit), std_errors(fit)
    reach = error * t_multiplier(level, df)
    t, p_value = Combination(estimate, error, df).test()
    return {
        "term": fit.design.layout.names,
        "estimate": estimate,
        "std_error": error,
        "t": t,
        "p_value": p_value,
        "low": estimate - reach,
        "high": estimate + reach,
    }


def _root_times_middle(fit: Fit) -> Floats:
    root = fit.solution.root
    return root * fit.errors.middle if fit.errors.is_spherical else root @ fit.errors.middle


def _without_errors(fit: Fit) -> Any:
    absent = ~fit.solution.kept
    if fit.errors.undefined:
        absent[list(fit.errors.undefined)] = True
    return absent
