"""Huber's M-estimator, as MASS's `rlm` defines it, solved to convergence.

A residual within 1.345 scales of zero counts as its square, and one beyond only in proportion to
its size. The scale is the median absolute residual over 0.6745. With a scale of 1:

    residual   0.5   -1   4       50
    its pull   0.5   -1   1.345   1.345

The fit is where the pulls balance, at the scale that its own residuals give.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from plainfit import formatting
from plainfit.covariance.classical import Native
from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.dataset import Dataset
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted
from plainfit.estimators.held_rows import Basis, held_rows, recentred, response_quantile
from plainfit.estimators.least_squares import LeastSquares, digits_of, unshifted
from plainfit.fitting.estimator import Ability, Estimator, Stats, Words
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.linalg import ROUNDOFF, Floats
from plainfit.linalg.cholesky import factored
from plainfit.linalg.quantile.interior import Cases
from plainfit.linalg.solve import row_lengths
from plainfit.notes import Note

# This bend loses 5% of least squares' precision on normal errors, whose median size is the second.
_BEND, _NORMAL_MEDIAN = 1.345, 0.6745
_MOST_STEPS, _PATIENT_STEPS = 2_000, 3
# The curvature that a step gives to rows beyond the bend: Newton's none, up to reweighting's whole.
_DAMPINGS = (1e-6, 1e-3, 0.05, 1.0)
# A scale that shrinks to zero may stall at this share of a small difference between responses.
_NO_SCALE = 1e-9
_ERRORS = Native("Huber's, which assume an even spread")


@dataclass(frozen=True, kw_only=True, repr=False)
class HuberStats(Stats):
    """Sigma, R², F and the likelihood belong to least squares, and are NaN."""

    scale: float
    downweighted: int


@dataclass(frozen=True)
class Huber(Estimator):
    name = "huber"
    abilities = frozenset({Ability.WALD_TESTS})
    method = "Robust regression"
    family = "a Huber fit"
    fitted = "Fitted by Huber's loss"
    statistic = "typical value"
    scale: float = nan
    downweighted: int = 0
    """The rows beyond the bend."""

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        fit = LeastSquares().fit(spec, data)
        if not fit.solution.sse:
            errors = replace(fit.errors, covariance=_ERRORS, kind="Huber")
            return replace(fit, estimator=Huber(0.0), errors=errors)
        with one_blas_thread():
            return _solved(fit)

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"loss": "huber"}

    def statistics(self, fit: Fit) -> HuberStats:
        stats = vars(super().statistics(fit))
        return HuberStats(**stats, scale=self.scale, downweighted=self.downweighted)

    def measures(self, fit: Fit) -> Iterator[tuple[str, str]]:
        whose = ", for a weight of 1" if fit.design.plan.spec.weights else ""
        yield "Scale", f"{formatting.number(self.scale)} (a robust residual SD{whose})"
        rows = f"{self.downweighted:,} of {counted(fit.sums.rows, 'row')}"
        yield "Downweighted", f"{rows} (with normal errors, about 18% would be)"

    def in_words(self, fit: Fit, words: Words, has_ties: bool) -> Iterator[str]:
        if self.scale and self.downweighted:
            whose = ", for a weight of 1," if fit.design.plan.spec.weights else ""
            yield (
                f"A row that misses by more than {words.size(_BEND * self.scale)}{words.scale}"
                f"{whose} pulls on the fit no harder than one that misses by just that. "
                f"That holds back {self.downweighted:,} of the {counted(fit.sums.rows, 'row')}. "
                "A row with far-out predictors can still tilt the fit."
            )


class _Point(NamedTuple):
    coefficients: Floats
    residuals: Floats
    """Times the roots of the weights."""
    scale: float
    noise: float
    """What rounding may leave in a typical residual."""
    total_noise: float
    """The length of what it may leave in them all, which a few rows may dominate."""


def _solved(fit: Fit) -> Fit:
    basis, rows, rank = Basis.of(fit), fit.sums.rows, fit.solution.rank
    cases = held_rows(fit, basis)
    if fit.design.plan.spans_constant:
        fit = recentred(fit, cases, response_quantile(cases, 0.5))
    found = _minimum(cases)
    if found is None:
        raise PlainfitError(
            f"The Huber fit of {fit.source_name} did not settle.\nLook for values that are many "
            "powers of ten from the rest, use fewer terms, or fit the median with quantile=0.5."
        )
    bend = _BEND * found.scale
    inside = int(np.count_nonzero(np.abs(found.residuals) <= max(bend, found.noise)))
    pulls, share = found.residuals.clip(-bend, bend), inside / rows
    # Huber's correction for a small sample (Robust Statistics, 1981, section 7.6).
    correction = 1 + rank * (1 - share) / share / (rows - 1)
    variance = float(pulls @ pulls) / fit.df_residual * (correction / share) ** 2
    errors = StandardErrors(_ERRORS, "Huber", np.array(variance or nan), fit.df_residual)
    if not found.scale:
        note = Note(
            "Over half of the rows lie on the fit, to nine digits or more. So the scale is 0, and "
            "there are no standard errors. For ones that use the other rows, fit without loss."
        )
        errors = errors.without(fit.solution.kept, note)

    shifted, sizes = basis.to_shifted(found.coefficients), row_lengths(fit.solution.root)
    estimates = unshifted(fit.design, fit.solution, shifted)
    converting = 2 * ROUNDOFF * fit.design.unshift().reach(np.append(shifted, 1.0))[:-1]
    moves = 4 * found.total_noise / share * sizes + converting
    only_rounding = 4 * found.noise * sqrt(rows) / share * sizes + converting
    estimates[np.abs(estimates) <= only_rounding] = 0.0
    solution = replace(
        fit.solution,
        estimates=estimates,
        shifted=shifted,
        sse=float(found.residuals @ found.residuals),
        digits=min(fit.solution.digits, digits_of(moves, estimates, variance * sizes**2)),
    )
    huber, notes = Huber(found.scale, rows - inside), (*fit.notes, *_on_ties(cases, found))
    return replace(fit, solution=solution, estimator=huber, errors=errors, notes=notes)


def _on_ties(cases: Cases, found: _Point) -> Iterator[Note]:
    inside = np.abs(found.residuals) <= _BEND * found.scale
    if found.scale and factored(cases.matrix, cases.weights * inside).is_singular:
        yield Note(
            "Other fits are as good: some coefficient rests only on rows that are held back, as "
            "in a level of two rows far apart. Its standard error does not allow for that."
        )


def _minimum(cases: Cases) -> _Point | None:
    """From least squares, by Newton steps. The scale moves whenever they have all but ended."""
    matrix, rows, roots = cases.matrix, cases.matrix.rows, np.sqrt(cases.weights)
    gram = factored(matrix, cases.weights)
    lengths, some = np.sqrt(gram.gram.diagonal()), np.arange(0, rows, rows // 256 + 1)
    sample = matrix.taken(some)
    coefficients = cases.least_squares(gram)
    residuals = cases.residuals(coefficients) * roots
    # Where most responses are equal, the scale and the coefficients vanish together.
    others = np.abs(cases.response * roots)[cases.response != 0]
    least = float(np.partition(others, len(others) // 10)[len(others) // 10]) if len(others) else 0

    def pull(scale: float) -> Floats:
        return matrix.transposed_times(residuals.clip(-_BEND * scale, _BEND * scale) * roots)

    search, scale, beyond, curvature = _ScaleSearch(), 0.0, np.empty(0, dtype=bool), gram
    for _ in range(_MOST_STEPS):
        sizes = np.abs(residuals)
        measured, gradient = _median(sizes) / _NORMAL_MEDIAN, pull(scale)
        typical = _median(sample.term_sizes(coefficients) * roots[some])
        noise = 16 * ROUNDOFF * (least + measured + typical)
        total_noise = noise * sqrt(rows) + 16 * ROUNDOFF * float(lengths @ np.abs(coefficients))
        if measured <= 4 * noise:
            is_zero = measured <= 1e-6 * least
            return _Point(coefficients, residuals, 0.0, 4 * noise, total_noise) if is_zero else None
        gap, step = abs(measured - scale), curvature.solve(gradient)
        is_near = step @ gram.gram @ step <= (gap / 10) ** 2
        if is_near or gradient @ gram.solve(gradient) <= total_noise**2:
            if search.high - search.low <= noise < gap / 1_000:
                search = _ScaleSearch()  # misled by a fit that had not ended after all
            if gap <= min(noise, scale / 1_000) or search.high - search.low <= noise:
                if measured > _NO_SCALE * least:
                    return _Point(coefficients, residuals, measured, noise, total_noise)
                return _Point(coefficients, residuals, 0.0, 10 * measured, total_noise + measured)
            scale = search.next(scale, measured) if scale else measured
            gradient = pull(scale)
        bend, before = _BEND * scale, beyond
        beyond = sizes > bend
        for damping in _DAMPINGS:
            if damping > _DAMPINGS[0] or not np.array_equal(before, beyond):
                shares = np.where(beyond, damping * bend / np.maximum(sizes, bend), 1.0)
                curvature = factored(matrix, cases.weights * shares)
            moved = coefficients + curvature.solve(gradient)
            after = cases.residuals(moved) * roots
            if _rise(residuals, after, bend) <= total_noise * bend:
                break
        coefficients, residuals = moved, after
        beyond = beyond if damping == _DAMPINGS[0] else beyond[:0]
    return None


@dataclass
class _ScaleSearch:
    """For the scale that its own fit measures. It starts as rlm does, and goes on by secants."""

    low: float = 0.0
    high: float = np.inf
    tried: list[tuple[float, float]] = field(default_factory=list)

    def next(self, scale: float, measured: float) -> float:
        gap = measured - scale
        self.low, self.high = (scale, self.high) if gap > 0 else (self.low, scale)
        self.tried.append((scale, gap))
        wanted = measured
        if len(self.tried) > _PATIENT_STEPS:
            earlier, earlier_gap = self.tried[-2]
            slope = (gap - earlier_gap) / (scale - earlier)
            secant = scale - gap / slope if slope < 0 else gap * np.inf
            wanted = min(max(secant, measured / 2), 2 * measured)
        return wanted if self.low < wanted < self.high else (self.low + self.high) / 2


def _median(sizes: Floats) -> float:
    upper = len(sizes) // 2
    ordered = np.partition(sizes, upper)
    return float(ordered[upper] + (ordered[upper] if len(sizes) % 2 else ordered[:upper].max())) / 2


def _rise(before: Floats, after: Floats, bend: float) -> float:
    """In the loss, summed as differences, which an outlier's own loss cannot swamp."""
    old, new = before.clip(-bend, bend), after.clip(-bend, bend)
    return float((new - old) @ (before - (new + old) / 2) + new @ (after - before))
