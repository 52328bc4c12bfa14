"""Lay a panel on one line, with its units too far apart for any lag to join them.

unit   a  a  a  b  b
tick   0  1  7  0  1
line   0  1  4  7  8      for lags of up to 2, since any longer step may as well be 3
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType, Values, joined
from plainfit.data.periods import Timeline, shown
from plainfit.errors import PlainfitError
from plainfit.integers import unrounded
from plainfit.linalg import Indices
from plainfit.summaries.groups import keys_and_codes


@dataclass(frozen=True)
class Panel:
    """The unit and time of some rows, with no gaps. With no times, each row is a period."""

    rows: int
    units: Values | None
    times: NDArray[Any] | None

    @staticmethod
    def joined(parts: Sequence["Panel"]) -> "Panel":
        units = [part.units for part in parts if part.units is not None]
        times = [part.times for part in parts if part.times is not None]
        rows = sum(part.rows for part in parts)
        return Panel(
            rows, joined(units) if units else None, np.concatenate(times) if times else None
        )

    def ticks(self, timeline: Timeline | None) -> Indices | None:
        return None if timeline is None or self.times is None else timeline.at(self.times)

    def lined_up(
        self, timeline: Timeline | None, unit: tuple[str, ColumnType] | None, reach: int
    ) -> tuple[Indices, Indices]:
        """The rows by unit and time, and their places on the line."""
        units, ticks = None if self.units is None else unit_keys(self.units), self.ticks(timeline)
        order, (units, ticks) = _sorted_by(self.rows, [units, ticks])
        line = line_of(self.rows, units, ticks, reach)
        if timeline is not None and (repeats := line[1:] == line[:-1]).any():
            raise self._repeated(timeline, unit, int(order[repeats.argmax()]))
        return order, line

    def _repeated(
        self, timeline: Timeline, unit: tuple[str, ColumnType] | None, row: int
    ) -> PlainfitError:
        assert self.times is not None
        found = f"{timeline.name} {shown(self.times, timeline.type_, row)}"
        advice = "If the rows are a panel, give unit, the column that names each series."
        if unit is not None and self.units is not None:
            found = f"{unit[0]} {shown(self.units, unit[1], row)} and {found}"
            advice = "Remove or combine the repeats, or give a unit or time that tells them apart."
        return PlainfitError(
            f"A series has one row for each time, but several have {found}.\n{advice}"
        )


def _sorted_by(rows: int, keys: list[Any]) -> tuple[Indices, list[Any]]:
    """The rows in the order of these keys, of which any may be None, and the keys in that order."""
    coded = {at: keys_and_codes(own) for at, own in enumerate(keys) if own is not None and rows}
    widths = {at: (len(distinct) - 1).bit_length() for at, (distinct, _) in coded.items()}
    shift = row_bits = (rows - 1).bit_length()
    if sum(widths.values()) + row_bits > 63:
        order = np.lexsort([keys[at] for at in reversed(coded)])
        return order, [None if own is None else own[order] for own in keys]
    # Sorting is several times faster than argsort, so a row's keys and number share one integer.
    packed, found = np.arange(rows), list(keys)
    for at in reversed(coded):
        packed |= coded[at][1] << shift
        shift += widths[at]
    packed.sort()
    for at, (distinct, _) in coded.items():
        shift -= widths[at]
        found[at] = np.take(distinct, packed >> shift & (1 << widths[at]) - 1)
    return packed & (1 << row_bits) - 1, found


def line_of(rows: int, units: NDArray[Any] | None, ticks: Indices | None, reach: int) -> Indices:
    """For rows in order. Distances of up to `reach` are true, and all others are longer."""
    steps = np.ones(rows, dtype=np.intp)
    steps[:1] = 0
    if ticks is not None:
        np.minimum(np.diff(ticks), reach + 1, out=steps[1:])
    if units is not None:
        steps[1:][units[1:] != units[:-1]] = reach + 1
    return steps.cumsum()


def unit_keys(units: Values) -> NDArray[Any]:
    """Numbers that are equal where the units are. None may be missing."""
    return units.codes if isinstance(units, Codes) else unrounded(units)
