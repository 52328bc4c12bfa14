"""A row for each column of a table, and how much of a response each explains alone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import inf, isnan, nan, sqrt
from operator import add
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import fdtrc

from plainfit.blocks import Block
from plainfit.data import base
from plainfit.data.base import Source
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.description import column_flags, oddities
from plainfit.description.column_sums import ColumnSums, NumberSums, TableSums, table_sums
from plainfit.description.correlation import finite
from plainfit.description.subject import Subject, opened, subject_of
from plainfit.errors import PlainfitError, counted
from plainfit.fitting.hat import is_full
from plainfit.fitting.scan import changed
from plainfit.formula import Column, spell
from plainfit.linalg import Floats
from plainfit.summaries.groups import Groups
from plainfit.summaries.median import OtherRows, middles

_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("column", "kind"), pl.String),
    **dict.fromkeys(("n", "missing"), pl.Int64),
    **dict.fromkeys(("mean", "median", "sd", "min", "max"), pl.Float64),
    "levels": pl.Int64,
    "commonest": pl.String,
}
_RANKING: dict[str, Any] = {
    "term": pl.String,
    "pre": pl.Float64,
    "adj_pre": pl.Float64,
    "rows_lost": pl.Int64,
    "held_out_pre": pl.Float64,
}
# Whole numbers are taken for codes when their levels remove this much more error than a line, and
# this many times as much, and by more than chance.
_CODE_GAIN, _CODE_RATIO, _CODE_P = 0.05, 2.0, 0.001
_CODE_ROWS_A_LEVEL = 5
# With this many levels it is more likely a quantity that bends, and the gain must be larger.
_MANY_LEVELS, _MANY_LEVELS_GAIN = 30, 0.25
# Where no row has more leverage than this, the mean leverage can stand for each row's: the share
# moves by under twice this, and a pass is saved.
_SLIGHT_LEVERAGE = 5e-4


@dataclass(frozen=True)
class Description:
    table: pl.DataFrame
    source_name: str
    rows: int
    response: str | None
    notes: tuple[str, ...]
    """What reading assumed, other than of one column."""
    zones: dict[str, str | None]


class _Removed(NamedTuple):
    """The share of the response's squared error that one term removes."""

    pre: float = nan
    df: int = 0
    rows: int = 0

    @property
    def adjusted(self) -> float:
        free = self.rows - 1 - self.df
        return 1 - (1 - self.pre) * (self.rows - 1) / free if free > 0 else nan


def description(
    source: Source, response: str | None = None, where: str | None = None
) -> Description:
    data, spec = opened(source, response, where)
    return data.with_restarts(lambda each: _description(subject_of(each, response, spec), where))


def _description(subject: Subject, where: str | None) -> Description:
    data, types, response = subject.data, subject.types, subject.response
    sums = table_sums(data, response)
    if where and not sums.rows:
        raise PlainfitError(f"No row of {data.source.name} meets where: {where}.\nLoosen it.")
    numbers = {name: each.numbers for name, each in sums.columns.items() if each.numbers}
    medians = _medians(data, sums)
    roles = {
        name: _role(name, column) if types[name].kind in ("number", "category") else None
        for name, column in sums.columns.items()
    }
    measured = {
        name: each
        for name, each in numbers.items()
        if types[name].kind == "number" and each.count and (not roles[name] or name == response)
    }
    piles = column_flags.piles(data, measured)
    records: list[dict[str, Any]] = []
    notes = list(map(str, sums.notes))
    general, as_levels = dict.fromkeys(notes), {}
    for name, column in sums.columns.items():
        kind, role = types[name].kind, roles[name]
        record = _summary(name, kind, column, sums.rows, medians.get(name))
        # The one column that a response is made from would explain all of it.
        if response not in (None, name) and subject.made_from != {name}:
            role = "uneven" if role is None and kind == "number" and _is_uneven(column) else role
            record |= _ranking(name, column, role)
            if not isnan(record.get("pre", nan)):
                as_levels[name] = role is not None or column.numbers is None
        elif name == response:
            role = None
        own = [note for note in notes if re.match(rf"(In )?{re.escape(name)}[, ]", note)]
        general = {note: None for note in general if note not in own}
        said = [*column_flags.sentences(name, column, sums.rows, role), piles.get(name), *own]
        if name == response and subject.made_from:
            # The advice is written for columns, and is given for those behind the response.
            said = [_undefined(sums.rows - numbers[name].count)]
        records.append(record | {"note": " ".join(filter(None, said)) or None})
    if response is not None:
        shares = _held_out_pre(data, sums, response, as_levels)
        records = [record | {"held_out_pre": shares.get(record["column"])} for record in records]
    if where:
        general = {f"Only the rows that meet: {where}.": None, **general}
    zones = {name: type_.zone for name, type_ in types.items()}
    table = _table(records, response)
    return Description(table, data.source.name, sums.rows, response, tuple(general), zones)


