"""The model with one thing changed, in its formula or its standard errors, and shared advice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log

import numpy as np

from plainfit.checks.finding import Advice, multiple
from plainfit.checks.sums.diagnostics import Diagnostics
from plainfit.covariance import with_covariance
from plainfit.covariance.classical import Classical
from plainfit.design.plan import Plan
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.formatting import one_line
from plainfit.formula import Call, Column, Literal, Node, Term, parse, spell
from plainfit.formula.lags import sources_of
from plainfit.formula.nodes import unimputed
from plainfit.formula.spelling import spell_model, spell_term, term_label
from plainfit.formula.tokens import tokenize
from plainfit.inference.coefficients import std_errors

# A logarithm is close to a straight line over a narrower range, so it would change little.
_WIDE_RANGE = 3.0
_SKEWED = 0.3
_MEDIAN_COLUMNS = 200


def adding(plan: Plan, text: str) -> str:
    return _after_terms(plan, f" + {text}")


def dropping(plan: Plan, terms: Sequence[Term]) -> str:
    return _after_terms(plan, "".join(f" - {spell_term(term)}" for term in terms))


def _after_terms(plan: Plan, text: str) -> str:
    typed = one_line(plan.spec.formula)
    end = parse(typed).end_of_terms
    return typed[:end] + text + typed[end:]


def replacing(plan: Plan, old: Node, new: Node) -> str:
    terms = (
        [new if old in (node, unimputed(node)) else node for node in term]
        for term in plan.terms.terms
    )
    return spell_model(plan.terms, map(spell_term, terms))


def with_intercept(plan: Plan) -> str:
    return spell_model(replace(plan.terms, intercept=True), map(spell_term, plan.terms.terms))


def narrowed(plan: Plan, condition: str) -> str:
    """The model's `where`, with one more condition."""
    earlier = plan.spec.where
    return f"({earlier.strip()}) and {condition}" if earlier else condition


def log_response(fit: Fit, sums: Diagnostics, words: str) -> tuple[Advice, ...]:
    """Advice to take logs, for a positive response with a wide range."""
    plan = fit.design.plan
    response = plan.terms.response
    if not (
        isinstance(response, Column)
        and plan.spans_constant
        and not plan.terms.offsets
        and response.name not in sources_of(*plan.terms.variables)
        and 0 < _WIDE_RANGE * sums.least <= sums.most
    ):
        return ()
    logged = Call("log", (response,))
    if any(logged in term for term in plan.terms.terms):
        return ()
    typed = one_line(plan.spec.formula)
    tilde = next(token for token in tokenize(typed) if token.typed == "~")
    return (Advice(words, "formula", f"{spell(logged)} ~ {typed[tilde.end :].lstrip()}"),)


def is_skewed_upward(sums: Diagnostics) -> bool:
    rows, _, squares, cubes, _ = sums.moments
    return bool(cubes * rows**0.5 > _SKEWED * squares**1.5)


def median_fit(fit: Fit, words: str) -> tuple[Advice, ...]:
    """Advice to fit the median, where none of the model's options stands in the way."""
    plain = fit.errors.is_classical and fit.design.plan.spec.weights is None
    plain = plain and not (fit.estimator.arguments or fit.design.plan.has_bars)
    narrow = 0 < fit.design.layout.width <= _MEDIAN_COLUMNS
    return (Advice(words, "quantile", 0.5),) if plain and narrow else ()


def next_polynomial(poly: Call, degree: int) -> Call:
    variable, old = poly.arguments[:2]
    return replace(poly, arguments=(variable, Literal(float(degree), old.place)))


@dataclass(frozen=True)
class ErrorChange:
    """How far other standard errors lie from the classical ones: the size of several checks."""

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


def error_change(
    fit: Fit, errors: StandardErrors, among: Sequence[Term] = ()
) -> ErrorChange | None:
    """The term whose errors change most, of any given. None if no coefficient has both kinds."""
    design = fit.design
    ratios = std_errors(fit.with_errors(errors)) / std_errors(with_covariance(fit, Classical()))
    terms = [(at, t) for at, t in enumerate(design.plan.terms.terms) if t in among or not among]
    named = [(term_label(term), design.layout.columns_of_term(at)) for at, term in terms]
    changes = []
    for name, columns in named or [("the intercept", np.arange(len(ratios)))]:
        known = ratios[columns][ratios[columns] > 0]
        if known.size:
            changes.append(ErrorChange(name, float(np.median(known)), known.size > 1))
    # Errors that are too small mislead; those too large only waste data, and count for half.
    return max(changes, key=lambda c: max(log(c.ratio), -log(c.ratio) / 2), default=None)
