"""Fit a quantile, such as the median, in place of the mean."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import isfinite, log, nan
from numbers import Real

import numpy as np

from plainfit import formatting
from plainfit.covariance.classical import Native
from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.dataset import Dataset
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted, listed
from plainfit.estimators.held_rows import Basis, held_rows, recentred, response_quantile
from plainfit.estimators.least_squares import LeastSquares, digits_of, unshifted
from plainfit.fitting.estimator import Estimator, Stats, Words, against_zero
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.linalg import ROUNDOFF, Floats
from plainfit.linalg.quantile.density import bandwidth, spread
from plainfit.linalg.quantile.interior import Cases, Minimum
from plainfit.linalg.quantile.search import QuantileSearch, Unsolved
from plainfit.notes import Note

# Nearer than this to 0 or 1, the sums that prove a minimum are lost in rounding.
_MOST_EXTREME = 1e-6
# Fewer rows than this for each coefficient, beyond the fit, say little about their density.
_THIN_TAIL = 5
NID = Native("robust to unequal spread (nid)")


@dataclass(frozen=True, kw_only=True, repr=False)
class QuantileStats(Stats):
    """Sigma, R² and F belong to least squares, and are NaN. The likelihood is quantreg's."""

    quantile: float
    loss: float
    """The minimum: the weighted sum of each residual times `quantile - (residual < 0)`."""
    r1: float
    """Koenker and Machado's: the share of the loss that the predictors remove."""


@dataclass(frozen=True)
class Quantile(Estimator):
    name = "quantile"
    method = "Quantile regression"
    family = "a quantile fit"
    quantile: float
    loss: float = nan
    """The minimum: the weighted sum of the check loss."""
    baseline_loss: float = nan
    """The same with the intercept alone, or with no term if the model has no intercept."""

    def __post_init__(self) -> None:
        share = self.quantile
        if not (isinstance(share, Real) and _MOST_EXTREME <= share <= 1 - _MOST_EXTREME):
            raise PlainfitError(
                f"quantile is {share!r}, but must be one number between 0 and 1, and no nearer to "
                f"either than {_MOST_EXTREME:f}.\nThe median is 0.5, and the 90th percentile 0.9."
            )
        if self.loss < 0 or self.baseline_loss < 0:
            raise ValueError("a loss is never negative")

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        fit = LeastSquares().fit(spec, data)
        # The work is many small products, on which BLAS's threads cost more than they save.
        with one_blas_thread():
            try:
                return _solved(fit, float(self.quantile))
            except Unsolved:
                raise PlainfitError(
                    f"The {self.quantile:g} quantile of {fit.source_name} could not be fitted "
                    "exactly: rounding hides which fit is best.\nLook for values or weights that "
                    "are many powers of ten from the rest, and leave those rows out with where."
                ) from None

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"quantile": self.quantile}

    @property
    def noun(self) -> str:
        return f"a fit of the {self.quantile:g} quantile"

    @property
    def fitted(self) -> str:
        return f"The {'median' if self.quantile == 0.5 else f'{self.quantile:g} quantile'}, fitted"

    @property
    def fitted_quantile(self) -> float:
        return self.quantile

    def statistics(self, fit: Fit) -> QuantileStats:
        stats, share, log_likelihood = super().statistics(fit), self.quantile, nan
        if self.loss:
            log_density = log(share * (1 - share) * stats.n / self.loss) - 1
            log_likelihood = fit.sums.log_weights + stats.n * log_density
        r1 = max(1 - self.loss / self.baseline_loss, 0.0) if self.baseline_loss else nan
        stats = stats.with_likelihood(log_likelihood, fit.solution.rank)
        r1 *= bool(stats.df_model)
        return QuantileStats(**vars(stats), quantile=share, loss=self.loss, r1=r1)

    def share_explained(self, fit: Fit) -> tuple[float, str]:
        return self.statistics(fit).r1, "of the loss removed (R1)"

    def measures(self, fit: Fit) -> Iterator[tuple[str, str]]:
        stats, mean_loss = self.statistics(fit), self.loss / fit.sums.weight
        is_median = self.quantile == 0.5
        if stats.df_model and isfinite(stats.r1):
            meaning = f"the share of {'absolute error' if is_median else 'the loss'} removed"
            yield "R1", f"{formatting.share(stats.r1)} ({meaning}){against_zero(fit)}"
        if is_median:
            yield "Mean absolute error", formatting.number(2 * mean_loss)
        else:
            costs = f"a miss counts {self.quantile:g} above the fit, {1 - self.quantile:g} below"
            yield "Mean loss", f"{formatting.number(mean_loss)} ({costs})"

    def in_words(self, fit: Fit, words: Words, has_ties: bool) -> Iterator[str]:
        plan, stats = fit.design.plan, self.statistics(fit)
        guess = "zero" if not plan.terms.intercept else "one value"
        guess = f"the offset plus {guess}" if plan.terms.offsets else guess
        weighted, removed = "weighted " if plan.spec.weights else "", formatting.percent(stats.r1)
        if self.quantile != 0.5:
            below = formatting.percent(words.response.quantile(self.quantile), 6)
            about = "At most" if has_ties else "About"
            if plan.spans_constant:
                yield f"{about} {below} of the {weighted}rows lie below the prediction."
            else:
                yield f"The fit aims to have {below} of the {weighted}rows below it."
            if stats.df_model:
                yield f"It removes {removed} of the loss from guessing {guess} for every row."
            return
        own = words.size(2 * self.loss / fit.sums.weight)
        other = words.size(2 * self.baseline_loss / fit.sums.weight)
        error = f"The {weighted}mean absolute error is {own}{words.scale}"
        guess = "the median" if guess == "one value" else guess
        if stats.df_model:
            yield f"{error}, against {other} from guessing {guess} for every row: {removed} less."
        else:
            yield f"{error}, which is the mark for a model with predictors to beat."


