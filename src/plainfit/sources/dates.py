"""Dates in their common spellings, as days since 1970-01-01."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_TIME = (
    "(?:(?:t|,? +(?:at )?)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?\s?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    "(?:(?P<sign>[-+])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?"
)
_SPELLINGS = (
    *(f"[0-9]{{4}}{mark}[0-9]{{1,2}}{mark}[0-9]{{1,2}}" for mark in ("-", "/", r"\.")),
    *(f"[0-9]{{1,2}}{mark}[0-9]{{1,2}}{mark}{_YEAR}" for mark in ("-", "/", r"\. ?")),
    f"{_DAY}[-/. ]*{_MONTH}[-/., ]*{_YEAR}",
    f"{_MONTH}[-/. ]+{_DAY}[-/., ]+{_YEAR}",
    f"[0-9]{{4}}[-/ ]{_MONTH}[-/ ][0-9]{{1,2}}",
)
_DATE = f"(?i)^{_WEEKDAY}(?:{'|'.join(_SPELLINGS)}){_TIME}$"
_FIELDS = (
    f"^{_WEEKDAY}(?P<a>[0-9]+|{_MONTH})(?:st|nd|rd|th)?[-/. ]*"
    f"(?P<b>[0-9]+|{_MONTH})(?:st|nd|rd|th)?[-/., ]*(?P<c>[0-9]+){_TIME}$"
)
# As in POSIX, 69 is 1969 and 68 is 2068.
_PIVOT = 69


def looks_like_date(text: str) -> bool:
    return len(text) > 5 and sum(map(str.isdigit, text)) > 2 and bool(re.match(_DATE, text))


def has_short_year(date: str) -> bool:
    return not re.search("(?<![-+:.0-9])[0-9]{4}|[-.][0-9]{4}(?![0-9])", date.partition(":")[0])


def parse_dates(text: pl.Series, order: str | None) -> NDArray[np.float64]:
    """NaN where a cell is no date, or with no `order`, where the order would matter."""
    distinct = text.unique().drop_nulls()
    if distinct.is_empty():
        return np.full(len(text), np.nan)
    fields = _fields(distinct)
    days = _days(fields, order or "dmy")
    if order is None:
        days[days != _days(fields, "mdy")] = np.nan
    return text.replace_strict(distinct, days, default=None, return_dtype=pl.Float64).to_numpy()


def _fields(text: pl.Series) -> dict[str, NDArray[Any]]:
    cell = pl.first().str.strip_chars().str.to_lowercase()
    groups = pl.when(cell.str.contains(_DATE)).then(cell).str.extract_groups(_FIELDS)
    parts = text.to_frame().select(groups.struct.unnest())
    months = {name: float(number) for number, name in enumerate(_MONTHS, 1)}
    fields = parts.select(
        pl.exclude("half", "sign").cast(pl.Float64, strict=False),
        a_month=pl.col("a").str.head(3).replace_strict(months, default=None),
        b_month=pl.col("b").str.head(3).replace_strict(months, default=None),
        a_digits=pl.col("a").str.count_matches("[0-9]"),
        c_digits=pl.col("c").str.len_bytes(),
        afternoon=(pl.col("half") == "pm").cast(pl.Float64),
        west=(pl.col("sign") == "-").cast(pl.Float64),
    )
    return {column.name: column.to_numpy() for column in fields}


def _days(field: dict[str, NDArray[Any]], order: str) -> NDArray[np.float64]:
    a_named, b_named = ~np.isnan(field["a_month"]), ~np.isnan(field["b_month"])
    a, b, c = (
        np.fmax(field["a"], field["a_month"]),
        np.fmax(field["b"], field["b_month"]),
        field["c"],
    )
    year_first = (field["a_digits"] == 4) | ((order == "ymd") & ~a_named & (field["c_digits"] < 4))
    month_first = a_named | ((order == "mdy") & ~b_named & ~year_first)
    year = np.where(year_first, a, c)
    short = np.where(year_first, field["a_digits"], field["c_digits"]) < 4
    year = year + short * np.where(year < _PIVOT, 2000, 1900)
    month = np.where(month_first, a, b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    first, following = (m.astype("M8[D]").astype(np.int64) for m in (months, months + 1))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    if order == "ymd":
        valid &= year_first | a_named | b_named
    return np.where(valid, ((first + day - 1) * 86_400 + _seconds(field)) / 86_400, np.nan)


def _seconds(field: dict[str, NDArray[Any]]) -> NDArray[np.float64]:
    """Since midnight, in UTC where the cell gives an offset."""
    hour, minute, second, zone_hour, zone_minute, west = (
        np.nan_to_num(field[name])
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute", "west")
    )
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(np.isnan(field["afternoon"]), hour, hour % 12 + 12 * field["afternoon"])
    zone = (1 - 2 * west) * (zone_hour * 60 + zone_minute)
    return np.where(valid, (hour * 60 + minute - zone) * 60 + second, np.nan)
