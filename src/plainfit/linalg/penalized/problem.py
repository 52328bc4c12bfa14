"""What a penalized fit minimizes, and the way to it from sums of shifted columns and back.

The loss is `b'Gb / 2 - target'b + l1 * sum|b| + l2 / 2 * sum b²`. A column's *pull* is its mean
product with the residuals, less `l2 * b`. At the minimum, each pull is `l1` times its coefficient's
sign, or no larger than `l1` where the coefficient is 0.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.linalg.lapack import dpotrf

from plainfit.lazy import lazy
from plainfit.linalg import ROUNDOFF, Floats, Indices
from plainfit.linalg.penalized.gram import Gram

# A column never varies if its spread is under this share of its shifted size, which is all that
# the sums can tell; or under the second of its own size, which is the data's rounding.
_UNRESOLVED, _ROUNDED = 1e-6, 1e-14
# The share of its square that a column must keep beside the earlier ones to be independent.
_DISTINCT = 1e-5


@dataclass(frozen=True)
class PenalizedProblem:
    gram: Gram
    target: Floats
    sizes: Floats
    """What each column's rounding is proportional to."""
    response_size: float
    positive: bool = False
    """Whether coefficients below 0 are ruled out."""

    @lazy
    def is_independent(self) -> bool:
        """Whether no column comes near to repeating others, so that the minimum is unique."""
        used = np.flatnonzero(self.sizes)
        if not 0 < len(used) <= self.gram.most_rank:
            return False
        square = self.gram.among(used)
        upper, failure = dpotrf(square.T)
        return not failure and bool((upper.diagonal() ** 2 > _DISTINCT * square.diagonal()).all())

    def pulls(self, coefficients: Floats, l2: float) -> Floats:
        return self.target - self.gram.times(coefficients) - l2 * coefficients

    def outward(self, pulls: Floats) -> Floats:
        """How hard each pulls in a direction that it may take."""
        return pulls if self.positive else np.abs(pulls)

    def faults(self, coefficients: Floats, pulls: Floats, l1: Floats | float) -> Floats:
        """How far each pull is from what the minimum needs."""
        beyond = np.maximum(self.outward(pulls) - l1, 0.0)
        return np.where(coefficients, np.abs(pulls - l1 * np.sign(coefficients)), beyond)

    def noise(self, coefficients: Floats, roundoffs: float = 32) -> Floats:
        """What rounding may leave in each pull."""
        size = np.abs(coefficients) @ self.sizes + self.response_size
        return np.multiply.outer(roundoffs * ROUNDOFF * size, self.sizes)


@dataclass(frozen=True)
class Shift:
    """The user's columns and response: each shifted one, plus `additions` of those in `rows`."""

    rows: Indices
    additions: Floats
    intercept: bool
    """If so, it is the first column."""


@dataclass(frozen=True)
class Standardized:
    """Vectors run over the columns, and some go on to the response and the constant."""

    problem: PenalizedProblem
    shift: Shift
    weight: float
    scales: Floats
    """A coefficient of the problem, times this, is the user's. It is 0 for a column left out."""
    shifted_means: Floats
    means: Floats

    @classmethod
    def of(cls, sums: Gram, shift: Shift, to_unit_spread: bool = True) -> "Standardized":
        """`sums` are of the shifted columns, the shifted response and the constant."""
        totals, squares = sums.row(-1), sums.squares()
        weight, first = float(totals[-1]), int(shift.intercept)
        shifted_means = totals / weight
        means = shifted_means + shifted_means[shift.rows] @ shift.additions
        # Centring comes first, and takes the intercept's share of the shifts with it.
        moving = shift.rows >= first
        rows, additions = shift.rows[moving], shift.additions[moving]
        centred = sums.mixed(np.array([-1]), -shifted_means[None]).mixed(rows, additions)
        own = centred if shift.intercept else sums.mixed(rows, additions)
        sizes = np.sqrt(squares / weight)
        sizes += sizes[rows] @ np.abs(additions)
        spread_of = centred if to_unit_spread else own
        spreads = np.sqrt(np.maximum(spread_of.squares(), 0.0) / weight)
        varies = spreads > np.maximum(_UNRESOLVED * sizes, _ROUNDED * np.abs(means))
        scales = varies[:-2] / np.where(varies & to_unit_spread, spreads, 1.0)[:-2]
        target = own.row(-2)[:-2] * scales / weight
        if shift.intercept and not varies[-2]:
            target[:] = 0.0
        gram = own.scaled(scales / sqrt(weight))
        problem = PenalizedProblem(gram, target, sizes[:-2] * scales, float(sizes[-2]))
        return cls(problem, shift, weight, scales, shifted_means, means)

    def estimates(self, coefficients: Floats) -> Floats:
        """The user's, for a vector or each row."""
        found = coefficients * self.scales + 0.0
        if self.shift.intercept:
            found[..., 0] = self.means[-2] - found @ self.means[:-2]
        return found

    def residual_mixes(self, coefficients: Floats) -> Floats:
        """The shifted coefficients, then -1 and 0: the mix that is minus the residual."""
        mixes = np.zeros((*coefficients.shape[:-1], len(self.means)))
        mixes[..., :-2], mixes[..., -2] = coefficients * self.scales, -1.0
        mixes[..., self.shift.rows] += mixes @ self.shift.additions.T
        if self.shift.intercept:
            mixes[..., 0] = 0.0
            mixes[..., 0] = -(mixes @ self.shifted_means)
        return mixes
