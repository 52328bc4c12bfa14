"""The lasso's whole path, for several problems in step (Efron, Hastie, Johnstone and Tibshirani).

Between the strengths at which a column enters or leaves, every coefficient and pull is a straight
line, `end + strength * slope`. With uncorrelated columns whose targets are 3 and -2:

    strength s    over 3     3 to 2           under 2
    first         pull 3     b = 3 - s        b = 3 - s
    second        pull -2    pull -2          b = -2 + s

So find the next such strength, and sweep the Gram matrix on that column, which turns its pull into
its coefficient or back. A sweep changes the matrix by an outer product. Only the vectors of those
are kept, so that a step reads one row of the Gram matrix, and never writes to it.

Rounding builds up along the way, so a caller must check the answers.
"""

from collections.abc import Sequence

import numpy as np

from plainfit.linalg import Floats
from plainfit.linalg.penalized.problem import PenalizedProblem

# A column that keeps a smaller share of its square beside the active ones only repeats them.
_REPEATED = 1e-11
# Of two columns that tie, the earlier enters.
_PREFERENCE = 1e-12


def most_steps(problem: PenalizedProblem) -> int:
    return 3 * problem.gram.most_rank + 30


@np.errstate(all="ignore")
def lasso_paths(problems: Sequence[PenalizedProblem], strengths: Floats) -> Floats:
    """By problem, strength and column. The strengths must fall."""
    count, width, each = len(problems), len(problems[0].target), np.arange(len(problems))
    squares = np.array([problem.gram.squares() for problem in problems])
    # The sweeps need columns of unit length. The bound on each pull is scaled with it.
    scales = np.where(squares > 0, 1 / np.sqrt(squares), 0.0)
    bounds, state = scales.copy(), np.zeros((count, 3, width))
    ends, slopes, signs = state.transpose(1, 0, 2)
    ends[:] = np.array([problem.target for problem in problems]) * scales
    negligible = _REPEATED * np.abs(ends).max(axis=1, keepdims=True)
    steps, preference = max(map(most_steps, problems)), 1 - _PREFERENCE * np.arange(width)
    vectors, pivots = np.empty((count, steps, width)), np.empty((count, steps))
    # The state from each strength on. The spare last place takes those past the end.
    states = np.zeros((count, len(strengths) + 1, 3, width))
    starts, passed = np.zeros(states.shape[:2], dtype=np.intp), np.zeros(count, dtype=np.intp)
    thresholds = -strengths * (1 + _PREFERENCE)
    for step in range(steps):
        states[each, passed], starts[each, passed] = state, passed
        sides, sizes = np.sign(ends), np.abs(ends)
        can_change = (sides != signs) & (sizes > negligible)
        if problems[0].positive:
            can_change &= (sides > 0) | (signs > 0)
        events = np.where(can_change, np.abs(sizes / (bounds - sides * slopes)), 0.0)
        at = (events * preference).argmax(axis=1)
        passed = np.maximum(passed, thresholds.searchsorted(-events[each, at], "right"))
        going = passed < len(strengths)
        if not going.any():
            break

        own, scale, was = (each, at), scales[each, at], signs[each, at]
        leaves = was != 0
        vector = np.array([p.gram.row(j) for p, j in zip(problems, at.tolist(), strict=True)])
        vector *= scales * scale[:, None]
        shares = vectors[each, :step, at] / pivots[:, :step]
        vector -= (shares[:, None] @ vectors[:, :step])[:, 0]
        # With the next two lines, the outer product does the pivot's own row and column too.
        pivot = vector[own] - 2 * leaves
        vector[own] = pivot + 2 * leaves - 1
        moves = going & (np.where(leaves, -pivot, pivot) > _REPEATED)
        if not moves.all():
            vector[~moves], pivot[~moves], ends[each[~moves], at[~moves]] = 0.0, 1.0, 0.0
        now = np.where(moves, np.where(leaves, 0.0, sides[own]), was)
        slopes[own] -= scale * now * moves
        state[:, :2] -= (state[each, :2, at] / pivot[:, None])[..., None] * vector[:, None]
        slopes[own] += scale * was * moves
        signs[own], bounds[own] = now, scale * (now == 0)
        vectors[:, step], pivots[:, step] = vector, pivot

    latest = np.maximum.accumulate(starts[:, :-1], axis=1)
    ends, slopes, signs = states[each[:, None], latest].transpose(2, 0, 1, 3)
    found = (ends + strengths[:, None] * slopes) * scales[:, None]
    return np.where(found * signs > 0, found, 0.0)
