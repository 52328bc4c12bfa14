"""Nested models, each against the one before it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import isnan, nan

import numpy as np
import polars as pl
from scipy.special import fdtrc

from plainfit.covariance import with_covariance
from plainfit.covariance.classical import Classical
from plainfit.errors import PlainfitError, counted, listed
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import Covariance, StandardErrors
from plainfit.formula import spell, without_wrapper
from plainfit.inference.nesting import Addition, addition_from_rows, addition_from_sums
from plainfit.inference.shared_rows import on_shared_rows
from plainfit.inference.wald import JointTest, f_test, lacks_errors, why_untestable
from plainfit.tables import frame

_USE_TABLE = "To set any models side by side, use plainfit.table, or the command's --table."


@dataclass(frozen=True)
class Comparison:
    table: pl.DataFrame
    errors: StandardErrors
    df_residual: float
    """The denominator's degrees of freedom in the last test."""
    notes: tuple[str, ...]


def compare(fits: Sequence[Fit]) -> pl.DataFrame:
    """A frame has no room for notes, so they are warnings."""
    result = comparison(fits)
    for note in result.notes:
        warnings.warn(note, stacklevel=3)
    return result.table


def comparison(given: Sequence[Fit]) -> Comparison:
    _refuse_unlike(given)
    covariance = _covariance_of(given)
    fits = list(given)
    found = (addition_from_sums(a, b) for a, b in pairwise(fits))
    additions = list(filter(None, found))
    if len(additions) < len(fits) - 1:
        fits = on_shared_rows(given, covariance.cluster)
        additions = list(map(_addition, pairwise(fits), pairwise(given)))
    fits[1:] = [with_covariance(fit, covariance) for fit in fits[1:]]
    last = fits[-1]
    tests = [
        _test(compact, augmented, last, addition)
        for (compact, augmented), addition in zip(pairwise(fits), additions, strict=True)
    ]
    table, notes = _table(given, fits, tests), _notes(given, last.sums.rows)
    return Comparison(table, last.errors, tests[-1][1].df_residual, notes)


def _formula(fit: Fit) -> str:
    return fit.design.plan.spec.formula


def _refuse_unlike(fits: Sequence[Fit]) -> None:
    for fit in fits:
        fit.estimator.require(Ability.SUMS_OF_SQUARES, "compare()")
    plans = [fit.design.plan for fit in fits]
    responses = list(dict.fromkeys(spell(without_wrapper(plan.terms.response)) for plan in plans))
    if len(responses) > 1:
        raise PlainfitError(
            f"The models are not nested: their responses differ ({listed(responses)}), so their "
            f"squared errors cannot be compared.\n{_USE_TABLE}"
        )
    weights = list(dict.fromkeys(plan.spec.weights or "none" for plan in plans))
    if len(weights) > 1:
        raise PlainfitError(
            f"The models' weights differ ({listed(weights)}), so their squared errors cannot be "
            f"compared.\nFit them with the same weights. {_USE_TABLE}"
        )


def _covariance_of(fits: Sequence[Fit]) -> Covariance:
    chosen = {f.errors.covariance: f.errors.label for f in fits if not f.errors.is_classical}
    if len(chosen) > 1:
        raise PlainfitError(
            f"The models' standard errors differ: {listed(list(chosen.values()))}"
            ".\nChoose one kind for the test, with with_std_errors."
        )
    return next(iter(chosen), Classical())


def _addition(pair: tuple[Fit, Fit], given: tuple[Fit, Fit]) -> Addition:
    if addition := _nested(*pair):
        return addition
    compact, augmented = (repr(_formula(fit)) for fit in given)
    if _nested(*pair[::-1]):
        raise PlainfitError(
            f"{compact} contains {augmented}, so they are in the wrong order.\n"
            "Put the compact model first, and then the one that adds to it."
        )
    raise PlainfitError(
        f"The models are not nested: {augmented} cannot make every fit that {compact} can, so no "
        f"F test compares them.\n{_USE_TABLE}"
    )


def _nested(compact: Fit, augmented: Fit) -> Addition | None:
    from_moments = addition_from_sums(compact, augmented)
    return from_moments or addition_from_rows(compact, augmented)


def _table(
    given: Sequence[Fit], fits: Sequence[Fit], tests: Sequence[tuple[float, JointTest]]
) -> pl.DataFrame:
    pre, f, p = np.array([(nan, nan, nan), *((pre, t.f, t.p_value) for pre, t in tests)]).T
    return frame(
        {
            "formula": list(map(_formula, given)),
            "parameters": [fit.solution.rank for fit in fits],
            "n": [fit.sums.rows for fit in fits],
            "sse": [fit.solution.sse for fit in fits],
            "df_residual": [fit.df_residual for fit in fits],
            "df": [None, *(test.df for _, test in tests)],
            "pre": pre,
            "f": f,
            "p_value": p,
        }
    )


def _test(
    compact: Fit, augmented: Fit, largest: Fit, addition: Addition
) -> tuple[float, JointTest]:
    """PRE and the test. As in R, classical tests all take their error from the largest model."""
    df, squares = len(addition.along), float(addition.along @ addition.along)
    sse = augmented.solution.sse
    pre = squares / (squares + sse) if compact.solution.sse else nan
    if augmented.errors.is_classical:
        variance = largest.residual_variance
        f = squares / df / variance if df and variance > 0 else nan
        freedom = largest.df_residual
        return pre, JointTest(f, df, freedom, float(fdtrc(df, freedom, f)))
    test = f_test(augmented, addition.along, addition.directions)
    if df and sse and (isnan(test.f) or lacks_errors(augmented, addition.columns)):
        raise PlainfitError(why_untestable(augmented, addition.columns, df))
    return pre, test


def _notes(given: Sequence[Fit], shared: int) -> tuple[str, ...]:
    counts = [fit.sums.rows for fit in given]
    if max(counts) == shared:
        return ()
    return (
        f"The models were fitted to different rows ({listed([f'{n:,}' for n in counts])}), so "
        f"they are compared on the {counted(shared, 'row')} that they share.",
    )
