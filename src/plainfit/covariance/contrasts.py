"""The variance of any contrast of the coefficients, and its degrees of freedom.

A contrast is a direction in the whitened space. One that the residuals cannot measure has NaN.
"""

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat
from plainfit.fitting.standard_errors import StandardErrors, stata_is_sound
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Mask
from plainfit.linalg.matrix import Matrix
from plainfit.linalg.solve import row_lengths

# Shares of a contrast's squared length, and of its classical variance, that are only rounding.
_NO_PART, _NO_VARIANCE = 1e-9, 1e-13


def coefficient_directions(fit: Fit) -> Floats:
    """A row of length 1 for each coefficient; zeros for a redundant one."""
    root = fit.solution.root
    return root / np.where(fit.solution.kept, row_lengths(root), 1.0)[:, None]


def coordinates(visible: Floats | None, directions: Floats) -> tuple[Floats, Mask]:
    """Rows of length 1 in the visible directions, and which of them stick out of those."""
    if visible is None:
        return directions, np.zeros(len(directions), dtype=bool)
    inside = directions @ visible
    return inside, np.vecdot(directions, directions) - np.vecdot(inside, inside) > _NO_PART


def corrections(fit: Fit, errors: StandardErrors, contrasts: Floats) -> tuple[Mask, Floats]:
    """For visible contrasts of length 1: which need correcting, and their degrees of freedom."""
    small = errors.small_sample
    assert small is not None
    tested = small.coefficient_df > 0
    own = coordinates(errors.visible, coefficient_directions(fit)[tested])[0]
    closeness = (contrasts @ own.T) ** 2
    df, is_coefficient = small.df(contrasts), closeness.max(axis=1, initial=0.0) > 1 - 1e-12
    if is_coefficient.any():
        df[is_coefficient] = small.coefficient_df[tested][closeness[is_coefficient].argmax(axis=1)]
    if errors.corrected:
        return np.ones(len(df), dtype=bool), df
    corrected = ~(is_coefficient | stata_is_sound(1, df, errors.clusters))
    return corrected, np.where(corrected, df, errors.df)


class ContrastErrors:
    """For contrasts that are rows of the shifted model matrix, or differences of such rows."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._errors = fit.with_data(None), fit.errors

    def of(self, matrix: Matrix, squares: Floats) -> tuple[Floats, Floats | int]:
        """`squares` are the rows' squared lengths in the whitened space."""
        if self._errors.is_spherical:
            return self._errors.middle * squares, self._errors.df
        errors, (known, unknown, least) = self._errors, self._hats
        variance, df = known.variance(matrix), errors.df
        absent = variance < least * squares
        if unknown is not None:
            absent |= unknown.variance(matrix) > _NO_PART * squares
        if errors.small_sample is None:
            return np.where(absent, np.nan, variance), df
        inside = matrix.times(self._to_visible).T
        with np.errstate(all="ignore"):
            corrected, own_df = corrections(self._fit, errors, inside / np.sqrt(squares)[:, None])
        corrected_variance = np.vecdot(inside @ errors.small_sample.middle, inside)
        variance = np.where(absent, np.nan, np.where(corrected, corrected_variance, variance))
        return variance, np.where(squares > 0, own_df, df)

    @lazy
    def _to_visible(self) -> Floats:
        whitener, visible = self._fit.solution.whitener, self._errors.visible
        return whitener if visible is None else whitener @ visible

    @lazy
    def _hats(self) -> tuple[Hat, Hat | None, float]:
        """For the variance; for the part that nothing measures; and the least real variance."""
        fit, errors, whitener = self._fit, self._errors, self._fit.solution.whitener
        if not np.isfinite(errors.middle).all():
            return fit.hat_with(whitener * np.nan), None, 0.0
        sizes, directions = np.linalg.eigh(np.ascontiguousarray(errors.middle))
        known = fit.hat_with(whitener @ (directions * np.sqrt(np.maximum(sizes, 0.0))))
        least = _NO_VARIANCE * sizes.max(initial=fit.solution.sse / max(fit.df_residual, 1))
        blind = None
        if errors.visible is not None:
            blind = whitener - self._to_visible @ errors.visible.T
        elif errors.undefined and errors.cluster is None:
            # Rows of leverage 1 leave no residual along their directions.
            blind = whitener @ directions[:, sizes <= least]
        unknown = None if blind is None else fit.hat_with(blind)
        return known, unknown, least if errors.undefined else 0.0


def orthonormal(rows: Floats) -> tuple[Floats, Floats]:
    """Q and R with `rows[::-1].T = Q @ R`.

    Taken from the last row and the last direction back, rows of a triangular matrix keep their
    zeros, and so their digits.
    """
    q, r = np.linalg.qr(rows[::-1, ::-1].T)
    return np.ascontiguousarray(q[::-1]), r


def complement(directions: Floats) -> Floats:
    """Orthonormal directions that complete independent ones to the whole space."""
    return np.linalg.qr(directions, mode="complete").Q[:, directions.shape[1] :]
