"""Is the spread the same everywhere? Koenker's form of the Breusch-Pagan test.

It regresses the squared residuals on the model's columns and a constant. That cannot see a spread
which is wide at both ends of a predictor, so each predictor's square is tried as well.
"""

from dataclasses import dataclass
from math import isnan, sqrt

import numpy as np
from scipy.special import chdtrc

from plainfit.analysis.checks import remedies
from plainfit.analysis.checks.error_change import error_change
from plainfit.analysis.checks.extras import REPEATED, Extras
from plainfit.analysis.checks.finding import Advice, Finding, Verdict, obstacle, percent, unchecked
from plainfit.analysis.diagnostics import ALPHA, ONE, POWERS, SQUARED, Diagnostics
from plainfit.analysis.sandwich import robust_errors
from plainfit.analysis.study import Study
from plainfit.core import Floats
from plainfit.fitting.record import Fit

_NAME, _TEST = "constant_variance", "Breusch-Pagan"
# Either is large: the variance differs from row to row by this share of its mean, or robust
# errors differ from the classical ones by this factor.
_LARGE_SWING, _LARGE_CHANGE = 0.3, 1.25


@dataclass(frozen=True)
class _Test:
    statistic: float
    df: int
    swing: float
    """The standard deviation of the rows' variances over their mean, less what chance gives."""
    evident: bool
    at_both_ends: bool

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic))


def constant_variance(study: Study, sums: Diagnostics) -> Finding:
    reason = obstacle(study.fit)
    test = _koenker(study.fit, sums)
    if test is None:
        same = "the residuals all have one size" if study.fit.solution.rank > 1 else None
        return unchecked(_NAME, reason or same or "no predictor varies")
    values = (_TEST, test.statistic, test.p_value)
    if reason:
        return unchecked(_NAME, reason, *values)
    if not (test.evident or test.at_both_ends):
        return Finding(_NAME, "ok", "No clear sign that the spread varies.", *values)

    change = error_change(study, robust_errors(study, "HC3", None))
    moved = change is not None and change.factor >= _LARGE_CHANGE
    if not (test.evident or moved):
        return Finding(_NAME, "ok", "No clear sign that the spread varies.", *values)
    large = moved or test.swing >= _LARGE_SWING
    size = "The spread differs between the middle and the ends of a predictor"
    if test.evident:
        size = f"The spread varies with the predictors, by about {percent(test.swing / 2)}"
    size += f": {change.phrase('robust')}." if change else "."
    result: Verdict = "problem" if test.evident and large else "note"
    advice: tuple[Advice, ...] = ()
    if study.errors is not None:
        result, size = "note", f"{size} This model's standard errors already allow for it."
    elif large:
        advice = (Advice("Use robust standard errors", "std_errors", "HC3"),)
    else:
        size += " That is little."
    if test.evident and large and _grows_with_fit(study.fit, sums):
        advice += remedies.log_response(study, sums, "Logs often even out a spread that grows")
    return Finding(_NAME, result, size, *values, advice, (change.term,) if change else ())


def _koenker(fit: Fit, sums: Diagnostics) -> _Test | None:
    n, extras = fit.sums.rows, Extras.of(fit, sums)
    mean = sums.with_first[SQUARED, ONE] / n
    total = sums.squares[SQUARED] - n * mean**2
    along = _along(extras, mean)
    explained, df = along @ along, fit.solution.rank - 1
    if not isnan(extras.left[ONE]):
        explained, df = explained + (along @ extras.along[ONE]) ** 2 / extras.left[ONE], df + 1
    if df < 1 or not total > REPEATED * sums.squares[SQUARED]:
        return None
    statistic = float(n * explained / total)
    # Residuals that share coefficients are alike in size, as the two of a two-row level are equal.
    # So with many levels the statistic runs high by about this factor.
    by_chance = n / fit.df_residual
    swing = sqrt(max(statistic - df * by_chance, 0.0) * total) / (n * mean)
    evident = chdtrc(df, statistic / by_chance) < ALPHA

    leaning = sums.with_first[POWERS:] @ [-mean, 0.0, 1.0] - extras.along[POWERS:] @ along
    squares = n * leaning**2 / extras.left[POWERS:] / total
    at_both_ends = bool(np.any(chdtrc(1, squares) * len(squares) < ALPHA / 5))
    return _Test(statistic, df, float(swing), bool(evident), at_both_ends)


def _along(extras: Extras, mean: float) -> Floats:
    """The centred squared residuals along the model's orthonormal columns."""
    along: Floats = extras.along[SQUARED] - mean * extras.along[ONE]
    return along


def _grows_with_fit(fit: Fit, sums: Diagnostics) -> bool:
    mean = sums.with_first[SQUARED, ONE] / fit.sums.rows
    return bool((sums.with_model[SQUARED] - mean * sums.with_model[ONE]) @ fit.solution.shifted > 0)
