"""Arrays as the sums that the penalized solvers take. As in scikit-learn, nothing is scaled."""

import operator
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_consistent_length

from plainfit.data import base
from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.loop import merged
from plainfit.data.passes.threads import SMALL_CELLS, thread_count
from plainfit.design.plan import MOST_COLUMNS
from plainfit.design.shifts import out_of_range
from plainfit.errors import PlainfitError
from plainfit.linalg import Floats, Indices, kernel
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.penalized.gram import Gram, Root, Square
from plainfit.linalg.penalized.path import solved
from plainfit.linalg.penalized.problem import Shift, Standardized
from plainfit.linalg.piece import Piece
from plainfit.sklearn.linear import refuse_gaps

# Of a sparse matrix with more columns than rows, which is made dense: 400 MB.
_MOST_SPARSE_CELLS = 50_000_000
# A sparse product adds its terms one after another, so its blocks are kept short.
_SPARSE_ROWS = 50_000


class Arrays:
    """Sums run over any intercept, the features, the targets, and the constant."""

    def __init__(
        self, X: Any, y: Any, weights: Floats | None, intercept: bool, positive: bool = False
    ) -> None:
        if X.shape[0] != len(y) or weights is not None:
            check_consistent_length(X, y, weights)
        if weights is not None and (weights.ndim > 1 or weights.min() < 0 or not weights.any()):
            raise PlainfitError(
                "sample_weight must have one number for each row: none negative, and not all zero."
            )
        self.X, self.y = X, y.reshape(len(y), -1)
        self.weights = None if weights is None else weights.astype(np.float64)
        self.first, self.positive = int(intercept), bool(positive)
        self.is_wide = X.shape[0] < X.shape[1]
        self.is_sparse = sparse.issparse(X) and X.nnz < kernel.SPARSE_SHARE * prod(X.shape)
        _refuse_too_large(X)
        if self.is_wide:
            refuse_gaps(X, y)
        counted = range(len(y)) if weights is None else np.flatnonzero(weights)
        some = np.array(counted[:: len(counted) // 128 + 1])
        sample = np.sort(np.hstack([_dense(X[some]), self.y[some]], dtype=np.float64), axis=0)
        self.shifts = sample[len(some) // 2] if intercept else np.zeros(sample.shape[1])

    def blocks(self, rows: int, most_rows: int | None = None) -> list[slice]:
        """Equal ones, and if there are several, as many for each thread."""
        count = -(-rows // (most_rows or base.block_rows(self.X.shape[1]))) or 1
        if rows * self.X.shape[1] > SMALL_CELLS:
            count += -count % thread_count()
        return [slice(rows * at // count, rows * (at + 1) // count) for at in range(count)]

    def columns(self, rows: Indices | slice) -> Floats:
        """Shifted, and times the roots of the weights."""
        shifted = np.hstack([_dense(self.X[rows]), self.y[rows]]) - self.shifts
        ones = np.ones((1, len(shifted)))
        columns = np.vstack([ones[: self.first], shifted.T, ones])
        return columns if self.weights is None else columns * np.sqrt(self.weights[rows])

    def sums(self, rows: Indices | None = None) -> Gram:
        if self.is_wide:
            return Root(self.columns(slice(None) if rows is None else rows))
        most_rows = _SPARSE_ROWS if self.is_sparse else None
        blocks: Any = self.blocks(len(self.y if rows is None else rows), most_rows)
        if rows is not None:
            blocks = [rows[block] for block in blocks]
        if len(blocks) == 1:
            products = self._products(blocks[0])
        else:
            with one_blas_thread(), ThreadPoolExecutor(thread_count()) as pool:
                products = merged(pool.map(self._products, blocks), operator.add)
        if not products.is_finite():  # so clean rows are read only once
            refuse_gaps(self.X, self.y)
            raise out_of_range("X or y", "large")
        order = np.arange(1 - self.first, products.width + 1) % products.width
        return Square(products.gram()).taken(order)

    def splits(self, splits: Sequence[tuple[Indices, Indices]]) -> Iterator[tuple[Gram, Gram]]:
        """The sums of each one's training and test rows. Folds are read only once."""
        tests = [self.sums(test) for _, test in splits]
        times, rows = np.zeros(len(self.y), dtype=np.intp), len(self.y)
        for _, test in splits:
            times += np.bincount(test, minlength=rows)
        squares = [each.values for each in tests if isinstance(each, Square)]
        before, after = ([*accumulate(s, initial=np.zeros(1))] for s in (squares, squares[::-1]))
        for at, (train, test) in enumerate(splits):
            is_rest = np.array_equal(np.bincount(np.append(train, test), minlength=rows), times)
            if is_rest and squares[1:]:
                yield Square(before[at] + after[-2 - at]), tests[at]
            else:
                yield self.sums(train), tests[at]

    def task(self, sums: Gram, target: int = 0) -> Standardized:
        features = self.X.shape[1]
        if self.y.shape[1] > 1:
            sums = sums.taken(np.r_[: self.first + features, self.first + features + target, -1])
        shifts = np.zeros(self.first + features + 2)
        shifts[self.first : -2], shifts[-2] = self.shifts[:features], self.shifts[features + target]
        shift = Shift(np.arange(self.first), shifts[None][: self.first], bool(self.first))
        task = Standardized.of(sums, shift, to_unit_spread=False)
        return (
            replace(task, problem=replace(task.problem, positive=True)) if self.positive else task
        )

    def estimates(self, sums: Gram, alphas: Any, l1_ratio: float) -> list[Floats]:
        """For each target. scikit-learn sets ridge's alpha against the SSE, and not its mean."""
        found = []
        for target, alpha in enumerate((alphas * np.ones(self.y.shape[1])).tolist()):
            task = self.task(sums, target)
            strength = alpha if l1_ratio else alpha / task.weight
            found.append(task.estimates(solved(task, strength, l1_ratio)))
        return found

    def attributes(self, estimates: Sequence[Floats], y: Any) -> tuple[Floats, Any]:
        """`coef_` and `intercept_`, from each target's estimates."""
        found = np.array(estimates)
        slopes, heights = found[:, self.first :], found[:, 0]
        intercept = (heights[0] if y.ndim == 1 else heights) if self.first else 0.0
        return slopes[0] if len(slopes) == 1 else slopes, intercept

    @np.errstate(all="ignore")
    def _products(self, rows: Indices | slice) -> CrossProducts:
        y, weights = self.y[rows], None if self.weights is None else self.weights[rows]
        if self.is_sparse:
            # Most columns have a median of 0, and so stay sparse when they are shifted.
            ones, shifts = sparse.csr_array(np.ones((len(y), 1))), np.append(0, self.shifts)[None]
            table = sparse.hstack([ones, self.X[rows], sparse.csr_array(y)], "csr")
            table = sparse.csr_array(table) - ones @ sparse.csr_array(shifts)
            table = table if weights is None else sparse.diags_array(np.sqrt(weights)) @ table
            return CrossProducts.of(np.arange(shifts.size), kernel.products_of_sparse(table))
        features = list(zip([*_dense(self.X[rows]).T, *y.T], self.shifts.tolist(), strict=True))
        return kernel.cross_products(Piece(len(y), features, weights, len(features) + 1))


def alphas_of(name: str, value: Any, may_be_zero: bool = True) -> Floats:
    given = np.atleast_1d(value)
    is_numbers = given.dtype.kind in "iuf" and given.ndim == 1 and given.size
    if not (is_numbers and (np.isfinite(given) & (given >= 0 if may_be_zero else given > 0)).all()):
        bound = "0 or more" if may_be_zero else "above 0"
        raise PlainfitError(f"{name} is {value!r}, but must be finite and {bound}.")
    return given.astype(np.float64)


def _dense(X: Any) -> Floats:
    return X.toarray() if sparse.issparse(X) else X  # type: ignore[no-any-return]


def _refuse_too_large(X: Any) -> None:
    rows, columns = X.shape
    is_large = sparse.issparse(X) and rows < columns and rows * columns > _MOST_SPARSE_CELLS
    if is_large or min(rows, columns) > MOST_COLUMNS:
        raise PlainfitError(
            f"X is {rows:,} by {columns:,}. The limit is {MOST_COLUMNS:,} for the lesser of those, "
            f"and {_MOST_SPARSE_CELLS:,} cells for a wide sparse matrix.\n"
            "Use scikit-learn's own estimator, which iterates."
        )
