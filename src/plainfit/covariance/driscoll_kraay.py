"""Driscoll-Kraay errors, as fixest gives them: Newey-West's, on each period's sum of scores."""

from dataclasses import dataclass, replace
from functools import partial
from math import isqrt
from typing import Self

import numpy as np

from plainfit.covariance.bartlett import Bartlett, meat, most_rows, times_of
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.standard_errors import ErrorOptions, StandardErrors
from plainfit.notes import Note
from plainfit.summaries.groups import Groups, keys_and_codes, sums_by_group

ENOUGH_PERIODS = 20


@dataclass(frozen=True)
class DriscollKraay(Bartlett):
    name, kind, authors = "driscoll_kraay", "DK", "Driscoll-Kraay"

    @classmethod
    def chosen(cls, options: ErrorOptions) -> Self:
        if options.time is None:
            raise PlainfitError(
                "Driscoll-Kraay errors add up the rows of each period, so they need time.\n"
                "Give the column that holds it, as in time='year'."
            )
        return super().chosen(options._replace(unit=None))

    def measured(self, fit: Fit, scanner: Scanner) -> StandardErrors:
        assert self.time is not None
        found = scanner.run(partial(_by_time, self.time), Groups.merge, most_rows(fit, scanner))
        filled = np.flatnonzero(found.sums[:, 0])
        if (periods := len(filled)) < 2:
            raise PlainfitError(
                f"Driscoll-Kraay errors need several periods, but {self.time} is the same in every "
                "row used.\nFor one period, use std_errors='HC1'."
            )
        timeline = self.timeline(scanner, np.asarray(found.keys)[filled])
        lags = isqrt(isqrt(periods)) if self.lags is None else self.lags
        middle = meat(timeline.ticks, found.sums[filled, 1:].T, lags)
        middle *= (fit.sums.rows - 1) / max(fit.df_residual, 1) * periods / (periods - 1)
        chosen = replace(self, lags=lags)
        notes = list(chosen.notes_on(timeline, periods if periods >= ENOUGH_PERIODS else None))
        if periods < ENOUGH_PERIODS:
            notes.append(
                Note(
                    f"With only {periods} periods in {self.time}, Driscoll-Kraay errors tend to be "
                    "too small. If the units are many and unrelated, cluster by them instead."
                )
            )
        return StandardErrors(chosen, self.kind, middle, periods - 1, notes=tuple(notes))

    @property
    def allows_for(self) -> str:
        near = f", or {self.reach}" if self.lags else ""
        return f"errors that are alike in rows of the same {self.time}{near}"


def _by_time(time: str, rows: FittedRows) -> Groups:
    """Each time's count of rows, and then its whitened scores."""
    keys, codes = keys_and_codes(times_of(time, rows))
    scores = sums_by_group(rows.whitened(), rows.scores(), codes, len(keys))
    return Groups(keys, np.column_stack([np.bincount(codes, minlength=len(keys)), scores]))
