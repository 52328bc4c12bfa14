"""What robust and clustered errors share: their last steps, once the middle is summed."""

from dataclasses import replace

import numpy as np

from plainfit.covariance.contrasts import coefficient_directions
from plainfit.covariance.digits import error_digits
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.notes import Note

# The share of a coefficient's classical variance below which there is only rounding.
_NO_VARIANCE = 1e-14
PURPOSE = "A new kind of standard errors"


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
    where = "are zero" if errors.cluster is None else f"cancel within each {errors.cluster}"
    note = Note(
        f"There is no standard error or test for {fit.design.layout.listed(noise)}: the residuals "
        f"that would measure it {where}."
    )
    return errors.without(noise, note)
