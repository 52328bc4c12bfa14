"""Means, and cross products about them, among the rows of each key.

Keys run along the last axis. Each is shifted by one of its own rows, so that it keeps its digits
however far it lies from the others.
"""

from dataclasses import dataclass

import numpy as np

from plainfit.linalg import Floats, Indices
from plainfit.linalg.extended import Extended
from plainfit.linalg.keyed_sums import shifted_sums
from plainfit.linalg.piece import Piece


@dataclass(frozen=True)
class KeyedProducts:
    """The first column is the constant. A key with no rows has zeros throughout."""

    weight: Floats
    means: Extended
    """In doubles, a mean of timestamps would lose the digits that a merge needs."""
    centred: Floats
    summed: Floats
    """Each column's squares as they were added up, which the rounding is proportional to."""
    longest: Floats
    """How many terms a sum adds one after another, at most."""

    def taken(self, keys: Indices, columns: Indices | None = None) -> "KeyedProducts":
        """-1 gives a key with no rows, or a column of zeros."""
        weight, vectors = self.weight, [self.means.high, self.means.low, self.summed]
        centred, longest = self.centred, self.longest
        if len(keys) != len(weight) or (keys != np.arange(len(keys))).any():
            every = (weight, longest, centred, *vectors)
            weight, longest, centred, *vectors = (_taken(a, keys, -1) for a in every)
        if columns is not None:
            centred, *vectors = (_taken(a, columns, 0) for a in (centred, *vectors))
            centred = _taken(centred, columns, 1)
        high, low, summed = vectors
        return KeyedProducts(weight, Extended(high, low), centred, summed, longest)

    def __add__(self, other: "KeyedProducts") -> "KeyedProducts":
        """Chan, Golub and LeVeque's update, for the same keys and columns."""
        weight, mine, theirs = self.weight + other.weight, self.means, other.means
        step = (theirs.high - mine.high) + (theirs.low - mine.low)
        lighter = np.minimum(self.weight, other.weight) / np.where(weight, weight, 1.0)
        between = step * (lighter * np.maximum(self.weight, other.weight))
        centred = between[:, None] * step
        centred += self.centred
        centred += other.centred
        # From the heavier side, so that a few wild rows leave no rounding in the mean.
        is_mine = self.weight >= other.weight
        high = np.where(is_mine, mine.high, theirs.high)
        low = np.where(is_mine, mine.low, theirs.low)
        means = Extended(high, low) + step * np.where(is_mine, lighter, -lighter)
        summed = self.summed + other.summed + between * step
        longest = np.maximum(self.longest, other.longest)
        return KeyedProducts(weight, means, centred, summed, longest)


def keyed_products(piece: Piece, keys: Indices, sizes: Indices) -> KeyedProducts:
    """`sizes` counts the rows of each key. The shifts of the piece's features are not used."""
    if not piece.rows:
        zeros = np.zeros((piece.width, len(sizes)))
        return KeyedProducts(zeros[0], Extended.of(zeros), zeros[:, None] * zeros, zeros, zeros[0])
    if not sizes.all():
        places = np.where(sizes, (sizes > 0).cumsum() - 1, -1)
        return keyed_products(piece, places[keys], sizes[sizes > 0]).taken(places)
    shifts, sums, longest = shifted_sums(piece, keys, sizes)
    weight, totals, summed = sums[0, 0].copy(), sums[0].copy(), sums.diagonal().T.copy()
    beyond = totals / weight
    sums -= totals[:, None] * beyond
    return KeyedProducts(weight, Extended.of(shifts) + beyond, sums, summed, longest)


def _taken(values: Floats, places: Indices, axis: int) -> Floats:
    result = values.take(places, axis)
    np.moveaxis(result, axis, 0)[places < 0] = 0.0
    return result
