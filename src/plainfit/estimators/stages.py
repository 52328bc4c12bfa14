"""Both stages of a fit with instruments, from one least-squares fit that has them as terms too.

That fit makes its columns orthonormal, in order: exogenous, endogenous, instruments. Each column,
and the response, is then a short vector, and every stage and test is a projection among those. The
exogenous directions are in all of them, so the vectors here leave them out.
"""

from dataclasses import dataclass, replace
from math import inf, nan

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from plainfit.covariance.bootstrap import instrumented_columns
from plainfit.covariance.contrasts import complement
from plainfit.covariance.f_tests import JointTest, f_test
from plainfit.data.passes.dataset import Dataset
from plainfit.design.layout import layout_for
from plainfit.design.plan import Plan, plan_for
from plainfit.errors import PlainfitError, counted, listed
from plainfit.estimators.least_squares import digits_of, fit_of_plan
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.standard_errors import Covariance, FirstStage
from plainfit.linalg import ROUNDOFF, Floats, Mask
from plainfit.linalg.accuracy import SAFETY
from plainfit.linalg.solve import Solution, row_lengths
from plainfit.notes import Note

# A smaller share of a column's length is rounding.
_NO_PART = 1e-7


@dataclass(frozen=True)
class Stages:
    wide: Fit
    width: int
    """How many of its columns are the model's."""
    exogenous: int
    """How many directions are."""
    endogenous: dict[str, Floats]
    instruments: Floats
    """Orthonormal columns that span them."""
    are_used: Mask
    """The wide fit's columns that are exogenous, or instruments, and repeat no others."""
    idle: list[str]
    """The instruments that add nothing."""
    response: Floats
    fitted: Floats
    """Orthonormal columns that span the endogenous ones' fitted values, in order."""
    residual: Floats
    solution: Solution
    """In the model's own columns."""

    def with_data(self, data: Dataset | None) -> "Stages":
        return replace(self, wide=self.wide.with_data(data))

    def second_stage(self) -> Fit:
        """Its columns are the fitted values, and its residuals are the model's."""
        own, extra = self.solution, self.wide.design.layout.width - self.width
        root, kept = np.pad(own.root, ((0, extra), (0, 0))), np.pad(own.kept, (0, extra))
        fit = self._regression(self.fitted, self.residual, True, (root, kept))
        actual = np.pad(own.whitener, ((0, extra), (0, 0)))
        instrumented_columns.give(fit, (self._whitener(self.instruments), actual))
        return fit

    def first_stages(self, covariance: Covariance) -> tuple[FirstStage, ...]:
        """With several endogenous columns, each F is Sanderson and Windmeijer's conditional one."""
        found, instruments = [], self.instruments
        columns = np.array(list(self.endogenous.values())).T
        for at, name in enumerate(self.endogenous):
            # The instruments' directions that the other endogenous columns do not use up.
            others = np.delete(columns, at, axis=1)
            shared = np.linalg.lstsq(instruments.T @ others, instruments.T @ columns[:, at])[0]
            own = columns[:, at] - others @ shared
            left = own - instruments @ (along := instruments.T @ own)
            tested = complement(instruments.T @ others)
            if not np.linalg.norm(left) > _NO_PART * np.linalg.norm(own):
                found.append(FirstStage(name, inf, tested.shape[1], 0.0))
                continue
            root = self._whitener(instruments, self.wide.solution.root)
            if (self.are_used & ~self.wide.solution.kept).any():
                # An instrument that the endogenous columns add up to takes over their coefficients.
                null, unused = self.wide.solution.null, ~self.are_used
                root = root - null @ np.linalg.lstsq(null[unused], root[unused])[0]
            fit = self._regression(instruments, left, False, (root, self.are_used))
            test = self._test(fit, covariance, along @ tested, tested)
            found.append(FirstStage(name, test.f, test.df, test.p_value))
        return tuple(found)

    def wu_hausman(self, covariance: Covariance) -> JointTest:
        """Whether the first stages' residuals add to least squares on the actual columns."""
        count, size = len(self.endogenous), len(self.response)
        added, lengths, _ = np.linalg.svd(self.fitted[count:], full_matrices=False)
        added = added[:, lengths > _NO_PART]
        both = block_diag(np.eye(count), added).reshape(size, -1)
        along = self.response @ both
        fit = self._regression(both, self.response - both @ along, True)
        return self._test(fit, covariance, along[count:], np.eye(len(along))[:, count:])

    def overidentification(self, covariance: Covariance) -> tuple[JointTest, int]:
        """Whether the spare instruments explain the residuals; and the degrees of freedom left."""
        spare = complement(self.instruments.T @ self.fitted)
        fit = self._regression(self.instruments, self.residual, True)
        along = self.residual @ self.instruments @ spare
        return self._test(fit, covariance, along, spare), fit.df_residual

    def _whitener(self, directions: Floats, whole: Floats | None = None) -> Floats:
        """The exogenous directions and then these, as mixes of the wide fit's columns."""
        whole = self.wide.solution.whitener if whole is None else whole
        return np.hstack([whole[:, : self.exogenous], whole[:, self.exogenous :] @ directions])

    def _regression(
        self,
        directions: Floats,
        residual: Floats,
        of_response: bool,
        coefficients: tuple[Floats, Mask] | None = None,
    ) -> Fit:
        """On the wide fit's rows, for a covariance. It has the root and the kept columns given."""
        wide, whitener = self.wide.solution, self._whitener(directions)
        width, rank = whitener.shape
        root, kept = coefficients or (np.eye(width, rank), np.arange(width) < rank)
        shifted = of_response * wide.shifted - wide.whitener[:, self.exogenous :] @ residual
        sse = of_response * wide.sse + float(residual @ residual)
        if of_response and not self.solution.sse:
            sse = 0.0
        root = root * kept[:, None]
        solution = replace(
            wide,
            kept=kept,
            root=root,
            whitener=whitener,
            shifted=shifted,
            sse=sse,
            digits=self.solution.digits,
        )
        return self.wide.with_solution(solution, of_response)

    def _test(self, fit: Fit, covariance: Covariance, along: Floats, tested: Floats) -> JointTest:
        if not (len(along) and fit.df_residual > 0):
            return JointTest(nan, len(along), fit.df_residual, nan)
        directions = np.pad(tested, ((self.exogenous, 0), (0, 0)))
        return f_test(fit.with_errors(covariance.errors(fit)), along, directions)


