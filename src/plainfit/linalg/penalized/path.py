"""Coefficients at each of some strengths, by the quickest exact way for the penalty."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from plainfit.linalg import Floats
from plainfit.linalg.penalized.active_set import minimum
from plainfit.linalg.penalized.gram import Gram, is_slight
from plainfit.linalg.penalized.homotopy import lasso_paths, most_steps
from plainfit.linalg.penalized.problem import PenalizedProblem, Standardized

# The problems that take their steps together may keep this many numbers.
_MOST_CELLS = 6_000_000
# Along a path, each pull is right to this share of the strength.
_CLOSE = 1e-8


def paths(
    tasks: Iterable[Standardized], strengths: Floats, l1_ratio: float
) -> Iterator[tuple[Standardized, Floats]]:
    """Each with a row for each strength. The strengths must fall."""
    tasks = iter(tasks)
    for task in tasks:
        problem = task.problem
        if l1_ratio == 1:
            cells = len(problem.target) * (most_steps(problem) + 3 * len(strengths))
            batch = [task, *islice(tasks, _MOST_CELLS // max(cells, 1))]
            yield from zip(batch, _lasso([each.problem for each in batch], strengths), strict=True)
        elif l1_ratio or problem.positive:
            yield task, _elastic_net(problem, strengths, l1_ratio)
        else:
            yield task, _ridge(problem, strengths)


def held_out_squares(
    splits: Iterable[tuple[Standardized, Gram]], strengths: Floats, l1_ratio: float
) -> tuple[Floats, Floats]:
    """The SSE by strength and split, and each one's weight. A split ends with its held-out sums."""
    waiting: deque[Gram] = deque()

    def tasks() -> Iterator[Standardized]:
        """A few at a time, since they may be large."""
        for task, held_out in splits:
            waiting.append(held_out)
            yield task

    squares, weights = [], []
    for task, coefficients in paths(tasks(), strengths, l1_ratio):
        own = waiting.popleft()
        squares.append(own.quadratic(task.residual_mixes(coefficients)))
        weights.append(own.squares()[-1])
    return np.array(squares).T, np.array(weights)


def solved(task: Standardized, strength: float, l1_ratio: float) -> Floats:
    """At one strength, as exactly as the sums allow."""
    problem, start = task.problem, np.zeros(len(task.scales))
    if l1_ratio == 1 and not problem.is_independent:
        # Columns must then enter one at a time, which is quicker along the path.
        start = _lasso([problem], np.array([strength]))[0, 0]
    return polished(problem, strength, l1_ratio, start)


def polished(problem: PenalizedProblem, strength: float, l1_ratio: float, start: Floats) -> Floats:
    if l1_ratio or problem.positive:
        return minimum(problem, strength * l1_ratio, strength * (1 - l1_ratio), start)
    found, used = start * (problem.sizes > 0), np.flatnonzero(problem.sizes)
    if not strength or (is_slight(strength, problem.gram) and not problem.is_independent):
        # Solving would put rounding, over the strength, along the mixes that change no fit.
        return _ridge(problem, np.array([strength]))[0]  # type: ignore[no-any-return]
    solve, pulls = problem.gram.solver(used, strength), problem.pulls(found, strength)
    for _ in range(3):
        found[used] += solve(pulls[used])
        pulls = problem.pulls(found, strength)
        if (np.abs(pulls) <= problem.noise(found)).all():
            break
    return found


def _lasso(problems: list[PenalizedProblem], strengths: Floats) -> Floats:
    if not len(problems[0].target):
        return np.zeros((len(problems), len(strengths), 0))
    found, l1 = lasso_paths(problems, strengths), strengths[:, None]
    for problem, path in zip(problems, found, strict=True):
        with np.errstate(all="ignore"):
            faults = problem.faults(path, problem.pulls(path, 0.0), l1)
            is_right = (faults < _CLOSE * l1 + problem.noise(path)) | (faults == 0)
        for at in np.flatnonzero(~is_right.all(axis=1)).tolist():
            start = path[at - 1] if at else np.zeros(path.shape[1])
            path[at] = minimum(problem, float(strengths[at]), 0.0, start)
    return found


def _elastic_net(problem: PenalizedProblem, strengths: Floats, l1_ratio: float) -> Floats:
    found = np.zeros((len(strengths), len(problem.target)))
    for at, strength in enumerate(strengths.tolist()):
        found[at] = polished(problem, strength, l1_ratio, found[at - 1])
    return found


def _ridge(problem: PenalizedProblem, strengths: Floats) -> Floats:
    values, vectors = problem.gram.spectrum()
    found: Floats = (vectors @ problem.target / (values + strengths[:, None])) @ vectors
    return found * (problem.sizes > 0)
