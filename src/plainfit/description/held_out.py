"""What one column removes of a response's leave-one-out squared error, over all the rows.

Without the column, each row is predicted by the mean of the others. A row keeps that prediction if
it lacks the column, or is alone in its level. So a column earns only on the rows that it informs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from plainfit.blocks import Block
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.description.column_sums import NumberSums, TableSums
from plainfit.fitting.hat import is_full
from plainfit.linalg import Floats
from plainfit.summaries.groups import Groups

# Where no row has more leverage than this, the mean leverage can stand for each row's: the share
# moves by under twice this, and a pass is saved.
_SLIGHT_LEVERAGE = 5e-4


@dataclass(frozen=True)
class _Mean:
    """The prediction to beat."""

    mean: float
    inflation: float
    """Of a squared error, when the row is left out of the mean."""


@dataclass(frozen=True)
class _Line:
    rows: float
    x_mean: float
    y_mean: float
    sxx: float
    syy: float
    slope: float

    @classmethod
    def of(cls, numbers: NumberSums, shift: float) -> "_Line":
        pairs = numbers.pairs
        means = pairs.origins + np.array([pairs.means[0, 1], pairs.means[1, 0] + shift])
        sxx, syy = float(pairs.squares[0, 1]), float(pairs.squares[1, 0])
        slope = float(pairs.products[0, 1]) / sxx if sxx else 0.0
        return cls(float(pairs.count[0, 1]), float(means[0]), float(means[1]), sxx, syy, slope)

    def leverage(self, x: Floats) -> Floats:
        return 1 / self.rows + (x - self.x_mean) ** 2 / self.sxx


def held_out_pre(
    data: Dataset, sums: TableSums, response: str, as_levels: Mapping[str, bool]
) -> dict[str, float]:
    """`as_levels` has the columns to try, and says which are categories."""
    outcome = sums.columns[response].numbers
    if outcome is None or not as_levels:
        return {}
    rows, pairs = outcome.count, outcome.pairs
    baseline = _Mean(float(pairs.origins[0] + pairs.means[0, 0]), (rows / (rows - 1)) ** 2)
    gains, uneven = {}, {}
    for name, categorical in as_levels.items():
        levels, numbers = sums.columns[name].levels, sums.columns[name].numbers
        if categorical or numbers is None:
            assert levels is not None
            gains[name] = _by_levels(levels, baseline.mean - sums.shift, baseline.inflation)
        elif not (line := _Line.of(numbers, sums.shift)).sxx:
            gains[name] = 0.0
        elif line.leverage(np.array([numbers.least, numbers.most])).max() > _SLIGHT_LEVERAGE:
            uneven[name] = line
        else:
            before = line.syy + line.rows * (line.y_mean - baseline.mean) ** 2
            after = (line.syy - line.slope**2 * line.sxx) / (1 - 2 / line.rows) ** 2
            gains[name] = before * baseline.inflation - after
    if uneven:
        by_row = Pass(partial(_by_lines, response, baseline, uneven), add, base.block_rows(32))
        gains |= zip(uneven, data.run(by_row).tolist(), strict=True)
    total = float(pairs.squares[0, 0]) * baseline.inflation
    return {name: gain / total for name, gain in gains.items()}


def _by_levels(levels: Groups, mean: float, inflation: float) -> float:
    _, counts, sums, squares = levels.sums[levels.sums[:, 1] > 1].T
    within = squares - sums * sums / counts
    before = (within + counts * (sums / counts - mean) ** 2) * inflation
    return float((before - within * (counts / (counts - 1)) ** 2).sum())


def _by_lines(response: str, baseline: _Mean, lines: Mapping[str, _Line], block: Block) -> Floats:
    y = np.asarray(block.columns[response], dtype=np.float64)
    before, gains = (y - baseline.mean) ** 2 * baseline.inflation, []
    with np.errstate(all="ignore"):
        for name, line in lines.items():
            x = np.asarray(block.columns[name], dtype=np.float64)
            leverage = line.leverage(x)
            gain = (
                before - ((y - line.y_mean - line.slope * (x - line.x_mean)) / (1 - leverage)) ** 2
            )
            gains.append(gain.sum(where=np.isfinite(gain) & ~is_full(leverage)))
    return np.array(gains)
