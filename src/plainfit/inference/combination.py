"""Any linear combination of the coefficients, with its error, under any covariance.

For `y ~ x`, the row (1, 5) is the fitted value at x = 5, and the row (0, 1), which is that less
the row for x = 4, is the slope. Rows are in the shifted basis, as `Design.new_rows` makes them, so
a fitted value needs the response's shift as its constant, and a difference needs none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from plainfit.covariance.contrasts import ContrastErrors
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit, result, shared_result
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.matrix import Matrix

_SIDES = np.array([[-1.0], [1.0]])
# As a share of the mix's parts: far above the error of the mix itself.
_TOLERANCE = 1e-8
# One row's rounding may be several times the typical row's.
_ROUNDING_MARGIN = 8.0
_MOST_MIXES = 8


@dataclass(frozen=True)
class Estimability:
    """Which rows, and differences of rows, the data can say anything about.

    If `w` was `2x` in every row, nothing shows what happens where it is not. A row can be predicted
    only if every mix of columns that was zero in the data is zero in it too.
    """

    mixes: Floats
    sizes: Floats
    floors: Floats

    @classmethod
    def of(cls, fit: Fit, without: Sequence[int] = ()) -> "Estimability | None":
        """None if every row is determined, once the redundant columns in `without` are gone."""
        if not fit.solution.null.size:
            return None
        remaining = ~np.isin(np.flatnonzero(~fit.solution.kept), without)
        null = np.ascontiguousarray(fit.solution.null[:, remaining])
        if not null.shape[1]:
            return None
        typical = np.sqrt(fit.overall_sums.squares / fit.sums.weight)
        rounding = fit.design.slack(typical, np.ones(len(typical)))
        floors = (_TOLERANCE * typical + _ROUNDING_MARGIN * rounding)[:-1] @ np.abs(null)
        if null.shape[1] <= _MOST_MIXES:
            return cls(null, _TOLERANCE * np.abs(null), floors)
        # A row that breaks any of many mixes also breaks a few haphazard blends of them all.
        blends = np.sin(np.outer(np.arange(1, null.shape[1] + 1) ** 2, np.arange(_MOST_MIXES) + 1))
        blends /= np.maximum(floors / _TOLERANCE, floors == 0)[:, None]
        sizes = _TOLERANCE * np.abs(null) @ np.abs(blends)
        return cls(null @ blends, sizes, floors @ np.abs(blends))

    def undetermined(self, matrix: Matrix) -> Mask:
        allowed = matrix.term_sizes(self.sizes) + self.floors[:, None]
        return ~np.asarray((np.abs(matrix.times(self.mixes)) <= allowed).all(axis=0))


class Combination(NamedTuple):
    """Each array has a value for each row."""

    estimate: Floats
    """NaN where the data cannot determine it."""
    std_error: Floats
    """NaN there too, and where the residuals cannot measure it."""
    df: float | Floats | Indices

    def test(self) -> tuple[Floats, Floats]:
        """t, and its two-sided p-value. An exact fit has errors of zero, and nothing to test."""
        error = self.std_error
        t = self.estimate / (error if all(error.tolist()) else np.where(error, error, np.nan))
        return t, 2 * stdtr(self.df, -np.abs(t))

    def figures(self, level: float) -> dict[str, Floats]:
        """The columns of a table of estimates."""
        reach, (t, p_value) = self.std_error * t_multiplier(level, self.df), self.test()
        return {
            "estimate": self.estimate,
            "std_error": self.std_error,
            "t": t,
            "p_value": p_value,
            "low": self.estimate - reach,
            "high": self.estimate + reach,
        }

    def range(self, level: float) -> Floats:
        """The low ends above the high ones."""
        ends: Floats = _SIDES * (t_multiplier(level, self.df) * self.std_error)
        ends += self.estimate
        return ends


def linear_combination(
    fit: Fit, rows: Matrix, constant: Floats | float = 0.0, without: tuple[int, ...] = ()
) -> Combination:
    """Redundant columns in `without` count as left out of the model, and constrain no row."""
    with np.errstate(all="ignore"):
        estimate = rows.times(fit.solution.shifted) + constant
        variance, df = _errors(fit).of(rows, fit.hat.variance(rows))
        unknown = ~np.isfinite(estimate)
        if (check := estimability(fit, without)) is not None:
            unknown |= check.undetermined(rows)
        error = np.sqrt(variance)
    estimate[unknown] = error[unknown] = np.nan
    return Combination(estimate, error, df)


def check_level(level: float) -> None:
    if not (isinstance(level, float | Real) and 0 < level < 1):
        raise PlainfitError(f"level is {level!r}, but must lie between 0 and 1, such as 0.95.")


def t_multiplier(level: float, df: float | Floats | Indices) -> Any:
    """How many standard errors an interval reaches on each side."""
    check_level(level)
    tail = (1 - level) / 2
    if isinstance(df, np.ndarray) and df.dtype.kind == "i":
        # Each takes a search, and counts repeat.
        distinct, places = np.unique(df, return_inverse=True)
        return -stdtrit(distinct, tail)[places]
    return -(_t_quantile(df, tail) if isinstance(df, int) else stdtrit(df, tail))


_t_quantile = lru_cache(maxsize=64)(stdtrit)
_errors = result(ContrastErrors)
estimability = shared_result(Estimability.of)
