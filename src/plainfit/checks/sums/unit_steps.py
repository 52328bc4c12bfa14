"""Steps from each row to the next of the same unit, wherever in the table that lies.

Each unit's latest row is kept until its next one comes, so memory follows the units. Only where a
unit's times are out of order are the residuals held and sorted.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainfit.checks.panel import numbered
from plainfit.covariance.bartlett import times_of, with_series
from plainfit.data.passes.dataset import Dataset
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner, changed
from plainfit.linalg import Floats
from plainfit.summaries.levels import Index

# A unit's sums over its rows, and then over its steps.
ROWS, WEIGHT, SQUARES, STEPS, ROOT_STEPS, RISES, FALLS = range(7)


class _Rows(NamedTuple):
    units: NDArray[Any]
    residuals: Floats
    """Times the `roots` of their weights."""
    roots: Floats
    keys: NDArray[Any]
    """What rises or falls: the time, or else the response."""

    def at(self, which: Any) -> "_Rows":
        return _Rows(*(each[which] for each in self))

    def blank(self, count: int) -> "_Rows":
        return _Rows(*(np.zeros(count, each.dtype) for each in self))

    def put(self, which: Any, rows: "_Rows") -> None:
        for mine, theirs in zip(self, rows, strict=True):
            mine[which] = theirs


class _Piece(NamedTuple):
    """Of the units that some consecutive rows have."""

    sums: Floats
    first: _Rows
    last: _Rows


def unit_sums(fit: Fit, time: str | None, unit: str | None) -> Floats:
    """A row for each of the sums named above, and in it a value for each unit."""
    scanner, index = fit.scanner("check()"), None if unit is None else numbered(fit, unit)
    count = 1 if index is None else len(index)

    def gathered(data: Dataset) -> Floats:
        own, rows_of = replace(scanner, data=data), partial(_rows, time, unit, index)
        sums = _folded(count, own.stream(partial(_of_block, rows_of)), stops=time is not None)
        if time is not None and sums[FALLS].any():
            sums = _folded(count, _in_time_order(own, rows_of), stops=False)
        return sums[:, sums[ROWS] > 0]

    return with_series(scanner.data, time, unit).with_restarts(gathered)


def _rows(time: str | None, unit: str | None, index: Index | None, rows: FittedRows) -> _Rows:
    units, roots = np.zeros(rows.count, np.int32), np.sqrt(rows.weights_or_ones)
    if unit is not None and index is not None:
        units[:] = index.find(rows.grouping(unit, "unit"))
    keys = rows.net_response if time is None else times_of(time, rows)
    return _Rows(units, rows.residuals * roots, roots, keys)


def _of_block(rows_of: Callable[[FittedRows], _Rows], rows: FittedRows) -> _Piece | None:
    return _piece(rows_of(rows)) if rows.count else None


def _piece(rows: _Rows) -> _Piece:
    rows = rows.at(rows.units.argsort(kind="stable"))
    goes_on = rows.units[1:] == rows.units[:-1]
    starts = np.flatnonzero(np.r_[True, ~goes_on])
    each = np.zeros((FALLS + 1, len(rows.units)))
    each[ROWS], each[WEIGHT], each[SQUARES] = 1.0, rows.roots**2, rows.residuals**2
    each[STEPS:, 1:] = _steps(rows.at(slice(-1)), rows.at(slice(1, None))) * goes_on
    ends = np.r_[starts[1:], len(rows.units)] - 1
    return _Piece(np.add.reduceat(each, starts, axis=1), rows.at(starts), rows.at(ends))


def _steps(before: _Rows, after: _Rows) -> Floats:
    squares = (after.residuals - before.residuals) ** 2, (after.roots - before.roots) ** 2
    return np.array([*squares, after.keys > before.keys, after.keys < before.keys])


def _folded(count: int, pieces: Iterable[_Piece | None], stops: bool) -> Floats:
    """If it `stops`, that is at the first fall."""
    total, latest = np.zeros((count, FALLS + 1)), None
    for sums, first, last in filter(None, pieces):
        latest, earlier = latest or last.blank(count), total[first.units]
        sums[STEPS:] += _steps(latest.at(first.units), first) * (earlier[:, ROWS] > 0)
        total[first.units] = earlier + sums.T
        latest.put(last.units, last)
        if stops and sums[FALLS].any():
            break
    return total.T


def _in_time_order(scanner: Scanner, rows_of: Callable[[FittedRows], _Rows]) -> Iterable[_Piece]:
    held, count = None, 0
    for rows in scanner.stream(rows_of):
        held = held or rows.blank(scanner.sums.rows)
        start, count = count, count + len(rows.units)
        if count > scanner.sums.rows:
            raise changed(scanner.data.source.name)
        held.put(slice(start, count), rows)
    assert held is not None
    order, step = held.keys.argsort(kind="stable"), scanner.piece_rows
    return (_piece(held.at(order[start : start + step])) for start in range(0, count, step))
