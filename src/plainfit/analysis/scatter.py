"""Residuals against fitted values, gathered in bounded memory.

Up to `MOST_POINTS` rows are kept as they are. More are counted on a fixed grid, which is finest
near the middle, and the grid then gives back that many points. Counts add, so neither the blocks
nor the order of the rows changes the result, and a value that many rows share keeps its weight.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.core import Floats

MOST_POINTS = 200_000
_CELLS = 1_024
# The grid is even within a fiftieth of a scale of the centre, and ends 160 scales away.
_EVEN_PART, _REACH = 0.02, 9.0
# Counting costs as much as the grid is large, so it waits for this many rows.
_MOST_WAITING = _CELLS**2


@dataclass(frozen=True)
class Axis:
    centre: float
    scale: float

    def cells(self, values: Floats) -> NDArray[np.int32]:
        # Single precision is ample, and its logarithm is several times as fast.
        apart = ((values - self.centre) * (1 / (self.scale * _EVEN_PART))).astype(np.float32)
        places = np.copysign(np.log(np.abs(apart) + 1), apart)
        places *= _CELLS / 2 / _REACH
        places += _CELLS / 2
        cells: NDArray[np.int32] = places.clip(0, _CELLS - 1).astype(np.int32)
        return cells

    def values(self, cells: NDArray[Any], within: Floats | float) -> Floats:
        """`within` runs from 0 to 1 across a cell."""
        stretched = np.linspace(-_REACH, _REACH, _CELLS + 1)
        edges = np.copysign(np.expm1(np.abs(stretched)), stretched) * (self.scale * _EVEN_PART)
        found: Floats = self.centre + edges.take(cells) + within * np.diff(edges).take(cells)
        return found


Grid = tuple[Axis, Axis]


def needs_grid(rows: int) -> bool:
    return rows > MOST_POINTS


@dataclass(frozen=True)
class Scatter:
    grid: Grid | None
    runs: tuple[NDArray[Any], ...]
    """Fitted values above residuals or, on a grid, the cells of rows that are not yet counted."""
    counts: NDArray[Any] | None = None

    @classmethod
    def of(cls, grid: Grid | None, fitted: Floats, residuals: Floats) -> "Scatter":
        if grid is None:
            return cls(None, (np.array([fitted, residuals]),))
        return cls(grid, (grid[0].cells(fitted) * _CELLS + grid[1].cells(residuals),))

    def merge(self, other: "Scatter") -> "Scatter":
        counts = self.counts
        if other.counts is not None:
            counts = other.counts if counts is None else counts + other.counts
        merged = Scatter(self.grid, self.runs + other.runs, counts)
        if self.grid is None or sum(map(len, merged.runs)) <= _MOST_WAITING:
            return merged
        return Scatter(self.grid, (), merged._counted())

    def points(self) -> tuple[Floats, Floats]:
        if self.grid is None:
            fitted, residuals = np.concatenate(self.runs, axis=1)
            return fitted, residuals
        counts = self._counted()
        used = np.flatnonzero(counts > 0)
        ends = counts[used].cumsum()
        # Evenly through the rows, and evenly within each cell, with no two patterns in step.
        reached = ends * (MOST_POINTS / ends[-1])
        whole = np.floor(reached)
        taken = (whole + (reached - whole > _fractions(whole, (5**0.5 - 1) / 2))).astype(np.intp)
        cells = used.repeat(np.diff(taken, prepend=0))
        within = _fractions(np.arange(len(cells)), 2**0.5)
        across = cells // _CELLS
        up = cells - across * _CELLS
        return self.grid[0].values(across, 0.5), self.grid[1].values(up, within)

    def _counted(self) -> NDArray[Any]:
        counts = np.bincount(np.concatenate([np.empty(0, np.intp), *self.runs]), None, _CELLS**2)
        if self.counts is not None:
            counts += self.counts
        return counts


def _fractions(numbers: NDArray[Any], step: float) -> Floats:
    multiples = numbers * step
    found: Floats = multiples - np.floor(multiples)
    return found
