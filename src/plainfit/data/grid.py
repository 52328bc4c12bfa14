"""One file or frame as it is stored, before any rule says what its text means."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType
from plainfit.data.options import spelled

T = TypeVar("T")

# Numbers as a block holds them, or text: coded already, or as a series of strings.
Cells: TypeAlias = NDArray[Any] | Codes | pl.Series
# Text cells by column. They are empty or None where the table has nothing.
Words: TypeAlias = Mapping[int, Sequence[str | None]]
# A partition is part of a Dask frame, and cannot see the rest. Arrays are taken as they are.
Origin: TypeAlias = Literal["file", "frame", "partition", "arrays"]

NUMBER = ColumnType("number")
SINGLE = ColumnType("number", single=True)
BOOLEAN = ColumnType("boolean")
DATE = ColumnType("date")
CATEGORY = ColumnType("category")
# Text that is not in use costs more to look at than numbers cost to fit. So frames and typed files
# give this many columns of it, unless a row's numbers suggest a total.
LABEL_COLUMNS = 12
# Searching a table of up to this many rows for totals, or a list of this many levels, costs little.
SEARCHED_ROWS, SEARCHED_LEVELS = 10_000, 1_000
# By column, the type that a parser may try on its text.
Bare: TypeAlias = Mapping[int, type[pl.DataType]]
NO_TYPES: Bare = MappingProxyType({})


class Chunk(NamedTuple):
    """Consecutive rows of some columns, by the columns' positions."""

    rows: int
    cells: Mapping[int, Cells]
    place: Callable[[int], str]
    """Words one of these rows for a message: 'line 12 of houses.csv'."""
    positions: Callable[[], NDArray[Any]]
    """A rising number for each row, which is the same however the grid is cut into chunks."""
    words: Callable[[range], Words]
    """The text in some of these rows, whether its columns are opened or not."""
    first: bool
    last: bool
    notes: tuple[str, ...] = ()
    empty: tuple[int, ...] = ()
    """Rows of a file that have no cell filled."""
    raw: Callable[[range], str] | None = None
    """All that `words` would give, run together, if that is quicker to get."""
    texts: Callable[[], Iterable[Codes | Sequence[str | None]]] = tuple
    """The columns, or the stretches of them, that are cheap to search for labels."""
    all_words: Callable[[range], Words] | None = None
    """If `words` gives only the first LABEL_COLUMNS of text."""


class Span(NamedTuple):
    """A stretch of a grid that can be read by itself: in bytes for text, and otherwise in rows."""

    start: int
    stop: int
    line: int
    last: bool


class Unusable(Exception):
    """A column holds something, such as lists, that no regression can use."""


class Grid(ABC):
    name: str
    header: tuple[str, ...]
    rows: int | None = None
    empty = False
    small = False
    """Costly to read twice, and likely to fit in memory."""
    written = False
    """Laid out by a person or an export, as text files and workbooks are."""
    scanned = False
    """Its rows are reached only by running a query."""
    index_columns = 0
    """This many of the last columns are a frame's index, and are opened only by name."""
    headings: Sequence[str] = ()
    """What the frame given to `fit_arrays` called its first columns, if they are renamed."""
    parses_numbers = False
    """Its cells are text, but `chunks` can give numbers for the columns that are `bare`."""
    separator: str | None = None
    remarks: Mapping[int, str] = MappingProxyType({})
    """Notes on columns, with {} for the name."""

    @abstractmethod
    def stored(self, column: int) -> ColumnType | None:
        """The kind that a column is stored as, or None for text. Raises Unusable."""

    @abstractmethod
    def sample(self, columns: Sequence[int]) -> Chunk:
        """A few rows. It is marked `last` only if it is all of them."""

    @abstractmethod
    def chunks(
        self, columns: Sequence[int], bare: Bare = NO_TYPES, span: Span | None = None
    ) -> Iterator[Callable[[], Chunk]]:
        """At least one loader. A text column in `bare` may come back parsed as that type."""

    def spans(self) -> Sequence[Span | None]:
        """Stretches that cover the grid in order. None is all of it."""
        return [None]

    def text_columns(self) -> Sequence[int]:
        """Those that may hold a row's label, found without reading. An index is among them."""
        return range(len(self.header))

    def usable_columns(self) -> dict[int, ColumnType | None]:
        """How each is stored, by position. An index is not among them."""
        columns = {}
        for column in range(len(self.header) - self.index_columns):
            with suppress(Unusable):
                columns[column] = self.stored(column)
        return columns


def reading_with(option: str, value: str, origin: Origin) -> str:
    """Advice to give a reading option."""
    if origin == "file":
        return f"read the data with {spelled(option, value)}"
    return f"give plainfit.read(data, {option}={value!r})"


def with_last(items: Iterable[T], otherwise: T) -> Iterator[tuple[T, bool]]:
    """Each item and whether it is the last; `otherwise` if there are none."""
    iterator = iter(items)
    held = next(iterator, otherwise)
    for item in iterator:
        yield held, False
        held = item
    yield held, True
