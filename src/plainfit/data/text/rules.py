"""What a text column holds, decided from a tally of the forms that its cells take.

cells   "$1,200"  "$950.50"  "?"      "call"
tally   point 2, missing 1, word 1, and the symbol $
rule    a number with a decimal point, since most cells are; "call" will be refused
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from plainfit.blocks import MARKERS, ColumnType, Kind, Notation
from plainfit.data.options import DATE_ORDERS, Options
from plainfit.data.text.dates import (
    POSIX_YEAR,
    QUARTER,
    Dates,
    has_short_year,
    iso_days,
    looks_like_date,
    offset_changes,
)
from plainfit.data.text.labels import shared_pattern, type_of_codes
from plainfit.data.text.numerals import Style, number_form, symbol_of
from plainfit.dates import MIXED, offset_text, zone_with

FormCounts = Counter[str]

NUMBER_FORMS = ("whole", "point", "comma", "point?", "comma?")
# A float64 tells apart every pair of numbers with this many digits.
SAFE_DIGITS = 15
_NINES = bytes.maketrans(b"12345678", b"9" * 8)
_STYLES: dict[str, Style] = {".": "point", ",": "comma"}
# It is saved with a model, so it quotes no cell.
_TWO_SPELLINGS = (
    "In {}, some numbers are spelled in two ways, like 1.1 and 1.10, or 2 and 2.0, and each "
    "spelling counts as a code of its own. If they mean the same, spell them alike."
)


class Rule(NamedTuple):
    type: ColumnType
    final: bool = True
    """Drawn from every cell, so that a cell which breaks it is an error, and changes nothing."""
    style: Style = "plain"
    symbol: str = ""
    date_order: str | None = None
    bare: bool = False
    """Only digits and blanks were seen, so the CSV parser may try the column by itself."""
    notes: tuple[str, ...] = ()
    """With {} for the column's name."""
    first_year: int | None = None
    remembered: bool = False
    """For new rows, whose sign is the model's."""
    whole: bool = False
    """Only short whole numbers were seen."""
    long: bool = False
    """Some whole numbers have more digits than a float holds."""
    pattern: str = ""
    """What the cells that were seen have in common. One that lacks it may change the rule."""

    def reads_like(self, other: "Rule") -> bool:
        return other == self._replace(
            final=other.final, bare=other.bare, whole=other.whole, pattern=other.pattern
        )

    def guessing(self) -> "Rule":
        """With what is ambiguous settled one way or the other."""
        style: Style = "comma" if self.style == "comma" else "point"
        order, year = self.date_order or "dmy", self.first_year or POSIX_YEAR
        return self._replace(style=style, date_order=order, first_year=year)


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


def tally_of(text: pl.Series, missing: Collection[str] = (), as_label: bool = False) -> FormCounts:
    """For a column of labels, it also has each distinct spelling of a number."""
    tally: FormCounts = Counter({"as label": 1} if as_label else ())
    text = text.drop_nulls() if text.null_count() else text
    if missing:
        marked = text.str.strip_chars().is_in(list(missing))
        tally["missing"] = int(marked.sum())
        text = text.filter(~marked)
    shapes = _shapes(text)
    dated, coded = set(), set()
    for encoded, count in Counter(shapes).items():
        form = form_of(shape := encoded.decode())
        if form == "date":
            dated.add(encoded)
            tally["short year"] += has_short_year(shape)
            continue
        tally[form] += count
        if form in NUMBER_FORMS:
            tally.update(dict.fromkeys(_traits(shape.strip()), count))
            coded.add(encoded)

    def cells_of(wanted: set[bytes]) -> pl.Series:
        return text.filter(np.fromiter(map(wanted.__contains__, shapes), bool, len(shapes)))

    if dated:
        tally.update(_date_tally(cells_of(dated)))
    if as_label and coded and not tally["dressed"] + tally["word"]:
        tally.update(("code " + cells_of(coded).unique().str.strip_chars()).to_list())
    return tally


def _shapes(text: pl.Series) -> list[bytes]:
    """With 9 for each digit but a leading zero: a cell keeps its form, and few shapes occur."""
    if text.is_empty():
        return []
    whole = b"\xff".join(text.cast(pl.Binary).to_list())  # UTF-8 never has this byte
    return re.sub(rb"0(?<=\w0)", b"9", whole.translate(_NINES)).split(b"\xff")


