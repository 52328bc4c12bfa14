"""The advice to take logs of the response, which three checks may give."""

from collections.abc import Callable, Iterator
from functools import partial

from plainfit.checks import remedies
from plainfit.checks.curves import WIDE_RANGE, with_far_values_bounded
from plainfit.checks.finding import Advice, Finding
from plainfit.checks.proposals import Need, Proposal
from plainfit.checks.sums.diagnostics import Diagnostics
from plainfit.checks.trial import Trial
from plainfit.design.plan import Plan
from plainfit.fitting.fit import Fit
from plainfit.formatting import one_line
from plainfit.formula import Call, Column, label, spell
from plainfit.formula.lags import sources_of
from plainfit.formula.nodes import unimputed
from plainfit.formula.tokens import tokenize

_SKEWED = 0.3


def log_response(
    fit: Fit,
    sums: Diagnostics,
    words: str,
    check: Callable[[Fit, Diagnostics], Finding],
    otherwise: tuple[Advice, ...] = (),
) -> tuple[Advice, ...]:
    """For a positive response with a wide range. `check` is the one that logs should satisfy."""
    plan = fit.design.plan
    response = plan.terms.response
    if not (
        isinstance(response, Column)
        and plan.spans_constant
        and not plan.terms.offsets
        and response.name not in sources_of(*plan.terms.variables)
        and 0 < WIDE_RANGE * sums.least <= sums.most
    ):
        return otherwise
    logged = Call("log", (response,))
    if any(logged in term for term in plan.terms.terms):
        return otherwise
    proposal = Proposal(
        words,
        "formula",
        need=Need.NO_COST,
        subject=f"Taking the log of {label(response)}",
        rivals=partial(_formulas, plan, spell(logged)),
        mends=check,
        otherwise=otherwise,
    )
    return (proposal,)


def is_skewed_upward(sums: Diagnostics) -> bool:
    rows, _, squares, cubes, _ = sums.moments
    return bool(cubes * rows**0.5 > _SKEWED * squares**1.5)


def _formulas(plan: Plan, response: str, trial: Trial) -> Iterator[str]:
    """Under a log, a slope is exponential, so a predictor's far values may need holding in."""

    def logged(formula: str) -> str:
        tilde = next(token for token in tokenize(formula) if token.typed == "~")
        return f"{response} ~ {formula[tilde.end :].lstrip()}"

    yield (plain := logged(one_line(plan.spec.formula)))
    if (entry := trial.entry(plain)) is not None:
        terms = with_far_values_bounded(plan, trial, entry)
        if terms != [tuple(map(unimputed, term)) for term in plan.terms.terms]:
            yield logged(remedies.with_terms(plan, terms))
