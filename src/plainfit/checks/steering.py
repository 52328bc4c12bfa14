"""A few far rows tilt the whole fit, and the residuals then seem to curve, fan out or drift.

Where there are such rows, the model is fitted again without them to see what remains.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb, isfinite

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from plainfit.checks import remedies
from plainfit.checks.sums.diagnostics import ALPHA, Diagnostics
from plainfit.checks.sums.raw_columns import RawColumns
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError
from plainfit.estimators.least_squares import LeastSquares
from plainfit.fitting.fit import Fit
from plainfit.formula import Column, spell, spell_number
from plainfit.formula.term_text import spell_model, spell_term

_MOST_ROWS = 5
# An outlier is tried if it holds much of the squared error; or some, with a Cook's distance of 1
# or, in a wide model, this pull.
_STRONG_PULL, _SOME_ERROR, _MUCH_ERROR = 10, 0.01, 0.25
# Far rows that agree hide each other's residuals, so these need only a little pull. They have this
# leverage, and this many times the mean.
_SOME_PULL, _FAR_LEVERAGE, _FAR_MULTIPLE = 0.2, 0.1, 8
# A row is told from the others by its values in this many columns.
_TELLING_COLUMNS = 8


@dataclass(frozen=True)
class Steering:
    rows: tuple[int, ...]
    """Among the input rows, from 1."""
    without: Fit


def steering(fit: Fit, sums: Diagnostics) -> Iterator[Steering]:
    """The row of most pull, and then all the suspects, if they lie far from the others' fit."""
    suspects = _suspects(fit, sums.standouts.rows)
    for count in sorted({min(len(suspects), 1), len(suspects)} - {0}):
        without = _without(fit, suspects[:count])
        if without is not None and _are_outliers(fit, without):
            yield Steering(tuple(sorted((suspects["place"][:count] + 1).tolist())), without)


def _suspects(fit: Fit, rows: NDArray[np.void]) -> NDArray[np.void]:
    pull = np.where(rows["sets"] >= 0, np.inf, rows["pull"])
    share = rows["outlier"] * rows["scaled"] ** 2 / fit.df_residual
    wild = share >= np.where(pull >= min(fit.solution.rank, _STRONG_PULL), _SOME_ERROR, _MUCH_ERROR)
    least = max(_FAR_LEVERAGE, _FAR_MULTIPLE * fit.solution.rank / fit.sums.rows)
    far = (rows["odds"] / (1 + rows["odds"]) >= least) | (rows["sets"] >= 0)
    at = np.flatnonzero(wild | (far & (pull >= _SOME_PULL)))
    return rows[at[np.argsort(-pull[at], kind="stable")[:_MOST_ROWS]]]


def _without(fit: Fit, rows: NDArray[np.void]) -> Fit | None:
    """None if their values do not single these rows out, or the others cannot be fitted."""
    plan = fit.design.plan
    names = RawColumns.of_fit(fit).names[:_TELLING_COLUMNS]
    matches = [
        " and ".join(
            f"{spell(Column(name))} == {spell_number(value)}"
            for name, value in zip(names, values, strict=False)
            if isfinite(value)
        )
        for values in rows["values"].tolist()
    ]
    if not all(matches):
        return None
    spelled = spell_model(plan.terms, map(spell_term, plan.terms.terms))
    spec = Spec(
        spelled if plan.dot else plan.spec.formula,
        remedies.narrowed(plan, f"not ({' or '.join(matches)})"),
        plan.spec.weights,
        plan.spec.cluster,
    )
    try:
        without = LeastSquares().fit(spec, fit.scanner("check()").data)
    except PlainfitError:
        return None
    return without if without.sums.rows == fit.sums.rows - len(rows) else None


def _are_outliers(fit: Fit, without: Fit) -> bool:
    """Bonferroni's test, over every set of as many rows."""
    count, left = fit.sums.rows - without.sums.rows, without.solution.sse
    if without.solution.rank < fit.solution.rank or not without.df_residual:
        return False
    if not left:
        return True
    f = (fit.solution.sse - left) / count / (left / without.df_residual)
    return bool(fdtrc(count, without.df_residual, f) * comb(fit.sums.rows, count) < ALPHA)
