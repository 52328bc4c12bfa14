"""Are the errors of different rows alike? Durbin-Watson sees row order, and nothing else.

Groups are checked only when a column names them.
"""

from dataclasses import replace
from math import sqrt

from scipy.special import ndtr

from plainfit.analysis.checks import remedies
from plainfit.analysis.checks.error_change import error_change
from plainfit.analysis.checks.extras import REPEATED
from plainfit.analysis.checks.finding import (
    Advice,
    Finding,
    multiple,
    obstacle,
    percent,
    unchecked,
    verdict,
)
from plainfit.analysis.checks.likeness import likeness
from plainfit.analysis.checks.runs import column_in_runs, lies_in_runs
from plainfit.analysis.diagnosis.diagnostics import ALPHA, RESIDUAL, Diagnostics
from plainfit.analysis.diagnosis.row_order import RowOrder, needs_lags
from plainfit.analysis.inference.sandwich import robust_errors
from plainfit.analysis.study import Study
from plainfit.fitting.record import Fit
from plainfit.formula import label

_NAME, _TEST = "independence", "Durbin-Watson"
# A correlation of 0.2 from row to row changes standard errors by about as much.
_LARGE_CORRELATION, _LARGE_CHANGE = 0.2, 1.2
# Rows count as sorted if at most this share of the response's steps go the other way.
_OUT_OF_ORDER = 0.02
_FEWEST_ROWS_SORTED = 10
_FEW_CLUSTERS = 20
_SEVERITY = ("ok", "note", "problem")


def independence(study: Study, sums: Diagnostics, cluster: str | None) -> Finding:
    by_order = _by_order(study, sums)
    clustered = None if study.errors is None else study.errors.cluster
    cluster = clustered if cluster is None else cluster
    if cluster is None:
        if by_order.verdict == "problem":
            return _advised(study, by_order, column_in_runs(study))
        if not by_order.made:
            return by_order
        return replace(by_order, size=f"{by_order.size} Groups were not checked: name a cluster.")
    by_group = _by_group(study, cluster, allowed_for=cluster == clustered)
    if by_order.verdict == "problem":
        by_order = _beside_groups(study, by_order, cluster, by_group)
    if not by_group.made and not by_order.made:
        return by_group
    # The table has room for one test: Durbin-Watson's, unless the verdict is the groups'.
    chief = max(by_order, by_group, key=lambda f: (_SEVERITY.index(f.verdict), f.made))
    if not chief.made:
        chief = replace(by_group if chief is by_order else by_order, verdict="note")
    size = f"{by_group.size} {by_order.size}"
    return replace(chief, size=size, advice=by_group.advice + by_order.advice)


def _beside_groups(study: Study, by_order: Finding, cluster: str, by_group: Finding) -> Finding:
    """Clusters allow for neighbours being alike only if neighbours are in the same cluster."""
    own = None if study.errors is None else study.errors.cluster
    for name in filter(None, dict.fromkeys((own, cluster))):
        if not lies_in_runs(study, name):
            continue
        if name != own and by_group.verdict != "problem":
            return _advised(study, by_order, name)
        size = f"{by_order.size} Errors clustered by {name} allow for that within a group."
        return replace(by_order, verdict="note", size=size)
    size = f"{by_order.size} They seldom share {cluster}, so clustering by it does not help here."
    return _advised(study, replace(by_order, size=size), column_in_runs(study))


def _advised(study: Study, by_order: Finding, column: str | None) -> Finding:
    if column is not None:
        words = f"Neighbouring rows often share {column}, so cluster by it"
        return replace(by_order, advice=remedies.clustering(study, column, words))
    words = (
        "If the rows come in groups, cluster by the column that names them. If they are in time "
        "order, cluster by a long period such as the year, or model the changes."
    )
    return replace(by_order, advice=(Advice(words),))


def _by_order(study: Study, sums: Diagnostics) -> Finding:
    fit, reason = study.fit, obstacle(study.fit)
    if not fit.solution.sse:
        return unchecked(_NAME, reason or "there are no residuals")
    statistic = float(sums.order.steps / sums.squares[RESIDUAL])
    if reason:
        return unchecked(_NAME, reason, _TEST, statistic)
    n = fit.sums.rows
    # With no intercept the residuals may share a mean, which says nothing of their order.
    _, total, squares, *_ = sums.moments
    centred = max(squares - total**2 / n, REPEATED * squares)
    gap = _expected(fit, sums.order) - float(sums.order.steps / centred)
    values = (_TEST, statistic, 2 * float(ndtr(-abs(gap) / sqrt(4 * (n - 2) / (n * n - 1)))))
    if _is_sorted(fit, sums.order):
        response = label(fit.design.plan.terms.response)
        reason = f"the rows are sorted by {response}, which by itself makes neighbours alike"
        return unchecked(_NAME, reason, *values)
    correlation = max(-0.99, min(gap / 2, 0.99))
    result = verdict(values[2] < ALPHA, abs(correlation) >= _LARGE_CORRELATION)
    if result == "ok":
        return Finding(_NAME, result, "No clear pattern from one row to the next.", *values)
    factor = multiple(sqrt((1 + abs(correlation)) / (1 - abs(correlation))))
    size = (
        f"Neighbouring rows have {'similar' if gap > 0 else 'opposite'} errors (correlation "
        f"{correlation:.2g}), so standard errors could be about {factor} times too small."
    )
    return Finding(_NAME, result, size, *values)


def _expected(fit: Fit, order: RowOrder) -> float:
    """The statistic's mean for independent errors. Sorted predictors raise it above 2."""
    model_steps = order.model_steps if needs_lags(fit) else 2 * fit.solution.rank
    return (2 * (fit.sums.rows - 1) - model_steps) / fit.df_residual


def _is_sorted(fit: Fit, order: RowOrder) -> bool:
    fewer, more = sorted([order.rises, order.falls])
    return more > 0 and fewer <= _OUT_OF_ORDER * more and fit.sums.rows >= _FEWEST_ROWS_SORTED


def _by_group(study: Study, cluster: str, allowed_for: bool) -> Finding:
    errors = study.errors if allowed_for else None
    errors = errors or robust_errors(study, "classical", cluster)
    if reason := obstacle(study.fit):
        return unchecked(_NAME, reason)
    test = study.cache.get(("likeness", cluster), lambda: likeness(study, cluster))
    if test is None:
        return unchecked(_NAME, f"no two rows share a value of {cluster}")
    change = error_change(study, errors)
    large = change is not None and change.ratio >= _LARGE_CHANGE
    result = verdict(test.p_value < ALPHA, large)
    size = f"Rows with the same {cluster} are not clearly alike"
    if result != "ok":
        size = f"Rows with the same {cluster} share {percent(test.shared)} of their error"
    elif large:
        result = "note"
    size += f"; {change.phrase('clustered')}." if change else "."
    advice: tuple[Advice, ...] = ()
    if allowed_for:
        result = "ok"
        size += " This model's standard errors already allow for it."
    elif result == "problem":
        advice = remedies.clustering(study, cluster, "Cluster the standard errors")
    if errors.clusters < _FEW_CLUSTERS and (allowed_for or result != "ok"):
        result = "note" if allowed_for else result
        size += f" With only {errors.clusters} groups, clustered errors are rough."
    return Finding(_NAME, result, size, "groups' F", test.f, test.p_value, advice)
