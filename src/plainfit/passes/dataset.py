"""An opened table, together with the way to run passes over it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from plainfit.blocks import Block
from plainfit.formula import missing_column
from plainfit.passes.loop import Collect, Pass
from plainfit.passes.threads import ThreadRunner
from plainfit.sources.base import MissingColumn, Request, Source, Table, settled

if TYPE_CHECKING:
    from plainfit.passes.dask import DaskRunner

T = TypeVar("T")
R = TypeVar("R")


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
        return Dataset.open(self.source, request, texts)

    def settled(self, work: Callable[["Dataset"], T]) -> T:
        """Do the first work on a table, starting again if late rows change a column's kind."""
        return settled(
            self.table,
            lambda table: work(self if table is self.table else replace(self, table=table)),
        )

    def run(self, pass_: Pass[T]) -> T:
        return self._runner().run(self.table, pass_)

    def stream(self, function: Callable[[Block], T]) -> Iterator[T]:
        """A result for each block, in order. They all come to this process."""
        return self._runner().stream(self.table, function)

    def by_part(self, function: Callable[[Block], T], collect: Collect[T, R]) -> list[R]:
        """For results too large to travel: `collect` takes them where each part is read."""
        return self._runner().by_part(self.table, function, collect)

    def _runner(self) -> "ThreadRunner | DaskRunner":
        if not self.source.on_dask:
            return ThreadRunner()
        from plainfit.passes.dask import DaskRunner

        return DaskRunner(self.source.client)
