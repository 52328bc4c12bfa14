"""The linear program of a quantile fit, solved by an interior point method and then made exact.

Give each row a share of its weight: all of it if the row lies above the fit, none if below, and
any part if on it. The fit is best when the columns' sums over the shares reach a target, which is
1 - quantile of their sums over the weights. For the median of 3, 5, 9 the target is 1.5:

    fit 5    residuals -2, 0, 4    shares 0, 0.5, 1

Mehrotra's predictor and corrector steps approach that point from inside. Once they show which rows
lie on the fit, it is put through those rows, and the shares are checked to prove it best (Mehrotra
and Ye, "Finding an interior point in the optimal face of linear programs", 1993).
"""

from dataclasses import dataclass

import numpy as np

from plainfit.linalg import ROUNDOFF, Floats, Indices, Mask
from plainfit.linalg.cholesky import Factor, factored
from plainfit.linalg.matrix import Matrix

_SHORT_OF_THE_EDGE, _NEAR_THE_EDGE = 0.9, 0.9995
# A proof is tried once the gap has shrunk this far; a gap that grows so means no minimum exists.
_NEARLY_THERE, _RUNAWAY = 1e-5, 1e4
_BLOCKED = 0.01
_REFINEMENTS, _STALLS = 3, 5
# Within this part of a weight, a share may be all of it or none but for rounding.
_WHOLE_SHARE = 1e-6
# Rows that tie but for the rounding of the data leave a gap of some roundoffs that no step closes.
_ATTEMPTS_AT_NEAR_TIES, _NEAR_TIE = 3, 1e4
_SIDES = np.array([[-1.0], [1.0]])


@dataclass(frozen=True)
class Cases:
    """Rows held in memory. The columns must be independent, and not badly conditioned."""

    matrix: Matrix
    response: Floats
    weights: Floats
    variances: Floats
    """For each row z, `z' inverse(Z'WZ) z`: how far an error in the coefficients moves its fit."""
    sum_noise: Floats
    """The most that rounding can add to each column's weighted sum."""

    def at(self, index: Indices) -> "Cases":
        values = self.response[index], self.weights[index], self.variances[index]
        return Cases(self.matrix.taken(index), *values, self.sum_noise)

    def residuals(self, coefficients: Floats) -> Floats:
        fitted = self.matrix.times(coefficients)
        return np.subtract(self.response, fitted, out=fitted)

    def least_squares(self, factor: Factor) -> Floats:
        """`factor` is that of the weighted cross products."""
        return factor.solve(self.matrix.transposed_times(self.weights * self.response))

    def totals(self, rows: Mask | None = None) -> Floats:
        """Each column's weighted sum, over some rows or all."""
        return self.matrix.transposed_times(self.weights if rows is None else self.weights * rows)

    def slopes(self, residuals: Floats, quantile: float) -> Floats:
        """Each row's loss is its residual times this."""
        slopes: Floats = np.subtract(quantile, residuals < 0)
        slopes *= self.weights
        return slopes

    def loss(self, residuals: Floats, quantile: float) -> float:
        return float(residuals @ self.slopes(residuals, quantile))


@dataclass(frozen=True)
class Minimum:
    coefficients: Floats
    on_fit: Indices
    """The rows that the fit passes through."""
    factor: Factor
    """Of those rows' cross products. If it is singular, other fits are as good."""
    noise: Floats
    """How far from zero rounding may have left each of their residuals."""
    unique: bool
    """Proved so: the rows with only part of their weight as a share are enough to fix the fit."""


@dataclass(frozen=True)
class _Point:
    coefficients: Floats
    shares: Floats
    """Two rows: the weight less the share, and the share."""
    parts: Floats
    """Two rows, whose difference is the residual. Each times its row of `shares` tends to zero."""

    @property
    def gap(self) -> float:
        return float(np.vdot(self.shares, self.parts))


def minimize(
    cases: Cases, target: Floats, start: Floats, most_steps: int, cautious: bool = False
) -> tuple[Minimum | None, Floats]:
    """The minimum, if one was proved, and the last coefficients that were tried.

    A `cautious` start, far inside the bounds, takes more steps but is hard to derail.
    """
    if not cases.matrix.rows:
        return None, start
    before = _centred(cases, start, cautious)
    first_gap, near_ties, stalls = before.gap, [], 0
    with np.errstate(all="ignore"):
        for _ in range(most_steps):
            point = _step(cases, target, before)
            if not 0 < point.gap < _RUNAWAY * first_gap:
                break
            is_near = point.gap < _NEARLY_THERE * first_gap
            if is_near and (proof := _proved(cases, target, before, point)):
                near_ties.append(proof)
                if proof[0] <= 1 or len(near_ties) == _ATTEMPTS_AT_NEAR_TIES:
                    break
            stalls += _has_stalled(before, point, first_gap)
            if stalls == _STALLS:
                break
            before = point
    if not near_ties:
        return None, before.coefficients
    minimum = min(near_ties, key=lambda proof: proof[0])[1]
    return minimum, minimum.coefficients


def _has_stalled(before: _Point, after: _Point, first_gap: float) -> bool:
    """The fit moves only by rounding, and the gap has stopped closing or is long closed."""
    if ROUNDOFF * first_gap < after.gap < before.gap / 2:
        return False
    moves, sizes = np.abs(after.coefficients - before.coefficients), np.abs(after.coefficients)
    return bool(moves.max() <= 64 * ROUNDOFF * np.median(sizes))


