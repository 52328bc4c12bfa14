"""Does the fit miss a curve? Each predictor's next power is tried, beside Ramsey's RESET.

RESET alone looks only along the fitted values, so it misses a bend in a weak predictor. A model
with no intercept is also tried with one.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import inf, isnan, prod

import numpy as np
from scipy.special import fdtrc, fdtri

from plainfit.checks import panel, remedies
from plainfit.checks.curves import curves, variable_of
from plainfit.checks.finding import (
    Advice,
    Finding,
    bonferroni,
    obstacle,
    percent,
    unchecked,
    verdict,
)
from plainfit.checks.logs import is_skewed_upward, log_response
from plainfit.checks.proposals import Need, Proposal
from plainfit.checks.sums.diagnostics import (
    ALPHA,
    FITTED_2,
    POWERS,
    REPEATED,
    RESIDUAL,
    Diagnostics,
    diagnostics,
    with_model,
)
from plainfit.checks.sums.effects import ByLevel
from plainfit.checks.sums.powers import NextPower
from plainfit.errors import listed
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.rows import FittedRows
from plainfit.formula import label
from plainfit.formula.spelling import spell_model, spell_term
from plainfit.linalg import Floats

_NAME = "linearity"
# The share of the squared error that a curve must remove to matter.
_LARGE = 0.02
_MOST_NAMED = 3
_MOST_NEW_COLUMNS = 50
_HIGHEST_DEGREE = 10
# A curve is blamed before a missing intercept only if it does better by this F.
_CLEARLY_BETTER = 8
# The share of sound fits whose sample hints at an S shape, and so costs them a pass.
_HINT = 0.02

_PairSums = tuple[Floats, ByLevel]


@dataclass(frozen=True)
class _Bend:
    test: str
    powers: tuple[NextPower, ...]
    """Of one predictor. There are none for RESET, or for the intercept."""
    removed: float
    """As a share of the squared error."""
    added: int
    f: float
    p_value: float

    @classmethod
    def of(cls, fit: Fit, test: str, powers: tuple[NextPower, ...], shares: list[float]) -> "_Bend":
        removed, added = min(float(sum(shares)), 1.0), len(shares)
        df = fit.df_residual - added
        f = removed / added / (1 - removed) * df if removed < 1 else inf
        return cls(test, powers, removed, added, f, float(fdtrc(added, df, f)))


def linearity(fit: Fit, sums: Diagnostics) -> Finding:
    if reason := obstacle(fit):
        return unchecked(_NAME, reason)
    bends, level = _ranked(_bends(fit, sums)), _intercept(fit)
    tests = len(bends) + (level is not None)
    alpha = ALPHA / max(tests, 1)
    if level and level.p_value < alpha and not (bends and _beats(fit, bends[0], level)):
        return _without_intercept(fit, level, tests)
    if not bends:
        return unchecked(_NAME, "no numeric predictor takes enough values to show a curve")
    first, named = bends[0], _named(bends, bends[0], alpha)
    # One predictor that accounts for most of the curve says more than RESET does.
    chief = named[0] if named else first
    if first.p_value < alpha and not named:
        # An S-shaped curve leaves nothing for the next power alone.
        named = _named(_two_powers(fit), first, alpha)
    elif (first.p_value >= alpha or first.removed < _LARGE) and _hints_at_s_shape(sums):
        # In a weak predictor, RESET misses it too.
        pairs, more = _two_powers(fit), tests + len(sums.powers)
        if pairs and pairs[0].p_value < ALPHA / more and pairs[0].removed >= _LARGE:
            tests, alpha, first, chief = more, ALPHA / more, pairs[0], pairs[0]
            named = _named(pairs, first, alpha)
    largest = max(bend.removed for bend in (first, *named[:1]))
    result = verdict(chief.p_value < alpha, largest >= _LARGE)
    size = "No clear sign of a curve."
    if result != "ok":
        size = _size(named[0] if named else chief, named)
        size += " That is little." if result == "note" else ""
    if result == "problem" and all(_among_alike_rows(fit, b) >= alpha for b in (chief, *named)):
        result = "note"
        size += " But the test takes rows as independent: among alike ones, that could be chance."
    return Finding(
        _NAME,
        result,
        size,
        chief.test,
        chief.f,
        chief.p_value,
        _advice(fit, sums, named) if result == "problem" else (),
        _variables(named),
        adjusted=bonferroni(chief.p_value, tests, "tests"),
        looks_like="a curve" * (result != "ok"),
    )


def _among_alike_rows(fit: Fit, bend: _Bend) -> float:
    """Its p-value if the model's errors allow for alike rows, which can drift into a false curve.

    F is divided by the design effect of the slopes that the curve would join (Rao and Scott).
    """
    if not panel.allows_for_likeness(fit):
        return bend.p_value
    nodes = {power.node for power in bend.powers}
    terms = [term for term in fit.design.plan.terms.terms if nodes.issuperset(term)]
    change = remedies.error_change(fit, fit.errors, terms)
    if change is None or change.ratio <= 1:
        return bend.p_value
    return float(fdtrc(bend.added, fit.errors.df, bend.f / change.ratio**2))


def _ranked(bends: list[_Bend]) -> list[_Bend]:
    return sorted(bends, key=lambda bend: (bend.p_value, -bend.removed))


def _named(bends: list[_Bend], chief: _Bend, alpha: float) -> list[_Bend]:
    named = [b for b in bends if b.powers and b.p_value < alpha and b.removed >= chief.removed / 2]
    return named[:_MOST_NAMED]


def _bends(fit: Fit, sums: Diagnostics) -> list[_Bend]:
    along, left = sums.beside_model(fit)
    with_residuals = sums.with_first[:, RESIDUAL] / sums.squares[RESIDUAL] ** 0.5
    shares = with_residuals[POWERS:] ** 2 / left[POWERS:]
    bends = [
        _Bend.of(fit, "F", (power,), [share])
        for power, share in zip(sums.powers, shares.tolist(), strict=True)
        if not isnan(share)
    ]
    pair = slice(FITTED_2, POWERS)
    squares, absorbed = sums.squares[pair], sums.absorbed[pair]
    reset = _in_turn(with_residuals[pair], squares, absorbed, sums.fitted_cross, along[pair])
    return [*bends, _Bend.of(fit, "RESET F", (), reset)] if reset else bends


def _in_turn(
    with_residuals: Floats, squares: Floats, absorbed: Floats, cross: float, along: Floats
) -> list[float]:
    """What the first of two columns removes, and then the second, where each is new.

    `with_residuals` is for residuals scaled to length 1. Absorbed effects explain some
    of their `squares`, and are already out of their `cross` product.
    """
    first, second = with_residuals
    first_left, second_left = squares - absorbed - np.vecdot(along, along)
    shares = []
    if first_left > REPEATED * squares[0]:
        shares.append(first**2 / first_left)
        shared = cross - along[0] @ along[1]
        second -= first * shared / first_left
        second_left -= shared**2 / first_left
    if second_left > REPEATED * squares[1]:
        shares.append(second**2 / second_left)
    return shares


def _hints_at_s_shape(sums: Diagnostics) -> bool:
    """Whether the sample's residuals follow a power after the next. It spares most fits a pass.

    Each variable's orthonormal polynomials come from the three-term recurrence.
    """
    sample = np.concatenate(sums.sample_variables, axis=1)
    z, roots, x = sample[0], sample[1], sample[2:]
    wanted = np.array([power.degree + 1 for power in sums.powers], dtype=np.intp)
    column, before, left = roots, np.zeros(1), z @ z
    for degree in range(min(wanted.max(initial=-1), _HIGHEST_DEGREE, len(z) - 2) + 1):
        # A variable with too few values has only rounding left, which infinity clears.
        size = np.sqrt(np.vecdot(column, column))[..., None]
        column = column / np.where(size > REPEATED, size, inf)
        removed, df = np.vecdot(column, z) ** 2, len(z) - degree - 1
        left = left - removed
        if ((removed * df > fdtri(1, df, 1 - _HINT / len(x)) * left) & (wanted == degree)).any():
            return True
        raised = x * column
        raised -= np.vecdot(raised, column)[:, None] * column + size * before
        column, before = raised, column
    return False


@shared_result
def _two_powers(fit: Fit) -> list[_Bend]:
    """Each predictor's next two powers together, which takes a pass of its own."""
    bends = []
    pairs = [(power, power.raised()) for power in diagnostics(fit).powers]
    summed = partial(_pair_sums, pairs)
    found, by_level = fit.scanner("check()").run(summed, _merged_pairs)
    absorbed = np.zeros((len(pairs), 2))
    if pairs and by_level.factors:
        explained = by_level.explained(fit, found[:, :, 1].ravel())
        absorbed = explained.diagonal().reshape(-1, 2)
        found[:, 0, 2] -= explained.diagonal(1)[::2]
    for pair, own, taken in zip(pairs, found, absorbed, strict=True):
        with_residuals, along = (
            own[:, 0] / fit.solution.sse**0.5,
            own[:, 3:] @ fit.solution.whitener,
        )
        if len(shares := _in_turn(with_residuals, own[:, 1], taken, own[0, 2], along)) == len(pair):
            bends.append(_Bend.of(fit, "F", pair, shares))
    return _ranked(bends)


