"""Pearson's r for each pair of columns, on the rows that have both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Block
from plainfit.data.base import Request, Source
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.design.plan import MOST_COLUMNS
from plainfit.errors import PlainfitError
from plainfit.linalg import Floats
from plainfit.tables import frame

# A spread that is a smaller share of the squares it was found from is rounding.
_CONSTANT = 1e-13
_CACHED_CELLS = 300_000


@dataclass(frozen=True)
class Pairs:
    """Entry (i, j) is about column i, in the rows where columns i and j are both finite.

    With no gaps, all but the `products` are the same along a row, and have one column.
    """

    origins: Floats
    """A typical value of each column, which its means are measured from."""
    count: Floats
    means: Floats
    squares: Floats
    """About the means, as are the products."""
    products: Floats

    @classmethod
    def of(cls, columns: Sequence[NDArray[Any]]) -> "Pairs":
        origins = np.array([_typical(column) for column in columns])
        values = np.empty((len(columns), len(columns[0])))
        for row, column, origin in zip(values, columns, origins, strict=True):
            np.subtract(column, origin, out=row, dtype=np.float64)
        with np.errstate(all="ignore"):
            sums = values.sum(axis=1, keepdims=True)
            if np.isfinite(sums).all():
                products = np.dot(values, values.T)
                count = np.full((len(values), 1), float(values.shape[1]))
                squares = products.diagonal()[:, None]
            else:
                finite = np.isfinite(values)
                values, present = np.where(finite, values, 0.0), finite.T.astype(np.float64)
                products, count = np.dot(values, values.T), np.dot(present.T, present)
                sums, squares = np.dot(values, present), np.dot(values * values, present)
            means = sums / np.maximum(count, 1.0)
            spread = squares - sums * means
            spread[spread < _CONSTANT * squares] = 0.0
            products -= sums * means.T
            return cls(origins, count, means, spread, products)

    def merge(self, later: "Pairs") -> "Pairs":
        origins = np.where(self.count.any(axis=1), self.origins, later.origins)
        count = self.count + later.count
        share = later.count / np.maximum(count, 1.0)
        with np.errstate(all="ignore"):
            step = (later.origins - origins)[:, None] + later.means - self.means
            weighted = step * self.count * share
            squares = self.squares + later.squares + weighted * step
            products = weighted * step.T
            products += self.products
            products += later.products
            means = self.means + step * share
            squares[squares < _CONSTANT**2 * count * means * means] = 0.0
        return Pairs(origins, count, means, squares, products)

    def in_full(self) -> "Pairs":
        """With an entry for every pair, at no cost in memory."""
        return Pairs(
            self.origins, *np.broadcast_arrays(self.count, self.means, self.squares, self.products)
        )

    def correlations(self) -> Floats:
        """NaN where either column never varies."""
        varies = np.isfinite(self.squares) & (self.squares > 0)
        lengths = np.sqrt(np.where(varies, self.squares, np.nan))
        result: Floats = self.products / (lengths * lengths.T)
        result = np.clip((result + result.T) / 2, -1.0, 1.0)
        np.fill_diagonal(result, np.rint(result.diagonal()))
        return result


def finite(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    is_finite = array.dtype.kind != "f" or (usable := np.isfinite(array)).all()
    return array if is_finite else array[usable]


def _typical(column: NDArray[Any]) -> float:
    for values in (column[:: len(column) // 32 + 1], column):
        if len(known := finite(values)):
            return float(np.sort(known)[len(known) // 2])
    return 0.0


def correlation(source: Source) -> pl.DataFrame:
    """The first column, `column`, names the rows."""
    data = Dataset.open(source, Request((), everything=True, data_only=True))
    return data.with_restarts(_correlation)


def _correlation(data: Dataset) -> pl.DataFrame:
    names = [n for n, type_ in data.table.types.items() if type_.kind in ("number", "boolean")]
    if not names:
        raise PlainfitError(
            f"There is no numeric column in {data.source.name} to correlate.\n"
            "plainfit.describe shows how each column was read."
        )
    if len(names) > MOST_COLUMNS:
        raise PlainfitError(
            f"There are {len(names):,} numeric columns in {data.source.name}, and the limit is "
            f"{MOST_COLUMNS:,}.\nSelect fewer columns."
        )
    most_rows = max(8_192, _CACHED_CELLS // len(names))
    pairs = data.run(Pass(partial(_pairs, names), Pairs.merge, most_rows))
    heading = "column"
    while heading in names:
        heading += "_"
    return frame({heading: names, **dict(zip(names, pairs.correlations(), strict=True))})


def _pairs(names: Sequence[str], block: Block) -> Pairs:
    return Pairs.of([np.asarray(block.columns[name]) for name in names])