@shared_result
def stages(fit: Fit) -> Stages:
    """Without its data. A loaded model is fitted again, and its whitened columns are the same."""
    return stages_of(fit.design.plan, [], fit.scanner("This").data).with_data(None)


def stages_of(plan: Plan, notes: list[Note], data: Dataset) -> Stages:
    wide = fit_of_plan(
        plan_for(plan.spec, plan.types, plan.dot, with_instruments=True), notes, data
    )
    solution, names = wide.solution, wide.design.layout.names
    plan = plan.given(wide.design.learnt)
    layout = layout_for(plan, wide.design.levels[: len(plan.factors)])
    width, terms = layout.width, plan.terms
    start = sum(column.term < terms.exogenous + terms.intercept for column in layout.columns)
    exogenous = int(np.count_nonzero(solution.kept[:start]))
    vectors = solution.factor()[:, exogenous:-1]
    places = start + np.flatnonzero(solution.kept[start:width])
    if not (count := len(places)):
        raise PlainfitError(
            f"There is nothing to instrument: {_the_rest(plan)} already give "
            f"{listed(names[start:width])}.\nAn endogenous term must vary beyond them."
        )
    # As the user wrote them: a shifted square has the first power in it.
    written = solve_triangular(solution.root[places, exogenous : exogenous + count], np.eye(count))
    written = np.pad(written, ((0, vectors.shape[1] - count), (0, 0)))
    endogenous = {names[at]: own for at, own in zip(places.tolist(), written.T, strict=True)}
    # A column's row of the whitener is at right angles to every other column. Found that way, the
    # span of instruments that nearly repeat each other keeps its digits.
    instruments, are_used = (
        complement(solution.whitener[places, exogenous:].T),
        solution.kept.copy(),
    )
    are_used[places] = False
    # One that the wide fit dropped still counts, if what it repeats is endogenous.
    for at in width + np.flatnonzero(~solution.kept[width:]):
        left = vectors[at] - instruments @ (vectors[at] @ instruments)
        left -= instruments @ (left @ instruments)
        if (length := float(np.linalg.norm(left))) > _NO_PART * wide.sums.squares[at] ** 0.5 > 0:
            instruments, are_used[at] = np.column_stack([instruments, left / length]), True
    idle = [names[at] for at in range(width, len(names)) if not are_used[at]]
    _refuse_unidentified(plan, list(endogenous), instruments, idle)

    response = vectors[-1]
    turn, strength = np.linalg.qr(instruments[:count].T)
    signs = np.sign(strength.diagonal())
    fitted, strength = instruments @ (turn * signs), strength * signs[:, None]
    residual = response.copy()
    residual[:count] -= solve_triangular(strength, response @ fitted)
    own = _solution(wide, width, exogenous, strength, response, residual)
    parts = instruments, are_used, idle, response, fitted, residual
    return Stages(wide, width, exogenous, endogenous, *parts, own)


