"""One pass that gathers every sum the checks need, and the few rows that stand out.

Rows are multiplied by the root of their weight, so a weighted fit is checked as a plain one. Each
test asks what an extra column would add to the model, and that needs only cross products:

    extras = 1, z, z², fitted², fitted³, a², b², ...     (z is the residual over sigma)

With absorbed effects, the extras' sums by level then give what the effects leave of them.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import inf, nan, sqrt

import numpy as np
from scipy.special import stdtrit

from plainfit.checks.sums.effects import ByLevel, lower_bound_hat, standardized
from plainfit.checks.sums.influence import ExtremeRows, RawColumns, coefficient_moves
from plainfit.checks.sums.powers import NextPower, next_powers, write_powers
from plainfit.checks.sums.row_order import RowOrder, order_matters
from plainfit.covariance.robust import score_products
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats
from plainfit.linalg.matrix import Matrix
from plainfit.summaries import merged_fields

# Five tests at 0.05 would alarm on a fifth of clean data sets.
ALPHA = 0.005
# A normal variable lies beyond this, on either side, 5% of the time.
_NORMAL_95 = 1.959963984540054

ONE, RESIDUAL, SQUARED, FITTED_2, FITTED_3, POWERS = range(6)
# A column with less than this share of its squares left is one that the model already has.
REPEATED = 1e-9


@dataclass(frozen=True)
class Diagnostics:
    with_model: Floats
    """Each extra column times each of the model's shifted columns."""
    with_first: Floats
    """Each extra column times the first three."""
    squares: Floats
    """Each extra column times itself."""
    absorbed: Floats
    """The part of those that absorbed effects explain."""
    by_level: ByLevel
    """Of the extras from fitted² on, until the pass is over."""
    fitted_cross: float
    """fitted² times fitted³, less what absorbed effects explain."""
    moments: Floats
    """Sums of z to the powers 0 to 4. With absorbed effects, z is `standardized`."""
    inlier_moments: Floats
    """The same without the outliers."""
    beyond: Floats
    """How many rows lie below, and above, a normal 95% range."""
    least: float
    most: float
    """The response's range."""
    sample: tuple[Floats, ...]
    """Runs of the `RawColumns` of about 2,000 rows, or of all if there are no more."""
    sample_variables: tuple[Floats, ...]
    """For the same rows: z, the root of the weight, and the variable of each of `powers`."""
    hc3: Floats | None
    """The middle of HC3's sandwich, where the whitened rows were at hand."""
    order: RowOrder
    powers: tuple[NextPower, ...]
    extremes: ExtremeRows

    def beside_model(self, fit: Fit) -> tuple[Floats, Floats]:
        """Each extra column along the model's orthonormal ones, and the squares that are left.

        Those are NaN where the model already has the column.
        """
        along = self.with_model @ fit.solution.whitener
        left = self.squares - self.absorbed - np.vecdot(along, along)
        return along, np.where(left > REPEATED * self.squares, left, np.nan)


@dataclass(frozen=True)
class _Setup:
    """What a block needs to know of the fit."""

    sigma: float
    fitted_centre: float
    fitted_scale: float
    powers: tuple[NextPower, ...]
    outlier_square: float
    moves: Floats
    raw: RawColumns
    order_hat: Hat | None
    """The hat, if the order of the predictors matters."""


def diagnostics(fit: Fit, purpose: str = "check()") -> Diagnostics:
    fit.estimator.require(Ability.CHECKS, purpose)
    fit.scanner(purpose)
    return _diagnostics(fit)


@shared_result
def _diagnostics(fit: Fit) -> Diagnostics:
    setup = _setup(fit)
    scanner = fit.scanner("check()", lower_bound_hat(fit)).in_order()
    sums: Diagnostics = scanner.run(partial(_of_block, setup), partial(_merge, setup.order_hat))
    if sums.by_level.factors:
        explained = sums.by_level.explained(fit, sums.squares[FITTED_2:])
        absorbed = np.pad(explained.diagonal(), (FITTED_2, 0))
        sums = replace(sums, absorbed=absorbed, fitted_cross=sums.fitted_cross - explained[0, 1])
    return replace(sums, by_level=ByLevel(), extremes=sums.extremes.pruned())


def _setup(fit: Fit) -> _Setup:
    sums, centre, is_plain = fit.overall_sums, 0.0, fit.design.absorption is None
    if not is_plain:
        centre = float(sums.totals[-1]) / sums.weight
    elif fit.design.plan.spans_constant:
        centre = float(sums.totals[:-1] @ fit.solution.shifted) / sums.weight
    total = sums.squares[-1] / sums.weight
    variance = total - fit.solution.sse / sums.weight - centre**2
    return _Setup(
        # Dividing by infinity clears an exact fit's rounding, and fitted values that never vary.
        sigma=sqrt(fit.residual_variance) if fit.solution.sse else inf,
        fitted_centre=centre,
        fitted_scale=sqrt(variance) if variance > 1e-12 * total else inf,
        powers=next_powers(fit.design),
        outlier_square=_outlier_square(fit),
        moves=coefficient_moves(fit),
        raw=RawColumns.of_fit(fit),
        order_hat=fit.hat if is_plain and order_matters(fit) else None,
    )


