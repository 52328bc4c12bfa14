"""What is left of the diagnostics pass's extra columns once the model's own are taken out."""

from dataclasses import dataclass

import numpy as np

from plainfit.checks.sums.diagnostics import Diagnostics
from plainfit.fitting.fit import Fit
from plainfit.linalg import Floats

# A column with less than this share of its squares left is one that the model already has.
REPEATED = 1e-9


@dataclass(frozen=True)
class Extras:
    along: Floats
    """Each extra column along each of the model's orthonormal columns."""
    left: Floats
    """The squares left of each; NaN where the model already has the column."""

    @classmethod
    def of(cls, fit: Fit, sums: Diagnostics) -> "Extras":
        along = sums.with_model @ fit.solution.whitener
        left = sums.squares - np.vecdot(along, along)
        return cls(along, np.where(left > REPEATED * sums.squares, left, np.nan))
