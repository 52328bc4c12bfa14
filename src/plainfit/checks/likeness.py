"""Are the residuals of one group alike? And those of neighbouring rows in different groups?

The first is a one-way analysis of variance on the residuals. Where a column's groups lie together
in the table, as a town's sales or a firm's years do, clustering by it allows for alike neighbours.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf, nan, sqrt

import numpy as np
from scipy.special import fdtrc, ndtr

from plainfit.blocks import Block, Codes, Values, rows_at, taken
from plainfit.data.passes.dataset import Dataset
from plainfit.description import oddities
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.rows import FittedRows
from plainfit.formula import columns_of, is_call
from plainfit.formula.evaluation import is_missing
from plainfit.formula.kinds import Types
from plainfit.formula.nodes import unimputed
from plainfit.linalg import Floats
from plainfit.summaries.groups import Groups, keys_and_codes

# This share of the squared error is what groups seem to explain when each has its own term.
_ROUNDING = 1e-18
_FIRST_ROWS = 4_096
# The share of rows that are in the group of the row before, beyond chance. Pairs give a half.
_TOGETHER = 0.25
_FEWEST_GROUPS, _LARGEST_GROUP = 10, 0.2
# Each takes a pass over the rows.
_MOST_TRIED = 3


@dataclass(frozen=True)
class Likeness:
    groups: int
    largest: float
    """The share of the rows that the largest group has."""
    f: float
    p_value: float
    """Both are NaN if no two rows share a group."""
    shared: float
    """The share of the errors' variance that a group has in common."""
    run: float
    """How many rows follow one another in one group, on average."""
    across: float
    across_p_value: float
    """The correlation of neighbouring rows in different groups, and its test."""


@dataclass(frozen=True)
class _GroupSums:
    groups: Groups
    """Each one's rows, weight and weighted residuals."""
    borders: Floats
    """Of neighbours in different groups: as `_border_sums`."""
    ends: tuple[tuple[object, float], ...]
    """The group and residual of the first row and of the last, if there are rows."""

    def merge(self, later: "_GroupSums") -> "_GroupSums":
        borders = self.borders + later.borders
        if self.ends and later.ends and self.ends[1][0] != later.ends[0][0]:
            borders += _border_sums(np.array([self.ends[1][1]]), np.array([later.ends[0][1]]))
        ends = self.ends + later.ends
        return _GroupSums(self.groups.merge(later.groups), borders, ends[:1] + ends[-1:])


@shared_result
def likeness(fit: Fit, cluster: str) -> Likeness | None:
    """None if the column has gaps, or only one value."""
    scanner, summed = fit.scanner("check()"), partial(_sums, cluster)
    found = scanner.with_columns([cluster], lambda each: each.run(summed, _GroupSums.merge))
    counts, weights, totals = found.groups.sums[found.groups.sums[:, 0] > 0].T
    rows, groups = fit.sums.rows, len(weights)
    if counts.sum() < rows or groups < 2:
        return None
    f, shared = nan, 0.0
    if groups < rows:
        explained = float(totals @ (totals / weights))
        between = max(explained - totals.sum() ** 2 / weights.sum(), 0.0) / (groups - 1)
        between *= explained > _ROUNDING * fit.solution.sse
        within = (fit.solution.sse - explained) / (rows - groups)
        f = float(between / within) if within > 0 else inf
        shared = 1 - rows / groups / (f - 1 + rows / groups) if f > 1 else 0.0
    pairs, products, squares = found.borders.tolist()
    across = products / squares if squares else 0.0
    # In a panel sorted by date the same two groups meet again and again, and tell less each time.
    meetings = float(counts @ counts) / rows * pairs / rows
    z = across * sqrt(pairs / (1 + shared**2 * max(meetings - 1, 0)))
    return Likeness(
        groups=groups,
        largest=float(counts.max()) / rows,
        f=f,
        p_value=float(fdtrc(groups - 1, rows - groups, f)),
        shared=shared,
        run=rows / (pairs + 1),
        across=across,
        across_p_value=2 * float(ndtr(-abs(z))),
    )


