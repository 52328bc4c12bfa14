"""The one table that `effects`, `means` and `estimate` give."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from plainfit.design.response import Response
from plainfit.linalg import Floats
from plainfit.tables import Table, beside, frame

Figures = dict[str, Floats]


def with_percentages(figures: Figures, response: Response) -> Figures:
    """For changes in a logged response."""
    if not response.is_logged:
        return figures
    return _with_converted(figures, "percent", lambda change: 100 * response.relative(change))


def with_own_units(figures: Figures, response: Response) -> Figures:
    """For fitted values of a transformed response."""
    if response.curve is None:
        return figures
    return _with_converted(figures, "prediction", response.undo)


def _with_converted(figures: Figures, name: str, convert: Callable[[Floats], Floats]) -> Figures:
    with np.errstate(all="ignore"):
        value, *ends = (convert(figures[each]) for each in ("estimate", "low", "high"))
    low, high = np.sort(ends, axis=0)
    return figures | {name: value, f"{name}_low": low, f"{name}_high": high}


def table(
    keys: Sequence[pl.Series], labels: Sequence[tuple[str, str | None]], figures: Figures
) -> pl.DataFrame:
    """`labels` are each row's term and contrast."""
    schema = {"term": pl.String, "contrast": pl.String}
    rows = Table(labels, schema, orient="row").hstack(frame(figures))
    return beside(pl.DataFrame(keys), rows) if keys else rows
