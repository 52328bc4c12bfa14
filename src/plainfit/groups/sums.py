"""One pass that sums each group's cross products."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from plainfit.blocks import Block, rows_at, taken
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.design.cells import Labels, cells_for, relabelling
from plainfit.design.plan import Plan
from plainfit.design.selection import select
from plainfit.design.shifts import Shifts, piece_of
from plainfit.design.tally import Tally
from plainfit.errors import PlainfitError
from plainfit.fitting.first_pass import with_markers
from plainfit.formula.evaluation import Scope, is_missing
from plainfit.groups.keys import By, KeyColumns, Keyed
from plainfit.linalg import Floats
from plainfit.linalg.keyed import KeyedProducts, keyed_products

# Groups times columns squared. A merge holds a few arrays of this size: 200 MB each.
MOST_CELLS = 25_000_000
# With more dummies than this, writing them out costs more than fitting each group by itself.
_MOST_WITH_DUMMIES = 128


@dataclass(frozen=True)
class GroupSums:
    keys: KeyColumns
    counts: Floats
    """Four rows: the rows read, the rows used, the logs of their weights, and `suspects`."""
    labels: Labels
    products: KeyedProducts
    """Of the `Cells` of those labels."""
    tally: Tally
    keyless: int

    @property
    def suspects(self) -> Floats:
        """Rows that may be faulty, such as one whose logarithm is undefined."""
        return self.counts[3]  # type: ignore[no-any-return]


def group_sums(plan: Plan, by: By, data: Dataset) -> tuple[pl.DataFrame, GroupSums] | None:
    """In the order of the table of keys. None if the categories have too many levels in all."""
    # If the sample has no gaps, each block is first summed on the chance that it has none.
    hopeful = not any(is_missing(each).any() for each in data.table.sample().columns.values())
    function, merge = partial(_of_block, plan, by, hopeful), partial(_merged, plan, by)
    found = data.run(Pass(function, merge, base.block_rows(plan.width)))
    if found is None:
        return None
    table, order = by.sorted(found.keys)
    keys = KeyColumns([taken(each, order) for each in found.keys.columns])
    counts, products = found.counts[:, order], found.products.taken(order)
    return table, replace(found, keys=keys, counts=counts, products=products)


def no_shifts(plan: Plan) -> Shifts:
    """Each group takes its own from the features, once they are worked out."""
    zeros = (0.0,) * len(plan.atoms)
    return Shifts(zeros, zeros, 0.0, (0.0,) * len(plan.all_recipes))


def refuse_too_many(groups: int, columns: int, by: By) -> None:
    if groups * columns**2 > MOST_CELLS:
        raise PlainfitError(
            f"by={list(by.types)} makes at least {groups:,} groups, each with {columns:,} columns "
            f"counting the response. The limit on groups x columns² is {MOST_CELLS:,}.\n"
            "Use fewer terms or coarser groups, or split the data and fit a part at a time."
        )


def _is_too_wide(plan: Plan, by: By, groups: int, labels: Labels) -> bool:
    cells = cells_for(plan, labels)
    refuse_too_many(groups, cells.dense, by)
    if not plan.factors:
        return False
    return cells.width > _MOST_WITH_DUMMIES or groups * cells.width**2 > MOST_CELLS


@np.errstate(all="ignore")
def _of_block(plan: Plan, by: By, hopeful: bool, block: Block) -> GroupSums | None:
    keyed = by.of_block(block)
    if keyed.keyless or block.totals or block.empty:
        index = np.flatnonzero(keyed.codes >= 0)
        keyed = keyed._replace(codes=keyed.codes[index])
        block = Block(len(index), rows_at(block, index).columns, block.notes)
    return _summed(plan, by, keyed, block, hopeful)


def _summed(plan: Plan, by: By, keyed: Keyed, block: Block, hopeful: bool) -> GroupSums | None:
    try:
        selection = select(plan, Scope(plan.types), block, hopeful)
    except PlainfitError:
        if plan.factors:  # too many levels, though each group may have few
            return None
        raise
    if hopeful and selection.index is not None:
        return _summed(plan, by, keyed, block, hopeful=False)
    labels, count = tuple(factor.labels for factor in selection.factors), len(keyed.keys)
    if _is_too_wide(plan, by, count, labels):
        return None
    codes, used = keyed.codes, keyed.sizes
    if selection.index is not None:
        codes = codes[selection.index]
        used = np.bincount(codes, minlength=count)
    counts = np.zeros((4, count))
    counts[0], counts[1] = keyed.sizes, used
    if selection.weights is not None:
        counts[2] = np.bincount(codes, np.log(selection.weights), count)
    if selection.tally.faults:
        counts[3] = keyed.sizes - used
    products = keyed_products(piece_of(plan, no_shifts(plan), selection), codes, used)
    if hopeful and not np.isfinite(products.summed).all():
        return _summed(plan, by, keyed, block, hopeful=False)
    tally = with_markers(plan, selection)
    return GroupSums(keyed.keys, counts, labels, products, tally, keyed.keyless)


@np.errstate(all="ignore")
def _merged(
    plan: Plan, by: By, first: GroupSums | None, second: GroupSums | None
) -> GroupSums | None:
    if first is None or second is None:
        return None
    keys, places = by.united([first.keys, second.keys])
    pairs = zip(first.labels, second.labels, strict=True)
    labels = tuple(tuple(dict.fromkeys(mine + theirs)) for mine, theirs in pairs)
    if _is_too_wide(plan, by, len(keys), labels):
        return None
    counts, products = np.zeros((4, len(keys))), []
    for sums, own in zip((first, second), places, strict=True):
        counts[:, own] += sums.counts
        chosen = np.full(len(keys), -1)
        chosen[own] = np.arange(len(own))
        columns = None if sums.labels == labels else relabelling(plan, sums.labels, labels)
        products.append(sums.products.taken(chosen, columns))
    tally, keyless = first.tally.merge(second.tally), first.keyless + second.keyless
    return GroupSums(keys, counts, labels, products[0] + products[1], tally, keyless)
