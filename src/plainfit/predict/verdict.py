"""Whether each row's actual value is low, typical or high, among rows with its predictors."""

from dataclasses import dataclass
from functools import partial
from math import isfinite
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from plainfit.blocks import Block
from plainfit.data import as_source
from plainfit.data.base import Request
from plainfit.data.passes.dataset import Dataset
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.formula import columns_of, lag_named
from plainfit.formula.lags import sources_of
from plainfit.linalg import Floats
from plainfit.predict.calibration import Calibration
from plainfit.predict.cautions import Limits
from plainfit.predict.new_rows import read_cell
from plainfit.predict.prediction import Predicted, PredictOptions, Predictor, predictor, whole_table
from plainfit.tables import frame

# The name of a column, or one value for every row.
Actual: TypeAlias = str | float

# The shares of such cases that lie below the two ends of "typical".
LOW, HIGH = 0.1, 0.9
COLUMNS = ("actual", "percentile", "verdict")
_VERDICTS = pl.Series("verdict", ["low", "typical", "high", None])
# Residuals within this share of sigma of zero are rows that tie with the prediction.
_TIE = 1e-9


def verdicts(shares: Floats) -> pl.Series:
    places = 1 + (shares > HIGH).view(np.int8) - (shares < LOW)
    return _VERDICTS.gather(np.where(np.isnan(shares), 3, places))


def judged(fit: Fit, new: Any, options: PredictOptions, actual: Actual) -> pl.DataFrame:
    judge = predictor_for(fit, options, actual)
    return whole_table(judge.open(new), partial(judge.frame, options))


def read_actual(fit: Fit, new: Any) -> float:
    """The only cell of a table, read as the response's were: `$180,000`, or a date."""
    model, source = predictor(fit), as_source(new)
    (name,) = source.open(Request(())).header
    value = read_cell(fit.design.plan, source, name, model.outcome_type)
    if not isfinite(value):
        raise PlainfitError("The actual value is missing or infinite. Give a finite number.")
    return value


def predictor_for(fit: Fit, options: PredictOptions, actual: Actual | None) -> "Predictor | Judge":
    """What opens new rows, and makes the table for each block of them."""
    options.check(fit)
    return predictor(fit) if actual is None else Judge.of(fit, actual)


@dataclass(frozen=True)
class Judge:
    """A `Predictor` whose tables also have the `COLUMNS`."""

    model: Predictor
    actual: Actual

    @classmethod
    def of(cls, fit: Fit, actual: Actual) -> "Judge":
        if isinstance(actual, bool) or not isinstance(actual, str | Real):
            raise PlainfitError(
                f"actual is a {type(actual).__name__}, but must be a column's name or a number."
            )
        if not (isinstance(actual, str) or isfinite(actual)):
            raise PlainfitError(f"The actual value is {actual}. Give a finite number.")
        # A percentile is calibrated, whichever range is asked for.
        PredictOptions().check(fit)
        return cls(predictor(fit), actual)

    def open(self, new: Any, texts: tuple[str, ...] = ()) -> Dataset:
        types, also = self.model.fit.design.plan.types, {}
        if self._names_response:
            also = {name: types[name] for name in columns_of(self.model.response.outcome)}
        elif isinstance(self.actual, str):
            like = types.get(self.actual, self.model.outcome_type)
            if like.kind == "category":
                raise PlainfitError(
                    f"actual is {self.actual!r}, which is a category. Name a column of values of "
                    f"{self.model.response.name}."
                )
            also = {self.actual: like}
        return self.model.open(new, texts, also)

    def frame(self, options: PredictOptions, block: Block) -> pl.DataFrame:
        parts = []
        for piece in self.model.pieces(block):
            found = self.model.predicted(options, piece)
            actual, shares = self.ranked(piece, found)
            if piece.rows:
                self.limits.check(actual, found.notes)
            added = frame({"actual": actual, "percentile": 100 * shares})
            parts.append(found.table().hstack([*added, verdicts(shares)]))
        return pl.concat(parts)

    @property
    def limits(self) -> Limits:
        return self.model.outcome_limits(f"The actual {self.model.response.name}")

    def ranked(self, block: Block, found: Predicted) -> tuple[Floats, Floats]:
        """Each row's actual value, and the share of such cases that lie below it."""
        actual, response = self._values(block), self.model.response
        shares = np.full(block.rows, np.nan)
        with np.errstate(all="ignore"):
            for rows, calibration, reach in self.model.calibrations(block, found.variance):
                fitted = found.fitted[rows]
                residuals = (response.apply(actual[rows]) - fitted) / reach
                own = calibration.shares_below(fitted, residuals)
                if (anchors := self._anchors(calibration, fitted)) is not None:
                    own = _stretched(own, *anchors)
                shares[rows] = 1 - own if response.falls else own
        # A range may reach below zero, but where no row did, no case is taken to.
        if self.model.profile.outcome.min >= 0 and self.model.outcome_type.kind != "date":
            shares[(actual < 0) & ~np.isnan(shares)] = 0.0
        return actual, shares

    def typical_range(self, row: Block, found: Predicted) -> tuple[float, float]:
        """For one row: the values between which the verdict is typical."""
        shares, ends = np.array([LOW, HIGH]), np.full(2, np.nan)
        with np.errstate(all="ignore"):
            for _, calibration, reach in self.model.calibrations(row, found.variance):
                if (anchors := self._anchors(calibration, found.fitted)) is not None:
                    shares = _stretched(shares, *reversed(anchors))
                if np.isfinite(shares).all():
                    ends = calibration.band(*shares).at(found.fitted)[:, 0] * reach + found.fitted
            low, high = sorted(self.model.response.undo(ends).tolist())
        return low, high

    def _anchors(self, calibration: Calibration, fitted: Floats) -> tuple[Floats, Floats] | None:
        """The share that the residuals put below a median or a quantile, and the one it claims."""
        fit = self.model.fit
        if not (claimed := 0.5 if fit.predicts_median else fit.estimator.fitted_quantile):
            return None
        hair = np.full(len(fitted), _TIE * calibration.sigma)
        below, through = (calibration.shares_below(fitted, side * hair) for side in (-1, 1))
        return np.clip(claimed, below, through), np.array(claimed)

    @property
    def _names_response(self) -> bool:
        """Then the response is worked out: for `I(price / 1000)`, price is put in thousands."""
        names = columns_of(self.model.response.outcome)
        return self.actual in (*names, *sources_of(*filter(None, map(lag_named, names))))

    def _values(self, block: Block) -> Floats:
        if not isinstance(self.actual, str):
            return np.full(block.rows, float(self.actual))
        if self._names_response:
            values = self.model.fit.design.numbers(self.model.response.outcome, block)
        else:
            values = np.asarray(block.columns[self.actual], dtype=np.float64)
        return np.where(np.isfinite(values), values, np.nan)


def _stretched(shares: Floats, start: Floats, end: Floats) -> Floats:
    """A median lies at the 50th percentile, though the residuals near it may put it at the 44th.

    So `start` is moved to `end`. The shares about it are stretched, and the tails stay as they are.
    """
    low, high = np.minimum(start, end) / 2, (1 + np.maximum(start, end)) / 2
    nearness = np.minimum((shares - low) / (start - low), (high - shares) / (high - start))
    moved: Floats = shares + (end - start) * np.fmax(nearness, 0.0)
    return moved
