"""Errors that are robust to unequal spread, HC0 to HC3, as R's sandwich package gives them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plainfit.covariance.contrasts import coefficient_directions
from plainfit.covariance.row_scores import RowScores, row_scores
from plainfit.covariance.sandwich import PURPOSE, finished
from plainfit.errors import listed
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import Covariance, StandardErrors
from plainfit.notes import Note

_SLIGHT_WEIGHT, _ROUNDING_MARGIN = 1e-5, 30


@dataclass(frozen=True)
class Robust(Covariance):
    name = "robust"
    kind: str

    @classmethod
    def chosen(cls, std_errors: str, cluster: str | None) -> Self:
        return cls(std_errors)

    def errors(self, fit: Fit) -> StandardErrors:
        fit.scanner(PURPOSE)
        errors = StandardErrors(self, self.kind, np.empty((0, 0)), fit.df_residual)
        if not (fit.solution.sse and fit.solution.rank):
            return finished(fit, errors, 0.0)
        middle, scores = row_scores(fit, self.kind)
        errors = replace(errors, middle=middle)
        errors = _with_pinned_rows(fit, errors, scores) if len(scores.pinned) else errors
        return finished(fit, errors, scores.leverage)

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"std_errors": self.kind}

    def description(self, errors: StandardErrors) -> str:
        return f"robust to {self.allows_for}"

    @property
    def allows_for(self) -> str:
        return f"unequal spread ({self.kind})"


def _with_pinned_rows(fit: Fit, errors: StandardErrors, scores: RowScores) -> StandardErrors:
    weights = np.abs(coefficient_directions(fit) @ scores.directions.T).max(axis=1)
    slight = _SLIGHT_WEIGHT * weights.max()
    rows = listed([f"{row + 1:,}" for row in scores.pinned.tolist()])
    cause = f"row {rows} has" if len(scores.pinned) == 1 else f"rows {rows} have"
    cause += " leverage 1, which leaves no residual to measure error by"
    if errors.kind in ("HC0", "HC1"):
        leaning = weights > slight
        names = fit.design.layout.listed(leaning)
        note = Note("The {} error of {} is too small: {}.", errors.kind, names, cause)
        return replace(errors, notes=(note,))
    # HC2 and HC3 divide by 1 - leverage, so any weight above rounding would count in full.
    # Where rounding swamps even the largest weight, none can be told from zero.
    rounding = _ROUNDING_MARGIN * 10**-fit.solution.digits
    leaning = weights > min(rounding, slight) if weights.max() > rounding else fit.solution.kept
    names = fit.design.layout.listed(leaning)
    note = Note("There is no {} error or test for {}: {}.", errors.kind, names, cause)
    return errors.without(leaning, note)
