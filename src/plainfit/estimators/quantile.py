"""Fit a quantile, such as the median, in place of the mean."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.dataset import Dataset
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted, listed
from plainfit.estimators.held_rows import Basis, held_rows
from plainfit.estimators.least_squares import fit_least_squares
from plainfit.estimators.unshifting import digits_of, unshifted
from plainfit.fitting.fit import Fit
from plainfit.fitting.scan import Rows, Scanner
from plainfit.fitting.study import StandardErrors, Study
from plainfit.linalg import ROUNDOFF, Floats
from plainfit.linalg.quantile.cases import Cases
from plainfit.linalg.quantile.density import bandwidth, spread
from plainfit.linalg.quantile.interior import Minimum
from plainfit.linalg.quantile.search import Search, Unsolved

# Nearer than this to 0 or 1, the sums that prove a minimum are lost in rounding.
_MOST_EXTREME = 1e-6
# Fewer rows than this for each coefficient, beyond the fit, say little about their density.
_THIN_TAIL = 5
# Squares that shrink this far about a new centre have lost their digits, and are summed again.
_CANCELLED = 1e-2


def fit_quantile(spec: Spec, data: Dataset, quantile: float, std_errors: str, solver: str) -> Study:
    _check_options(spec, quantile, std_errors, solver)
    fit, data = fit_least_squares(spec, data)
    fit = replace(fit, quantile=float(quantile))
    # The work is many small products, on which BLAS's threads cost more than they save.
    with one_blas_thread():
        basis = Basis.of(fit)
        scanner = Scanner(fit.design, fit.sums, data)
        cases = held_rows(fit, basis, scanner)
        try:
            fit, errors = _solved(fit, float(quantile), basis, cases, scanner)
        except Unsolved:
            raise PlainfitError(
                f"The {quantile:g} quantile of {fit.source_name} could not be fitted exactly: "
                "rounding hides which fit is best.\nLook for values or weights that are many "
                "powers of ten from the rest, and leave those rows out with where."
            ) from None
    return Study(fit, data, errors)


def _check_options(spec: Spec, quantile: float, std_errors: str, solver: str) -> None:
    if not (isinstance(quantile, Real) and _MOST_EXTREME <= quantile <= 1 - _MOST_EXTREME):
        raise PlainfitError(
            f"quantile is {quantile!r}, but must be one number between 0 and 1, and no nearer to "
            f"either than {_MOST_EXTREME:f}.\nThe median is 0.5, and the 90th percentile 0.9."
        )
    if spec.cluster is not None:
        raise PlainfitError(
            "Clustered standard errors are for least squares, and this is a quantile fit.\n"
            "Leave out cluster or quantile."
        )
    if std_errors != "classical":
        raise PlainfitError(
            f"{std_errors} standard errors are for least squares. A quantile fit has its own, "
            "which already allow for unequal spread.\nLeave out std_errors."
        )
    if solver != "exact":
        raise PlainfitError(
            "Gradient descent needs a smooth loss, and a quantile's has a corner at every row.\n"
            "Leave out solver, and the quantile is fitted exactly."
        )


def _solved(
    fit: Fit, quantile: float, basis: Basis, cases: Cases, scanner: Scanner
) -> tuple[Fit, StandardErrors]:
    centre = _sample_quantile(cases, quantile) if fit.design.plan.spans_constant else 0.0
    baseline = centre if fit.design.plan.terms.intercept else 0.0
    fit = replace(fit, baseline_loss=cases.loss(cases.response - baseline, quantile))
    rank = fit.solution.rank
    if not (fit.solution.sse and rank):
        # Every quantile of an exact fit is that fit, and with no columns there is nothing to find.
        middle = np.full((rank, rank), 0.0 if fit.df_residual else np.nan)
        loss = fit.baseline_loss if fit.solution.sse else 0.0
        return replace(fit, loss=loss), StandardErrors("nid", middle, fit.df_residual)

    fit = _recentred(fit, centre, scanner)
    np.subtract(cases.response, centre, out=cases.response)
    search = Search(cases, quantile, bandwidth(quantile, fit.sums.rows))
    minima = search.central_minima()
    coefficients = np.mean([each.coefficients for each in minima], axis=0)
    errors = _errors(fit, basis, search)

    shifted = basis.to_shifted(coefficients)
    estimates = unshifted(fit.design, fit.solution, shifted)
    moves = _rounding(fit, basis, cases, minima, shifted)
    estimates[np.abs(estimates) <= moves] = 0.0
    shifted[(estimates == 0) & (np.abs(shifted) <= moves)] = 0.0
    residuals = cases.residuals(coefficients)
    squares = residuals**2 * cases.weights
    variances = _yardsticks(fit, errors, np.delete(squares, minima[0].on_fit))
    solution = replace(
        fit.solution,
        estimates=estimates,
        shifted=shifted,
        sse=float(squares.sum()),
        digits=min(fit.solution.digits, digits_of(moves, estimates, variances)),
    )
    notes = (*fit.notes, *_on_ties(minima))
    return replace(
        fit, solution=solution, notes=notes, loss=cases.loss(residuals, quantile)
    ), errors


def _sample_quantile(cases: Cases, quantile: float) -> float:
    """A value of the response that has the least loss."""
    response, weights = cases.response, cases.weights
    if np.ptp(weights):
        return float(np.quantile(response, quantile, method="inverted_cdf", weights=weights))
    place = int(quantile * len(response))
    return float(np.partition(response, place)[place])


def _recentred(fit: Fit, centre: float, scanner: Scanner) -> Fit:
    """An outlier can drag the mean so far that the other rows lose their digits against it."""
    design, sums = fit.design, fit.sums
    rise = design.shifts.response - centre
    totals, squares = sums.totals.copy(), sums.squares.copy()
    totals[-1] += rise * sums.weight
    squares[-1] += rise * (sums.totals[-1] + totals[-1])
    with_response = np.append((sums.with_response + rise * sums.totals)[:-1], squares[-1])
    if squares[-1] < _CANCELLED * sums.squares[-1]:
        found = scanner.run(partial(_response_sums, centre), operator.add)
        with_response, squares[-1], totals[-1] = found[:-1], found[-2], found[-1]
    return replace(
        fit,
        design=replace(design, shifts=replace(design.shifts, response=centre)),
        sums=replace(sums, totals=totals, squares=squares, with_response=with_response),
    )


def _response_sums(centre: float, rows: Rows) -> Floats:
    """About this centre: with each column, with itself, and alone."""
    response = np.subtract(rows.piece.groups[()][-1][0], centre, dtype=np.float64)
    weighted = response if rows.weights is None else response * rows.weights
    return np.append(rows.matrix.transposed_times(weighted), [response @ weighted, weighted.sum()])


def _yardsticks(fit: Fit, errors: StandardErrors, squares: Floats) -> Floats:
    """Each coefficient's variance; where it has none, what the median squared miss would give."""
    root, undefined = fit.solution.root, list(errors.undefined)
    variances: Floats = np.vecdot(root @ errors.middle, root)
    if undefined and len(squares):
        variances[undefined] = np.median(squares) * np.vecdot(root, root)[undefined]
    return variances


