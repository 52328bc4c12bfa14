"""Excel and OpenDocument workbooks. The value of merged cells is stored in the top left one alone.

            [  price  ]  [  area  ]
            min    max   min    max
town  year                                 town  year  price_min  price_max  area_min  area_max
[Ely] 2020  ...                       ->   Ely   2020  ...
[   ] 2021  ...                            Ely   2021  ...
"""

import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from operator import itemgetter
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import polars as pl

from plainfit.blocks import MARKERS
from plainfit.data.formats.files import File, damaged, empty_file
from plainfit.data.formats.header import (
    HEAD_ROWS,
    header_of,
    looks_like_data,
    names_held,
    positions_of,
)
from plainfit.data.frames import FrameGrid
from plainfit.data.grid import Grid
from plainfit.data.options import Options, spelled
from plainfit.data.text.labels import label_of, number_text
from plainfit.errors import PlainfitError, in_quotes, listed

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_DAY = timedelta(days=1)
# A time of 24 hours or more, in a format such as h:mm, arrives as a date counted from this day.
_DAY_ZERO = datetime(1899, 12, 31)
_ODS_DURATION = re.compile(r"-?PT(\d+)H(\d\d)M(\d\d(?:\.\d+)?)S")
_DTYPES: list[tuple[set[type], Any]] = [
    ({float, int}, pl.Float64),
    ({bool}, pl.Boolean),
    ({date, datetime}, pl.Datetime("us")),
]


class Merge(NamedTuple):
    rows: range
    columns: range


def _ods_merges(stream: IO[bytes], sheet: str) -> Iterator[Merge]:
    """Calamine reports those of Excel's formats only."""
    content = zipfile.ZipFile(stream).read("content.xml")
    if b"-spanned=" not in content:
        return

    def count(element: ElementTree.Element, what: str) -> int:
        return max(int(element.get(f"{_TABLE}number-{what}", 1)), 1)

    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    table = next(each for each in tables if each.get(f"{_TABLE}name") == sheet)
    top = 0
    for row in table.iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if height * width > 1:
                yield Merge(range(top, top + height), range(left, left + width))
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def _spread(rows: Sequence[list[Any]], merge: Merge, sideways: bool) -> None:
    """Copy its value as far as the cells are empty: pandas overstates the spans of an ODS file."""
    top, left = merge.rows[0], merge.columns[0]
    stop = min(merge.columns.stop, len(rows[top])) if sideways else left + 1
    for at, row in enumerate(rows[top : merge.rows.stop]):
        if at and row[left] != "":
            return
        row[left] = rows[top][left]
        for column in range(left + 1, stop):
            if row[column] != "":
                break
            row[column] = row[left]


def _is_caption(rows: Sequence[list[Any]], merge: Merge) -> bool:
    """A title, a heading or a footnote: all that its row holds."""
    row = rows[merge.rows[0]]
    return len(merge.columns) > 1 and len(row) - row.count("") < 2


def _fill_body(rows: Sequence[list[Any]], merges: Sequence[Merge], header: int) -> None:
    # Under one merged name, cells that are merged alike only make a column wider.
    widened = {merge.columns for merge in merges if header in merge.rows}
    for merge in merges:
        if merge.rows[0] > header and not _is_caption(rows, merge):
            _spread(rows, merge, sideways=merge.columns not in widened)


def _join_tiers(
    head: list[list[str]], merges: Sequence[Merge], last: int, names: Sequence[str]
) -> None:
    """Rewrite as one row each header of several tiers that begins by row `last`."""
    wide = [merge for merge in merges if len(merge.columns) > 1]
    tops = {merge.rows[0] for merge in wide}
    for top in sorted(row for row in tops if row <= last and row - 1 not in tops):
        bottom = next(row for row in range(top, len(head) + 1) if row not in tops)
        if bottom + 1 >= len(head):
            continue
        spans = [slice(m.columns[0], m.columns.stop) for m in wide if m.rows[0] == bottom - 1]
        is_split = any(sum(map(bool, head[bottom][span])) > 1 for span in spans)
        # Below the tiers, pandas leaves a row for the names of the index.
        below = head[bottom + 1]
        has_gap = not any(below[min(span.start for span in spans) :])
        if not is_split or (not has_gap and any(map(looks_like_data, head[top : bottom + 1]))):
            continue
        for merge in wide:
            if top <= merge.rows[0] < bottom:
                if _is_caption(head, merge):
                    head[merge.rows[0]] = [""] * len(below)
                _spread(head, merge, sideways=True)
        joined = _joined(head[top : bottom + 1])
        unnamed = any(cell and not name for cell, name in zip(below, joined, strict=True))
        if has_gap and (unnamed or names_held(below, names) or not any(below)):
            joined = [cell or name for cell, name in zip(below, joined, strict=True)]
            bottom += 1
        head[top : bottom + 1] = [*([""] * len(joined) for _ in range(top, bottom)), joined]


