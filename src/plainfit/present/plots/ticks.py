"""Where an axis has its ticks, and how they read: 250k, 1,500,020, 1950, 0.25, 2024-03."""

from collections.abc import Sequence
from functools import partial
from math import floor, log10

import numpy as np
from matplotlib import dates
from matplotlib.ticker import Formatter, Locator, MaxNLocator

from plainfit.dates import moments, wall_clock
from plainfit.formatting import number

# Matplotlib's dates run from the year 1 to 9999; this leaves room for a tick beyond the data.
_DAYS = (-500_000, 2_500_000)
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
_LONG_NUMBER = 8


def tick_places(
    low: float, high: float, *, is_date: bool = False, whole: bool = False, zone: str | None = None
) -> list[float]:
    low, high = min(low, high), max(low, high)
    if is_date and _DAYS[0] < low < high < _DAYS[1]:
        clock = wall_clock(np.array([low, high]), zone).tolist()
        ends = (dates.num2date(end) for end in clock)  # type: ignore[no-untyped-call]
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
        places = np.asarray(locator.tick_values(*ends))  # type: ignore[no-untyped-call]
        places = moments(places, zone)
    else:
        for count in (6, 3):
            steps = MaxNLocator(count, steps=[1, 2, 2.5, 5, 10], integer=whole)
            places = np.asarray(steps.tick_values(low, high))
            if max(map(len, tick_labels(places.tolist()))) <= _LONG_NUMBER:
                break
    return [place for place in places.tolist() if low <= place <= high]


def tick_labels(
    places: Sequence[float], *, is_date: bool = False, zone: str | None = None
) -> list[str]:
    if not len(places):
        return []
    if is_date and _DAYS[0] < min(places) <= max(places) < _DAYS[1]:
        return _date_labels(places, zone)
    size = max(map(abs, places)) or 1.0
    step = min(np.abs(np.diff(places)), default=size) or size
    if not 1e-4 <= size < 1e15:
        digits = max(floor(log10(size)) - floor(log10(step)), 0) + 2
        return [f"{place if abs(place) > 1e-9 * step else 0:.{digits}g}" for place in places]
    fitting = (each for each in _SUFFIXES if size >= max(each[0], 1e4) and step >= each[0] / 10)
    unit, suffix = next(fitting, (1.0, ""))
    if unit >= 1e6 and step < unit:
        # 250k and 1.25M, rather than 0.25M.
        return [signed(_with_suffix(round(place / step) * step)) for place in places]
    decimals = next((d for d in range(15) if _is_whole(step / unit * 10**d)), 15)
    # Years are written without a comma.
    comma = "," if size / unit >= 1e4 else ""
    labels = [f"{place / unit:z{comma}.{decimals}f}{suffix}" for place in places]
    return ["0" if not text.strip("0.kMBT") else signed(text) for text in labels]


def signed(text: str) -> str:
    return f"−{text[1:]}" if text.startswith("-") else text


def amount(value: float) -> str:
    """Sums of squares run to many digits, of which four matter: '5.787 trillion'."""
    for unit, word in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if unit <= value < 1e15:
            return f"{number(value / unit)} {word}"
    return number(value)


class Ticks(Locator):
    def __init__(self, *, is_date: bool, whole: bool, zone: str | None) -> None:
        self._places = partial(tick_places, is_date=is_date, whole=whole, zone=zone)
        self._known: dict[tuple[float, float], list[float]] = {}

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = self.axis.get_view_interval()
        # One drawing asks a dozen times.
        if (low, high) not in self._known:
            self._known = {(low, high): self._places(low, high)}
        return self._known[low, high]


class TickLabels(Formatter):
    def __init__(self, *, is_date: bool, zone: str | None) -> None:
        self._is_date, self._zone = is_date, zone

    def __call__(self, x: float, pos: int | None = None) -> str:
        return _date_labels([x], self._zone)[0] if self._is_date else f"{x:,.7g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        return tick_labels(values, is_date=self._is_date, zone=self._zone)


def _with_suffix(value: float) -> str:
    unit, suffix = next((each for each in _SUFFIXES if abs(value) >= each[0]), (1.0, ""))
    return f"{value / unit:g}{suffix}"


def _is_whole(value: float) -> bool:
    return value > 0.5 and abs(value - round(value)) < 1e-3


def _date_labels(days: Sequence[float], zone: str | None) -> list[str]:
    times = np.rint(wall_clock(np.array(days), zone) * 86_400).astype("datetime64[s]")
    unit = next(u for u in "YMDms" if (times.astype(f"datetime64[{u}]") == times).all())
    labels = [str(time) for time in times.astype(f"datetime64[{unit}]")]
    if unit in "ms":
        return [text[5:10] if text[11:].strip("0:") == "" else text[11:] for text in labels]
    return labels
