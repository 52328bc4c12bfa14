"""What a text column holds, decided from a tally of the forms that its cells take.

cells   "$1,200"  "$950.50"  "?"      "call"
tally   point 2, missing 1, word 1, and the symbol $
rule    a number with a decimal point, since most cells are; "call" will be refused
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from plainfit.blocks import ColumnType
from plainfit.sources.dates import has_short_year, looks_like_date, parse_dates
from plainfit.sources.grid import BOOLEAN, CATEGORY, DATE, NUMBER
from plainfit.sources.labels import MARKERS
from plainfit.sources.numerals import Style, number_form, symbol_of
from plainfit.sources.options import Options

Tally = Counter[str]

NUMBER_FORMS = ("whole", "point", "comma", "point?", "comma?")
# A float64 tells apart every pair of numbers with this many digits.
SAFE_DIGITS = 15
_FEW_CELLS = 512


class Rule(NamedTuple):
    type: ColumnType
    final: bool = True
    """Drawn from every cell, so that a cell which breaks it is an error and not news."""
    style: Style = "plain"
    symbol: str = ""
    date_order: str | None = None
    bare: bool = False
    """Only digits and blanks were seen, so the CSV parser may try the column by itself."""
    notes: tuple[str, ...] = ()
    """With {} for the column's name."""

    def reads_like(self, other: "Rule") -> bool:
        return self._replace(final=other.final, bare=other.bare) == other

    def guessing(self) -> "Rule":
        """With what is ambiguous settled one way or the other."""
        style: Style = "comma" if self.style == "comma" else "point"
        return self._replace(style=style, date_order=self.date_order or "dmy")


class Setting(NamedTuple):
    """What is known about a column from outside its cells."""

    options: Options
    separator: str | None
    shows: Callable[[Style], bool]
    """Whether some column of numbers beside it shows this decimal mark."""


@lru_cache(maxsize=8_192)
def form_of(cell: str) -> str:
    cell = cell.strip()
    folded = cell.casefold()
    if folded in MARKERS:
        return "missing"
    if folded in ("true", "false"):
        return "boolean"
    return number_form(cell) or ("date" if looks_like_date(cell) else "word")


def tally_of(text: pl.Series, missing: Collection[str] = ()) -> Tally:
    tally: Tally = Counter()
    if len(text) <= _FEW_CELLS and not missing:
        cells = Counter(text.to_list())
        del cells[None]
        if all(form_of(cell) == "word" for cell in cells):  # cheaper than one call to Polars
            return Counter(word=cells.total())
    text = text.drop_nulls().alias("cell")
    if missing:
        marked = text.str.strip_chars().is_in(list(missing))
        tally["missing"] = int(marked.sum())
        text = text.filter(~marked)
    # A form depends on where the digits are and not on what they are, so few shapes occur.
    shapes = text.str.replace_all(r"\B0|[1-8]", "9")
    dated = []
    for shape, count in shapes.value_counts().iter_rows():
        form = form_of(shape)
        if form == "date":
            dated.append(shape)
            tally["short year"] += has_short_year(shape)
            continue
        tally[form] += count
        if form in NUMBER_FORMS:
            tally.update(dict.fromkeys(_traits(shape.strip()), count))
    if dated:
        tally.update(_date_tally(text.filter(shapes.is_in(dated))))
    return tally


