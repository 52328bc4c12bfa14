"""Sources whose rows Dask's workers read: a Dask DataFrame, or files with a client."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from plainfit.blocks import Block, ColumnType
from plainfit.data.base import MissingColumn, Request, Source, Table
from plainfit.data.frames import frame_grid
from plainfit.data.grid import NO_TYPES, Bare, Chunk, Grid, Span
from plainfit.data.options import Options
from plainfit.data.source import DEFAULTS, FileSource, grid_table
from plainfit.data.table import GridTable
from plainfit.data.text.convert import Strays
from plainfit.data.text.labels import tidy
from plainfit.data.text.numerals import Style
from plainfit.data.text.reading import Reading
from plainfit.data.text.rules import FormCounts, Rule, Setting, decide, kind_of, shown_style
from plainfit.data.totals import suspicion
from plainfit.data.totals.ledger import Verdict
from plainfit.errors import PlainfitError

_NAME = "the Dask frame"


def import_dask(package: str = "dask") -> Any:
    try:
        import dask
        import distributed
    except ModuleNotFoundError:
        raise PlainfitError(
            'Dask is not installed.\nAdd it with: pip install "dask[dataframe,distributed]"'
        ) from None
    return {"dask": dask, "distributed": distributed}[package]


@contextmanager
def worded_failures(client: Any) -> Iterator[None]:
    """Surrounds every computation, so that a lost cluster is a refusal."""
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    if client is not None and client.status != "running":
        raise PlainfitError(
            "The Dask client that the rows are read through is closed, or has lost its scheduler.\n"
            "Fit again with an open client. model.save, done beforehand, keeps a model."
        )
    try:
        yield
    except (KilledWorker, CommClosedError, CancelledError) as failure:
        raise PlainfitError(
            f"The Dask cluster could not finish: {failure}\n"
            "Check that the scheduler is up, and look in the workers' logs."
        ) from None


def is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and hasattr(data, "columns") and data.ndim == 2


def with_client(source: Source, client: Any) -> Source:
    if not (hasattr(client, "compute") and hasattr(client, "gather")):
        raise PlainfitError(
            f"client must be a Dask client, not a {type(client).__name__}.\n"
            'Make one with dask.distributed.Client("tcp://...").'
        )
    if isinstance(source, DaskFrameSource):
        return DaskFrameSource(source.frame, client, source.options)
    if not isinstance(source, FileSource):
        raise PlainfitError(
            f"A client's workers read files or a Dask DataFrame, and {source.name} is in this "
            "process's memory.\nLeave out client: that is faster than sending the rows."
        )
    return _OnCluster(source, client)


class _OnCluster(Source):
    on_dask = True

    def __init__(self, source: Source, client: Any) -> None:
        self.name, self.client, self._source = source.name, client, source

    def open(self, request: Request) -> Table:
        table = self._source.open(request)
        self.name = self._source.name
        return table

    def verify(self) -> None:
        self._source.verify()


class DaskFrameSource(Source):
    """The first partition with rows settles the kinds of stored columns, and of plain labels.

    Other text is tallied in every partition, so that 1.234 or 01/02/2020 means one thing in all.
    """

    name, on_dask = _NAME, True

    def __init__(self, frame: Any, client: Any = None, options: Options = DEFAULTS) -> None:
        self.frame, self.client, self.options = frame.copy(), client, options

    def open(self, request: Request) -> Table:
        frame, header = self.frame, tuple(map(str, self.frame.columns))
        options = self.options
        # A frame's totals are known by their labels, and each look for them is a round trip.
        if not any(dtype.kind in "OU" for dtype in (*frame.dtypes, frame.index.dtype)):
            options = replace(options, totals="keep")
        if not request.everything:
            wanted = {tidy(name).casefold() for name in request.names}
            chosen = [name for name in frame.columns if tidy(str(name)).casefold() in wanted]
            # With no column at all, a partition would not know its length.
            frame = frame[chosen or list(frame.columns[:1])]
        partitions = _Partitions(frame.to_delayed(), self.client)
        look = partitions.first_look(opener := _Opener(request, options), header)
        types, text = dict(look.types), []
        for name, position in look.positions.items():
            if position >= len(frame.columns):
                continue
            column, type_ = frame[frame.columns[position]], types[name]
            if column.dtype == "category":
                # Each partition of such a column declares only the levels that it holds.
                if not column.cat.known:
                    types[name] = replace(type_, levels=None)
            elif column.dtype.kind in "OU" and (type_.kind != "category" or type_.codes):
                text.append(name)
        rules = _rules(partitions, opener, text) if text else {}
        held = {name: kind for name, kind in types.items() if name not in rules}
        opener = _Opener(replace(request, types={**request.types, **held}), options, rules)
        types |= {name: rule.type for name, rule in rules.items()}
        sample = (partitions.first_look(opener, header) if rules else look).sample
        whole = partitions
        if frame is not self.frame:
            whole = _Partitions(self.frame.to_delayed(), self.client)
        table = PartitionedTable(partitions, whole, opener, sample, types, header)
        return table.revised(None) if table.may_end_in_totals() else table


class _Look(NamedTuple):
    types: dict[str, ColumnType]
    positions: dict[str, int]
    sample: Block


@dataclass(frozen=True)
class _Opener:
    """Opens a partition, on the worker that holds it."""

    request: Request
    options: Options
    rules: Mapping[str, Rule] = field(default_factory=dict)
    verdict: Verdict | None = None
    starts: Sequence[int] = ()
    """The rows before each partition, if there is a verdict on totals."""
    strays: Mapping[str, Strays] = field(default_factory=dict)

    def opened(self, grid: Grid) -> GridTable:
        table = grid_table(Reading([grid], self.options), self.request, "frame")
        # A partition's own later rows must not revise the whole table.
        rules = {name: rule._replace(final=True) for name, rule in table.rules.items()}
        return replace(table, rules={**rules, **self.rules})

    def table(self, partition: Any, at: int) -> GridTable:
        grid = frame_grid(partition)
        grid.name = f"partition {at} of {_NAME}"
        table = replace(self.opened(grid), origin="partition", strays=dict(self.strays))
        if self.verdict is not None:
            moved = self.verdict._replace(keys=self.verdict.keys - self.starts[at])
            table.reading.verdicts[frozenset(table.in_use)] = moved
        return table

    def is_suspect(self, from_end: bool, partition: Any, at: int) -> tuple[int, bool]:
        """The partition's length, and whether its first or last rows may hold totals."""
        rows = (partition.tail if from_end else partition.head)(suspicion.SHORT_ROWS)
        return len(partition), self.opened(frame_grid(rows)).shows_totals()

    def look(self, partition: Any, at: int) -> _Look | MissingColumn:
        try:
            table = self.table(partition, at)
        except MissingColumn as absent:
            return absent
        positions = {name: each.positions[0] for name, each in table.fields.items()}
        return _Look(dict(table.types), positions, table.sample())

    def tallies(self, names: Sequence[str], partition: Any, at: int) -> list[FormCounts]:
        table = self.table(partition, at)
        reading, fields = table.reading, [table.fields[name] for name in names]
        tallies: list[FormCounts] = [Counter() for _ in names]
        for load in reading.grids[0].chunks([each.positions[0] for each in fields]):
            chunk = load()
            for tally, each in zip(tallies, fields, strict=True):
                tally.update(reading.tally(chunk, each, 0))
        return tallies


