"""Samples that are drawn by position, so that they need no state.

The table is cut into equal stretches, and a hash of each stretch's number picks one row of it. So
neither the size of the blocks, nor ties, nor a period in the data can change or mislead the sample.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block
from plainfit.linalg import Floats, Indices

# SplitMix64's constants (Steele, Lea and Flood, 2014).
_STEP, _MIXERS = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


@dataclass(frozen=True)
class Sampler:
    rows: int
    size: int
    """So many of the `rows` are drawn: exactly, if no row between them is left out."""

    @property
    def is_whole(self) -> bool:
        return self.rows <= self.size

    def drawn(self, block: Block, index: Indices | None) -> Indices:
        """Among the rows at `index` in a block that knows its start, or among all of its rows."""
        assert block.start is not None
        if self.is_whole:
            return np.arange(block.rows if index is None else len(index))
        start, end = block.start, block.start + block.rows
        stretches = np.arange(start * self.size // self.rows, end * self.size // self.rows + 2)
        edges = stretches * self.rows // self.size
        picks = edges[:-1] + (hashed(stretches[:-1]) * np.diff(edges)).astype(np.intp)
        picks = picks[(start <= picks) & (picks < end)] - start
        if index is None:
            return picks
        at = index.searchsorted(picks)
        return at[index.searchsorted(picks, "right") > at]


@dataclass(frozen=True)
class Sample:
    """One value from every `step` of a stream whose length is not known, in no order."""

    values: Floats
    weights: Floats | None
    """Of all the values that each stands for."""
    step: int
    most: int

    @classmethod
    def of(cls, values: NDArray[Any], most: int, weights: Floats | None = None) -> "Sample":
        step = 1 << (max(len(values) - 1, 0) // most).bit_length()
        values, weights = _thinned(values, weights, step)
        return cls(values.astype(np.float64), weights, step, most)

    def merge(self, later: "Sample") -> "Sample":
        step = max(self.step, later.step)
        a, b = (_thinned(each.values, each.weights, step // each.step) for each in (self, later))
        weights = None if a[1] is None or b[1] is None else np.append(a[1], b[1])
        further = 1 if len(a[0]) + len(b[0]) <= self.most else 2
        return Sample(*_thinned(np.append(a[0], b[0]), weights, further), step * further, self.most)

    def in_order(self) -> "Sample":
        if self.weights is None:
            return replace(self, values=np.sort(self.values))
        order = self.values.argsort()
        return replace(self, values=self.values[order], weights=self.weights[order])

    def place(self, share: float) -> int:
        """Of the value at which the running weight passes this share of the whole."""
        if self.weights is None:
            return int(share * len(self.values))
        # In double precision, a long running sum would drift enough to hide an even split.
        reached = self.weights.cumsum(dtype=np.longdouble)
        return int(reached[:-1].searchsorted(share * reached[-1], "right"))


def _thinned(values: Floats, weights: Floats | None, step: int) -> tuple[Floats, Floats | None]:
    if step == 1 or not len(values):
        return values, weights
    if weights is None:
        return values.take(_places(len(values), step)), None
    # In proportion to weight, so that one heavy row is not missed.
    starts = np.arange(0, len(values), step)
    totals = np.add.reduceat(weights, starts)
    marks = totals.cumsum() - hashed(starts + len(values)) * totals
    return values.take(weights.cumsum()[:-1].searchsorted(marks)), totals


# The columns of a block mostly have one length.
@lru_cache(maxsize=4)
def _places(count: int, step: int) -> Indices:
    starts = np.arange(0, count, step)
    places = starts + (hashed(starts + count) * step).astype(np.intp)
    return places[places < count]


def hashed(numbers: Indices) -> Floats:
    """Between 0 and 1."""
    bits = (numbers + 1).astype(np.uint64) * np.uint64(_STEP)
    for shift, mixer in _MIXERS:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(mixer)
    return (bits >> np.uint64(11)) * 2.0**-53
