"""The exact weighted median of a value for each row, in memory that does not grow with the rows.

A double's bits, read as a whole number, sort as the double does. Each pass counts the values into
bins by those bits, and the next looks only within the bin that holds the middle. So there are at
most five passes, however the values are spread.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from operator import add

import numpy as np
from numpy.typing import NDArray

from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.linalg import Floats

_BITS = 14
_SIGN = np.uint64(1 << 63)
# Weights that fall this close to half of their sum are taken to split it evenly.
_EVEN = 1e-13


@dataclass(frozen=True)
class Middle:
    lower: float
    upper: float
    """The same as `lower`, unless the middle falls between two values."""
    absolute_about_mean: float
    absolute_about_median: float

    @property
    def median(self) -> float:
        return (self.lower + self.upper) / 2


@dataclass(frozen=True)
class _Bins:
    weights: Floats
    least: Floats
    most: Floats

    def merge(self, other: "_Bins") -> "_Bins":
        least, most = np.minimum(self.least, other.least), np.maximum(self.most, other.most)
        return _Bins(self.weights + other.weights, least, most)


def middle(scanner: Scanner, values_of: Callable[[FittedRows], Floats], mean: float) -> Middle:
    half = scanner.sums.weight / 2
    low, high, below, following = -inf, inf, 0.0, inf
    while low < high:
        bins = scanner.run(partial(_binned, values_of, low, high), _Bins.merge)
        reached = below + np.cumsum(bins.weights)
        at = int(np.argmax(reached >= min(half * (1 - _EVEN), reached[-1])))
        following = float(bins.least[at + 1 :].min(initial=following))
        low, high = float(bins.least[at]), float(bins.most[at])
        below, through = float(reached[at] - bins.weights[at]), float(reached[at])
    upper = following if through <= half * (1 + _EVEN) else low
    sums: Floats = scanner.run(partial(_distances, values_of, np.array([mean, low])), add)
    return Middle(low, upper, *sums.tolist())


def _keys(values: Floats) -> NDArray[np.uint64]:
    bits = values.view(np.uint64)
    return np.where(values < 0, ~bits, bits | _SIGN)


def _binned(
    values_of: Callable[[FittedRows], Floats], low: float, high: float, rows: FittedRows
) -> _Bins:
    # Adding zero turns -0.0, whose bits would sort apart, into 0.0.
    values = values_of(rows) + 0.0
    within = (low <= values) & (values <= high)
    values, weights = values[within], None if rows.weights is None else rows.weights[within]
    start, end = _keys(np.array([low, high]))
    shift = np.uint64(max(int(end - start).bit_length() - _BITS, 0))
    places = ((_keys(values) - start) >> shift).astype(np.intp)
    least, most = np.full(1 << _BITS, inf), np.full(1 << _BITS, -inf)
    np.minimum.at(least, places, values)
    np.maximum.at(most, places, values)
    return _Bins(np.bincount(places, weights, 1 << _BITS).astype(np.float64), least, most)


def _distances(
    values_of: Callable[[FittedRows], Floats], centres: Floats, rows: FittedRows
) -> Floats:
    distances = np.abs(values_of(rows) - centres[:, None])
    total: Floats = distances.sum(axis=1) if rows.weights is None else distances @ rows.weights
    return total
