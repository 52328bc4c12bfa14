"""Residuals against fitted values, gathered in bounded memory.

Up to `MOST_POINTS` rows are kept as they are. More are counted on a fixed grid, which is finest
near the middle, and the grid then gives back that many points. Counts add, so neither the blocks
nor the order of the rows changes the result, and a value that many rows share keeps its weight.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.core import Floats, Indices

MOST_POINTS = 200_000
_CELLS = 1_024
# The grid is even within a hundredth of a scale of the centre, and ends 110 scales away.
_EVEN_PART, _REACH = 0.01, 10.0
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Axis:
    centre: float
    scale: float

    def cells(self, values: Floats) -> Indices:
        stretched = np.arcsinh((values - self.centre) / (self.scale * _EVEN_PART))
        places = np.clip((stretched / _REACH + 1) * (_CELLS / 2), 0, _CELLS - 1)
        return places.astype(np.intp)

    def values(self, places: Floats) -> Floats:
        return self.centre + self.scale * _EVEN_PART * np.sinh((places * 2 / _CELLS - 1) * _REACH)


@dataclass(frozen=True)
class Scatter:
    axes: tuple[Axis, Axis]
    pending: tuple[Floats, ...]
    """Runs of points that are not on the grid: fitted values above residuals."""
    counts: NDArray[Any] | None = None

    def merge(self, other: "Scatter") -> "Scatter":
        counts = self.counts
        if other.counts is not None:
            counts = other.counts if counts is None else counts + other.counts
        merged = Scatter(self.axes, self.pending + other.pending, counts)
        return Scatter(self.axes, (), merged._counted()) if merged._is_long() else merged

    def points(self) -> Floats:
        if self.counts is None and not self._is_long():
            return np.concatenate(self.pending, axis=1)
        ends = self._counted().cumsum()
        numbers = np.arange(MOST_POINTS)
        # Evenly through the rows, and evenly within each cell, with no two patterns in step.
        wanted = (numbers + numbers * _GOLDEN % 1) * (ends[-1] / MOST_POINTS)
        across, up = np.divmod(np.searchsorted(ends, wanted, side="right"), _CELLS)
        within = numbers * 2**0.5 % 1
        return np.array([self.axes[0].values(across + 0.5), self.axes[1].values(up + within)])

    def _is_long(self) -> bool:
        return sum(run.shape[1] for run in self.pending) > MOST_POINTS

    def _counted(self) -> NDArray[Any]:
        cells = [self.axes[0].cells(x) * _CELLS + self.axes[1].cells(y) for x, y in self.pending]
        counts = np.bincount(np.concatenate([np.empty(0, np.intp), *cells]), minlength=_CELLS**2)
        if self.counts is not None:
            counts += self.counts
        return counts
