"""Tables that are already in memory."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise, starmap
from typing import Any, cast

import numpy as np
import polars as pl

from plainfit.blocks import Codes, ColumnType
from plainfit.data import base, totals
from plainfit.data.columns import TEXT_TYPES, StoredColumn, column_of
from plainfit.data.grid import (
    LABEL_COLUMNS,
    NO_TYPES,
    NUMBER,
    SEARCHED_LEVELS,
    Bare,
    Chunk,
    Grid,
    Span,
    Words,
)
from plainfit.data.text.labels import label_of
from plainfit.errors import PlainfitError, counted
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices

# A bare array has no copy-on-write, so only a copy protects a fit from later edits to it.
COPIED_CELLS = 1_000_000
# Runs of memory shorter than this are cheaper to join than to fit one by one.
SHORTEST_PIECE = 16_384
# A frame this short is often read twice for its last digits, so its coded text is kept.
_KEPT_ROWS = 10_000
_WHOLE_CELLS = 50_000
_ARROW_TEXT = re.compile("(dictionary<values=)?(large_)?string")


class FrameGrid(Grid):
    """Columns fetched by position, each when first needed, so that unused ones cost nothing."""

    rows: int
    empty_rows: Indices | None = None
    """In a file, those with no cell filled."""

    def __init__(
        self, name: str, header: Sequence[str], rows: int, fetch: Callable[[int], Any]
    ) -> None:
        self.name = name
        self.header = tuple(header)
        self.rows = rows
        self.empty = not rows
        self.small = base.SAMPLE_ROWS < rows <= _KEPT_ROWS
        self._fetch = fetch
        self._columns: dict[int, StoredColumn] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_columns": {}}

    def column(self, position: int) -> StoredColumn:
        column = self._columns.get(position)
        if column is None:
            column = self._columns[position] = column_of(self._fetch(position))
        return column

    def stored(self, column: int) -> ColumnType | None:
        return self.column(column).stored

    def floats(self, columns: list[int]) -> Iterable[Floats] | None:
        """These columns, given in rising order, if they are doubles and short."""
        return None

    def place(self, row: int) -> str:
        return f"row {row + 1} of {self.name}"

    def sample(self, columns: Sequence[int]) -> Chunk:
        if self.rows <= base.SAMPLE_ROWS:
            return self._load(columns, slice(0, self.rows))
        # The last row stays out, since it may be a totals row.
        return self._load(columns, slice(0, self.rows - 1, base.sample_rows(self.rows).step))

    def chunks(
        self, columns: Sequence[int], bare: Bare = NO_TYPES, span: Span | None = None
    ) -> Iterator[Callable[[], Chunk]]:
        return (partial(self._load, columns, rows) for rows in self.runs(columns))

    def runs(self, columns: Sequence[int]) -> Iterator[slice]:
        """The rows of each block."""
        size = base.block_rows(len(columns))
        if self.rows <= min(size, SHORTEST_PIECE):
            yield slice(0, self.rows)
            return
        for first, end in pairwise(self._seams(columns)):
            count = -(-(end - first) // size)
            if count > 1:
                count += count % 2  # so that no thread of a pair idles through the last block
            edges = [first + (end - first) * block // count for block in range(count + 1)]
            yield from starmap(slice, pairwise(edges))

    def _seams(self, columns: Sequence[int]) -> list[int]:
        ends = {end for column in columns for end in accumulate(self.column(column).pieces)}
        seams = [0]
        if len(ends) * SHORTEST_PIECE <= self.rows:
            seams += sorted(ends - {0, self.rows})
        return [*seams, self.rows]

    def _load(self, columns: Sequence[int], wanted: slice) -> Chunk:
        cells = {column: self.column(column).take(wanted) for column in columns}
        rows = range(self.rows)[wanted]

        def within(part: range) -> slice:
            return slice(rows[part.start], rows[part.start] + len(part))

        empty = () if self.empty_rows is None else np.isin(rows, self.empty_rows).nonzero()[0]
        return Chunk(
            len(rows),
            cells,
            lambda row: self.place(rows[row]),
            lambda: np.arange(rows.start, rows.stop, rows.step),
            lambda part: self.words(within(part), LABEL_COLUMNS),
            rows.start == 0,
            wanted.stop == self.rows,
            empty=tuple(map(int, empty)),
            texts=lambda: self._texts(within(range(len(rows))), cells),
            all_words=lambda part: self.words(within(part), None),
        )

    def _texts(self, rows: slice, opened: Collection[int]) -> Iterator[Codes | list[str | None]]:
        """A workbook took far longer to read than all its text takes to search."""
        if self.written:
            yield from (_words(self._fetch(at), rows) for at in self._text_columns)
        for at, levels in self._declared_levels():
            is_new = at not in opened and len(levels) <= SEARCHED_LEVELS
            if is_new and totals.mentions_label("\n".join(map(str, levels.to_list()))):
                yield cast(Codes, self.column(at).take(rows))

    def _declared_levels(self) -> Iterator[tuple[int, Any]]:
        for at in self._text_columns[:LABEL_COLUMNS]:
            if isinstance(dtype := getattr(self._fetch(at), "dtype", None), pl.Enum):
                yield at, dtype.categories

    def text_columns(self) -> Sequence[int]:
        return self._text_columns

    @lazy
    def _text_columns(self) -> list[int]:
        opened = {at for at, column in self._columns.copy().items() if column.stored is NUMBER}
        others = (at for at in range(len(self.header)) if at not in opened)
        return [at for at in others if _may_be_text(self._fetch(at))]

    def words(self, rows: slice, most: int | None) -> Words:
        return {at: _words(self._fetch(at), rows) for at in self._text_columns[:most]}


def _may_be_text(values: Any) -> bool:
    if isinstance(values, pl.Series):
        return type(values.dtype) in TEXT_TYPES
    if type(values).__module__.startswith("pyarrow"):
        return _ARROW_TEXT.match(str(values.type)) is not None
    return getattr(getattr(values, "dtype", None), "kind", "O") in "OUT"


def _words(values: Any, rows: slice) -> list[str | None]:
    count = rows.stop - rows.start
    if isinstance(values, pl.Series):
        if type(values.dtype) not in TEXT_TYPES:
            return [None] * count
        return [values[rows.start]] if count == 1 else values.slice(rows.start, count).to_list()
    if type(values).__module__.startswith("pyarrow"):
        return list(values[rows].to_pylist())
    values = getattr(values, "array", values)
    if count == 1:
        cells = [values[rows.start]]
    else:
        cells = np.asarray(values if count == len(values) else values[rows], dtype=object).tolist()
    return [cell if isinstance(cell, str) else None for cell in cells]


class PandasGrid(FrameGrid):
    """The named levels of its index follow its columns. The others lie beyond its header."""

    def __init__(self, frame: Any) -> None:
        self._frame = held = frame.copy(deep=False)
        self._index = index = held.index
        self._types = held.dtypes.tolist()
        header = [_name(name) for name in held.columns.tolist()]
        names = {_name(name): level for level, name in enumerate(index.names) if name is not None}
        named = {name: level for name, level in names.items() if name not in header}
        self.index_columns = len(named)
        self._levels = list(dict.fromkeys([*named.values(), *range(index.nlevels)]))
        fetch = partial(_pandas_values, held, self._levels, {})
        super().__init__("the data frame", [*header, *named], len(index), fetch)

    def floats(self, columns: list[int]) -> Iterable[Floats] | None:
        # pandas builds a Series for each column that it gives, which is much of a small fit's time.
        if columns[-1] >= len(self._types) or set(self._types) != {np.dtype(float)}:
            return None
        if self.rows * len(self._types) > COPIED_CELLS:
            return None
        whole = self._frame.to_numpy().T
        whole.setflags(write=False)  # before pandas 3, it is a writable view of the user's rows
        return [whole[at] for at in columns]

    @lazy
    def _text_columns(self) -> list[int]:
        return [at for at, dtype in enumerate(self._types) if dtype.kind in "OU"]

    def _text_levels(self) -> dict[int, int]:
        """By position. A level's values are made when they are fetched, so only its type is."""
        types = [level.dtype for level in getattr(self._index, "levels", [self._index])]
        levels = enumerate(self._levels, len(self.header) - self.index_columns)
        return {at: level for at, level in levels if types[level].kind in "OU"}

    def text_columns(self) -> Sequence[int]:
        return [*self._text_columns, *self._text_levels()]

    def _declared_levels(self) -> Iterator[tuple[int, Any]]:
        types = ((at, self._types[at]) for at in self._text_columns[:LABEL_COLUMNS])
        return ((at, dtype.categories) for at, dtype in types if hasattr(dtype, "categories"))

    def words(self, rows: slice, most: int | None) -> Words:
        return dict(super().words(rows, most)) | {
            at: _words(self._index[rows].get_level_values(level), slice(0, rows.stop - rows.start))
            for at, level in self._text_levels().items()
        }


