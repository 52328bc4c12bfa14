"""Least squares from cross products, reading the rows again only when too few digits are left.

There are three levels, each the same elimination on a better Gram matrix:

1. the plain products of the shifted columns;
2. the plain products of the residuals that level 1 found, which are nearly orthogonal;
3. the precise products, turned into those of the residuals in extended precision.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import log10, sqrt

import numpy as np
from scipy.linalg import solve_triangular

from plainfit.linalg import ROUNDOFF, Floats, Indices, Mask, accuracy
from plainfit.linalg.accuracy import Noise
from plainfit.linalg.elimination import Elimination, eliminate, whole_number_dependencies
from plainfit.linalg.extended import Extended, power_of_two_above, product

SMALL_ROWS, SMALL_COLUMNS = 10_000, 100
# Up to this many cells the precise pass costs no more than a second plain one.
TINY_CELLS = 5_000
# A fit that could be checked by hand should give 1.5, not 1.4999999999999998.
BY_HAND_ROWS = 30
# Up to here, where more digits are nearly free, each coefficient is held to its own size.
TEXTBOOK_ROWS = 100
SMALL_DIGITS = 12
MOST_DIGITS = 15.0
PRECISE_ROUNDS = 8
_MOST_MIXED = 1_000
_NEGLIGIBLE = 2e-15
# A coefficient is 0 below the first share of its error, or below the second if it is negligible.
NO_T, _SLIGHT_T = 1e-10, 1e-7


@dataclass(frozen=True)
class Unshift:
    """Turns coefficients of shifted columns into the user's: `c[rows] += additions @ c`.

    The response is the last column here too.
    """

    rows: Indices
    additions: Extended

    def plain(self, shifted: Floats) -> Floats:
        result = shifted.copy(order="K")
        result[self.span] += np.dot(self.additions.high, shifted)
        return result

    @property
    def span(self) -> Indices | slice:
        """The rows, in the quicker form if they are the intercept alone."""
        return slice(1) if self.rows.tolist() == [0] else self.rows

    def undone(self) -> Floats:
        """The `additions` that turn the user's coefficients into those of shifted columns."""
        high = self.additions.high
        if not high[:, self.rows].any():
            return -high
        return -solve_triangular(high[:, self.rows], high, unit_diagonal=True)  # type: ignore[no-any-return]

    def reach(self, sizes: Floats) -> Floats:
        """The sizes of the parts that `plain` adds up."""
        result = np.abs(sizes)
        result[self.span] += np.dot(np.abs(self.additions.high), result)
        return result

    def precise(self, shifted: Extended, scale: Floats) -> Extended:
        result = shifted.apply(np.copy)
        changed = product(self.additions, shifted, scale) + shifted.apply(lambda a: a[self.rows])
        result.high[self.rows], result.low[self.rows] = changed.high, changed.low
        return result


class Problem(ABC):
    """The columns are the model's shifted ones, and then the shifted response."""

    rows: int
    gram: Floats
    slack: Floats
    """The size of the rounding that each column may have brought with it."""
    unshift: Unshift
    least_weight: float = 0.0

    def indicators(self) -> Mask:
        """The columns that hold only zeros and ones."""
        return np.zeros(len(self.gram), dtype=bool)

    def dense(self) -> Mask:
        """The columns, other than the intercept, that involve no category."""
        return ~self.indicators()

    def most_roundoffs(self) -> float | None:
        """A quick bound on what any sum in `gram` is off by, if there is one."""
        return None

    def noise(self) -> Noise:
        """What `gram` may be off by."""
        return Noise(0.0)

    def read_again(self, basis: Floats, mixed: Mask) -> tuple[Floats, Noise] | None:
        """The Gram matrix of the columns times `basis`, which changes only `mixed`, if it can."""
        return None

    @abstractmethod
    def read_precisely(self) -> Extended: ...