@dataclass(frozen=True)
class _Partitions:
    delayed: Sequence[Any]
    client: Any

    def tasks(self, function: Callable[[Any, int], Any]) -> Iterator[Any]:
        task = import_dask().delayed(function, pure=False)
        return (task(partition, at) for at, partition in enumerate(self.delayed))

    def compute(self, *tasks: Any) -> Any:
        with worded_failures(self.client):
            return import_dask().compute(*tasks, scheduler=self.client)

    def fetched(self) -> Iterator[Any]:
        return (self.compute(partition)[0] for partition in self.delayed)

    def first_look(self, opener: _Opener, header: tuple[str, ...]) -> _Look:
        for task in self.tasks(opener.look):
            look: _Look | MissingColumn = self.compute(task)[0]
            if isinstance(look, MissingColumn):
                raise MissingColumn(look.name, header)
            found = look
            if found.sample.rows:
                break
        return found


def _rules(partitions: _Partitions, opener: _Opener, names: Sequence[str]) -> dict[str, Rule]:
    request = opener.request
    parts = partitions.compute(*partitions.tasks(partial(opener.tallies, names)))
    tallies = {name: sum(own, Counter[str]()) for name, *own in zip(names, *parts, strict=True)}
    kinds = {
        name: request.types.get(name) or kind_of(tally, name in request.as_labels)
        for name, tally in tallies.items()
    }

    def shows(style: Style) -> bool:
        return any(kinds[n].kind == "number" and shown_style(tallies[n]) == style for n in names)

    setting = Setting(opener.options, None, shows)
    return {name: decide(tallies[name], kinds[name], setting, final=True) for name in names}


