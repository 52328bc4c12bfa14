"""The sums of Breusch-Pagan's regression, for a fit with absorbed effects or instruments.

The squared residuals are set against the columns as they stand, since a firm's spread may grow with
its size. The effects are not among those: a level's few rows say little of its variance. Nor are
endogenous columns, which go with the errors by definition; their instruments take their place.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from plainfit.checks.sums.effects import lower_bound_hat, standardized
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats, Indices
from plainfit.summaries import merged_fields


@dataclass(frozen=True)
class SpreadSums:
    products: Floats
    """Of the constant, the squared residuals, the columns, and then the log of any weights."""
    ends: Floats
    """Each within column's square: times the constant, the squared residuals, and itself."""


def exogenous_view(fit: Fit) -> tuple[Fit, Indices]:
    """A fit with the model's residuals, and those of its columns that do not go with the errors."""
    if not fit.design.plan.terms.instruments:
        return fit, np.flatnonzero(fit.solution.kept)
    from plainfit.estimators.stages import stages

    found = stages(fit).with_data(fit.data)
    return found.second_stage(), np.flatnonzero(found.are_used)


def spread_sums(fit: Fit, columns: Indices) -> SpreadSums:
    hat = None if fit.design.absorption is None else lower_bound_hat(fit)
    # Columns of about size 1, whose fourth powers are safe.
    scales = np.sqrt(fit.sums.weight / fit.sums.squares[columns])[:, None]
    function = partial(_of_block, columns, scales, fit.residual_variance**-0.5)
    return fit.scanner("check()", hat).run(function, merged_fields)


def _of_block(columns: Indices, scales: Floats, precision: float, rows: FittedRows) -> SpreadSums:
    within, z = rows.matrix.written_out()[columns], rows.residuals * precision
    plain, counted = within.copy(), np.ones(rows.count)
    if (absorption := rows.design.absorption) is not None:
        for effects, levels in zip(absorption.effects, rows.selection.groups, strict=True):
            plain += effects[np.ix_(columns, levels)]
        z, counted = standardized(z, rows), (rows.leverage < 1).astype(float)
    weights = [] if rows.weights is None else [np.log(rows.weights)]
    every = np.vstack([counted, rows.weighted(z * z), plain * scales, *weights]) * counted
    squares = rows.weighted(np.square(within * scales)) * counted
    ends = np.vstack([np.dot(every[:2], squares.T), np.vecdot(squares, squares)])
    return SpreadSums(np.dot(every, every.T), ends)
