"""Which strengths to try, the held-out error of each, and which one to take."""

from collections.abc import Iterator
from math import nan
from typing import Any, TypeAlias

import numpy as np

from plainfit import formatting
from plainfit.estimators.penalized.training import Training
from plainfit.fitting.folds import pooled_error
from plainfit.linalg import Floats
from plainfit.linalg.penalized.path import held_out_squares, paths
from plainfit.linalg.penalized.problem import PenalizedProblem, Standardized
from plainfit.notes import Note

Columns: TypeAlias = dict[str, tuple[Any, ...]]

_COUNT = 100
# The weakest lasso, as a share of the strongest. These are glmnet's.
_WEAKEST, _WEAKEST_IF_WIDE = 1e-4, 1e-2
# Ridge runs from keeping this share of the strongest direction, to losing it of the weakest.
_RIDGE_SHARE, _LEAST_EIGENVALUE = 1e-3, 1e-6
# Errors within this share of each other are tied, and the stronger penalty is taken.
_TIED = 1e-10


def grid(problem: PenalizedProblem, l1_ratio: float, is_wide: bool) -> Floats:
    """Falling in equal ratios, from a fit of next to nothing to one near least squares."""
    if not l1_ratio:
        values = problem.gram.spectrum()[0]
        most, least = values.max(initial=1.0), max(values.min(initial=1.0), _LEAST_EIGENVALUE)
        return np.geomspace(most / _RIDGE_SHARE, least * _RIDGE_SHARE, _COUNT)
    share = _WEAKEST_IF_WIDE if is_wide else _WEAKEST
    most = (np.abs(problem.target).max(initial=0) or 1.0) / l1_ratio
    # The ridge part has no units, so it must become weak by a measure of its own.
    least = share * (most if l1_ratio == 1 else min(most, 1 / (1 - l1_ratio)))
    return np.geomspace(most, least, _COUNT)


def validated(
    training: Training, strengths: Floats, l1_ratio: float, rule: str
) -> tuple[Columns, Floats]:
    """With the coefficients, for all the rows, at the strength that is chosen."""
    shift = training.whole.shift
    splits = ((Standardized.of(others, shift), own) for others, own in training.splits())
    squares, weights = held_out_squares(splits, strengths, l1_ratio)
    ((_, overall),) = paths([training.whole], strengths, l1_ratio)
    rmse, std_error = pooled_error(squares, weights)
    best = int((rmse**2 <= rmse.min() ** 2 * (1 + _TIED)).argmax())
    if rule == "1se":  # of the MSE, as in glmnet
        best = int((rmse**2 <= rmse[best] ** 2 + 2 * rmse[best] * std_error[best]).argmax())
    return _path(strengths, overall, rmse, std_error, best), overall[best]


def alone(strength: float, coefficients: Floats) -> Columns:
    """The path of one strength, which nothing was held out for."""
    return _path(np.array([strength]), coefficients[None], np.array([nan]), np.array([nan]), 0)


def _path(strengths: Floats, found: Floats, rmse: Floats, std_error: Floats, best: int) -> Columns:
    columns = {
        "strength": strengths,
        "coefficients": np.count_nonzero(found, axis=1),
        "held_out_rmse": rmse,
        "std_error": std_error,
        "chosen": np.arange(len(strengths)) == best,
    }
    return {name: tuple(values.tolist()) for name, values in columns.items()}


def edge_notes(path: Columns, is_given: bool) -> Iterator[Note]:
    strengths, errors = path["strength"], path["held_out_rmse"]
    if len(strengths) == 1:
        return
    if errors[0] <= min(errors) * (1 + _TIED):
        at, edge, meaning = 0, "strongest", "No term was found to help in predicting other rows."
        meaning = (
            "A stronger one may do better." if is_given and path["coefficients"][0] else meaning
        )
    elif errors[-1] == min(errors):
        at, edge, meaning = -1, "weakest", "A weaker one may do better, or no penalty at all."
    else:
        return
    size = formatting.number(strengths[at])
    yield Note(f"The best strength is the {edge} that was tried, {size}. {meaning}")
