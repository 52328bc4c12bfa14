"""The middle of the sandwich when each row is its own cluster: HC0 to HC3."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from plainfit.covariance.sandwich import PURPOSE
from plainfit.data import base
from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats, Indices, kernel
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.matrix import Matrix
from plainfit.linalg.solve import row_lengths


@dataclass(frozen=True)
class RowScores:
    products: CrossProducts
    leverage: float
    """The largest of a row that has a score."""
    pinned: Indices
    """The rows with leverage 1, counting input rows from 0."""
    directions: Floats
    """Those rows, whitened: the directions that they alone decide."""

    def merge(self, later: "RowScores") -> "RowScores":
        return RowScores(
            self.products + later.products,
            max(self.leverage, later.leverage),
            np.concatenate([self.pinned, later.pinned]),
            np.concatenate([self.directions, later.directions]),
        )


def row_scores(fit: Fit, kind: str) -> tuple[Floats, RowScores]:
    """The middle comes first."""
    whitener = fit.solution.whitener
    split = fit.split(whitener)
    most_rows = None if split is None else base.block_rows(fit.design.plan.width)
    scanner = fit.scanner(PURPOSE, Hat.of(whitener, split)).in_order()
    scores = scanner.run(partial(_scores, whitener, kind), RowScores.merge, most_rows)
    middle = scores.products.gram() if split is None else split.whitened(scores.products.gram())
    return middle * fit.sums.rows / fit.df_residual if kind == "HC1" else middle, scores


def _scores(whitener: Floats, kind: str, rows: FittedRows) -> RowScores:
    products, leverage = score_products(rows, kind), rows.leverage
    pinned, directions = np.flatnonzero(leverage == 1), whitener[:0]
    if len(pinned):
        directions = rows.matrix.taken(pinned).times(whitener).T
        directions /= row_lengths(directions)[:, None]
        leverage = np.delete(leverage, pinned) if kind in ("HC2", "HC3") else leverage
    return RowScores(products, float(leverage.max(initial=0.0)), rows.places(pinned), directions)


def score_products(rows: FittedRows, kind: str) -> CrossProducts:
    """Of the whitened rows times their scores; or, with a split hat, as `Split.whitened` takes."""
    assert rows.hat is not None
    whitened = rows.whitened()
    scores, columns = rows.scores(kind), np.arange(len(whitened))
    if rows.hat.coded_inverse is None:
        whitened *= scores
        return CrossProducts.of(columns, np.dot(whitened, whitened.T))
    width = rows.matrix.width
    both = Matrix(width + len(columns), whitened, width + columns, rows.matrix.coded)
    return kernel.products_of(both, scores * scores)
