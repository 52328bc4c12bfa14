"""The three kinds of range about a fitted value, on the scale of the fit."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from plainfit.analysis.coefficients import degrees_of_freedom, residual_variance, t_multiplier
from plainfit.analysis.leverage import RowAlgebra
from plainfit.analysis.predicting.calibration import Band, Calibration
from plainfit.analysis.study import Study
from plainfit.core import Floats
from plainfit.core.matrix import Matrix
from plainfit.fitting.record import Fit

_NEGLIGIBLE = 1e-13
_SIDES = np.array([[-1.0], [1.0]])


def algebra_with(fit: Fit, whitener: Floats) -> RowAlgebra:
    """BLAS rounds by the layout in memory, so one layout gives a loaded model the same bits."""
    solution = replace(
        fit.solution,
        whitener=np.ascontiguousarray(whitener),
        shifted=np.ascontiguousarray(fit.solution.shifted),
    )
    return RowAlgebra.of(replace(fit, solution=solution))


class Projection:
    """Each row's shifted fit, and its variance over sigma squared, from one product."""

    # Up to here, writing out a few rows' dummies costs less than the calls that avoid it.
    FEW_ROWS, FEW_COLUMNS = 16, 200

    def __init__(self, fit: Fit) -> None:
        self._algebra = algebra = algebra_with(fit, fit.solution.whitener)
        self._both = np.vstack([algebra.shifted, algebra.whitener.T]).copy(order="C").T
        self._in_full = None
        if fit.design.layout.width <= self.FEW_COLUMNS:
            self._in_full = np.vstack([algebra.shifted, fit.solution.whitener.T]).copy(order="C")

    def of(self, matrix: Matrix) -> tuple[Floats, Floats]:
        if self._in_full is not None and matrix.rows <= self.FEW_ROWS:
            return self.of_dense(matrix.to_dense() if matrix.coded else matrix.dense)
        both = matrix.times(self._both)
        return both[0], self._algebra.variance(matrix, both[1:])

    def of_dense(self, columns: Floats) -> tuple[Floats, Floats]:
        assert self._in_full is not None
        both = self._in_full @ columns
        return both[0], np.vecdot(whitened := both[1:].T, whitened)


class Intervals:
    def __init__(self, study: Study, calibration: Calibration) -> None:
        self._fit, self._errors = study.fit, study.errors
        self._df = degrees_of_freedom(study)
        self._noise = residual_variance(study.fit)
        self._calibration = calibration
        self._bands: dict[float, Band] = {}

    def calibrated(self, level: float, fitted: Floats, reach: Floats) -> Floats:
        """The low ends above the high ones."""
        if (band := self._bands.get(level)) is None:
            band = self._calibration.at_level(level)
            self._bands = dict([*self._bands.items(), (level, band)][-16:])
        ends = band.at(fitted) * reach
        ends += fitted
        return ends

    def textbook(
        self, level: float, fitted: Floats, matrix: Matrix, variance: Floats, own: Floats | float
    ) -> Floats:
        """`own` is the variance of the row itself, over sigma squared: zero for its mean."""
        of_fit = self._noise * variance if self._errors is None else self._robust(matrix, variance)
        half = t_multiplier(level, self._df) * np.sqrt(of_fit + self._noise * own)
        ends: Floats = _SIDES * half
        ends += fitted
        return ends

    def _robust(self, matrix: Matrix, variance: Floats) -> Floats:
        known, unknown = self._robust_algebras
        found = known.variance(matrix)
        if unknown is not None:
            found[unknown.variance(matrix) > 1e-9 * variance] = np.nan
        return found

    @cached_property
    def _robust_algebras(self) -> tuple[RowAlgebra, RowAlgebra | None]:
        """The second is for rows of leverage 1, whose residuals say nothing of their variance."""
        assert self._errors is not None
        fit, middle = self._fit, np.ascontiguousarray(self._errors.middle)
        whitener = np.ascontiguousarray(fit.solution.whitener)
        if not np.isfinite(middle).all():
            return algebra_with(fit, whitener * np.nan), None
        sizes, directions = np.linalg.eigh(middle)
        known = algebra_with(fit, whitener @ (directions * np.sqrt(np.maximum(sizes, 0.0))))
        if not self._errors.undefined or self._errors.cluster is not None:
            return known, None
        blind = sizes <= _NEGLIGIBLE * sizes.max(initial=0.0)
        return known, algebra_with(fit, whitener @ directions[:, blind])
