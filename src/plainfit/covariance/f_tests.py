"""F tests in the whitened basis, where the effects are independent under classical errors.

A hypothesis is a set of orthonormal directions there. The response along them, squared, is the
hypothesis's sum of squares. Robust errors change only the covariance it is measured against.
"""

from dataclasses import dataclass
from math import inf, isnan, nan, sqrt

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf
from scipy.special import fdtrc

from plainfit.covariance.contrasts import coordinates, corrections
from plainfit.displayed import Displayed
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors, stata_is_sound
from plainfit.linalg import Floats
from plainfit.linalg.solve import NO_T

# A direction with less than this share of the largest variance has only rounding.
_SINGULAR = 1e-12
# With no more degrees of freedom than this, a corrected test could reject nothing.
_LEAST_DF = 0.5


@dataclass(frozen=True, repr=False)
class JointTest(Displayed):
    f: float
    df: int
    """The number of independent constraints."""
    df_residual: float
    """With clusters, their number less one; or fewer, where the test is corrected for few."""
    p_value: float


def f_test(fit: Fit, along: Floats, directions: Floats | slice, given: int = 0) -> JointTest:
    """For the response `along` the directions, beyond the first `given` of them.

    F and p are NaN where the model's standard errors cannot make the test.
    """
    errors, variance = fit.errors, fit.residual_variance
    count, freedom = len(along) - given, fit.errors.df
    untested = JointTest(nan, count, freedom, nan)
    if not count or not variance > 0:
        return untested
    if errors.is_spherical:
        return _tested(along[given:] / errors.middle**0.5, freedom)
    if len(along) > errors.df and errors.cluster is not None:
        return untested
    if errors.covariance.corrects_tests:
        if isinstance(directions, slice):
            directions = np.eye(len(errors.middle))[:, directions]
        corrected = _corrected_test(fit, errors, along, directions, given)
        if corrected is not None:
            return untested if isnan(corrected.f) else corrected
    if isinstance(directions, slice):
        covariance = errors.middle[directions, directions]
    else:
        covariance = directions.T @ errors.middle @ directions
    return _tested(_standardized(along, covariance, variance)[given:], freedom)


def _corrected_test(
    fit: Fit, errors: StandardErrors, along: Floats, directions: Floats, given: int
) -> JointTest | None:
    """Hotelling's test; None where Stata's is sound."""
    contrasts, hidden = coordinates(errors.visible, directions.T)
    small, count = errors.small_sample, len(along) - given
    if hidden[given:].any():
        return JointTest(nan, count, nan, nan)

    def judged(contrasts: Floats) -> tuple[bool, float]:
        if small is not None and len(contrasts) == 1:
            corrected, df = corrections(fit, errors, contrasts)
            return bool(corrected[0]), float(df[0])
        freedom = errors.joint_df if small is None else small.joint_df(contrasts)
        sound = freedom == inf or stata_is_sound(len(contrasts), freedom, errors.clusters)
        return errors.corrected or not sound, freedom

    if not (hidden.any() or judged(contrasts)[0]):
        return None
    # Conditioning on the given directions would add an uncertainty that the correction lacks.
    freedom = min(judged(contrasts[given:])[1], errors.df)
    if small is None:
        covariance = directions[:, given:].T @ errors.middle @ directions[:, given:]
    else:
        covariance = contrasts[given:] @ small.middle @ contrasts[given:].T
    left = freedom - count + 1
    swayed = small is not None and errors.kind == "CR3" and small.is_swayed(contrasts[given:])
    if swayed or not left > _LEAST_DF:
        return JointTest(nan, count, nan, nan)
    scores = _standardized(along[given:], covariance, fit.residual_variance)
    return _tested(scores * sqrt(left / freedom), left)


def _standardized(along: Floats, covariance: Floats, variance: float) -> Floats:
    """Independent, with variance 1; NaN if the covariance is singular."""
    factor, failed = dpotrf(covariance, lower=True)
    size = max(variance, covariance.diagonal().max())
    if failed or not factor.diagonal().min() ** 2 > _SINGULAR * size:
        return along * nan
    return np.asarray(solve_triangular(factor, along, lower=True, check_finite=False))


def _tested(scores: Floats, freedom: float) -> JointTest:
    f = float(scores @ scores) / len(scores)
    f = 0.0 if f < NO_T**2 else f
    return JointTest(f, len(scores), freedom, float(fdtrc(len(scores), freedom, f)))