def _solved(fit: Fit, quantile: float) -> Fit:
    basis = Basis.of(fit)
    cases = held_rows(fit, basis, fit.hat)
    centre = response_quantile(cases, quantile) if fit.design.plan.spans_constant else 0.0
    baseline = centre if fit.design.plan.terms.intercept else 0.0
    baseline_loss = cases.loss(cases.response - baseline, quantile)
    rank = fit.solution.rank
    if not (fit.solution.sse and rank):
        # Every quantile of an exact fit is that fit, and with no columns there is nothing to find.
        middle = np.full((rank, rank), 0.0 if fit.df_residual else np.nan)
        found = Quantile(quantile, baseline_loss if fit.solution.sse else 0.0, baseline_loss)
        errors = StandardErrors(NID, "nid", middle, fit.df_residual)
        return replace(fit, estimator=found, errors=errors)

    fit = recentred(fit, cases, centre)
    search = QuantileSearch(cases, quantile, bandwidth(quantile, fit.sums.rows))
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
    found = Quantile(quantile, cases.loss(residuals, quantile), baseline_loss)
    return replace(fit, solution=solution, estimator=found, errors=errors, notes=notes)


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
    parts = design.unshift().reach(np.append(shifted, 1.0))
    return moves + 2 * ROUNDOFF * parts[:-1]


def _errors(fit: Fit, basis: Basis, search: QuantileSearch) -> StandardErrors:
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
    errors = StandardErrors(NID, "nid", (middle + middle.T) / 2, fit.df_residual)
    return replace(errors, undefined=tuple(undefined), notes=tuple(notes))


def _on_errors(fit: Fit, quantile: float, undefined: list[int], crossings: int) -> Iterator[Note]:
    rows, rank = fit.sums.rows, fit.solution.rank
    tail = rows * min(quantile, 1 - quantile)
    if undefined:
        names = listed([fit.design.layout.names[at] for at in undefined])
        yield Note(
            f"There is no standard error for {names}: with so few rows, or so many equal values, "
            "the quantiles just above and below this one have the same fit there."
        )
    if len(undefined) == rank:
        return
    if tail < _THIN_TAIL * rank:
        side = "above" if quantile > 0.5 else "below"
        yield Note(
            f"The standard errors are rough: for {counted(rank, 'coefficient')}, the fit has only "
            f"about {counted(round(tail), 'row')} {side} it."
        )
    # The two fits often share a row for each coefficient, which is harmless.
    elif crossings > max(rank, rows / 100):
        yield Note(
            f"The standard errors are rough: in {counted(crossings, 'row')}, the fits of the "
            "quantiles just above and below this one meet or cross."
        )


def _on_ties(minima: list[Minimum]) -> Iterator[Note]:
    if len(minima) == 2:
        yield Note(
            "Other fits have the same loss, as two middle values do in an even count. This one "
            "lies midway between the lowest and the highest of them."
        )
    elif minima[0].factor.is_singular:
        yield Note("Other fits have the same loss. This one lies in the midst of them.")
