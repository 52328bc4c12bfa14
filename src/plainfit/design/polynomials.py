"""Orthogonal polynomials of a column, learnt a block at a time.

The polynomials that are orthonormal over some values obey a recurrence,

    x p[j] = link[j] p[j+1] + diagonal[j] p[j] + link[j-1] p[j-1],

whose first m steps form a tridiagonal (Jacobi) matrix. It holds all that the first 2m - 1 moments
do, without their ill conditioning. For 1, 2, 3, measured from 2, the diagonal is (0, 0, 0) and the
links are (sqrt(2/3), sqrt(1/3)): the first is the values' root mean square.

Lanczos's method finds that matrix from the diagonal matrix of the values. Run on two such matrices
set corner to corner, it finds the one for both blocks together (Gautschi, "Orthogonal Polynomials:
Computation and Approximation", on sums of measures).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Recurrence:
    """The recurrence for `count` values, each measured from `origin`."""

    count: int
    origin: float
    diagonal: tuple[float, ...]
    links: tuple[float, ...]

    def frozen(self, degree: int) -> tuple[float, ...]:
        """All that `orthogonal_columns` needs, as plain numbers."""
        return (float(self.count), self.origin, *self.diagonal[:degree], *self.links[:degree])


def recurrence_of(deviations: NDArray[np.float64], origin: float, steps: int) -> Recurrence:
    """`steps` must not exceed the number of distinct values."""
    count = len(deviations)
    start = np.full(count, 1 / math.sqrt(count))
    return Recurrence(count, origin, *_lanczos(deviations, None, start, steps))


def join(a: Recurrence, b: Recurrence, steps: int) -> Recurrence:
    """The recurrence for both sets of values together."""
    if b.count > a.count:
        a, b = b, a
    count = a.count + b.count
    diagonal = np.concatenate([a.diagonal, np.add(b.diagonal, b.origin - a.origin)])
    links = np.array([*a.links, 0.0, *b.links])
    start = np.zeros(len(diagonal))
    start[0], start[len(a.diagonal)] = math.sqrt(a.count / count), math.sqrt(b.count / count)
    return Recurrence(count, a.origin, *_lanczos(diagonal, links, start, min(steps, len(start))))


def orthogonal_columns(values: NDArray[np.float64], frozen: Sequence[float]) -> NDArray[np.float64]:
    """R's `poly`, a row for each degree. Over the learnt values, each has unit length."""
    count, origin, *rest = frozen
    degree = len(rest) // 2
    diagonal, links = rest[:degree], rest[degree:]
    deviations = values - origin
    columns = np.empty((degree + 1, len(values)))
    columns[0] = 1 / math.sqrt(count)
    for j in range(degree):
        following = np.subtract(deviations, diagonal[j], out=columns[j + 1])
        following *= columns[j]
        if j:
            following -= links[j - 1] * columns[j - 1]
        following /= links[j]
    return columns[1:]


def column_errors(recurrence: Recurrence) -> NDArray[np.float64]:
    """For each degree from 1, about how far rounding can move its unit-length column.

    At a value far from the rest, the recurrence magnifies rounding at every step. Such values are
    among the matrix's eigenvalues, so nudge those by a rounding error and see what moves.
    """
    matrix = np.diag(recurrence.diagonal) + np.diag(recurrence.links, -1)
    nodes, vectors = np.linalg.eigh(matrix)
    frozen = replace(recurrence, count=1, origin=0.0).frozen(len(recurrence.links))
    with np.errstate(all="ignore"):
        nudged = nodes + np.spacing(np.abs(nodes).max())
        moved = orthogonal_columns(nudged, frozen) - orthogonal_columns(nodes, frozen)
        return np.asarray(np.abs(moved * vectors[0]).max(axis=1))


def _lanczos(
    diagonal: NDArray[np.float64],
    links: NDArray[np.float64] | None,
    start: NDArray[np.float64],
    steps: int,
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Reduce a symmetric tridiagonal matrix, seen from the unit vector `start`, to `steps` rows."""
    # In these units no square overflows or vanishes.
    unit = max(np.abs(diagonal).max(), 0.0 if links is None else links.max()) or 1.0
    diagonal = diagonal / unit
    basis = np.empty((steps, len(start)))
    basis[0] = start
    new_diagonal, new_links = [], []
    for j in range(steps):
        vector = diagonal * basis[j]
        if links is not None:
            vector[:-1] += links / unit * basis[j, 1:]
            vector[1:] += links / unit * basis[j, :-1]
        new_diagonal.append(float(vector @ basis[j] * unit))
        if j + 1 == steps:
            break
        # Twice is enough to keep the basis orthogonal, however much cancels the first time.
        for earlier in (basis[max(0, j - 1) : j + 1], basis[: j + 1]):
            vector -= (earlier @ vector) @ earlier
        length = math.sqrt(vector @ vector)
        if length == 0:
            break
        new_links.append(float(length * unit))
        np.divide(vector, length, out=basis[j + 1])
    return tuple(new_diagonal), tuple(new_links)
