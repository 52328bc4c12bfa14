"""Exact quantile fits, which spend their effort on the few rows near the fit.

Only the side that a row lies on matters, unless it lies on the fit itself. So, as in Portnoy and
Koenker's "The Gaussian hare and the Laplacian tortoise" (1997), for 200,000 rows:

1. fit a sample of 1,500, and improve that by Newton steps on all the rows;
2. solve exactly on the 1,000 rows nearest to it, holding the others to their sides;
3. if none of the others has changed side, that is the answer. Otherwise take in more rows.

The sample affects only the speed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plainfit.core import ROUNDOFF, Floats, Mask
from plainfit.core.gram import Factor, rows_of, term_sizes, weighted_gram
from plainfit.core.interior import Minimum, Program, minimize
from plainfit.core.matrix import Matrix

_SAMPLE_ROWS, _BAND_ROWS, _ROWS_A_COLUMN = 1_500, 1_000, 30
_NEWTON_STEPS, _REPAIRS = 8, 4
_STEPS_ON_A_BAND, _STEPS_ON_ALL = 50, 500
# Far above the rounding of the shares, and too small to make a worse fit the best.
_TILT = 1e-5


@dataclass(frozen=True)
class Cases:
    """All the rows. The columns must be independent and not badly conditioned."""

    matrix: Matrix
    response: Floats
    weights: Floats
    variances: Floats
    """For each row z, `z' inverse(Z'WZ) z`: how far an error in the coefficients moves its fit."""
    lengths: Floats
    """Of the weighted columns."""

    def residuals(self, coefficients: Floats) -> Floats:
        fitted = self.matrix.times(coefficients)
        return np.subtract(self.response, fitted, out=fitted)

    def slopes(self, residuals: Floats, quantile: float) -> Floats:
        """Each row's loss is its residual times this."""
        slopes: Floats = np.subtract(quantile, residuals < 0)
        slopes *= self.weights
        return slopes

    def loss(self, residuals: Floats, quantile: float) -> float:
        return float(residuals @ self.slopes(residuals, quantile))

    @cached_property
    def totals(self) -> Floats:
        return self.matrix.transposed_times(self.weights)

    @cached_property
    def target_noise(self) -> Floats:
        growth = 16 + len(self.weights) ** 0.5
        noise: Floats = growth * ROUNDOFF * self.lengths * self.weights.sum() ** 0.5
        return noise

    @cached_property
    def draws(self) -> Floats:
        """A sample of about m rows takes those whose draw is under m, by their leverage."""
        uniform = np.random.default_rng(0).random(len(self.weights))
        with np.errstate(divide="ignore"):
            return uniform * self.matrix.width / (self.variances * self.weights)


class Unsolved(Exception):
    """No minimum could be proved."""


def central_minima(cases: Cases, quantile: float, start: Floats) -> list[Minimum]:
    """The minimum; or, where many fits are equally good, the lowest and the highest of them."""
    found = best_fit(cases, quantile, start)
    if not found.factor.is_singular:
        return [found]
    tilt = _TILT * cases.matrix.transposed_times(cases.weights**2 * cases.variances)
    target = (1 - quantile) * cases.totals
    try:
        ends = [_from_nearby(cases, target + way * tilt, found.coefficients) for way in (1, -1)]
    except Unsolved:
        return [found]
    residuals = cases.residuals(found.coefficients)
    return ends if all(_as_good(cases, quantile, found, residuals, e) for e in ends) else [found]


def best_fit(cases: Cases, quantile: float, start: Floats) -> Minimum:
    rows, width = cases.matrix.rows, cases.matrix.width
    in_the_tail = 4 * width / min(quantile, 1 - quantile)
    size = max(_SAMPLE_ROWS, _ROWS_A_COLUMN * width, in_the_tail)
    target = (1 - quantile) * cases.totals
    if 3 * size > rows:
        return _on_all_rows(cases, target, start)
    rough = _on_a_sample(cases, quantile, size, start)
    return _from_nearby(cases, target, _improved(cases, quantile, size, rough))


