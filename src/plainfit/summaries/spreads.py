"""Summaries of a run of values that merge with those of the next run."""

from dataclasses import dataclass
from math import inf, nan, sqrt
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.linalg import Floats, Indices
from plainfit.summaries import merged_fields

_MOST_EXACT = 200_000
_DROPPED_BITS = 40
# The bits of the least size but zero, and the count of it and of each rounded size after it.
_Tally: TypeAlias = tuple[int, Indices]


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
    fraction: float = 0.0
    """Or else a half or a quarter, if every value is a multiple of it, as bathrooms are."""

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
        grain = _grain(values, low, high)
        return cls(len(values), low, high, mean, float(np.dot(apart, apart)), grain == 1, grain % 1)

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
            min(self.grain, other.grain) % 1,
        )

    @property
    def grain(self) -> float:
        """What every value is a multiple of, or zero."""
        return 1.0 if self.whole else self.fraction

    def on_grain(self, value: float) -> float:
        """The nearest value that a row could have."""
        return round(value / self.grain) * self.grain if self.grain else value

    @property
    def sd(self) -> float:
        return sqrt(self.squares / (self.count - 1)) if self.count > 1 else nan

    @property
    def binary(self) -> bool:
        """The values are 0 and 1, and both occur."""
        return self.whole and (self.min, self.max) == (0, 1)


def _grain(values: Floats, low: float, high: float) -> float:
    for grain in (1.0, 0.5, 0.25):
        if not (low % grain or high % grain):
            counts = values if grain == 1 else values / grain
            if (counts == np.rint(counts)).all():
                return grain
    return 0.0


@dataclass(frozen=True)
class Misses:
    """Sums of `prediction - actual`, in the response's own units."""

    actual: Spread = Spread()
    total: float = 0.0
    absolute: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, misses: Floats, actual: Floats) -> "Misses":
        sums = misses.sum(), np.abs(misses).sum(), np.dot(misses, misses)
        return cls(Spread.of(actual), *map(float, sums))

    merge = merged_fields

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


@dataclass(frozen=True)
class Sizes:
    """The absolute values of misses, for their median, in bounded memory.

    Up to `_MOST_EXACT` are kept as they are. Of more, each is rounded to its first 13 bits, which
    moves it by at most 1 part in 8,000, and those are counted. So neither the order of the rows nor
    the size of the blocks can change the median.
    """

    count: int = 0
    runs: tuple[Floats, ...] = ()
    """The misses that are not yet counted."""
    tallies: tuple[_Tally, ...] = ()

    @classmethod
    def of(cls, misses: Floats) -> "Sizes":
        return cls(len(misses), (misses,))

    def merge(self, other: "Sizes") -> "Sizes":
        runs, parts = self.runs + other.runs, self.tallies + other.tallies
        if len(parts) > 1 or sum(map(len, runs)) > _MOST_EXACT:
            runs, parts = (), (_tallied(runs, parts),)
        return Sizes(self.count + other.count, runs, parts)

    @property
    def median(self) -> float:
        if self.count <= _MOST_EXACT:
            return float(np.median(np.abs(np.concatenate(self.runs)))) if self.count else nan
        first, counts = _tallied(self.runs, self.tallies)
        ranks = np.array([self.count - 1, self.count]) // 2 - (self.count - counts.sum())
        bits = (first + counts.cumsum().searchsorted(ranks, side="right")) << _DROPPED_BITS
        return float(np.where(ranks < 0, 0.0, bits.view(np.float64)).mean())


def _tallied(runs: tuple[Floats, ...], tallies: tuple[_Tally, ...]) -> _Tally:
    keys, ends = [], [end for first, counts in tallies for end in (first, first + len(counts) - 1)]
    for run in runs:
        # A positive double's bits, read as a whole number, sort as the double does.
        bits = np.abs(run).view(np.int64)
        bits += 1 << (_DROPPED_BITS - 1)
        bits >>= _DROPPED_BITS
        if len(bits := bits if bits.all() else bits[bits > 0]):
            keys.append(bits)
            ends += [bits.min(), bits.max()]
    first = int(min(ends, default=0))
    total = np.zeros(max(ends, default=0) + 1 - first, dtype=np.intp)
    for start, counts in tallies:
        total[start - first : start - first + len(counts)] += counts
    for bits in keys:
        np.add.at(total, np.subtract(bits, first, out=bits), 1)
    return first, total
