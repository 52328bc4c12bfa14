"""Are the instruments strong, are they needed, and do they agree? Under the model's own errors."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, isnan, nan

import numpy as np
from scipy.special import chdtrc

from plainfit.checks.finding import Adjusted, Advice, Finding, obstacle, unchecked
from plainfit.checks.sums.diagnostics import ALPHA
from plainfit.covariance.f_tests import JointTest
from plainfit.errors import listed
from plainfit.estimators.stages import Stages, stages
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import WEAK_F
from plainfit.formatting import number
from plainfit.formula import Term
from plainfit.formula.spelling import spell_model, spell_term

# With one instrument, the F from which a 5% t test holds its size whatever the endogeneity (Lee,
# McCrary, Moreira and Porter, 2022).
_STRONG = 104.7
# Papers report these tests at this level, so a reader will take a lower p-value for a finding.
_CUSTOMARY = 0.05
# Instruments disagree by little if their own estimates lie within this share of the model's.
_LARGE_GAP = 0.1
_NO_TEST = "this model's standard errors cannot make the test"


def instrument_findings(fit: Fit) -> list[Finding]:
    data = fit.scanner("check()").data
    found, reason = stages(fit).with_data(data), obstacle(fit)
    checks: dict[str, Callable[[str, Fit, Stages], Finding]] = {
        "instrument_strength": _strength,
        "endogeneity": _endogeneity,
        "overidentification": _overidentification,
    }
    return [unchecked(n, reason) if reason else check(n, fit, found) for n, check in checks.items()]


def _strength(name: str, fit: Fit, _: Stages) -> Finding:
    every = fit.errors.first_stages
    if any(isnan(each.f) for each in every):
        return unchecked(name, _NO_TEST)
    weakest, terms = min(every, key=lambda each: each.f), fit.design.plan.terms
    values = ("conditional F" if every[1:] else "first-stage F", weakest.f, weakest.p_value)
    subject = listed([each.endogenous for each in every if each.f < WEAK_F] or [weakest.endogenous])
    given = ", given the other endogenous terms" if every[1:] else ""
    if weakest.f < WEAK_F:
        size = (
            f"The instruments are weak for {subject}{given}: F is under {WEAK_F}. Estimates "
            "lean towards those of least squares, and their intervals cannot be trusted."
        )
        words = "To test for any effect, however weak the instruments, test them in this model"
        formula = _uninstrumented(fit, (*terms.terms[: terms.exogenous], *terms.instruments))
        advice = Advice("Look for a stronger instrument, or leave out the weakest.")
        return Finding(name, "problem", size, *values, (advice, Advice(words, "formula", formula)))
    if weakest.f < _STRONG and weakest.df == 1 and not every[1:]:
        size = (
            f"The instrument for {subject} passes the usual F of {WEAK_F}. But below {_STRONG}, "
            "its interval may be somewhat too narrow."
        )
        return Finding(name, "note", size, *values)
    size = f"The instruments predict {subject} well{given}: F is over {WEAK_F}."
    if weakest.f == inf:
        size = f"The instruments give {subject} exactly, so this is least squares."
    return Finding(name, "ok", size, *values)


def _endogeneity(name: str, fit: Fit, found: Stages) -> Finding:
    test = found.wu_hausman(fit.errors.covariance)
    if isnan(test.f):
        return unchecked(name, _NO_TEST if test.df else "the fit is that of least squares")
    names, columns = list(found.endogenous), np.array(list(found.endogenous.values())).T
    plain = np.linalg.lstsq(columns, found.response)[0]
    pairs = zip(names, plain.tolist(), _estimates(fit, found), strict=True)
    both = [f"{number(a, 3)} for {each} in place of {number(b, 3)}" for each, a, b in pairs]
    gap = f"Least squares would give {listed(both, most=3)}"
    values = (
        "Wu-Hausman F" if fit.errors.is_classical else "robust Wu-Hausman F",
        test.f,
        test.p_value,
    )
    if test.p_value < _CUSTOMARY:
        gap += ". That is more than chance, so if the instruments are valid, they are needed."
        return Finding(name, "note", gap, *values)
    if any(each.f < WEAK_F for each in fit.errors.first_stages):
        gap += ". With weak instruments, the test cannot tell whether it is biased."
        return Finding(name, "note", gap, *values)
    words = "Compare with least squares, which is more precise if it is unbiased"
    advice = Advice(words, "formula", _uninstrumented(fit, fit.design.plan.terms.terms))
    return Finding(name, "ok", f"{gap}, which is not clearly different.", *values, (advice,))


def _overidentification(name: str, fit: Fit, found: Stages) -> Finding:
    if found.instruments.shape[1] == len(found.endogenous):
        return unchecked(name, "it takes more instruments than endogenous terms")
    test, freedom = found.overidentification(fit.errors.covariance)
    if isnan(test.f):
        return unchecked(name, _NO_TEST)
    finding = _as_chi_squared(Finding(name, "ok", "", p_value=nan), fit, test, freedom)
    p_value, alone = (finding.adjusted or finding).p_value, _each_alone(found)
    ends = ""
    if alone:
        low, high = (pick(alone, key=alone.__getitem__) for pick in (min, max))
        ends = f" Used alone, {low} gives {number(alone[low], 3)} and {high} gives "
        ends += f"{number(alone[high], 3)}."
    if p_value >= _CUSTOMARY:
        return replace(finding, size=f"No clear sign that the instruments disagree.{ends}")
    if p_value >= ALPHA:
        return replace(finding, verdict="note", size=f"The instruments may disagree.{ends}")
    if alone and alone[high] - alone[low] < _LARGE_GAP * abs(_estimates(fit, found)[0]):
        return replace(finding, verdict="note", size=f"The instruments disagree by little.{ends}")
    size = "The instruments disagree: one is invalid, or they move rows whose effects differ."
    advice = Advice("Keep the instruments that you can best defend. No test can say which.")
    return replace(finding, verdict="problem", size=size + ends, advice=(advice,))


def _as_chi_squared(finding: Finding, fit: Fit, test: JointTest, freedom: int) -> Finding:
    """Sargan's n R² counts rows that the effects have used up, and J counts on many clusters."""
    if fit.errors.is_classical:
        kind, statistic = "Sargan", test.df * test.f * fit.sums.rows / freedom
        reason = "the absorbed effects" * (fit.design.absorption is not None)
    else:
        kind, statistic = "Hansen's J", test.df * test.f
        reason = f"{test.df_residual:,.3g} degrees of freedom" * (
            test.df_residual < min(freedom, 1e3)
        )
    p_value = float(chdtrc(test.df, statistic))
    adjusted = Adjusted(test.p_value, reason) if reason else None
    return replace(finding, test=kind, statistic=statistic, p_value=p_value, adjusted=adjusted)


def _estimates(fit: Fit, found: Stages) -> list[float]:
    names = fit.design.layout.names
    return [float(fit.solution.estimates[names.index(each)]) for each in found.endogenous]


def _each_alone(found: Stages) -> dict[str, float]:
    """For one endogenous column: its estimate from each instrument that is a plain number."""
    (column, *others), wide = found.endogenous.values(), found.wide
    vectors, columns = wide.solution.factor()[:, found.exogenous : -1], wide.design.layout.columns
    places = [at for at in range(found.width, len(columns)) if found.are_used[at]]
    if others or any(columns[at].cell or not vectors[at] @ column for at in places):
        return {}
    # A power or a product is shifted, and so is not the column that was written.
    if any(sum(power for _, power in columns[at].monomial) > 1 for at in places):
        return {}
    return {
        columns[at].name: vectors[at] @ found.response / (vectors[at] @ column) for at in places
    }


def _uninstrumented(fit: Fit, terms: tuple[Term, ...]) -> str:
    model = replace(fit.design.plan.terms, endogenous=0, instruments=())
    return spell_model(model, map(spell_term, terms))
