"""Prediction ranges that follow the residuals, where these are skewed or fan out.

Say cheap houses miss by -10 to +15 and dear ones by -60 to +110, nine times in ten. The textbook
range gives both -45 to +45. Here the residuals are grouped by fitted value, standardized by their
group's centre and scale, and their quantiles are kept at up to 20 knots:

    knot (fitted value)      80     150     300
    5% quantile             -10     -25     -60
    95% quantile             15      35     110

A new row's range is its fitted value plus these, interpolated, times sqrt(1 / weight + leverage).
A weighted fit has a second calibration, of its plain residuals, for new rows that have no weight.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtr, stdtrit

from plainfit.linalg import Floats, Indices

# It rests on all the rows up to here, and on a sample of this many beyond.
MOST_POINTS = 200_000
_REJECTS_AT = 0.001
_MOST_GROUPS, _GROUP_ROWS = 20, 100
# A group's own quantile counts for half when it has this many rows in the tail.
_TAIL_ROWS = 10
# A wild value lies this many widths beyond the bulk of its group.
_WILD = 3.0
_MANY_ROWS = 500
_MARGIN = 1e-11
_TAILS = (
    *(0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.035),
    *(0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45),
)


@dataclass(frozen=True)
class Calibration:
    """Quantiles of the residuals, each multiplied by sqrt(weight / (1 - leverage))."""

    centre: float
    sigma: float
    df: int
    """With the two above, the textbook range: `centre + sigma * t`."""
    knots: Floats
    """Fitted values, in order. There are none where the textbook range serves."""
    shares: Floats
    """In order, and symmetric about a half."""
    quantiles: Floats
    """A row for each share, and a column for each knot."""
    growth: Floats
    """Below the first knot and above the last: how fast the scale rises, as a share of itself."""
    centres: Floats
    """The residuals' mean at the first knot and at the last, about which the scale grows."""

    @classmethod
    def normal(cls, centre: float, sigma: float, df: int) -> "Calibration":
        none = np.empty(0)
        return cls(centre, sigma, df, none, none, np.empty((0, 0)), none, none)

    def textbook(self, share: float) -> float:
        return self.centre + self.sigma * float(stdtrit(self.df, share))

    def curve(self, share: float) -> Floats:
        """The quantile at each knot."""
        place = np.interp(ndtri(share), ndtri(self.shares), np.arange(len(self.shares)))
        below = min(int(place), len(self.shares) - 2)
        lower, upper = self.quantiles[below : below + 2]
        found: Floats = lower + (place - below) * (upper - lower)
        # Too few rows lie this far out to measure, but a wider level never gets a narrower range.
        if share < self.shares[0] * (1 - 1e-9):
            return np.minimum(found, self.textbook(share))
        if 1 - share < self.shares[0] * (1 - 1e-9):
            return np.maximum(found, self.textbook(share))
        return found

    def band(self, low_share: float, high_share: float) -> "Band":
        if not len(self.knots):
            ends = np.array([[self.textbook(low_share)], [self.textbook(high_share)]])
            return Band(self.knots, ends, np.zeros((2, 1)))
        ends = np.array([self.curve(low_share), self.curve(high_share)])
        # Many rows may share the value at an end, such as a spend of zero. Rounding must not put
        # them outside it.
        ends += _MARGIN * self.sigma * np.array([[-1.0], [1.0]])
        outward = self.growth * (ends[:, [0, -1]] - self.centres)
        slopes = np.hstack([-outward[:, :1], np.diff(ends) / np.diff(self.knots), outward[:, 1:]])
        start = np.maximum(np.arange(len(self.knots) + 1) - 1, 0)
        return Band(self.knots, ends[:, start] - slopes * self.knots[start], slopes)

    def at_level(self, level: float) -> "Band":
        return self.band((1 - level) / 2, (1 + level) / 2)

    def shares_below(self, fitted: Floats, residuals: Floats) -> Floats:
        """The inverse of `band`. A value that many rows share gets the most middling of theirs."""
        if not len(self.knots):
            return self._textbook_shares(residuals)
        beyond = np.maximum([self.knots[0] - fitted, fitted - self.knots[-1]], 0.0)
        centres = np.where(fitted < self.knots[0], *self.centres)
        values = centres + (residuals - centres) / (1 + np.dot(self.growth, beyond))
        place = np.interp(np.nan_to_num(fitted), self.knots, np.arange(len(self.knots)))
        left = place.astype(np.intp)
        right, part = np.minimum(left + 1, len(self.knots) - 1), place - left
        table = np.ascontiguousarray(self.quantiles)

        def quantile(row: Indices | int) -> Floats:
            first = table.take(row * len(self.knots) + left)
            found: Floats = first + part * (table.take(row * len(self.knots) + right) - first)
            return found

        # Outwards from the median, to the last share whose quantile the value is clearly past.
        middle = len(self.shares) // 2
        side = np.where(values < quantile(middle), -1, 1)
        values -= side * (_MARGIN * self.sigma)
        passed = np.zeros(len(values), dtype=np.intp)
        for power in reversed(range(middle.bit_length())):
            further = np.minimum(passed + 2**power, middle)
            is_past = side * (values - quantile(middle + side * further)) > 0
            passed = np.where(is_past, further, passed)
        inner, outer = middle + side * passed, middle + side * np.minimum(passed + 1, middle)
        start, scores = quantile(inner), ndtri(self.shares)
        along = np.nan_to_num((values - start) / (quantile(outer) - start)).clip(0, 1)
        shares: Floats = ndtr(scores[inner] + along * (scores[outer] - scores[inner]))
        # Past the last, each knot's quantile is the further of that one and the textbook's.
        far = np.flatnonzero(passed == middle)
        sign, own = side[far], side[far] * values[far]
        ends = sign * table[inner[far], np.array([left[far], right[far]])]
        weight = np.where(ends[0] > ends[1], 1 - part[far], part[far])
        short = np.maximum(ends.max(axis=0) - own, 0.0)
        textbook = self._textbook_shares(
            sign * (own - np.nan_to_num(short * weight / (1 - weight)))
        )
        shares[far] = sign * np.maximum(sign * textbook, sign * shares[far])
        shares[np.isnan(values)] = np.nan
        return shares

    def _textbook_shares(self, residuals: Floats) -> Floats:
        scale = self.sigma if self.sigma > 0 else np.nan
        return np.asarray(stdtr(self.df, (residuals - self.centre) / scale))


