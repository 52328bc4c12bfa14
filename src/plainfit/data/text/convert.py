"""Apply a column's rule to its cells, and word the cells that break it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import MARKERS, Codes, ColumnType, Values
from plainfit.data.grid import Cells, Chunk, Origin, reading_with
from plainfit.data.options import DATE_ORDERS, spelled
from plainfit.data.text.dates import POSIX_YEAR, Dates, parse_dates
from plainfit.data.text.labels import SHORTEST, coded, label_of, relabelled, tidied, twins_of
from plainfit.data.text.numerals import parse_numbers, symbol_of
from plainfit.data.text.rules import NUMBER_FORMS, Rule, form_of
from plainfit.dates import microseconds, moments, offset_text, wall_clock
from plainfit.errors import counted, listed
from plainfit.integers import exact, from_polars, number_of, reaches_long, unrounded, with_gaps
from plainfit.linalg import Indices

_TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0, "1": 1, "0": 0, "1.0": 1, "0.0": 0}
_LONGEST = 60
_EXAMPLES = 4
_KINDS = {
    "number": ("a number", "numbers"),
    "date": ("a date", "dates"),
    "boolean": ("true or false", "true or false"),
}


class Misfit(NamedTuple):
    """The cells of a chunk that break their column's rule, in order. There is at least one."""

    rows: Indices
    cells: pl.Series


def as_text(cells: Cells, stored: ColumnType | None = None) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    codes = cells if isinstance(cells, Codes) else _number_codes(cells, stored)
    return pl.Series([*codes.labels, None], dtype=pl.String).gather(codes.codes.astype(np.int64))


def markers_for(type_: ColumnType | None, given: Collection[str]) -> Collection[str]:
    """What means "missing": what a model remembers, and what the user gives now."""
    remembered = type_.notation.missing if type_ and type_.notation else None
    return remembered.union(given) if remembered else given


@lru_cache(maxsize=64)
def marked_numbers(markers: frozenset[str]) -> frozenset[float]:
    numbers = set()
    for marker in markers:
        with suppress(ValueError):
            numbers.add(exact(number_of(marker)))
    return frozenset(numbers)


def convert(
    cells: Cells, stored: ColumnType | None, rule: Rule, missing: Collection[str]
) -> tuple[Values, Misfit | None]:
    """The values, missing where a cell breaks the rule, and the cells that do."""
    kind, missing = rule.type.kind, markers_for(rule.type, missing)
    if kind == "category":
        return _category(cells, stored, rule, missing)
    if missing and stored and stored.codes:
        missing = {*missing, *(code for code, label in stored.codes if label in missing)}
    if isinstance(cells, np.ndarray):
        held = stored.kind if stored else "number"
        if held == kind == "date" and stored and not stored.zone:
            return moments(cells, rule.type.zone), None
        if (held == kind and rule.symbol != "%") or (held, kind) == ("boolean", "number"):
            return _without(cells, missing) if held == "number" else cells, None
        rule = rule._replace(style="plain")
    text = as_text(cells, stored)
    values = _parse(text, rule)
    if missing:
        marked = text.str.strip_chars().is_in(list(missing)).fill_null(False)
        values = with_gaps(values, marked.to_numpy()) if marked.any() else values
    misfit = _misfit(text, values, missing)
    return _without(values, missing) if kind == "number" else values, misfit


def _category(
    cells: Cells, stored: ColumnType | None, rule: Rule, missing: Collection[str]
) -> tuple[Codes, Misfit | None]:
    type_, misfit = rule.type, None
    raw = _number_codes(cells, stored) if isinstance(cells, np.ndarray) else cells
    raw = raw if isinstance(raw, Codes) else coded(raw)
    if not (type_.codes or (stored and stored.codes)):
        return tidied(raw, missing, type_.version_1), None
    if isinstance(cells, np.ndarray) and rule.remembered and (twins := twins_of(type_)):
        # A true number has lost the spelling that tells 1.1 from 1.10.
        text = as_text(raw)
        if len(rows := text.is_in(list(twins.keys() - missing)).arg_true()):
            misfit = Misfit(rows.to_numpy().astype(np.intp), text.gather(rows))
    return tidied(relabelled(raw, stored, type_, missing), (), type_.version_1), misfit


