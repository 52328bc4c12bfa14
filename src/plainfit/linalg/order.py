"""Quantiles as R gives them by default (its type 7): on the line between two neighbouring values.

The median of 1, 2, 4, 8 has rank 1.5, counted from 0. It lies halfway from 2 to 4.
"""

from typing import NamedTuple

import numpy as np

from plainfit.linalg import Floats, Indices


class Quantiles(NamedTuple):
    values: Floats
    neighbours: Floats
    """A row of the values at or below them, and a row of those at or above."""


def ranks_of(count: int, shares: Floats) -> Indices:
    """Of the `neighbours`, among so many values."""
    places = _places(count, shares)
    return np.array([np.floor(places), np.ceil(places)], dtype=np.intp) - 1


def quantiles_from(count: int, shares: Floats, neighbours: Floats) -> Quantiles:
    (below, above), part = neighbours, _places(count, shares) % 1
    between = (1 - part) * below + part * above
    return Quantiles(np.where(below == above, below, between), neighbours)


def _places(count: int, shares: Floats) -> Floats:
    """Counted from 1, so that they are rounded as R's are."""
    return 1 + (count - 1) * shares
