"""Dates are days since 1970-01-01. In formulas and labels they are ISO text, in a column's zone."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.zones import EPOCH, MICROSECONDS_A_DAY, microseconds, moments, offset_text, wall_clock

_YEAR_MONTH = re.compile(r"([0-9]{4})-([0-9]{2})")
_WRITTEN = re.compile(
    r"(?i)\d{1,4}([-/.])\d{1,2}\1\d{2,4}\b|\d{1,2}[-/]\d{4}$|\d{4}[/m]\d{1,2}$"
    r"|(\d{1,4}\W*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d"
)


def moment_of(text: str) -> datetime | None:
    """An ISO date or time, or None for other text. A month alone is its first day."""
    try:
        return datetime.fromisoformat(f"{text}-01" if _YEAR_MONTH.fullmatch(text) else text)
    except ValueError:
        return None


@lru_cache(maxsize=1_024)
def days_of(text: str, zone: str | None = None) -> float | None:
    """The day of an ISO date or time, which is in `zone` unless it has an offset of its own."""
    moment = moment_of(text)
    if moment is None:
        return None
    days = (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / timedelta(days=1)
    return days if moment.tzinfo else float(moments(np.array([days]), zone)[0])


def is_date(text: str) -> bool:
    """In any common spelling. Digits alone may be any code, and 2010-11 a season."""
    if months := _YEAR_MONTH.fullmatch(text):
        return bool(moment_of(text)) and (int(months[1]) + 1) % 100 != int(months[2])
    return not text.isdigit() and bool(moment_of(text) or _WRITTEN.match(text))


def iso_labels(days: NDArray[Any], zone: str | None = None) -> list[str]:
    """'2024-03-01', or '2024-03-01T12:30' where there is a time of day.

    When the clocks go back, an hour's second time round has its offset: '2024-11-03T01:00-08:00'.
    """
    days = days.astype(np.float64)
    clock = wall_clock(days, zone)
    times = microseconds(clock).astype("datetime64[us]")
    labels = [str(text) for text in np.datetime_as_string(times, unit="auto")]
    for at in np.flatnonzero(days - moments(clock, zone) > 60e6 / MICROSECONDS_A_DAY):
        midnight = "" if "T" in labels[at] else "T00:00"
        labels[at] += midnight + offset_text((clock[at] - days[at]) * 1_440)
    return labels