def _undefined(rows: int) -> str:
    return f"It is missing or undefined in {counted(rows, 'row')}, left out here." * bool(rows)


def _table(records: list[dict[str, Any]], response: str | None) -> pl.DataFrame:
    schema = _SCHEMA | ({} if response is None else _RANKING) | {"note": pl.String}
    table = pl.DataFrame(records, schema=schema).fill_nan(None)
    if response is None:
        return table
    order = [pl.col("held_out_pre"), pl.col("column") == response]
    return table.sort(order, descending=True, nulls_last=True, maintain_order=True)


def _medians(data: Dataset, sums: TableSums) -> dict[str, float]:
    found, unknown, most_rows = {}, {}, base.block_rows(1)
    for name, column in sums.columns.items():
        if not ((numbers := column.numbers) and numbers.count):
            continue
        if (levels := column.levels) is None:
            unknown[name] = numbers.count, numbers.sample
        else:
            ranks = (numbers.count - 1) // 2, numbers.count // 2
            low, high = levels.sums[:, 0].cumsum().searchsorted(ranks, side="right")
            found[name] = float(levels.keys[low]), float(levels.keys[high])
    try:
        found |= middles(lambda of, merge: data.run(Pass(of, merge, most_rows)), _values, unknown)
    except OtherRows:
        raise changed(data.source.name) from None
    return {name: low / 2 + high / 2 for name, (low, high) in found.items()}


def _values(block: Block, name: str) -> tuple[Floats, None]:
    return finite(block.columns[name]).astype(np.float64, copy=False), None


def _summary(
    name: str, kind: str, sums: ColumnSums, rows: int, median: float | None
) -> dict[str, Any]:
    record: dict[str, Any] = {"column": name, "kind": kind, "median": median}
    record |= {"n": rows - sums.missing, "missing": sums.missing}
    numbers, levels = sums.numbers, sums.levels
    if numbers is not None and numbers.count:
        record |= {"mean": numbers.mean, "min": numbers.least, "max": numbers.most}
        if numbers.count > 1 and numbers.squarable:
            record["sd"] = sqrt(numbers.pairs.squares[0, 0] / (numbers.count - 1))
    if levels is not None:
        record["levels"] = len(levels.keys)
        if numbers is None and len(levels.keys):
            commonest = np.flatnonzero(levels.sums[:, 0] == levels.sums[:, 0].max())
            record["commonest"] = min(levels.keys[at] for at in commonest)
    return record


def _role(name: str, sums: ColumnSums) -> str | None:
    if column_flags.is_identifier(name, sums):
        return "identifier"
    if sums.numbers is not None and oddities.is_code(name, sums.numbers.sample.values):
        return "identifier" if sums.levels is None else "code"
    return None


def _ranking(name: str, sums: ColumnSums, role: str | None) -> dict[str, Any]:
    if role == "identifier":
        return {"rows_lost": sums.lost}
    term = spell(Column(name))
    if sums.numbers is not None and role is None:
        removed = _by_line(sums.numbers)
    else:
        assert sums.levels is not None
        removed, term = _by_levels(sums.levels), term if role is None else f"C({term})"
    return {"term": term, "pre": removed.pre, "adj_pre": removed.adjusted, "rows_lost": sums.lost}


def _is_uneven(sums: ColumnSums) -> bool:
    if sums.levels is None or sums.numbers is None:
        return False
    line, levels = _by_line(sums.numbers), _by_levels(sums.levels)
    added, free = levels.df - line.df, levels.rows - 1 - levels.df
    if added < 1 or levels.rows < _CODE_ROWS_A_LEVEL * (levels.df + 1):
        return False
    gain = _CODE_GAIN if levels.df < _MANY_LEVELS else _MANY_LEVELS_GAIN
    if not levels.adjusted >= max(line.adjusted + gain, line.adjusted * _CODE_RATIO):
        return False
    f = (levels.pre - line.pre) / added / max((1 - levels.pre) / free, 1e-300)
    return bool(fdtrc(added, free, f) < _CODE_P)


