"""Count a column of times in periods, for lags and for the errors of a series.

1990, 1995, 2005                      one period is 5          ticks 0, 1, 3
2024-01-31, 2024-02-29, 2024-04-30    one period is 1 month    ticks 0, 1, 3
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType, Period, Values, taken
from plainfit.dates import MICROSECONDS_A_DAY, microseconds, wall_clock
from plainfit.errors import PlainfitError, counted
from plainfit.formula.levels import as_codes
from plainfit.integers import LONG
from plainfit.lazy import lazy
from plainfit.linalg import Indices, Mask
from plainfit.notes import Note
from plainfit.summaries.levels import Index

# Months written to two decimals, as 1950.08 and 1950.17, stray by up to 8% of a period.
_CLOSE = 0.1
# Fractions that agree to this share of their size are one time, rounded in two ways.
_SAME_TIME = 1e-14
_DAY = int(MICROSECONDS_A_DAY)
_SPANS = {"day": _DAY, "hour": _DAY // 24, "minute": 60_000_000, "second": 10**6, "microsecond": 1}
_INSTEAD = "give time a column that numbers the periods, or sort the rows and leave out time"


@dataclass(frozen=True)
class Timeline:
    name: str
    type_: ColumnType
    period: Period
    times: NDArray[Any]
    """The distinct ones, rising."""
    ticks: Indices
    """How many periods each comes after the first."""

    @classmethod
    def of(cls, name: str, type_: ColumnType, times: NDArray[Any]) -> "Timeline":
        """`times` are distinct and rising. A period that `type_` remembers is kept."""
        if times.dtype.kind == "f" and np.isinf(times).any():
            raise PlainfitError(f"The time, {name}, is infinite in some rows.\nCorrect them.")
        period = type_.period or _period_of(times, type_)
        steps, uneven = _steps(times, type_, period)
        ticks = np.cumsum(np.r_[0, steps], dtype=np.intp)[: len(times)]
        timeline = cls(name, type_, period, times, ticks)
        if uneven.any():
            pair, step = timeline._pair(int(uneven.argmax())), timeline._period_in_words()
            whose = "the model's period" if type_.period else "the smallest step"
            advice = "Give times that are whole periods apart" if type_.period else _INSTEAD
            raise PlainfitError(
                f"The times in {name} are uneven: {pair} is no whole multiple of {whose}, {step}.\n"
                f"{advice.capitalize()}."
            )
        return timeline

    def at(self, times: NDArray[Any]) -> Indices:
        return self.ticks.take(self._index.find(times))

    @lazy
    def _index(self) -> Index:
        return Index.of(self.times)

    def notes(self) -> Iterator[Note]:
        if (step := self._period_in_words()) not in ("1", "1 day"):
            yield Note("One period of {} is {}.", self.name, step)
        steps = np.diff(self.ticks)
        if len(gaps := np.flatnonzero(steps > 1)):
            start, end = "{0} has {1}, where periods are skipped", f". If none are, {_INSTEAD}."
            values = self.name, counted(len(gaps), "gap"), self._pair(gaps[0]), int(steps[gaps[0]])
            yield Note(
                start + ": {2} counts as {3:,} periods" + end, *values, shareable=start + end
            )

    def _pair(self, first: int) -> str:
        return " to ".join(shown(self.times, self.type_, at) for at in (first, first + 1))

    def _period_in_words(self) -> str:
        step, scale = self.period
        if scale == "number":
            return f"{step:,.0f}" if float(step).is_integer() else f"{step:.4g}"
        if scale == "month":
            return counted(int(step), "month")
        return next(counted(int(step // n), span) for span, n in _SPANS.items() if not step % n)


def refuse_as_time(name: str, type_: ColumnType) -> None:
    if type_.kind == "category":
        raise PlainfitError(
            f"The time must be numbers or dates, but {name!r} is text, which has no order.\n"
            f"Write it as dates such as 2024-04-01, {_INSTEAD}."
        )


def _period_of(times: NDArray[Any], type_: ColumnType) -> Period:
    def on(scale: Any) -> Period:
        return Period(float(np.gcd.reduce(_gaps(times, type_, scale))), scale)

    if len(times) < 2:
        return Period(float(_DAY), "clock") if type_.kind == "date" else Period(1.0, "number")
    if type_.kind == "date":
        if _are_monthly(times, type_):
            return on("month")
        # When the clocks change, a day is still a day, and an hour is still 60 minutes.
        clock, elapsed = on("clock"), on("elapsed")
        by_clock = clock.step > elapsed.step or (clock.step == elapsed.step >= _DAY)
        return clock if by_clock and _gaps(times, type_, "clock").min() > 0 else elapsed
    gaps = _gaps(times, type_, "number")
    if gaps.dtype.kind != "f":
        return on("number")
    gaps = gaps[gaps > 0]
    # The mean of the smallest, since each was rounded: 0.083, 0.084, 0.083.
    return Period(float(gaps[gaps < 1.25 * gaps.min()].mean()) if len(gaps) else 1.0, "number")


def _steps(times: NDArray[Any], type_: ColumnType, period: Period) -> tuple[Indices, Mask]:
    """The periods from each time to the next, and where they are not whole."""
    gaps = _gaps(times, type_, period.scale)
    if period.scale == "month" and not _are_monthly(times, type_):
        days = _calendar(times, type_)[1]
        return gaps, (gaps == 0) | (np.diff(days) != 0)
    if gaps.dtype.kind != "f" and float(period.step).is_integer():
        steps, left = np.divmod(gaps, int(period.step))
        return steps, left != 0
    exact = gaps / period.step
    steps = np.rint(np.minimum(exact, LONG))
    return steps.astype(np.intp), (np.abs(exact - steps) > _CLOSE) | ((steps == 0) & (gaps > 0))


def _gaps(times: NDArray[Any], type_: ColumnType, scale: str) -> NDArray[Any]:
    """Between neighbours. They are integers unless the times are fractions."""
    if scale == "month":
        return np.diff(_calendar(times, type_)[0])
    if scale != "number":
        days = wall_clock(times, type_.zone) if scale == "clock" else times
        return np.diff(microseconds(days).astype(np.int64))
    if times.dtype.kind != "f":
        return np.diff(times.astype(np.int64) if times.dtype.itemsize < 8 else times).astype(
            np.int64
        )
    gaps = np.diff(times.astype(np.float64))
    if (times == np.rint(times)).all() and gaps.sum() < 2.0**63:
        return gaps.astype(np.int64)
    return np.where(gaps > _SAME_TIME * np.abs(times).max(), gaps, 0.0)


def _calendar(times: NDArray[Any], type_: ColumnType) -> tuple[Indices, Indices, Mask]:
    """Each date's month since 1970, its day of that month, and whether that is the last."""
    days = (microseconds(wall_clock(times, type_.zone)).astype(np.int64) // _DAY).astype("M8[D]")
    months = days.astype("M8[M]")
    is_last = (days + np.timedelta64(1, "D")).astype("M8[M]") != months
    return months.astype(np.intp), (days - months).astype(np.intp), is_last


def _are_monthly(times: NDArray[Any], type_: ColumnType) -> bool:
    if (np.diff(times) < 27).any():
        return False
    _, days, is_last = _calendar(times, type_)
    return bool(is_last.all() or (days == days[:1]).all())


def shown(values: Values, type_: ColumnType, row: int) -> str:
    value = taken(values, slice(row, row + 1))
    if isinstance(value, Codes):
        return repr(value.labels[value.codes[0]])
    return as_codes(value, type_.kind, type_.zone).labels[0]


def distinct(times: NDArray[Any]) -> NDArray[Any]:
    """Rising. Sorting is several times faster than np.unique's hashing."""
    if (times[1:] > times[:-1]).all():
        return times
    times = np.sort(times)
    return times.compress(np.r_[True, times[1:] != times[:-1]])