def _numbers(text: pl.Series, rule: Rule) -> NDArray[Any]:
    if rule.pattern == SHORTEST or rule.long:
        wholes = text.cast(pl.Int64, strict=False)
        if wholes.null_count() == text.null_count() and rule.symbol != "%":
            return from_polars(wholes)
    numbers = parse_numbers(text, rule.style, rule.symbol)
    if rule.symbol == "%":
        # Beside 12%, a bare 0.5 could be a half or half a percent. A new row's 12 is clear enough.
        unclear = (numbers != 0) & (numbers.abs() < (1 if rule.remembered else np.inf))
        numbers = numbers.set(unclear & ~text.str.contains("%", literal=True), None)
    values = numbers.to_numpy()
    if reaches_long(values):
        wholes = text.str.strip_chars().cast(pl.Int128, strict=False)
        if wholes.null_count() == numbers.null_count():
            return from_polars(wholes)
    return values


def _parse(text: pl.Series, rule: Rule) -> NDArray[Any]:
    if rule.type.kind == "number":
        return _numbers(text, rule)
    if rule.type.kind == "date":
        return parse_dates(text, rule.date_order, rule.first_year, rule.type.zone)
    # While the kind is still a guess, anything but true and false must count against it.
    truths = _TRUTHS if rule.final else {"true": 1, "false": 0}
    words = text.str.strip_chars().str.to_lowercase()
    return words.replace_strict(truths, default=None, return_dtype=pl.Float64).to_numpy()


def _misfit(text: pl.Series, values: NDArray[Any], missing: Collection[str]) -> Misfit | None:
    unread = np.flatnonzero(np.isnan(values))
    if len(unread) == text.null_count():
        return None
    cells = text.gather(unread).str.strip_chars()
    is_gap = cells.str.to_lowercase().is_in(list(MARKERS)) | cells.is_in([*missing, ""])
    odd = (~is_gap).arg_true()
    return None if odd.is_empty() else Misfit(unread[odd.to_numpy()], cells.gather(odd))


def _without(values: NDArray[Any], missing: Collection[str]) -> NDArray[Any]:
    """Blank out numbers such as -999 that the user has said mean "missing"."""
    if not missing:
        return values
    marked = np.zeros(len(values), dtype=bool)
    with np.errstate(over="ignore"):
        for number in marked_numbers(frozenset(missing)):
            marked |= unrounded(values) == number
    return with_gaps(values, marked) if marked.any() else values


def _number_codes(values: NDArray[Any], stored: ColumnType | None) -> Codes:
    present, codes = ~np.isnan(values), np.full(len(values), -1)
    distinct, codes[present] = np.unique(unrounded(values)[present], return_inverse=True)
    if stored and stored.kind == "boolean":
        return Codes(codes, tuple(str(bool(value)) for value in distinct))
    if stored and stored.kind == "date":
        return Codes(codes, _date_labels(distinct, stored.zone))
    return Codes(codes, tuple(map(label_of, distinct)))


def _date_labels(days: NDArray[Any], zone: str | None) -> tuple[str, ...]:
    clock = wall_clock(days, zone)
    times = microseconds(clock).astype(np.int64).astype("M8[us]").tolist()
    if zone is None:
        return tuple(map(label_of, times))
    offsets = map(offset_text, (clock - days) * 1_440)
    return tuple(f"{time}{offset}" for time, offset in zip(times, offsets, strict=True))


def _first_ambiguous(cells: pl.Series, rule: Rule) -> int | None:
    """Of cells that break their rule: one that is sound, but needs an option or another unit."""
    if rule.type.kind == "boolean":
        return None
    if rule.type.kind == "date":
        dates = Dates.of(cells)
        is_date = ~np.isnan([dates.days(order, POSIX_YEAR) for order in DATE_ORDERS]).all(axis=0)
        sound = (at for at in np.flatnonzero(is_date).tolist() if form_of(cells[at]) != "word")
    else:
        sound = (at for at, cell in enumerate(cells) if form_of(cell) in NUMBER_FORMS)
    return next(sound, None)


def _quoted(cell: str) -> str:
    return repr(cell if len(cell) <= _LONGEST else cell[: _LONGEST - 3] + "...")


def _complaint(name: str, cell: str, place: str, rule: Rule) -> str:
    """Where an ambiguous cell is, what is wrong with it and how to settle it."""
    found = f"Column {name!r} has {_quoted(cell)} in {place}"
    if rule.type.kind == "category":
        levels = " or ".join(map(repr, twins_of(rule.type)[cell]))
        return f"{found}, stored as a number, which could be {levels}. Give the column as text."
    return found + (_number_trouble if rule.type.kind == "number" else _date_trouble)(cell, rule)


