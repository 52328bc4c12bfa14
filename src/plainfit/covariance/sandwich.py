"""What robust and clustered errors share: which of them are only rounding, and their digits."""

from dataclasses import replace
from math import sqrt

import numpy as np

from plainfit.covariance.contrasts import coefficient_directions
from plainfit.errors import listed
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.linalg import ROUNDOFF, accuracy
from plainfit.linalg.solve import digits_within, row_lengths
from plainfit.notes import Note

# The share of a coefficient's classical variance below which there is only rounding.
_NO_VARIANCE = 1e-14
PURPOSE = "A new kind of standard errors"
# These kinds divide each residual, and so its rounding, by this power of one less the leverage.
_POWERS = {"HC2": 0.5, "CR2": 0.5, "HC3": 1.0, "CR3": 1.0}
_ROUNDING_MARGIN, _MOST_ROUNDING = 1_000, 1e-9


def finished(fit: Fit, errors: StandardErrors, leverage: float) -> StandardErrors:
    """`leverage` is the largest of any row or cluster that has a score."""
    if not fit.solution.sse:
        # An exact fit's residuals are rounding noise, which is no measure of anything.
        return replace(errors, middle=np.full((fit.solution.rank,) * 2, fit.residual_variance))
    errors = without_noise(fit, errors)
    return replace(errors, digits=error_digits(fit, errors, leverage))


def without_noise(fit: Fit, errors: StandardErrors) -> StandardErrors:
    """Residuals can cancel exactly, as they do when a category is clustered by itself."""
    size = max(fit.residual_variance, errors.middle.diagonal().max(initial=0.0))
    directions = coefficient_directions(fit)
    variances = np.vecdot(directions @ errors.middle, directions)
    noise = fit.solution.kept & ~(variances > _NO_VARIANCE * size)
    noise[list(errors.undefined)] = False
    if not noise.any():
        return errors
    clusters = listed(errors.covariance.columns)
    where = f"cancel within each {clusters}" if errors.clusters else "are zero"
    note = Note(
        f"There is no standard error or test for {fit.design.layout.listed(noise)}: the residuals "
        f"that would measure it {where}."
    )
    return errors.without(noise, note)


def error_digits(fit: Fit, errors: StandardErrors, leverage: float) -> float:
    """A safe estimate of the correct digits. `leverage` is as in `finished`.

    A coefficient's error is the length of a vector with one score for each row or cluster. Rounding
    moves that vector, and a row or cluster can move it only in proportion to the root of its
    leverage.
    """
    solution, middle = fit.solution, errors.middle
    tested = solution.kept.copy()
    tested[list(errors.undefined)] = False
    if not (solution.sse and tested.any()):
        return solution.digits
    directions = coefficient_directions(fit)[tested]
    variances = np.vecdot(directions @ middle, directions)
    lengths = np.sqrt(fit.sums.squares)
    lengths = fit.design.rounded_lengths(lengths, np.full(len(lengths), fit.sums.weight))
    if (absorption := fit.design.absorption) is not None:
        lengths += absorption.error / ROUNDOFF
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
