"""The middle of the sandwich when each row is its own cluster: HC0 to HC3."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plainfit.analysis.leverage import RowAlgebra, Split, is_full
from plainfit.core import Floats, kernel
from plainfit.core.moments import Moments, Placement
from plainfit.fitting.record import Fit
from plainfit.fitting.scan import Rows, Scanner
from plainfit.sources import base

_ROWS_NAMED = 8


@dataclass(frozen=True)
class Pinned:
    """The rows with leverage 1."""

    count: int
    first: tuple[int, ...]
    """The first few, counting input rows from 0."""
    projection: Floats
    """Onto the whitened directions that these rows alone decide."""


@dataclass(frozen=True)
class _Sums:
    rows_read: int
    scores: Moments
    leverage: float
    pinned: Moments | None = None
    count: int = 0
    first: tuple[int, ...] = ()

    def merge(self, later: "_Sums") -> "_Sums":
        pinned = self.pinned or later.pinned
        if self.pinned and later.pinned:
            pinned = self.pinned.merge(later.pinned)
        first = (*self.first, *(self.rows_read + row for row in later.first))
        return _Sums(
            self.rows_read + later.rows_read,
            self.scores.merge(later.scores),
            max(self.leverage, later.leverage),
            pinned,
            self.count + later.count,
            first[:_ROWS_NAMED],
        )


def row_middle(fit: Fit, scanner: Scanner, kind: str) -> tuple[Floats, float, Pinned | None]:
    """Also the largest leverage of a row that has a score."""
    split = Split.of(fit)
    most_rows = None if split is None else base.block_rows(fit.design.plan.width)
    sums = scanner.run(
        partial(_sums, RowAlgebra.from_split(fit, split), kind), _Sums.merge, most_rows
    )
    middle = _whitened(fit, split, sums.scores)
    if kind == "HC1":
        middle *= fit.sums.rows / fit.df_residual
    if sums.pinned is None:
        return middle, sums.leverage, None
    pinned = Pinned(sums.count, sums.first, _whitened(fit, split, sums.pinned))
    return middle, sums.leverage, pinned


def score_scales(kind: str, rows: Rows, residuals: Floats, leverage: Floats) -> Floats:
    """What multiplies each row's columns in the sandwich. HC2 and HC3 skip rows of leverage 1."""
    if kind in ("HC2", "HC3"):
        room = np.where(is_full(leverage), np.inf, 1.0 - leverage)
        residuals = residuals / (np.sqrt(room) if kind == "HC2" else room)
    return residuals if rows.weights is None else residuals * rows.weights


def _sums(algebra: RowAlgebra, kind: str, rows: Rows) -> _Sums:
    whitened = rows.matrix.times(algebra.whitener)
    leverage = algebra.leverage(rows, whitened)
    scale = score_scales(kind, rows, algebra.residuals(rows), leverage)
    pinned = np.flatnonzero(is_full(leverage))
    split = algebra.coded_inverse is not None
    alone = None
    if len(pinned):
        marks = np.zeros(rows.count)
        marks[pinned] = 1.0 if rows.weights is None else np.sqrt(rows.weights[pinned])
        alone = _products(rows, whitened.copy(), marks, split)
    first = tuple(rows.index[pinned[:_ROWS_NAMED]].tolist()) if len(pinned) else ()
    scores = _products(rows, whitened, scale, split)
    if kind in ("HC2", "HC3"):
        leverage[pinned] = 0.0
    return _Sums(
        rows.block.rows, scores, float(leverage.max(initial=0.0)), alone, len(pinned), first
    )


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
