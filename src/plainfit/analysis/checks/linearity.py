"""Does the fit miss a curve? Each predictor's next power is tried, beside Ramsey's RESET.

RESET alone looks only along the fitted values, so it misses a bend in a weak predictor.
"""

from dataclasses import dataclass
from itertools import combinations
from math import inf, isnan, prod

from scipy.special import fdtrc

from plainfit.analysis.checks import remedies
from plainfit.analysis.checks.extras import REPEATED, Extras
from plainfit.analysis.checks.finding import Advice, Finding, obstacle, percent, unchecked, verdict
from plainfit.analysis.diagnosis.diagnostics import (
    ALPHA,
    FITTED_2,
    FITTED_3,
    POWERS,
    RESIDUAL,
    Diagnostics,
)
from plainfit.analysis.diagnosis.powers import Power, next_powers
from plainfit.analysis.study import Study
from plainfit.analysis.term_text import spell_model, spell_term
from plainfit.errors import listed
from plainfit.fitting.record import Fit
from plainfit.formula import Call, label, spell

_NAME = "linearity"
# The share of the squared error that a curve must remove to matter.
_LARGE = 0.02
_MOST_NAMED = 3
_MOST_NEW_COLUMNS = 50
_HIGHEST_DEGREE = 10


@dataclass(frozen=True)
class _Bend:
    power: Power | None
    """None for RESET."""
    removed: float
    """As a share of the squared error."""
    f: float
    p_value: float

    @property
    def test(self) -> str:
        return "RESET F" if self.power is None else "F"


def linearity(study: Study, sums: Diagnostics) -> Finding:
    fit = study.fit
    if reason := obstacle(fit):
        return unchecked(_NAME, reason)
    bends = _bends(fit, sums)
    if not bends:
        return unchecked(_NAME, "no numeric predictor takes enough values to show a curve")
    chief = bends[0]
    named = [b for b in bends if b.power and b.p_value < ALPHA and b.removed >= chief.removed / 2]
    # One predictor that accounts for most of the curve says more than RESET does.
    chief = named[0] if named else chief
    result = verdict(chief.p_value < ALPHA, max(b.removed for b in (bends[0], chief)) >= _LARGE)
    powers = [bend.power for bend in named[:_MOST_NAMED] if bend.power]
    if result == "ok":
        size = "No clear sign of a curve."
    else:
        size = _size(chief, powers) + (" That is little." if result == "note" else "")
    advice = _advice(study, sums, powers) if result == "problem" else ()
    terms = tuple(_variable(power) for power in powers)
    return Finding(_NAME, result, size, chief.test, chief.f, chief.p_value, advice, terms)


def _bends(fit: Fit, sums: Diagnostics) -> list[_Bend]:
    """The most evident first, with Bonferroni's p-values."""
    extras, df = Extras.of(fit, sums), fit.df_residual
    leaning, total = sums.with_first[:, RESIDUAL], sums.squares[RESIDUAL]
    gains = leaning[POWERS:] ** 2 / extras.left[POWERS:]
    tried: list[tuple[Power | None, float, int]] = [
        (power, gain, 1)
        for power, gain in zip(next_powers(fit.design), gains.tolist(), strict=True)
        if not isnan(gain)
    ]
    if reset := _reset(sums, extras):
        tried.append((None, sum(reset), len(reset)))
    bends = []
    for power, gain, added in tried:
        removed = min(float(gain / total), 1.0)
        f = removed / added / (1 - removed) * (df - added) if removed < 1 else inf
        p_value = min(1.0, len(tried) * float(fdtrc(added, df - added, f)))
        bends.append(_Bend(power, removed, f, p_value))
    return sorted(bends, key=lambda bend: (bend.p_value, -bend.removed))


def _reset(sums: Diagnostics, extras: Extras) -> list[float]:
    """What the square of the fitted values removes, and then their cube, where each is new."""
    square, cube = sums.with_first[FITTED_2:POWERS, RESIDUAL]
    square_left, cube_left = extras.left[FITTED_2:POWERS]
    gains = []
    if not isnan(square_left):
        gains.append(square**2 / square_left)
        shared = sums.fitted_cross - extras.along[FITTED_2] @ extras.along[FITTED_3]
        cube -= square * shared / square_left
        cube_left -= shared**2 / square_left
    if cube_left > REPEATED * sums.squares[FITTED_3]:
        gains.append(cube**2 / cube_left)
    return gains


def _size(chief: _Bend, powers: list[Power]) -> str:
    gain = f"would remove {percent(chief.removed)} of the squared error."
    if not powers:
        return f"The residuals curve with the fitted values, in no one predictor: a curve {gain}"
    first, *others = map(_variable, powers)
    also = f" It also bends in {listed(others)}." if others else ""
    return f"The relation with {first} bends: a curve {gain}{also}"


def _variable(power: Power) -> str:
    poly = _polynomial(power)
    return label(power.node if poly is None else poly.arguments[0])


def _polynomial(power: Power) -> Call | None:
    node = power.node
    return node if isinstance(node, Call) and node.function == "poly" else None


def _advice(study: Study, sums: Diagnostics, powers: list[Power]) -> tuple[Advice, ...]:
    plan = study.fit.design.plan
    powers = [power for power in powers if power.degree <= _HIGHEST_DEGREE]
    logged = remedies.log_response(study, sums, "Try the response on a log scale")
    # With no predictor to blame, a curve that turns upward is what logs straighten.
    convex = not powers and sums.with_first[FITTED_2, RESIDUAL] > 0
    logged = logged if convex or remedies.is_skewed_upward(sums) else ()
    if not powers:
        fallback = Advice("Look for an interaction, or another scale for the response.")
        return (*_interactions(study.fit), *logged) or (fallback,)
    if poly := _polynomial(powers[0]):
        formula = remedies.replacing(plan, poly, remedies.next_polynomial(poly, powers[0].degree))
    else:
        added = [_written(power) for power in powers if not _polynomial(power)]
        formula = remedies.adding(plan, " + ".join(added))
    return (Advice("Add the curve", "formula", formula), *logged)


def _written(power: Power) -> str:
    bare = isinstance(power.node, Call) and not power.node.function.isidentifier()
    text = f"({spell(power.node)})" if bare else spell(power.node)
    text += f"^{power.degree}" if power.degree > 1 else ""
    return f"I({text})" if bare else text


def _interactions(fit: Fit) -> tuple[Advice, ...]:
    """For a small model with main effects only."""
    plan, layout = fit.design.plan, fit.design.layout
    terms = plan.terms.terms
    if len(terms) < 2 or any(len(term) > 1 for term in terms):
        return ()
    widths = [len(layout.columns_of_term(at)) for at in range(len(terms))]
    if sum(map(prod, combinations(widths, 2))) > min(_MOST_NEW_COLUMNS, fit.df_residual / 2):
        return ()
    if len(terms) > _MOST_NAMED:
        formula = spell_model(plan.terms, [f"({' + '.join(map(spell_term, terms))})^2"])
    else:
        pairs = (spell_term(a + b) for a, b in combinations(terms, 2))
        formula = remedies.adding(plan, " + ".join(pairs))
    return (Advice("Let the predictors interact", "formula", formula),)