def _pair_sums(pairs: list[tuple[NextPower, NextPower]], rows: FittedRows) -> _PairSums:
    """Each power times the residuals, itself, its partner and the model's columns."""
    result, both = np.empty((len(pairs), 2, 3 + rows.matrix.width)), np.empty((2, rows.count))
    kept = np.empty((0 if rows.design.absorption is None else 2 * len(pairs), rows.count))
    for at, (out, pair) in enumerate(zip(result, pairs, strict=True)):
        for power, column in zip(pair, both, strict=True):
            power.write(rows, column)
        weighted = rows.weighted(both)
        out[:, 0], out[:, 1] = np.dot(weighted, rows.residuals), np.vecdot(weighted, both)
        out[:, 2], out[:, 3:] = np.dot(weighted[0], both[1]), with_model(rows.matrix, weighted)
        if len(kept):
            kept[2 * at : 2 * at + 2] = weighted
    return result, ByLevel.of(rows, kept)


def _merged_pairs(a: _PairSums, b: _PairSums) -> _PairSums:
    return a[0] + b[0], a[1].merge(b[1])


def _intercept(fit: Fit) -> _Bend | None:
    """What an intercept would remove, where the model lacks one. Nothing is shifted there."""
    if fit.design.plan.spans_constant:
        return None
    totals, weight = fit.sums.totals, fit.sums.weight
    along = totals[:-1] @ fit.solution.whitener
    if (left := weight - along @ along) <= REPEATED * weight:
        return None
    with_residuals = totals[-1] - totals[:-1] @ fit.solution.shifted
    return _Bend.of(fit, "F", (), [with_residuals**2 / left / fit.solution.sse])


