"""Are the errors of different rows alike: those of neighbours, and those of a group?

Neighbours are those in the table, unless the model has a time or units. Groups are checked only
when a column names them: the clusters, or a panel's units.
"""

from dataclasses import replace
from math import isnan, sqrt

from scipy.special import ndtr

from plainfit.checks import error_advice, panel, serial
from plainfit.checks.finding import (
    Adjusted,
    Advice,
    Finding,
    bonferroni,
    multiple,
    obstacle,
    percent,
    unchecked,
    verdict,
)
from plainfit.checks.likeness import Likeness, as_clusters, columns_in_runs, likeness
from plainfit.checks.remedies import ErrorChange, error_change
from plainfit.checks.serial import HIGHEST_CORRELATION, LARGE_CORRELATION, NAME, TEST, alike
from plainfit.checks.sums.diagnostics import ALPHA, REPEATED, RESIDUAL, Diagnostics
from plainfit.checks.sums.row_order import RowOrder, order_matters
from plainfit.checks.sums.spread import exogenous_view
from plainfit.checks.sums.unit_scores import variance_ratio
from plainfit.covariance import with_covariance
from plainfit.covariance.bartlett import Bartlett
from plainfit.covariance.cluster import ENOUGH_CLUSTERS, Clustered
from plainfit.errors import counted, listed
from plainfit.fitting.fit import Fit
from plainfit.formatting import capitalized
from plainfit.formula import columns_of
from plainfit.formula.lags import sources_of

_LARGE_CHANGE = 1.2
# With this many units, clustered errors are steady enough to show that a change is slight.
_MANY_UNITS, _SLIGHT_CHANGE = 200, 1.1
# Lags fall short if errors still correlate by this much just past the last.
_BEYOND_LAGS = 0.3
# With T periods, unit effects bias a lag of the response by about (1 + its slope) / T (Nickell).
_LONG_PANEL = 30
_SEVERITY = ("ok", "note", "problem")
_OWN = "This model's standard errors"
_ALLOWED = f"{_OWN} already allow for it."
_CLUSTER = "Cluster the standard errors"


def independence(fit: Fit, sums: Diagnostics | None, cluster: str | None) -> Finding:
    """A fit with instruments has no `sums`."""
    time, unit = panel.time_of(fit), panel.unit_of(fit)
    is_series = bool(time) or panel.allows_for(fit, None)
    if sums is None or is_series or unit or fit.design.absorption:
        order, correlation = serial.by_neighbours(fit, time, unit)
    else:
        order = by_order(fit, sums)
        correlation = _correlation(fit, sums) if order.made else 0.0
    is_found = order.made and order.verdict != "ok"
    if cluster is None:
        # Rows that share a time, and have no unit, are that period's group.
        cluster = _default_groups(fit, unit) or (None if order.made else time)
    groups = None if cluster is None else _by_group(fit, cluster, is_found)
    if is_found and panel.allows_for(fit, unit):
        order = _allowed(fit, order, correlation)
    elif is_found and cluster and groups and not (unit or time):
        order = _beside_groups(fit, order, correlation, cluster, groups)
    elif order.verdict == "problem" and unit:
        order = _in_units(fit, order, unit)
    elif order.verdict == "problem":
        order = _advised(fit, order, correlation)
    if groups is not None:
        order = _both(fit, order, groups)
    elif order.made and order.verdict != "problem" and not is_series:
        order = replace(order, size=f"{order.size} Groups were not checked: name a cluster.")
    return _with_own_lags(fit, order, unit, is_found)


def _default_groups(fit: Fit, unit: str | None) -> str | None:
    if unit and not panel.allows_for(fit, unit):
        return unit
    return next(iter(panel.clusters_of(fit)), unit)


