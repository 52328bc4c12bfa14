"""The middle of the sandwich when each row is its own cluster: HC0 to HC3."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plainfit.data import base
from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import RowAlgebra, Split, is_full
from plainfit.fitting.scan import Rows, Scanner
from plainfit.linalg import Floats, Indices, kernel
from plainfit.linalg.cross_products import Moments, Placement
from plainfit.linalg.solve import row_lengths


@dataclass(frozen=True)
class RowScores:
    middle: Floats
    leverage: float
    """The largest of a row that has a score."""
    pinned: Indices
    """The rows with leverage 1, counting input rows from 0."""
    directions: Floats
    """Those rows, whitened: the directions that they alone decide."""


@dataclass(frozen=True)
class _Sums:
    rows_read: int
    scores: Moments
    leverage: float
    pinned: Indices
    directions: Floats

    def merge(self, later: "_Sums") -> "_Sums":
        return _Sums(
            self.rows_read + later.rows_read,
            self.scores.merge(later.scores),
            max(self.leverage, later.leverage),
            np.concatenate([self.pinned, self.rows_read + later.pinned]),
            np.concatenate([self.directions, later.directions]),
        )


def row_scores(fit: Fit, scanner: Scanner, kind: str) -> RowScores:
    split = Split.of(fit)
    most_rows = None if split is None else base.block_rows(fit.design.plan.width)
    function = partial(_sums, RowAlgebra.from_split(fit, split), fit.solution.whitener, kind)
    sums = scanner.run(function, _Sums.merge, most_rows)
    middle = _whitened(fit, split, sums.scores)
    if kind == "HC1":
        middle *= fit.sums.rows / fit.df_residual
    return RowScores(middle, sums.leverage, sums.pinned, sums.directions)


def score_scales(kind: str, rows: Rows, residuals: Floats, leverage: Floats) -> Floats:
    """What multiplies each row's columns in the sandwich. HC2 and HC3 skip rows of leverage 1."""
    if kind in ("HC2", "HC3"):
        room = np.where(is_full(leverage), np.inf, 1.0 - leverage)
        residuals = residuals / (np.sqrt(room) if kind == "HC2" else room)
    return residuals if rows.weights is None else residuals * rows.weights


def _sums(algebra: RowAlgebra, whitener: Floats, kind: str, rows: Rows) -> _Sums:
    whitened = rows.matrix.times(algebra.whitener)
    leverage = algebra.leverage(rows, whitened)
    scale = score_scales(kind, rows, algebra.residuals(rows), leverage)
    pinned, directions = np.flatnonzero(is_full(leverage)), whitener[:0]
    if len(pinned):
        directions = rows.matrix.taken(pinned).times(whitener).T
        directions /= row_lengths(directions)[:, None]
        if kind in ("HC2", "HC3"):
            leverage[pinned] = 0.0
        pinned = rows.index[pinned]
    scores = _products(rows, whitened, scale, algebra.coded_inverse is not None)
    return _Sums(rows.block.rows, scores, float(leverage.max(initial=0.0)), pinned, directions)


def _products(rows: Rows, whitened: Floats, scale: Floats, split: bool) -> Moments:
    """The cross products of the rows, each times its `scale`. This may overwrite `whitened`."""
    if not split:
        whitened *= scale
        return Moments((), {((), ()): np.dot(whitened, whitened.T)})
    groups = {**rows.piece.groups, (): [(column, 0.0) for column in whitened]}
    levels = rows.design.levels
    return kernel.moments(
        replace(rows.piece, groups=groups, codes=rows.levels, labels=levels, weights=scale * scale)
    )


def _whitened(fit: Fit, split: Split | None, products: Moments) -> Floats:
    if split is None:
        table: Floats = products.tables[(), ()]
        return table
    layout, dense = fit.design.layout, np.arange(split.axes.shape[1])
    after = Placement(layout.width + dense, 1 + dense, np.empty((0, len(dense)), dtype=np.intp))
    return split.whitened(
        products.gram({**layout.placements, (): after}, layout.width + len(dense))
    )