def _sums(cluster: str, rows: FittedRows) -> _GroupSums:
    labels = rows.column(cluster)
    known = None if not (gaps := is_missing(labels)).any() else np.flatnonzero(~gaps)
    (keys, codes), residuals = keys_and_codes(taken(labels, known)), taken(rows.residuals, known)
    counts = weights = np.bincount(codes, minlength=len(keys))
    weighted = residuals
    if rows.weights is not None:
        own = taken(rows.weights, known)
        weights = np.bincount(codes, own, len(keys))
        weighted, residuals = residuals * own, residuals * np.sqrt(own)
    sums = np.array([counts, weights, np.bincount(codes, weighted, len(keys))], dtype=np.float64)
    borders = np.flatnonzero(codes[1:] != codes[:-1])
    return _GroupSums(
        Groups(keys, sums.T),
        _border_sums(residuals[borders], residuals[borders + 1]),
        tuple((keys[codes[at]], float(residuals[at])) for at in (0, -1) if len(codes)),
    )


def _border_sums(before: Floats, after: Floats) -> Floats:
    """The number of pairs, their products, and their mean squares."""
    squares = (np.dot(before, before) + np.dot(after, after)) / 2
    return np.array([len(before), np.dot(before, after), squares])


def columns_in_runs(fit: Fit) -> list[str]:
    """The table's columns that name groups and seem to lie in runs, the longest runs first."""
    if (look := _every_column(fit)) is None:
        return []
    (types, first, sample), plan = look, fit.design.plan
    declared = columns_of(*(node for node in plan.factors if is_call(unimputed(node), "C")))
    slopes = columns_of(*plan.variables)

    def names_groups(name: str, values: Values) -> bool:
        if isinstance(values, Codes) or types[name].kind == "date" or name in declared:
            return True
        return oddities.names_groups(name, values[np.isfinite(values)], name in slopes)

    shares = {
        name: share
        for name, values in first.columns.items()
        if name not in columns_of(plan.terms.response)
        and (share := _together(values)) >= _TOGETHER
        and names_groups(name, values)
        and any(_has_groups(block.columns[name], share) for block in (first, sample))
    }
    return sorted(shares, key=shares.__getitem__, reverse=True)[:_MOST_TRIED]


def time_columns(fit: Fit) -> list[str]:
    """The table's dates, and then its numbers with a name such as `year`."""
    types = look[0] if (look := _every_column(fit)) else {}
    dates = [name for name, each in types.items() if each.kind == "date"]
    named = [
        n for n, each in types.items() if each.kind == "number" and oddities.is_named_as_time(n)
    ]
    response = columns_of(fit.design.plan.terms.response)
    return [name for name in dates + named if name not in response][:_MOST_TRIED]


@shared_result
def _every_column(fit: Fit) -> tuple[Types, Block, Block] | None:
    """Their types, the first rows, and a sample."""
    data = fit.scanner("check()").data
    try:
        opened = data.reopened(replace(data.request, everything=True, data_only=True))
        return opened.with_restarts(_first_look)
    except PlainfitError:
        # A column that the model never uses may be unreadable, which is no reason to stop a check.
        return None


def as_clusters(fit: Fit, name: str) -> Likeness | None:
    """If in the rows that were fitted it has no gaps, enough groups, and none that dominates."""
    with suppress(PlainfitError):
        found = likeness(fit, name)
        if found and found.groups >= _FEWEST_GROUPS and found.largest <= _LARGEST_GROUP:
            return found
    return None


def _first_look(data: Dataset) -> tuple[Types, Block, Block]:
    first = next(block for block in data.stream(_first_rows) if block.rows)
    return data.table.types, first, data.table.sample()


def _first_rows(block: Block) -> Block:
    return rows_at(block, np.arange(min(block.rows, _FIRST_ROWS)))


def _together(values: Values) -> float:
    codes = values.codes if isinstance(values, Codes) else values
    return np.count_nonzero(codes[1:] == codes[:-1]) / len(codes)


def _has_groups(values: Values, together: float) -> bool:
    """Enough of them, and in runs for another reason than one value's being usual."""
    counts = np.bincount(keys_and_codes(taken(values, np.flatnonzero(~is_missing(values))))[1])
    if np.count_nonzero(counts) < _FEWEST_GROUPS:
        return False
    return together - float(np.square(counts / counts.sum()).sum()) >= _TOGETHER
