"""Steps from each row to the next of the same unit, wherever in the table that lies.

A unit carries its first and last rows to the merge, so memory follows the units. Only where a
unit's times are out of order are the residuals held and sorted.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Values, taken
from plainfit.covariance.bartlett import times_of, with_series
from plainfit.data import base
from plainfit.data.panel import Panel
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import merged
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats
from plainfit.summaries.groups import Groups, keys_and_codes, sums_by_group

# A unit's sums over its rows, and then over its steps. A key is the time, or else the response.
ROWS, WEIGHT, SQUARES, STEPS, ROOT_STEPS, RISES, FALLS = range(7)
# What a row carries: its residual times the root of its weight, that root, and its key.
_Rows = tuple[Floats, Floats, NDArray[Any]]


@dataclass(frozen=True)
class _Units:
    groups: Groups
    first: _Rows
    last: _Rows

    @staticmethod
    def of(units: Values | None, rows: _Rows) -> "_Units | None":
        if not (count := len(rows[0])):
            return None
        keys, codes = keys_and_codes(np.zeros(count, np.intp) if units is None else units)
        order = codes.argsort(kind="stable")
        codes, rows = codes[order], _at(rows, order)
        goes_on = codes[1:] == codes[:-1]
        own = np.array([np.ones(count), rows[1] ** 2, rows[0] ** 2])
        steps = _steps(_at(rows, slice(-1)), _at(rows, slice(1, None))) * goes_on
        sums = [
            sums_by_group(c, None, at, len(keys)) for c, at in ((own, codes), (steps, codes[1:]))
        ]
        # A key with no rows gets some other's ends, which are never used.
        every = np.arange(len(keys))
        first = np.minimum(codes.searchsorted(every), count - 1)
        last = codes.searchsorted(every, "right") - 1
        return _Units(Groups(keys, np.hstack(sums)), _at(rows, first), _at(rows, last))

    @staticmethod
    def merge(a: "_Units | None", b: "_Units | None") -> "_Units | None":
        if a is None or b is None:
            return a or b
        groups, mine, theirs = a.groups.merged_with_places(b.groups)
        # Where each unit is in each part, or -1.
        in_a, in_b = places = np.full((2, len(groups.keys)), -1)
        for out, own, part in zip(places, (mine, theirs), (a, b), strict=True):
            out[own] = np.where(part.groups.sums[:, ROWS] > 0, np.arange(len(own)), -1)
        both = np.flatnonzero((in_a >= 0) & (in_b >= 0))
        groups.sums[both, STEPS:] += _steps(_at(a.last, in_a[both]), _at(b.first, in_b[both])).T
        first = np.where(in_a >= 0, in_a, len(mine) + in_b)
        last = np.where(in_b >= 0, len(mine) + in_b, in_a)
        return _Units(
            groups, _at(_joined(a.first, b.first), first), _at(_joined(a.last, b.last), last)
        )


def unit_sums(fit: Fit, time: str | None, unit: str | None) -> Floats:
    """A row for each of the sums named above, and in it a value for each unit."""
    scanner, most = fit.scanner("check()"), base.block_rows(fit.design.block_width + FALLS)

    def gathered(data: Dataset) -> Floats:
        own = replace(scanner, data=data)
        sums = _filled(own.run(partial(_of_block, time, unit), _Units.merge, most))
        if time is None or not sums[FALLS].any():
            return sums
        panels, parts = zip(*own.stream(partial(_carried, time, unit), most), strict=True)
        units, rows = Panel.joined(panels).units, _joined(*parts)
        del panels, parts
        order = rows[2].argsort(kind="stable")
        pieces = (order[start : start + most] for start in range(0, len(order), most))
        found = (
            _Units.of(None if units is None else taken(units, at), _at(rows, at)) for at in pieces
        )
        return _filled(merged(found, _Units.merge))

    return with_series(scanner.data, time, unit).with_restarts(gathered)


def _filled(found: _Units | None) -> Floats:
    assert found is not None
    sums: Floats = found.groups.sums[found.groups.sums[:, ROWS] > 0].T
    return sums


def _carried(time: str | None, unit: str | None, rows: FittedRows) -> tuple[Panel, _Rows]:
    roots = np.sqrt(rows.weights_or_ones)
    keys = rows.net_response if time is None else times_of(time, rows)
    units = None if unit is None else rows.grouping(unit, "unit")
    return Panel(rows.count, units, None), (rows.residuals * roots, roots, keys)


def _of_block(time: str | None, unit: str | None, rows: FittedRows) -> _Units | None:
    panel, carried = _carried(time, unit, rows)
    return _Units.of(panel.units, carried)


def _steps(before: _Rows, after: _Rows) -> Floats:
    squares = [np.square(after[at] - before[at], dtype=np.float64) for at in (0, 1)]
    return np.array([*squares, after[2] > before[2], after[2] < before[2]])


def _at(rows: _Rows, which: Any) -> _Rows:
    return rows[0][which], rows[1][which], rows[2][which]


def _joined(*parts: _Rows) -> _Rows:
    residuals, roots, keys = (np.concatenate(each) for each in zip(*parts, strict=True))
    return residuals, roots, keys