def _outlier_square(fit: Fit) -> float:
    """The squared standardized residual at which Bonferroni's test reaches ALPHA."""
    df = fit.df_residual
    t = float(stdtrit(df - 1, ALPHA / (2 * fit.sums.rows))) if df > 1 else nan
    return df * t * t / (df - 1 + t * t)


def _of_block(setup: _Setup, rows: FittedRows) -> Diagnostics:
    roots = None if rows.weights is None else np.sqrt(rows.weights)
    # First, so that the extras can reuse the memory that this frees.
    is_split = rows.hat is not None and rows.hat.coded_inverse is not None
    has_effects = rows.design.absorption is not None
    hc3 = None if is_split or has_effects else score_products(rows, "HC3").gram()
    leverage, extras = rows.leverage, _extras(setup, rows, roots)
    z, squared = extras[RESIDUAL], extras[SQUARED]
    # np.dot lets other threads run, where `@` with a small result holds them up.
    with_first = np.array([np.dot(extras, column) for column in extras[:FITTED_2]]).T
    sample = rows.drawn(setup.raw.sampler)
    extremes, outliers = ExtremeRows.of(
        rows, z, squared, leverage, setup.outlier_square, setup.moves, setup.raw, sample
    )
    even, moments = z, _moments(with_first)
    if has_effects:
        even = standardized(z, rows)
        moments = _power_sums(even[leverage < 1])
    # Summed afresh, since a wild row's fourth power can swamp all the others.
    inlier_moments = _power_sums(np.delete(even, outliers)) if outliers.size else moments
    weighted = extras if roots is None else extras * roots
    response = rows.selection.response
    scales = np.ones(len(sample)) if roots is None else roots[sample]
    trends = np.array(
        [z[sample], scales, *(power.variable(rows, sample) for power in setup.powers)]
    )
    return Diagnostics(
        with_model=with_model(rows.matrix, weighted),
        with_first=with_first,
        squares=np.vecdot(extras, extras),
        fitted_cross=float(np.dot(extras[FITTED_2], extras[FITTED_3])),
        absorbed=np.zeros(len(extras)),
        by_level=ByLevel.of(rows, weighted[FITTED_2:]),
        moments=moments,
        inlier_moments=inlier_moments,
        beyond=np.array(list(map(np.count_nonzero, (even < -_NORMAL_95, even > _NORMAL_95)))),
        least=float(response.min()) if rows.count else inf,
        most=float(response.max()) if rows.count else -inf,
        sample=(setup.raw.of(rows, sample),),
        sample_variables=(trends,),
        hc3=hc3,
        order=RowOrder.of(rows, z, roots, setup.order_hat),
        powers=setup.powers,
        extremes=extremes,
    )


def _extras(setup: _Setup, rows: FittedRows, roots: Floats | None) -> Floats:
    extras = np.empty((POWERS + len(setup.powers), rows.count))
    extras[ONE] = 1.0
    z = np.multiply(rows.residuals, 1 / setup.sigma, out=extras[RESIDUAL])
    if rows.design.absorption is None:
        fitted = rows.shifted_fit - setup.fitted_centre
    else:
        fitted = rows.net_response - rows.design.shifts.response - setup.fitted_centre
        fitted -= rows.residuals
    fitted *= 1 / setup.fitted_scale
    np.multiply(np.square(fitted, out=extras[FITTED_2]), fitted, out=extras[FITTED_3])
    write_powers(setup.powers, rows, extras[POWERS:])
    if roots is not None:
        z *= roots
        extras[FITTED_2:] *= roots
    np.square(z, out=extras[SQUARED])
    return extras


def _moments(products: Floats) -> Floats:
    return np.array([*products[ONE, :FITTED_2], *products[SQUARED, RESIDUAL:FITTED_2]])


def _power_sums(z: Floats) -> Floats:
    squared = z * z
    return np.array([len(z), z.sum(), squared.sum(), np.dot(squared, z), np.dot(squared, squared)])


def with_model(matrix: Matrix, extras: Floats) -> Floats:
    if matrix.coded:
        coded = matrix.coded_only()
        result = np.array([coded.transposed_times(column) for column in extras])
    else:
        result = np.empty((len(extras), matrix.width))
    # BLAS multiplies four rows at a time, and is twice as slow with some left over.
    odd = len(extras) % 4
    result[odd:, matrix.dense_columns] = np.dot(matrix.dense, extras[odd:].T).T
    for at in range(odd):
        result[at, matrix.dense_columns] = np.dot(matrix.dense, extras[at])
    return result


def _merge(hat: Hat | None, a: Diagnostics, b: Diagnostics) -> Diagnostics:
    hc3 = None if a.hc3 is None or b.hc3 is None else a.hc3 + b.hc3
    least, most, order = min(a.least, b.least), max(a.most, b.most), a.order.merge(b.order, hat)
    return merged_fields(a, b, least=least, most=most, hc3=hc3, order=order, powers=a.powers)
