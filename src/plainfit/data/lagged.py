"""A table with the columns that `lag`, `lead` and `diff` stand for.

One pass gathers the time, the unit and the columns to lag. The lags are worked out once and kept
by row, and each later block takes its slice of them. All other columns are still streamed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, ColumnType, Values, joined, rows_at, taken
from plainfit.data import base
from plainfit.data.base import MissingColumn, Request, Series, Source, Table
from plainfit.data.formats.header import positions_of
from plainfit.data.panel import Panel
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.threads import in_order
from plainfit.data.periods import Timeline, distinct, refuse_as_time
from plainfit.errors import PlainfitError
from plainfit.formula import Lagged, columns_of, lag_named
from plainfit.formula.evaluation import Scope, evaluate, is_missing
from plainfit.formula.lags import sources_of, type_of
from plainfit.formula.nodes import required_columns
from plainfit.integers import unrounded, with_gaps
from plainfit.linalg import Indices
from plainfit.notes import Note

T = TypeVar("T")


def open_lagged(source: Source, request: Request) -> Table:
    """A column that has a lag's name is taken as it stands. Raises MissingColumn."""
    lags, plain = _split(request, ())
    try:
        table = source.open(plain)
        header, absent = table.header, None
    except MissingColumn as error:
        header, absent = error.available, error
    if (wanted := _split(request, header))[0] != lags:
        lags, plain = wanted
        table = source.open(plain)
    elif absent:
        raise absent
    return LaggedTable.of(Dataset(source, plain, table), request, lags) if lags else table


def _split(request: Request, header: tuple[str, ...]) -> tuple[list[Lagged], Request]:
    """The lags to work out, inner ones first, and the request for all else."""
    lags: dict[str, Lagged] = {}
    names: list[str] = []

    def add(name: str) -> None:
        if (lag := lag_named(name)) is None or positions_of(name, header):
            names.append(name)
        elif name not in lags:
            for inner in columns_of(lag.argument):
                add(inner)
            lags[name] = lag

    for name in request.names:
        add(name)
    assert request.series is not None
    names += filter(None, request.series if lags else ())
    types = {name: replace(type_, period=None) for name, type_ in request.types.items()}
    # Totals must be known before the lags are, so the job's sums cannot be waited for.
    plain = replace(request, types=types, series=None, finds_outliers=False)
    if request.in_use is not None:
        sources = sources_of(*(lag for name, lag in lags.items() if name in request.in_use))
        plain = replace(plain, in_use=request.in_use.union(sources))
    return list(lags.values()), replace(plain, names=tuple(dict.fromkeys(names)))


@dataclass(frozen=True)
class LagColumns:
    """The lags of every row."""

    columns: Mapping[str, Values]
    rows: int
    notes: tuple[Note, ...]

    def added_to(self, block: Block, rows: Indices | slice | None = None) -> Block:
        if rows is None:
            assert block.start is not None
            rows = slice(block.start, block.start + block.rows)
            if rows.stop > self.rows:
                raise PlainfitError(
                    "The data has gained rows since its lags were worked out: it has changed.\n"
                    "Fit the model again, or go back to the original data."
                )
        columns = {name: taken(values, rows) for name, values in self.columns.items()}
        return replace(block, columns={**block.columns, **columns}, notes=block.notes + self.notes)

    def before(self, function: Callable[[Block], T], block: Block) -> T:
        return function(self.added_to(block))


@dataclass(eq=False)
class LaggedTable(Table):
    plain: Dataset
    request: Request
    lags: Sequence[Lagged]
    types: Mapping[str, ColumnType]
    held: LagColumns
    _sample: Block

    def __post_init__(self) -> None:
        self.header, self.rows = self.plain.table.header, self.plain.table.rows

    @staticmethod
    def of(plain: Dataset, request: Request, lags: Sequence[Lagged]) -> "LaggedTable":
        return plain.with_restarts(partial(_worked_out, request, lags))

    def sample(self) -> Block:
        return self._sample

    def blocks(self) -> Iterator[Callable[[], Block]]:
        return (partial(self._loaded, load) for load in in_order(self.plain.table.blocks()))

    def revised(self, table: Table | None) -> Table:
        plain = replace(self.plain, table=self.plain.table.revised(table))
        return self.of(plain, self.request, self.lags)

    def _loaded(self, load: Callable[[], Block]) -> Block:
        return self.held.added_to(load())


