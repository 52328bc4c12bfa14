"""Do a group's rows push a coefficient the same way? Unlike Durbin-Watson, this needs no order.

Absorbed effects take out what a group's rows share, so its mean residual shows nothing. But a
coefficient's clustered variance, over its robust one, is still about 1 if the rows are independent,
and varies like a chi-squared over its degrees of freedom. Those are Satterthwaite's.
"""

from functools import partial
from math import nan

import numpy as np
from scipy.special import chdtrc

from plainfit.checks.panel import numbered
from plainfit.checks.sums.effects import lower_bound_hat, standardized
from plainfit.covariance.contrasts import coefficient_directions
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats
from plainfit.summaries.levels import Index, LevelSums


def variance_ratio(fit: Fit, cluster: str) -> tuple[float, float, int]:
    """The most telling coefficient's ratio and p-value, and how many were tried. NaN if none."""
    contrasts = fit.solution.whitener @ coefficient_directions(fit)[fit.solution.kept].T
    if not (count := contrasts.shape[1]):
        return nan, nan, 0
    scanner, index = fit.scanner("check()", lower_bound_hat(fit)), numbered(fit, cluster)
    function = partial(_of_block, cluster, index, contrasts / fit.residual_variance**0.5)
    sums = scanner.with_columns([cluster], lambda each: each.run(function, LevelSums.merge)).total()
    together, apart = sums[:, :count], sums[:, count:]
    if not (totals := apart.sum(axis=0)).all():
        return nan, nan, 0
    ratios = np.einsum("gj,gj->j", together, together) / totals
    df = totals**2 / np.einsum("gj,gj->j", apart, apart)
    p_values = chdtrc(df, df * ratios)
    at = np.lexsort((-ratios, p_values))[0]
    return float(ratios[at]), float(p_values[at]), count


def _of_block(cluster: str, index: Index, contrasts: Floats, rows: FittedRows) -> LevelSums:
    scores = rows.matrix.times(contrasts) * rows.scores()
    both = np.vstack([scores, np.square(standardized(scores, rows))])
    return LevelSums.of(len(index), index.find(rows.grouping(cluster)), both)
