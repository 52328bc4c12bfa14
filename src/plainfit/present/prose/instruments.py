"""What an estimate from instruments rests on."""

from collections.abc import Iterator
from math import isnan

from plainfit.errors import listed
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import WEAK_F
from plainfit.formatting import number
from plainfit.formula.spelling import term_label


def assumptions(fit: Fit) -> Iterator[str]:
    terms, stages = fit.design.plan.terms, fit.errors.first_stages
    response, endogenous = fit.design.response.name, listed([e.endogenous for e in stages])
    instruments = listed(list(map(term_label, terms.instruments)), most=5)
    strengths = listed(
        [
            ("not known" if isnan(each.f) else number(each.f, 3))
            + (f" for {each.endogenous}" if stages[1:] else "")
            for each in stages
        ]
    )
    yield (
        f"What is said of {endogenous} can be read as its effect only if two things hold. First, "
        f"{instruments} must go with {endogenous} (relevance): the first-stage F is {strengths}. "
        f"Second, {instruments} must be linked to {response} in no other way, beyond what is held "
        "fixed (the exclusion restriction). No data can show that: it has to be argued."
    )
    if weak := [each.endogenous for each in stages if each.f < WEAK_F]:
        yield (
            f"The instruments are weak for {listed(weak)}, as F is under {WEAK_F}. The estimate "
            "may be far off, and its range and p-value cannot be trusted."
        )
    if terms.exogenous:
        yield "What is said of the other predictors is an association, not a cause."
    yield structural(fit)


def structural(fit: Fit) -> str:
    endogenous = listed([each.endogenous for each in fit.errors.first_stages])
    return (
        f"Predictions are structural: they say what would follow from setting {endogenous}. They "
        "are not the best forecasts for rows that are only observed."
    )