def _centred(cases: Cases, coefficients: Floats, cautious: bool) -> _Point:
    """The point with these residuals at which every product of a share and a part is the same."""
    residuals, weights = cases.residuals(coefficients), cases.weights
    sizes = np.abs(residuals) * weights
    product = float(sizes.sum() if cautious else sizes.mean()) or 1.0
    lesser = 2 * weights / (2 + sizes / product + np.hypot(2, sizes / product))
    pair = np.array([lesser, weights - lesser])
    shares = np.where(residuals > 0, pair, pair[::-1])
    return _Point(coefficients, shares, product / shares)


def _step(cases: Cases, target: Floats, point: _Point) -> _Point:
    matrix, shares, parts = cases.matrix, point.shares, point.parts
    residuals = cases.residuals(point.coefficients)
    ratios = parts / shares
    pull = 1 / (ratios[0] + ratios[1])
    factor = factored(matrix, pull, dependent=8 * ROUNDOFF)
    shortfall = target - matrix.transposed_times(shares[1])

    def towards(aim: Floats, extra: Floats | float) -> tuple[Floats, Floats, Floats]:
        move = factor.solve(matrix.transposed_times(pull * aim) - shortfall)
        share_moves = _SIDES * (pull * (aim - matrix.times(move)))
        return move, share_moves, extra - parts - ratios * share_moves

    _, share_moves, part_moves = towards(residuals, 0.0)
    share_length, part_length = _reach(shares, share_moves), _reach(parts, part_moves)
    reached = np.vdot(shares + share_length * share_moves, parts + part_length * part_moves)
    if min(share_length, part_length) < _BLOCKED:
        # Correcting for a whole step that cannot be taken would throw the next point far off.
        share_moves *= share_length * part_length
    gap = point.gap
    product = (reached / gap) ** 3 * gap / shares.size
    extra = (product - share_moves * part_moves) / shares
    move, share_moves, part_moves = towards(residuals - extra[0] + extra[1], extra)
    length = _reach(parts, part_moves)
    return _Point(
        point.coefficients + length * move,
        shares + _reach(shares, share_moves) * share_moves,
        parts + length * part_moves,
    )


def _reach(values: Floats, moves: Floats) -> float:
    """A step, up to a whole one, that keeps the values positive."""
    blocked_at = 1 / max(-float((moves / values).min()), _NEAR_THE_EDGE)
    # A step that is blocked early stops well short, or the next ones would be blocked there too.
    return min(blocked_at * min(max(blocked_at, _SHORT_OF_THE_EDGE), _NEAR_THE_EDGE), 1.0)


def _proved(
    cases: Cases, target: Floats, before: _Point, point: _Point
) -> tuple[float, Minimum] | None:
    """A fit through the rows that seem to lie on it, with its gap as a multiple of rounding."""
    on_fit = _rows_on_fit(before, point)
    index = np.flatnonzero(on_fit)
    rows, response = cases.matrix.taken(index), cases.response[index]
    factor = factored(rows, np.ones(len(index)))

    shares = np.where(on_fit, point.shares[1], cases.weights * (point.parts[0] > point.parts[1]))
    for _ in range(_REFINEMENTS):
        shortfall = target - _column_sums(cases.matrix, shares)
        if (np.abs(shortfall) <= cases.sum_noise).all():
            break
        moved = shares[index] + rows.times(factor.solve(shortfall))
        shares[index] = np.clip(moved, 0.0, cases.weights[index])
    else:
        return None

    # Refining only ever nears zero, so a fit through zeros alone starts there.
    is_zero = not (factor.is_singular or response.any())
    coefficients = np.zeros_like(point.coefficients) if is_zero else point.coefficients
    for _ in range(_REFINEMENTS):
        misses = response - rows.times(coefficients)
        coefficients = coefficients + factor.solve(rows.transposed_times(misses))
    residuals = cases.residuals(coefficients)
    gap = residuals @ (cases.weights * (residuals > 0) - shares)
    sizes = np.abs(response) + rows.term_sizes(coefficients)
    # Solving spreads rounding over the rows, even those where the fit is zero.
    started_at = rows.term_sizes(point.coefficients).max(initial=0)
    least = np.abs(cases.response).min(where=cases.response != 0, initial=started_at)
    sizes += sizes.max(initial=0) + ROUNDOFF * least
    rounding = 4 * ROUNDOFF * sizes
    allowed = rounding @ cases.weights[index]
    if not gap <= _NEAR_TIE * allowed:
        return None
    partial = np.abs(shares[index] / cases.weights[index] - 0.5) < 0.5 - _WHOLE_SHARE
    unique = not (factor if partial.all() else factored(rows, 1.0 * partial)).is_singular
    minimum = Minimum(coefficients, index, factor, rounding + np.abs(residuals[index]), unique)
    return float(gap / allowed) if gap > 0 else 0.0, minimum


def _column_sums(matrix: Matrix, shares: Floats) -> Floats:
    """Equal rows have equal shares, whose roundings all lean one way. Short parts add exactly."""
    bound = 2 * shares.sum()
    short = (shares + bound) - bound
    return matrix.transposed_times(short) + matrix.transposed_times(shares - short)


def _rows_on_fit(before: _Point, after: _Point) -> Mask:
    """There the residual's parts shrink faster than the shares do, whatever the units."""
    on_fit: Mask = (after.parts / before.parts).max(axis=0) < (after.shares / before.shares).min(0)
    return on_fit
