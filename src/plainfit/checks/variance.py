"""Is the spread the same everywhere? Koenker's form of the Breusch-Pagan test.

It regresses the squared residuals on the model's columns and a constant. Among many columns that
can miss a trend in one, and it cannot see a spread that is wide at both ends of a predictor. So
each numeric column is also tried alone, and so is its square.
"""

from dataclasses import dataclass, replace
from math import isnan, sqrt

import numpy as np
from scipy.special import chdtrc

from plainfit.checks.error_advice import clustering
from plainfit.checks.finding import Advice, Finding, Verdict, obstacle, percent, unchecked
from plainfit.checks.logs import log_response
from plainfit.checks.panel import absorbed_columns, unit_of
from plainfit.checks.remedies import ErrorChange, error_change
from plainfit.checks.sums.diagnostics import ALPHA, ONE, POWERS, REPEATED, SQUARED, Diagnostics
from plainfit.checks.sums.influence import numeric_columns
from plainfit.checks.sums.spread import exogenous_view, spread_sums
from plainfit.covariance import with_covariance
from plainfit.covariance.cluster import ENOUGH_CLUSTERS
from plainfit.covariance.robust import Robust
from plainfit.covariance.sandwich import without_noise
from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.linalg import Floats, Indices

_NAME, _TEST = "constant_variance", "Breusch-Pagan"
# Either is large: the variance differs from row to row by this share of its mean, or robust
# errors differ from the classical ones by this factor.
_LARGE_VARIATION, _LARGE_CHANGE = 0.3, 1.25
# Stricter than ALPHA, since these are second chances to alarm.
_SECOND_ALPHA = ALPHA / 2


@dataclass(frozen=True)
class _Spread:
    statistic: float
    p_value: float
    evident: bool
    variation: float
    """The standard deviation of the rows' variances over their mean, less what chance gives."""
    trend: str | None
    """'grows with area', if one column shows it alone."""
    grows_with_fit: bool
    at_both_ends: bool


def constant_variance(fit: Fit, sums: Diagnostics | None) -> Finding:
    """A fit with instruments has no `sums`."""
    reason, plain = obstacle(fit), None if fit.design.plan.has_bars else sums
    spread = _spread(fit, plain) if plain else None if reason else _spread_with_bars(fit)
    if spread is None:
        same = "the residuals all have one size" if fit.solution.rank > 1 else None
        return unchecked(_NAME, reason or same or "no predictor varies")
    values = (_TEST, spread.statistic, spread.p_value)
    if reason:
        return unchecked(_NAME, reason, *values)
    change = None
    if spread.evident or spread.at_both_ends:
        change = error_change(
            fit, _hc3(fit, plain) if plain else with_covariance(fit, Robust("HC1")).errors
        )
    moved = change is not None and change.factor >= _LARGE_CHANGE
    if not (spread.evident or moved):
        size = "No clear sign that the spread varies"
        if spread.p_value < ALPHA:
            size += f": with {counted(fit.solution.rank, 'coefficient')}, this test runs high"
        return Finding(_NAME, "ok", f"{size}.", *values)

    large, size = moved or spread.variation >= _LARGE_VARIATION, _size(spread, change, moved)
    result: Verdict = "problem" if spread.evident and large else "note"
    advice: tuple[Advice, ...] = ()
    if not fit.errors.is_classical:
        result, size = "note", f"{size} This model's standard errors already allow for it."
    elif large:
        advice = _robust(fit)
    else:
        size += " That is little."
    if sums and spread.evident and large and spread.grows_with_fit:
        advice += log_response(fit, sums, "Take logs, to even out the spread", constant_variance)
    found = Finding(_NAME, result, size, *values, advice, (change.term,) if change else ())
    return replace(found, looks_like="an uneven spread")


def _robust(fit: Fit) -> tuple[Advice, ...]:
    """With effects, HC3 runs high, and short units bias HC1 too (Stock and Watson, 2008)."""
    unit = unit_of(fit)
    if unit and len(dict(absorbed_columns(fit)).get(unit, ())) >= ENOUGH_CLUSTERS:
        return clustering(fit, unit, "Cluster the standard errors, which allows for that too")
    kind = "HC1" if fit.design.plan.has_bars else "HC3"
    return (Advice("Use robust standard errors", "std_errors", kind),)


def _hc3(fit: Fit, sums: Diagnostics) -> StandardErrors:
    """Rows with leverage 1, and many levels, take a pass of their own."""
    if sums.hc3 is None or sums.extremes.pinned:
        return with_covariance(fit, Robust("HC3")).errors
    return without_noise(fit, StandardErrors(Robust("HC3"), "HC3", sums.hc3, fit.df_residual))


def _size(spread: _Spread, change: ErrorChange | None, moved: bool) -> str:
    words = "The spread differs between the middle and the ends of a predictor"
    if spread.evident:
        words = f"The spread {spread.trend or 'varies with the predictors'}"
        if spread.p_value >= ALPHA:
            words += ", tested alone"
        if not moved:
            words += (
                f", and a row's is typically {percent(min(spread.variation / 2, 1.0))} off average"
            )
    return f"{words}: {change.phrase('robust')}." if change else f"{words}."