@lru_cache(maxsize=1_024)
def _traits(number: str) -> list[str]:
    if re.fullmatch(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?", number):
        digits = number.lstrip("+-")
        return ["long"] if len(digits) > SAFE_DIGITS and digits.isdigit() else []
    traits = ["dressed"]
    if symbol := symbol_of(number):
        traits.append(f"symbol {symbol}")
        if number_form(number) != number_form(number.replace(symbol, "").strip()):
            traits.append("point by its sign")
    return [*traits, "brackets"] if "(" in number else traits


def _date_tally(text: pl.Series) -> dict[str, int]:
    if (plain := iso_days(text)) is not None:
        return {"date": int((plain == plain).sum()), "word": int(np.isnan(plain).sum())}
    parsed = Dates.of(text)
    days = {order: parsed.days(order, POSIX_YEAR) for order in DATE_ORDERS}
    dmy, mdy, ymd = (~np.isnan(days[order]) for order in ("dmy", "mdy", "ymd"))
    dates, offsets = dmy | mdy | ymd, parsed.offsets()
    changes = ((order, each) for order in days for each in offset_changes(days[order], offsets))
    years = text.filter(dates & (text.str.len_bytes() == 7).to_numpy())
    this, following = (years.str.slice(at, 2).cast(pl.Int8, strict=False) for at in (2, 5))
    return {
        "date": int(dates.sum()),
        "word": int((~dates).sum()),
        "dmy": int((dmy & ~mdy).sum()),
        "mdy": int((mdy & ~dmy).sum()),
        "not ymd": int((dates & ~ymd).sum()),
        "either order": int((dmy & mdy & (days["dmy"] != days["mdy"])).sum()),
        "zoned": int((dates & ~np.isnan(offsets)).sum()),
        "season": int(((this + 1) % 100 == following).sum()),
        "quarter": int(text.filter(dates).str.contains(QUARTER).sum()),
        **{f"offset {order} {second} {minutes}": 1 for order, (second, minutes) in changes},
    }


def _under(tally: FormCounts, prefix: str) -> dict[str, int]:
    return {key.removeprefix(prefix): n for key, n in tally.items() if key.startswith(prefix)}


def kind_of(tally: FormCounts, as_label: bool) -> ColumnType:
    """With no notation yet: `decide` finds that."""
    numbers = sum(tally[form] for form in NUMBER_FORMS)
    filled = numbers + tally["date"] + tally["boolean"] + tally["word"]
    kind: Kind = "category"
    if filled and tally["boolean"] == filled:
        kind = "boolean"
    elif as_label:
        if numbers == filled and not tally["dressed"]:
            return type_of_codes(_under(tally, "code "), bool(tally["long"]))
    elif 2 * numbers > filled or not filled:
        kind = "number"
    elif 2 * tally["date"] > filled and max(tally["season"], tally["quarter"]) < tally["date"]:
        # Not if all could be seasons, as in 2009-10, or quarters, as in 4/2021.
        kind = "date"
    return ColumnType(kind, notation=None)


def shown_style(tally: FormCounts) -> Style | None:
    """The decimal mark that most of the cells which show one have."""
    if not tally["point"] + tally["comma"]:
        return None
    return "comma" if tally["comma"] > tally["point"] else "point"


def is_doubtful(tally: FormCounts, rule: Rule) -> bool:
    """Whether these cells already give reason to look at the whole column."""
    if rule.type.kind == "date":
        unsettled = rule.date_order is None and tally["either order"]
        shifting = rule.type.zone and not (rule.pattern or rule.remembered)
        return bool(tally["word"] or unsettled or shifting)
    if rule.type.kind == "number":
        unread = {"whole": tally["point?"] + tally["comma?"], "plain": tally["comma?"]}
        may_merge_codes = tally["as label"] and not rule.pattern
        # Cells that are all gaps say nothing of the kind.
        is_unknown = not (rule.remembered or any(tally[form] for form in NUMBER_FORMS))
        return bool(tally["word"] or unread.get(rule.style) or may_merge_codes or is_unknown)
    return bool(rule.type.codes)


def decide(tally: FormCounts, kind: ColumnType, setting: Setting, final: bool) -> Rule:
    """The rule for a column. It is `final` if the tally is of every cell.

    An option comes first, then what the cells show, and then what a model remembers.
    """
    if kind.kind == "date":
        rule = _date_rule(tally, kind, setting.options, final)
    elif kind.kind == "number":
        rule = _number_rule(tally, kind, setting, final)
    else:
        notes = (_TWO_SPELLINGS,) if kind.codes else ()
        rule = Rule(replace(kind, notation=kind.notation or Notation()), final, notes=notes)
    if kind.notation is not None:
        return rule._replace(type=kind, remembered=True)
    return rule._replace(type=with_options(rule.type, setting.options))


def with_options(type_: ColumnType, options: Options) -> ColumnType:
    """With what the user has said of it, for a model to remember."""
    if not (options.missing or options.decimal or options.date_order or options.first_year):
        return type_
    notation = (type_.notation or Notation())._replace(missing=options.missing)
    if type_.kind == "number":
        # New rows may have only the code that a missing label stands for.
        codes = (code for code, label in type_.codes if label in options.missing)
        decimal = options.decimal or notation.decimal
        notation = notation._replace(decimal=decimal, missing=notation.missing.union(codes))
    elif type_.kind == "date":
        order = options.date_order or notation.date_order
        notation = notation._replace(date_order=order, first_year=options.first_year)
    return replace(type_, notation=notation)


def _number_rule(tally: FormCounts, kind: ColumnType, setting: Setting, final: bool) -> Rule:
    symbols = _under(tally, "symbol ")
    shown = max(symbols, key=symbols.__getitem__, default="")
    symbol, usual = (kind.notation.sign, kind.notation.decimal) if kind.notation else (shown, None)
    style, notes = _style(tally, shown, usual, setting, final)
    if symbol == "%":
        notes += ("{} is read in percentage points: 12% is 12.",)
    if tally["brackets"]:
        notes += ("In {}, a number in brackets is read as negative.",)
    decimal = {"point": ".", "comma": ","}.get(style)
    if style == "plain" and tally["point?"]:
        decimal = "."
    elif style == "whole" and setting.shows("comma") and not setting.shows("point"):
        decimal = ","
    # The CSV parser would lose the last digits of a long number, and how a code is spelled.
    odd = ("dressed", "missing", "word", "long", "as label")
    return Rule(
        replace(kind, notation=Notation(symbol, decimal)),
        final,
        style,
        symbol,
        bare=style != "comma" and symbol != "%" and not any(tally[each] for each in odd),
        notes=notes,
        whole=not any(tally[form] for form in (*NUMBER_FORMS[1:], "long")),
        long=bool(tally["long"]),
        pattern=shared_pattern(_under(tally, "code ")) if tally["as label"] else "",
    )


def _style(
    tally: FormCounts, symbol: str, usual: str | None, setting: Setting, final: bool
) -> tuple[Style, tuple[str, ...]]:
    """`usual` is the decimal mark that a model remembers."""
    if setting.options.decimal:
        return _STYLES[setting.options.decimal], ()
    if usual == "," and 0 < tally["point"] == tally["point by its sign"]:  # pesos: $1.200
        return "comma", ()
    if shown := shown_style(tally):
        return shown, ()
    # Where decimal commas are at home, 250.000 is as likely to be a quarter of a million.
    continental = setting.separator == ";" or symbol in ("€", "EUR", "R$", "kr", "zł", "Kč")
    if not (continental or usual == "," or tally["comma?"] or setting.shows("comma")):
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
    if usual:
        return _STYLES[usual], ()
    return "plain" if point and not continental else "whole", ()


def _date_rule(tally: FormCounts, kind: ColumnType, options: Options, final: bool) -> Rule:
    usual = kind.notation or Notation(first_year=POSIX_YEAR if kind.version_1 else None)
    order, first_year = usual.date_order, options.first_year or usual.first_year
    # 24/03/05 seems to show that the day comes first, unless the year is known to.
    if tally["dmy"] + tally["mdy"] and (order != "ymd" or tally["not ymd"]):
        order = "dmy" if tally["dmy"] >= tally["mdy"] else "mdy"
    order = options.date_order or order
    notes: tuple[str, ...] = ()
    if tally["short year"]:
        place = "first" if order == "ymd" else "last"
        years = f"{first_year} to {first_year + 99}" if first_year else f"{POSIX_YEAR} to 2029"
        notes = (f"In {{}}, a two-digit year is read as coming {place}, from {years}.",)
    type_ = replace(kind, notation=kind.notation or Notation(date_order=order))
    rule = Rule(type_, final, date_order=order, notes=notes, first_year=first_year)
    if kind.notation is not None or 2 * tally["zoned"] <= tally["date"]:
        return rule
    changes = (key.split() for key in _under(tally, f"offset {order or 'dmy'} "))
    offsets = {(int(second), int(minutes)) for second, minutes in changes}
    zone, pattern = zone_with(offsets), ""
    if len(distinct := {minutes for _, minutes in offsets}) == 1:
        pattern = _offset_pattern(offset_text(distinct.pop()))
    elif zone and zone != MIXED:
        notes += (f"The offsets in {{}} fit {zone}, so a date without one is read in that zone.",)
    return rule._replace(type=replace(type_, zone=zone), notes=notes, pattern=pattern)


def _offset_pattern(offset: str) -> str:
    written = f"[{offset[0]}]{offset[1:3]}(?::?{offset[4:]}){'?' if offset[4:] == '00' else ''}"
    return rf"(?i)(?:{written}{'|z|utc|gmt' if offset == '+00:00' else ''})\s*$"
