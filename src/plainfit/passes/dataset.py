"""An opened table, together with the way to run passes over it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from plainfit.blocks import Block
from plainfit.formula import missing_column
from plainfit.passes.loop import Pass, merged
from plainfit.passes.threads import mapped
from plainfit.sources.base import MissingColumn, Request, Source, Table, settled

T = TypeVar("T")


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
        return merged(self.stream(pass_), pass_.merge)

    def stream(self, function: Callable[[Block], T]) -> Iterator[T]:
        """A result for each block, in order."""
        return mapped(self.table, function)
