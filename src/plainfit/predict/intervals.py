"""The three kinds of range about a fitted value, on the scale of the fit."""

import numpy as np

from plainfit.covariance.contrasts import ContrastErrors
from plainfit.fitting.fit import Fit
from plainfit.inference.coefficients import t_multiplier
from plainfit.linalg import Floats
from plainfit.linalg.matrix import Matrix
from plainfit.predict.calibration import Band, Calibration

_SIDES = np.array([[-1.0], [1.0]])


class Projection:
    """Each row's shifted fit, and its variance over sigma squared, from one product."""

    # Up to here, writing out a few rows' dummies costs less than the calls that avoid it.
    FEW_ROWS, FEW_COLUMNS = 16, 200

    def __init__(self, fit: Fit) -> None:
        self._hat, shifted = fit.hat, fit.solution.shifted
        self._both = np.vstack([shifted, self._hat.whitener.T]).copy(order="C").T
        self._in_full = None
        if fit.design.layout.width <= self.FEW_COLUMNS:
            self._in_full = np.vstack([shifted, fit.solution.whitener.T]).copy(order="C")

    def of(self, matrix: Matrix) -> tuple[Floats, Floats]:
        if self._in_full is not None and matrix.rows <= self.FEW_ROWS:
            return self.of_dense(matrix.to_dense() if matrix.coded else matrix.dense)
        both = matrix.times(self._both)
        return both[0], self._hat.variance(matrix, both[1:])

    def of_dense(self, columns: Floats) -> tuple[Floats, Floats]:
        assert self._in_full is not None
        both = self._in_full @ columns
        return both[0], np.vecdot(whitened := both[1:].T, whitened)


class Intervals:
    def __init__(self, fit: Fit, calibration: Calibration) -> None:
        self._errors = ContrastErrors(fit)
        self._df = fit.errors.df
        self._noise = fit.residual_variance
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
        (of_fit, df), of_row = self._errors.of(matrix, variance), self._noise * own
        if isinstance(df, np.ndarray) and np.any(own):
            # Welch's rule, since the row's own variance is known better than the fit's.
            welch = (of_fit + of_row) ** 2 / (of_fit**2 / df + of_row**2 / self._df)
            df = np.minimum(welch, self._df)
        ends: Floats = _SIDES * (t_multiplier(level, df) * np.sqrt(of_fit + of_row))
        ends += fitted
        return ends
