"""Apply a column's rule to its cells, and word the cells that break it."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType, Values
from plainfit.sources.dates import parse_dates
from plainfit.sources.grid import Cells
from plainfit.sources.labels import MARKERS, coded, label_of, tidied
from plainfit.sources.numerals import parse_numbers, symbol_of
from plainfit.sources.options import spelled
from plainfit.sources.rules import NUMBER_FORMS, Rule, form_of

_TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0, "1": 1, "0": 0, "1.0": 1, "0.0": 0}


class Misfit(NamedTuple):
    """The cells of a chunk that break their column's rule, in order. There is at least one."""

    rows: NDArray[np.intp]
    cells: pl.Series

    @property
    def row(self) -> int:
        return int(self.rows[0])

    @property
    def cell(self) -> str:
        return str(self.cells[0])


def as_text(cells: Cells, stored: ColumnType | None = None) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    codes = cells if isinstance(cells, Codes) else _number_codes(cells, stored)
    return pl.Series([*codes.labels, None], dtype=pl.String).gather(codes.codes.astype(np.int64))


def convert(
    cells: Cells, stored: ColumnType | None, rule: Rule, missing: Collection[str]
) -> tuple[Values, Misfit | None]:
    """The values, missing where a cell breaks the rule, and the cells that do."""
    kind = rule.type.kind
    if kind == "category":
        if isinstance(cells, np.ndarray):
            cells = _number_codes(cells, stored)
        return tidied(cells if isinstance(cells, Codes) else coded(cells), missing), None
    if isinstance(cells, np.ndarray):
        held = stored.kind if stored else "number"
        if held == kind or (held, kind) == ("boolean", "number"):
            return _without(cells, missing) if held == "number" else cells, None
    text = as_text(cells, stored)
    values = _parse(text, rule)
    if missing:
        values = np.where(
            text.str.strip_chars().is_in(list(missing)).fill_null(False), np.nan, values
        )
    misfit = _misfit(text, values, missing)
    return _without(values, missing) if kind == "number" else values, misfit


def _parse(text: pl.Series, rule: Rule) -> NDArray[Any]:
    if rule.type.kind == "number":
        return parse_numbers(text, rule.style, rule.symbol).to_numpy()
    if rule.type.kind == "date":
        return parse_dates(text, rule.date_order)
    # While the kind is still a guess, anything but true and false must count against it.
    truths = _TRUTHS if rule.final else {"true": 1, "false": 0}
    words = text.str.strip_chars().str.to_lowercase()
    return words.replace_strict(truths, default=None, return_dtype=pl.Float64).to_numpy()


def _misfit(text: pl.Series, values: NDArray[Any], missing: Collection[str]) -> Misfit | None:
    unread = np.flatnonzero(np.isnan(values))
    if len(unread) == text.null_count():
        return None
    cells = text.gather(unread).str.strip_chars()
    odd = (
        ~(cells.str.to_lowercase().is_in(list(MARKERS)) | cells.is_in([*missing, ""]))
    ).arg_true()
    return None if odd.is_empty() else Misfit(unread[odd.to_numpy()], cells.gather(odd))


def _without(values: NDArray[Any], missing: Collection[str]) -> NDArray[Any]:
    """Blank out numbers such as -999 that the user has said mean "missing"."""
    if not missing:
        return values
    numbers = pl.Series(list(missing)).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    marked = np.isin(values, numbers)
    return np.where(marked, np.nan, values) if marked.any() else values


def _number_codes(values: NDArray[Any], stored: ColumnType | None) -> Codes:
    distinct, codes = np.unique(values, return_inverse=True)
    present = distinct[distinct == distinct]
    codes[codes >= len(present)] = -1
    kind = stored.kind if stored else "number"
    if kind == "boolean":
        return Codes(codes, tuple(str(bool(value)) for value in present))
    if kind == "date":
        moments = np.round(present * 86_400e6).astype(np.int64).astype("M8[us]")
        return Codes(codes, tuple(map(label_of, moments.tolist())))
    return Codes(codes, tuple(map(label_of, present)))


def complaint(name: str, cell: str, place: str, rule: Rule, remembered: bool) -> str:
    """Where a cell that breaks its rule is, what is wrong with it and how to settle it."""
    shown = cell if len(cell) <= 60 else cell[:57] + "..."
    found = f"Column {name!r} has {shown!r} in {place}"
    kind, form = rule.type.kind, form_of(cell)
    if kind == "number" and form in NUMBER_FORMS:
        return found + _number_trouble(cell, form, rule)
    if kind == "date" and form == "date":
        orders = f"{spelled('date_order', 'dmy')} or {spelled('date_order', 'mdy')}"
        if rule.date_order is None and not np.isnan(parse_dates(pl.Series([cell]), "dmy")[0]):
            return (
                f"{found}, and no date in the column shows whether the day or the month comes "
                f"first. Read the data with {orders}."
            )
        order = f" in the order of the others ({rule.date_order})" if rule.date_order else ""
        return f"{found}, which is not a date{order}. Correct it, or set date_order (--date-order)."
    wanted = {"number": "a number", "date": "a date", "boolean": "true or false"}[kind]
    if remembered:
        return f"{found}, but the model needs {wanted} there."
    term = name if name.isidentifier() else f"`{name}`"
    return (
        f"{found}, but most of its cells are {kind}s. Correct the cell; or read the data with "
        f"{spelled('missing', shown)} to leave such rows out; or write C({term}) if the column "
        "holds labels."
    )


def _number_trouble(cell: str, form: str, rule: Rule) -> str:
    if symbol_of(cell) != rule.symbol and (symbol_of(cell) or rule.symbol == "%"):
        return f", but other cells are in {rule.symbol}. Put the whole column in one unit."
    if form in ("point?", "comma?"):
        mark = "comma" if form == "comma?" else "point"
        return (
            f", and nothing shows whether the {mark} marks decimals or thousands. Say which is "
            f"the decimal mark: {spelled('decimal', '.')} or {spelled('decimal', ',')}."
        )
    mark = "comma" if rule.style == "comma" else "point"
    return (
        f", which does not fit the decimal {mark} that the column is read with. Correct the "
        "cell, or set decimal (--decimal)."
    )
