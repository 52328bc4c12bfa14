"""The axes of an explorer. The page is given places along them, from 0 to 1,000, not values."""

from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainfit.linalg import Floats
from plainfit.present.escaping import for_terminal
from plainfit.present.plots.ticks import tick_labels, tick_places

_SIDE = 1_000
_FEWEST_STOPS = 40


@dataclass(frozen=True)
class Scale:
    name: str
    low: float
    high: float
    is_date: bool = False
    whole: bool = False
    zone: str | None = None

    @classmethod
    def around(
        cls,
        name: str,
        *values: ArrayLike,
        is_date: bool = False,
        whole: bool = False,
        zone: str | None = None,
    ) -> "Scale":
        every = np.concatenate([np.ravel(each) for each in values])
        known = every[np.isfinite(every)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        margin = 0.05 * (high - low) if high - low > 1e-13 * abs(high) else 0.1 * abs(high) or 1.0
        return cls(name, low - margin, high + margin, is_date, whole, zone)

    def exact(self, values: ArrayLike) -> Floats:
        return (np.asarray(values, dtype=np.float64) - self.low) / (self.high - self.low) * _SIDE

    def places(self, values: ArrayLike) -> list[int | None]:
        """None for a gap. What lies far off the stage is brought nearer."""
        rounded = np.rint(np.clip(self.exact(values), -9 * _SIDE, 10 * _SIDE))
        return [int(place) if isfinite(place) else None for place in rounded.tolist()]

    def record(self) -> dict[str, Any]:
        at = tick_places(
            self.low, self.high, is_date=self.is_date, whole=self.whole, zone=self.zone
        )
        ticks = zip(
            self.places(at), tick_labels(at, is_date=self.is_date, zone=self.zone), strict=True
        )
        return {"name": for_terminal(self.name), "ticks": list(ticks)}


def stops(low: float, high: float, whole: bool) -> Floats:
    """Round values for a slider to stop at: 40 to 100 of them, unless whole numbers are fewer."""
    widest = (high - low) / _FEWEST_STOPS
    power = floor(log10(widest))
    step = max(m * 10.0**power for m in (1, 2, 5) if m == 1 or m * 10.0**power <= widest)
    step = max(step, 1.0) if whole else step
    counts = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return np.array([round(count * step, -power) + 0.0 for count in counts.tolist()])
