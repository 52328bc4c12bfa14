"""The rows nearest to one point, as a summary of a block that merges with the next block's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, Values
from plainfit.integers import LongInteger, reaches_long, to_polars, unrounded
from plainfit.linalg import Floats, Indices

# Distances that agree to about nine digits tie, so 0.1 and 0.3 are equally far from 0.2.
_IGNORED_BITS = 22
_BEYOND_A_TIE = 1 + 2.0 ** (_IGNORED_BITS - 50)


@dataclass(frozen=True)
class Scale:
    """How one column counts towards the squared distance."""

    name: str
    sd: float | None
    """None for a category, where any difference counts as 1."""
    gap: float
    """What it counts where just one of the two values is missing."""

    def squares(self, values: Values, wanted: float | str | None) -> Floats:
        if isinstance(values, Codes):
            apart = [self.gap if wanted is None else label != wanted for label in values.labels]
            return np.array([*apart, 0.0 if wanted is None else self.gap]).take(values.codes)
        if wanted is None:
            return np.where(np.isnan(values), 0.0, self.gap)
        squares: Floats = np.subtract(values, wanted, dtype=np.float64)
        if self.sd is None and isinstance(wanted, LongInteger):
            squares = 0 * squares + (unrounded(values) != wanted.exact)
        elif self.sd is None:
            np.sign(squares, out=squares)
        else:
            squares *= 1 / self.sd
        squares *= squares
        return squares


@dataclass(frozen=True)
class Nearest:
    """Up to k rows: the nearest first, and in the data's order where they tie."""

    rows: Indices
    squares: Floats
    outcomes: Floats
    cells: Mapping[str, NDArray[Any]]
    overflow: tuple[Floats, ...]
    """The outcomes of further rows that tie with the last."""

    @staticmethod
    def of(block: Block, index: Indices, squares: Floats, outcomes: Floats, k: int) -> "Nearest":
        """`squares` and `outcomes` are for the block's rows at `index`."""
        reach = np.partition(squares, k - 1)[k - 1] * _BEYOND_A_TIE if k < len(squares) else np.inf
        near = np.flatnonzero(squares <= min(reach, np.finfo(np.float64).max))
        best, tied = (near[places] for places in _ranked(squares[near], k))
        cells = {name: _cells(values, index[best]) for name, values in block.columns.items()}
        return Nearest(
            (block.start or 0) + index[best],
            squares[best],
            outcomes[best],
            cells,
            (outcomes[tied],),
        )

    def merge(self, later: "Nearest", k: int) -> "Nearest":
        squares = np.concatenate([self.squares, later.squares])
        outcomes = np.concatenate([self.outcomes, later.outcomes])
        best, tied = _ranked(squares, k)
        last, overflow = ranks(squares[best[-1:]]), [outcomes[tied]]
        for part in (self, later):
            if np.array_equal(ranks(part.squares[-1:]), last):
                overflow += filter(len, part.overflow)
        return Nearest(
            np.concatenate([self.rows, later.rows])[best],
            squares[best],
            outcomes[best],
            {name: np.concatenate([c, later.cells[name]])[best] for name, c in self.cells.items()},
            tuple(overflow),
        )


def squared_distances(
    scales: Sequence[Scale],
    columns: Sequence[Values],
    point: Sequence[float | str | None],
    rows: int,
) -> Floats:
    total = np.zeros(rows)
    with np.errstate(all="ignore"):
        for scale, values, wanted in zip(scales, columns, point, strict=True):
            squares = scale.squares(values, wanted)
            if scale.gap < np.inf:
                squares[np.isnan(squares)] = scale.gap
            total += squares
    total[np.isnan(total)] = np.inf
    return total


def ranks(squares: Floats) -> NDArray[np.int64]:
    """Whole numbers in the order of the distances, and equal where those tie."""
    return (squares.view(np.int64) + (1 << _IGNORED_BITS - 1)) >> _IGNORED_BITS


def _ranked(squares: Floats, k: int) -> tuple[Indices, Indices]:
    """The places of the first k, and of the others that tie with the last of those."""
    rank = ranks(squares)
    order = np.argsort(rank, kind="stable")
    best, rest = order[:k], order[k:]
    return best, rest[rank[rest] == rank[best[-1]]] if len(rest) else rest


def _cells(values: Values, index: Indices) -> NDArray[Any]:
    if not isinstance(values, Codes):
        taken = values[index]
        # As Python's integers, long ones are not rounded when they are joined to other rows.
        return np.array(to_polars(taken).to_list(), object) if reaches_long(taken) else taken
    labels = [values.labels[code] if code >= 0 else None for code in values.codes[index].tolist()]
    return np.array(labels, dtype=object)
