"""How far the fit misses, beside how far a guess that uses no predictor would."""

from dataclasses import dataclass
from math import copysign, sqrt

from plainfit.estimators.least_squares import explained_squares
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit


@dataclass(frozen=True)
class Misses:
    """Weighted root mean squares, on the scale of the fit and net of any offset."""

    model: float
    mean: float
    """Of guessing the mean for every row."""


@dataclass(frozen=True)
class Correlation:
    """Of the response with a lone numeric column. The deviations divide by n - 1."""

    column: str
    r: float
    column_sd: float
    response_sd: float


def misses(fit: Fit) -> Misses:
    sums = fit.sums
    if fit.design.plan.terms.intercept:
        total = explained_squares(fit) + fit.solution.sse
    else:
        total = max(float(sums.squares[-1] - sums.totals[-1] ** 2 / sums.weight), 0.0)
    return Misses(sqrt(fit.solution.sse / sums.weight), sqrt(total / sums.weight))


def correlation(fit: Fit) -> Correlation | None:
    """None unless the fit is a least-squares line with an intercept, which misses some rows."""
    sums, layout, terms = fit.sums, fit.design.layout, fit.design.plan.terms
    is_line = terms.intercept and layout.width == fit.solution.rank == 2 and not terms.offsets
    if (
        not (is_line and fit.supports(Ability.SUMS_OF_SQUARES) and fit.solution.sse)
        or layout.columns[1].cell
    ):
        return None
    explained = explained_squares(fit)
    total = explained + fit.solution.sse
    squares = float(sums.squares[1] - sums.totals[1] ** 2 / sums.weight)
    divisor = sums.weight * (sums.rows - 1) / sums.rows
    r = copysign(sqrt(explained / total), fit.solution.estimates[1])
    return Correlation(layout.names[1], r, sqrt(squares / divisor), sqrt(total / divisor))
