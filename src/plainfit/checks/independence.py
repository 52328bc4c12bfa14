"""Are the errors of different rows alike? Durbin-Watson sees row order, and nothing else.

Groups are checked only when a column names them.
"""

from dataclasses import replace
from math import isnan, sqrt

from scipy.special import ndtr

from plainfit.checks import remedies
from plainfit.checks.finding import (
    Adjusted,
    Advice,
    Finding,
    multiple,
    obstacle,
    percent,
    unchecked,
    verdict,
)
from plainfit.checks.likeness import Likeness, as_clusters, columns_in_runs, likeness
from plainfit.checks.remedies import error_change
from plainfit.checks.sums.diagnostics import ALPHA, REPEATED, RESIDUAL, Diagnostics
from plainfit.checks.sums.row_order import RowOrder, needs_lags
from plainfit.covariance import with_covariance
from plainfit.covariance.cluster import ENOUGH_CLUSTERS, Clustered
from plainfit.fitting.fit import Fit
from plainfit.formula import label

_NAME, _TEST = "independence", "Durbin-Watson"
# A correlation of 0.2 from row to row changes standard errors by about as much.
_LARGE_CORRELATION, _LARGE_CHANGE = 0.2, 1.2
# Rows count as sorted if at most this share of the response's steps go the other way.
_OUT_OF_ORDER = 0.02
_FEWEST_ROWS_SORTED = 10
_HIGHEST_CORRELATION = 0.99
_SEVERITY = ("ok", "note", "problem")


def independence(fit: Fit, sums: Diagnostics, cluster: str | None) -> Finding:
    order = by_order(fit, sums)
    clustered = fit.errors.cluster
    cluster = clustered if cluster is None else cluster
    if cluster is None:
        if order.verdict == "problem":
            return _advised(fit, order, _correlation(fit, sums))
        if not order.made:
            return order
        return replace(order, size=f"{order.size} Groups were not checked: name a cluster.")
    groups = _by_group(fit, cluster, allowed_for=cluster == clustered)
    if order.made and order.verdict != "ok":
        order = _beside_groups(fit, sums, order, cluster, groups)
    if not groups.made and not order.made:
        return groups
    # The table has room for one test: Durbin-Watson's, unless the verdict is the groups'.
    chief = max(order, groups, key=lambda f: (_SEVERITY.index(f.verdict), f.made))
    if not chief.made:
        chief = replace(groups if chief is order else order, verdict="note")
    said = groups.size if groups.made else f"No two rows share a value of {cluster}."
    sign = "" if groups.advice else chief.looks_like
    advice = groups.advice + order.advice
    return replace(chief, size=f"{said} {order.size}", advice=advice, looks_like=sign)


def _beside_groups(
    fit: Fit, sums: Diagnostics, order: Finding, cluster: str, groups: Finding
) -> Finding:
    """Clusters allow for alike neighbours within a cluster, so judge those across clusters."""
    own = fit.errors.cluster
    correlation, size = _correlation(fit, sums), order.size
    for name in filter(None, dict.fromkeys((own, cluster))):
        found = likeness(fit, name)
        assert found is not None
        size = f"{_alike(correlation)}, but not clearly where they differ in {name}, so errors "
        size += f"clustered by it {'allow' if name == own else 'would allow'} for that."
        if found.across_p_value < ALPHA and found.across * correlation > 0:
            factor = multiple(_shortfall(found.across, found.run))
            size = (
                f"{_alike(found.across)} even where they differ in {name}, so errors clustered by "
                f"it could be about {factor} times too small."
            )
        if _escapes(found, correlation):
            continue
        if name != own and order.verdict == "problem" and groups.verdict != "problem":
            advice = remedies.clustering(fit, name, "Cluster the standard errors")
            return replace(order, size=size, advice=advice)
        return replace(order, verdict="note", size=size)
    order = replace(order, size=size)
    return _advised(fit, order, correlation) if order.verdict == "problem" else order


def _shortfall(correlation: float, run: float) -> float:
    """A mean's true standard error over the one that allows only for runs of this many rows.

    The errors are taken to be AR(1), for which the variance of a long mean is (1 + r) / (1 - r).
    """
    r = min(abs(correlation), _HIGHEST_CORRELATION)
    whole = (1 + r) / (1 - r)
    return sqrt(whole / (whole - 2 * r * (1 - r**run) / (run * (1 - r) ** 2)))


def _escapes(found: Likeness, correlation: float) -> bool:
    """Whether clusters leave much of the neighbours' likeness: more than they allow for."""
    if found.across_p_value >= ALPHA or found.across * correlation <= 0:
        return False
    left, whole = _shortfall(found.across, found.run), _shortfall(found.across, 1)
    return left >= max(_LARGE_CHANGE, sqrt(whole))


