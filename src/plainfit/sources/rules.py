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


def decide(
    tally: Tally,
    kind: ColumnType,
    options: Options,
    separator: str | None,
    neighbours: Callable[[], Style | None] | None,
) -> Rule:
    """The rule for a column. `neighbours` is given only if the tally is of every cell."""
    final = neighbours is not None
    if kind.kind == "date":
        return _date_rule(tally, kind, options, final)
    if kind.kind != "number":
        return Rule(kind, final)
    symbols = {key.removeprefix("symbol "): n for key, n in tally.items() if "symbol " in key}
    symbol = max(symbols, key=symbols.__getitem__, default="")
    style, notes = _style(tally, symbol, options, separator, neighbours)
    if symbol == "%":
        notes += ("{} is read in percentage points: 12% is 12.",)
    if tally["brackets"]:
        notes += ("In {}, a number in brackets is read as negative.",)
    bare = style != "comma" and not tally["dressed"] + tally["missing"] + tally["word"]
    return Rule(kind, final, style, symbol, bare=bare, notes=notes)


def _style(
    tally: Tally,
    symbol: str,
    options: Options,
    separator: str | None,
    neighbours: Callable[[], Style | None] | None,
) -> tuple[Style, tuple[str, ...]]:
    if options.decimal:
        return "point" if options.decimal == "." else "comma", ()
    if shown := shown_style(tally):
        return shown, ()
    # Where decimal commas are at home, 250.000 is as likely to be a quarter of a million.
    continental = separator == ";" or symbol in ("€", "EUR", "R$", "kr", "zł", "Kč")
    if separator in (",", None) and not continental and not tally["comma?"]:
        return "plain", ()
    if neighbours is None or not tally["point?"] + tally["comma?"]:
        return "whole", ()
    nearby = neighbours()
    if nearby == "comma":
        return nearby, ("{} is read with a decimal comma, like the other columns: 1.234 is 1234.",)
    if nearby == "point" and tally["comma?"]:
        return nearby, ("{} is read with a decimal point, like the other columns: 1,234 is 1234.",)
    return "whole" if continental and not nearby else "plain", ()


def _date_rule(tally: Tally, kind: ColumnType, options: Options, final: bool) -> Rule:
    order = options.date_order
    if order is None and tally["dmy"] + tally["mdy"]:
        order = "dmy" if tally["dmy"] >= tally["mdy"] else "mdy"
    notes: tuple[str, ...] = ()
    if tally["short year"]:
        place = "first" if order == "ymd" else "last"
        notes = (f"In {{}}, a two-digit year is read as coming {place}, from 1969 to 2068.",)
    return Rule(kind, final, date_order=order, notes=notes)