def _date_trouble(cell: str, rule: Rule) -> str:
    def is_date(order: str | None) -> bool:
        return not np.isnan(parse_dates(pl.Series([cell]), order, rule.first_year or POSIX_YEAR)[0])

    if is_date(rule.date_order):
        return (
            ", whose year could be in the 1900s or the 2000s. Give the earliest year that is "
            f"meant: {spelled('first_year', 1930)} reads 30 to 99 as 1930 to 1999, and 00 to 29 "
            "as 2000 to 2029."
        )
    if rule.date_order is None and is_date("dmy"):
        return (
            ", and no date in the column shows whether the day or the month comes first. Read the "
            f"data with {spelled('date_order', 'dmy')} or {spelled('date_order', 'mdy')}."
        )
    order = f" in the order of the others ({rule.date_order})" if rule.date_order else ""
    return f", which is not a date{order}. Correct it, or set date_order (--date-order)."


def _number_trouble(cell: str, rule: Rule) -> str:
    symbol, form = symbol_of(cell), form_of(cell)
    if rule.remembered and symbol not in ("", rule.symbol):
        fitted = f"numbers in {rule.symbol}" if rule.symbol else f"numbers with no {symbol}"
        return f", but the model was fitted to {fitted}. Write it as the fitted data had it."
    if rule.remembered and rule.symbol == "%" and not symbol:
        return (
            ", which could be a share or a percentage, and the model was fitted to percentages. "
            "Write it with its sign: 12% for a share of 0.12. A workbook keeps 12% as 0.12, so "
            "there write 12, or make the cell text."
        )
    if symbol != rule.symbol and (symbol or rule.symbol == "%"):
        return f", but other cells are in {rule.symbol}. Put the whole column in one unit."
    if form in ("point?", "comma?"):
        mark = "comma" if form == "comma?" else "point"
        if rule.remembered:
            return (
                f", and nothing in it or in the fitted data shows whether the {mark} marks "
                f"decimals or thousands.\nIf thousands, leave the {mark} out. Or name the decimal "
                f"mark: give plainfit.read(rows, decimal='.'), or with the command --decimal \".\"."
            )
        return (
            f", and nothing shows whether the {mark} marks decimals or thousands. Say which is "
            f"the decimal mark: {spelled('decimal', '.')} or {spelled('decimal', ',')}."
        )
    mark = "comma" if rule.style == "comma" else "point"
    return (
        f", which does not fit the decimal {mark} that the column is read with. Correct the "
        "cell, or set decimal (--decimal)."
    )


@dataclass
class Strays:
    """The cells that do not fit one column, counted over the whole table."""

    name: str
    rule: Rule
    remembered: bool
    count: int = 0
    place: str = ""
    examples: list[str] = field(default_factory=list)
    ambiguity: str = ""
    """The complaint about the first cell that is sound, and that only an option can settle."""

    def add(self, misfit: Misfit, chunk: Chunk) -> None:
        self.count += len(misfit.rows)
        self.place = self.place or chunk.place(int(misfit.rows[0]))
        firsts = misfit.cells.arg_unique()
        rows, cells = misfit.rows[firsts], misfit.cells[firsts]
        self.examples = [*dict.fromkeys([*self.examples, *cells[:_EXAMPLES]])][:_EXAMPLES]
        if not self.ambiguity and (at := _first_ambiguous(cells, self.rule)) is not None:
            self.ambiguity = _complaint(self.name, cells[at], chunk.place(rows[at]), self.rule)

    def finding(self) -> str:
        one, many = _KINDS[self.rule.type.kind]
        first, *others = map(_quoted, self.examples)
        if self.count == 1:
            but = f"most of its cells are {many}"
            if self.remembered:
                but = f"the model needs {one} there"
            return f"Column {self.name!r} has {first} in {self.place}, but {but}."
        needs = f" The model needs {one} there." if self.remembered else ""
        rest = f"others such as {listed(others)}" if others else "more of the same"
        return (
            f"Column {self.name!r} has {self.count:,} cells that are not {many}: {first} in "
            f"{self.place}, and {rest}.{needs}"
        )

    def note(self) -> str:
        """It is saved with a model, so it quotes no cell."""
        many = _KINDS[self.rule.type.kind][1]
        counts = "counts" if self.count == 1 else "count"
        cells = counted(self.count, "cell")
        return f"In {self.name}, {cells} that cannot be read as {many} {counts} as missing."


def refusal(found: list[Strays], origin: Origin, has_dot: bool) -> str:
    for strays in found:
        if strays.ambiguity:
            return strays.ambiguity
    first, them = found[0], "it" if sum(strays.count for strays in found) == 1 else "them"
    advice = [f"Correct {them}"]
    if origin != "arrays":
        advice.append(f"{reading_with('stray', 'missing', origin)} to count {them} as missing")
        if not first.remembered:
            term = first.name if first.name.isidentifier() else f"`{first.name}`"
            advice.append(f"write {'y ~ . + ' * has_dot}C({term}) if the column holds labels")
    return "\n".join([*(strays.finding() for strays in found), "; or ".join(advice) + "."])
