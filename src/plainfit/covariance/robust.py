"""Errors that are robust to unequal spread, HC0 to HC3, as R's sandwich package gives them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from plainfit.covariance.contrasts import coefficient_directions
from plainfit.covariance.sandwich import PURPOSE, finished
from plainfit.data import base
from plainfit.errors import listed
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.standard_errors import Covariance, ErrorOptions, StandardErrors
from plainfit.linalg import Floats, Indices, kernel
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.matrix import Matrix
from plainfit.linalg.solve import row_lengths
from plainfit.notes import Note

_SLIGHT_WEIGHT, _ROUNDING_MARGIN, _NO_PART = 1e-5, 30, 1e-18


@dataclass(frozen=True)
class Robust(Covariance):
    name = "robust"
    kind: str

    @classmethod
    def chosen(cls, options: ErrorOptions) -> Self:
        return cls(options.std_errors)

    def errors(self, fit: Fit) -> StandardErrors:
        scanner, whitener = fit.scanner(PURPOSE).in_order(), fit.solution.whitener
        errors = StandardErrors(self, self.kind, np.empty((0, 0)), fit.df_residual)
        if not (fit.solution.sse and fit.solution.rank):
            return finished(fit, errors, 0.0)
        split = fit.split(whitener)
        most_rows = None if split is None else base.block_rows(fit.design.block_width)
        hat = Hat.of(whitener, split)
        if fit.design.absorption is not None and self.kind in ("HC2", "HC3"):
            advice = "Use 'HC1', or cluster by the largest factor."
            fit.estimator.require(Ability.LEVERAGE, self.kind, advice)
            hat = fit.hat
        scanner = replace(scanner, hat=hat)
        scores = scanner.run(partial(_scores, whitener, self.kind), _Scores.merge, most_rows)
        middle = scores.products.gram() if split is None else split.whitened(scores.products.gram())
        if self.kind == "HC1":
            middle = middle * fit.sums.rows / fit.df_residual
        errors = replace(errors, middle=middle)
        errors = _with_pinned_rows(fit, errors, scores) if scores.directions.any() else errors
        return finished(fit, errors, scores.leverage)

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"std_errors": self.kind}

    def description(self, errors: StandardErrors) -> str:
        return f"robust to {self.allows_for}"

    @property
    def allows_for(self) -> str:
        return f"unequal spread ({self.kind})"


@dataclass(frozen=True)
class _Scores:
    products: CrossProducts
    leverage: float
    """The largest of a row that has a score."""
    pinned: Indices
    """The rows with leverage 1, counting input rows from 0."""
    directions: Floats
    """Those rows, whitened: the directions that they alone decide."""

    def merge(self, later: "_Scores") -> "_Scores":
        return _Scores(
            self.products + later.products,
            max(self.leverage, later.leverage),
            np.concatenate([self.pinned, later.pinned]),
            np.concatenate([self.directions, later.directions]),
        )


def _with_pinned_rows(fit: Fit, errors: StandardErrors, scores: _Scores) -> StandardErrors:
    weights = np.abs(coefficient_directions(fit) @ scores.directions.T).max(axis=1)
    slight = _SLIGHT_WEIGHT * weights.max()
    rows = listed([f"{row + 1:,}" for row in scores.pinned.tolist()])
    cause = f"row {rows} has" if len(scores.pinned) == 1 else f"rows {rows} have"
    cause += " leverage 1, which leaves no residual to measure error by"
    if errors.kind in ("HC0", "HC1"):
        leaning = weights > slight
        names = fit.design.layout.listed(leaning)
        note = Note("The {} error of {} is too small: {}.", errors.kind, names, cause)
        return replace(errors, notes=(note,))
    # HC2 and HC3 divide by 1 - leverage, so any weight above rounding would count in full.
    # Where rounding swamps even the largest weight, none can be told from zero.
    rounding = _ROUNDING_MARGIN * 10**-fit.solution.digits
    leaning = weights > min(rounding, slight) if weights.max() > rounding else fit.solution.kept
    names = fit.design.layout.listed(leaning)
    note = Note("There is no {} error or test for {}: {}.", errors.kind, names, cause)
    return errors.without(leaning, note)


def _scores(whitener: Floats, kind: str, rows: FittedRows) -> _Scores:
    products, leverage = score_products(rows, kind), rows.leverage
    pinned, directions = np.flatnonzero(leverage == 1), whitener[:0]
    if len(pinned):
        directions = rows.matrix.taken(pinned).times(whitener).T
        # Absorbed effects may be what pins a row, and then it decides nothing here.
        lengths = row_lengths(directions)[:, None]
        directions /= np.where(
            lengths**2 * rows.weights_or_ones[pinned, None] > _NO_PART, lengths, np.inf
        )
        leverage = np.delete(leverage, pinned) if kind in ("HC2", "HC3") else leverage
    return _Scores(products, float(leverage.max(initial=0.0)), rows.places(pinned), directions)


def score_products(rows: FittedRows, kind: str) -> CrossProducts:
    return products_of_scores(rows, rows.whitened(), rows.scores(kind))


def products_of_scores(rows: FittedRows, whitened: Floats, scores: Floats) -> CrossProducts:
    """Of the whitened rows, which it overwrites; with a split hat, as `Split.whitened` takes."""
    assert rows.hat is not None
    columns = np.arange(len(whitened))
    if rows.hat.coded_inverse is None:
        whitened *= scores
        return CrossProducts.of(columns, np.dot(whitened, whitened.T))
    width = rows.matrix.width
    both = Matrix(width + len(columns), whitened, width + columns, rows.matrix.coded)
    return kernel.products_of(both, scores * scores).compact()