def _both(fit: Fit, order: Finding, groups: Finding) -> Finding:
    if not groups.made and not order.made:
        return groups
    # The table has room for one test: Durbin-Watson's, unless the verdict is the groups'.
    chief = max(order, groups, key=lambda f: (_SEVERITY.index(f.verdict), f.made))
    if not chief.made:
        chief = groups if chief is order else order
        # With absorbed effects the two tests look for the same thing, so either will do.
        chief = chief if fit.design.absorption else replace(chief, verdict="note")
    said = groups.size if groups.made else capitalized(groups.size.removeprefix("Not checked: "))
    if _OWN in order.size:
        said = said.replace(f" {_ALLOWED}", "")
    size = f"{said} {order.size.replace('Not checked', 'Neighbours were not checked')}"
    sign = "" if groups.advice else chief.looks_like
    advice = tuple(dict.fromkeys(groups.advice + order.advice))
    return replace(chief, size=size, advice=advice, looks_like=sign)


def _in_units(fit: Fit, order: Finding, unit: str) -> Finding:
    """Alike neighbours matter only to predictors that are alike in them too."""
    if len(panel.numbered(fit, unit)) >= _MANY_UNITS:
        change = error_change(fit, with_covariance(fit, Clustered(unit)).errors)
        if change is not None and change.factor < _SLIGHT_CHANGE:
            return replace(order, verdict="note", size=f"{order.size} That changes little here.")
    return replace(order, advice=error_advice.for_panel(fit, unit, _CLUSTER))


def _allowed(fit: Fit, order: Finding, correlation: float) -> Finding:
    own = fit.errors.covariance
    if isinstance(own, Bartlett) and abs(correlation) ** ((own.lags or 0) + 1) > _BEYOND_LAGS:
        size = f"{_OWN} allow for {counted(own.lags or 0, 'lag')} of it, "
        return replace(order, verdict="note", size=f"{order.size} {size}and it may last longer.")
    return replace(order, verdict="note", size=f"{order.size} {_ALLOWED}")


def _with_own_lags(fit: Fit, finding: Finding, unit: str | None, is_serial: bool) -> Finding:
    """A lag of the response goes with any part of the error that lasts."""
    terms = fit.design.plan.terms
    lagged = sources_of(*(node for term in terms.terms[: terms.exogenous] for node in term))
    if not set(lagged) & {*columns_of(terms.response), *sources_of(terms.response)}:
        return finding
    units = len(dict(panel.absorbed_columns(fit)).get(unit or "", ()))
    if fit.sums.rows < _LONG_PANEL * units:
        cause = f"With about {fit.sums.rows / units:.0f} rows for each {unit}, its effects bias"
    elif is_serial:
        cause = "Alike neighbours bias"
    else:
        return finding
    size = f"{finding.size} {cause} the lag of the response, whatever the standard errors."
    return replace(finding, verdict=max(finding.verdict, "note", key=_SEVERITY.index), size=size)


def _beside_groups(
    fit: Fit, order: Finding, correlation: float, cluster: str, groups: Finding
) -> Finding:
    """Clusters allow for alike neighbours within a cluster, so judge those across clusters."""
    own, size = panel.clusters_of(fit), order.size
    for name in dict.fromkeys((*own, cluster)):
        found = likeness(fit, name)
        assert found is not None
        size = f"{alike(correlation)}, but not clearly where they differ in {name}, so errors "
        size += f"clustered by it {'allow' if name in own else 'would allow'} for that."
        if found.across_p_value < ALPHA and found.across * correlation > 0:
            factor = multiple(_shortfall(found.across, found.run))
            size = (
                f"{alike(found.across)} even where they differ in {name}, so errors clustered by "
                f"it could be about {factor} times too small."
            )
        if _escapes(found, correlation):
            continue
        if name not in own and order.verdict == "problem" and groups.verdict != "problem":
            advice = error_advice.clustering(fit, name, _CLUSTER)
            return replace(order, size=size, advice=advice)
        return replace(order, verdict="note", size=size)
    order = replace(order, size=size)
    return _advised(fit, order, correlation) if order.verdict == "problem" else order


def _shortfall(correlation: float, run: float) -> float:
    """A mean's true standard error over the one that allows only for runs of this many rows.

    The errors are taken to be AR(1), for which the variance of a long mean is (1 + r) / (1 - r).
    """
    r = min(abs(correlation), HIGHEST_CORRELATION)
    whole = (1 + r) / (1 - r)
    return sqrt(whole / (whole - 2 * r * (1 - r**run) / (run * (1 - r) ** 2)))


