"""The user's coefficients, from shifted ones that least squares did not find, and their digits."""

import numpy as np

from plainfit.design.design import Design
from plainfit.linalg import Floats
from plainfit.linalg.solve import MOST_DIGITS, Solution, digits_within


def unshifted(design: Design, solution: Solution, shifted: Floats, response: float = 1.0) -> Floats:
    """For a vector, or each column of a matrix. A change in coefficients has `response` 0."""
    unshift = design.unshift()

    def plain(values: Floats, last: float) -> Floats:
        return unshift.plain(np.concatenate([values, np.full((1, *values.shape[1:]), last)]))[:-1]

    result, redundant = plain(shifted, -response), ~solution.kept
    if result[redundant].any():
        # A shift has moved weight onto a redundant column. Pass it to the columns it repeats.
        null = plain(solution.null, 0.0)
        result -= null @ np.linalg.solve(null[redundant], result[redundant])
        result[redundant] = 0.0
    return result


def digits_of(errors: Floats, estimates: Floats, variances: Floats) -> float:
    """Correct digits, against the larger of each estimate and its standard error."""
    sizes = np.maximum(np.abs(estimates), np.sqrt(np.maximum(variances, 0.0)))
    worst = (errors[sizes > 0] / sizes[sizes > 0]).max(initial=10**-MOST_DIGITS)
    return digits_within(worst)
