"""What Newey-West and Driscoll-Kraay errors share: Bartlett's weights, and the columns of a series.

Scores j periods apart count with the weight 1 - j / (L + 1), which is the share of the windows of
L + 1 periods that hold one and also hold the other. So the middle of the sandwich is the sum of the
squares of each window's total, over L + 1, and costs the same whatever L is.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from plainfit.covariance.sandwich import PURPOSE, finished
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.periods import Timeline, refuse_as_time
from plainfit.errors import PlainfitError, counted
from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.standard_errors import Covariance, ErrorOptions, StandardErrors
from plainfit.formula.lags import FARTHEST
from plainfit.integers import unrounded
from plainfit.linalg import Floats, Indices
from plainfit.notes import Note


def meat(ticks: Indices, scores: Floats, lags: int) -> Floats:
    """`scores` has a column for each of the rising `ticks`."""
    running = np.zeros((len(scores), len(ticks) + 1))
    np.cumsum(scores, axis=1, out=running[:, 1:])
    # A window's total changes only when a score enters it or leaves it.
    changes = np.concatenate([ticks, ticks + (lags + 1)])
    order = changes.argsort(kind="stable")
    lasting, entered = np.diff(changes[order]), np.cumsum(order[:-1] < len(ticks))
    at = np.flatnonzero(lasting)
    totals = running.take(entered[at], axis=1)
    totals -= running.take(at + 1 - entered[at], axis=1)
    totals *= np.sqrt(lasting[at] / (lags + 1))
    result: Floats = np.dot(totals, totals.T)
    return result


@dataclass(frozen=True)
class Bartlett(Covariance):
    takes = ("lags",)
    kind: ClassVar[str]
    authors: ClassVar[str]

    lags: int | None = None
    """None until the rows have chosen it."""
    time: str | None = None
    unit: str | None = None

    @classmethod
    def chosen(cls, options: ErrorOptions) -> Self:
        lags: Any = options.lags
        if lags is not None and (
            isinstance(lags, bool)
            or not isinstance(lags, Integral)
            or not 0 <= int(lags) <= FARTHEST
        ):
            raise PlainfitError(
                f"lags is {lags!r}, but must be a whole number of periods, from 0 to {FARTHEST:,}."
            )
        return cls(None if lags is None else int(lags), options.time, options.unit)

    def errors(self, fit: Fit) -> StandardErrors:
        scanner = fit.scanner(PURPOSE, Hat(fit.solution.whitener, None))
        data = with_series(scanner.data, self.time, self.unit)
        # Any window may hold all that is known of a coefficient.
        return finished(fit, data.with_restarts(partial(self._over, fit, scanner)), leverage=1.0)

    def _over(self, fit: Fit, scanner: Scanner, data: Dataset) -> StandardErrors:
        if self.time is not None:
            refuse_as_time(self.time, data.table.types[self.time])
        return self.measured(fit, replace(scanner, data=data))

    @abstractmethod
    def measured(self, fit: Fit, scanner: Scanner) -> StandardErrors:
        """The scanner has the columns of the series."""

    @property
    def arguments(self) -> Mapping[str, object]:
        given = {"std_errors": self.kind, "lags": self.lags, "time": self.time, "unit": self.unit}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in (self.time, self.unit) if name is not None)

    def label(self, errors: StandardErrors) -> str:
        return f"{self.kind}, {counted(self.lags or 0, 'lag')}"

    def description(self, errors: StandardErrors) -> str:
        within = "" if self.unit is None else f" within each {self.unit}"
        order = "in row order" if self.time is None else f"by {self.time}"
        return f"{self.authors} {order}{within} ({self.label(errors)})"

    @property
    def reach(self) -> str:
        """'up to 4 periods apart'."""
        return f"up to {counted(self.lags or 0, 'period' if self.time else 'row')} apart"

    def timeline(self, scanner: Scanner, times: NDArray[Any]) -> Timeline:
        """That of the model's lags, if it has any."""
        assert self.time is not None
        return Timeline.of(self.time, scanner.data.table.types[self.time], times)

    def notes_on(self, timeline: Timeline | None, periods: int | None) -> Iterator[Note]:
        """`periods` is their count, where they are all that errors are measured over."""
        # The model's lags have told of the period already.
        if timeline is not None and timeline.type_.period is None:
            yield from timeline.notes()
        if periods is not None and self.lags and 3 * self.lags > periods:
            yield Note(
                f"With {counted(self.lags, 'lag')} and only {counted(periods, 'period')}, "
                f"{self.authors} errors tend to be too small. Use fewer lags."
            )


def most_rows(fit: Fit, scanner: Scanner) -> int:
    """Whitening writes out a column for every level of a category."""
    return min(scanner.piece_rows, max(256, base.BLOCK_CELLS // (fit.solution.rank + 1)))


def with_series(data: Dataset, time: str | None, unit: str | None) -> Dataset:
    if time is not None and time not in data.request.names:
        # Not as a label, so that dates in text are read as dates.
        data = data.reopened(replace(data.request, names=(*data.request.names, time)))
    return data if unit is None else data.with_column(unit)


def times_of(name: str, rows: FittedRows) -> NDArray[Any]:
    times = rows.grouping(name, "time")
    assert isinstance(times, np.ndarray)
    return unrounded(times)
