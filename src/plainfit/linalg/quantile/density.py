"""Hendricks and Koenker's covariance for a quantile fit, which quantreg calls `nid`.

Fit the quantiles a little above and below. Where those two fits lie close together, the response
is dense, and a row tells more about the quantile between them.
"""

from dataclasses import dataclass
from math import exp, pi, sqrt

import numpy as np
from scipy.special import ndtri

from plainfit.linalg import Floats
from plainfit.linalg.cholesky import Factor, factored
from plainfit.linalg.kernel import products_of
from plainfit.linalg.quantile.search import QuantileSearch

# Two fits that pass through one row differ there by their rounding, which is far below this.
_SAME_FIT = 1e-11


@dataclass(frozen=True)
class NidCovariance:
    covariance: Floats
    unmeasured: Floats
    """Columns that span the directions in which the two fits give no density."""
    crossings: int
    """Rows where the upper fit is not above the lower."""


def bandwidth(quantile: float, rows: int) -> float:
    """Hall and Sheather's, halved until both neighbours are quantiles."""
    z = float(ndtri(quantile))
    density = exp(-z * z / 2) / sqrt(2 * pi)
    width = float((ndtri(0.975) ** 2 * 1.5 * density**2 / (2 * z * z + 1) / rows) ** (1 / 3))
    while not 0 < quantile - width < quantile + width < 1 and width:
        width /= 2
    return width


def spread(search: QuantileSearch, gram: Floats) -> NidCovariance:
    """The search's reach is the bandwidth, and `gram` is Z'WZ."""
    cases, quantile, width = search.cases, search.quantile, search.reach
    lower, upper = search.minimum(quantile - width), search.minimum(quantile + width)
    rise = cases.matrix.times(upper.coefficients - lower.coefficients)
    noise = max(each.noise.max(initial=0) for each in (lower, upper))
    apart = rise > 1e3 * noise + _SAME_FIT * np.abs(rise).mean()
    densities = np.divide(2 * width * cases.weights, rise, out=np.zeros(len(rise)), where=apart)
    bread = factored(cases.matrix, densities)
    meat = gram * cases.weights[0]
    if np.ptp(cases.weights):
        meat = products_of(cases.matrix, cases.weights**2).gram()
    null = bread.null_space()
    if bread.is_singular:
        # A row that has a coefficient to itself must add nothing to the others' variance.
        shared = meat @ null
        meat -= shared @ Factor.of(null.T @ shared).solve(shared.T)
    covariance = quantile * (1 - quantile) * bread.solve(bread.solve(meat).T)
    return NidCovariance(covariance, null, len(rise) - int(np.count_nonzero(apart)))