def _joined(tiers: Sequence[Sequence[str]]) -> list[str]:
    """The lowest names if they all differ, and otherwise each column's names with _ between."""
    columns = [list(dict.fromkeys(filter(None, column))) for column in zip(*tiers, strict=True)]
    lowest = [column[-1] for column in columns if column]
    start = -1 if len(set(lowest)) == len(lowest) else 0
    return ["_".join(column[start:]) for column in columns]


class SheetGrid(FrameGrid):
    written = True

    def __init__(self, name: str, header: Sequence[str], cells: pl.DataFrame, line: int) -> None:
        super().__init__(name, header, cells.height, cells.to_series)
        self.first_line = line

    def place(self, row: int) -> str:
        return f"row {self.first_line + row} of {self.name}"


class _Sheet(NamedTuple):
    cells: Any
    merges: list[Merge]
    header_index: int
    header: tuple[str, ...]


def workbook_grid(file: File, options: Options, names: Sequence[str]) -> Grid:
    import python_calamine as calamine

    try:
        with file.open() as stream:
            book = calamine.load_workbook(stream)
        sheet = _choose_sheet(book, file, options, names)
    except calamine.PasswordError:
        raise PlainfitError(f"{file.name} has a password. Save a copy without one.") from None
    except calamine.CalamineError as error:
        raise damaged(file.name, "a workbook", error) from None
    name, rows = f"sheet {sheet.cells.name!r} of {file.name}", sheet.cells.to_python(False)
    if len(sheet.header) > len(rows[0]):
        raise PlainfitError(
            f"names gives {len(sheet.header)} columns, but {name} has {len(rows[0])}. Give one "
            "name for each."
        )
    _fill_body(rows, sheet.merges, sheet.header_index)
    del rows[: sheet.header_index + 1]
    while rows and _is_blank(rows[-1]):
        rows.pop()
    columns, remarks = {}, {}
    for position in range(len(sheet.header)):
        cells = list(map(itemgetter(position), rows))
        if set(map(type, cells)) & {time, timedelta} or any(map(_ods_duration, cells[:HEAD_ROWS])):
            cells = list(map(_in_days, cells))
            remarks[position] = "{} holds times or durations, and is read in days: 6:00 is 0.25."
        columns[str(position)] = _column(cells, options.decimal)
    grid = SheetGrid(name, sheet.header, pl.DataFrame(columns), sheet.header_index + 2)
    grid.remarks = remarks
    grid.empty_rows = np.flatnonzero([_is_blank(row) for row in rows])
    return grid


def _is_blank(row: Sequence[Any]) -> bool:
    return type(row[0]) is str and not any(str(cell).strip() for cell in row)


def _sheet(
    book: Any, name: str, file: File, options: Options, names: Sequence[str]
) -> _Sheet | None:
    """None if it is empty."""
    from python_calamine import MergedCellsNotSupported

    try:
        cells = book.get_sheet_by_name(name, load_merged_cells=True)
        corners = sorted(cells.merged_cell_ranges)
        merges = [Merge(range(a, c + 1), range(b, d + 1)) for (a, b), (c, d) in corners]
    except MergedCellsNotSupported:
        cells = book.get_sheet_by_name(name, load_merged_cells=False)
        with file.open() as stream:
            merges = list(_ods_merges(stream, name))
    first = cells.to_python(False, nrows=HEAD_ROWS + (options.header_row or 0))
    head = [[label_of(cell).strip() for cell in row] for row in first]
    if not any(map(any, head)):
        return None
    merges = [m for m in merges if m.rows[0] <= cells.end[0] and m.columns[0] <= cells.end[1]]
    early = [merge for merge in merges if merge.rows[0] < len(head)]
    for merge in early:
        _spread(head, merge, sideways=False)
    lines = range(1, len(head) + 1)
    found = header_of(head, lines, names, options, file.name)
    if early and options.header_row is None and options.names is None:
        _join_tiers(head, early, found[0], names)
        found = header_of(head, lines, names, options, file.name)
    return _Sheet(cells, merges, *found)


