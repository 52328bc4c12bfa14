"""Exact quantile fits, which spend their effort on the few rows near the fit.

Only the side that a row lies on matters, unless it lies on the fit itself. So, as in Portnoy and
Koenker's "The Gaussian hare and the Laplacian tortoise" (1997), for 200,000 rows:

1. fit a sample of 1,500, and improve that by a Newton step on all the rows;
2. go on with the nearest 20,000, which also serve the neighbouring quantiles;
3. solve exactly on the nearest 1,000, holding the others to their sides;
4. if none of the others has changed side, that is the answer. Otherwise take in more rows.

The sample affects only the speed.
"""

from dataclasses import dataclass, replace

import numpy as np

from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.cholesky import factored
from plainfit.linalg.quantile.interior import Cases, Minimum, minimize

_SAMPLE_ROWS, _BAND_ROWS, _ROWS_A_COLUMN = 1_500, 1_000, 30
_NEWTON_STEPS, _REPAIRS, _SAMPLES_OF_A_TIE = 8, 4, 10
_STEPS_ON_A_BAND, _STEPS_ON_ALL = 60, 500
# Far above the rounding of the shares, and too small to make a worse fit the best.
_TILT = 1e-5
# Beside thousands of rows on the fit, a smaller one is lost in rounding.
_TILT_BESIDE_A_TIE = 1e-2
# The share of the tilt that may go unmet.
_TILT_SLACK = 1e-2


class Unsolved(Exception):
    """No minimum could be proved."""


@dataclass(frozen=True)
class _Band:
    """Some rows near a fit, with the others held to their sides of it."""

    whole: Cases
    inside: Mask
    above: Mask

    @lazy
    def index(self) -> Indices:
        return np.flatnonzero(self.inside)

    @lazy
    def cases(self) -> Cases:
        return self.whole.at(self.index)

    @lazy
    def held(self) -> Floats:
        """What the rows outside supply of the target."""
        return self.whole.totals(self.above & ~self.inside)

    def crossed(self, coefficients: Floats) -> Mask:
        above = self.whole.response > self.whole.matrix.times(coefficients)
        crossed: Mask = (above != self.above) & ~self.inside
        return crossed

    def in_the_whole(self, found: Minimum) -> Minimum:
        return replace(found, on_fit=self.index[found.on_fit])


