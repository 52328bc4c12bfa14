"""The columns that a search has tried, with their cross products.

Each is multiplied by the rows only once, when it joins. Any model among them then costs no pass.
"""

from collections.abc import Iterable
from functools import reduce
from math import prod

import numpy as np

from plainfit.linalg import Floats, Indices
from plainfit.selection.structure import Key

# Each finer level of a curve is expected to be this much smaller.
_FALL = 0.6


class Pool:
    """The constant, the responses and then the blocks, all times the roots of the weights."""

    def __init__(self, responses: Floats, weights: Floats | None, most: int) -> None:
        self.rows, self.width = responses.shape[1], len(responses) + 1
        self.roots = np.ones(self.rows) if weights is None else np.sqrt(weights / weights.mean())
        self.columns, self.gram = np.empty((most, self.rows)), np.empty((most, most))
        self.places: dict[Key, Indices] = {}
        self.block = np.zeros(most, dtype=np.intp)
        """For each column, the first of its block."""
        self.size = np.ones(most)
        """How large its coefficient is expected to be, beside a line's."""
        self.reach = np.ones(most)
        """How far it could stray from zero in a new row."""
        self._is_weighted = weights is not None
        self.columns[0], self.columns[1 : self.width] = 1.0, responses
        self._multiply(0)

    def add(self, keys: Iterable[Key]) -> None:
        start = self.width
        for key in keys:
            own = slice(self.width, self.width + width_of(key))
            *others, last = (base.block(level) for base, level in key)
            if others:
                left, out = reduce(_crossed, others), self.columns[own]
                np.multiply(left[:, None], last, out=out.reshape(len(left), len(last), self.rows))
            else:
                self.columns[own] = last
            self.places[key], self.block[own] = np.arange(own.start, own.stop), own.start
            self.size[own] = _FALL ** sum(level for _, level in key)
            self.reach[own] = reduce(_crossed, (b.reach(at)[:, None] for b, at in key))[:, 0]
            self.width = own.stop
        if self.width > start:
            self._multiply(start)

    def replace(self, at: int, values: Floats) -> None:
        self.columns[at] = values
        self.gram[at, : self.width] = self.gram[: self.width, at] = (
            self.columns[: self.width] @ values
        )

    def mixed(self, columns: Indices, coefficients: Floats) -> Floats:
        mix = np.zeros(columns.max() + 1)
        mix[columns] = coefficients
        return mix @ self.columns[: len(mix)]

    def _multiply(self, start: int) -> None:
        new = slice(start, self.width)
        if self._is_weighted:
            self.columns[new] *= self.roots
        self.gram[new, :start] = self.columns[new] @ self.columns[:start].T
        self.gram[new, new] = self.columns[new] @ self.columns[new].T
        self.gram[:start, new] = self.gram[new, :start].T


def width_of(key: Key) -> int:
    return prod(base.width(level) for base, level in key)


def _crossed(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])