def _pandas_values(frame: Any, levels: Sequence[int], fetched: dict[int, Any], at: int) -> Any:
    if at not in fetched:
        names = frame.columns
        if at >= len(names):
            return frame.index.get_level_values(levels[at - len(names)])
        # By name is twice as fast, where a name is one column.
        plain = names.is_unique and names.nlevels == 1 and type(name := names[at]) is str
        series = frame[name] if plain else frame.iloc[:, at]
        fetched[at] = series.values if isinstance(series.dtype, np.dtype) else series.array
    return fetched[at]


def _name(name: Any) -> str:
    return label_of(str(name))


class PolarsGrid(FrameGrid):
    def __init__(self, frame: pl.DataFrame, name: str = "the data frame") -> None:
        self._frame = frame = frame.clone()
        self._types = list(map(type, frame.dtypes))
        super().__init__(name, frame.columns, frame.height, frame.to_series)

    def floats(self, columns: list[int]) -> Iterable[Floats] | None:
        is_short = self.rows * len(columns) <= _WHOLE_CELLS
        if not (is_short and {self._types[at] for at in columns} == {pl.Float64}):
            return None
        if len(self.header) > 2 * len(columns):
            return [self._fetch(at).to_numpy() for at in columns]
        series = self._frame.get_columns()
        return [series[at].to_numpy() for at in columns]

    @lazy
    def _text_columns(self) -> list[int]:
        return [at for at, kind in enumerate(self._types) if kind in TEXT_TYPES]