@dataclass(frozen=True)
class QuantileSearch:
    """For the fits of one quantile and of others within `reach` of it."""

    cases: Cases
    quantile: float
    reach: float

    def central_minima(self) -> list[Minimum]:
        """The minimum; or, where many fits are equally good, the lowest and the highest."""
        cases, found = self.cases, self.minimum(self.quantile)
        if found.unique:
            return [found]
        is_wide = len(found.on_fit) > self._sample_size
        tilt = cases.matrix.transposed_times(cases.weights**2 * cases.variances)
        tilt *= _TILT_BESIDE_A_TIE if is_wide else _TILT
        target = self._target(self.quantile)
        # Along some ties the tilt all but cancels, and no step could tell their ends apart.
        loose = replace(cases, sum_noise=cases.sum_noise + _TILT_SLACK * np.abs(tilt))
        try:
            ends = [_exactly(loose, target + way * tilt, found.coefficients) for way in (1, -1)]
        except Unsolved:
            return [found]
        apart = np.abs(cases.matrix.times(ends[1].coefficients - ends[0].coefficients)).max()
        distinct = apart > 100 * max(end.noise.max(initial=0) for end in ends)
        return ends if distinct and all(self._as_good(found, end) for end in ends) else [found]

    def minimum(self, quantile: float) -> Minimum:
        cases, target = self.cases, self._target(quantile)
        if 3 * self._sample_size > cases.matrix.rows:
            if quantile == self.quantile:
                return self._without_a_sample
            return _from(cases, target, self._without_a_sample.coefficients)
        if self._surroundings:
            band, start = self._surroundings
            start = _improved(band.cases, target - band.held, start, _NEWTON_STEPS)
            if found := _on_bands(band.cases, target - band.held, start):
                if band.crossed(found.coefficients).any():
                    return _exactly(cases, target, found.coefficients)
                return band.in_the_whole(found)
        found, rough = self._rough if quantile == self.quantile else self._on_the_sample(quantile)
        if found and _has_ties(found):
            rough = self._with_ties_thinned(quantile, rough)
        return _from(cases, target, rough)

    @lazy
    def _without_a_sample(self) -> Minimum:
        """For a small table. The neighbouring quantiles start from it."""
        cases = self.cases
        start = cases.least_squares(factored(cases.matrix, cases.weights))
        # Wild values can drag least squares further from the median than no fit at all.
        if not cases.loss(cases.residuals(start), 0.5) < 0.99 * cases.loss(cases.response, 0.5):
            start[:] = 0.0
        return _from(cases, self._target(self.quantile), start)

    def _with_ties_thinned(self, quantile: float, start: Floats) -> Floats:
        """A better start. While the fit stays on a tie, a sample of its rows holds it as well."""
        cases, wanted = self.cases, _SAMPLES_OF_A_TIE * self._sample_size
        before = np.zeros(cases.matrix.rows, dtype=bool)
        for _ in range(_REPAIRS):
            # A row of zeros lies on every fit, and holds none.
            tied = _tied(cases, start, cases.residuals(start)) & (cases.variances > 0)
            is_new = np.count_nonzero(tied != before) > self._sample_size
            if not is_new or np.count_nonzero(tied) < 2 * wanted:
                break
            some = _thinned(cases, tied, wanted)
            try:
                start = _exactly(some, (1 - quantile) * some.totals(), start).coefficients
            except Unsolved:
                break
            before = tied
        return start

    def _target(self, quantile: float) -> Floats:
        return (1 - quantile) * self._totals

    @lazy
    def _totals(self) -> Floats:
        return self.cases.totals()

    @property
    def _sample_size(self) -> float:
        width = self.cases.matrix.width
        in_the_tail = 4 * width / min(self.quantile, 1 - self.quantile)
        return max(_SAMPLE_ROWS, _ROWS_A_COLUMN * width, in_the_tail)

    @lazy
    def _sample(self) -> Cases:
        """Drawn by leverage, so that a rare level is there too."""
        cases = self.cases
        chances = cases.variances * cases.weights * (self._sample_size / cases.matrix.width)
        return _drawn(cases, chances)[0]

    def _on_the_sample(self, quantile: float) -> tuple[Minimum | None, Floats]:
        target, start = (1 - quantile) * self._sample.totals(), np.zeros(self.cases.matrix.width)
        return minimize(self._sample, target, start, _STEPS_ON_ALL)

    @lazy
    def _rough(self) -> tuple[Minimum | None, Floats]:
        return self._on_the_sample(self.quantile)

    @lazy
    def _surroundings(self) -> tuple[_Band, Floats] | None:
        """None where it would hold many of the rows, or ties make Newton steps useless."""
        cases, (found, rough) = self.cases, self._rough
        size = 6 * self.reach * cases.matrix.rows + 2 * self._sample_size
        if 3 * size > cases.matrix.rows or not found or _has_ties(found):
            return None
        centre = _improved(cases, self._target(self.quantile), rough, 1)
        residuals = cases.residuals(centre)
        scales = np.sqrt(cases.variances + cases.variances.mean())
        distances = _distances(residuals, scales)
        return _Band(cases, distances <= _nth(distances, size), residuals > 0), centre

    def _as_good(self, best: Minimum, other: Minimum) -> bool:
        cases = self.cases
        residuals = cases.residuals(best.coefficients)
        # Summed as differences, which an outlier's loss cannot swamp.
        rise = cases.matrix.times(other.coefficients - best.coefficients)
        before = cases.slopes(residuals, self.quantile)
        after = cases.slopes(residuals - rise, self.quantile)
        extra = residuals @ (after - before) - rise @ after
        rounding = sum(each.noise @ cases.weights[each.on_fit] for each in (best, other))
        return bool(extra <= 8 * rounding + 1e-12 * (np.abs(rise) @ cases.weights))


def _drawn(cases: Cases, chances: Floats) -> tuple[Cases, Indices]:
    """Each row that is drawn is weighted to stand for those that are not."""
    index = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    sample = cases.at(index)
    return replace(sample, weights=sample.weights / np.minimum(chances[index], 1.0)), index


def _thinned(cases: Cases, tied: Mask, count: float) -> Cases:
    """The other rows, and a sample of the tied ones whose weights give the same column totals."""
    leverages = cases.variances * cases.weights
    chances = np.where(tied, leverages * (count / (leverages @ tied)), 1.0)
    some, index = _drawn(cases, chances)
    drawn = some.weights * tied[index]
    shortfall = cases.totals() - some.totals()
    extra = some.matrix.times(factored(some.matrix, drawn).solve(shortfall))
    return replace(some, weights=some.weights + drawn * np.clip(extra, -0.5, 0.5))


