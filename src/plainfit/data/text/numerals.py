"""Numbers as people write them.

A column is read in one style, so each cell is first classed by the styles that accept it:

    1200, 1 200     whole      any style
    1.5, 1,200.50   point      only with a decimal point
    1,5, 1.200,50   comma      only with a decimal comma
    1.200           point?     1.2, or 1200 where the decimal mark is a comma
    1,200           comma?     1200, or 1.2 where the decimal mark is a comma
"""

import re
from functools import cache
from typing import Literal, TypeAlias

import polars as pl

# "plain" has a decimal point but no commas, and "whole" has neither.
Style: TypeAlias = Literal["whole", "plain", "point", "comma"]

_GAPS = " \u00a0\u202f\u2009'’"
_FULL_WIDTH = dict(zip("０１２３４５６７８９．，－", "0123456789.,-", strict=True))
_SIGN = "[-+−–]?"
_SPACE = "[ \u00a0\u202f]*"
_SYMBOL = r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₽₺₪₫฿₦₱%]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr|zł|Kč)"
# These are written with a decimal point, which settles what the comma in $1,200 is.
_POINT_SYMBOLS = frozenset({"$", "US$", "£", "¥", "₹", "USD", "GBP"})


def _digits(style: Style) -> str:
    marks = _GAPS + {"point": ",", "comma": "."}.get(style, "")
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+"
    if style == "point":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    mark = "," if style == "comma" else r"\."
    number = whole if style == "whole" else f"(?:{whole})(?:{mark}[0-9]*)?|{mark}[0-9]+"
    return f"(?:(?:{number})(?:[eE][-+−]?[0-9]+)?|(?i:inf|infinity))"


def _pattern(style: Style, symbol: str) -> str:
    """Accepts a sign, or an accountant's brackets, on either side of the symbol."""
    digits = _digits(style)
    before, after = (f"(?:{symbol}{_SPACE})?", f"(?:{_SPACE}{symbol})?") if symbol else ("", "")
    signed = f"(?:{_SIGN}{before}|{before}{_SIGN}){digits}{after}"
    return rf"^(?:{signed}|{before}\({before}{digits}{after}\){after})$"


@cache
def _matcher(style: Style) -> re.Pattern[str]:
    return re.compile(_pattern(style, _SYMBOL))


_SIMPLE = re.compile(r"-?[0-9]+(\.[0-9]{1,2}|\.[0-9]{4,})?")
_UNLIKE = re.compile(r"[A-Za-z]{1,2}[0-9_-]|[A-Za-z]{4}(?<!(?i:infi))|[A-Za-z ]{1,2}$")


def number_form(text: str) -> str | None:
    """Which of the classes above a cell is in, if it is a number."""
    text = text if text.isascii() else text.translate(str.maketrans(_FULL_WIDTH))
    # Most cells are settled without compiling the full patterns.
    if simple := _SIMPLE.fullmatch(text):
        return "point" if simple[1] else "whole"
    if _UNLIKE.match(text) and not text.startswith("kr"):
        return None
    point, comma = _matcher("point").match(text), _matcher("comma").match(text)
    if not (point and comma):
        return "point" if point else "comma" if comma else None
    if "," not in text and "." not in text:
        return "whole"
    if symbol_of(text) in _POINT_SYMBOLS:
        return "point"
    return "comma?" if "," in text else "point?"


def symbol_of(number: str) -> str:
    found = re.search(_SYMBOL, number)
    return found[0] if found else ""


def parse_numbers(text: pl.Series, style: Style, symbol: str) -> pl.Series:
    """Float64, and null where a cell is not a number in this style."""
    if style in ("plain", "point") and not symbol:
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() == text.null_count():
            return values
        rest = (values.is_null() & text.is_not_null()).arg_true()
        return values.scatter(rest, _parse_written(text.gather(rest), style, symbol))
    return _parse_written(text, style, symbol)


def _parse_written(text: pl.Series, style: Style, symbol: str) -> pl.Series:
    cell = text.str.strip_chars()
    if cell.str.contains_any(list(_FULL_WIDTH)).any():
        cell = cell.str.replace_many(_FULL_WIDTH)
    fits = cell.str.contains(_pattern(style, re.escape(symbol)))
    digits = cell.str.strip_chars(symbol + _GAPS) if symbol else cell
    digits = digits.str.replace_all("." if style == "comma" else ",", "", literal=True)
    if style == "comma":
        digits = digits.str.replace(",", ".", literal=True)
    values = digits.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        rest = (values.is_null() & fits).arg_true()
        edits = dict.fromkeys([*_GAPS, ")", symbol or ")"], "") | dict.fromkeys("(−–", "-")
        bare = digits.gather(rest).str.replace_many(edits)
        values = values.scatter(rest, bare.cast(pl.Float64, strict=False))
    return values if fits.all() else values.set(~fits, None)
