"""One new row: its prediction, and where an actual value falls among rows like it."""

from dataclasses import dataclass
from functools import partial
from math import isfinite, nan
from typing import Any

from plainfit.analysis.predicting.prediction import Options, Predicted, Predictor, predictor
from plainfit.analysis.study import Study
from plainfit.errors import PlainfitError
from plainfit.passes.dataset import Dataset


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


def one_case(study: Study, new: Any, options: Options, actual: float | None = None) -> Case:
    options.check(study)
    if actual is not None and not isfinite(actual):
        raise PlainfitError(f"The actual value is {actual}. Give a finite number.")
    model = predictor(study)
    data = model.open(new)
    found = data.settled(partial(_only_row, model, options))
    numbers = (float(values[0]) for values in (found.prediction, found.low, found.high))
    prediction, low, high = numbers
    note = found.notes.series().item()
    if actual is None:
        return Case(prediction, low, high, note)
    if options.interval != "calibrated":
        found = data.settled(partial(_only_row, model, Options()))
    return Case(prediction, low, high, note, actual, _share_below(model, found, actual))


def _only_row(model: Predictor, options: Options, data: Dataset) -> Predicted:
    rows, only = 0, None
    for block in data.stream(lambda block: block):
        rows += block.rows
        if rows > 1:
            break
        only = block if block.rows else only
    if rows != 1 or only is None:
        raise PlainfitError(
            f"Expected one case, but {data.source.name} has {'several' if rows else 'no'} rows.\n"
            "Give the case as NAME=VALUE, or as a file with one row."
        )
    return model.predicted(options, only)


def _share_below(model: Predictor, found: Predicted, actual: float) -> float:
    fitted, reach = float(found.fitted[0]), float(found.reach[0])
    calibration = model.profile.calibration
    if not (isfinite(fitted) and isfinite(reach) and calibration.sigma > 0):
        return nan
    share = calibration.share_below(fitted, (model.response.apply(actual) - fitted) / reach)
    return 1 - share if model.response.falls else share
