"""`estimate`: sums of the coefficients, as the user writes them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plainfit.effects.table import table, with_percentages
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.inference.coefficients import estimates
from plainfit.inference.combination import linear_combination
from plainfit.inference.hypotheses import CONSTANT, combinations_of
from plainfit.linalg.matrix import Matrix


def estimate(fit: Fit, texts: Sequence[str], level: float) -> pl.DataFrame:
    if not texts or not all(isinstance(text, str) for text in texts):
        raise PlainfitError("estimate() takes each sum as text: estimate('a + 2*b', 'a - c').")
    design, coefficients = fit.design, estimates(fit)
    weights, values = np.zeros((design.layout.width + 1, len(texts))), np.zeros(len(texts))
    for row, combination in enumerate(combinations_of(texts, design.layout.names)):
        values[row] = combination.pop(CONSTANT, 0)
        for column, weight in combination.items():
            weights[column, row] = weight
            values[row] += float(weight) * coefficients[column]
    unshift, redundant = design.unshift(), np.flatnonzero(~fit.solution.kept)
    shifted = weights + unshift.additions.high.T @ weights[unshift.rows]
    found = linear_combination(fit, Matrix.of(shifted[:-1]), without=tuple(redundant.tolist()))
    # The coefficients keep digits that a sum of shifted ones would lose.
    found.estimate[:], found.std_error[np.isnan(values)] = values, np.nan
    figures = with_percentages(found.figures(level), design.response)
    if design.response.is_logged and design.plan.terms.intercept:
        for name in ("percent", "percent_low", "percent_high"):
            figures[name][weights[0] != 0] = np.nan  # a level is no change
    return table([], [(text, None) for text in texts], figures)
