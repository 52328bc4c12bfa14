"""What each term adds, as R's `anova` (type 1) and car's `Anova` (types 2 and 3) give it."""

from collections.abc import Iterator
from math import nan
from typing import NamedTuple

import numpy as np
import polars as pl

from plainfit.covariance.contrasts import complement
from plainfit.covariance.f_tests import f_test
from plainfit.errors import PlainfitError
from plainfit.estimators.least_squares import effects
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formula.spelling import term_label
from plainfit.inference.sum_coding import sum_coding
from plainfit.inference.wald import Submodels, lacks_errors, why_untestable
from plainfit.linalg import Floats, Indices
from plainfit.linalg.solve import NO_T
from plainfit.tables import frame

# In an exact fit, a smaller share of the model's squares is rounding.
_NO_SQUARES = 1e-26


class _Hypothesis(NamedTuple):
    directions: Floats | slice
    given: int
    """How many of the first directions belong to the terms that contain this one."""
    columns: Indices
    """The coefficients that it involves."""


def anova(fit: Fit, type: int) -> pl.DataFrame:
    if isinstance(type, bool) or type not in (1, 2, 3):
        raise PlainfitError(
            f"type is {type!r}, but must be 1, 2 or 3.\nType 1 adds the terms in order, 2 adds "
            "each after those that do not contain it, and 3 after all the others."
        )
    fit.estimator.require(Ability.SUMS_OF_SQUARES, "anova()")
    response = effects(fit)
    sse, rows, refusal = fit.solution.sse, [], None
    hypotheses = {1: _in_order, 2: _after_others, 3: _after_all}[type]
    for directions, given, columns in hypotheses(fit):
        along = response[directions] if isinstance(directions, slice) else response @ directions
        test = f_test(fit, along, directions, given)
        f, p = test.f, test.p_value
        if lacks_errors(fit, columns.tolist()):
            f, p = nan, nan
        if np.isnan(f) and sse and len(along) > given:
            refusal = refusal or why_untestable(fit, columns.tolist(), len(along))
        rows.append((len(along) - given, along[given:] @ along[given:], f, p))
    df, squares, fs, ps = np.array(rows).reshape(-1, 4).T
    if refusal and np.isnan(fs).all():
        raise PlainfitError(refusal)
    if sse:
        squares[squares < NO_T**2 * fit.residual_variance] = 0.0
    else:
        squares[squares <= _NO_SQUARES * (response @ response)] = 0.0
    before = sse + (squares[::-1].cumsum()[::-1] if type == 1 else squares)
    return frame(
        {
            "term": [*map(term_label, fit.design.plan.terms.terms), "Residuals"],
            "df": np.append(df, fit.df_residual).astype(np.int64),
            "sum_sq": np.append(squares, sse),
            "pre": np.append(squares / np.where(before * df > 0, before, nan), nan),
            "f": np.append(fs, nan),
            "p_value": np.append(ps, nan),
        }
    )


def _in_order(fit: Fit) -> Iterator[_Hypothesis]:
    layout, kept = fit.design.layout, fit.solution.kept
    start = int(fit.design.plan.terms.intercept)
    for term in range(len(fit.design.plan.terms.terms)):
        stop = start + int(kept[layout.columns_of_term(term)].sum())
        yield _Hypothesis(slice(start, stop), 0, np.flatnonzero(kept)[start:])
        start = stop


def _after_others(fit: Fit) -> Iterator[_Hypothesis]:
    layout, submodels = fit.design.layout, Submodels(fit)
    terms = [frozenset(term) for term in fit.design.plan.terms.terms]
    interactions = [(at, term) for at, term in enumerate(terms) if len(term) > 1]
    for at, term in enumerate(terms):
        columns = np.zeros(layout.width, dtype=bool)
        for other, wider in interactions:
            if term < wider:
                columns[layout.columns_of_term(other)] = True
        given = submodels.lost_without(columns)
        columns[layout.columns_of_term(at)] = True
        directions = submodels.lost_without(columns)
        if given.size:
            directions = np.hstack([given, directions @ complement(directions.T @ given)])
        yield _Hypothesis(directions, given.shape[1], np.flatnonzero(columns))


def _after_all(fit: Fit) -> Iterator[_Hypothesis]:
    """Where a cell is empty, a term keeps the part of its hypothesis that does not need it."""
    layout, submodels, coding = fit.design.layout, Submodels(fit), sum_coding(fit.design)
    for term in range(len(fit.design.plan.terms.terms)):
        own = layout.columns_of_term(term)
        mixes, columns = coding[np.sort(own)], np.zeros(layout.width, dtype=bool)
        columns[own] = True
        yield _Hypothesis(submodels.lost_under(mixes, columns), 0, np.unique(mixes.indices))
