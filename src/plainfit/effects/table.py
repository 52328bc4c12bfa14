"""The one table that `effects`, `means` and `estimate` give."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plainfit.design.response import Response
from plainfit.inference.coefficients import with_tests
from plainfit.inference.combination import Combination
from plainfit.linalg import Floats
from plainfit.tables import Table, beside, frame

Figures = dict[str, Floats]


def figures_of(found: Combination, level: float) -> Figures:
    return with_tests(*found, level)


def with_percentages(figures: Figures, response: Response) -> Figures:
    """For changes in a logged response."""
    if not response.is_logged:
        return figures
    with np.errstate(over="ignore"):
        value, *ends = (100 * response.relative(figures[n]) for n in ("estimate", "low", "high"))
    low, high = np.sort(ends, axis=0)
    return figures | {"percent": value, "percent_low": low, "percent_high": high}


def with_own_units(figures: Figures, response: Response) -> Figures:
    """For fitted values of a transformed response."""
    if response.curve is None:
        return figures
    with np.errstate(all="ignore"):
        value, *ends = (response.undo(figures[name]) for name in ("estimate", "low", "high"))
    low, high = np.sort(ends, axis=0)
    return figures | {"prediction": value, "prediction_low": low, "prediction_high": high}


def table(
    keys: Sequence[pl.Series], labels: Sequence[tuple[str, str | None]], figures: Figures
) -> pl.DataFrame:
    """`labels` are each row's term and contrast."""
    schema = {"term": pl.String, "contrast": pl.String}
    rows = Table(labels, schema, orient="row").hstack(frame(figures))
    return beside(pl.DataFrame(keys), rows) if keys else rows
