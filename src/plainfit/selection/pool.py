"""The columns that a search has tried, with their cross products by fold.

Each is multiplied by the rows only once, when it joins. Any model among them then costs no pass.
"""

from collections.abc import Hashable, Mapping
from itertools import pairwise

import numpy as np

from plainfit.linalg import Floats, Indices


class Pool:
    """Its first columns are the constant and the responses. The rows are in order of fold."""

    def __init__(self, responses: Floats, weights: Floats | None, folds: Indices, most: int) -> None:
        edges = np.flatnonzero(np.diff(folds, prepend=-1, append=-1))
        self.folds = [slice(*pair) for pair in pairwise(edges.tolist())]
        self.roots = None if weights is None else np.sqrt(weights / weights.mean())
        self.rows, self.most, self.width = len(folds), most, 0
        self.columns = np.empty((most, self.rows))
        self.by_fold, self.gram = np.empty((len(self.folds), most, most)), np.empty((most, most))
        self.least = np.zeros(most)
        self.places: dict[Hashable, Indices] = {}
        self.add({(): np.vstack([np.ones(self.rows), responses])})

    def add(self, blocks: Mapping[Hashable, Floats]) -> None:
        start = self.width
        for key, block in blocks.items():
            self.places[key] = np.arange(self.width, self.width + len(block))
            self.columns[self.width : self.width + len(block)] = block
            self.width += len(block)
        new, every = slice(start, self.width), slice(self.width)
        if self.roots is not None:
            self.columns[new] *= self.roots
        for gram, rows in zip(self.by_fold, self.folds, strict=True):
            gram[new, :start] = self.columns[new, rows] @ self.columns[:start, rows].T
            gram[new, new] = self.columns[new, rows] @ self.columns[new, rows].T
            gram[:start, new] = gram[new, :start].T
        self.gram[new, every] = self.by_fold[:, new, every].sum(axis=0)
        self.gram[:start, new] = self.gram[new, :start].T

    def unweighted(self, columns: Indices, coefficients: Floats, rows: slice) -> Floats:
        """A mix of some columns, in these rows."""
        mix: Floats = coefficients @ self.columns[columns, rows]
        return mix if self.roots is None else mix / self.roots[rows]
