"""Are neighbours in time alike, within each unit? Durbin-Watson, in the form made for panels.

The statistic is that of Bhargava, Franzini and Narendranathan: the squared steps within units, over
the squared residuals. Each unit's steps are compared with what its own spread would give, so the
opposite residuals that come of fitting a short unit's mean are no finding.
"""

from math import inf, sqrt

import numpy as np
from scipy.special import ndtr

from plainfit.checks.finding import Finding, obstacle, unchecked, verdict
from plainfit.checks.panel import fits_each_mean
from plainfit.checks.sums.diagnostics import ALPHA
from plainfit.checks.sums.unit_steps import unit_sums
from plainfit.fitting.fit import Fit
from plainfit.formula import label

NAME, TEST = "independence", "Durbin-Watson"
# A correlation of 0.2 from row to row changes standard errors by about as much.
LARGE_CORRELATION, HIGHEST_CORRELATION = 0.2, 0.99
# Rows count as sorted if at most this share of the response's steps go the other way.
_OUT_OF_ORDER = 0.02
_FEWEST_ROWS_SORTED = 10


def by_neighbours(fit: Fit, time: str | None, unit: str | None) -> tuple[Finding, float]:
    """With their correlation. With no time, the order is the table's."""
    if reason := obstacle(fit):
        return unchecked(NAME, reason), 0.0
    rows, weight, squares, steps, root_steps, rises, falls = unit_sums(fit, time, unit)
    same = f" of the same {unit}" if unit else ""
    if time and rises.sum() < rows.sum() - len(rows):
        reason = f"several rows{same} share a {time}, so they have no order"
        return unchecked(NAME, reason + ("" if unit else ": give unit")), 0.0
    fitted = int(unit is not None and fits_each_mean(fit, unit))
    pairs, variances = np.maximum(rows - 1 - fitted, 0), squares / np.maximum(rows - fitted, 1)
    variances /= fit.residual_variance
    if not (scale := float(pairs @ variances)) > 0:
        return unchecked(NAME, f"it takes {2 + fitted} rows{same}"), 0.0
    expected = (2 * (rows - 1) - fitted * root_steps / weight) @ variances
    correlation = float(expected - steps.sum() / fit.residual_variance) / (2 * scale)
    # The model's other parameters can move the correlation by about their share of the freedom.
    doubt = (fit.sums.rows - fitted * len(rows)) / fit.df_residual - 1
    z = max(abs(correlation) - doubt, 0.0) * scale / (sqrt(pairs @ variances**2) or inf)
    p_value = 2 * float(ndtr(-z))
    values = (f"panel {TEST}" if unit else TEST, float(steps.sum() / squares.sum()), p_value)
    if not time and (reason := sorted_by_response(fit, int(rises.sum()), int(falls.sum()))):
        return unchecked(NAME, reason, *values), 0.0
    result = verdict(p_value < ALPHA, abs(correlation) >= LARGE_CORRELATION)
    size = f"No clear pattern from one {'period' if time else 'row'} to the next{same}."
    if result != "ok":
        size = f"{alike(correlation, ('periods' if time else 'rows') + same)}."
    return Finding(NAME, result, size, *values), correlation


def alike(correlation: float, neighbours: str = "rows") -> str:
    kind = "similar" if correlation > 0 else "opposite"
    shown = max(-HIGHEST_CORRELATION, min(correlation, HIGHEST_CORRELATION))
    return f"Neighbouring {neighbours} have {kind} errors (correlation {shown:.2g})"


def sorted_by_response(fit: Fit, rises: int, falls: int) -> str | None:
    """The reason not to judge their order, if they are."""
    fewer, more = sorted([rises, falls])
    if more > 0 and fewer <= _OUT_OF_ORDER * more and fit.sums.rows >= _FEWEST_ROWS_SORTED:
        response = label(fit.design.plan.terms.response)
        return f"the rows are sorted by {response}, which by itself makes neighbours alike"
    return None
