"""How far other standard errors lie from the classical ones: the size of several checks."""

from dataclasses import dataclass
from math import log

import numpy as np

from plainfit.checks.finding import multiple
from plainfit.covariance import with_covariance
from plainfit.covariance.classical import Classical
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.formula.term_text import term_label
from plainfit.inference.coefficients import std_errors


@dataclass(frozen=True)
class ErrorChange:
    term: str
    ratio: float
    typical: bool
    """The ratio is the median over a term's several coefficients."""

    @property
    def factor(self) -> float:
        return max(self.ratio, 1 / self.ratio)

    def phrase(self, kind: str) -> str:
        """'robust errors for area are 1.7 times larger'."""
        if self.factor < 1.005:
            return f"{kind} errors are the same to within 1%"
        size = f"{multiple(self.factor)} times {'larger' if self.ratio > 1 else 'smaller'}"
        return f"{kind} errors for {self.term} are {'typically ' * self.typical}{size}"


def error_change(fit: Fit, errors: StandardErrors) -> ErrorChange | None:
    """The term whose errors change most. None if no coefficient has both kinds."""
    design = fit.design
    ratios = std_errors(fit.with_errors(errors)) / std_errors(with_covariance(fit, Classical()))
    terms = design.plan.terms.terms
    named = [(term_label(t), design.layout.columns_of_term(at)) for at, t in enumerate(terms)]
    changes = []
    for name, columns in named or [("the intercept", np.arange(len(ratios)))]:
        known = ratios[columns][ratios[columns] > 0]
        if known.size:
            changes.append(ErrorChange(name, float(np.median(known)), known.size > 1))
    # Errors that are too small mislead; those too large only waste data, and count for half.
    return max(changes, key=lambda c: max(log(c.ratio), -log(c.ratio) / 2), default=None)
