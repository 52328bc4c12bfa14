"""An opened table, together with the way to run passes over it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from plainfit.blocks import Block, ColumnType
from plainfit.core import Mask
from plainfit.design.expressions import Scope, evaluate
from plainfit.formula import columns_of, missing_column, parse_condition
from plainfit.passes.loop import Collect, Pass
from plainfit.passes.threads import ThreadRunner
from plainfit.sources.base import Condition, MissingColumn, Request, Source, Table, settled

if TYPE_CHECKING:
    from plainfit.passes.dask import DaskRunner

T = TypeVar("T")
R = TypeVar("R")


def conditions(where: str | None) -> tuple[Condition, ...]:
    """For a Request."""
    return (_Where(where),) if where else ()


@dataclass(frozen=True)
class _Where:
    text: str

    def __call__(self, block: Block, types: Mapping[str, ColumnType], unread: str | None) -> Mask:
        node, scope = parse_condition(self.text), Scope(types)
        if not set(columns_of(node)) <= block.columns.keys():
            return np.zeros(block.rows, dtype=bool)
        verdicts = np.asarray(evaluate(node, block, scope))
        excluded: Mask = verdicts != 1
        if unread in columns_of(node):
            # The row is excluded only if no value in that cell would let it in.
            for value in (-np.inf, np.inf):
                supposed = Block(block.rows, {**block.columns, unread: np.full(block.rows, value)})
                others = np.asarray(evaluate(node, supposed, scope))
                excluded &= (others != 1) & ((verdicts == 0) | np.isnan(others))
        return excluded


@dataclass(frozen=True)
class Dataset:
    source: Source
    request: Request
    table: Table

    @staticmethod
    def open(source: Source, request: Request, texts: Sequence[str] = ()) -> "Dataset":
        """`texts` are what the user typed, for an error to point into."""
        try:
            return Dataset(source, request, source.open(request))
        except MissingColumn as absent:
            raise missing_column(absent.name, absent.available, source.name, texts) from None

    def reopened(self, request: Request, texts: Sequence[str] = ()) -> "Dataset":
        """Other columns of the same rows."""
        mine = self.request
        in_use = frozenset(mine.names) - mine.as_labels if mine.in_use is None else mine.in_use
        request = replace(request, where=request.where or mine.where, in_use=in_use)
        return Dataset.open(self.source, request, texts)

    def settled(self, work: Callable[["Dataset"], T]) -> T:
        """Do the first work on a table, starting again if late rows change a column's kind."""
        with self._unchanged():
            return settled(
                self.table,
                lambda table: work(self if table is self.table else replace(self, table=table)),
            )

    def run(self, pass_: Pass[T]) -> T:
        with self._unchanged():
            return self._runner().run(self.table, pass_)

    def stream(self, function: Callable[[Block], T]) -> Iterator[T]:
        """A result for each block, in order. They all come to this process."""
        with self._unchanged():
            yield from self._runner().stream(self.table, function)

    def by_part(self, function: Callable[[Block], T], collect: Collect[T, R]) -> list[R]:
        """For results too large to travel: `collect` takes them where each part is read."""
        with self._unchanged():
            return self._runner().by_part(self.table, function, collect)

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        self.source.verify()
        try:
            yield
        except Exception:
            # A file that is cut while it is read has changed, and is not damaged.
            self.source.verify()
            raise
        self.source.verify()

    def _runner(self) -> "ThreadRunner | DaskRunner":
        if not self.source.on_dask:
            return ThreadRunner()
        from plainfit.passes.dask import DaskRunner

        return DaskRunner(self.source.client)
