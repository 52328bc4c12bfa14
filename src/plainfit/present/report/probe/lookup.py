"""A function of one number as a table that a page can look up, whatever the function is.

Each piece runs from its start up to the next, and holds a polynomial in t, which goes from -1 to 1
along it. For `clip(x, 1, 9)` between 0 and 20:

    starts    0     1        9     20
    pieces    1     [5, 4]   9

A piece is halved until its polynomial gives the function's own values to nine digits.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import isnan
from typing import Any, TypeAlias

import numpy as np

from plainfit.linalg import Floats

# From many values to a row of results for each of its columns.
Function: TypeAlias = Callable[[Floats], Floats]

_MOST_PIECES = 12_000
_MOST_CURVED = 1_000
_FIRST_STEPS = 256
_HALVINGS, _DEGREE, _TOLERANCE = 64, 7, 1e-9
_POINTS = -np.cos(np.linspace(0, np.pi, 17))
_POWERS = np.vander(_POINTS, _DEGREE + 1, increasing=True)
_FITTER = np.linalg.pinv(_POWERS)


@dataclass(frozen=True)
class Piecewise:
    starts: Floats
    """With the end of the last piece."""
    pieces: Floats
    """By column, piece and power. NaN where the function has no value."""

    def record(self) -> dict[str, Any]:
        columns = [list(map(_piece, column)) for column in self.pieces.tolist()]
        return {"starts": list(map(compact, self.starts.tolist())), "columns": columns}


def compact(value: float) -> float | None:
    """For JSON, which has no NaN and needs no '.0'."""
    if not np.isfinite(value):
        return None
    return int(value) if float(value).is_integer() and abs(value) < 1e15 else float(value)


def compacted(values: Iterable[float], digits: int = 12) -> list[float | None]:
    return [compact(float(f"{value:.{digits}g}")) for value in values]


def listed_table(function: Function, starts: Floats) -> Piecewise | None:
    """For a function that changes only at these values. None if it changes too often."""
    values = _finite(function(starts))
    return _merged(starts, values[:, :, None], float(starts[-1]) + 1e-6)


def tabulated(
    function: Function, low: float, high: float, corners: Iterable[float], is_stepwise: bool
) -> Piecewise | None:
    """`corners` are where it may bend or jump. None if it takes too many pieces."""
    at = np.array([0.0, *corners])
    evenly = np.linspace(low, high, _FIRST_STEPS if is_stepwise else 2)
    # A corner gets a piece to itself, since `x == 3` holds nowhere else.
    edges = np.unique([*evenly, *at, *np.nextafter(at, np.inf)])
    edges = edges[(low <= edges) & (edges <= high)]
    starts, ends, found = edges[:-1], edges[1:], []
    for halvings in range(_HALVINGS + 1):
        if len(starts) > (_MOST_PIECES if is_stepwise else _MOST_CURVED):
            return None
        pieces, is_good = _fitted(function, starts, ends, is_stepwise)
        is_good |= halvings == _HALVINGS
        found.append((starts[is_good], pieces[:, is_good]))
        starts, ends = starts[~is_good], ends[~is_good]
        if not len(starts):
            break
        middles = starts + (ends - starts) / 2
        starts, ends = np.append(starts, middles), np.append(middles, ends)
    starts = np.concatenate([each for each, _ in found])
    order = starts.argsort()
    return _merged(starts[order], np.hstack([each for _, each in found])[:, order], high)


def _fitted(function: Function, starts: Floats, ends: Floats, is_stepwise: bool) -> tuple[Any, Any]:
    """Each piece's polynomials, and whether they are good enough."""
    last = np.nextafter(ends, -np.inf)[:, None]
    x = np.minimum(starts[:, None] + np.outer(ends - starts, (_POINTS + 1) / 2), last)
    x[:, -1:] = last
    y = _finite(function(x.ravel())).reshape(-1, *x.shape)
    first = y[..., :1]
    is_flat = ((y == first) | (np.isnan(y) & np.isnan(first))).all(axis=(0, 2))
    if is_stepwise:
        return first, is_flat
    rises, size = np.nan_to_num(y - first), np.nan_to_num(np.abs(y)).max(axis=(0, 2))
    pieces = rises @ _FITTER.T
    miss = np.abs(pieces @ _POWERS.T - rises).max(axis=(0, 2))
    # Far from zero, a narrow piece's own points are rounded by a share of its width.
    rounding = (
        4 * np.spacing(np.abs(x).max(axis=1)) / (ends - starts) * np.abs(rises).max(axis=(0, 2))
    )
    is_close = (miss <= _TOLERANCE * size + rounding) & ~np.isnan(y).any(axis=(0, 2))
    pieces[np.abs(pieces) < 1e-12 * size[:, None]] = 0.0
    pieces[..., :1] += first
    return pieces, is_flat | is_close


def _merged(starts: Floats, pieces: Floats, end: float) -> Piecewise | None:
    """Neighbours that hold the same constant become one piece."""
    is_flat = np.count_nonzero(pieces[..., 1:], axis=(0, 2)) == 0
    first = np.nan_to_num(pieces[..., 0], nan=np.inf)
    repeats = is_flat[1:] & is_flat[:-1] & (first[:, 1:] == first[:, :-1]).all(axis=0)
    kept = np.append(True, ~repeats)
    table = Piecewise(np.append(starts[kept], end), pieces[:, kept])
    return table if kept.sum() <= _MOST_PIECES else None


def _finite(values: Floats) -> Floats:
    return np.atleast_2d(np.where(np.isfinite(values), values, np.nan))


def _piece(powers: list[float]) -> Any:
    while len(powers) > 1 and not powers[-1]:
        powers.pop()
    return compact(powers[0]) if len(powers) == 1 or isnan(powers[0]) else compacted(powers)