def _worked_out(request: Request, lags: Sequence[Lagged], plain: Dataset) -> LaggedTable:
    assert request.series is not None
    time, types = request.series.time, dict(plain.table.types)
    if time is not None:
        refuse_as_time(time, types[time])
        if time in request.types:
            types[time] = replace(types[time], period=request.types[time].period)
    read = [*columns_of(*(lag.argument for lag in lags)), *filter(None, request.series)]
    whole, sample, sampled = _gathered(
        plain, [name for name in read if name in plain.request.names]
    )
    reach = max(abs(lag.distance) for lag in lags)
    timeline, rows, line = _lined_up(whole, request.series, types, reach)
    if timeline is not None:
        types[timeline.name] = replace(timeline.type_, period=timeline.period)
    columns = dict(whole.columns)
    for lag in lags:
        types[lag.name] = type_of(lag, types)
        others = _rows_at_distance(whole.rows, rows, line, lag.distance)
        columns[lag.name] = _values(lag, Block(whole.rows, columns), Scope(types), others)
    for lag in lags:
        if lag.name not in request.names:
            del types[lag.name]
    kept = {lag.name: columns[lag.name] for lag in lags if lag.name in types}
    held = LagColumns(kept, whole.rows, tuple(timeline.notes()) if timeline else ())
    return LaggedTable(plain, request, lags, types, held, held.added_to(sample, sampled))


def _gathered(data: Dataset, names: Sequence[str]) -> tuple[Block, Block, Indices]:
    """These columns in full; and a sample of all the columns, with its rows' places."""
    found = [each for part in data.by_part(partial(_picked, names), _listed) for each in part]
    blocks = [block for block, _ in found]
    columns = {name: joined([block.columns[name] for block in blocks]) for name in names}
    starts = np.cumsum([0, *(block.rows for block in blocks)]).tolist()
    blank = (at + row for at, block in zip(starts, blocks, strict=False) for row in block.empty)
    # Any block before the first that has rows has none, so the sample's places are the table's.
    first, sample = next((each for each in found if each[0].rows), found[0])
    assert sample is not None
    return (
        Block(starts[-1], columns, empty=tuple(blank)),
        sample,
        np.r_[base.sample_rows(first.rows)],
    )


def _picked(names: Sequence[str], block: Block) -> tuple[Block, Block]:
    columns = {name: block.columns[name] for name in names}
    sample = rows_at(block, np.r_[base.sample_rows(block.rows)])
    return Block(block.rows, columns, empty=block.totals + block.empty), sample


def _listed(_: int, results: Iterator[tuple[Block, Block]]) -> list[tuple[Block, Block | None]]:
    """With only the first sample that has rows."""
    found: list[tuple[Block, Block | None]] = []
    has_sample = False
    for block, sample in results:
        found.append((block, None if has_sample else sample))
        has_sample = has_sample or bool(block.rows)
    return found


def _lined_up(
    whole: Block, series: Series, types: Mapping[str, ColumnType], reach: int
) -> tuple[Timeline | None, Indices, Indices]:
    """The rows that have a place in a series, as `Panel.lined_up` gives them."""
    placed = np.ones(whole.rows, dtype=bool)
    placed[list(whole.empty)] = False
    for name in filter(None, series):
        placed &= ~is_missing(whole.columns[name])
    rows, (time, unit) = None if placed.all() else np.flatnonzero(placed), series
    units = None if unit is None else taken(whole.columns[unit], rows)
    times = timeline = None
    if time is not None:
        times = taken(unrounded(cast(NDArray[Any], whole.columns[time])), rows)
        timeline = Timeline.of(time, types[time], distinct(times))
    named = None if unit is None else (unit, types[unit])
    order, line = Panel(int(np.count_nonzero(placed)), units, times).lined_up(
        timeline, named, reach
    )
    return timeline, order if rows is None else rows[order], line


def _rows_at_distance(count: int, rows: Indices, line: Indices, distance: int) -> Indices:
    """For each row of the table, the one that lies so many periods before it, or -1."""
    # Except near a gap or a unit's end, it lies as many places before on the line.
    found = np.roll(rows, distance)
    near_gap = np.flatnonzero(line - np.roll(line, distance) != distance)
    wanted = line[near_gap] - distance
    at = np.minimum(line.searchsorted(wanted), len(line) - 1)
    found[near_gap] = np.where(line[at] == wanted, rows[at], -1)
    others = np.full(count, -1, dtype=np.intp)
    others[rows] = found
    return others


@np.errstate(all="ignore")
def _values(lag: Lagged, whole: Block, scope: Scope, others: Indices) -> Values:
    values, absent = evaluate(lag.argument, whole, scope), others < 0
    if isinstance(values, Codes):
        return Codes(np.where(absent, -1, values.codes[others]), values.labels)
    # What is undefined, as log(-1) is, must not pass for a gap. A fit refuses infinity.
    if (undefined := np.isnan(values)).any():
        for name in required_columns(lag.argument):
            undefined &= ~is_missing(whole.columns[name])
        values = np.where(undefined, np.inf, values) if undefined.any() else values
    earlier = with_gaps(taken(values, others), absent)
    if not lag.differenced:
        return earlier
    now, earlier = np.asarray(values, dtype=np.float64), np.asarray(earlier)
    return np.where(np.isinf(now) & np.isinf(earlier), np.inf, now - earlier)
