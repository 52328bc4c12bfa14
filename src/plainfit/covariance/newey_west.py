"""Newey-West errors, as Stata's `newey` gives them, within each unit if there are several.

A first pass finds the periods, and whether the rows lie in order of unit and time. If so they are
streamed. If not, their scores are held and sorted.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, Values
from plainfit.covariance.bartlett import Bartlett, meat, most_rows, times_of
from plainfit.data.panel import Panel, line_of, unit_keys
from plainfit.data.passes.loop import merged
from plainfit.data.periods import Timeline, distinct
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.linalg import Floats, Indices
from plainfit.summaries.groups import Groups, keys_and_codes


@dataclass(frozen=True)
class NeweyWest(Bartlett):
    name, kind, authors = "newey_west", "HAC", "Newey-West"

    def measured(self, fit: Fit, scanner: Scanner) -> StandardErrors:
        timeline, periods, units, in_order = None, fit.sums.rows, 1, True
        if self.columns:
            order = scanner.run(partial(_order, self), _Order.merge)
            assert order is not None
            sizes = order.units.sums
            periods, units = int(sizes.max()), int(np.count_nonzero(sizes))
            in_order = order.rising and order.runs == units
            if order.times is not None:
                timeline, periods = self.timeline(scanner, order.times), len(order.times)
        # Newey and West's (1994) rule of thumb. The hair keeps 4 * 512^(2/9) from falling under 16.
        lags = int(4 * (periods / 100) ** (2 / 9) + 1e-9) if self.lags is None else self.lags
        chosen, rows = replace(self, lags=lags), most_rows(fit, scanner)
        if in_order:
            whole = scanner.run(partial(_streamed, self, timeline, lags), _Stretch.merge, rows)
        else:
            whole = _sorted(self, timeline, lags, scanner, rows)
        assert whole is not None
        middle = whole.middle * (fit.sums.rows / max(fit.df_residual, 1))
        notes = tuple(chosen.notes_on(timeline, periods if units == 1 else None))
        return StandardErrors(chosen, self.kind, middle, fit.df_residual, notes=notes)

    @property
    def allows_for(self) -> str:
        within = "" if self.unit is None else f" in the same {self.unit}"
        return "unequal spread" + (
            f", and for errors that are alike{within} {self.reach}" if self.lags else ""
        )

    def panel_of(self, rows: FittedRows) -> Panel:
        units = None if self.unit is None else rows.grouping(self.unit, "unit")
        return Panel(rows.count, units, None if self.time is None else times_of(self.time, rows))


class _End(NamedTuple):
    """The first or last of some rows."""

    unit: object
    time: Any


def _ends(units: Values | None, times: NDArray[Any] | None) -> tuple[_End, _End]:
    def unit_at(row: int) -> object:
        if isinstance(units, Codes):
            return units.labels[units.codes[row]]
        return None if units is None else unit_keys(units).item(row)

    first, last = (
        _End(unit_at(row), None if times is None else times.item(row)) for row in (0, -1)
    )
    return first, last


@dataclass(frozen=True)
class _Order:
    """How some consecutive rows lie. None stands for no rows."""

    ends: tuple[_End, _End]
    units: Groups
    """Each one's count of rows."""
    runs: int
    """Of rows with the same unit."""
    rising: bool
    """Whether time rises within each run."""
    times: NDArray[Any] | None

    @staticmethod
    def merge(a: "_Order | None", b: "_Order | None") -> "_Order | None":
        if a is None or b is None:
            return a or b
        last, first = a.ends[1], b.ends[0]
        goes_on = last.unit == first.unit
        falls = goes_on and last.time is not None and last.time >= first.time
        return _Order(
            (a.ends[0], b.ends[1]),
            a.units.merge(b.units),
            a.runs + b.runs - goes_on,
            a.rising and b.rising and not falls,
            None if a.times is None or b.times is None else distinct(np.r_[a.times, b.times]),
        )


