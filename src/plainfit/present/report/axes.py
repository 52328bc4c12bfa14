"""The explorers' axes and points. The page is given places along an axis, not values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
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
        """What lies far off the stage is brought nearer."""
        return whole_numbers(np.clip(self.exact(values), -9 * SIDE, 10 * SIDE))

    def record(self) -> dict[str, Any]:
        is_date, zone = self.is_date, self.zone
        at = tick_places(self.low, self.high, is_date=is_date, whole=self.whole, zone=zone)
        ticks = zip(self.places(at), tick_labels(at, is_date=is_date, zone=zone), strict=True)
        return {"name": relabelled(self.name), "title": titled(self.name), "ticks": list(ticks)}


def whole_numbers(values: Floats) -> list[int | None]:
    """None for a gap."""
    found: list[int | None] = pl.Series(np.rint(values)).cast(pl.Int64, strict=False).to_list()
    return found


def stage(across: Axis, up: Axis, x: Floats, y: Floats) -> dict[str, Any]:
    known = np.isfinite(x) & np.isfinite(y)
    points = np.array([across.places(x[known]), up.places(y[known])])
    # In the rows' own order, the stages together would tell which values belong to one row.
    points = points[:, np.lexsort(points[::-1])]
    return {"x": across.record(), "y": up.record(), "points": points.tolist()}


def drawn(fit: Fit) -> tuple[PlotSample, Indices]:
    """Fewer points than the plots have, so that a phone can redraw them as they are dragged."""
    return plot_sample(fit), plot_sample(fit).thinned(_MOST_POINTS)