@dataclass(frozen=True, eq=False)
class Solution:
    """Rows of every array are the model's columns. A redundant column's are zero."""

    kept: Mask
    estimates: Floats
    root: Floats
    """`root @ root.T` is the inverse of X'WX."""
    shifted: Floats
    """The coefficients of the shifted response on the shifted columns."""
    whitener: Floats
    """W: the shifted columns times W are orthonormal, in term order. `root` is W, unshifted."""
    null: Floats
    """For each redundant column, the mix of shifted columns that is zero in every row.

    A penalized fit has none: there the columns that are not kept have coefficients of 0.
    """
    sse: float
    """Zero when the fit is exact but for the rounding of the data."""
    digits: float
    method: str
    """'plain', 'reread', 'precise' or 'penalized'."""

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    def factor(self) -> Floats:
        """With a row for each shifted column and the response. `F @ F.T` is their Gram matrix."""
        kept, rank = np.flatnonzero(self.kept), self.rank
        mixes = np.zeros((rank, len(self.kept) + 1))
        mixes[np.arange(rank), kept] = 1.0
        mixes[:, np.flatnonzero(~self.kept)] = -self.null[kept]
        mixes[:, -1] = self.shifted[kept]
        factor = np.zeros((mixes.shape[1], rank + 1))
        if rank:
            factor[:, :-1] = solve_triangular(self.whitener[kept], mixes).T
        factor[-1, -1] = sqrt(self.sse)
        return factor


def _within_rounding(problem: Problem, estimates: Floats) -> Mask:
    """The terms that add less than the response's own rounding."""
    return np.asarray(np.abs(estimates) * problem.slack[:-1] <= _NEGLIGIBLE * problem.slack[-1])


def solve(problem: Problem, enough: float = MOST_DIGITS) -> Solution:
    rows, size = problem.rows, len(problem.gram)
    small = rows <= SMALL_ROWS and size <= SMALL_COLUMNS
    is_textbook = small and rows <= TEXTBOOK_ROWS
    wanted = (
        MOST_DIGITS
        if rows <= BY_HAND_ROWS
        else 13
        if is_textbook
        else SMALL_DIGITS
        if small
        else 10
    )
    wanted = min(wanted, enough)
    tiny = rows * size <= TINY_CELLS

    found = eliminate(problem.gram, None, problem.slack, rows)
    proven = None
    if np.count_nonzero(found.undecided):
        proven = whole_number_dependencies(found, problem.indicators(), problem.least_weight)
    if _is_decided(found):
        is_usual = not is_textbook and found.kept[-1] and size <= SMALL_COLUMNS
        if is_usual and (roundoffs := problem.most_roundoffs()) is not None:
            solution, _, digits = _solution(problem, found, roundoffs, "plain")
            if digits >= SMALL_DIGITS:
                return solution
        solution, own_digits, digits = _solution(problem, found, problem.noise(), "plain")
        if (own_digits if is_textbook and tiny else digits) >= wanted:
            return solution

    lengths = np.sqrt(problem.gram.diagonal())
    # Reading again leaves the levels of a category as they are, which seldom gains enough.
    if not (tiny or (small and problem.indicators()[1:].any())):
        mixed = problem.dense() | (found.squares < 1e-3 * lengths**2) | found.undecided
        attempts = [mixed]
        if size <= _MOST_MIXED and not mixed[1:].all():
            # With slopes by level, writing every column out costs far less than the precise pass.
            attempts.append(mixed | (np.arange(size) > 0))
        first = found
        for mixed in attempts:
            mixed = mixed if proven is None else mixed & ~proven
            basis = np.where(mixed, first.residuals, np.eye(size))
            if not (again := problem.read_again(basis, mixed)):
                break
            found = eliminate(again[0], basis, problem.slack, rows, proven)
            if _is_decided(found):
                solution, _, digits = _solution(problem, found, again[1], "reread")
                if digits >= wanted:
                    return solution

    scale = power_of_two_above(lengths)
    precise = problem.read_precisely().apply(lambda part: part / scale[:, None])
    for _ in range(PRECISE_ROUNDS):
        basis = np.where(_stale(found), 0.0, found.residuals)
        half = product(precise, Extended.of(basis), scale)
        gram = product(Extended.of(basis.T * scale), half, np.ones(size)).high
        found = eliminate(gram, basis, problem.slack, rows, proven)
        if _is_decided(found) and _is_orthogonal(found):
            break
    return _solution(problem, found, Noise.precise(basis, lengths), "precise")[0]


def digits_within(relative_error: float) -> float:
    """Rounded down to a tenth, so as never to overstate."""
    return int(-10 * log10(min(relative_error, 1.0))) / 10


def row_lengths(matrix: Floats) -> Floats:
    # `vecdot` starts sooner, but crawls along the rows of a large matrix in column order.
    wide = len(matrix) > SMALL_COLUMNS
    squares = np.einsum("ij,ij->i", matrix, matrix) if wide else np.vecdot(matrix, matrix)
    lengths: Floats = np.sqrt(squares)
    return lengths


def _stale(found: Elimination) -> Mask:
    """Entries by which a residual leans on a column that has since been dropped."""
    stale: Mask = ~found.kept[:, None] & (found.residuals != 0)
    np.fill_diagonal(stale, False)
    return stale


