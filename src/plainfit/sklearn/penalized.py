"""Arrays as the sums that the penalized solvers take. As in scikit-learn, nothing is scaled."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from plainfit.data import base
from plainfit.design.plan import MOST_COLUMNS
from plainfit.errors import PlainfitError
from plainfit.linalg import Floats, Indices, kernel
from plainfit.linalg.penalized.gram import Gram, Root, Square
from plainfit.linalg.penalized.problem import Shift, Standardized
from plainfit.linalg.piece import Piece
from plainfit.sklearn.linear import refuse_gaps

# Of a sparse matrix with more columns than rows, which is made dense: 400 MB.
_MOST_SPARSE_CELLS = 50_000_000


class Arrays:
    """Sums run over any intercept, the features, the targets, and the constant."""

    def __init__(
        self, X: Any, y: Any, weights: Floats | None, intercept: bool, positive: bool = False
    ) -> None:
        check_consistent_length(X, y, weights)
        refuse_gaps(X, y)
        if weights is not None and (weights.ndim > 1 or weights.min() < 0 or not weights.any()):
            raise PlainfitError(
                "sample_weight must have one number for each row: none negative, and not all zero."
            )
        self.X, self.y = X, y.reshape(len(y), -1)
        self.weights = None if weights is None else weights.astype(np.float64)
        self.first, self.positive = int(intercept), bool(positive)
        self.is_wide = X.shape[0] < X.shape[1]
        _refuse_too_large(X)
        counted = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        some = counted[:: len(counted) // 128 + 1]
        self.shifts = np.median(np.hstack([_dense(X[some]), self.y[some]]), axis=0) * intercept
        self.shifts = self.shifts.astype(np.float64)

    def blocks(self) -> Iterator[slice]:
        step = base.block_rows(self.X.shape[1])
        return (slice(start, start + step) for start in range(0, len(self.y), step))

    def columns(self, rows: Indices | slice) -> Floats:
        """Shifted, and times the roots of the weights."""
        shifted = np.hstack([_dense(self.X[rows]), self.y[rows]]) - self.shifts
        ones = np.ones((1, len(shifted)))
        columns = np.vstack([ones[: self.first], shifted.T, ones])
        return columns if self.weights is None else columns * np.sqrt(self.weights[rows])

    def sums(self, rows: Indices | None = None) -> Gram:
        if self.is_wide:
            return Root(self.columns(slice(None) if rows is None else rows))
        blocks: Any = self.blocks()
        if rows is not None:
            blocks = (rows[block] for block in blocks if block.start < max(len(rows), 1))
        products = reduce(operator.add, map(kernel.cross_products, map(self._piece, blocks)))
        return Square(products.gram()).taken(np.r_[1 - self.first : products.width, 0])

    def splits(self, splits: Sequence[tuple[Indices, Indices]]) -> Iterator[tuple[Gram, Gram]]:
        """The sums of each one's training and test rows. Folds are read only once."""
        tests = [self.sums(test) for _, test in splits]
        times, rows = np.zeros(len(self.y), dtype=np.intp), len(self.y)
        for _, test in splits:
            times += np.bincount(test, minlength=rows)
        for at, (train, test) in enumerate(splits):
            others = [each.values for each in tests[:at] + tests[at + 1 :] if type(each) is Square]
            is_rest = np.array_equal(np.bincount(np.r_[train, test], minlength=rows), times)
            yield (
                Square(reduce(operator.add, others)) if is_rest and others else self.sums(train),
                tests[at],
            )

    def task(self, sums: Gram, target: int = 0) -> Standardized:
        features = self.X.shape[1]
        if self.y.shape[1] > 1:
            sums = sums.taken(np.r_[: self.first + features, self.first + features + target, -1])
        shifts = np.r_[
            [0.0] * self.first, self.shifts[:features], self.shifts[features + target], 0
        ]
        shift = Shift(np.arange(self.first), shifts[None][: self.first], bool(self.first))
        task = Standardized.of(sums, shift, to_unit_spread=False)
        return replace(task, problem=replace(task.problem, positive=self.positive))

    def attributes(self, estimates: Sequence[Floats], y: Any) -> tuple[Floats, Any]:
        """`coef_` and `intercept_`, from each target's estimates."""
        found = np.array(estimates)
        slopes, heights = found[:, self.first :], found[:, 0]
        intercept = (heights[0] if y.ndim == 1 else heights) if self.first else 0.0
        return slopes[0] if len(slopes) == 1 else slopes, intercept

    def _piece(self, rows: Indices | slice) -> Piece:
        y, weights = self.y[rows], None if self.weights is None else self.weights[rows]
        features = list(zip([*_dense(self.X[rows]).T, *y.T], self.shifts.tolist(), strict=True))
        return Piece(len(y), features, weights, len(features) + 1)


def alphas_of(name: str, value: Any, may_be_zero: bool = True) -> Floats:
    given = np.atleast_1d(value)
    is_numbers = given.dtype.kind in "iuf" and given.ndim == 1 and given.size
    if not (is_numbers and (np.isfinite(given) & (given >= 0 if may_be_zero else given > 0)).all()):
        bound = "0 or more" if may_be_zero else "above 0"
        raise PlainfitError(f"{name} is {value!r}, but must be finite and {bound}.")
    return given.astype(np.float64)


def _dense(X: Any) -> Floats:
    return X.toarray() if hasattr(X, "toarray") else X  # type: ignore[no-any-return]


def _refuse_too_large(X: Any) -> None:
    rows, columns = X.shape
    is_large = hasattr(X, "toarray") and rows < columns and rows * columns > _MOST_SPARSE_CELLS
    if is_large or min(rows, columns) > MOST_COLUMNS:
        raise PlainfitError(
            f"X is {rows:,} by {columns:,}. The limit is {MOST_COLUMNS:,} for the lesser of those, "
            f"and {_MOST_SPARSE_CELLS:,} cells for a wide sparse matrix.\n"
            "Use scikit-learn's own estimator, which iterates."
        )
