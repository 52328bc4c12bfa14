"""The assumptions of least squares, each with a verdict, its size, and what to do.

A `problem` needs both evidence and size, since large data rejects every test.
"""

from plainfit.analysis.checks.collinearity import collinearity
from plainfit.analysis.checks.finding import Advice, Finding
from plainfit.analysis.checks.independence import independence
from plainfit.analysis.checks.linearity import linearity
from plainfit.analysis.checks.normality import normality
from plainfit.analysis.checks.outliers import influence
from plainfit.analysis.checks.suspects import with_labels, with_placeholders
from plainfit.analysis.checks.variance import constant_variance
from plainfit.analysis.diagnosis.diagnostics import diagnostics
from plainfit.analysis.study import Study
from plainfit.errors import PlainfitError

__all__ = ["Advice", "Finding", "findings"]


def findings(study: Study, cluster: str | None = None) -> tuple[Finding, ...]:
    if not isinstance(cluster, str | None):
        raise PlainfitError(f"cluster must be a column's name, not a {type(cluster).__name__}.")
    sums = diagnostics(study)
    return (
        with_labels(study, linearity(study, sums)),
        independence(study, sums, cluster),
        constant_variance(study, sums),
        with_placeholders(study, sums, normality(study, sums)),
        influence(study, sums),
        study.cache.get("collinearity", lambda: collinearity(study.fit)),
    )
