"""The two things that every kind of input provides: a Source, and the Table it opens."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

from plainfit.blocks import Block, ColumnType
from plainfit.linalg import Mask

T = TypeVar("T")
# The rows that a job leaves out, whatever the unread cells of the named column may stand for.
Condition: TypeAlias = Callable[[Block, Mapping[str, ColumnType], str | None], Mask]

# A block holds about this many cells, so that memory does not grow with the rows.
BLOCK_CELLS = 2_000_000
# Work on about this many stays in the cache.
CACHED_CELLS = 400_000
SAMPLE_ROWS = 512


def loader_of(block: Block) -> Callable[[], Block]:
    """For a block that is read already."""
    return lambda: block


def block_rows(columns: int) -> int:
    return max(8_192, min(1_000_000, BLOCK_CELLS // max(columns, 1)))


def sample_rows(rows: int) -> slice:
    """Up to SAMPLE_ROWS of them, evenly spaced."""
    return slice(0, rows, max(1, -(-rows // SAMPLE_ROWS)))


class Series(NamedTuple):
    """The columns by which a lag finds its row. With no time, the rows' order serves."""

    time: str | None
    unit: str | None


@dataclass(frozen=True)
class Request:
    """The columns that a job needs, spelled as the user spelled them."""

    names: tuple[str, ...]
    everything: bool = False
    """Open all the other columns too."""
    as_labels: frozenset[str] = frozenset()
    """Used only as labels, as in `C(x)`: a number if every cell is one, else a category."""
    from_every_cell: frozenset[str] = frozenset()
    """Whose kind the job would refuse if a sample got it wrong, so that all their cells decide."""
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    """Kinds that a model remembers. They are applied, never inferred again."""
    every_row: bool = False
    """Each row needs an answer in its own place, so no row is taken for totals."""
    data_only: bool = False
    """The job numbers no rows, so blocks may go without totals and empty rows."""
    where: tuple[Condition, ...] = ()
    """Nothing is refused in the rows that these exclude."""
    finds_outliers: bool = False
    """The job's own sums show if a row dwarfs the others, so a long table need not look for one."""
    in_use: frozenset[str] | None = None
    """The columns by which totals are judged, if not simply the requested ones."""
    series: Series | None = None
    """If given, a name such as 'lag(x, 1)' that the table lacks is worked out from its rows."""


class Table(ABC):
    """Some columns of a source, with settled kinds, that can be read again and again."""

    types: Mapping[str, ColumnType]
    """By requested name; with `everything`, all the columns, in the source's order."""
    header: tuple[str, ...] = ()
    """The names of all the source's columns, opened or not."""
    rows: int | None
    """The row count, where it is known without reading."""

    @abstractmethod
    def sample(self) -> Block:
        """Up to about SAMPLE_ROWS rows, cheaply: evenly spaced if possible, else the first."""

    @abstractmethod
    def blocks(self) -> Iterator[Callable[[], Block]]:
        """One loader for each block, in order, and at least one.

        The iterator is advanced by one thread at a time. The loaders run side by side, so
        conversion belongs in them.
        """

    def parts(self) -> list["Table"]:
        """Tables that hold these rows in order, and that separate workers can read.

        A part's Revised carries the whole table, to be cut into parts again.
        """
        return [self]

    def revised(self, table: "Table | None") -> "Table":
        """The table of a Revised, which may have come from another process."""
        return table or self

    def searching_for_outliers(self) -> "Table | None":
        """The same, looking for a row that dwarfs the others, if that was left to the job."""
        return None


class Source(ABC):
    """An input whose paths are fixed, or whose columns are held, from the moment it is made."""

    name: str
    """For messages: 'houses.csv', 'the data frame'."""
    on_dask = False
    client: Any = None
    """On Dask, the client whose workers read it; None for the scheduler that Dask would use."""

    @abstractmethod
    def open(self, request: Request) -> Table:
        """Raises MissingColumn if a requested name is not there."""

    def verify(self) -> None:  # noqa: B027
        """Refuses if the input is no longer what it was when it was first read."""


class MissingColumn(Exception):
    """Raised by `open` for the caller to word, since only it can point into the formula."""

    def __init__(self, name: str, available: tuple[str, ...]) -> None:
        super().__init__(name, available)
        self.name = name
        self.available = available


class Revised(Exception):
    """Raised while reading, when later rows overturn what the first ones suggested.

    A part that cannot see the whole table gives None, and leaves the revising to the whole.
    """

    def __init__(self, table: Table | None) -> None:
        super().__init__(table)
        self.table = table


def with_restarts(table: Table, work: Callable[[Table], T]) -> T:
    """Do the first work on a table, starting again whenever the table is revised."""
    while True:
        try:
            return work(table)
        except Revised as revision:
            table = table.revised(revision.table)