def _beats(fit: Fit, curve: _Bend, level: _Bend) -> bool:
    gain = (curve.removed - level.removed) * fit.df_residual
    return gain > _CLEARLY_BETTER * (1 - curve.removed) + REPEATED


def _without_intercept(fit: Fit, level: _Bend, tests: int) -> Finding:
    size = (
        "The fit is forced through zero, and the rows do not point there: an intercept would "
        f"remove {percent(level.removed)} of the squared error."
    )
    values = (level.test, level.f, level.p_value)
    adjusted = bonferroni(level.p_value, tests, "tests")
    if level.removed < _LARGE:
        return Finding(_NAME, "note", f"{size} That is little.", *values, adjusted=adjusted)
    formula, subject = remedies.with_intercept(fit.design.plan), "An intercept"
    advice = Proposal("Add the intercept", "formula", formula, need=Need.NO_COST, subject=subject)
    sign = "a missing intercept"
    return Finding(_NAME, "problem", size, *values, (advice,), adjusted=adjusted, looks_like=sign)


def _size(chief: _Bend, named: list[_Bend]) -> str:
    gain = f"would remove {percent(chief.removed)} of the squared error."
    if not named:
        return f"The residuals curve with the fitted values, in no one predictor: a curve {gain}"
    first, *others = _variables(named)
    also = f" It also bends in {listed(others)}." if others else ""
    return f"The relation with {first} bends: a curve {gain}{also}"


def _variables(named: list[_Bend]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label(variable_of(bend.powers[0].node)) for bend in named))


def _advice(fit: Fit, sums: Diagnostics, named: list[_Bend]) -> tuple[Advice, ...]:
    """One change of shape: each is tried only if those before it do not help."""
    shape = _interactions(fit)
    for variable in reversed(dict.fromkeys(variable_of(bend.powers[0].node) for bend in named)):
        curve = Proposal(
            f"Give {label(variable)} a curve",
            "formula",
            need=Need.GAIN,
            subject=f"A new curve in {label(variable)}",
            rivals=partial(curves, fit.design, variable),
            otherwise=shape,
        )
        shape = (curve,)
    # With no predictor to blame, a curve that turns upward is what logs straighten.
    if (not named and sums.with_first[FITTED_2, RESIDUAL] > 0) or is_skewed_upward(sums):
        shape += log_response(fit, sums, "Take logs, to straighten the curve", linearity)
    return shape or (Advice("Look for an interaction, or another scale for the response."),)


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
    words, subject = "Let the predictors interact", "Letting the predictors interact"
    return (Proposal(words, "formula", formula, need=Need.GAIN, subject=subject),)
