"""A safe estimate of the correct digits in robust and clustered standard errors.

A coefficient's error is the length of a vector with one score for each row or cluster. Rounding
moves that vector, and a row or cluster can move it only in proportion to the root of its leverage.
"""

from math import sqrt

import numpy as np

from plainfit.covariance.contrasts import coefficient_directions
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.linalg import ROUNDOFF, accuracy
from plainfit.linalg.solve import digits_within, row_lengths

# These kinds divide each residual, and so its rounding, by this power of one less the leverage.
_POWERS = {"HC2": 0.5, "CR2": 0.5, "HC3": 1.0, "CR3": 1.0}
_ROUNDING_MARGIN, _MOST_ROUNDING = 1_000, 1e-9


def error_digits(fit: Fit, errors: StandardErrors, leverage: float) -> float:
    """`leverage` is the largest of any row or cluster that has a score."""
    solution, middle = fit.solution, errors.middle
    tested = solution.kept.copy()
    tested[list(errors.undefined)] = False
    if not (solution.sse and tested.any()):
        return solution.digits
    directions = coefficient_directions(fit)[tested]
    variances = np.vecdot(directions @ middle, directions)
    lengths = np.sqrt(fit.sums.squares)
    lengths = fit.design.rounded_lengths(lengths, np.full(len(lengths), fit.sums.weight))
    inherited, noise = 10**-solution.digits, sqrt(solution.sse)

    # How much cancels in a row's residual, in its weight for each coefficient, and in its leverage.
    in_residual = lengths[-1] + lengths[:-1] @ np.abs(solution.shifted)
    in_axes = lengths[:-1] @ np.abs(solution.whitener)
    in_weights = np.abs(directions) @ in_axes
    moves = sqrt(leverage) * (ROUNDOFF * (in_residual + in_weights * noise) + inherited * noise)
    # The scores' sums and squares are rounded before the whitened axes are mixed.
    mixed = np.abs(directions) @ np.sqrt(np.abs(middle.diagonal()))
    summed = ROUNDOFF * (1 + sqrt(fit.sums.rows) / 4) * mixed**2 / variances
    relative = (moves + inherited * mixed) / np.sqrt(variances) + summed
    if power := _POWERS.get(errors.kind):
        in_leverage = (inherited + ROUNDOFF * float(np.linalg.norm(in_axes))) / (1 - leverage)
        relative = relative / (1 - leverage) ** power + 3 * leverage * in_leverage
        if errors.visible is not None:
            # A direction that one cluster all but decides is left out, as if it did. The jackknife
            # would count in full any part of a coefficient that lies there.
            outside = row_lengths(directions - directions @ errors.visible @ errors.visible.T)
            relative += outside * noise / np.sqrt(variances)
            if errors.kind == "CR3":
                relative += outside > min(_ROUNDING_MARGIN * in_leverage, _MOST_ROUNDING)
    return min(solution.digits, digits_within(accuracy.SAFETY * float(relative.max())))
