"""Columns whose groups lie together in the table, as a town's sales or a firm's years do.

Clustering by such a column allows for errors that are alike from one row to the next.
"""

from dataclasses import replace

import numpy as np

from plainfit.blocks import Block, Codes, Values
from plainfit.checks.likeness import likeness
from plainfit.data.passes.dataset import Dataset
from plainfit.description import oddities
from plainfit.design.selection import rows_at, taken
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.formula import Call, columns_of
from plainfit.formula.evaluation import is_missing
from plainfit.summaries.groups import keys_and_codes

_FIRST_ROWS = 4_096
# The share of rows that are in the group of the row before, beyond chance. Pairs give a half.
_TOGETHER = 0.25
_FEWEST_GROUPS, _LARGEST_GROUP = 10, 0.2
# Each takes a pass over the rows.
_MOST_TRIED = 3


def columns_in_runs(fit: Fit) -> list[str]:
    """The table's columns that name groups and seem to lie in runs, the longest runs first."""
    data, plan = fit.scanner("check()").data, fit.design.plan
    try:
        opened = data.reopened(replace(data.request, everything=True, data_only=True))
        types, first, sample = opened.settled(lambda d: (d.table.types, *_first_and_sample(d)))
    except PlainfitError:
        # A column that the model never uses may be unreadable, which is no reason to stop a check.
        return []
    factors = [n.arguments[0] for n in plan.factors if isinstance(n, Call) and n.function == "C"]
    declared = {name for node in factors for name in columns_of(node)}
    slopes = {name for node in plan.variables for name in columns_of(node)}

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


def suits_clustering(fit: Fit, name: str) -> bool:
    """In the rows that were fitted it has no gaps, enough groups, and none that dominates."""
    try:
        found = likeness(fit, name)
    except PlainfitError:
        return False
    return bool(found and found.groups >= _FEWEST_GROUPS and found.largest <= _LARGEST_GROUP)


def _first_and_sample(data: Dataset) -> tuple[Block, Block]:
    return next(block for block in data.stream(_first_rows) if block.rows), data.table.sample()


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
