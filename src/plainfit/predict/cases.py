"""One new row: its prediction, and where an actual value falls among rows like it."""

from dataclasses import dataclass
from math import isfinite, nan
from typing import Any

import numpy as np

from plainfit.blocks import Block
from plainfit.data.passes.dataset import Dataset
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.predict.calibration import Calibration
from plainfit.predict.prediction import Predicted, PredictOptions, Predictor, predictor

# Residuals within this share of sigma of zero are rows that tie with the prediction.
_TIE = 1e-9


@dataclass(frozen=True)
class Case:
    """NaN for what does not exist."""

    prediction: float
    low: float
    high: float
    note: str | None
    actual: float = nan
    share_below: float = nan
    """Of rows with these predictors, the share whose response is below `actual`."""


def one_case(fit: Fit, new: Any, options: PredictOptions, actual: float | None = None) -> Case:
    options.check(fit)
    if actual is not None and not isfinite(actual):
        raise PlainfitError(f"The actual value is {actual}. Give a finite number.")
    model = predictor(fit)
    row = model.open(new).with_restarts(only_row)
    found = model.predicted(options, row)
    prediction, low, high = (float(values[0]) for values in found[:3])
    note = found.notes.series().item()
    placed = () if actual is None else (actual, _share_below(model, row, found, actual))
    return Case(prediction, low, high, note, *placed)


def only_row(data: Dataset) -> Block:
    rows, only = 0, None
    for block in data.stream(lambda block: block):
        rows += block.rows
        if rows > 1:
            break
        only = block if block.rows else only
    if rows != 1 or only is None:
        raise PlainfitError(
            f"Expected one case, but {data.source.name} has {'several' if rows else 'no'} rows.\n"
            "Give the case as NAME=VALUE, or as a file with one row. In Python, give a dict."
        )
    return only


def _share_below(model: Predictor, row: Block, found: Predicted, actual: float) -> float:
    fitted, response = float(found.fitted[0]), model.response
    calibration, reach = model.calibration_of(row, found.variance)
    if not (isfinite(fitted) and isfinite(reach) and calibration.sigma > 0):
        return nan
    share = calibration.share_below(fitted, (response.apply(actual) - fitted) / reach)
    if claimed := 0.5 if model.fit.predicts_median else model.fit.estimator.fitted_quantile:
        share = _pinned(share, calibration, fitted, claimed)
    return 1 - share if response.falls else share


def _pinned(share: float, calibration: Calibration, fitted: float, claimed: float) -> float:
    """A median lies at the 50th percentile, though the residuals near it may put it at the 44th.

    The shares about it are stretched to agree, and the tails, where a range ends, stay as they are.
    """
    hair = _TIE * calibration.sigma
    below, through = (calibration.share_below(fitted, side * hair) for side in (-1, 1))
    measured = min(max(claimed, below), through)
    low, high = min(measured, claimed) / 2, (1 + max(measured, claimed)) / 2
    return float(np.interp(share, [0, low, measured, high, 1], [0, low, claimed, high, 1]))