def _traits(number: str) -> list[str]:
    if re.fullmatch(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?", number):
        return ["long"] if number.isdigit() and len(number) > SAFE_DIGITS else []
    traits = ["dressed"]
    if symbol := symbol_of(number):
        traits.append(f"symbol {symbol}")
    return [*traits, "brackets"] if "(" in number else traits


def _date_tally(text: pl.Series) -> dict[str, int]:
    day_first, month_first, year_first = (parse_dates(text, o) for o in ("dmy", "mdy", "ymd"))
    dmy, mdy = ~np.isnan(day_first), ~np.isnan(month_first)
    dates = int((dmy | mdy | ~np.isnan(year_first)).sum())
    return {
        "date": dates,
        "word": len(text) - dates,
        "dmy": int((dmy & ~mdy).sum()),
        "mdy": int((mdy & ~dmy).sum()),
        "either order": int((dmy & mdy & (day_first != month_first)).sum()),
    }


def kind_of(tally: Tally, as_label: bool) -> ColumnType:
    numbers = sum(tally[form] for form in NUMBER_FORMS)
    filled = numbers + tally["date"] + tally["boolean"] + tally["word"]
    if filled and tally["boolean"] == filled:
        return BOOLEAN
    if as_label:
        return NUMBER if numbers == filled and not tally["dressed"] + tally["long"] else CATEGORY
    if 2 * numbers > filled or not filled:
        return NUMBER
    return DATE if 2 * tally["date"] > filled else CATEGORY


def shown_style(tally: Tally) -> Style | None:
    """The decimal mark that most of the cells which show one have."""
    if not tally["point"] + tally["comma"]:
        return None
    return "comma" if tally["comma"] > tally["point"] else "point"


def is_doubtful(tally: Tally, rule: Rule) -> bool:
    """Whether these cells already give reason to look at the whole column."""
    if rule.type.kind == "date":
        return bool(tally["word"] or (rule.date_order is None and tally["either order"]))
    if rule.type.kind == "number":
        unread = {"whole": tally["point?"] + tally["comma?"], "plain": tally["comma?"]}
        return bool(tally["word"] or unread.get(rule.style))
    return False


def decide(tally: Tally, kind: ColumnType, setting: Setting, final: bool) -> Rule:
    """The rule for a column. It is `final` if the tally is of every cell."""
    if kind.kind == "date":
        return _date_rule(tally, kind, setting.options, final)
    if kind.kind != "number":
        return Rule(kind, final)
    symbols = {key.removeprefix("symbol "): n for key, n in tally.items() if "symbol " in key}
    symbol = max(symbols, key=symbols.__getitem__, default="")
    style, notes = _style(tally, symbol, setting, final)
    if symbol == "%":
        notes += ("{} is read in percentage points: 12% is 12.",)
    if tally["brackets"]:
        notes += ("In {}, a number in brackets is read as negative.",)
    bare = style != "comma" and not tally["dressed"] + tally["missing"] + tally["word"]
    return Rule(kind, final, style, symbol, bare=bare, notes=notes)


def _style(
    tally: Tally, symbol: str, setting: Setting, final: bool
) -> tuple[Style, tuple[str, ...]]:
    if setting.options.decimal:
        return "point" if setting.options.decimal == "." else "comma", ()
    if shown := shown_style(tally):
        return shown, ()
    # Where decimal commas are at home, 250.000 is as likely to be a quarter of a million.
    continental = setting.separator == ";" or symbol in ("€", "EUR", "R$", "kr", "zł", "Kč")
    if not (continental or tally["comma?"] or setting.shows("comma")):
        return "plain", ()
    if not final or not tally["point?"] + tally["comma?"]:
        return "whole", ()
    point, comma = setting.shows("point"), setting.shows("comma")
    if point and not comma:
        note = "{} is read with a decimal point, like the other columns: 1,234 is 1234."
        return ("point", (note,)) if tally["comma?"] else ("plain", ())
    # Between commas, a quoted 1,2 may as well be a list, so it proves nothing about other columns.
    if comma and not point and (setting.separator != "," or not tally["point?"]):
        return "comma", ("{} is read with a decimal comma, like the other columns: 1.234 is 1234.",)
    return "plain" if point and not continental else "whole", ()


def _date_rule(tally: Tally, kind: ColumnType, options: Options, final: bool) -> Rule:
    order = options.date_order
    if order is None and tally["dmy"] + tally["mdy"]:
        order = "dmy" if tally["dmy"] >= tally["mdy"] else "mdy"
    notes: tuple[str, ...] = ()
    if tally["short year"]:
        place = "first" if order == "ymd" else "last"
        notes = (f"In {{}}, a two-digit year is read as coming {place}, from 1969 to 2068.",)
    return Rule(kind, final, date_order=order, notes=notes)