def _as_good(
    cases: Cases, quantile: float, best: Minimum, residuals: Floats, other: Minimum
) -> bool:
    # Summed as differences, which an outlier's loss cannot swamp.
    rise = cases.matrix.times(other.coefficients - best.coefficients)
    before, after = cases.slopes(residuals, quantile), cases.slopes(residuals - rise, quantile)
    extra = residuals @ (after - before) - rise @ after
    rounding = sum(each.noise @ cases.weights[each.on_fit] for each in (best, other))
    return bool(extra <= 8 * rounding + 1e-12 * (np.abs(rise) @ cases.weights))


def _on_all_rows(cases: Cases, target: Floats, start: Floats) -> Minimum:
    program = Program(cases.matrix, cases.response, cases.weights, target, cases.target_noise)
    found, _ = minimize(program, start, _STEPS_ON_ALL)
    if found is None:
        raise Unsolved
    return found


def _on_a_sample(cases: Cases, quantile: float, size: float, start: Floats) -> Floats:
    index = np.flatnonzero(cases.draws < size)
    matrix, weights = rows_of(cases.matrix, index), cases.weights[index]
    weights /= np.minimum(size * cases.variances[index] * weights / matrix.width, 1.0)
    target = (1 - quantile) * matrix.transposed_times(weights)
    program = Program(matrix, cases.response[index], weights, target, cases.target_noise)
    return minimize(program, start, _STEPS_ON_A_BAND)[1]


def _improved(cases: Cases, quantile: float, size: float, coefficients: Floats) -> Floats:
    """Newton steps, with the curvature taken from how densely the rows lie around the fit."""
    residuals = cases.residuals(coefficients)
    reach = _nearest(residuals, np.sqrt(cases.variances))
    bandwidths = reach(max(2 * size, cases.matrix.rows / 50))
    near = np.flatnonzero(np.abs(residuals) < bandwidths)
    densities = cases.weights[near] / (2 * bandwidths[near])
    curvature = Factor.of(weighted_gram(rows_of(cases.matrix, near), densities))
    best, least = coefficients, np.inf
    for _ in range(_NEWTON_STEPS):
        gradient = cases.matrix.transposed_times(cases.slopes(residuals, quantile))
        move = curvature.solve(gradient)
        left = gradient @ move
        if left < least:
            best = coefficients
        if not 0 < left < least / 2:
            break
        coefficients, least = coefficients + move, left
        residuals = cases.residuals(coefficients)
    return best


def _nearest(residuals: Floats, scales: Floats) -> Callable[[float], Floats]:
    """For a count, the distances in proportion to `scales` within which that many rows lie."""
    with np.errstate(all="ignore"):
        distances = np.abs(residuals) / scales

    def reach(count: float) -> Floats:
        place = min(int(count), len(distances) - 1)
        distances.partition(place)
        with np.errstate(all="ignore"):
            result: Floats = scales * distances[place]
        return result

    return reach


def _from_nearby(cases: Cases, target: Floats, start: Floats) -> Minimum:
    residuals = cases.residuals(start)
    sizes, above = np.abs(residuals), residuals > 0
    reach = _nearest(residuals, cases.variances)
    size = max(_BAND_ROWS, _ROWS_A_COLUMN * cases.matrix.width)
    # Rows that tie must go in together, whatever rounding has done to them.
    some = np.arange(0, len(sizes), len(sizes) // 256 + 1)
    tie = 1e-10 * np.median(sizes[some] + term_sizes(rows_of(cases.matrix, some), start))
    while 2 * size < len(sizes):
        band = sizes <= reach(size) + tie
        size = int(np.count_nonzero(band))
        if found := _on_a_band(cases, target, start, band, above):
            return found
        size = max(4 * size, _BAND_ROWS)
    return _on_all_rows(cases, target, start)


def _on_a_band(
    cases: Cases, target: Floats, start: Floats, band: Mask, above: Mask
) -> Minimum | None:
    for _ in range(_REPAIRS):
        index = np.flatnonzero(band)
        rest = target - cases.matrix.transposed_times(cases.weights * (above & ~band))
        matrix, response = rows_of(cases.matrix, index), cases.response[index]
        program = Program(matrix, response, cases.weights[index], rest, cases.target_noise)
        found, coefficients = minimize(program, start, _STEPS_ON_A_BAND)
        crossed = ((cases.residuals(coefficients) > 0) != above) & ~band
        count = np.count_nonzero(crossed)
        if not count:
            return found and replace(found, on_fit=index[found.on_fit])
        if count > 2 * len(index):
            break
        band = band | crossed
    return None
