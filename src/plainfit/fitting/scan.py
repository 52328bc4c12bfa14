"""Later passes over a fit's rows, which refuse data that has changed since the first."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from plainfit.blocks import Block
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Collect, Pass
from plainfit.design.design import Design
from plainfit.design.selection import Selection, select
from plainfit.errors import PlainfitError
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.sums import Sums
from plainfit.linalg import Floats

T = TypeVar("T")
R = TypeVar("R")

# Far above the rounding of a sum, as a share of the most that the sum could be.
_SAME_SUM = 1e-11


@dataclass(frozen=True)
class _Checked(Generic[T]):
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
    coefficients: Floats | None = None
    hat: Hat | None = None
    of_response: bool = True

    def in_order(self) -> "Scanner":
        """For a pass whose rows must know their `places`."""
        return replace(self, data=replace(self.data, ordered=True))

    def with_columns(self, names: Iterable[str], work: Callable[["Scanner"], T]) -> T:
        """Do some work with a scanner that also reads these columns, which group the rows."""
        data = reduce(Dataset.with_column, names, self.data)
        return data.with_restarts(lambda each: work(replace(self, data=each)))

    @property
    def piece_rows(self) -> int:
        return rows_in_cache(self.design)

    def run(
        self,
        function: Callable[[FittedRows], T],
        merge: Callable[[T, T], T],
        most_rows: int | None = None,
    ) -> T:
        """The function gets at most `most_rows` rows at a time, or else `piece_rows`."""
        total = self.data.run(self._pass(function, merge, most_rows))
        self._verify(total)
        return total.result

    def stream(
        self, function: Callable[[FittedRows], T], most_rows: int | None = None
    ) -> Iterator[T]:
        """Results in row order. A change in the data may be refused only after the last."""
        seen: list[_Checked[Any]] = []
        listing = self._pass(partial(_listed, function), operator.add, most_rows)
        yield from _unpacked(self.data.stream(listing), seen)
        self._verify(seen[0])

    def by_part(
        self,
        function: Callable[[FittedRows], T],
        collect: Collect[T, R],
        most_rows: int | None = None,
    ) -> list[R]:
        """As `Dataset.by_part`."""
        listing = self._pass(partial(_listed, function), operator.add, most_rows)
        parts = self.data.by_part(listing, partial(_collected, collect))
        self._verify(reduce(partial(_merged, operator.add), (seen for seen, _ in parts)))
        return [result for _, result in parts]

    def _pass(
        self, function: Callable[[FittedRows], T], merge: Callable[[T, T], T], most_rows: int | None
    ) -> Pass[_Checked[T]]:
        clean, name = self.sums.rows == self.sums.rows_read, self.data.source.name
        seen = partial(
            FittedRows, coefficients=self.coefficients, hat=self.hat, of_response=self.of_response
        )
        checked = partial(_checked, self.design, seen, clean, name, function)
        return Pass(checked, partial(_merged, merge), most_rows or self.piece_rows)

    def _verify(self, seen: _Checked[Any]) -> None:
        first, lengths = self.sums, np.sqrt(self.sums.squares)
        if (absorption := self.design.absorption) is not None:
            lengths = np.sqrt(absorption.products.diagonal()[:-1]) + absorption.slack / _SAME_SUM
        most = np.outer([first.weight**0.5, lengths[-1]], lengths)
        same = np.abs(seen.sums - [first.totals, first.with_response]) <= _SAME_SUM * most
        if (seen.rows_read, seen.rows) != (first.rows_read, first.rows) or not same.all():
            raise changed(self.data.source.name)


def rows_in_cache(design: Design) -> int:
    """Few enough rows for their columns to stay in the cache."""
    width = design.block_width
    return min(base.block_rows(width), max(4_096, min(65_536, base.CACHED_CELLS // width)))


def changed(source_name: str) -> PlainfitError:
    return PlainfitError(
        f"The rows of {source_name} are not those that the model was fitted to: the data has "
        "changed.\nFit the model again, or go back to the original data."
    )


def _checked(
    design: Design,
    seen: Callable[[Design, Selection], FittedRows],
    clean: bool,
    source_name: str,
    function: Callable[[FittedRows], T],
    block: Block,
) -> _Checked[T]:
    with np.errstate(all="ignore"):
        selection = select(design.plan, design.scope, block, hopeful=clean)
        rows = seen(design, selection)
        sums = np.empty((2, design.layout.width + 1))
        for at, vector in enumerate((rows.weights_or_ones, rows.weighted(rows.response))):
            sums[at, :-1] = rows.matrix.transposed_times(vector)
            sums[at, -1] = np.dot(rows.response, vector)
    if not np.isfinite(sums).all() or any(level.min(initial=0) < 0 for level in rows.levels):
        raise changed(source_name)
    return _Checked(function(rows), rows.selection.tally.rows, rows.count, sums)


def _merged(merge: Callable[[T, T], T], a: _Checked[T], b: _Checked[T]) -> _Checked[T]:
    result = merge(a.result, b.result)
    return _Checked(result, a.rows_read + b.rows_read, a.rows + b.rows, a.sums + b.sums)


def _listed(function: Callable[[FittedRows], T], rows: FittedRows) -> list[T]:
    return [function(rows)]


def _unpacked(parts: Iterator[_Checked[list[T]]], seen: list[_Checked[Any]]) -> Iterator[T]:
    """The results, while `seen` keeps one running total of what they came from."""
    for part in parts:
        latest = replace(part, result=[])
        seen[:] = [_merged(operator.add, seen[0], latest) if seen else latest]
        yield from part.result


def _collected(
    collect: Collect[T, R], at: int, parts: Iterator[_Checked[list[T]]]
) -> tuple[_Checked[Any], R]:
    seen: list[_Checked[Any]] = []
    result = collect(at, _unpacked(parts, seen))
    return seen[0], result
