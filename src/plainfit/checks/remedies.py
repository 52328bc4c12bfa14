"""The model with one thing changed, in its formula or its standard errors, and shared advice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import log

import numpy as np

from plainfit.checks.finding import Advice, multiple
from plainfit.checks.proposals import Need, Proposal
from plainfit.covariance import with_covariance
from plainfit.covariance.classical import Classical
from plainfit.design.plan import Plan, plan_for
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.formatting import one_line
from plainfit.formula import Column, Node, Term, parse, spell
from plainfit.formula.nodes import unimputed
from plainfit.formula.spelling import spell_model, spell_term, term_label
from plainfit.inference.coefficients import std_errors

_MEDIAN_COLUMNS = 200


def adding(plan: Plan, text: str) -> str:
    typed = one_line(plan.spec.formula)
    end = parse(typed).end_of_terms
    return f"{typed[:end]} + {text}{typed[end:]}"


def dropping(plan: Plan, terms: Sequence[Term]) -> str:
    return with_terms(plan, (term for term in plan.terms.terms if term not in terms))


def replacing(plan: Plan, old: Node, new: Node) -> str:
    terms = (tuple(new if unimputed(n) == old else n for n in term) for term in plan.terms.terms)
    return with_terms(plan, terms)


def with_terms(plan: Plan, terms: Iterable[Term]) -> str:
    """The formula with these terms for its own. It keeps its dot, where that is shorter."""
    markers = {f"missing({spell(Column(name))})" for name in plan.outline.marked}
    wanted = [text for text in dict.fromkeys(map(spell_term, terms)) if text not in markers]
    formulas = [spell_model(plan.terms, wanted)]
    if parse(plan.spec.formula).has_dot:
        bare = replace(plan.spec, formula=spell_model(plan.terms, ["."]), impute=False)
        dot = list(map(spell_term, plan_for(bare, plan.types, plan.dot).terms.terms))
        kept = " - ".join([".", *(text for text in dot if text not in wanted)])
        formulas.append(spell_model(plan.terms, [kept, *(t for t in wanted if t not in dot)]))
    return min(formulas, key=len)


def with_intercept(plan: Plan) -> str:
    return spell_model(replace(plan.terms, intercept=True), map(spell_term, plan.terms.terms))


def narrowed(plan: Plan, condition: str) -> str:
    """The model's `where`, with one more condition."""
    earlier = plan.spec.where
    return f"({earlier.strip()}) and {condition}" if earlier else condition


def median_fit(fit: Fit, words: str, otherwise: tuple[Advice, ...] = ()) -> tuple[Advice, ...]:
    """Advice to fit the median, where none of the model's options stands in the way."""
    plain = fit.errors.is_classical and fit.design.plan.spec.weights is None
    plain = plain and not (fit.estimator.arguments or fit.design.plan.has_bars)
    if not (plain and 0 < fit.design.layout.width <= _MEDIAN_COLUMNS):
        return otherwise
    subject = "Fitting the median"
    return (
        Proposal(words, "quantile", 0.5, need=Need.NO_COST, subject=subject, otherwise=otherwise),
    )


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
