"""Each key's cross products, less one of its own rows. Every sum is short, to keep its digits.

A few columns are summed a pair at a time, with the rows where they lie. Many are worth sorting.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from plainfit.linalg import Floats, Indices, kernel
from plainfit.linalg.piece import Piece
from plainfit.linalg.strips import NARROW, longest_sum

_RUN_ROWS, _CACHED_CELLS = 128, 100_000
# So many rows together pay for a call of the ordinary kernel.
_LONG_ROWS = 8_192
# What NumPy's pairwise sums amount to: 16 terms in each of 8 lanes, and then a tree.
_PAIRWISE = 32.0


class ShiftedSums(NamedTuple):
    shifts: Floats
    sums: Floats
    longest: Floats
    """How many terms each key's sums add one after another."""


def shifted_sums(piece: Piece, keys: Indices, sizes: Indices) -> ShiftedSums:
    """Every key has some rows."""
    changes, is_narrow = keys[1:] != keys[:-1], piece.width <= NARROW
    is_long = piece.rows >= _LONG_ROWS * len(sizes) and not piece.parts
    if np.count_nonzero(changes) >= len(sizes) or not (is_narrow or is_long):
        return (_in_lanes if is_narrow else _in_runs)(piece, keys, sizes)
    # Each key's rows lie together.
    starts = np.append(0, np.flatnonzero(changes) + 1)
    found = (_one_by_one if is_long else _in_stretches)(piece, starts, sizes[keys[starts]])
    order = keys[starts].argsort()
    return ShiftedSums(*(each.take(order, axis=-1) for each in found))


def _one_by_one(piece: Piece, starts: Indices, counts: Indices) -> ShiftedSums:
    shifts, sums = _Columns(piece).at(starts), []
    for start, count, own in zip(starts.tolist(), counts.tolist(), shifts[1:].T, strict=True):
        rows = slice(start, start + count)
        dense = [(values[rows], by) for (values, _), by in zip(piece.dense, own, strict=True)]
        weights = None if piece.weights is None else piece.weights[rows]
        sums.append(kernel.cross_products(Piece(count, dense, weights, piece.width)).dense)
    longest = np.full(len(starts), longest_sum(piece.width, piece.rows))
    return ShiftedSums(shifts, np.stack(sums, axis=-1), longest)


def _in_stretches(piece: Piece, starts: Indices, counts: Indices) -> ShiftedSums:
    columns = _Columns(piece)
    shifts, scratch = columns.at(starts), np.empty(piece.rows)

    def total(first: Floats | None, second: Floats) -> Floats:
        terms = second if first is None else np.multiply(first, second, out=scratch)
        return np.add.reduceat(terms, starts)

    shifted = columns.less([np.repeat(shift, counts) for shift in shifts[1:]])
    sums = _by_pairs(piece, shifted, counts, total)
    return ShiftedSums(shifts, sums, np.full(len(starts), _PAIRWISE))


