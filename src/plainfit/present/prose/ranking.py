"""Which inputs matter most."""

from collections.abc import Iterable, Sequence

import numpy as np

from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.predict.grid import InputVariable


def by_importance(fit: Fit, inputs: Sequence[InputVariable]) -> list[InputVariable]:
    """Those that tie, but for rounding, stay in the formula's order."""
    return sorted(inputs, key=lambda each: -float(f"{importance(fit, each.columns):.7g}"))


def importance(fit: Fit, places: Iterable[int]) -> float:
    """What the squared error would gain without these columns, beyond what chance gives so many.

    For one column, that orders as t does under classical errors.
    """
    solution, sums = fit.solution, fit.sums
    columns = [at for at in places if solution.kept[at]]
    if not columns:
        return -np.inf
    coefficients = solution.shifted[columns]
    if fit.estimator.is_chosen and not fit.supports(Ability.LEVERAGE):
        # A penalty has no such figure, so it goes by how far the columns move the fit.
        spreads = sums.squares[columns] - sums.totals[columns] ** 2 / sums.weight
        return float(coefficients**2 @ spreads)
    triangle = np.asarray(np.linalg.qr(solution.whitener[columns].T, mode="r"))
    along = np.linalg.solve(triangle.T, coefficients)
    return float(along @ along - len(columns) * solution.sse / max(fit.df_residual, 1))