@dataclass(frozen=True)
class Band:
    """A low and a high quantile: a line for each, in each stretch that the knots mark off."""

    knots: Floats
    intercepts: Floats
    slopes: Floats

    def at(self, fitted: Floats) -> Floats:
        """The low quantiles above the high ones. Without knots, one pair serves every row."""
        if not len(self.knots):
            return self.intercepts
        if len(fitted) < _MANY_ROWS:
            stretch = self.knots.searchsorted(fitted, side="right")
        else:
            # Among so few knots, comparing with all of them is five times as fast as searching.
            passed = (fitted >= self.knots[:, None]).view(np.uint8)
            stretch = passed.sum(axis=0, dtype=np.uint8).astype(np.intp)
        found: Floats = self.slopes.take(stretch, axis=1, mode="clip")
        found *= fitted
        found += self.intercepts.take(stretch, axis=1, mode="clip")
        return found


def calibrate(
    fitted: Floats, residuals: Floats, centre: float, sigma: float, df: int, one_in: int
) -> Calibration:
    """On each side, `one_in` so many residuals may be wild."""
    tails = [tail for tail in _TAILS if (len(residuals) + 1) * tail >= 1]
    if not (tails and sigma > 0) or _look_normal(fitted, residuals / sigma):
        return Calibration.normal(centre, sigma, df)
    order = np.argsort(fitted)
    fitted, residuals = fitted[order], residuals[order]
    breaks = _breaks(fitted, sigma)
    edges = _edges(breaks, len(fitted) // _GROUP_ROWS)
    winsorized = _winsorized(residuals, edges, one_in)
    knots, means = _means(fitted, edges), _means(winsorized, edges)
    deviations = _means(np.abs(winsorized - np.repeat(means, np.diff(edges))), edges)
    centres, scales = _smoothed(means), np.maximum(_smoothed(deviations), 1e-9 * sigma)
    growth = _growth(knots, scales)
    beyond = growth @ np.maximum([knots[0] - fitted, fitted - knots[-1]], 0.0)
    own_scales = np.interp(fitted, knots, scales) * (1 + beyond)
    standardized = (residuals - np.interp(fitted, knots, centres)) / own_scales
    shares = np.array([*tails, 0.5, *(1 - tail for tail in reversed(tails))])
    table = np.sort(_quantiles(fitted, standardized, breaks, shares, knots), axis=0)
    quantiles = centres + scales * table
    return Calibration(centre, sigma, df, knots, shares, quantiles, growth, centres[[0, -1]])


def _look_normal(fitted: Floats, residuals: Floats) -> bool:
    """By Jarque and Bera's test, and by Koenker's of the squares on the fitted values."""
    n, apart = len(residuals), residuals - residuals.mean()
    squares = apart * apart
    variance = squares.mean()
    if not variance > 0:
        return True
    skewness, kurtosis = squares @ apart / n / variance**1.5, squares @ squares / n / variance**2
    if chdtrc(2, n * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24)) < _REJECTS_AT:
        return False
    x, y = fitted - fitted.mean(), squares - variance
    lengths = np.linalg.norm(x) * np.linalg.norm(y)
    return not (np.ptp(fitted) and lengths and chdtrc(1, n * (x @ y / lengths) ** 2) < _REJECTS_AT)