def _by_line(numbers: NumberSums) -> _Removed:
    pairs = numbers.pairs.in_full()
    if not (numbers.squarable and 0 < pairs.squares[1, 0] < inf):
        return _Removed()
    r, rows = float(numbers.pairs.correlations()[0, 1]), int(pairs.count[0, 1])
    return _Removed(0.0, 0, rows) if isnan(r) else _Removed(r * r, 1, rows)


def _by_levels(levels: Groups) -> _Removed:
    _, counts, sums, squares = levels.sums[levels.sums[:, 1] > 0].T
    if not len(counts) or not np.isfinite(squares.sum()):
        return _Removed()
    mean = sums.sum() / counts.sum()
    total = squares.sum() - mean * sums.sum()
    if not total > 1e-13 * squares.sum():
        return _Removed()
    between = counts @ (sums / counts - mean) ** 2
    return _Removed(min(float(between / total), 1.0), len(counts) - 1, int(counts.sum()))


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
        pairs = numbers.pairs.in_full()
        means = pairs.origins + np.array([pairs.means[0, 1], pairs.means[1, 0] + shift])
        sxx, syy = float(pairs.squares[0, 1]), float(pairs.squares[1, 0])
        slope = float(pairs.products[0, 1]) / sxx if sxx else 0.0
        return cls(float(pairs.count[0, 1]), float(means[0]), float(means[1]), sxx, syy, slope)

    def leverage(self, x: Floats) -> Floats:
        return 1 / self.rows + (x - self.x_mean) ** 2 / self.sxx


def _held_out_pre(
    data: Dataset, sums: TableSums, response: str, as_levels: Mapping[str, bool]
) -> dict[str, float]:
    """What each column removes of the response's leave-one-out squared error, over all the rows.

    Without the column, each row is predicted by the mean of the others. A row keeps that prediction
    if it lacks the column, or is alone in its level. So a column earns only on the rows that it
    informs. `as_levels` has the columns to try, and says which are categories.
    """
    outcome = sums.columns[response].numbers
    if outcome is None or not as_levels:
        return {}
    rows, pairs = outcome.count, outcome.pairs
    # The prediction to beat, and how a squared error grows when its row is left out of that.
    mean, inflation = outcome.mean, (rows / (rows - 1)) ** 2
    gains, uneven = {}, {}
    for name, categorical in as_levels.items():
        levels, numbers = sums.columns[name].levels, sums.columns[name].numbers
        if categorical or numbers is None:
            assert levels is not None
            gains[name] = _gain_by_levels(levels, mean - sums.shift, inflation)
        elif not (line := _Line.of(numbers, sums.shift)).sxx:
            gains[name] = 0.0
        elif line.leverage(np.array([numbers.least, numbers.most])).max() > _SLIGHT_LEVERAGE:
            uneven[name] = line
        else:
            before = line.syy + line.rows * (line.y_mean - mean) ** 2
            after = (line.syy - line.slope**2 * line.sxx) / (1 - 2 / line.rows) ** 2
            gains[name] = before * inflation - after
    if uneven:
        by_row = partial(_gains_by_lines, response, mean, inflation, uneven)
        gains |= zip(uneven, data.run(Pass(by_row, add, base.block_rows(32))).tolist(), strict=True)
    total = float(pairs.squares[0, 0]) * inflation
    return {name: gain / total for name, gain in gains.items()}


def _gain_by_levels(levels: Groups, mean: float, inflation: float) -> float:
    _, counts, sums, squares = levels.sums[levels.sums[:, 1] > 1].T
    within = squares - sums * sums / counts
    before = (within + counts * (sums / counts - mean) ** 2) * inflation
    return float((before - within * (counts / (counts - 1)) ** 2).sum())


def _gains_by_lines(
    response: str, mean: float, inflation: float, lines: Mapping[str, _Line], block: Block
) -> Floats:
    y = np.asarray(block.columns[response], dtype=np.float64)
    before, gains = (y - mean) ** 2 * inflation, []
    with np.errstate(all="ignore"):
        for name, line in lines.items():
            x = np.asarray(block.columns[name], dtype=np.float64)
            leverage = line.leverage(x)
            residuals = y - line.y_mean - line.slope * (x - line.x_mean)
            gain = before - (residuals / (1 - leverage)) ** 2
            gains.append(gain.sum(where=np.isfinite(gain) & ~is_full(leverage)))
    return np.array(gains)