def _escapes(found: Likeness, correlation: float) -> bool:
    """Whether clusters leave much of the neighbours' likeness: more than they allow for."""
    if found.across_p_value >= ALPHA or found.across * correlation <= 0:
        return False
    left, whole = _shortfall(found.across, found.run), _shortfall(found.across, 1)
    return left >= max(_LARGE_CHANGE, sqrt(whole))


def _advised(fit: Fit, order: Finding, correlation: float) -> Finding:
    if advice := error_advice.for_series(fit):
        return replace(order, advice=advice)
    for name in columns_in_runs(fit):
        if (found := as_clusters(fit, name)) and not _escapes(found, correlation):
            words = f"Neighbouring rows often share {name}, so cluster by it"
            return replace(order, advice=error_advice.for_panel(fit, name, words))
    words = (
        "If the rows come in groups, cluster by the column that names them. If they are "
        "sorted by a predictor, look for a curve in it."
    )
    advice = error_advice.for_periods(fit) or (error_advice.in_row_order(fit),)
    return replace(order, advice=(*advice, Advice(words)))


def by_order(fit: Fit, sums: Diagnostics) -> Finding:
    reason = obstacle(fit)
    if not fit.solution.sse:
        return unchecked(NAME, reason or "there are no residuals")
    statistic = float(sums.order.steps / sums.squares[RESIDUAL])
    if reason:
        return unchecked(NAME, reason, TEST, statistic)
    n, correlation = fit.sums.rows, _correlation(fit, sums)
    error = sqrt((n - 2) / (n * n - 1))
    own = p_value = 2 * float(ndtr(-abs(correlation) / error))
    adjusted = None
    if not fit.design.plan.spans_constant:
        own = 2 * float(ndtr(-abs(_expected(fit, sums.order) - statistic) / (2 * error)))
        adjusted = Adjusted(p_value, "the residuals' mean")
    values = (TEST, statistic, own)
    if reason := serial.sorted_by_response(fit, sums.order.rises, sums.order.falls):
        return unchecked(NAME, reason, *values)
    result = verdict(p_value < ALPHA, abs(correlation) >= LARGE_CORRELATION)
    size, sign = "No clear pattern from one row to the next.", ""
    if result != "ok":
        factor, sign = multiple(_shortfall(correlation, 1)), "a pattern from row to row"
        size = f"{alike(correlation)}, so standard errors could be about {factor} times too small."
    return Finding(NAME, result, size, *values, adjusted=adjusted, looks_like=sign)


def _correlation(fit: Fit, sums: Diagnostics) -> float:
    # With no intercept the residuals may share a mean, which says nothing of their order.
    rows, total, squares, *_ = sums.moments
    centred = max(squares - total**2 / rows, REPEATED * squares)
    return (_expected(fit, sums.order) - float(sums.order.steps / centred)) / 2


def _expected(fit: Fit, order: RowOrder) -> float:
    """The statistic's mean for independent errors. Sorted predictors raise it above 2."""
    model_steps = order.model_steps if order_matters(fit) else 2 * fit.solution.rank
    return (2 * (fit.sums.rows - 1) - model_steps) / fit.df_residual


