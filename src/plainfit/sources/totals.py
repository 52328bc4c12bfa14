"""Tell a totals row from an ordinary last row that happens to equal a sum.

In 1, 2, 3 the last value is the sum of those above, and means nothing by it. So a match counts
only with more to go on: a label such as "Total", a second column that matches, or many rows.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, Values

_LABEL = re.compile(
    r"(?i)\W*(?:(?:grand|overall|sub) ?)?(?:totals?|totale|totaal|sum|summe|gesamt|insgesamt)\b"
)
# Footnotes may follow the totals row.
_FOOTER_ROWS = 8
_TAIL_ROWS = 16
_FEW_ROWS = 4_096
# Cells are often rounded for display after the total was taken.
_ROUNDING = 2e-3


class Sum(NamedTuple):
    """One column: its last value against the rows above."""

    last: float
    total: float
    nonzero: int
    largest: float
    rows: int

    def matches(self, tolerance: float) -> bool:
        return abs(self.last - self.total) <= tolerance * abs(self.last)

    def is_mean(self) -> bool:
        return abs(self.last * self.rows - self.total) <= _ROUNDING * abs(self.total)

    def convinces(self) -> bool:
        """A match that needs no second witness. A doubling series fails the test of size."""
        if self.nonzero < 8 or abs(self.last) <= 2 * self.largest:
            return False
        return self.matches(_ROUNDING if abs(self.last) > 5 * self.largest else 1e-9)


def is_label(cell: str | None) -> bool:
    return cell is not None and _LABEL.match(cell) is not None


def last_filled(columns: Sequence[NDArray[Any]], rows: int) -> int | None:
    for row in range(rows - 1, max(rows - 1 - _FOOTER_ROWS, -1), -1):
        for values in columns:
            if not math.isnan(values.item(row)):
                return row
    return None


def stands_out(values: NDArray[Any], row: int, whole: bool) -> bool:
    """A quick look that clears nearly every ordinary row. `whole` says no rows come earlier."""
    last = values.item(row)
    size = abs(last)
    if not 0 < size < math.inf:
        return False
    if whole and row < _FEW_ROWS:
        total = _plain_sum(values[:row])
        if total != total:
            total = _plain_sum(values[:row][np.isfinite(values[:row])])
        return bool(abs(last - total) <= _ROUNDING * size)
    if 1.5 * max(map(abs, values[:row][-_TAIL_ROWS:].tolist()), default=0) >= size:
        return False
    return not (np.abs(values[:row], dtype=np.float64) >= size / 1.5).any()


@np.errstate(over="ignore", invalid="ignore")
def _plain_sum(values: NDArray[Any]) -> float:
    return float(np.add.reduce(values))


def sums_of(runs: Iterable[Sequence[NDArray[Any]]], last: Sequence[float]) -> list[Sum]:
    """From the rows above the last, a run at a time."""
    sums = [Sum(value, 0.0, 0, 0.0, 0) for value in last]
    for run in runs:
        for index, values in enumerate(run):
            kept = values[np.isfinite(values)].astype(np.float64)
            before = sums[index]
            with np.errstate(over="ignore", invalid="ignore"):
                total = before.total + float(kept.sum())
            largest = max(before.largest, float(np.abs(kept).max(initial=0)))
            nonzero = before.nonzero + int(np.count_nonzero(kept))
            sums[index] = Sum(before.last, total, nonzero, largest, before.rows + len(kept))
    return [column for column in sums if math.isfinite(column.last)]


def is_total(sums: Sequence[Sum], labelled: Callable[[], bool]) -> bool:
    summary = all(column.matches(_ROUNDING) or column.is_mean() for column in sums)
    for column in sums:
        if column.convinces() and (summary or (column.nonzero >= 30 and column.matches(1e-9))):
            return True
    telling = {column for column in sums if column.nonzero >= 3 and column.last}
    if len(telling) >= 2 and all(column.matches(1e-9) for column in sums):
        return any(abs(column.last) != 2 * column.largest for column in telling)
    adds_up = any(column.nonzero and column.matches(_ROUNDING) for column in sums)
    return (adds_up or all(column.is_mean() for column in sums)) and labelled()


def blanked(columns: Mapping[str, Values], row: int) -> dict[str, Values]:
    """The same columns with one row missing throughout."""
    result: dict[str, Values] = {}
    for name, values in columns.items():
        if isinstance(values, Codes):
            codes = values.codes.copy()
            codes[row] = -1
            result[name] = Codes(codes, values.labels)
        else:
            numbers = values.astype(np.float64)
            numbers[row] = np.nan
            result[name] = numbers
    return result
