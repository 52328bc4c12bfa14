"""The rows that `auto` searches: those that can be fitted, or a seeded sample if they are many."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from plainfit.blocks import Block, Codes, Values, joined_blocks, rows_at, without_unused_labels
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.design.plan import Plan
from plainfit.design.selection import select
from plainfit.design.tally import Tally
from plainfit.fitting.folds import with_places
from plainfit.formula.evaluation import Scope
from plainfit.linalg import Floats
from plainfit.summaries.sampling import hashed

MOST_ROWS, _MOST_CELLS = 40_000, 10_000_000
# So that the draws are not those that deal the folds.
_SEED = 1 << 40


@dataclass(frozen=True)
class Sample:
    block: Block
    draws: Floats
    """The rows with the least are kept, which no size of block can change."""
    tally: Tally
    least: float
    """Of the response, in all the rows that can be fitted."""


def copies_in(columns: Iterable[Values], outcome: Floats) -> int:
    """Rows that repeat another in every column.

    0 if rows that match in the columns often differ in outcome, since they then match by chance.
    """
    cells = [v.codes if isinstance(v, Codes) else v.astype(np.float64) for v in columns]
    if not cells or len(np.unique(outcome)) == len(outcome):
        return 0
    alike, same = (pl.DataFrame(c, orient="col").n_unique() for c in (cells, [outcome, *cells]))
    return len(outcome) - same if alike > 0.9 * same else 0


def drawn(plan: Plan, data: Dataset) -> Sample:
    """`plan` has the response and no terms."""
    columns = len(data.table.types)
    size = min(MOST_ROWS, _MOST_CELLS // columns)
    drawing = Pass(partial(_of_block, plan, size), partial(_merged, size), base.block_rows(columns))
    sample: Sample = replace(data, ordered=True).run(drawing)
    sample.tally.refuse_if_unusable(data.source.name, plan.spec.where)
    return sample


@np.errstate(all="ignore")
def _of_block(plan: Plan, size: int, block: Block) -> Sample:
    selection = select(plan, Scope(plan.types), block)
    block, places = with_places(block)
    if selection.index is not None:
        block, places = rows_at(block, selection.index), places[selection.index]
    least = float(selection.response.min()) if block.rows else np.inf
    return _thinned(size, Sample(block, hashed(places + _SEED), selection.tally, least))


def _merged(size: int, a: Sample, b: Sample) -> Sample:
    least = min(a.least, b.least)
    block, draws = joined_blocks([a.block, b.block]), np.append(a.draws, b.draws)
    return _thinned(size, Sample(block, draws, a.tally.merge(b.tally), least))


def _thinned(size: int, sample: Sample) -> Sample:
    if sample.block.rows <= size:
        return sample
    kept = np.flatnonzero(sample.draws < np.partition(sample.draws, size)[size])
    columns = {name: _compact(each) for name, each in rows_at(sample.block, kept).columns.items()}
    return replace(sample, block=Block(len(kept), columns), draws=sample.draws[kept])


def _compact(values: Values) -> Values:
    """Free text would otherwise pile up labels."""
    if not isinstance(values, Codes) or len(values.labels) <= len(values.codes):
        return values
    return without_unused_labels(values)
