"""One file or frame as it is stored, before any rule says what its text means."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType

# Numbers as a block holds them, or text: coded already, or as a series of strings.
Cells: TypeAlias = NDArray[Any] | Codes | pl.Series

NUMBER = ColumnType("number")
SINGLE = ColumnType("number", single=True)
BOOLEAN = ColumnType("boolean")
DATE = ColumnType("date")
CATEGORY = ColumnType("category")


class Chunk(NamedTuple):
    """Consecutive rows of some columns, by the columns' positions."""

    rows: int
    cells: Mapping[int, Cells]
    place: Callable[[int], str]
    """Words one of these rows for a message: 'line 12 of houses.csv'."""
    last: bool
    notes: tuple[str, ...] = ()


class Unusable(Exception):
    """A column holds something, such as lists, that no regression can use."""


class Grid(ABC):
    name: str
    header: tuple[str, ...]
    rows: int | None = None
    separator: str | None = None

    @abstractmethod
    def stored(self, column: int) -> ColumnType | None:
        """The kind that a column is stored as, or None for text. Raises Unusable."""

    @abstractmethod
    def sample(self, columns: Sequence[int]) -> Chunk:
        """A few rows. It is marked `last` only if it is all of them."""

    @abstractmethod
    def chunks(
        self, columns: Sequence[int], plain: Collection[int] = ()
    ) -> Iterator[Callable[[], Chunk]]:
        """At least one loader. Text columns in `plain` may come back as numbers."""

    @abstractmethod
    def last_words(self, chunk: Chunk) -> list[str]:
        """The text in the last row of the last chunk, from every column."""

    def split(self) -> list["Grid"]:
        """Runs of rows that can be read independently, in order."""
        return [self]
