"""F tests in the whitened basis, where the effects are independent under classical errors.

A hypothesis is a set of orthonormal directions there. The response along them, squared, is the
hypothesis's sum of squares. Robust errors change only the covariance it is measured against.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, isnan, nan, sqrt

import numpy as np
from scipy.linalg import null_space, solve_triangular
from scipy.linalg.lapack import dpotrf
from scipy.special import fdtrc

from plainfit.covariance.contrasts import complement, coordinates, corrections, orthonormal
from plainfit.errors import counted, listed
from plainfit.estimators.least_squares import effects
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors, stata_is_sound
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Mask
from plainfit.linalg.solve import NO_T, Unshift

# A direction with less than this share of the largest variance has only rounding.
_SINGULAR = 1e-12
# With no more degrees of freedom than this, a corrected test could reject nothing.
_LEAST_DF = 0.5
_MANY_COLUMNS = 200
# Parts of a dependency among columns that are this much smaller than its largest are rounding.
_NO_PART = 1e-7
# A sum this much smaller than its parts is zero.
_CANCELLED = 1e-11


@dataclass(frozen=True)
class JointTest:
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


def overall_test(fit: Fit) -> JointTest:
    """Of every coefficient but the intercept; NaN where the test cannot be made."""
    first = int(fit.design.plan.terms.intercept)
    if lacks_errors(fit, range(first, fit.design.layout.width)):
        return JointTest(nan, fit.solution.rank - first, fit.errors.df, nan)
    return f_test(fit, effects(fit)[first:], slice(first, None))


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
    return np.asarray(solve_triangular(factor, along, lower=True))


def _tested(scores: Floats, freedom: float) -> JointTest:
    f = float(scores @ scores) / len(scores)
    f = 0.0 if f < NO_T**2 else f
    return JointTest(f, len(scores), freedom, float(fdtrc(len(scores), freedom, f)))


def lacks_errors(fit: Fit, columns: Iterable[int]) -> bool:
    return not set(fit.errors.undefined).isdisjoint(columns)


def why_untestable(fit: Fit, columns: Iterable[int], df: int) -> str:
    """Why a test of these columns has no F under robust errors, and what to do."""
    errors = fit.errors
    if lacking := sorted(set(errors.undefined).intersection(columns)):
        names = listed([fit.design.layout.names[at] for at in lacking])
        cause = f"there is no standard error for {names} (the model's notes say why)"
    elif errors.cluster is not None and df > errors.df:
        cause = f"it has {df:,} constraints, and {errors.clusters:,} clusters allow {errors.df:,}"
    elif errors.small_sample is not None or errors.joint_df < inf:
        cause = f"too few clusters bear on it for {counted(df, 'constraint')}"
    else:
        cause = "their covariance is singular there, as for levels that lie within one cluster"
    kind = errors.kind if errors.cluster is None else "clustered"
    return (
        f"The test cannot be made with {kind} errors: {cause}.\n"
        "Test fewer coefficients, or use classical standard errors if the rows are independent."
    )


def _beside_those_staying(whitener: Floats, going: Mask) -> Floats:
    """The directions at right angles to the columns that stay, where few of those come later."""
    first = int(going.argmax())
    if going[first:].all():
        return np.eye(len(going), len(going) - first, -first)
    units = np.arange(len(going))[:, None] == first + np.flatnonzero(~going[first:])
    later = solve_triangular(whitener, 1.0 * units, check_finite=False)[first:]
    return np.pad(complement(later), ((first, 0), (0, 0)))


class Submodels:
    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def lost_without(self, columns: Mask) -> Floats:
        """The directions that the model loses with these columns.

        There are fewer of them than columns where redundant ones step in.
        """
        solution, unshift = self._fit.solution, self._unshift
        # Shifted columns keep more digits, and serve if those that stay need none of those that go.
        as_shifted = not unshift.additions.high[columns[unshift.rows], :-1][:, ~columns].any()
        whole = solution.whitener if as_shifted else solution.root
        null = (self._null if as_shifted else self._unshifted_null)[columns]
        null = null[:, null.any(axis=0)]
        if not null.size and columns.sum() > _MANY_COLUMNS:
            going, first = columns[solution.kept], columns[solution.kept].argmax()
            if 4 * (~going[first:]).sum() < going.sum():
                return _beside_those_staying(whole[solution.kept], going)
        rows = whole[columns]
        if null.size:
            null *= self._lengths[columns, None]
            free = null_space((null / np.linalg.norm(null, axis=0)).T, rcond=_NO_PART)
            rows = free.T @ (rows * self._lengths[columns, None])
        return orthonormal(rows)[0]

    @lazy
    def _unshift(self) -> Unshift:
        return self._fit.design.unshift()

    @lazy
    def _lengths(self) -> Floats:
        squares = self._fit.sums.squares[:-1]
        return np.sqrt(np.where(squares > 0, squares, 1.0))

    @lazy
    def _null(self) -> Floats:
        null = self._fit.solution.null
        parts = np.abs(null) * self._lengths[:, None]
        return np.where(parts > _NO_PART * parts.max(axis=0, initial=0.0), null, 0.0)

    @lazy
    def _unshifted_null(self) -> Floats:
        rows, additions = self._unshift.rows, self._unshift.additions.high[:, :-1]
        null, reach = self._null.copy(), np.abs(self._null)
        null[rows] += additions @ null
        reach[rows] += np.abs(additions) @ reach
        return np.where(np.abs(null) > _CANCELLED * reach, null, 0.0)
