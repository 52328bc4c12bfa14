"""Which fold each row is in. It depends on the row's place or its group, and never on the blocks.

With 3 folds, each run of 3 rows is dealt out in an order of its own: 2 0 1, 1 2 0, 0 2 1. So the
folds are equal, and no period in the data can line up with them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from numbers import Integral

import numpy as np

from plainfit.blocks import Block, rows_at, taken
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.errors import PlainfitError, require_text
from plainfit.formula.evaluation import is_missing
from plainfit.linalg import Floats, Indices
from plainfit.linalg.kernel import order_by_key
from plainfit.summaries.groups import Keys, keys_and_codes, united
from plainfit.summaries.levels import Index
from plainfit.summaries.sampling import hashed

USUAL_FOLDS, MOST_FOLDS = 10, 1_000
_RUNS = 1_021
# The column in which rows keep their places once others are gone. No table can have its name.
_PLACE = "\0place"


@dataclass(frozen=True, eq=False)
class Folds:
    count: int
    seed: int = 0
    column: str | None = None
    """Of the groups, if rows go by those."""
    groups: Index | None = None
    dealt: Indices | None = None
    """Each group's fold, and last that of the rows in no group."""

    def of(self, block: Block) -> Indices:
        """For each of its rows. The pass must be ordered."""
        if self.column is None or self.groups is None or self.dealt is None:
            pattern = _pattern(self.count, self.seed)
            if _PLACE in block.columns or block.start is None:
                return pattern.take(_places(block) % len(pattern))
            return np.resize(np.roll(pattern, -block.start), block.rows)
        return self.dealt.take(self.groups.find(block.columns[self.column]))

    def without(self, data: Dataset, fold: int) -> Dataset:
        """The rows of the other folds."""
        return data.narrowed(partial(_without, self, fold))


def check_folds(folds: object, by: object) -> None:
    require_text("by", by)
    if isinstance(folds, str):
        if by is not None:
            raise PlainfitError(
                "folds names a column of folds, so by has no part to play.\n"
                "Leave out by, or give a number of folds."
            )
    elif isinstance(folds, bool) or not (
        isinstance(folds, Integral) and 2 <= int(folds) <= MOST_FOLDS
    ):
        raise PlainfitError(
            f"folds is {folds!r}, but must be a whole number from 2 to {MOST_FOLDS:,}, or the name "
            "of a column.\nTo leave out one row at a time, use score() with no folds."
        )


def dealt(
    data: Dataset,
    folds: int | str,
    by: str | None,
    used: Callable[[Block], Indices | None],
    seed: int = 0,
) -> tuple[Folds, Dataset]:
    """With the data that they need. `used` gives the rows of a block that count, if not all do."""
    check_folds(folds, by)
    data, column = replace(data, ordered=True), folds if isinstance(folds, str) else by
    if column is None:
        return Folds(int(folds), seed), data

    def grouped(data: Dataset) -> tuple[Folds, Dataset]:
        listing = Pass(partial(_groups, column, used), _joined, base.block_rows(1))
        keys, has_gaps = data.run(listing)
        groups = Index.of(tuple(sorted(keys)) if isinstance(keys, tuple) else keys)
        return _of_groups(folds, seed, column, groups, has_gaps), data

    return data.with_column(column).with_restarts(grouped)


def rows_by_fold(folds: Indices, count: int) -> Iterator[Indices]:
    """The places of each fold's rows."""
    order = order_by_key(folds, count)
    return iter(np.split(order, np.bincount(folds, minlength=count).cumsum()[:-1]))


def pooled_error(squares: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The RMSE, and its standard error from glmnet's for the MSE. Folds are the last axis."""
    used = weights > 0
    means, shares = squares[..., used] / weights[used], weights[used] / weights.sum()
    mean: Floats = means @ shares
    # These are fourth powers of the response, which could overflow or vanish if formed.
    spread = np.hypot.reduce((means - mean[..., None]) * np.sqrt(shares), axis=-1, initial=0.0)
    rmse = np.sqrt(mean)
    return rmse, spread / max(used.sum() - 1, 1) ** 0.5 / np.where(rmse, 2 * rmse, 1.0)


def _of_groups(folds: int | str, seed: int, column: str, groups: Index, has_gaps: bool) -> Folds:
    size = len(groups) + has_gaps
    if isinstance(folds, str) and has_gaps:
        raise PlainfitError(
            f"{column} is missing in some of the rows, so they are in no fold.\n"
            f'Fill it in, or leave them out with where="not missing({column})".'
        )
    if size < 2:
        raise PlainfitError(
            f"{column} has only one value in the rows used, so there is nothing to hold out.\n"
            "Name a column with several, or give only a number of folds."
        )
    if not isinstance(folds, str):
        turns = hashed(np.arange(size) + seed * size).argsort() % folds
        return Folds(min(folds, size), seed, column, groups, turns)
    if size > MOST_FOLDS:
        raise PlainfitError(
            f"{column} has {size:,} values, and the limit is {MOST_FOLDS:,} folds.\n"
            f"To keep its groups whole in fewer folds, give by={column!r}."
        )
    return Folds(size, seed, column, groups, np.arange(size))


def _groups(
    column: str, used: Callable[[Block], Indices | None], block: Block
) -> tuple[Keys, bool]:
    values = taken(block.columns[column], used(block))
    gaps = is_missing(values)
    keys, codes = keys_and_codes(taken(values, np.flatnonzero(~gaps)))
    met = np.flatnonzero(np.bincount(codes))
    return tuple(keys[at] for at in met) if isinstance(keys, tuple) else keys[met], bool(gaps.any())


def _joined(a: tuple[Keys, bool], b: tuple[Keys, bool]) -> tuple[Keys, bool]:
    return united([a[0], b[0]])[0], a[1] or b[1]


@lru_cache(maxsize=8)
def _pattern(count: int, seed: int) -> Indices:
    draws = hashed(np.arange(_RUNS * count) + seed * _RUNS * count)
    return draws.reshape(_RUNS, count).argsort(axis=1).ravel()


def with_places(block: Block) -> tuple[Block, Indices]:
    """So that its rows stay in their folds when others are taken out."""
    places = _places(block)
    return replace(block, columns={**block.columns, _PLACE: places}), places


def _places(block: Block) -> Indices:
    if _PLACE in block.columns:
        return np.asarray(block.columns[_PLACE])
    assert block.start is not None
    return np.arange(block.start, block.start + block.rows)


def _without(folds: Folds, fold: int, block: Block) -> Block:
    kept = np.flatnonzero(folds.of(block) != fold)
    placed = with_places(block)[0]
    totals, empty = (
        tuple(np.flatnonzero(np.isin(kept, rows)).tolist()) if rows else ()
        for rows in (block.totals, block.empty)
    )
    return replace(
        block, rows=len(kept), columns=rows_at(placed, kept).columns, totals=totals, empty=empty
    )
