"""The files that paths, globs and folders name, and the columns that their folders give.

A file at year=2024/part-0.parquet has a column named year.
"""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from itertools import takewhile
from pathlib import PurePath
from typing import Any, TypeAlias, cast
from urllib.parse import unquote

import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data.formats.header import positions_of
from plainfit.data.grid import NO_TYPES, Bare, Chunk, Grid, Span
from plainfit.errors import PlainfitError, listed, shell_word, suggestion

Partition: TypeAlias = dict[str, str | None]

SUFFIXES = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather", ".ipc", ".arrows"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), "workbook"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz"), "archive"),
    ".dta": "stata",
    ".sav": "spss",
    ".zsav": "spss",
}
_TABLE_SUFFIXES = {*SUFFIXES, ".csv", ".tsv", ".xls"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Excel's lock files, and Spark's _SUCCESS and _temporary/. Neither _2024.csv nor _id=7/ is one.
_WORK_FILE = re.compile(r"~\$.*|_[^.=]*")


def suffix_of(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def paths_of(patterns: Sequence[Any]) -> list[str]:
    paths = [path for pattern in patterns for path in _matches(pattern)]
    # A shell expands a pattern before it arrives here.
    left_over = re.compile(r"(^|/)(_temporary/|_SUCCESS$|~\$[^/]*$)")
    return [path for path in paths if not left_over.search(path.replace(os.sep, "/"))] or paths


def _matches(pattern: Any) -> list[str]:
    if not isinstance(pattern, str | os.PathLike):
        raise PlainfitError(f"Expected a path, but found a value of type {type(pattern).__name__}.")
    path = os.path.expanduser(os.fsdecode(pattern))
    if path != "-" and os.path.isdir(path):
        return _tables_in(path)
    if path == "-" or os.path.exists(path):
        return [path]
    # Brackets are taken as part of a name first, and as a set of characters second.
    for spelling in (path.replace("[", "[[]"), path) if "\0" not in path else ():
        if found := _globbed(spelling):
            return found
    raise PlainfitError(_not_found(path))


def _globbed(pattern: str) -> list[str]:
    """As with hidden files, a work file is matched only by a pattern that begins as it does."""
    asked = [part for part in PurePath(pattern).parts if part.startswith(("_", "~$"))]

    def is_skipped(part: str) -> bool:
        return bool(_WORK_FILE.fullmatch(part)) and not any(fnmatch(part, each) for each in asked)

    found = filter(os.path.isfile, glob.glob(pattern, recursive=True))
    return sorted(path for path in found if not any(map(is_skipped, PurePath(path).parts)))


def _tables_in(folder: str) -> list[str]:
    if os.path.isdir(os.path.join(folder, "_delta_log")):
        raise PlainfitError(
            f"{folder} is a Delta table, whose files also hold rows that were deleted. Give "
            "polars.scan_delta(path) as the data."
        )
    found = _globbed(os.path.join(glob.escape(folder), "**", "*"))
    tables = [path for path in found if suffix_of(path) in _TABLE_SUFFIXES] or found
    # A link such as latest/ would give its rows twice.
    root, distinct = os.path.realpath(folder), {}
    for path in tables:
        real = os.path.realpath(path)
        if real not in distinct or real == os.path.join(root, os.path.relpath(path, folder)):
            distinct[real] = path
    tables, suffixes = sorted(distinct.values()), Counter(map(suffix_of, tables))
    if not tables:
        raise PlainfitError(f"The folder {folder} holds no table. Check the path.")
    if len(suffixes) > 1:
        kinds = listed([f"*{suffix}" for suffix in sorted(suffixes)])
        pattern = os.path.join(folder, "**", "*" + suffixes.most_common(1)[0][0])
        raise PlainfitError(
            f"The folder {folder} holds files of several kinds: {kinds}. Name one file, or several "
            f"with a pattern such as {shell_word(pattern)}."
        )
    return tables


def _not_found(path: str) -> str:
    if re.match(r"\w+://", path):
        return f"{path} is an address, and only files are read. Download it first."
    folder, name = os.path.split(path)
    readable = os.path.isdir(folder or ".") and os.access(folder or ".", os.R_OK)
    near = suggestion(name, os.listdir(folder or ".")) if readable else ""
    verb = "matches" if re.search(r"[*?]", path) else "named"
    return f"No file {verb} {path[:200]!r}. {near or 'Check the path.'}"


def partitions(paths: Sequence[str]) -> list[Partition]:
    """From folders named key=value, up to the nearest other folder that holds all the paths."""
    folders = [os.path.abspath(path).split(os.sep)[:-1] for path in paths]
    root = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
    while root and "=" in folders[0][root - 1]:
        root -= 1
    pairs = (
        [map(unquote, name.split("=", 1)) for name in f[root:] if "=" in name] for f in folders
    )
    return [{key: None if v == _HIVE_NULL else v for key, v in found} for found in pairs]


def with_folder_columns(grid: Grid, partition: Partition, by_name_only: bool) -> Grid:
    """A column of the file itself wins. `by_name_only` keeps the others out of `.`."""
    added = {key: value for key, value in partition.items() if not positions_of(key, grid.header)}
    return cast(Grid, _Extended(grid, added, by_name_only)) if added else grid


class _Extended:
    """A grid, with constant text columns after its own."""

    def __init__(self, grid: Grid, added: Partition, by_name_only: bool) -> None:
        self._grid, self._by_name_only = grid, by_name_only
        self._values = dict(enumerate(added.values(), len(grid.header)))
        self.header = (*grid.header, *added)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle asks before there is a grid
            raise AttributeError(name)
        return getattr(self._grid, name)

    def stored(self, column: int) -> ColumnType | None:
        return None if column in self._values else self._grid.stored(column)

    def usable_columns(self) -> dict[int, ColumnType | None]:
        added = () if self._by_name_only else self._values
        return self._grid.usable_columns() | dict.fromkeys(added)

    def sample(self, columns: Sequence[int]) -> Chunk:
        return self._load(columns, partial(self._grid.sample, self._own(columns)))

    def chunks(
        self, columns: Sequence[int], bare: Bare = NO_TYPES, span: Span | None = None
    ) -> Iterator[Callable[[], Chunk]]:
        loaders = self._grid.chunks(self._own(columns), bare, span)
        return (partial(self._load, columns, load) for load in loaders)

    def _own(self, columns: Sequence[int]) -> list[int]:
        return [column for column in columns if column not in self._values]

    def _load(self, columns: Sequence[int], load: Callable[[], Chunk]) -> Chunk:
        chunk = load()
        added = {
            column: pl.repeat(self._values[column], chunk.rows, dtype=pl.String, eager=True)
            for column in columns
            if column in self._values
        }
        return chunk._replace(cells={**chunk.cells, **added})
