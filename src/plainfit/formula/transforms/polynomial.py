"""Orthogonal polynomials of a column, learnt a block at a time.

The polynomials that are orthonormal over some values obey a recurrence,

    x p[j] = link[j] p[j+1] + diagonal[j] p[j] + link[j-1] p[j-1],

whose first m steps form a tridiagonal (Jacobi) matrix. It holds all that the first 2m - 1 moments
do, without their ill conditioning. For 1, 2, 3, measured from 2, the diagonal is (0, 0, 0) and the
links are (sqrt(2/3), sqrt(1/3)): the first is the values' root mean square.

Lanczos's method finds that matrix from the diagonal matrix of the values. Run on two such matrices
set corner to corner, it finds the one for both blocks together (Gautschi, "Orthogonal Polynomials:
Computation and Approximation", on sums of measures).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from plainfit.blocks import Block, Values
from plainfit.errors import counted
from plainfit.formula.evaluation import Evaluation, Scope, State, in_every_row
from plainfit.formula.learning import finite_values
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Call, Node, constant_of
from plainfit.formula.spelling import spell
from plainfit.formula.transforms.base import Transform
from plainfit.linalg import Floats

MAX_DEGREE = 25
# R's poly gives up at about the same point.
_LARGEST_COLUMN_ERROR = 1e-7


@dataclass(frozen=True)
class Recurrence:
    """The recurrence for `count` values, each measured from `origin`."""

    count: int
    origin: float
    diagonal: tuple[float, ...]
    links: tuple[float, ...]

    def frozen(self, degree: int) -> tuple[float, ...]:
        """All that `orthogonal_columns` needs, as plain numbers."""
        return (float(self.count), self.origin, *self.diagonal[:degree], *self.links[:degree])


@dataclass(frozen=True)
class Summary:
    """One learner's values in some rows."""

    steps: int
    """How many steps of the recurrence the learner needs."""
    distinct: frozenset[float]
    """Distinct values, up to `steps` of them: the recurrence ends when they run out."""
    total: Fraction
    """Exact for whole numbers, so that rounding decides no tie in `x > mean(x)`."""
    recurrence: Recurrence


