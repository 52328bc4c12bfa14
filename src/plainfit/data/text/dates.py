"""Dates in their common spellings, as days since 1970-01-01."""

import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.dates import MONTHS, moments
from plainfit.linalg import Floats

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_TIME = (
    "(?:(?:t|,? +(?:at )?)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?\s?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?"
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
_FOUR, _TWO = "([0-9]{4})", "([0-9]{2})"
# Other spellings, each with its rewriting as one of those above. A month is its first day.
_REWRITTEN = {
    f"^{_FOUR}{_TWO}{_TWO}$": "${1}-${2}-${3}",
    f"^{_FOUR}{_TWO}{_TWO}[t ]{_TWO}:?{_TWO}:?{_TWO}": "${1}-${2}-${3} ${4}:${5}:${6}",
    f"^{_FOUR}{_TWO}{_TWO}[t ]{_TWO}:?{_TWO}": "${1}-${2}-${3} ${4}:${5}",
    f"^{_FOUR}(?:[-/]|[- :]?m)([0-9]{{1,2}})$": "${1}-${2}-01",
    f"^([0-9]{{1,2}})[-/]{_FOUR}$": "${2}-${1}-01",
    f"^({_MONTH})[-/., ]*{_FOUR}$": "${1} 1 ${2}",
    f"^({_MONTH})(?:[-/]| ?'){_TWO}$": "${1} 1 ${2}",
    f"^{_FOUR}[-/ ]?({_MONTH})$": "${2} 1 ${1}",
}
_OTHER = "(?i)" + "|".join(_REWRITTEN)
# Polars reads these by itself, but would also take 24-03-05 for them.
_ISO_DAY, _ISO_TIME = "^[0-9]{4}-[0-9]{2}-[0-9]{2}", "(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]$"
_ISO = {f"{_ISO_DAY}$": "%Y-%m-%d"} | {
    _ISO_DAY + mark + _ISO_TIME: f"%Y-%m-%d{mark}%H:%M:%S" for mark in " T"
}
QUARTER = r"^\s*(?:[0-9]{4}[-/][1-4]|[1-4][-/][0-9]{4})\s*$"
# With no day, or no marks, only these years tell a date from a part number such as 4711-03.
_LIKELY_YEARS = (1600, 2199)
# Spreadsheets count two-digit years from 1930 and POSIX from 1969, so 30 to 68 are in doubt.
SPREADSHEET_YEAR, POSIX_YEAR = 1930, 1969
_MOST_CHANGES = 1_000


class Dates(NamedTuple):
    """Cells cut into their parts, ready to be read in any order."""

    fields: dict[str, NDArray[Any]]
    """Of each distinct cell."""
    places: NDArray[Any]
    """Which of them each row holds."""

    @classmethod
    def of(cls, text: pl.Series) -> "Dates":
        text = text.fill_null("")
        distinct = text.unique()
        places = text.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.Int64)
        return cls(_fields(distinct), places.to_numpy())

    def days(self, order: str, first_year: int | None) -> Floats:
        """NaN where a cell is no date in this order, or its century is in doubt."""
        return np.asarray(_days(self.fields, order, first_year)[self.places])

    def offsets(self) -> Floats:
        """In minutes east of UTC; NaN where a cell gives none."""
        return np.asarray(self.fields["offset"][self.places])


def looks_like_date(text: str) -> bool:
    if len(text) < 6 or sum(map(str.isdigit, text)) < 2:
        return False
    return bool(re.match(_DATE, text) or re.match(_OTHER, text))


def has_short_year(date: str) -> bool:
    return not re.search("(?<![-+:.0-9])[0-9]{4}|[-.][0-9]{4}(?![0-9])", date.partition(":")[0])


def iso_days(text: pl.Series) -> Floats | None:
    """If every cell is written as 2024-03-05, or every cell as 2024-03-05 14:30:00."""
    for pattern, form in _ISO.items():
        if (text[0] is None or re.match(pattern, text[0])) and text.str.contains(pattern).all():
            times = text.str.to_datetime(form, time_unit="ms", strict=False, cache=False)
            return np.asarray(times.to_physical().to_numpy() / 86_400_000)
    return None


