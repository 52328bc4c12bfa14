"""Dates and their zones. A date is held as days since 1970-01-01 in UTC, and shown as ISO text.

A column names its zone: an IANA name such as 'America/Los_Angeles' or 'UTC', or an offset such as
'+05:30'. One with None holds what clocks show, in the zone of whatever it goes with.
"""

import re
import zoneinfo
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

MIXED = "mixed"
"""For a column whose offsets are those of no one zone. It is shown in UTC."""

_UNSHIFTED = ("UTC", MIXED)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECONDS_A_DAY = 86_400e6
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Many zones have had the same offsets for decades. These are the ones that people know them by.
_WELL_KNOWN = (
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Halifax")),
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens")),
    *("Australia/Sydney", "Pacific/Auckland"),
)
_YEAR_MONTH = re.compile(r"([0-9]{4})-([0-9]{2})")
_WRITTEN = re.compile(
    r"(?i)\d{1,4}([-/.])\d{1,2}\1\d{2,4}\b|\d{1,2}[-/]\d{4}$|\d{4}[/m]\d{1,2}$"
    rf"|(\d{{1,4}}\W*)?({'|'.join(MONTHS)})[a-z]*\W+\d"
)


def microseconds(days: NDArray[Any]) -> NDArray[np.float64]:
    """Whole microseconds, so that one moment compares equal however its fraction was rounded."""
    return np.asarray(np.rint(days * MICROSECONDS_A_DAY))


def wall_clock(days: NDArray[Any], zone: str | None) -> NDArray[Any]:
    """What the zone's clocks show at these moments."""
    if zone is None or zone in _UNSHIFTED:
        return days
    if zone[0] in "+-":
        return np.asarray((microseconds(days) + _fixed(zone)) / MICROSECONDS_A_DAY)
    return _days(datetimes(days).dt.convert_time_zone(zone).dt.replace_time_zone(None))


def moments(clock: NDArray[Any], zone: str | None) -> NDArray[Any]:
    """When the zone's clocks show these times: the first time, for an hour that comes twice."""
    if zone is None or zone in _UNSHIFTED:
        return clock
    if zone[0] in "+-":
        return np.asarray((microseconds(clock) - _fixed(zone)) / MICROSECONDS_A_DAY)
    times, day = datetimes(clock), pl.Series([int(MICROSECONDS_A_DAY)]).cast(pl.Duration("us"))
    found = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if found.null_count() > times.null_count():
        # A time that the clocks skipped keeps the offset of the day before, as in Python.
        before = (times - day).dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        found = found.zip_with(found.is_not_null(), before + day)
    return _days(found)


def datetimes(days: NDArray[Any]) -> pl.Series:
    counts = pl.Series(microseconds(days), nan_to_null=True).cast(pl.Int64, strict=False)
    return counts.cast(pl.Datetime("us"))


def _days(times: pl.Series) -> NDArray[np.float64]:
    return np.asarray(times.to_physical().to_numpy() / MICROSECONDS_A_DAY)


def _fixed(zone: str) -> float:
    offset = datetime.strptime(zone, "%z").utcoffset()
    assert offset is not None
    return offset.total_seconds() * 1e6


def is_zone(name: str) -> bool:
    try:
        wall_clock(np.zeros(1), name)
    except (ValueError, IndexError, pl.exceptions.PolarsError):
        return False
    return True


def offset_text(minutes: float) -> str:
    return "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(round(abs(minutes)), 60))


def zone_of(zone: tzinfo | str | None) -> str | None:
    """From a library's own way to hold one."""
    if zone is None or isinstance(zone, str):
        return "UTC" if zone in ("Etc/UTC", "+00:00") else zone
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo, or pytz
        return zone_of(name)
    if isinstance(zone, timezone):
        return zone_of(offset_text(_offset(zone, 0)))
    # Any other kind has no name to give, so it is asked for its offset in each month.
    months = np.arange("2000-01", "2030-01", dtype="M8[M]").astype("M8[s]").astype(int).tolist()
    return zone_with({(second, _offset(zone, second)) for second in months})


def zone_with(offsets: Collection[tuple[int, int]]) -> str | None:
    """A zone that has each of these offsets, in minutes, at its second since 1970."""
    distinct = {minutes for _, minutes in offsets}
    if len(distinct) < 2:
        return zone_of(offset_text(distinct.pop())) if distinct else None
    known = zoneinfo.available_timezones()
    places = (*_WELL_KNOWN, *sorted(name for name in known if "/" in name))
    for name in filter(known.__contains__, places):
        zone = zoneinfo.ZoneInfo(name)
        if all(_offset(zone, second) == minutes for second, minutes in offsets):
            return name
    return MIXED


def _offset(zone: tzinfo, second: int) -> int:
    offset = (EPOCH + timedelta(seconds=second)).astimezone(zone).utcoffset()
    return round(offset.total_seconds() / 60) if offset else 0


def shared_zone(zones: Iterable[str | None]) -> str | None:
    named = set(zones) - {None}
    return MIXED if len(named) > 1 else next(iter(named), None)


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
