"""The exact minimum at one strength, from any start.

Once it is known which coefficients are 0, and the signs of the rest, the minimum solves linear
equations. So guess the signs and solve. If a coefficient would cross 0 on the way, stop there and
drop it. Once the equations hold, let in a column that pulls harder than `l1`. With uncorrelated
columns whose targets are 3, -2 and 0.5, and `l1` = 1:

    signs    0 0 0      + 0 0       + - 0
    b        0 0 0      2 0 0       2 -1 0
    pulls    3 -2 0.5   1 -2 0.5    1 -1 0.5

Each step lowers the loss, so no guess returns (Lee, Battle, Raina and Ng, 2006).
"""

import numpy as np

from plainfit.linalg import Floats, Indices
from plainfit.linalg.penalized.problem import PenalizedProblem

# Pulls within this share of each other are tied, and the earlier column is preferred.
TIED = 1e-10
_MOST_REFINEMENTS, _FEWEST_ENTERING = 4, 16


def minimum(problem: PenalizedProblem, l1: float, l2: float, start: Floats) -> Floats:
    found, solves = start.copy(), int(not start.any())
    for _ in range(100 + 20 * len(found)):
        signs, pulls, noise = np.sign(found), problem.pulls(found, l2), problem.noise(found)
        entering = np.empty(0, dtype=np.intp)
        holds = solves and ((np.abs(pulls - l1 * signs) <= noise) | (signs == 0)).all()
        if holds or solves >= _MOST_REFINEMENTS:
            excess = np.where(signs, 0.0, problem.outward(pulls) - l1 * (1 + TIED) - noise)
            if not excess.max(initial=0) > 0:
                break
            are_distinct = l2 or problem.is_independent
            entering = _entering(excess, l1, int(np.count_nonzero(signs)) if are_distinct else None)
            signs[entering], solves = np.sign(pulls[entering]), 0
        while True:
            active = np.flatnonzero(signs)
            step = problem.gram.solver(active, l2)((pulls - l1 * signs)[active])
            backward = (found[active] == 0) & (step * signs[active] <= 0)
            if not backward.any():
                break
            signs[active[backward]] = 0.0
        if len(entering) and not signs[entering].any():
            break  # only rounding pulled them
        crossing = (found[active] + step) * signs[active] <= 0
        if crossing.any():
            found, solves = _short_of(problem, l1, l2, found, active, step), 0
        else:
            found[active] += step
            solves += 1
    return found


def _entering(excess: Floats, l1: float, active: int | None) -> Indices:
    """With no count of the `active`, only one: several might repeat each other."""
    if active is None:
        return np.flatnonzero(excess >= max(excess.max() - TIED * l1, excess.max() / 2))[:1]
    count = min(int(np.count_nonzero(excess > 0)), max(_FEWEST_ENTERING, active // 2))
    return np.argpartition(excess, -count)[-count:]


def _short_of(
    problem: PenalizedProblem, l1: float, l2: float, start: Floats, active: Indices, step: Floats
) -> Floats:
    """Up to the first crossing; or all the way, with each crossing held at 0, if that is lower."""
    before = start[active]
    crossing = (before != 0) & ((before + step) * np.sign(before) <= 0)
    shares = np.divide(-before, step, out=np.full(len(step), np.inf), where=crossing)
    both = np.zeros((2, len(start)))
    both[0, active] = np.where(shares <= shares.min(), 0.0, before + shares.min() * step)
    if np.count_nonzero(crossing) == 1 or not (l2 or problem.is_independent):
        return both[0]  # type: ignore[no-any-return]
    both[1, active] = np.where(crossing, 0.0, before + step)
    smooth = np.vecdot(both, problem.target + problem.pulls(both, l2)) / 2
    return both[np.argmin(l1 * np.abs(both).sum(axis=1) - smooth)]  # type: ignore[no-any-return]