def _rounding(
    fit: Fit, basis: Basis, cases: Cases, minima: list[Minimum], shifted: Floats
) -> Floats:
    """The most that rounding can have moved each estimate."""
    design, solution = fit.design, fit.solution
    changes = unshifted(design, solution, basis.to_shifted(np.eye(solution.rank)), response=0.0)
    moves = np.zeros(len(shifted))
    for found in minima:
        mixed = np.abs(basis.mixes) @ np.abs(found.coefficients[basis.replaced])
        # No entry of a column is larger than its length times the root of the row's variance.
        mixing = np.sqrt(cases.variances[found.on_fit] * (mixed**2 @ fit.sums.squares[:-1]))
        noise = np.linalg.norm(found.noise + 4 * ROUNDOFF * mixing)
        reach = np.vecdot(changes, found.factor.solve(changes.T).T)
        moves = np.maximum(moves, noise * np.sqrt(np.abs(reach)))
    unshift = design.unshift()
    parts = np.abs(np.append(shifted, 1.0))
    parts[unshift.rows] += np.abs(unshift.additions.high) @ parts
    result: Floats = moves + 2 * ROUNDOFF * parts[:-1]
    return result


def _errors(fit: Fit, basis: Basis, search: Search) -> StandardErrors:
    to_whitened, root = basis.to_whitened(fit.solution.whitener), fit.solution.root
    found = spread(search, to_whitened.T @ to_whitened)
    middle = to_whitened @ found.covariance @ to_whitened.T
    undefined: list[int] = []
    if found.unmeasured.size:
        directions = np.linalg.qr(to_whitened @ found.unmeasured).Q
        # A direction with no variance at all is how a contrast is known to have no error.
        middle -= directions @ (directions.T @ middle)
        middle -= (middle @ directions) @ directions.T
        shares = np.linalg.norm(root @ directions, axis=1)
        undefined = np.flatnonzero(shares > 1e-7 * np.linalg.norm(root, axis=1)).tolist()
    notes = _on_errors(fit, search.quantile, undefined, found.crossings)
    return StandardErrors(
        "nid", (middle + middle.T) / 2, fit.df_residual, undefined=(*undefined,), notes=(*notes,)
    )


def _on_errors(fit: Fit, quantile: float, undefined: list[int], crossings: int) -> Iterator[str]:
    rows, rank = fit.sums.rows, fit.solution.rank
    tail = rows * min(quantile, 1 - quantile)
    if undefined:
        names = listed([fit.design.layout.names[at] for at in undefined])
        yield (
            f"There is no standard error for {names}: with so few rows, or so many equal values, "
            "the quantiles just above and below this one have the same fit there."
        )
    if len(undefined) == rank:
        return
    if tail < _THIN_TAIL * rank:
        side = "above" if quantile > 0.5 else "below"
        yield (
            f"The standard errors are rough: for {counted(rank, 'coefficient')}, the fit has only "
            f"about {counted(round(tail), 'row')} {side} it."
        )
    # The two fits often share a row for each coefficient, which is harmless.
    elif crossings > max(rank, rows / 100):
        yield (
            f"The standard errors are rough: in {counted(crossings, 'row')}, the fits of the "
            "quantiles just above and below this one meet or cross."
        )


def _on_ties(minima: list[Minimum]) -> Iterator[str]:
    if len(minima) == 2:
        yield (
            "Other fits have the same loss, as two middle values do in an even count. This one "
            "lies midway between the lowest and the highest of them."
        )
    elif minima[0].factor.is_singular:
        yield "Other fits have the same loss. This one lies in the midst of them."
