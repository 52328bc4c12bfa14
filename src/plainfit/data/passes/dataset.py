"""An opened table, together with the way to run passes over it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from plainfit.blocks import Block
from plainfit.data.base import MissingColumn, Request, Source, Table, with_restarts
from plainfit.data.passes.loop import Collect, Pass
from plainfit.data.passes.threads import SMALL_CELLS, ThreadRunner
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
    narrowings: tuple[Callable[[Block], Block], ...] = ()
    """Each takes some rows out of a block before a pass sees it. The table's sample keeps them."""

    @staticmethod
    def of(source: Source, request: Request) -> "Dataset":
        """Raises MissingColumn."""
        if request.series is None:
            return Dataset(source, request, source.open(request))
        from plainfit.data.lagged import open_lagged

        return Dataset(source, request, open_lagged(source, request))

    @staticmethod
    def open(source: Source, request: Request, texts: Sequence[str] = ()) -> "Dataset":
        """`texts` are what the user typed, for an error to point into."""
        try:
            return Dataset.of(source, request)
        except MissingColumn as absent:
            raise missing_column(absent.name, absent.available, source.name, texts) from None

    def reopened(self, request: Request, texts: Sequence[str] = ()) -> "Dataset":
        """Other columns of the same rows."""
        mine = self.request
        in_use = frozenset(mine.names) - mine.as_labels if mine.in_use is None else mine.in_use
        request = replace(request, where=request.where or mine.where, in_use=in_use)
        if self.narrowings:  # they may read any of its columns
            request = replace(request, names=tuple(dict.fromkeys(request.names + mine.names)))
        opened = Dataset.open(self.source, request, texts)
        return replace(opened, ordered=self.ordered, narrowings=self.narrowings)

    def with_column(self, name: str) -> "Dataset":
        """One that groups the rows."""
        request = self.request
        if name in request.names:
            return self
        names, as_labels = (*request.names, name), request.as_labels | {name}
        return self.reopened(replace(request, names=names, as_labels=as_labels), [name])

    def narrowed(self, narrowing: Callable[[Block], Block]) -> "Dataset":
        return replace(self, ordered=True, narrowings=(*self.narrowings, narrowing))

    def with_restarts(self, work: Callable[["Dataset"], T]) -> T:
        """Do the first work on a table, starting again if late rows change a column's kind."""
        with _Unchanged(self.source):
            return with_restarts(
                self.table,
                lambda table: work(self if table is self.table else replace(self, table=table)),
            )

    def only_block(self) -> Block | None:
        """All of a table that is too small for threads to pay."""
        rows = self.table.rows
        if self.source.on_dask or rows is None or rows * len(self.table.types) > SMALL_CELLS:
            return None
        first, *others = islice(self.table.blocks(), 2)
        if others or not self.ordered:
            return None if others else first()
        return self._seeing(lambda block: block)(replace(first(), start=0))

    def run(self, pass_: Pass[T]) -> T:
        with _Unchanged(self.source):
            if self.narrowings:
                pass_ = replace(pass_, function=self._seeing(pass_.function))
            return self._runner().run(self.table, pass_)

    def stream(self, function: Callable[[Block], T]) -> Iterator[T]:
        """A result for each block, in order. They all come to this process."""
        with _Unchanged(self.source):
            yield from self._runner().stream(self.table, self._seeing(function))

    def by_part(self, function: Callable[[Block], T], collect: Collect[T, R]) -> list[R]:
        """For results too large to travel: `collect` takes them where each part is read."""
        with _Unchanged(self.source):
            return self._runner().by_part(self.table, self._seeing(function), collect)

    def _seeing(self, function: Callable[[Block], T]) -> Callable[[Block], T]:
        return partial(_narrowed, self.narrowings, function) if self.narrowings else function

    def _runner(self) -> "ThreadRunner | DaskRunner":
        if not self.source.on_dask:
            return ThreadRunner(self.ordered)
        from plainfit.data.passes.dask import DaskRunner

        return DaskRunner(self.source.client, self.ordered)


def _narrowed(
    narrowings: Sequence[Callable[[Block], Block]], function: Callable[[Block], T], block: Block
) -> T:
    for narrowing in narrowings:
        block = narrowing(block)
    return function(block)


class _Unchanged:
    """Refuses a source that changes before or during some work."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def __enter__(self) -> None:
        self._source.verify()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After an error too: a file that is cut while it is read has changed, and is not damaged.
        if kind is None or issubclass(kind, Exception):
            self._source.verify()