def _spread(fit: Fit, sums: Diagnostics) -> _Spread | None:
    n, (extras, left) = fit.sums.rows, sums.beside_model(fit)
    mean = sums.with_first[SQUARED, ONE] / n
    variance = sums.squares[SQUARED] / n - mean**2
    # The centred squared residuals, times the model's columns and times its orthonormal ones.
    with_model = sums.with_model[SQUARED] - mean * sums.with_model[ONE]
    along = with_model @ fit.solution.whitener
    explained, df = along @ along, fit.solution.rank - 1
    if not isnan(left[ONE]):
        explained, df = explained + (along @ extras[ONE]) ** 2 / left[ONE], df + 1
    if df < 1 or not variance > REPEATED * mean**2:
        return None
    statistic = float(explained / variance)
    # Residuals that share coefficients are alike in size, as the two of a two-row level are equal.
    # So with many levels the statistic runs high by about this factor.
    by_chance = n / fit.df_residual
    trend = _trend(fit, sums, with_model / sqrt(variance * by_chance))
    with_squares = sums.with_first[POWERS:] @ [-mean, 0.0, 1.0] - extras[POWERS:] @ along
    p_value, scaled = chdtrc(df, [statistic, statistic / by_chance]).tolist()
    return _Spread(
        statistic=statistic,
        p_value=p_value,
        evident=scaled < ALPHA or trend is not None,
        variation=sqrt(max(statistic - df * by_chance, 0.0) * variance / n) / float(mean),
        trend=trend,
        grows_with_fit=bool(with_model @ fit.solution.shifted > 0),
        at_both_ends=_any_evident(with_squares / np.sqrt(left[POWERS:] * variance)),
    )


def _spread_with_bars(fit: Fit) -> _Spread | None:
    seen, columns = exogenous_view(fit)
    sums, names = spread_sums(seen, columns), [seen.design.layout.names[at] for at in columns]
    n, means = sums.products[0, 0], sums.products[0, 1:] / sums.products[0, 0]
    centred = sums.products[1:, 1:] - n * np.outer(means, means)
    varies = centred.diagonal() > REPEATED * sums.products.diagonal()[1:]
    if not (varies[0] and varies[1:].any()):
        return None
    lengths = np.sqrt(np.where(varies, centred.diagonal(), np.inf))
    correlations = centred / np.outer(lengths, lengths)
    slopes, _, df, _ = np.linalg.lstsq(correlations[1:, 1:], correlations[0, 1:], rcond=REPEATED)
    # A level's residuals are alike in size, so they tell only as much as the rows that are free.
    free = n * (1 - fit.design.absorbed_rank / fit.sums.rows)
    statistic = float(free * correlations[0, 1:] @ slopes)
    trend = _steepest(correlations[0, 1:] * sqrt(free), [*names, "the weights"])
    totals, with_residuals, squares = sums.ends
    left = squares - totals**2 / n
    at_ends = (with_residuals - means[0] * totals) / lengths[0]
    at_ends /= np.sqrt(np.where(left > REPEATED * squares, left, np.inf))
    p_value = float(chdtrc(df, statistic))
    return _Spread(
        statistic=statistic,
        p_value=p_value,
        evident=p_value < ALPHA or trend is not None,
        variation=sqrt(max(statistic - df, 0.0) / free * centred[0, 0] / n) / float(means[0]),
        trend=trend,
        grows_with_fit=bool(_with_fit(seen, columns, centred[0, 1:]) > 0),
        at_both_ends=_any_evident(at_ends * sqrt(free)),
    )


def _with_fit(fit: Fit, columns: Indices, products: Floats) -> float:
    """From the products of columns that were scaled to a size of 1."""
    sizes = np.sqrt(fit.sums.squares[columns])
    return float(products[: len(columns)] @ (fit.solution.shifted[columns] * sizes))


def _trend(fit: Fit, sums: Diagnostics, with_model: Floats) -> str | None:
    columns = numeric_columns(fit)
    squares = fit.sums.squares[columns]
    centred = squares - sums.with_model[ONE, columns] ** 2 / fit.sums.rows
    scores = with_model[columns] / np.sqrt(np.where(centred > REPEATED * squares, centred, np.inf))
    return _steepest(scores, [fit.design.layout.names[at] for at in columns])


def _steepest(scores: Floats, names: list[str]) -> str | None:
    if not _any_evident(scores):
        return None
    at = np.abs(scores).argmax()
    return f"{'grows' if scores[at] > 0 else 'shrinks'} with {names[at]}"


def _any_evident(z_scores: Floats) -> bool:
    return bool(np.any(chdtrc(1, z_scores**2) * len(z_scores) < _SECOND_ALPHA))
