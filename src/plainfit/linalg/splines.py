"""The bases of R's `bs` and `ns`, with a row for each column.

Between two knots, each column is one polynomial in the share of the way across. The few
coefficients are found once. A value then costs a look-up and Horner's rule, whatever the knots.
Knots are sorted and distinct, and include both boundaries. `slopes` asks for the derivatives.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plainfit.linalg import Floats
from plainfit.linalg.order import Quantiles, quantiles_from, ranks_of

# Up to here, comparing with each knot is faster than a search.
_FEW_KNOTS, _MANY_ROWS = 24, 500


class _Pieces(NamedTuple):
    starts: Floats
    """The first piece also takes all that lies before it, and the last all that lies after."""
    widths: Floats
    coefficients: Floats
    """By column, power and piece."""


def natural_basis(x: Floats, knots: Floats, slopes: bool = False) -> Floats:
    """Cubic between the knots and straight beyond them, with a column for each gap between two."""
    if len(knots) < 2:
        return np.asarray(np.ones_like(x) if slopes else x - knots[0])[None]
    return _evaluated(x, _natural_pieces(tuple(knots)), knots, slopes)


def b_spline_basis(x: Floats, knots: Floats, degree: int = 3, slopes: bool = False) -> Floats:
    """Past each end, the nearest polynomial goes on. The first B-spline is left out."""
    if len(knots) < 2:
        return natural_basis(x, knots, slopes)
    return _evaluated(x, _b_pieces(tuple(knots), degree), knots[1:-1], slopes)


def quantile_knots(sorted_values: Floats, df: int) -> Floats:
    """Those of `ns(x, df)`, from at least one value and no gaps. Ties leave fewer than df + 1."""
    count, shares = len(sorted_values), np.linspace(0, 1, df + 1)
    return knots_at(quantiles_from(count, shares, sorted_values[ranks_of(count, shares)]))


def knots_at(quantiles: Quantiles) -> Floats:
    knots = np.unique(quantiles.values)
    # The median of as many zeros as ones is a third knot, which two values cannot support.
    is_crowded = len(knots) > len(np.unique(quantiles.neighbours))
    return np.unique(quantiles.neighbours[0]) if is_crowded else knots


def _evaluated(x: Floats, pieces: _Pieces, edges: Floats, slopes: bool) -> Floats:
    if slopes:
        powers = np.arange(1, pieces.coefficients.shape[1])[:, None]
        pieces = pieces._replace(coefficients=pieces.coefficients[:, 1:] * powers / pieces.widths)
    if len(edges) > _FEW_KNOTS or len(x) < _MANY_ROWS:
        piece = np.searchsorted(edges, x, side="right")
    else:
        counts = np.zeros(len(x), dtype=np.uint8)
        for edge in edges:
            counts += (x >= np.float64(edge)).view(np.uint8)
        piece = counts.astype(np.intp)
    across = (x - pieces.starts.take(piece)) / pieces.widths.take(piece)
    basis, term = np.empty((len(pieces.coefficients), len(x))), np.empty(len(x))
    for column, (*lower, highest) in zip(basis, pieces.coefficients, strict=True):
        highest.take(piece, out=column, mode="clip")
        for coefficients in reversed(lower):
            column *= across
            column += coefficients.take(piece, out=term, mode="clip")
    return basis


@lru_cache(maxsize=512)
def _b_pieces(knots: tuple[float, ...], degree: int) -> _Pieces:
    """By the recurrence of Cox and de Boor, on polynomials."""
    starts, widths = np.array(knots[:-1]), np.diff(knots)
    padded = np.array([knots[0]] * degree + [*knots] + [knots[-1]] * degree)
    splines = np.zeros((len(padded) - 1, degree + 1, len(starts)))
    splines[degree:-degree, 0] = np.eye(len(starts))
    for order in range(1, degree + 1):
        spans = padded[order:] - padded[:-order]
        scaled = splines / np.where(spans > 0, spans, 1.0)[:, None, None]
        # Each spline passes on to one that it rises in, and to one that it falls in.
        rising = scaled * (starts - padded[:-order, None])[:, None]
        rising[:, 1:] += scaled[:, :-1] * widths
        splines = rising[:-1] + (splines - rising)[1:]
    return _Pieces(starts, widths, splines[1:])


@lru_cache(maxsize=512)
def _natural_pieces(knots: tuple[float, ...]) -> _Pieces:
    """The mixes of cubic B-splines that have no bend at either end."""
    _, widths, splines = _b_pieces(knots, 3)
    bends = np.column_stack([splines[:, 2, 0], splines[:, 2, -1] + 3 * splines[:, 3, -1]])
    bends[:-3, 1] = 0.0  # exactly, since a sign there chooses among equivalent bases
    inner = np.tensordot(_null_space(bends), splines, 1)
    ends = np.zeros((2, len(inner), 4, 1))
    ends[0, :, :2, 0] = inner[:, :2, 0]
    ends[1, :, :2, 0] = inner[:, :, -1] @ np.array([np.ones(4), np.arange(4)]).T
    coefficients = np.concatenate([ends[0], inner, ends[1]], axis=2)
    return _Pieces(np.array([knots[0], *knots]), np.pad(widths, 1, "edge"), coefficients)


def _null_space(columns: Floats) -> Floats:
    """Rows at right angles to the columns, by Householder's reflections with R's signs."""
    count = columns.shape[1]
    both = np.column_stack([columns, np.eye(len(columns))])
    for at in range(count):
        normal = both[at:, at] / np.linalg.norm(both[at:, at])
        normal = -normal if normal[0] < 0 else normal
        normal[0] += 1
        both[at:] -= np.outer(normal, normal @ both[at:] / normal[0])
    return both[count:, count:]
