"""What can and cannot be relied on, in words that name no test."""

from collections.abc import Iterator
from math import isfinite

from plainfit.checks import Finding, findings, is_checkable
from plainfit.errors import listed
from plainfit.fitting.fit import Fit, result
from plainfit.formatting import percent
from plainfit.inference.coefficients import statistics
from plainfit.predict.profile import SCORED_LEVEL, profile_for_predicting
from plainfit.present.labels import relabelled
from plainfit.present.prose.wording import grouped
from plainfit.present.text.chosen import is_no_better, stated_score

_FEW_ROWS, _WEAK, _FEWEST_DEGREES = 30, 0.1, 5
# What a failed check costs the reader. Misses that are no bell curve cost nothing: the ranges
# follow them.
_COSTS = {
    "linearity": "The model misses part of the pattern{terms}, so it predicts too high for some "
    "kinds of case and too low for others.",
    "independence": "Some rows are alike in ways that the model does not know of, so its figures "
    "are less certain than they look.",
    "constant_variance": "The usual miss does not suit every case: some kinds are missed by far "
    "more. Go by each prediction's own range.",
    "influence": "A few unusual rows sway the figures. They may be mistakes in the data.",
    "collinearity": "Some predictors move together, so the credit that each one gets is uncertain.",
    "instrument_strength": "The instruments are weak, so the effect may be far from its estimate.",
    "overidentification": "The instruments disagree with each other, so one may not be valid.",
}


@result
def made_checks(fit: Fit) -> tuple[Finding, ...]:
    return findings(fit) if fit.data is not None and is_checkable(fit) else ()


def can_rely(fit: Fit) -> list[str]:
    if is_no_better(fit) or fit.df_residual < _FEWEST_DEGREES:
        return []
    plan, coverage = fit.design.plan, profile_for_predicting(fit).coverage
    name, found = grouped(fit.design.response.outcome), []
    if not plan.terms.instruments:
        words = f"Use it to estimate {name} for cases like those in the data, with the range that "
        words += "comes with each prediction."
        if isfinite(coverage):
            words += f" That range is meant to hold {percent(SCORED_LEVEL)} of cases, and here it"
            words += f" held {percent(coverage)}."
        found.append(words)
    checks = made_checks(fit)
    if checks and all(each.made and each.verdict != "problem" for each in checks):
        found.append("No check found a problem.")
    return found


def cannot_rely(fit: Fit) -> list[str]:
    name, terms = grouped(fit.design.response.outcome), fit.design.plan.terms
    if is_no_better(fit):
        return [f"It predicts {name} no better than one guess for every row would."]
    found = [*_weaknesses(fit, name)]
    for each in made_checks(fit):
        if each.verdict == "problem" and each.check in _COSTS:
            where = f" in {relabelled(listed(each.terms, most=3))}" if each.terms else ""
            found.append(_COSTS[each.check].format(terms=where))
    if terms.instruments:
        found.append(
            f"It shows a cause only if the instruments bear on {name} in no other way, which the "
            "data cannot confirm."
        )
    elif terms.terms:
        found.append(f"It shows links, not causes: changing one of these need not change {name}.")
    return [*found, "It says nothing sure of cases unlike those in the data."]


def _weaknesses(fit: Fit, name: str) -> Iterator[str]:
    if fit.sums.rows < _FEW_ROWS or fit.df_residual < _FEWEST_DEGREES:
        yield "There are few rows for a model of this size, so every figure is rough."
    score, plan = stated_score(fit), fit.design.plan
    share = statistics(fit).r2 if score is None else score.r2
    if plan.terms.terms and not plan.has_bars and 0 <= share < _WEAK:
        yield f"Most of the differences in {name} come from things that the model does not know."
    if not any(each.made for each in made_checks(fit)):
        yield "The usual checks could not be made on this model, so a fault may have gone unseen."