class RecurrenceLearner(Transform):
    """Learns from the recurrence, whose first steps also give the mean and the variance."""

    def steps(self, call: Call) -> int:
        raise NotImplementedError

    def learns(self, call: Call) -> bool:
        return True

    def summarize(self, call: Call, block: Block, scope: Scope) -> Summary | None:
        values, steps = finite_values(call, block, scope), self.steps(call)
        if not len(values):
            return None
        sample = np.sort(values[:: len(values) // 256 + 1])
        origin = float(sample[len(sample) // 2])
        distinct = np.unique(sample)
        if len(distinct) < steps:
            distinct = np.unique(values)
        distinct = distinct[:steps]
        deviations = values - origin
        total = len(values) * Fraction(origin) + Fraction(float(deviations.sum()))
        recurrence = recurrence_of(deviations, origin, len(distinct))
        return Summary(steps, frozenset(distinct.tolist()), total, recurrence)

    def merge(self, a: Summary, b: Summary) -> Summary:
        distinct = frozenset(sorted(a.distinct | b.distinct)[: a.steps])
        recurrence = join(a.recurrence, b.recurrence, len(distinct))
        return Summary(a.steps, distinct, a.total + b.total, recurrence)


class Polynomial(RecurrenceLearner):
    name, example = "poly", "poly(x, 2) or poly(x, 2, raw=True)"
    parameters, required = ("x", "degree"), 2
    options: Mapping[str, object] = {"raw": False}

    def argument(self, parameter: str, node: Node) -> Node:
        node = super().argument(parameter, node)
        return self.require_whole(node, "degree", 1, MAX_DEGREE) if parameter == "degree" else node

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        values, rows = evaluation.numbers(call.arguments[0]), evaluation.block.rows
        if self.is_powers(call):
            return np.stack([values**power for power in range(1, _degree_of(call) + 1)])
        return orthogonal_columns(in_every_row(values, rows), evaluation.state(call))

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        values = in_every_row(evaluation.numbers(call.arguments[0]), evaluation.block.rows)
        if self.is_powers(call):
            return np.stack([(k + 1) * values**k for k in range(_degree_of(call))])
        return orthogonal_slopes(values, evaluation.state(call))

    def learns(self, call: Call) -> bool:
        return not self.is_powers(call)

    def steps(self, call: Call) -> int:
        return _degree_of(call) + 1

    def finish(self, call: Call, summary: Summary) -> tuple[float, ...]:
        _check_degree(call, summary)
        return summary.recurrence.frozen(_degree_of(call))

    def stand_in(self, call: Call) -> tuple[float, ...]:
        degree = _degree_of(call)
        return Recurrence(1, 0.0, (0.0,) * degree, (1.0,) * degree).frozen(degree)

    def accepts(self, call: Call, state: State) -> bool:
        if not super().accepts(call, state):
            return False
        count, links = state[0], state[-_degree_of(call) :]
        return all(each > 0 for each in (count, *links))

    def columns(self, call: Call) -> Sequence[str]:
        return [f"[{power}]" for power in range(1, _degree_of(call) + 1)]

    def curve_of(self, call: Call) -> Node:
        return call.arguments[0]

    def is_powers(self, call: Call) -> bool:
        return "raw" in dict(call.options)

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return degrees[0] * _degree_of(call)


def recurrence_of(deviations: Floats, origin: float, steps: int) -> Recurrence:
    """`steps` must not exceed the number of distinct values."""
    count = len(deviations)
    start = np.full(count, 1 / math.sqrt(count))
    return Recurrence(count, origin, *_lanczos(deviations, None, start, steps))


def join(a: Recurrence, b: Recurrence, steps: int) -> Recurrence:
    """The recurrence for both sets of values together."""
    if b.count > a.count:
        a, b = b, a
    count = a.count + b.count
    diagonal = np.concatenate([a.diagonal, np.add(b.diagonal, b.origin - a.origin)])
    links = np.array([*a.links, 0.0, *b.links])
    start = np.zeros(len(diagonal))
    start[0], start[len(a.diagonal)] = math.sqrt(a.count / count), math.sqrt(b.count / count)
    return Recurrence(count, a.origin, *_lanczos(diagonal, links, start, min(steps, len(start))))


def orthogonal_columns(values: Floats, frozen: Sequence[float]) -> Floats:
    """R's `poly`, a row for each degree. Over the learnt values, each has unit length."""
    count, origin, *rest = frozen
    degree = len(rest) // 2
    diagonal, links = rest[:degree], rest[degree:]
    deviations = values - origin
    columns = np.empty((degree + 1, len(values)))
    columns[0] = 1 / math.sqrt(count)
    for j in range(degree):
        following = np.subtract(deviations, diagonal[j], out=columns[j + 1])
        following *= columns[j]
        if j:
            following -= links[j - 1] * columns[j - 1]
        following /= links[j]
    return columns[1:]


def orthogonal_slopes(values: Floats, frozen: Sequence[float]) -> Floats:
    """The derivatives of `orthogonal_columns`, from the derivative of their recurrence."""
    count, origin, *rest = frozen
    columns = [1 / math.sqrt(count), *orthogonal_columns(values, frozen)]
    diagonal, links = np.reshape(rest, (2, -1))
    slopes = np.zeros((len(columns), len(values)))
    for j, link in enumerate(links):
        earlier = links[j - 1] * slopes[j - 1] if j else 0.0
        slopes[j + 1] = (columns[j] + (values - origin - diagonal[j]) * slopes[j] - earlier) / link
    return slopes[1:]


def column_errors(recurrence: Recurrence) -> Floats:
    """For each degree from 1, about how far rounding can move its unit-length column.

    At a value far from the rest, the recurrence magnifies rounding at every step. Such values are
    among the matrix's eigenvalues, so nudge those by a rounding error and see what moves.
    """
    matrix = np.diag(recurrence.diagonal) + np.diag(recurrence.links, -1)
    nodes, vectors = np.linalg.eigh(matrix)
    frozen = replace(recurrence, count=1, origin=0.0).frozen(len(recurrence.links))
    with np.errstate(all="ignore"):
        nudged = nodes + np.spacing(np.abs(nodes).max())
        moved = orthogonal_columns(nudged, frozen) - orthogonal_columns(nodes, frozen)
        return np.asarray(np.abs(moved * vectors[0]).max(axis=1))


def _lanczos(
    diagonal: Floats, links: Floats | None, start: Floats, steps: int
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Reduce a symmetric tridiagonal matrix, seen from the unit vector `start`, to `steps` rows."""
    # In these units no square overflows or vanishes.
    unit = max(np.abs(diagonal).max(), 0.0 if links is None else links.max()) or 1.0
    diagonal = diagonal / unit
    basis = np.empty((steps, len(start)))
    basis[0] = start
    new_diagonal, new_links = [], []
    for j in range(steps):
        vector = diagonal * basis[j]
        if links is not None:
            vector[:-1] += links / unit * basis[j, 1:]
            vector[1:] += links / unit * basis[j, :-1]
        new_diagonal.append(float(vector @ basis[j] * unit))
        if j + 1 == steps:
            break
        # Twice is enough to keep the basis orthogonal, however much cancels the first time.
        for earlier in (basis[max(0, j - 1) : j + 1], basis[: j + 1]):
            vector -= (earlier @ vector) @ earlier
        length = math.sqrt(vector @ vector)
        if length == 0:
            break
        new_links.append(float(length * unit))
        np.divide(vector, length, out=basis[j + 1])
    return tuple(new_diagonal), tuple(new_links)


def _degree_of(call: Call) -> int:
    return int(constant_of(call.arguments[1]))


def _check_degree(call: Call, summary: Summary) -> None:
    degree, subject = _degree_of(call), spell(call.arguments[0])
    sound = column_errors(summary.recurrence) <= _LARGEST_COLUMN_ERROR
    highest = [*sound, False].index(False)
    if highest >= degree:
        return
    if len(summary.distinct) <= degree:
        message = (
            f"A polynomial of degree {degree} needs {degree + 1} distinct values, but {subject} "
            f"has {counted(len(summary.distinct), 'distinct value')} in the rows used."
        )
        advice = f"Lower the degree to {highest}." if highest else "Remove the term."
    else:
        message = (
            f"The values of {subject} are too unevenly spread for orthogonal polynomials of "
            f"degree {degree}: rounding would spoil them."
        )
        advice = f"Lower the degree to {highest}, use raw=True, or take the logarithm first."
    raise error_at(call.place, message, advice)
