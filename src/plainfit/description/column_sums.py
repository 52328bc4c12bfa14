"""One pass over every column of a table: all that `describe` needs but the medians."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import inf, isfinite, nan

import numpy as np

from plainfit.blocks import Block, Codes, Values, taken
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.description.correlation import Pairs, finite
from plainfit.design.plan import MOST_COLUMNS
from plainfit.design.shifts import LARGEST, SMALLEST
from plainfit.formula.evaluation import is_missing
from plainfit.linalg import Floats
from plainfit.notes import Note
from plainfit.summaries import merged_fields
from plainfit.summaries.groups import Groups, keys_and_codes
from plainfit.summaries.sampling import Sample

# Distinct values are counted up to these: of text, and of whole numbers.
MOST_LABELS, MOST_CODES = 100_000, MOST_COLUMNS
_SAMPLED_CELLS, _SAMPLE_SIZES = 1 << 21, (1 << 13, 1 << 16)


@dataclass(frozen=True)
class NumberSums:
    """Of the finite values."""

    pairs: Pairs
    """The column, and then the response if there is one."""
    least: float
    most: float
    whole: bool
    sample: Sample

    @property
    def count(self) -> int:
        return int(self.pairs.count[0, 0])

    @property
    def mean(self) -> float:
        return float(self.pairs.origins[0] + self.pairs.means[0, 0])

    @property
    def seen(self) -> Floats:
        """The sample, with the two ends if it missed them."""
        values = self.sample.values
        return np.append(values, [end for end in (self.least, self.most) if end not in values])

    @property
    def squarable(self) -> bool:
        """Whether their squares fit in a double, as a fit and a standard deviation need."""
        size = max(-self.least, self.most)
        return size <= 0 or SMALLEST <= size <= LARGEST

    def merge(self, later: "NumberSums") -> "NumberSums":
        least, most = min(self.least, later.least), max(self.most, later.most)
        return merged_fields(self, later, least=least, most=most, whole=self.whole and later.whole)


@dataclass(frozen=True)
class ColumnSums:
    missing: int
    lost: int
    """Rows that have a response, but no usable value here."""
    numbers: NumberSums | None
    levels: Groups | None
    """For each: its rows, those with a response, and the shifted response's sum and squares.

    None if there are too many, or the values are fractions.
    """

    def merge(self, later: "ColumnSums") -> "ColumnSums":
        levels = None
        if self.levels and later.levels:
            levels = _in_use(self.levels.merge(later.levels))
        numbers = self.numbers.merge(later.numbers) if self.numbers and later.numbers else None
        return ColumnSums(self.missing + later.missing, self.lost + later.lost, numbers, levels)


@dataclass(frozen=True)
class TableSums:
    rows: int
    columns: Mapping[str, ColumnSums]
    notes: tuple[Note, ...]
    shift: float
    """What was taken from the response in the other columns' sums."""

    def merge(self, later: "TableSums") -> "TableSums":
        columns = {name: sums.merge(later.columns[name]) for name, sums in self.columns.items()}
        notes = tuple(dict.fromkeys(self.notes + later.notes))
        return TableSums(self.rows + later.rows, columns, notes, self.shift)


def table_sums(data: Dataset, response: str | None) -> TableSums:
    shift = 0.0 if response is None else _typical_response(data, response)
    size = int(np.clip(_SAMPLED_CELLS // max(len(data.table.types), 1), *_SAMPLE_SIZES))
    function = partial(_sums, response, shift, size)
    return data.run(Pass(function, TableSums.merge, base.block_rows(8)))


def _typical_response(data: Dataset, response: str) -> float:
    sample = data.table.sample()
    for narrowing in data.narrowings:
        sample = narrowing(sample)
    values = finite(sample.columns[response])
    if not len(values):
        found = data.stream(partial(_first_value, response))
        values = next((first for first in found if len(first)), np.zeros(1))
    return float(np.sort(values)[len(values) // 2])


def _first_value(name: str, block: Block) -> Floats:
    return finite(block.columns[name])[:1].copy()


def _sums(response: str | None, shift: float, size: int, block: Block) -> TableSums:
    outcome = None
    if response is not None:
        outcome = np.subtract(np.asarray(block.columns[response]), shift, dtype=np.float64)
    columns = {name: _column_sums(values, outcome, size) for name, values in block.columns.items()}
    return TableSums(block.rows, columns, block.notes, shift)


def _column_sums(values: Values, outcome: Floats | None, size: int) -> ColumnSums:
    ends = (nan, nan) if isinstance(values, Codes) else _ends(values)
    index, missing, lost = None, 0, 0
    if not isfinite(sum(ends)):
        usable = values.codes >= 0 if isinstance(values, Codes) else np.isfinite(values)
        if not usable.all():
            index, missing = np.flatnonzero(usable), int(np.count_nonzero(is_missing(values)))
            lost = 0 if outcome is None else int(np.count_nonzero(np.isfinite(outcome) & ~usable))
    present, numbers = taken(values, index), None
    if not isinstance(values, Codes):
        assert not isinstance(present, Codes)
        numbers = NumberSums(
            Pairs.of([values] if outcome is None else [values, outcome]),
            *(ends if index is None else _ends(present)),
            present.dtype.kind != "f"
            or all((part == np.rint(part)).all() for part in (present[:64], present)),
            Sample.of(present, size),
        )
        # Sorting a few rows shows most columns with too many values, and spares sorting them all.
        if not numbers.whole or len(np.unique(present[: 2 * MOST_CODES])) > MOST_CODES:
            return ColumnSums(missing, lost, numbers, None)
    levels = _levels(present, None if outcome is None else taken(outcome, index))
    return ColumnSums(missing, lost, numbers, levels)


def _ends(values: Floats) -> tuple[float, float]:
    return (float(values.min()), float(values.max())) if len(values) else (inf, -inf)


def _levels(values: Values, outcome: Floats | None) -> Groups | None:
    keys, codes = keys_and_codes(values)
    sums = np.zeros((len(keys), 4))
    sums[:, 0] = np.bincount(codes, minlength=len(keys))
    if outcome is not None:
        sums[:, 1] = sums[:, 0]
        if not (known := np.isfinite(outcome)).all():
            codes, outcome = codes[known], outcome[known]
            sums[:, 1] = np.bincount(codes, minlength=len(keys))
        sums[:, 2] = np.bincount(codes, outcome, len(keys))
        with np.errstate(over="ignore"):
            sums[:, 3] = np.bincount(codes, outcome * outcome, len(keys))
    return _in_use(Groups(keys, sums))


def _in_use(levels: Groups) -> Groups | None:
    keys, used = levels.keys, np.flatnonzero(levels.sums[:, 0])
    if len(used) > (MOST_LABELS if isinstance(keys, tuple) else MOST_CODES):
        return None
    if len(used) == len(keys):
        return levels
    kept = tuple(keys[at] for at in used.tolist()) if isinstance(keys, tuple) else keys[used]
    return Groups(kept, levels.sums[used])
