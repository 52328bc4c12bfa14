"""The coefficients' covariance, standard errors, tests and intervals."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.fitting.study import Study
from plainfit.linalg import Floats
from plainfit.linalg.solve import row_lengths


def estimates(fit: Fit) -> Floats:
    return np.where(fit.solution.kept, fit.solution.estimates, np.nan)


def residual_variance(fit: Fit) -> float:
    return fit.solution.sse / fit.df_residual if fit.df_residual else np.nan


def degrees_of_freedom(study: Study) -> int:
    """For tests and intervals that take no correction for few clusters."""
    return study.fit.df_residual if study.errors is None else study.errors.df


def coefficient_df(study: Study) -> int | Floats:
    errors = study.errors
    if errors is not None and errors.corrected and errors.small_sample is not None:
        return errors.small_sample.coefficient_df
    return degrees_of_freedom(study)


def covariance(study: Study) -> Floats:
    result: Floats = _root_times_middle(study) @ study.fit.solution.root.T
    result = (result + result.T) / 2
    absent = _without_errors(study)
    result[absent], result[:, absent] = np.nan, np.nan
    return result


def std_errors(study: Study) -> Floats:
    root = study.fit.solution.root
    if study.errors is None:
        result: Floats = row_lengths(root) * residual_variance(study.fit) ** 0.5
    else:
        result = np.sqrt(np.maximum(np.vecdot(_root_times_middle(study), root), 0.0))
    result[_without_errors(study)] = np.nan
    return result


def check_level(level: float) -> None:
    if not (isinstance(level, float | Real) and 0 < level < 1):
        raise PlainfitError(f"level is {level!r}, but must lie between 0 and 1, such as 0.95.")


def t_multiplier(level: float, df: float | Floats) -> Any:
    """How many standard errors an interval reaches on each side."""
    check_level(level)
    return -stdtrit(df, (1 - level) / 2)


def coefficient_columns(study: Study, level: float = 0.95) -> dict[str, Any]:
    """The coefficient table, with NaN for what does not exist."""
    df = coefficient_df(study)
    estimate, error = estimates(study.fit), std_errors(study)
    reach = error * t_multiplier(level, df)
    # An exact fit has errors of zero, and nothing to test.
    t = estimate / np.where(error, error, np.nan)
    return {
        "term": study.fit.design.layout.names,
        "estimate": estimate,
        "std_error": error,
        "t": t,
        "p_value": 2 * stdtr(df, -np.abs(t)),
        "low": estimate - reach,
        "high": estimate + reach,
    }


def _root_times_middle(study: Study) -> Floats:
    root = study.fit.solution.root
    return (
        root * residual_variance(study.fit) if study.errors is None else root @ study.errors.middle
    )


def _without_errors(study: Study) -> Any:
    absent = ~study.fit.solution.kept
    if study.errors is not None:
        absent[list(study.errors.undefined)] = True
    return absent