def frame_grid(data: Any) -> FrameGrid:
    if isinstance(data, pl.DataFrame):
        return PolarsGrid(data)
    library, kind = type(data).__module__.partition(".")[0], type(data).__name__
    families = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(data).__mro__}
    if ("pandas", "DataFrame") in families:
        return PandasGrid(data)
    if library == "pyarrow" and kind in ("Table", "RecordBatch"):
        return FrameGrid("the table", data.column_names, data.num_rows, data.column)
    if isinstance(data, Mapping):
        return _columns_grid(data)
    if ("pandas", "Series") in families and data.index.inferred_type == "string":
        return _columns_grid(data.to_dict())
    if families & {("pandas", "Series"), ("polars", "Series")} and data.name not in (None, ""):
        return frame_grid(data.to_frame())
    if isinstance(data, np.ndarray | np.void) and data.dtype.names:
        return _columns_grid({name: data[name] for name in data.dtype.names})
    kinds = set(map(type, data)) if isinstance(data, list | tuple) else ()
    if kinds and all(issubclass(each, Mapping) for each in kinds):
        names = dict.fromkeys(chain.from_iterable(data))
        return _columns_grid({name: [row.get(name) for row in data] for name in names})
    raise PlainfitError(_not_a_table(data))


def _not_a_table(data: Any) -> str:
    if isinstance(data, np.ndarray):
        return (
            "A NumPy array has no column names. Use plainfit.fit_arrays(X, y), or give a dict of "
            "columns such as {'x': X[:, 0], 'y': y}."
        )
    if type(data).__name__ == "Series":
        return "This Series has no name. Give it its column's, or put it in a dict: {'x': series}."
    empty = isinstance(data, list | tuple) and not data
    found = "an empty list" if empty else f"a value of type {type(data).__name__}"
    return (
        f"Cannot read {found} as a table. Give a path, a glob or a list of paths; a pandas, Polars "
        "or PyArrow table; a dict of columns; or a list of rows, each a dict."
    )


def _is_scalar(value: Any) -> bool:
    is_iterable = hasattr(value, "__iter__") and getattr(value, "ndim", 1) != 0
    return isinstance(value, str | bytes | os.PathLike) or not is_iterable


def _columns_grid(data: Mapping[Any, Any]) -> FrameGrid:
    """Scalars alone make one row; beside longer columns they are repeated."""
    share = COPIED_CELLS // max(len(data), 1)
    held = {name: _held(name, v, share) for name, v in data.items() if not _is_scalar(v)}
    rows = same_length(held) if held else 1
    same_index(held)
    for name in data.keys() - held.keys():
        held[name] = [data[name][()] if isinstance(data[name], np.ndarray) else data[name]] * rows
    columns = [held[name] for name in data]
    return FrameGrid("the data", [_name(name) for name in data], rows, columns.__getitem__)


def _held(name: Any, values: Any, most_copied: int) -> Any:
    library = type(values).__module__.partition(".")[0]
    if isinstance(values, np.ndarray):
        return values.copy() if values.size <= most_copied else values
    if isinstance(values, pl.Series):
        return values.clone()
    if isinstance(values, Mapping | set | frozenset) or hasattr(values, "columns"):
        raise PlainfitError(
            f"Column {name!r} is a {type(values).__name__}. Give its values in order, as a list."
        )
    if library == "pandas":
        return values.copy(deep=False) if hasattr(values, "array") else values.copy()
    return values if library == "pyarrow" else list(values)


def same_length(columns: Mapping[Any, Any]) -> int:
    lengths = {len(values): name for name, values in reversed(list(columns.items()))}
    if len(lengths) > 1:
        (one, first), (other, second) = list(lengths.items())[:2]
        raise PlainfitError(
            f"Column {first!r} has {counted(one, 'value')} but {second!r} has {other:,}. "
            "Give every column one value for each row."
        )
    return next(iter(lengths), 0)


def same_index(arguments: Mapping[Any, Any]) -> None:
    """Rows are paired by position, where pandas pairs them by index. The two must agree."""
    if (pd := sys.modules.get("pandas")) is None:
        return
    indexes = [
        (name, values.index)
        for name, values in arguments.items()
        if isinstance(values, pd.Series | pd.DataFrame)
    ]
    for (first, mine), (second, theirs) in pairwise(indexes):
        if len(mine) == len(theirs) and not mine.equals(theirs):
            for row, (one, other) in enumerate(zip(mine, theirs, strict=True)):
                if repr(one) != repr(other):
                    raise PlainfitError(
                        f"The indexes of {first!r} and {second!r} differ: row {row + 1:,} is "
                        f"labelled {one!r} in the first and {other!r} in the second.\n"
                        "To pair rows by label, give both one index, as with "
                        "b.reindex(a.index). To pair them by position, give b.to_numpy()."
                    )