def _has_ties(found: Minimum) -> bool:
    return len(found.on_fit) > 2 * len(found.coefficients)


def _tied(cases: Cases, coefficients: Floats, residuals: Floats) -> Mask:
    """The rows on a fit, whatever rounding has done to them."""
    some = np.arange(0, len(residuals), len(residuals) // 256 + 1)
    sizes = np.abs(residuals[some]) + cases.matrix.taken(some).term_sizes(coefficients)
    return np.abs(residuals) <= 1e-10 * np.median(sizes)


def _improved(cases: Cases, target: Floats, coefficients: Floats, steps: int) -> Floats:
    """Newton steps, with the curvature taken from how densely the rows lie around the fit."""
    residuals, scales = cases.residuals(coefficients), np.sqrt(cases.variances)
    distances = _distances(residuals, scales)
    count = 2 * max(_SAMPLE_ROWS, _ROWS_A_COLUMN * len(target), cases.matrix.rows / 100)
    bandwidth = _nth(distances, min(count, cases.matrix.rows / 2))
    near = np.flatnonzero(distances < bandwidth)
    densities = cases.weights[near] / (2 * bandwidth * scales[near])
    curvature = factored(cases.matrix.taken(near), densities)
    before, least = coefficients, np.inf
    for step in range(steps):
        above = (cases.residuals(coefficients) if step else residuals) > 0
        gradient = cases.totals(above) - target
        move = curvature.solve(gradient)
        left = float(gradient @ move)
        if not 0 < left < least / 2:
            return coefficients if left < least else before
        before, coefficients, least = coefficients, coefficients + move, left
    return coefficients


def _distances(residuals: Floats, scales: Floats) -> Floats:
    """A row of zeros is infinitely far from every fit, or NaN, which sorts last too."""
    distances = np.abs(residuals)
    with np.errstate(all="ignore"):
        distances /= scales
    return distances


def _nth(distances: Floats, count: float) -> float:
    """About the `count`-th smallest. A few thousand values tell it well enough."""
    stride = int(count // 500) + 1
    # An odd stride is the less likely to fall in step with a pattern in the rows.
    stride += stride % 2 == 0
    some, place = distances[::stride], int(count // stride)
    return float(np.partition(some, place)[place])


def _from(cases: Cases, target: Floats, rough: Floats) -> Minimum:
    if cases.matrix.rows <= 2 * _BAND_ROWS:
        return _on_all_rows(cases, target, rough)
    return _exactly(cases, target, _improved(cases, target, rough, _NEWTON_STEPS))


def _exactly(cases: Cases, target: Floats, start: Floats) -> Minimum:
    return _on_bands(cases, target, start) or _on_all_rows(cases, target, start)


def _on_all_rows(cases: Cases, target: Floats, start: Floats) -> Minimum:
    for cautious in (False, True):
        if found := minimize(cases, target, start, _STEPS_ON_ALL, cautious)[0]:
            return found
    raise Unsolved


def _on_bands(cases: Cases, target: Floats, start: Floats) -> Minimum | None:
    """On ever wider bands around `start`, up to half of the rows."""
    size, rows = max(_BAND_ROWS, _ROWS_A_COLUMN * len(target)), cases.matrix.rows
    residuals = cases.residuals(start)
    distances = _distances(residuals, cases.variances)
    # Rows that tie go in together, and on top of the nearest others.
    tied = _tied(cases, start, residuals)
    distances[tied] = np.inf
    above = residuals > 0
    thin_side = min(above, ~above, key=np.count_nonzero)
    while 2 * size < rows:
        inside = tied | (distances <= _nth(distances, size))
        # An extreme quantile rests on a few rows, however far out they lie.
        if np.count_nonzero(thin_side) < size:
            inside |= thin_side
        band = _Band(cases, inside, above)
        if found := _on_a_band(band, target, start):
            return found
        size = 4 * max(size, len(band.index))
    return None


def _on_a_band(band: _Band, target: Floats, start: Floats) -> Minimum | None:
    for _ in range(_REPAIRS):
        found, coefficients = minimize(band.cases, target - band.held, start, _STEPS_ON_A_BAND)
        crossed = band.crossed(coefficients)
        count = np.count_nonzero(crossed)
        if not count:
            return found and band.in_the_whole(found)
        if count > 2 * len(band.index):
            break
        band = _Band(band.whole, band.inside | crossed, band.above)
    return None
