"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from plainfit.errors import PlainfitError, listed
from plainfit.sources.files import File, damaged, empty_file
from plainfit.sources.frames import FrameGrid
from plainfit.sources.grid import Grid
from plainfit.sources.header import HEAD_ROWS, header_of, names_held, positions_of
from plainfit.sources.labels import MARKERS, number_text
from plainfit.sources.options import Options, spelled


class SheetGrid(FrameGrid):
    written = True

    def __init__(
        self, name: str, header: Sequence[str], lines: pl.Series, fetch: partial[pl.Series]
    ) -> None:
        super().__init__(name, header, len(lines), fetch)
        self.lines = lines

    def place(self, row: int) -> str:
        return f"row {self.lines[row]} of {self.name}"


def workbook_grid(file: File, options: Options, names: Sequence[str]) -> Grid:
    import fastexcel

    try:
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
        sheet, index, header = _choose_sheet(book, file.name, options, names)
        # As text, numbers are rounded to 9 decimals; as numbers, text is blanked. So read both.
        text, numbers = (_cells(book, sheet, kind)[index + 1 :] for kind in ("string", "float"))
        if options.decimal == "," or _has_commas(text):
            # The text 1.234 may then be a thousand. Only true numbers can be read as booleans.
            truths = _cells(book, sheet, "boolean")[index + 1 :]
            numbers = pl.DataFrame(
                [n.set(t.is_null(), None) for n, t in zip(numbers, truths, strict=True)]
            )
    except fastexcel.FastExcelError as error:
        raise damaged(file.name, "a workbook", error) from None
    if len(header) > text.width:
        raise PlainfitError(
            f"names gives {len(header)} columns, but sheet {sheet!r} of {file.name} has "
            f"{text.width}. Give one name for each."
        )
    filled = text.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    kept = filled.arg_true()
    if options.keep_empty_rows and len(kept):
        kept = pl.int_range(kept[-1] + 1, eager=True)
    name = file.name if len(book.sheet_names) == 1 else f"sheet {sheet!r} of {file.name}"
    fetch = partial(_column, text[kept], numbers[kept], options.decimal)
    return SheetGrid(name, header, kept + (index + 2), fetch)


def _cells(book: Any, sheet: str, kind: str, rows: int | None = None) -> pl.DataFrame:
    cells = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind)
    frame: pl.DataFrame = cells.to_polars()
    return frame


def _has_commas(text: pl.DataFrame) -> bool:
    return any(column.str.contains("[0-9],[0-9]").any() for column in text)


def _choose_sheet(
    book: Any, file: str, options: Options, names: Sequence[str]
) -> tuple[str, int, tuple[str, ...]]:
    """The sheet that holds the names, with its header's index and cells."""
    headers = {}
    sheets = book.sheet_names if options.sheet is None else [_named(book, file, options.sheet)]
    for sheet in sheets:
        head = _cells(book, sheet, "string", HEAD_ROWS + (options.header_row or 0))
        rows = [[cell or "" for cell in row] for row in head.rows()]
        if any(cell.strip() for row in rows for cell in row):
            headers[sheet] = header_of(rows, range(1, len(rows) + 1), names, options, file)
    if not headers:
        raise empty_file(file if options.sheet is None else f"Sheet {sheets[0]!r} of {file}")
    held = {sheet: names_held(header, names) for sheet, (_, header) in headers.items()}
    best = [sheet for sheet in headers if held[sheet] == max(held.values())]
    if len(best) == 1:
        return best[0], *headers[best[0]]
    wanted = listed([repr(name) for name in names])
    if not names:
        trouble = "has several sheets"
    elif held[best[0]] == len(names):
        trouble = f"has several sheets with {wanted}"
    else:
        trouble = f"has no sheet with {wanted}"
    contents = "".join(f"\n    {s}: {listed(headers[s][1])}" for s in best[:20])
    raise PlainfitError(f"{file} {trouble}:{contents}\nChoose one: {spelled('sheet', best[0])}.")


def _named(book: Any, file: str, sheet: str | int) -> str:
    sheets: list[str] = book.sheet_names
    if isinstance(sheet, str) and (found := positions_of(sheet, sheets)):
        return sheets[found[0]]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(sheets):
        return sheets[int(sheet) - 1]
    raise PlainfitError(
        f"No sheet {sheet!r} in {file}. It has {listed([repr(name) for name in sheets], most=20)}. "
        "Give a name, or a number counting from 1."
    )


def _column(
    texts: pl.DataFrame, numbers: pl.DataFrame, decimal: str | None, position: int
) -> pl.Series:
    """Numbers if that is all there is, and otherwise text with the numbers spelled in full."""
    text, values = texts.to_series(position), numbers.to_series(position)
    shown = text.cast(pl.Float64, strict=False)
    # Dates and booleans have values too, but their text says what they are.
    is_number = shown.is_not_null() & values.is_not_null()
    others = text.filter(~is_number).drop_nulls().str.strip_chars().str.to_lowercase()
    if is_number.any() and others.is_in(list(MARKERS)).all():
        return values.set(~is_number, None)
    # Text such as 007 keeps its zeros.
    rows = (is_number & ~((shown == values) & text.str.contains("^[0-9]+$"))).arg_true()
    spelled_out = [number_text(v).replace(".", decimal or ".") for v in values.gather(rows)]
    return text.clone().scatter(rows, pl.Series(spelled_out, dtype=pl.String))
