"""The explorers' axes and points. The page is given places along an axis, not values."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainfit.fitting.fit import Fit
from plainfit.formula import Node, label
from plainfit.linalg import Floats, Indices
from plainfit.present.labels import relabelled, titled
from plainfit.present.plots.choices import date_axes
from plainfit.present.plots.sample import PlotSample, plot_sample
from plainfit.present.plots.ticks import tick_labels, tick_places

SIDE = 1_000
_MOST_POINTS = 1_000


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    is_date: bool = False
    whole: bool = False
    zone: str | None = None

    @classmethod
    def of(cls, fit: Fit, node: Node, *values: ArrayLike, whole: bool = False) -> "Axis":
        """One that holds all the values, with a margin."""
        every = np.concatenate([np.ravel(each) for each in values])
        known = every[np.isfinite(every)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        margin = 0.05 * (high - low) if high - low > 1e-13 * abs(high) else 0.1 * abs(high) or 1.0
        zones = date_axes(fit, own=node)
        return cls(label(node), low - margin, high + margin, bool(zones), whole, zones.get("own"))

    def exact(self, values: ArrayLike) -> Floats:
        return (np.asarray(values, dtype=np.float64) - self.low) / (self.high - self.low) * SIDE

    def places(self, values: ArrayLike) -> list[int | None]:
        """None for a gap. What lies far off the stage is brought nearer."""
        rounded = np.rint(np.clip(self.exact(values), -9 * SIDE, 10 * SIDE))
        return [int(place) if isfinite(place) else None for place in rounded.tolist()]

    def record(self) -> dict[str, Any]:
        is_date, zone = self.is_date, self.zone
        at = tick_places(self.low, self.high, is_date=is_date, whole=self.whole, zone=zone)
        ticks = zip(self.places(at), tick_labels(at, is_date=is_date, zone=zone), strict=True)
        return {"name": relabelled(self.name), "title": titled(self.name), "ticks": list(ticks)}


def stage(across: Axis, up: Axis, x: Floats, y: Floats) -> dict[str, Any]:
    known = np.isfinite(x) & np.isfinite(y)
    # In the rows' own order, the stages together would tell which values belong to one row.
    pairs = sorted(zip(across.places(x[known]), up.places(y[known]), strict=True))
    return {
        "x": across.record(),
        "y": up.record(),
        "points": [[x for x, _ in pairs], [y for _, y in pairs]],
    }


def drawn(fit: Fit) -> tuple[PlotSample, Indices]:
    """Fewer points than the plots have, so that a phone can redraw them as they are dragged."""
    return plot_sample(fit), plot_sample(fit).thinned(_MOST_POINTS)