def _order(kind: NeweyWest, rows: FittedRows) -> _Order | None:
    if not rows.count:
        return None
    panel = kind.panel_of(rows)
    units, times = panel.units, panel.times
    keys, codes = keys_and_codes(np.zeros(rows.count, np.intp) if units is None else units)
    is_new = codes[1:] != codes[:-1]
    return _Order(
        _ends(units, times),
        Groups(keys, np.bincount(codes, minlength=len(keys))[:, None].astype(float)),
        1 + int(np.count_nonzero(is_new)),
        times is None or bool((is_new | (times[1:] > times[:-1])).all()),
        None if times is None else distinct(times),
    )


class _Edge(NamedTuple):
    """The rows that a neighbouring stretch may reach."""

    line: Indices
    scores: Floats

    def then(self, later: "_Edge", shift: int) -> "_Edge":
        return _Edge(np.r_[self.line, later.line + shift], np.hstack([self.scores, later.scores]))

    def between(self, start: int, stop: int) -> "_Edge":
        rows = slice(*self.line.searchsorted([start, stop]))
        return _Edge(self.line[rows].copy(), self.scores[:, rows].copy())


@dataclass(frozen=True)
class _Stretch:
    """Consecutive rows, in order, on a line from 0 to `length`. None stands for no rows."""

    lags: int
    middle: Floats
    length: int
    head: _Edge
    tail: _Edge
    ends: tuple[_End, _End]
    """With ticks for times."""

    @staticmethod
    def of(line: Indices, scores: Floats, lags: int, ends: tuple[_End, _End]) -> "_Stretch":
        whole, length = _Edge(line, scores), int(line[-1])
        head, tail = whole.between(0, lags), whole.between(length - lags + 1, length + 1)
        return _Stretch(lags, meat(line, scores, lags), length, head, tail, ends)

    @staticmethod
    def merge(a: "_Stretch | None", b: "_Stretch | None") -> "_Stretch | None":
        if a is None or b is None:
            return a or b
        last, first, lags = a.ends[1], b.ends[0], a.lags
        step = 1 if last.time is None else first.time - last.time
        shift = a.length + (min(step, lags + 1) if last.unit == first.unit else lags + 1)
        across = meat(*a.tail.then(b.head, shift), lags) - meat(*a.tail, lags) - meat(*b.head, lags)
        length = shift + b.length
        head = a.head.then(b.head, shift).between(0, lags)
        tail = a.tail.then(b.tail, shift).between(length - lags + 1, length + 1)
        ends = a.ends[0], b.ends[1]
        return _Stretch(lags, a.middle + b.middle + across, length, head, tail, ends)


def _scores(rows: FittedRows) -> Floats:
    whitened = rows.whitened()
    whitened *= rows.scores()
    return whitened


def _streamed(
    kind: NeweyWest, timeline: Timeline | None, lags: int, rows: FittedRows
) -> _Stretch | None:
    if not rows.count:
        return None
    panel = kind.panel_of(rows)
    ticks = panel.ticks(timeline)
    line = line_of(rows.count, None if panel.units is None else unit_keys(panel.units), ticks, lags)
    return _Stretch.of(line, _scores(rows), lags, _ends(panel.units, ticks))


def _sorted(
    kind: NeweyWest, timeline: Timeline | None, lags: int, scanner: Scanner, most: int
) -> _Stretch | None:
    assert scanner.hat is not None
    scores, panels, count = np.empty((scanner.sums.rows, scanner.hat.whitener.shape[1])), [], 0
    for panel, own in scanner.stream(partial(_placed_scores, kind), most):
        scores[count : count + panel.rows] = own.T
        panels.append(panel)
        count += panel.rows
    unit = None if kind.unit is None else (kind.unit, scanner.data.table.types[kind.unit])
    order, line = Panel.joined(panels).lined_up(timeline, unit, lags)

    def stretch(start: int) -> _Stretch | None:
        rows = slice(start, start + most)
        own = np.ascontiguousarray(scores.take(order[rows], axis=0).T)
        return _Stretch.of(line[rows] - line[start], own, lags, _ends(None, line[rows]))

    return merged(map(stretch, range(0, count, most)), _Stretch.merge)


def _placed_scores(kind: NeweyWest, rows: FittedRows) -> tuple[Panel, Floats]:
    return kind.panel_of(rows), _scores(rows)
