"""Summaries of a run of values that merge with those of the next run."""

from dataclasses import dataclass
from math import inf, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.core import Floats


@dataclass(frozen=True)
class Spread:
    """Of the finite values. Rows count equally, whatever their weights."""

    count: int = 0
    min: float = inf
    max: float = -inf
    mean: float = nan
    squares: float = 0.0
    """About the mean."""
    whole: bool = True
    """Every value is a whole number."""

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Spread":
        values = np.asarray(values, dtype=np.float64)
        if not len(values):
            return cls()
        low, high = float(values.min()), float(values.max())
        if not (low > -inf and high < inf):
            return cls.of(values[np.isfinite(values)])
        mean = low if low == high else float(values.mean())
        apart = values - mean
        whole = low.is_integer() and high.is_integer() and bool((values == np.rint(values)).all())
        return cls(len(values), low, high, mean, float(np.dot(apart, apart)), whole)

    def merge(self, other: "Spread") -> "Spread":
        if not (self.count and other.count):
            return self if self.count else other
        count, gap = self.count + other.count, other.mean - self.mean
        return Spread(
            count,
            min(self.min, other.min),
            max(self.max, other.max),
            self.mean + gap * (other.count / count),
            self.squares + other.squares + gap * gap * (self.count * other.count / count),
            self.whole and other.whole,
        )

    @property
    def sd(self) -> float:
        return sqrt(self.squares / (self.count - 1)) if self.count > 1 else nan

    @property
    def binary(self) -> bool:
        """The values are 0 and 1, and both occur."""
        return self.whole and (self.min, self.max) == (0, 1)


@dataclass(frozen=True)
class Misses:
    """Sums of `prediction - actual`, in the response's own units."""

    actual: Spread = Spread()
    total: float = 0.0
    absolute: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, predicted: Floats, actual: Floats) -> "Misses":
        misses = predicted - actual
        sums = misses.sum(), np.abs(misses).sum(), np.dot(misses, misses)
        return cls(Spread.of(actual), *map(float, sums))

    def merge(self, other: "Misses") -> "Misses":
        return Misses(
            self.actual.merge(other.actual),
            self.total + other.total,
            self.absolute + other.absolute,
            self.squares + other.squares,
        )

    @property
    def n(self) -> int:
        return self.actual.count

    @property
    def rmse(self) -> float:
        return sqrt(self.squares / self.n) if self.n else nan

    @property
    def mae(self) -> float:
        return self.absolute / self.n if self.n else nan

    @property
    def bias(self) -> float:
        return self.total / self.n if self.n else nan

    @property
    def r2(self) -> float:
        return 1 - self.squares / self.actual.squares if self.actual.squares else nan