def _in_lanes(piece: Piece, keys: Indices, sizes: Indices) -> ShiftedSums:
    """A large key's rows are dealt out among several sums, which are added at the end."""
    from scipy.sparse import coo_array  # slow to import

    columns, rows = _Columns(piece), np.arange(piece.rows, dtype=np.int32)
    own_rows = np.empty(len(sizes), np.int32)
    own_rows[keys] = rows
    shifts = columns.at(own_rows.astype(np.intp))
    lanes = np.int32(1) << np.frexp((sizes - 1) // _RUN_ROWS)[1]
    firsts = lanes.cumsum(dtype=np.int32) - lanes
    slots = (lanes - 1).take(keys, mode="wrap")
    slots &= np.resize(_random_lanes(), piece.rows)
    slots += firsts.take(keys, mode="wrap")
    ones = np.ones(piece.rows)
    # Its product with a column multiplies and sums in one sweep: twice as fast as `bincount`.
    matrix = coo_array((ones, (slots, rows)), (int(lanes.sum()), piece.rows))
    longest = np.maximum.reduceat(matrix @ ones, firsts) + _PAIRWISE * (lanes > 1)

    def total(first: Floats | None, second: Floats) -> Floats:
        matrix.data = ones if first is None else first
        return np.add.reduceat(np.atleast_1d(matrix @ second), firsts)

    shifted = columns.less([shift.take(keys, mode="wrap") for shift in shifts[1:]])
    return ShiftedSums(shifts, _by_pairs(piece, shifted, sizes, total), longest)


@cache
def _random_lanes() -> Indices:
    """Dealt in turn, keys that recur in a cycle would each fill one lane."""
    return np.random.default_rng(0).integers(0, 2**30, 65_521, np.int32)


def _by_pairs(
    piece: Piece,
    shifted: list[Floats],
    sizes: Indices,
    total: Callable[[Floats | None, Floats], Floats],
) -> Floats:
    """`total` sums each key's products of two columns, of which None is the constant."""
    sums, weights = np.empty((piece.width, piece.width, len(sizes))), piece.weights
    sums[0, 0] = sizes if weights is None else total(None, weights)
    for at, column in enumerate(shifted, 1):
        weighted = column if weights is None else column * weights
        for other, values in enumerate([None, *shifted[:at]]):
            sums[at, other] = sums[other, at] = total(values, weighted)
    return sums


def _in_runs(piece: Piece, keys: Indices, sizes: Indices) -> ShiftedSums:
    """Each key's rows are laid in runs of one length, so that one call multiplies them all.

    With runs of 3, keys with rows (0, 2, 3, 5) and (1, 4) become `0 2 3 | 5 0 0 | 1 4 1`. The row
    that is the key's shift fills its last run, where it adds nothing.
    """
    order = kernel.order_by_key(keys, len(sizes))
    starts, width, columns = sizes.cumsum() - sizes, piece.width, _Columns(piece)
    length = min(int(sizes.mean() / 2) + 1, max(_RUN_ROWS, 4 * width))
    runs = -(-sizes // length)
    first_runs, owners = runs.cumsum() - runs, np.repeat(np.arange(len(sizes)), runs)
    passed = (np.arange(len(owners)) - first_runs[owners]) * length

    shifts, by_run = columns.at(order[starts]), np.empty((len(owners), width, width))
    step = max(1, _CACHED_CELLS // (width * length))
    for start in range(0, len(owners), step):
        these = slice(start, start + step)
        own, places = owners[these], passed[these, None] + np.arange(length)
        is_row = places < sizes[own, None]
        rows = order.take(places * is_row + starts[own, None])
        strip = columns.at(rows)
        strip[1:] -= shifts[1:, own, None]
        strip[0] = is_row
        if piece.weights is not None:
            strip *= np.sqrt(piece.weights.take(rows))
        np.matmul(strip.transpose(1, 0, 2), strip.transpose(1, 2, 0), out=by_run[these])
    sums = np.add.reduceat(by_run.transpose(1, 2, 0), first_runs, axis=2)
    return ShiftedSums(shifts, np.ascontiguousarray(sums), length + np.minimum(runs, _PAIRWISE))


class _Columns:
    """Any rows of a piece, with its dummies written out. The constant's place holds zeros."""

    def __init__(self, piece: Piece) -> None:
        self._piece, self._places = piece, list(map(piece.columns_by_row, piece.parts))
        self._dense = [np.ascontiguousarray(values, np.float64) for values, _ in piece.dense]

    def at(self, rows: Indices) -> Floats:
        piece = self._piece
        result = np.empty((piece.width, *rows.shape))
        result[0] = result[len(self._dense) + 1 :] = 0.0
        for column, values in zip(result[1:], self._dense, strict=False):
            values.take(rows, out=column, mode="wrap")  # the default mode would copy it again
        for part, places in zip(piece.parts, self._places, strict=True):
            cells = 1.0 if part.feature is None else part.feature[0][rows]
            np.put_along_axis(result, places[rows][None], cells, axis=0)
        return result

    def less(self, shifts: list[Floats]) -> list[Floats]:
        """All the rows of the columns after the constant, written over their shifts."""
        columns = list(self.at(np.arange(self._piece.rows))[1:]) if self._places else self._dense
        return [np.subtract(x, by, out=by) for x, by in zip(columns, shifts, strict=True)]
