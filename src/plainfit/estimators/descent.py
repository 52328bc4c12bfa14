"""Reach a least-squares fit by gradient descent, and show the way there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from plainfit.data.passes.dataset import Dataset
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted, listed
from plainfit.estimators.least_squares import LeastSquares, digits_of, unshifted
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result
from plainfit.linalg import Floats, Indices
from plainfit.linalg.descent import Quadratic, descend
from plainfit.linalg.solve import row_lengths
from plainfit.notes import Note

LEAST_DIGITS = 6
# A second or two: in steps for a narrow model, and in multiplications for a wide one.
_MOST_STEPS, _MOST_WORK = 1_000_000, 10_000_000_000
# A descent that cannot finish is followed for this share of the limit, to be looked at.
_GLIMPSE = 100
_USE_EXACT = "Leave out solver to get the exact fit."


@dataclass(frozen=True)
class DescentPath:
    """The first steps are all here; later ones are ever further apart."""

    steps: Indices
    loss: Floats
    """The weighted SSE over n at each of them, like `stats.mse`."""
    coefficients: Floats
    """A row for each step and a column for each term, in the data's units. NaN if redundant."""
    least_loss: float
    """The exact fit's."""
    step_size: float
    converged: bool


@dataclass(frozen=True)
class _Standardized:
    """The kept columns but the intercept: centred if there is one, and scaled to a spread of 1."""

    fit: Fit
    columns: Indices
    means: Floats
    scales: Floats
    loss: Quadratic

    @staticmethod
    def of(fit: Fit) -> "_Standardized":
        sums, intercept = fit.sums, int(fit.design.plan.terms.intercept)
        kept = np.flatnonzero(fit.solution.kept)
        columns = kept[intercept:]
        means = intercept * sums.totals / sums.weight
        chosen = np.append(columns, fit.design.layout.width)
        products = sums.products.select(chosen).gram() / sums.weight
        covariances = products - np.outer(means[chosen], means[chosen])
        scales = np.sqrt(covariances.diagonal()[:-1])
        scaled = covariances[:-1] / scales[:, None]
        loss = Quadratic.of(scaled[:, :-1] / scales, scaled[:, -1])
        return _Standardized(fit, columns, means, scales, loss)

    @property
    def most_steps(self) -> int:
        return min(_MOST_STEPS, _MOST_WORK // max(len(self.columns), 1) ** 2)

    def shifted(self, path: Floats) -> Floats:
        """A column for each row of `path`. The intercept keeps the fit through the means."""
        shifted = np.zeros((self.fit.design.layout.width, len(path)))
        shifted[self.columns] = (path / self.scales).T
        if self.fit.design.plan.terms.intercept:
            shifted[0] = self.means[-1] - self.means[:-1] @ shifted
        return shifted

    def sse(self, path: Floats) -> Floats:
        """The least there is, and what the distance from it adds: a sum that cannot cancel."""
        solution = self.fit.solution
        # The Gram matrix itself would lose the digits along columns that nearly repeat others.
        factor = solution.factor()[self.columns, int(self.fit.design.plan.terms.intercept) :]
        apart = (path / self.scales - solution.shifted[self.columns]) @ factor
        sse: Floats = solution.sse + np.vecdot(apart, apart)
        return sse


@dataclass(frozen=True)
class GradientDescent(LeastSquares):
    name = "gradient"

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        return replace(_descended(super().fit(spec, data)), estimator=self)

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"solver": "gradient"}

    @property
    def noun(self) -> str:
        return "gradient descent on squared error"


def _descended(fit: Fit) -> Fit:
    """The same fit with the coefficients that descent reached, checked against the exact ones."""
    space = _Standardized.of(fit)
    if space.loss.steps_needed > space.most_steps:
        raise _too_slow(space)
    found = descend(space.loss, 2 * space.most_steps)
    shifted = space.shifted(found.coefficients[-1:])[:, 0]
    exact = fit.solution.estimates
    errors = np.nan_to_num(row_lengths(fit.solution.root) * fit.residual_variance**0.5)
    estimates = unshifted(fit.design, fit.solution, shifted)
    # As in the exact solver: with no error bar to dwarf it, rounding noise is not left for a zero.
    estimates[(exact == 0) & (errors == 0)] = 0.0
    own = 10**-fit.solution.digits * np.maximum(np.abs(exact), errors)
    digits = digits_of(np.abs(estimates - exact) + own, exact, errors**2)
    steps = counted(int(found.steps[-1]), "step")
    if not (found.converged and digits >= LEAST_DIGITS):
        raise PlainfitError(
            f"After {steps}, rounding keeps gradient descent from getting closer than "
            f"{counted(int(digits), 'digit')} to the exact fit, and {LEAST_DIGITS} are needed: "
            "some coefficients are tiny beside the terms that they are worked out from.\n"
            + _USE_EXACT
        )
    note = Note(
        f"Gradient descent on the standardized columns took {steps} of size "
        f"{space.loss.step_size:.3g}, and stopped when the gradient was zero but for rounding."
    )
    solution = replace(fit.solution, estimates=estimates, shifted=shifted, digits=digits)
    return replace(fit, solution=solution, notes=(*fit.notes, note))


@shared_result
def descent_path(fit: Fit) -> DescentPath:
    """Gradient descent on any least-squares fit, whether or not it gets there. It reads no rows."""
    fit.estimator.require(Ability.SUMS_OF_SQUARES, "Gradient descent")
    space = _Standardized.of(fit)
    finishes = space.loss.steps_needed <= space.most_steps
    found = descend(space.loss, 2 * space.most_steps if finishes else space.most_steps // _GLIMPSE)
    coefficients = unshifted(fit.design, fit.solution, space.shifted(found.coefficients)).T
    return DescentPath(
        steps=found.steps,
        loss=space.sse(found.coefficients) / fit.sums.rows,
        coefficients=np.where(fit.solution.kept, coefficients, np.nan),
        least_loss=fit.solution.sse / fit.sums.rows,
        step_size=space.loss.step_size,
        converged=found.converged,
    )


def _too_slow(space: _Standardized) -> PlainfitError:
    needed, names = space.loss.steps_needed, space.fit.design.layout.names
    amount = f"about {float(f'{needed:.2g}'):,.0f}" if isfinite(needed) else "endless"
    inflation = np.linalg.norm(space.fit.solution.whitener[space.columns], axis=1) * space.scales
    worst = [names[at] for at in space.columns[inflation >= inflation.max() / 3].tolist()]
    return PlainfitError(
        f"Gradient descent would need {amount} steps, and the limit for "
        f"{counted(len(space.columns), 'column')} is {space.most_steps:,}. The error hardly "
        f"changes along a mix of {listed(worst, most=5)}, as these columns nearly repeat others.\n"
        f"{_USE_EXACT}"
    )
