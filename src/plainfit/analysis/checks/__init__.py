"""The assumptions of least squares, each with a verdict, its size, and what to do.

A `problem` needs both evidence and size, since large data rejects every test.
"""

from collections.abc import Callable
from dataclasses import replace

from plainfit.analysis.checks.collinearity import collinearity
from plainfit.analysis.checks.finding import Advice, Finding, named_rows
from plainfit.analysis.checks.independence import by_order, independence
from plainfit.analysis.checks.linearity import linearity
from plainfit.analysis.checks.normality import normality
from plainfit.analysis.checks.outliers import influence
from plainfit.analysis.checks.steering import steering
from plainfit.analysis.checks.suspects import with_labels, with_placeholders
from plainfit.analysis.checks.variance import constant_variance
from plainfit.analysis.diagnosis.diagnostics import Diagnostics, diagnostics
from plainfit.analysis.study import Study
from plainfit.errors import PlainfitError

__all__ = ["Advice", "Finding", "findings"]

# What far rows can make appear, and the check that sees it.
_MIMICKED: dict[str, tuple[str, Callable[[Study, Diagnostics], Finding]]] = {
    "linearity": ("a wrong shape", linearity),
    "independence": ("a pattern from one row to the next", by_order),
    "constant_variance": ("an uneven spread", constant_variance),
    "normality": ("skew or heavy tails", normality),
}


def findings(study: Study, cluster: str | None = None) -> tuple[Finding, ...]:
    if not isinstance(cluster, str | None):
        raise PlainfitError(f"cluster must be a column's name, not a {type(cluster).__name__}.")
    sums = diagnostics(study)
    found = [
        linearity(study, sums),
        independence(study, sums, cluster),
        constant_variance(study, sums),
        normality(study, sums),
    ]
    (line, order, spread, shape), blamed = _net_of_far_rows(study, sums, found)
    line, shape = with_placeholders(study, sums, with_labels(study, sums, line), shape)
    overlap = study.cache.get("collinearity", lambda: collinearity(study.fit))
    return line, order, spread, shape, influence(study, sums, blamed), overlap


def _net_of_far_rows(
    study: Study, sums: Diagnostics, found: list[Finding]
) -> tuple[list[Finding], tuple[int, ...]]:
    """A finding that goes away with a few far rows is put down to them. Also those rows."""
    doubted = [at for at, finding in enumerate(found) if finding.may_be_far_rows]
    found = list(found)
    blamed: tuple[int, ...] = ()
    for far in steering(study, sums) if doubted else ():
        for at in list(doubted):
            sign, check = _MIMICKED[found[at].check]
            again = check(far.without, diagnostics(far.without))
            if again.verdict != "ok" and far.without.fit.solution.sse:
                continue
            them, rows = "them" if far.rows[1:] else "it", named_rows(far.rows).lower()
            size = f"The sign of {sign} comes from {rows} (see influence), and goes without {them}."
            found[at] = replace(found[at], verdict="note", size=size, advice=(), terms=())
            blamed = far.rows
            doubted.remove(at)
        if not doubted:
            break
    return found, blamed
