"""Tell a totals row from an ordinary last row that happens to equal a sum.

A label such as "Total" settles it. Without one, each column that adds up is weighed by how easily
it could do so by chance, and the chances are multiplied:

    1, 2, 3, then 6            one of 6 values, and twice the largest     no evidence
    1, 2, 4, then 7            one of 7 values, and not far out           1 in 65
    1, 2, ..., 8, then 36      one of 36 values, and far out              1 in 15,000
"""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LABEL = re.compile(
    r"(?i)\W*(?:(?:(?:grand|overall|sub) ?)?(?:totals?|totale|totaal|sum|summe|suma|somme)\b"
    r"|(?:ins)?gesamt|(?:all|overall|average|avg|mean|итого|合计|合計)\W*$)"
)
# Below the first chance a row is left out, and below the second it is pointed out.
SURE, SUSPECT = 1e-6, 1e-3
# The chance that the last row, and no other, lacks its name.
NAMELESS = 1e-4
# Cells are often rounded for display after the total was taken.
_ROUNDING, _MEAN_ROUNDING = 0.02, 0.005
# Values with up to four decimals are multiples of this, and so are thirds and sevenths.
_GRAIN = 1 / 630_000
# No column counts for more than this, so a finer aim takes two of them, and leaves no doubt.
_FINEST_AIM = 1e-4
_TAIL_ROWS = 16
_FEW_ROWS = 4_096


class Sum(NamedTuple):
    """One column: its last value against the rows above."""

    total: float = 0.0
    largest: float = 0.0
    rows: int = 0
    nonzero: int = 0
    grains: int = 0
    """The greatest common divisor of the values, in units of _GRAIN."""
    last: float = 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def extended(self, values: NDArray[np.float64]) -> "Sum":
        kept = values[np.isfinite(values)]
        grains = np.rint(np.minimum(np.abs(kept) / _GRAIN, 2.0**62)).astype(np.int64)
        return Sum(
            self.total + float(kept.sum()),
            max(self.largest, float(np.abs(kept).max(initial=0))),
            self.rows + len(kept),
            self.nonzero + int(np.count_nonzero(kept)),
            math.gcd(self.grains, int(np.gcd.reduce(grains))),
        )

    def ended(self, last: float) -> "Sum":
        return self._replace(last=last, grains=self.extended(np.array([last])).grains)

    def adds_up(self, times: int = 1) -> bool:
        """To within the rounding of the cells, or of a sum in float32."""
        size = abs(self.last)
        slack = min(self.grains * _GRAIN * math.sqrt(self.rows), _ROUNDING * size)
        return abs(self.last - self.total / times) <= max(slack, 1e-6 * size)

    def is_mean(self) -> bool:
        return self.rows > 1 and _near(self.last * self.rows, self.total, _MEAN_ROUNDING)

    def counts_rows(self) -> bool:
        """As an exported index does, straight through the totals row."""
        first = self.last - self.rows
        return self.largest == self.last - 1 and 2 * self.total == self.rows * (
            first + self.largest
        )

    def testifies(self) -> bool:
        """In a series that doubles, every value is the sum of those before it."""
        doubles = math.isclose(abs(self.last), 2 * self.largest, rel_tol=1e-6)
        return self.nonzero > 2 and self.last != 0 and not doubles

    def aim(self) -> float:
        """Roughly, the chance that a value of this size comes so near to the sum."""
        width = self.grains * _GRAIN + 2 * abs(self.last - self.total)
        return max(width / max(abs(self.last), self.largest), _FINEST_AIM)

    def reach(self) -> float:
        """Roughly, the chance of a value so far beyond the others."""
        return min(self.largest / abs(self.last), 1) ** 4


def is_label(cell: str | None) -> bool:
    return cell is not None and _LABEL.match(cell) is not None


def names_subtotal(cell: str) -> bool:
    return re.search(r"(?i)\b(?:sub)?totals?\b", cell) is not None


def bears_out_label(sums: Sequence[Sum]) -> bool:
    if any(column.nonzero > 1 and column.last and column.adds_up() for column in sums):
        return True
    return bool(sums) and all(column.adds_up() or column.is_mean() for column in sums)


def has_subtotals(sums: Sequence[Sum]) -> bool:
    return any(column.nonzero > 4 and column.last and column.adds_up(times=2) for column in sums)


def chance_of(sums: Sequence[Sum]) -> float:
    """Roughly, of an ordinary row's adding up as well as this one does."""
    adding = [column for column in sums if column.adds_up() and column.testifies()]
    # Columns in proportion to each other are one witness.
    witnesses = {(round(c.largest / c.last, 6), c.nonzero): c for c in adding}.values()
    aim = math.prod(column.aim() for column in witnesses)
    reach = math.prod(column.reach() for column in witnesses)
    others = [column for column in sums if not (column.adds_up() or column.is_mean())]
    if others and not (len(witnesses) > 1 and all(map(Sum.counts_rows, others))):
        # Among many columns, some will add up by luck.
        return aim * reach * 100 * min(math.comb(len(sums), len(witnesses)), 10**30)
    return 0.0 if aim < _FINEST_AIM else aim * reach


def _near(value: float, target: float, rounding: float = _ROUNDING) -> bool:
    return abs(value - target) <= rounding * abs(value)


@np.errstate(over="ignore", invalid="ignore")
def stands_out(columns: Sequence[NDArray[Any]], row: int, whole: bool) -> bool:
    """A quick look that clears nearly every ordinary row. `whole` says no rows come earlier."""
    if not whole or row >= _FEW_ROWS:
        return any(_towers(values[:row], abs(values.item(row))) for values in columns)
    means = 0
    for values in columns:
        last, above = values.item(row), values[:row]
        total = float(np.add.reduce(above))
        if total != total:
            above = above[np.isfinite(above)]
            total = float(np.add.reduce(above))
        if last and _near(last, total):
            return True
        means += _near(last * len(above), total, _MEAN_ROUNDING)
    return means == len(columns)


def _towers(above: NDArray[Any], size: float) -> bool:
    tail = above[-_TAIL_ROWS:].tolist()
    if not 0 < size < math.inf or any(1.5 * abs(value) >= size for value in tail):
        return False
    above = above[np.isfinite(above)].astype(np.float64)
    low, high = above.min(initial=0), above.max(initial=0)
    if low < 0 < high:
        return bool(1.5 * max(-low, high) < size)
    return bool(abs(above.sum()) <= (1 + _ROUNDING) * size)
