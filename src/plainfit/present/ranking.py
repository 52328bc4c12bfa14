"""Which inputs matter most."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result

if TYPE_CHECKING:
    from plainfit.predict.grid import InputVariable

_LAPACK_BLOCK = 96


def by_importance(fit: Fit, inputs: Sequence["InputVariable"]) -> list["InputVariable"]:
    """Those that tie, but for rounding, stay in the formula's order."""
    return sorted(inputs, key=lambda each: -float(f"{importance(fit, each.columns):.7g}"))


def importance(fit: Fit, places: Iterable[int]) -> float:
    """What the squared error would gain without these columns, beyond what chance gives so many.

    For one column, that orders as t does under classical errors.
    """
    solution, sums = fit.solution, fit.sums
    columns = sorted(at for at in places if solution.kept[at])
    if not columns:
        return -np.inf
    if fit.estimator.is_chosen and not fit.supports(Ability.LEVERAGE):
        # A penalty has no such figure, so it goes by how far the columns move the fit.
        spreads = sums.squares[columns] - sums.totals[columns] ** 2 / sums.weight
        return float(solution.shifted[columns] ** 2 @ spreads)
    chance = len(columns) * solution.sse / max(fit.df_residual, 1)
    return _extra_squares(fit, tuple(columns)) - chance


@shared_result
def _extra_squares(fit: Fit, columns: tuple[int, ...]) -> float:
    """`b' inv(W W') b`, for the columns' coefficients b and their rows W of the whitener.

    The whitener is triangular, so a QR factorization has only the later columns to eliminate.
    """
    whitener, coefficients = fit.solution.whitener, fit.solution.shifted
    rows = np.array(columns[::-1])  # Reversed, so that the transposed triangle is an upper one.
    if len(rows) == 1:
        return float(coefficients[rows[0]] / np.linalg.norm(whitener[rows[0]])) ** 2
    from scipy.linalg.lapack import dtpqrt, dtrtrs

    own = fit.solution.kept.cumsum()[rows] - 1
    triangle = whitener[np.ix_(rows, own)].T
    if len(later := np.setdiff1d(np.arange(own[-1], whitener.shape[1]), own)):
        below, block = whitener[np.ix_(rows, later)].T, min(len(rows), _LAPACK_BLOCK)
        triangle = dtpqrt(0, block, triangle, below, overwrite_a=True, overwrite_b=True)[0]
    whitened = dtrtrs(triangle, coefficients[rows], trans=1)[0]
    return float(whitened @ whitened)
