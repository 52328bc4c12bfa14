"""The assumptions of least squares, each with a verdict, its size, and what to do.

A `problem` needs both evidence and size, since large data rejects every test.
"""

from dataclasses import replace

from plainfit.checks.collinearity import collinearity
from plainfit.checks.finding import Advice, Finding, lowered, named_rows
from plainfit.checks.independence import by_order, independence
from plainfit.checks.linearity import linearity
from plainfit.checks.normality import normality
from plainfit.checks.outliers import fits_without_outliers, influence
from plainfit.checks.proposals import tried
from plainfit.checks.sums.diagnostics import Diagnostics, diagnostics
from plainfit.checks.suspects import with_labels, with_placeholders
from plainfit.checks.variance import constant_variance
from plainfit.errors import require_text
from plainfit.estimators.chosen import naive
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit

__all__ = ["Advice", "Finding", "findings", "is_checkable"]

_RESIDUAL_CHECKS = (linearity, by_order, constant_variance, normality)


def is_checkable(fit: Fit) -> bool:
    """Whether `findings` has anything to say of this kind of fit."""
    return fit.supports(Ability.CHECKS) or bool(fit.design.plan.terms.instruments)


def findings(fit: Fit, cluster: str | None = None) -> tuple[Finding, ...]:
    require_text("cluster", cluster)
    found = _untried(as_given := naive(fit), cluster)
    return tried(fit, found if as_given is fit else [_for_chosen(fit, each) for each in found])


def _untried(fit: Fit, cluster: str | None) -> tuple[Finding, ...]:
    if fit.design.plan.terms.instruments:
        from plainfit.checks.instruments import instrument_findings

        # The other checks ask what least squares would do with one more column, or one row fewer.
        on_instruments = instrument_findings(fit)
        return *on_instruments, independence(fit, None, cluster), constant_variance(fit, None)
    sums = diagnostics(fit)
    found = [
        linearity(fit, sums),
        independence(fit, sums, cluster),
        constant_variance(fit, sums),
        normality(fit, sums),
    ]
    (line, order, spread, shape), blamed = _net_of_far_rows(fit, sums, found)
    line, shape = with_placeholders(fit, sums, with_labels(fit, sums, line), shape)
    return line, order, spread, shape, influence(fit, sums, blamed), collinearity(fit)


def _for_chosen(fit: Fit, finding: Finding) -> Finding:
    """It has no standard errors to mend, but its folds must keep alike rows together."""
    advice = []
    for each in finding.advice:
        if each.option == "cluster" and fit.estimator.groups(fit) is None:
            words = "Keep the groups whole in the folds, or the held-out error may be too low"
            advice.append(Advice(words, "by", each.value))
        elif finding.check == "collinearity":
            advice.append(Advice("The search kept both, since each adds to the predictions."))
        elif each.option not in ("cluster", "std_errors"):
            advice.append(each)
    return replace(finding, advice=tuple(advice))


def _net_of_far_rows(
    fit: Fit, sums: Diagnostics, found: list[Finding]
) -> tuple[list[Finding], tuple[int, ...]]:
    """A finding that goes away with a few far rows is put down to them. Also those rows."""
    doubted = [at for at, finding in enumerate(found) if finding.looks_like]
    result = list(found)
    blamed: tuple[int, ...] = ()
    for far, without in fits_without_outliers(fit, sums) if doubted else ():
        rows, them = named_rows(far).lower(), "them" if far[1:] else "it"
        again = {at: _RESIDUAL_CHECKS[at](without, diagnostics(without)) for at in doubted}
        exact = not without.solution.sse
        for at in [at for at in doubted if exact or _is_gone(found[at], again[at])]:
            size = f"What looks like {found[at].looks_like} is due to {rows} (see influence): "
            size += f"little is left without {them}."
            result[at] = replace(found[at], verdict="note", size=size, advice=(), terms=())
            blamed = far
            doubted.remove(at)
        # What is left may be another curve, or a spread that runs the other way.
        for at in doubted:
            before, after = found[at], again[at]
            advice = after.advice if before.check == "linearity" and after.advice else before.advice
            if after.terms and (blamed or advice != before.advice):
                size = f"{before.size} Without {rows}, {lowered(after.size)}"
                result[at] = replace(before, size=size, advice=advice)
        if not doubted:
            break
    return result, blamed


def _is_gone(before: Finding, after: Finding) -> bool:
    slight = after.verdict == "note" and after.made and not after.advice
    return after.verdict == "ok" or (slight and before.verdict == "problem")
