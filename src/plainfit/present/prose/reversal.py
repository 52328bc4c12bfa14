"""A coefficient whose sign is not the one that its column has alone, and the input behind that.

Alone, column j's slope is `b[j] + sum(b[k] * cov(j, k) / var(j))` over the other columns k. The
input whose columns add most to that sum is the reason.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.inference.coefficients import t_multiplier
from plainfit.present.prose.contrasts import LEVEL, Case, Contrasts, Estimate
from plainfit.present.prose.inputs import Input


@dataclass(frozen=True)
class Reversal:
    alone: float
    """The same move's change, in a fit of that column alone."""
    reason: Input
    direction: int
    """The sign of the two columns' correlation; 0 where the reason is no plain number."""


def reversal(
    found: Contrasts, input_: Input, before: Case, after: Case, change: Estimate
) -> Reversal | None:
    """None unless both signs are clear: chance turns the sign of any slope that is near zero."""
    fit, columns, plan = found.fit, found.columns[input_], found.fit.design.plan
    others = [e for e in found.inputs if e is not input_ and e not in found.redundant]
    is_plain = (
        plan.spans_constant and fit.supports(Ability.SUMS_OF_SQUARES) and not plan.terms.offsets
    )
    is_clear = change.low > 0 or change.high < 0 or not fit.solution.sse
    if not (is_plain and is_clear and others and len(columns) == 1):
        return None
    if any(columns[0] in found.columns[other] for other in others):
        return None
    at = columns[0]
    slope = _clear_slope(fit, at)
    matrix, _ = found.combined([(1.0, [after]), (-1.0, [before])])
    distance = float(matrix.transposed_times(np.ones(1))[at])
    if not slope * distance * change.value < 0:
        return None
    products = fit.sums.centred(at)[:-1]
    pulls = np.sign(slope) * products * fit.solution.shifted
    reason = max(others, key=lambda other: pulls[found.columns[other]].sum())
    theirs = found.columns[reason]
    are_numbers = len(theirs) == 1 and not (reason.levels or input_.levels)
    direction = 0
    if are_numbers:
        low, *_, high = reason.stops
        rise, _ = found.combined([(1.0, [{reason: high}]), (-1.0, [{reason: low}])])
        rises = rise.transposed_times(np.ones(1))[theirs[0]]
        direction = int(np.sign(products[theirs[0]] * distance * rises))
    return Reversal(slope * distance, reason, direction)


def _clear_slope(fit: Fit, at: int) -> float:
    """Of the response on one column and a constant; zero if its range would include zero."""
    sums = fit.sums
    xx, yy = (float(sums.squares[k] - sums.totals[k] ** 2 / sums.weight) for k in (at, -1))
    xy = float(sums.with_response[at] - sums.totals[at] * sums.totals[-1] / sums.weight)
    if not (xx > 0 and sums.rows > 2):
        return 0.0
    error = sqrt(max(yy - xy * xy / xx, 0.0) / (sums.rows - 2) / xx)
    return xy / xx if abs(xy / xx) > t_multiplier(LEVEL, sums.rows - 2) * error else 0.0
