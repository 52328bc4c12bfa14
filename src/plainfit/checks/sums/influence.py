"""How far each row lies from the fit, and how much it moves it. No row is ever refitted.

With leverage h and r = residual * sqrt(weight) / (sigma * sqrt(1 - h)):

    studentized  = r * sqrt((df - 1) / (df - r²))
    cooks_d      = r² * h / ((1 - h) * rank)
    loo_residual = residual / (1 - h)
"""

from dataclasses import dataclass
from functools import partial
from math import nan, sqrt

import numpy as np
import polars as pl

from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats
from plainfit.tables import frame

COLUMNS = ("fitted", "residual", "leverage", "studentized", "cooks_d", "loo_residual")

# If the other rows keep less than this share of the squared error, what they keep is rounding.
_ALL_THE_ERROR = 1e-14


@dataclass(frozen=True)
class Influence:
    rank: int
    df: int
    sigma: float
    """NaN for an exact fit, whose residuals are only rounding."""

    @classmethod
    def of(cls, fit: Fit) -> "Influence":
        sse, df = fit.solution.sse, fit.df_residual
        return cls(fit.solution.rank, df, sqrt(sse / df) if sse else nan)

    def measures(self, rows: FittedRows) -> dict[str, Floats]:
        """The values of `COLUMNS` in the rows used, with NaN for what does not exist."""
        leverage = rows.leverage
        residual = np.zeros(rows.count) if np.isnan(self.sigma) else rows.residuals.copy()
        pinned = np.flatnonzero(leverage == 1)
        free = 1 - leverage
        residual[pinned], free[pinned] = 0.0, nan
        scaled = residual / (self.sigma * np.sqrt(free))
        if rows.weights is not None:
            scaled *= np.sqrt(rows.weights)
        values = (
            rows.fitted,
            residual,
            leverage,
            studentized(scaled, self.df),
            scaled * scaled * leverage / (free * (self.rank or nan)),
            residual / free,
        )
        return dict(zip(COLUMNS, values, strict=True))


def studentized(scaled: Floats, df: int) -> Floats:
    """From r. Infinite for a row without which the fit would be exact."""
    if df < 2:
        return np.full(len(scaled), nan)
    others = df - scaled * scaled
    others[others < _ALL_THE_ERROR * df] = 0.0
    with np.errstate(divide="ignore"):
        result: Floats = scaled * np.sqrt((df - 1) / others)
    return result


def row_table(fit: Fit) -> pl.DataFrame:
    """A row for each input row, null where the fit left it out."""
    fit.estimator.require(Ability.LEVERAGE, "rows()")
    parts = fit.scanner("rows()", fit.hat).stream(partial(table_of, Influence.of(fit)))
    return pl.concat(list(parts), rechunk=False)


def table_of(influence: Influence, rows: FittedRows) -> pl.DataFrame:
    columns = influence.measures(rows)
    if rows.count < rows.block.rows:
        for name, values in columns.items():
            columns[name] = np.full(rows.block.rows, nan)
            columns[name][rows.index] = values
    return frame(columns)
