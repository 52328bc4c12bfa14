"""Columns whose groups lie together in the table, as a town's sales or a firm's years do.

Clustering by such a column allows for errors that are alike from one row to the next.
"""

import numpy as np

from plainfit.analysis.groups import keys_and_codes
from plainfit.analysis.inference.cluster_scores import with_column
from plainfit.analysis.study import Study
from plainfit.blocks import Block, Codes, Values
from plainfit.design.selection import is_missing, rows_at
from plainfit.errors import PlainfitError
from plainfit.formula import columns_of
from plainfit.passes.dataset import Dataset
from plainfit.sources.base import Request

_FIRST_ROWS = 4_096
# The share of rows that are in the group of the row before. Pairs give a half.
_TOGETHER = 0.4
_FEWEST_GROUPS = 10


def lies_in_runs(study: Study, name: str) -> bool:
    data = with_column(study.scanner("check()").data, name)
    return _together(data.settled(_first_and_sample)[0].columns[name]) >= _TOGETHER


def column_in_runs(study: Study) -> str | None:
    """Of all the table's columns, the one with the longest runs and enough groups to cluster by."""
    data = study.scanner("check()").data
    try:
        first, sample = data.reopened(Request((), everything=True)).settled(_first_and_sample)
    except PlainfitError:
        # A column that the model never uses may be unreadable, which is no reason to stop a check.
        return None
    response = columns_of(study.fit.design.plan.terms.response)
    shares = {
        name: share
        for name, values in first.columns.items()
        if name not in response
        and (share := _together(values)) >= _TOGETHER
        and any(_has_groups(block.columns[name], share) for block in (first, sample))
    }
    return max(shares, key=shares.__getitem__, default=None)


def _first_and_sample(data: Dataset) -> tuple[Block, Block]:
    return next(block for block in data.stream(_first_rows) if block.rows), data.table.sample()


def _first_rows(block: Block) -> Block:
    return rows_at(block, np.arange(min(block.rows, _FIRST_ROWS)))


def _together(values: Values) -> float:
    codes = values.codes if isinstance(values, Codes) else values
    return np.count_nonzero(codes[1:] == codes[:-1]) / len(codes)


def _has_groups(values: Values, together: float) -> bool:
    """Enough of them, with no gaps, and in runs for another reason than one value's being usual."""
    if is_missing(values).any():
        return False
    counts = np.bincount(keys_and_codes(values)[1])
    by_chance = float(np.square(counts / counts.sum()).sum())
    return bool(np.count_nonzero(counts) >= _FEWEST_GROUPS and together - by_chance >= _TOGETHER)