def _breaks(fitted: Floats, sigma: float) -> Indices:
    """Where a group may begin or end: never among ties, which rounding may have parted."""
    tie = max(1e-10 * (fitted[-1] - fitted[0]), 1e-12 * sigma, 1e-15 * abs(fitted[0]))
    return np.concatenate([[0], np.flatnonzero(np.diff(fitted) > tie) + 1, [len(fitted)]])


def _edges(breaks: Indices, groups: int) -> Indices:
    """About so many groups of equal size, and none under half of that."""
    rows, groups = int(breaks[-1]), max(1, min(groups, _MOST_GROUPS))
    wanted = np.arange(1, groups) * rows / groups
    above = np.searchsorted(breaks, wanted)
    nearest = above - (wanted - breaks[above - 1] < breaks[above] - wanted)
    edges = [0]
    for edge in breaks[nearest].tolist():
        if min(edge - edges[-1], rows - edge) >= rows / groups / 2:
            edges.append(edge)
    return np.array([*edges, rows])


def _means(values: Floats, edges: Indices) -> Floats:
    return np.add.reduceat(values, edges[:-1]) / np.diff(edges)


def _winsorized(residuals: Floats, edges: Indices, one_in: int) -> Floats:
    """Wild values are pulled in, or one of them would set its group's centre and scale."""
    low, high = np.array([_bulk(residuals[a:b], one_in) for a, b in pairwise(edges)]).T
    widths = np.maximum(high - low, np.median(high - low))
    slack = np.where(widths > 0, _WILD * widths, np.inf)
    rows = np.diff(edges)
    return residuals.clip((low - slack).repeat(rows), (high + slack).repeat(rows))


def _bulk(values: Floats, one_in: int) -> Floats:
    """The ends, without those that may be wild: at least the two lowest and the two highest."""
    beyond = min(max(2, len(values) // one_in), len(values) // 4)
    return np.sort(values)[[beyond, -1 - beyond]]


def _smoothed(values: Floats) -> Floats:
    """1-2-1. The ends stay, since their only neighbours would pull a trend inwards."""
    smooth = values.copy()
    smooth[1:-1] = (values[:-2] + 2 * values[1:-1] + values[2:]) / 4
    return smooth


def _growth(knots: Floats, scales: Floats) -> Floats:
    if len(knots) < 2:
        return np.zeros(2)
    ends, inner = [0, -1], [1, -2]
    rise = (scales[ends] - scales[inner]) / np.abs(knots[ends] - knots[inner])
    return np.maximum(rise, 0.0) / scales[ends]


def _quantiles(
    fitted: Floats, values: Floats, breaks: Indices, shares: Floats, knots: Floats
) -> Floats:
    """Each share's quantile at the knots, from as many groups as its tail has rows for."""
    tails = np.minimum(shares, 1 - shares)
    counts = np.clip((len(values) * tails / _TAIL_ROWS + 1e-9).astype(int), 1, _MOST_GROUPS)
    pooled = _quantile(values, shares)
    table = np.empty((len(shares), len(knots)))
    for count in np.unique(counts).tolist():
        these, edges = np.flatnonzero(counts == count), _edges(breaks, count)
        own = np.array([_quantile(values[a:b], shares[these]) for a, b in pairwise(edges)])
        in_tail = np.outer(np.diff(edges), tails[these])
        shrunk = pooled[these] + in_tail / (in_tail + _TAIL_ROWS) * (own - pooled[these])
        middles = _means(fitted, edges)
        table[these] = [np.interp(knots, middles, column) for column in shrunk.T]
    return table


def _quantile(values: Floats, shares: Floats) -> Floats:
    """A new value falls below the k-th of n with probability k / (n + 1)."""
    return np.interp(shares * (len(values) + 1) - 1, np.arange(len(values)), np.sort(values))