def _is_decided(found: Elimination) -> bool:
    if np.count_nonzero(found.undecided):
        return False
    return found.basis is None or not _stale(found).any()


def _is_orthogonal(found: Elimination) -> bool:
    spread = np.abs(found.gram.diagonal()) @ found.inner[:, found.kept] ** 2
    return bool((spread <= 2 * found.squares[found.kept]).all())


def _solution(
    problem: Problem, found: Elimination, noise: Noise | float, method: str
) -> tuple[Solution, float, float]:
    """With its digits before any are zeroed: each coefficient against itself, and as usual."""
    kept = found.kept[:-1]
    rank = int(np.count_nonzero(kept))
    chosen = slice(rank) if rank == len(kept) else np.flatnonzero(kept)
    unshifted, rounding = _unshifted(problem, found, precisely=method == "precise")
    lengths = np.sqrt(found.squares[chosen])
    # BLAS rounds by the order in memory, so one order gives a loaded model the same bits.
    root = np.divide(unshifted[:-1, chosen], lengths, order="F")
    whitener = np.divide(found.residuals[:-1, chosen], lengths, order="F")
    estimates = 0.0 - unshifted[:-1, -1]
    sizes = row_lengths(root)
    inner = whitener if found.basis is None else found.inner[:-1, chosen] / lengths
    if isinstance(noise, Noise):
        moves, spreads = accuracy.errors(found, noise, inner, root, sizes)
    else:
        moves, spreads = accuracy.error_bounds(found, noise, inner, root, sizes)

    freedom = problem.rows - rank
    sse = float(found.squares[-1]) if found.kept[-1] and freedom else 0.0
    if not sse:
        estimates[_within_rounding(problem, estimates)] = 0.0
    sigma = sqrt(sse / freedom) if sse else 0.0
    worst = own_worst = max([10**-MOST_DIGITS, *(spreads.tolist() if sse else ())])
    lost, errors = 0.0, (moves + rounding).tolist()
    for at, (error, value, size) in enumerate(
        zip(errors, estimates.tolist(), sizes.tolist(), strict=True)
    ):
        if not (size and (value or sse)):
            continue
        value, spread = abs(value), size * sigma
        worst = max(worst, error / max(value, spread))
        own_worst = max(own_worst, error / value if value else 1.0)
        # A coefficient that is only the rounding of the data, as between two z-scores, is 0.
        if value < _SLIGHT_T * spread and (
            value < NO_T * spread or _within_rounding(problem, estimates)[at]
        ):
            estimates[at], lost = 0.0, max(lost, value / spread)
    solution = Solution(
        kept=kept,
        estimates=estimates,
        root=root,
        shifted=-found.residuals[:-1, -1],
        whitener=whitener,
        null=root[:, :0] if rank == len(kept) else found.residuals[:-1, :-1][:, ~kept],
        sse=sse,
        digits=digits_within(worst + lost),
        method=method,
    )
    return solution, -log10(own_worst), -log10(worst)


def _unshifted(problem: Problem, found: Elimination, precisely: bool) -> tuple[Floats, Floats]:
    """The residuals as mixes of the user's columns, and what that adds to the estimates' error."""
    unshift = problem.unshift
    leaned_on = [row for row in unshift.rows.tolist()[::-1] if not found.kept[row]]
    parts = unshift.reach(found.residuals[:, -1])
    if precisely and found.basis is not None:
        lengths = power_of_two_above(np.sqrt(np.abs(found.gram.diagonal())))
        shifted = product(Extended.of(found.basis), Extended.of(found.inner), lengths)
        mixes = unshift.precise(shifted, power_of_two_above(np.sqrt(problem.gram.diagonal())))
        roundoff = accuracy.EXTENDED_ROUNDOFF
    elif leaned_on:
        mixes, roundoff = Extended.of(unshift.plain(found.residuals)), 2 * ROUNDOFF
    else:
        return unshift.plain(found.residuals), 3 * ROUNDOFF * parts[:-1]
    # A shift may have moved weight onto a redundant column. Pass it to the columns it repeats.
    for row in leaned_on:
        weights = Extended(mixes.high[row].copy(), mixes.low[row].copy())
        weights.high[row] = 0.0
        if weights.high.any():
            null = Extended(mixes.high[:, row, None], mixes.low[:, row, None])
            parts += np.abs(null.high[:, 0]) * parts[row]
            mixes = mixes - null * weights
    return mixes.high, roundoff * parts[:-1] + ROUNDOFF * np.abs(mixes.high[:-1, -1])
