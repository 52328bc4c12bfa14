"""The studentized range, which allows for comparing every pair among some means.

The range of k standard normals exceeds w with a chance that is one integral, over the largest of
them. An estimated error adds a second, over its size. Both are smooth and vanish at their ends, so
plain sums give about 7 digits. SciPy's own takes some seconds for a few hundred pairs.
"""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import log_ndtr, logsumexp

from plainfit.linalg import Floats

# No double can hold the chance of a wider range.
_WIDEST = 56.0
_POINTS, _HALVINGS = 300, 40


def tukey_p_values(t: Floats, means: float, df: Floats) -> Floats:
    """For each pair's t, on its own degrees of freedom."""
    q, df = np.sqrt(2) * np.abs(t)[:, None], df[:, None]
    # The logarithm of the estimated error over the true one, about where the integrand peaks.
    peak, reach = -np.log1p(q**2 / 2 / df) / 2, 6 / np.sqrt(df)
    first, last = peak - reach - 20 / df, np.minimum(peak + 2, 0) + np.minimum(reach, 2.5)
    logs = first + (last - first) * np.linspace(0, 1, _POINTS)
    own = (2.5 * reach + 20 / df) * np.linspace(0, -1, _POINTS) + np.minimum(reach, 2.5)

    def density(logs: Floats) -> Floats:
        return np.exp(df * (logs - np.expm1(2 * logs) / 2))

    beyond = np.exp(_log_beyond(means)(np.minimum(q * np.exp(logs), _WIDEST)))
    chance = np.trapezoid(density(logs) * beyond, logs) / -np.trapezoid(density(own), own)
    return np.asarray(np.minimum(chance, 1.0))


def tukey_multiplier(level: float, means: float, df: Floats) -> Floats:
    """How many standard errors each pair's interval reaches, for all of them to hold at once."""
    distinct, places = np.unique(df, return_inverse=True)
    logs, step = np.zeros(len(distinct)), 16.0
    for _ in range(_HALVINGS):
        is_short = tukey_p_values(np.exp(logs), means, distinct) > 1 - level
        logs += np.where(is_short, step := step / 2, -step)
    return np.exp(logs)[places]


@lru_cache(maxsize=8)
def _log_beyond(means: float) -> CubicSpline:
    """Of the chance that the range exceeds each width."""
    widths = np.append(np.arange(0, 10, 0.02), np.arange(10, _WIDEST + 0.1, 0.25))[:, None]
    step = 0.125
    largest = widths / 2 + np.arange(-9, 9, step)
    below = log_ndtr(largest)
    with np.errstate(divide="ignore"):
        # That some other lies further below the largest than the width.
        outside = -np.expm1((means - 1) * np.log1p(-np.exp(log_ndtr(largest - widths) - below)))
        logs = logsumexp((means - 1) * below - largest**2 / 2 + np.log(outside), axis=1)
    return CubicSpline(widths[:, 0], logs - logs[0])