def _by_group(fit: Fit, cluster: str, is_serial: bool) -> Finding:
    allowed_for = panel.allows_for(fit, cluster)
    if not (allowed_for or cluster == panel.unit_of(fit) or cluster == panel.time_of(fit)):
        # It refuses a column that could not be clustered by.
        with_covariance(fit, Clustered(cluster))
    if reason := obstacle(fit):
        return unchecked(NAME, reason)
    has_effects = fit.design.absorption is not None
    found = _by_scores(fit, cluster) if has_effects else _by_means(fit, cluster)
    # A panel may be huge, so its errors are clustered only to size what was found.
    is_quiet = has_effects and found.verdict == "ok"
    if not found.made or (is_quiet and not (allowed_for or is_serial)):
        return found
    errors = fit.errors if allowed_for else with_covariance(fit, Clustered(cluster)).errors
    # The model's own clusters may be wider than these groups, or have other ways beside them.
    change, ways = error_change(fit, errors), errors.covariance.columns
    is_own = ways == (cluster,) or not errors.clusters
    by = cluster if is_own else listed(ways)
    if change is None:
        size = f"{found.size} No term has an error clustered by {'it' if is_own else by}."
        return replace(found, verdict="note", size=size)
    large = change.ratio >= _LARGE_CHANGE
    result = "note" if large and found.verdict == "ok" else verdict(found.verdict != "ok", large)
    phrase = change.phrase("clustered" if errors.clusters else errors.kind)
    size = f"{found.size[:-1]}; {phrase}."
    if is_quiet:
        size = f"By {by}, {phrase}." if errors.clusters else f"{phrase}."
    advice: tuple[Advice, ...] = ()
    if allowed_for and found.verdict != "ok" and _outlasts_lags(fit, cluster, change):
        result, size = "note", f"{size} They allow only for rows that are close in time."
        advice = error_advice.clustering(fit, cluster, _CLUSTER)
    elif allowed_for:
        result, size = "ok", f"{size} {_ALLOWED}"
    elif result == "problem" and cluster == panel.time_of(fit):
        advice = error_advice.for_periods(fit) or error_advice.clustering(fit, cluster, _CLUSTER)
    elif result == "problem" and cluster == panel.unit_of(fit):
        advice = error_advice.for_panel(fit, cluster, _CLUSTER)
    elif result == "problem":
        advice = error_advice.clustering(fit, cluster, _CLUSTER)
    if 0 < errors.clusters < ENOUGH_CLUSTERS and (allowed_for or result != "ok"):
        result = "note" if allowed_for else result
        price = "make for wide intervals" if errors.corrected else "tend to be too small"
        whose = "" if is_own else f" in {'one of ' * bool(ways[1:])}{by}"
        size += f" With only {errors.clusters} groups{whose}, clustered errors {price}."
    return replace(found, verdict=result, size=size, advice=advice)


def _outlasts_lags(fit: Fit, unit: str, change: ErrorChange) -> bool:
    if not isinstance(fit.errors.covariance, Bartlett) or unit != panel.unit_of(fit):
        return False
    whole = error_change(fit, with_covariance(fit, Clustered(unit)).errors)
    return whole is not None and whole.ratio >= _LARGE_CHANGE * max(change.ratio, 1.0)


def _by_means(fit: Fit, cluster: str) -> Finding:
    """A note if there is evidence, whatever its size."""
    test = likeness(fit, cluster)
    if test is None:
        return unchecked(NAME, f"all the rows have one value of {cluster}")
    if isnan(test.f):
        return unchecked(NAME, f"no two rows share a value of {cluster}")
    size = f"Rows with the same {cluster} are not clearly alike."
    if not test.f:
        size = f"The model already fits the mean of each {cluster}."
    if evident := test.p_value < ALPHA:
        size = f"Rows with the same {cluster} share {percent(test.shared)} of their error."
    return Finding(NAME, verdict(evident, False), size, "groups' F", test.f, test.p_value)


def _by_scores(fit: Fit, cluster: str) -> Finding:
    """As `_by_means`, for where the effects have taken those out."""
    ratio, p_value, tests = variance_ratio(exogenous_view(fit)[0], cluster)
    if isnan(ratio):
        return unchecked(NAME, f"there is no slope for clusters of {cluster} to bear on")
    evident = p_value * tests < ALPHA
    size = f"No clear sign that clustering by {cluster} would widen the intervals."
    if evident:
        size = f"Beyond the effects, rows with the same {cluster} have alike errors."
    values = ("clustered over robust variance", ratio, p_value)
    adjusted = bonferroni(p_value, tests, "coefficients")
    return Finding(NAME, verdict(evident, False), size, *values, adjusted=adjusted)
