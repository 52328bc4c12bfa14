"""An opened table, together with the way to run passes over it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from plainfit.blocks import Block
from plainfit.data.base import MissingColumn, Request, Source, Table, settled
from plainfit.data.passes.loop import Collect, Pass
from plainfit.data.passes.threads import ThreadRunner
from plainfit.formula import missing_column

if TYPE_CHECKING:
    from plainfit.data.passes.dask import DaskRunner

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Dataset:
    source: Source
    request: Request
    table: Table
    ordered: bool = False
    """Whether each block is told its `start`. It then waits for the one before to be read."""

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
            return ThreadRunner(self.ordered)
        from plainfit.data.passes.dask import DaskRunner

        return DaskRunner(self.source.client, self.ordered)