def parse_dates(
    text: pl.Series, order: str | None, first_year: int | None, zone: str | None = None
) -> Floats:
    """NaN where a cell is no date, or with no `order`, where the order would matter."""
    if text.null_count() == len(text):
        return np.full(len(text), np.nan)
    if (plain := iso_days(text)) is not None:
        return moments(plain, zone)
    dates = Dates.of(text)
    days = dates.days(order or "dmy", first_year)
    if order is None:
        days[days != dates.days("mdy", first_year)] = np.nan
    if zone and (local := np.isnan(dates.offsets())).any():
        days[local] = moments(days[local], zone)
    return days


def offset_changes(days: NDArray[Any], offsets: NDArray[Any]) -> list[tuple[int, int]]:
    """The second since 1970, and the offset, at each end of each stretch that has one offset."""
    known = np.flatnonzero(~np.isnan(offsets) & (abs(days) < 200 * 365))
    if not len(known):
        return []
    known = known[days[known].argsort()]
    changes = np.flatnonzero(np.diff(offsets[known]))[:_MOST_CHANGES]
    ends = known[np.r_[0, changes, changes + 1, -1]]
    return [(int(np.floor(days[at] * 86_400 + 1e-4)), int(offsets[at])) for at in ends]


def _fields(text: pl.Series) -> dict[str, NDArray[Any]]:
    cells = text.str.strip_chars().str.to_lowercase()
    fits = cells.str.contains(_DATE)
    other = ~fits
    if (rows := (other & (cells != "")).arg_true()).len():
        rewritten = cells.gather(rows)
        for spelling, usual in _REWRITTEN.items():
            rewritten = rewritten.str.replace(spelling, usual)
        cells = cells.scatter(rows, rewritten)
        fits = fits.scatter(rows, rewritten.str.contains(_DATE))
    parts = cells.set(~fits, None).str.extract_groups(_FIELDS).struct.unnest()
    hours, minutes = (pl.col(name).cast(pl.Float64) for name in ("zone_hour", "zone_minute"))
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    east = (hours * 60 + minutes.fill_null(0)) * sign
    months = {name: float(number) for number, name in enumerate(MONTHS, 1)}
    fields = parts.select(
        pl.exclude("half", "sign", "utc", "zone_hour", "zone_minute").cast(
            pl.Float64, strict=False
        ),
        a_month=pl.col("a").str.head(3).replace_strict(months, default=None),
        b_month=pl.col("b").str.head(3).replace_strict(months, default=None),
        a_digits=pl.col("a").str.count_matches("[0-9]"),
        c_digits=pl.col("c").str.len_bytes(),
        afternoon=(pl.col("half") == "pm").cast(pl.Float64),
        offset=east.fill_null(pl.when(pl.col("utc").is_not_null()).then(0.0)),
        rewritten=other,
    )
    return {column.name: column.to_numpy() for column in fields}


def _days(field: dict[str, NDArray[Any]], order: str, first_year: int | None) -> Floats:
    a_named, b_named = ~np.isnan(field["a_month"]), ~np.isnan(field["b_month"])
    a, b = (np.fmax(field[name], field[f"{name}_month"]) for name in "ab")
    c = field["c"]
    year_first = (field["a_digits"] == 4) | ((order == "ymd") & ~a_named & (field["c_digits"] < 4))
    month_first = a_named | ((order == "mdy") & ~b_named & ~year_first)
    year = np.where(year_first, a, c)
    short = np.where(year_first, field["a_digits"], field["c_digits"]) < 4
    start = first_year or SPREADSHEET_YEAR
    year = np.where(short, start + (year - start) % 100, year)
    month = np.where(month_first, a, b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64)
    first, following = np.array([months, months + 1]).astype("M8[M]").astype("M8[D]").view(np.int64)
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    valid &= ~field["rewritten"] | ((year >= _LIKELY_YEARS[0]) & (year <= _LIKELY_YEARS[1]))
    if first_year is None:
        valid &= ~short | (year >= POSIX_YEAR)
    if order == "ymd":
        valid &= year_first | a_named | b_named
    return np.where(valid, ((first + day - 1) * 86_400 + _seconds(field)) / 86_400, np.nan)


def _seconds(field: dict[str, NDArray[Any]]) -> Floats:
    """Since midnight, in UTC where the cell gives an offset."""
    names = "hour", "minute", "second", "offset"
    hour, minute, second, offset = (np.nan_to_num(field[name]) for name in names)
    valid = (hour <= 24) & (minute < 60) & (second < 61) & (abs(offset) < 24 * 60)
    hour = np.where(np.isnan(field["afternoon"]), hour, hour % 12 + 12 * field["afternoon"])
    return np.where(valid, (hour * 60 + minute - offset) * 60 + second, np.nan)
