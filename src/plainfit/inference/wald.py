"""Which directions a hypothesis about terms has, and why a test of them may not be possible."""

from collections.abc import Iterable
from math import inf, nan
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import null_space, solve_triangular

from plainfit.covariance.contrasts import complement, orthonormal
from plainfit.covariance.f_tests import JointTest, f_test
from plainfit.errors import counted, listed
from plainfit.estimators.least_squares import effects
from plainfit.fitting.fit import Fit
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Mask
from plainfit.linalg.solve import Unshift

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MANY_COLUMNS = 200
# Parts of a dependency among columns that are this much smaller than its largest are rounding.
_NO_PART = 1e-7
# A sum this much smaller than its parts is zero.
_CANCELLED = 1e-11


def overall_test(fit: Fit) -> JointTest:
    """Of every coefficient but the intercept; NaN where the test cannot be made."""
    first = int(fit.design.plan.terms.intercept)
    if lacks_errors(fit, range(first, fit.design.layout.width)):
        return JointTest(nan, fit.solution.rank - first, fit.errors.df, nan)
    return f_test(fit, effects(fit)[first:], slice(first, None))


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


def _unless_cancelled(sums: Floats, reach: Floats) -> Floats:
    return np.where(np.abs(sums) > _CANCELLED * reach, sums, 0.0)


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
        return self._estimable(whole[columns], null, columns)

    def lost_under(self, mixes: "csr_array", columns: Mask) -> Floats:
        """The same, once the model is coded so that these columns' coefficients are `mixes`."""
        if mixes.nnz == columns.sum():
            return self.lost_without(columns)
        null = _unless_cancelled(
            mixes @ self._unshifted_null, abs(mixes) @ abs(self._unshifted_null)
        )
        return self._estimable(mixes @ self._fit.solution.root, null[:, null.any(axis=0)], columns)

    def _estimable(self, rows: Floats, null: Floats, columns: Mask) -> Floats:
        """The directions of those mixes of the rows that no redundant column can change."""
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
        return _unless_cancelled(null, reach)
