"""Later passes over a fit's rows, which refuse data that has changed since the first."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from plainfit.blocks import Block
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Collect, Pass
from plainfit.design.design import Design
from plainfit.design.selection import Selection, select
from plainfit.design.shifts import piece_of
from plainfit.errors import PlainfitError
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices
from plainfit.linalg.cross_products import Piece
from plainfit.linalg.matrix import Matrix

T = TypeVar("T")
R = TypeVar("R")

# Far above the rounding of a sum, as a share of the most that the sum could be.
_SAME_SUM = 1e-11
_CACHED_CELLS = 400_000


@dataclass(frozen=True)
class Sums:
    """Weighted sums over the rows used: of the shifted columns, then the shifted response.

    The response is net of any offset.
    """

    rows_read: int
    rows: int
    weight: float
    log_weights: float
    totals: Floats
    with_response: Floats
    squares: Floats


@dataclass(frozen=True)
class Rows:
    """The rows of one block that the fit uses, in the shifted basis."""

    design: Design
    selection: Selection

    @property
    def block(self) -> Block:
        return self.selection.block

    @property
    def count(self) -> int:
        return self.selection.tally.used

    @property
    def index(self) -> Indices:
        """Their places in the block."""
        return np.arange(self.count) if self.selection.index is None else self.selection.index

    @property
    def weights(self) -> Floats | None:
        return self.selection.weights

    @lazy
    def piece(self) -> Piece:
        return piece_of(self.design.plan, self.design.shifts, self.selection)

    @lazy
    def levels(self) -> list[Indices]:
        """Each category's place in the design's levels."""
        return self.design.level_numbers(self.selection.factors)

    @lazy
    def matrix(self) -> Matrix:
        return self.design.matrix(self.piece.groups, self.levels, self.count)

    @lazy
    def response(self) -> Floats:
        """Less the offset and the shift: `response - matrix.times(shifted)` is the residual."""
        values, shift = self.piece.groups[()][-1]
        shifted: Floats = np.subtract(values, shift, dtype=np.float64)
        return shifted


@dataclass(frozen=True)
class _Witnessed(Generic[T]):
    """A result, with the counts and sums of the rows that it came from."""

    result: T
    rows_read: int
    rows: int
    sums: Floats


@dataclass(frozen=True)
class Scanner:
    design: Design
    sums: Sums
    data: Dataset

    @property
    def piece_rows(self) -> int:
        """Few enough rows for their columns to stay in the cache."""
        width = self.design.plan.width
        return min(base.block_rows(width), max(4_096, min(65_536, _CACHED_CELLS // width)))

    def run(
        self,
        function: Callable[[Rows], T],
        merge: Callable[[T, T], T],
        most_rows: int | None = None,
    ) -> T:
        """The function gets at most `most_rows` rows at a time, or else `piece_rows`."""
        total = self.data.run(self._pass(function, merge, most_rows))
        self._verify(total)
        return total.result

    def stream(self, function: Callable[[Rows], T], most_rows: int | None = None) -> Iterator[T]:
        """Results in row order. A change in the data may be refused only after the last."""
        seen: list[_Witnessed[None]] = []
        yield from _unpacked(self.data.stream(self._listing(function, most_rows)), seen)
        self._verify(seen[0])

    def by_part(self, function: Callable[[Rows], T], collect: Collect[T, R]) -> list[R]:
        """As `Dataset.by_part`."""
        parts = self.data.by_part(self._listing(function, None), partial(_collected, collect))
        self._verify(reduce(partial(_merged, _nothing), (seen for seen, _ in parts)))
        return [result for _, result in parts]

    def part_starts(self) -> Indices:
        """The rows read and the rows used before each part. On Dask, finding them is a pass."""
        counts = self.by_part(_counts, _total) if self.data.source.on_dask else []
        return np.cumsum([[0, 0], *counts], axis=0)

    def _listing(
        self, function: Callable[[Rows], T], most_rows: int | None
    ) -> Pass[_Witnessed[list[T]]]:
        return self._pass(partial(_listed, function), operator.add, most_rows)

    def _pass(
        self, function: Callable[[Rows], T], merge: Callable[[T, T], T], most_rows: int | None
    ) -> Pass[_Witnessed[T]]:
        clean = self.sums.rows == self.sums.rows_read
        witness = partial(_witnessed, self.design, clean, self.data.source.name, function)
        return Pass(witness, partial(_merged, merge), most_rows or self.piece_rows)

    def _verify(self, seen: _Witnessed[Any]) -> None:
        first = self.sums
        most = np.outer(np.sqrt([first.weight, first.squares[-1]]), np.sqrt(first.squares))
        same = np.abs(seen.sums - [first.totals, first.with_response]) <= _SAME_SUM * most
        if (seen.rows_read, seen.rows) != (first.rows_read, first.rows) or not same.all():
            raise changed(self.data.source.name)


def changed(source_name: str) -> PlainfitError:
    return PlainfitError(
        f"The rows of {source_name} are not those that the model was fitted to: the data has "
        "changed.\nFit the model again, or go back to the original data."
    )


def _witnessed(
    design: Design, clean: bool, source_name: str, function: Callable[[Rows], T], block: Block
) -> _Witnessed[T]:
    with np.errstate(all="ignore"):
        rows = Rows(design, select(design.plan, design.scope, block, hopeful=clean))
        weights = np.ones(rows.count) if rows.weights is None else rows.weights
        sums = np.empty((2, design.layout.width + 1))
        weighted = rows.response if rows.weights is None else weights * rows.response
        for found, vector in zip(sums, (weights, weighted), strict=True):
            found[:-1], found[-1] = (
                rows.matrix.transposed_times(vector),
                np.dot(rows.response, vector),
            )
    if not np.isfinite(sums).all() or any(level.min(initial=0) < 0 for level in rows.levels):
        raise changed(source_name)
    return _Witnessed(function(rows), rows.selection.tally.rows, rows.count, sums)


def _merged(merge: Callable[[T, T], T], a: _Witnessed[T], b: _Witnessed[T]) -> _Witnessed[T]:
    result = merge(a.result, b.result)
    return _Witnessed(result, a.rows_read + b.rows_read, a.rows + b.rows, a.sums + b.sums)


def _listed(function: Callable[[Rows], T], rows: Rows) -> list[T]:
    return [function(rows)]


def _unpacked(parts: Iterator[_Witnessed[list[T]]], seen: list[_Witnessed[None]]) -> Iterator[T]:
    """The results, while `seen` keeps one running total of what they came from."""
    for part in parts:
        latest = _Witnessed(None, part.rows_read, part.rows, part.sums)
        seen[:] = [_merged(_nothing, seen[0], latest) if seen else latest]
        yield from part.result


def _collected(
    collect: Collect[T, R], at: int, parts: Iterator[_Witnessed[list[T]]]
) -> tuple[_Witnessed[None], R]:
    seen: list[_Witnessed[None]] = []
    result = collect(at, _unpacked(parts, seen))
    return seen[0], result


def _nothing(*_: None) -> None:
    return None


def _counts(rows: Rows) -> tuple[int, int]:
    return rows.block.rows, rows.count


def _total(_: int, counts: Iterator[tuple[int, int]]) -> list[int]:
    return [sum(column) for column in zip(*counts, strict=True)]