def _advised(fit: Fit, order: Finding, correlation: float) -> Finding:
    for name in columns_in_runs(fit):
        if (found := as_clusters(fit, name)) and not _escapes(found, correlation):
            words = f"Neighbouring rows often share {name}, so cluster by it"
            return replace(order, advice=remedies.clustering(fit, name, words))
    words = (
        "If the rows come in groups, cluster by the column that names them. If they are in time "
        "order, cluster by a long period such as the year, or model the changes. If they are "
        "sorted by a predictor, look for a curve in it."
    )
    return replace(order, advice=(Advice(words),))


def by_order(fit: Fit, sums: Diagnostics) -> Finding:
    reason = obstacle(fit)
    if not fit.solution.sse:
        return unchecked(_NAME, reason or "there are no residuals")
    statistic = float(sums.order.steps / sums.squares[RESIDUAL])
    if reason:
        return unchecked(_NAME, reason, _TEST, statistic)
    n, correlation = fit.sums.rows, _correlation(fit, sums)
    error = sqrt((n - 2) / (n * n - 1))
    own = p_value = 2 * float(ndtr(-abs(correlation) / error))
    adjusted = None
    if not fit.design.plan.spans_constant:
        own = 2 * float(ndtr(-abs(_expected(fit, sums.order) - statistic) / (2 * error)))
        adjusted = Adjusted(p_value, "the residuals' mean")
    values = (_TEST, statistic, own)
    if _is_sorted(fit, sums.order):
        response = label(fit.design.plan.terms.response)
        reason = f"the rows are sorted by {response}, which by itself makes neighbours alike"
        return unchecked(_NAME, reason, *values)
    result = verdict(p_value < ALPHA, abs(correlation) >= _LARGE_CORRELATION)
    size, sign = "No clear pattern from one row to the next.", ""
    if result != "ok":
        factor, sign = multiple(_shortfall(correlation, 1)), "a pattern from row to row"
        size = f"{_alike(correlation)}, so standard errors could be about {factor} times too small."
    return Finding(_NAME, result, size, *values, adjusted=adjusted, looks_like=sign)


def _correlation(fit: Fit, sums: Diagnostics) -> float:
    # With no intercept the residuals may share a mean, which says nothing of their order.
    rows, total, squares, *_ = sums.moments
    centred = max(squares - total**2 / rows, REPEATED * squares)
    return (_expected(fit, sums.order) - float(sums.order.steps / centred)) / 2


def _alike(correlation: float) -> str:
    kind = "similar" if correlation > 0 else "opposite"
    shown = max(-_HIGHEST_CORRELATION, min(correlation, _HIGHEST_CORRELATION))
    return f"Neighbouring rows have {kind} errors (correlation {shown:.2g})"


def _expected(fit: Fit, order: RowOrder) -> float:
    """The statistic's mean for independent errors. Sorted predictors raise it above 2."""
    model_steps = order.model_steps if needs_lags(fit) else 2 * fit.solution.rank
    return (2 * (fit.sums.rows - 1) - model_steps) / fit.df_residual


def _is_sorted(fit: Fit, order: RowOrder) -> bool:
    fewer, more = sorted([order.rises, order.falls])
    return more > 0 and fewer <= _OUT_OF_ORDER * more and fit.sums.rows >= _FEWEST_ROWS_SORTED


def _by_group(fit: Fit, cluster: str, allowed_for: bool) -> Finding:
    errors = fit.errors if allowed_for else with_covariance(fit, Clustered(cluster)).errors
    if reason := obstacle(fit):
        return unchecked(_NAME, reason)
    test = likeness(fit, cluster)
    if test is None or isnan(test.f):
        return unchecked(_NAME, f"no two rows share a value of {cluster}")
    change = error_change(fit, errors)
    large = change is not None and change.ratio >= _LARGE_CHANGE
    result = verdict(test.p_value < ALPHA, large)
    size = f"Rows with the same {cluster} are not clearly alike"
    if not test.f:
        size = f"The model already fits the mean of each {cluster}"
    if result != "ok":
        size = f"Rows with the same {cluster} share {percent(test.shared)} of their error"
    elif large:
        result = "note"
    size += f"; {change.phrase('clustered')}." if change else "."
    values = ("groups' F", test.f, test.p_value)
    if change is None:
        return Finding(_NAME, "note", f"{size} No term has an error clustered by it.", *values)
    advice: tuple[Advice, ...] = ()
    if allowed_for:
        result = "ok"
        size += " This model's standard errors already allow for it."
    elif result == "problem":
        advice = remedies.clustering(fit, cluster, "Cluster the standard errors")
    if errors.clusters < ENOUGH_CLUSTERS and (allowed_for or result != "ok"):
        result = "note" if allowed_for else result
        price = "make for wide intervals" if errors.corrected else "tend to be too small"
        size += f" With only {errors.clusters} groups, clustered errors {price}."
    return Finding(_NAME, result, size, *values, advice)