def _solution(
    fit: Fit, width: int, exogenous: int, strength: Floats, response: Floats, residual: Floats
) -> Solution:
    """The wide fit's, less the part of it that the model leaves in its residuals."""
    wide, kept, rank = fit.solution, fit.solution.kept[:width], exogenous + len(strength)
    inverse = solve_triangular(strength, np.eye(len(strength)))
    change = block_diag(np.eye(exogenous), inverse).reshape(rank, rank)
    root, whitener = (
        np.asfortranarray(each[:width, :rank] @ change) for each in (wide.root, wide.whitener)
    )
    estimates = (wide.estimates - wide.root[:, exogenous:] @ residual)[:width]
    shifted = (wide.shifted - wide.whitener[:, exogenous:] @ residual)[:width]
    inherited, size, left = 10**-wide.digits, np.linalg.norm(response), np.linalg.norm(residual)
    freedom, weakness = fit.df_residual + wide.rank - rank, float(np.linalg.norm(inverse, 2))
    is_exact = not freedom or (not wide.sse and left <= 100 * inherited * weakness * size)
    sse = 0.0 if is_exact else wide.sse + float(left * left)
    variances = row_lengths(root) ** 2 * sse / max(freedom, 1)
    # The response's vector is worked back from coefficients, whose parts may cancel.
    cancelled = ROUNDOFF * float(np.abs(wide.shifted) @ np.sqrt(fit.sums.squares[:-1]))
    # The weaker the instruments, the further an error in the wide fit moves the estimates.
    moves = row_lengths(root[:, exogenous:]) * (size + left + cancelled / inherited) + np.abs(
        wide.estimates[:width]
    )
    moves += row_lengths(wide.root[:width, exogenous:]) * left + weakness * np.sqrt(variances)
    digits = digits_of(SAFETY * inherited * moves, estimates, variances)
    null = np.asfortranarray(wide.null[:width, : width - rank])
    return Solution(kept, estimates, root, shifted, whitener, null, sse, digits, wide.method)


def _the_rest(plan: Plan) -> str:
    return "the absorbed effects and the other terms" if plan.terms.absorbed else "the other terms"


def _refuse_unidentified(
    plan: Plan, names: list[str], instruments: Floats, idle: list[str]
) -> None:
    count, given = len(names), instruments.shape[1]
    if given < count:
        cause = f" {listed(idle)} would add nothing to {_the_rest(plan)}." if idle else ""
        raise PlainfitError(
            f"The model has {counted(count, 'endogenous column')} ({listed(names)}), and only "
            f"{counted(given, 'instrument')}.{cause}\nEach needs an instrument of its own."
        )
    if not np.linalg.svd(instruments[:count], compute_uv=False).min() > _NO_PART:
        lack = f"say nothing of {names[0]}" if count == 1 else f"cannot tell {listed(names)} apart"
        raise PlainfitError(
            f"Beyond {_the_rest(plan)}, the instruments {lack}, so there is no estimate.\n"
            "Choose instruments that go with each endogenous term."
        )
