"""The trend in a scatter: local lines with tricube weights (Cleveland, 1979), at a few places."""

import numpy as np

from plainfit.linalg import Floats

_PLACES = 20
_FEWEST_ROWS, _FEWEST_TIED = 20, 5
_MOST_STRIPES = 12


def smoothed(x: Floats, y: Floats, quantile: float | None, span: float) -> tuple[Floats, Floats]:
    """The mean of y along x, or its `quantile`. Empty where too few rows could show a trend.

    Each place looks at the nearest `span` of the rows.
    """
    known = np.isfinite(x) & np.isfinite(y)
    order = np.argsort(y[known])
    x, y = x[known][order], y[known][order]
    places, counts = np.unique(x, return_counts=True)
    if len(x) < _FEWEST_ROWS or len(places) < 2:
        return x[:0], y[:0]
    span = min(max(span, _FEWEST_ROWS / len(x)), 0.75)
    striped = len(places) <= _MOST_STRIPES
    # At the very ends a few rows would swing the curve.
    ends = np.quantile(x, [0.005, 0.995])
    evenly = np.linspace(ends[0], ends[1], int(_PLACES / span))
    places = places[counts >= _FEWEST_TIED] if striped else evenly
    apart = x - places[:, None]
    weights = (apart == 0).astype(np.float64) if striped else _tricube(np.abs(apart), span)
    weights /= weights.sum(axis=1, keepdims=True)
    if quantile is not None:
        return places, y[(weights.cumsum(axis=1) >= quantile).argmax(axis=1)]
    centre = np.vecdot(weights, apart)
    apart -= centre[:, None]
    squares = np.vecdot(weights, apart * apart)
    slope = (weights * apart) @ y / np.where(squares > 1e-12 * centre**2, squares, np.inf)
    return places, weights @ y - slope * centre


def _tricube(distances: Floats, span: float) -> Floats:
    count = int(span * distances.shape[1])
    reach = np.partition(distances, count, axis=1)[:, count, None]
    # A little further, so that rows tied at the edge still count.
    reach = np.where(reach > 0, 1.01 * reach, distances.max(axis=1, keepdims=True))
    near = np.minimum(distances / reach, 1.0)
    weights: Floats = 1 - near * near * near
    return weights * weights * weights
