"""Residuals against fitted values, gathered in bounded memory.

Up to `MOST_POINTS` rows are all kept. Of more, one is drawn from each of that many equal stretches.
Rows are drawn by their position, so neither the size of the blocks nor ties can change the sample,
and they keep their exact values, however wild a few others are.
"""

import numpy as np

from plainfit.fitting.scan import Scanner
from plainfit.linalg import Floats, Indices

MOST_POINTS = 200_000
_SEED = 1886


class Sampler:
    """Takes the points of one part of the data, a block at a time and in order."""

    def __init__(self, rows: int, start: int) -> None:
        self._passed = start
        self._wanted: Indices | None = None
        if rows > MOST_POINTS:
            places = np.arange(MOST_POINTS) + np.random.default_rng(_SEED).random(MOST_POINTS)
            self._wanted = (places * (rows / MOST_POINTS)).astype(np.intp)

    def drawn(self, points: Floats) -> Floats:
        if self._wanted is None:
            return points
        start, self._passed = self._passed, self._passed + points.shape[1]
        first, last = self._wanted.searchsorted([start, self._passed])
        return points.take(self._wanted[first:last] - start, axis=1)


def part_starts(scanner: Scanner) -> dict[int, int]:
    """The rows before each part of a Dask table, where a sample needs them. They cost a pass."""
    if scanner.sums.rows <= MOST_POINTS or not scanner.data.source.on_dask:
        return {}
    return dict(enumerate(scanner.part_starts()[1:, 1].tolist(), 1))