def _choose_sheet(book: Any, file: File, options: Options, names: Sequence[str]) -> _Sheet:
    """The visible sheet that holds the names, unless one is asked for."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    def filled(titles: Sequence[str]) -> dict[str, _Sheet]:
        return {t: sheet for t in titles if (sheet := _sheet(book, t, file, options, names))}

    if options.sheet is not None:
        title = _named(book, file.name, options.sheet)
        if not (sheets := filled([title])):
            raise empty_file(f"Sheet {title!r} of {file.name}")
        return sheets[title]
    listing = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    hidden = [each.name for each in listing if each.visible != SheetVisibleEnum.Visible]
    sheets = filled([each.name for each in listing if each.name not in hidden])
    held = {title: names_held(sheet.header, names) for title, sheet in sheets.items()}
    most, wanted = max(held.values(), default=-1), in_quotes(names)
    for title, sheet in filled(hidden if most < len(names) else []).items():
        if names_held(sheet.header, names) == len(names):
            raise PlainfitError(
                f"In {file.name}, only the hidden sheet {title!r} has {wanted or 'a table'}. To "
                f"use it, read the data with {spelled('sheet', title)}."
            )
    if not sheets:
        raise empty_file(file.name)
    best = [title for title in sheets if held[title] == most]
    if len(best) == 1:
        return sheets[best[0]]
    if not names:
        trouble = "has several sheets"
    elif most == len(names):
        trouble = f"has several sheets with {wanted}"
    else:
        trouble = f"has no sheet with {wanted}"
    contents = "".join(f"\n    {s}: {listed(sheets[s].header)}" for s in best[:20])
    raise PlainfitError(
        f"{file.name} {trouble}:{contents}\nChoose one: {spelled('sheet', best[0])}."
    )


def _named(book: Any, file: str, sheet: str | int) -> str:
    sheets: list[str] = book.sheet_names
    if isinstance(sheet, str) and (found := positions_of(sheet, sheets)):
        return sheets[found[0]]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(sheets):
        return sheets[int(sheet) - 1]
    raise PlainfitError(
        f"No sheet {sheet!r} in {file}. It has {in_quotes(sheets, most=20)}. "
        "Give a name, or a number counting from 1."
    )


def _ods_duration(cell: Any) -> re.Match[str] | None:
    """One that is negative, or of 24 hours or more, arrives as it is stored."""
    return _ODS_DURATION.fullmatch(cell) if type(cell) is str else None


def _in_days(cell: Any) -> Any:
    if found := _ods_duration(cell):
        hours, minutes, seconds = map(float, found.groups())
        cell = timedelta(0, seconds, minutes=minutes, hours=hours) * (-1 if cell[0] == "-" else 1)
    elif isinstance(cell, time):
        cell = datetime.combine(_DAY_ZERO, cell) - _DAY_ZERO
    elif isinstance(cell, date) and cell.year == 1900:
        cell = datetime.fromisoformat(cell.isoformat()) - _DAY_ZERO
    return cell / _DAY if isinstance(cell, timedelta) else cell


def _column(cells: list[Any], decimal: str | None) -> pl.Series:
    """Numbers, dates or booleans if that is all there is, and otherwise text."""
    kinds = set(map(type, cells))
    if kinds >= {date, datetime}:
        cells = [datetime.combine(c, time()) if type(c) is date else c for c in cells]
    if kinds == {str}:
        return pl.Series(cells, dtype=pl.String)
    texts = {cell for cell in cells if type(cell) is str} if str in kinds else set()
    if all(text.strip().lower() in MARKERS for text in texts):
        for types, dtype in _DTYPES:
            if kinds - {str} <= types:
                values = [None if type(cell) is str else cell for cell in cells] if texts else cells
                return pl.Series(values, dtype=dtype)
    mark = decimal or "."
    return pl.Series(
        [number_text(c).replace(".", mark) if type(c) is float else label_of(c) for c in cells]
    )
