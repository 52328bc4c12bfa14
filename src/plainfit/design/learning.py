"""What `center`, `scale`, `poly`, `mean` and `sd` learn from the rows of a fit, in one pass.

As in R, rows count equally whatever their weights. Missing values are passed over, so that
`fill(x, mean(x))` learns from the values that are there.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from plainfit.blocks import Block
from plainfit.design.expressions import Floats, Learnt, Scope, evaluate, required_columns
from plainfit.design.polynomials import Recurrence, column_errors, join, recurrence_of
from plainfit.errors import counted
from plainfit.formula import Call, Column, Node, degree_of, error_at, learns, spell, walk

# Sums of larger values could overflow.
_LARGEST = 1e290
# R's poly gives up at about the same point.
_LARGEST_COLUMN_ERROR = 1e-7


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


# A summary for each learner, or None until it has seen a value.
State: TypeAlias = tuple[Summary | None, ...]


def learners(nodes: Iterable[Node]) -> tuple[Call, ...]:
    """The distinct calls within the nodes that learn, in the order written."""
    parts = (part for node in nodes for part in walk(node))
    return tuple(dict.fromkeys(part for part in parts if isinstance(part, Call) and learns(part)))


def summarize(calls: Sequence[Call], block: Block, scope: Scope) -> State:
    """Summarize a block that holds only rows which the fit uses."""
    return tuple(_summarize(call, block, scope) for call in calls)


def merge(a: State, b: State) -> State:
    return tuple(_merge(x, y) if x and y else x or y for x, y in zip(a, b, strict=True))


def finish(calls: Sequence[Call], state: State) -> Learnt:
    """Each learner's numbers, by its spelling."""
    return {spell(call): _finish(call, summary) for call, summary in zip(calls, state, strict=True)}


def placeholder(calls: Sequence[Call]) -> Learnt:
    """Stand-ins, with which a learner is missing in just the rows where it will be."""
    return {spell(call): _stand_in(call) for call in calls}


def _stand_in(call: Call) -> tuple[float, ...]:
    if call.function == "poly":
        degree = degree_of(call)
        return Recurrence(1, 0.0, (0.0,) * degree, (1.0,) * degree).frozen(degree)
    return {"center": (0.0,), "scale": (0.0, 1.0)}.get(call.function, (1.0,))


def _steps(call: Call) -> int:
    if call.function == "poly":
        return degree_of(call) + 1
    return 2 if call.function in ("scale", "sd") else 1


def _summarize(call: Call, block: Block, scope: Scope) -> Summary | None:
    values = np.asarray(evaluate(call.arguments[0], block, scope), dtype=np.float64)
    if len(values) and not max(-values.min(), values.max()) < _LARGEST:
        values = _usable(call, values, block, scope)
    if not len(values):
        return None
    steps = _steps(call)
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


def _usable(call: Call, values: Floats, block: Block, scope: Scope) -> Floats:
    """The values that are there."""
    finite = np.isfinite(values)
    # Rows where the other learners' values are undefined reach the fit, which counts them.
    if call.function in ("mean", "sd"):
        explained = finite.copy()
        for name in required_columns(call.arguments[0]):
            explained |= evaluate(Call("missing", (Column(name),)), block, scope) == 1
        if not explained.all():
            message = f"{spell(call.arguments[0])} is infinite or undefined in some rows."
            raise error_at(call.place, message, "Leave those rows out with where.")
    values = values[finite]
    if (np.abs(values) >= _LARGEST).any():
        message = f"{spell(call.arguments[0])} has values beyond {_LARGEST:g}, too large to add up."
        raise error_at(call.place, message, "Use larger units, or leave those rows out with where.")
    return values


def _merge(a: Summary, b: Summary) -> Summary:
    distinct = frozenset(sorted(a.distinct | b.distinct)[: a.steps])
    recurrence = join(a.recurrence, b.recurrence, len(distinct))
    return Summary(a.steps, distinct, a.total + b.total, recurrence)


def _finish(call: Call, summary: Summary | None) -> tuple[float, ...]:
    subject = spell(call.arguments[0])
    if summary is None:
        raise error_at(
            call.place,
            f"{call.function}() cannot learn: {subject} has no value in the rows used.",
            "Check where, and the missing values in the formula's columns.",
        )
    recurrence = summary.recurrence
    if call.function == "poly":
        _check_degree(call, summary)
        return recurrence.frozen(degree_of(call))
    count = recurrence.count
    mean = float(summary.total / count)
    if call.function in ("center", "mean"):
        return (mean,)
    if not recurrence.links:
        raise error_at(
            call.place,
            f"{call.function}() needs values that vary, "
            f"but {subject} is {mean:.15g} in every row used.",
            "Remove the term, or use more rows.",
        )
    sd = recurrence.links[0] * math.sqrt(count / (count - 1))
    return (mean, sd) if call.function == "scale" else (sd,)


def _check_degree(call: Call, summary: Summary) -> None:
    degree, subject = degree_of(call), spell(call.arguments[0])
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