def _length(partition: Any, at: int) -> int:
    return len(partition)


class _Streamed(Grid):
    """All the partitions as one grid."""

    def __init__(self, partitions: _Partitions) -> None:
        self._partitions = partitions
        self._first = frame_grid(next(filter(len, partitions.fetched())))
        self.name, self.header = _NAME, self._first.header
        self.index_columns = self._first.index_columns

    def stored(self, column: int) -> ColumnType | None:
        return self._first.stored(column)

    def text_columns(self) -> Sequence[int]:
        return self._first.text_columns()

    def sample(self, columns: Sequence[int]) -> Chunk:
        return self._first.sample(columns)

    def chunks(
        self, columns: Sequence[int], bare: Bare = NO_TYPES, span: Span | None = None
    ) -> Iterator[Callable[[], Chunk]]:
        start = 0
        for at, partition in enumerate(self._partitions.fetched()):
            grid = frame_grid(partition)
            grid.name = f"partition {at} of {_NAME}"
            for load in grid.chunks(columns):
                chunk = load()
                positions = partial(np.add, chunk.positions(), start)
                yield partial(chunk._replace, positions=positions)
            start += grid.rows


@dataclass(eq=False, repr=False)
class PartitionedTable(Table):
    rows = None

    partitions: _Partitions
    whole: _Partitions
    """With all the frame's columns. Dask may cut it otherwise than `partitions`."""
    opener: _Opener
    first_rows: Block
    types: Mapping[str, ColumnType]
    header: tuple[str, ...]

    def sample(self) -> Block:
        return self.first_rows

    def may_end_in_totals(self) -> bool:
        """A short frame may hold them anywhere. In a long one, the workers look for the rest."""
        if self.opener.request.every_row or self.opener.options.totals == "keep":
            return False
        for from_end in (False, True):
            tasks = list(self.whole.tasks(partial(self.opener.is_suspect, from_end)))
            looks = (self.whole.compute(task)[0] for task in tasks[:: -1 if from_end else 1])
            rows, is_suspect = next((look for look in looks if look[0]), (0, False))
            if is_suspect or 0 < rows * len(tasks) <= suspicion.SHORT_ROWS:
                return True
        return False

    def revised(self, table: Table | None) -> Table:
        """The partitions come here one at a time, to be searched for totals and stray cells."""
        whole = self.opener.opened(_Streamed(self.whole))
        whole.judge_totals()
        whole.count_strays()
        lengths = self.partitions.compute(*self.partitions.tasks(_length))
        starts = [0, *accumulate(lengths)]
        opener = replace(self.opener, verdict=whole.verdict, starts=starts, strays=whole.strays)
        return replace(self, opener=opener)

    def delayed_parts(self) -> list[Any]:
        """A task for each partition, which gives it as a Table."""
        return list(self.partitions.tasks(self.opener.table))

    def blocks(self) -> Iterator[Callable[[], Block]]:
        for at, partition in enumerate(self.partitions.fetched()):
            yield from self.opener.table(partition, at).blocks()
