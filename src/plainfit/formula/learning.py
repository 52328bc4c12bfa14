"""What a formula's functions learn from the rows of a fit.

As in R, rows count equally whatever their weights. Missing values are passed over, so that
`fill(x, mean(x))` learns from the values that are there.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from plainfit.blocks import Block
from plainfit.errors import PlainfitError
from plainfit.formula.evaluation import Evaluation, Learnt, Scope, evaluate, is_missing
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Call, Column, Imputed, Node, Unfiltered, required_columns
from plainfit.formula.spelling import spell, state_name
from plainfit.linalg import Floats

# Sums of larger values could overflow.
_LARGEST = 1e290

# A summary for each learner that has seen a value.
Summaries: TypeAlias = dict[Call, Any]


def stages(calls: Sequence[Call]) -> list[list[Call]]:
    """Those of `where` come first, and any learner comes after those inside it."""
    found: dict[tuple[bool, int], list[Call]] = {}
    for call in calls:
        found.setdefault((not isinstance(call, Unfiltered), _depth(call)), []).append(call)
    return [found[key] for key in sorted(found)]


def _depth(node: Node) -> int:
    if not isinstance(node, Call):
        return 0
    return node.transform.learns(node) + max(map(_depth, node.arguments), default=0)


def summarize(calls: Sequence[Call], block: Block, scope: Scope) -> Summaries:
    """Summarize a block that holds only rows which the fit uses."""
    found = ((call, call.transform.summarize(call, block, scope)) for call in calls)
    return {call: summary for call, summary in found if summary is not None}


def merge(a: Summaries, b: Summaries) -> Summaries:
    return a | b | {call: call.transform.merge(a[call], b[call]) for call in a if call in b}


def finish(calls: Sequence[Call], summaries: Summaries) -> Learnt:
    for call in calls:
        if call not in summaries:
            raise nothing_to_learn(call)
    return {state_name(call): call.transform.finish(call, summaries[call]) for call in calls}


def nothing_to_learn(call: Call) -> PlainfitError:
    subject = spell(call.arguments[0])
    who = "impute" if isinstance(call, Imputed) else f"{call.function}()"
    message = f"{who} cannot learn: {subject} has no value in the rows used."
    advice = "Check where, and the missing values in the formula's columns."
    return error_at(call.place, message, advice)


def finite_values(call: Call, block: Block, scope: Scope) -> Floats:
    """Those of the call's first argument."""
    values = np.asarray(evaluate(call.arguments[0], block, scope), dtype=np.float64)
    if not len(values) or max(-values.min(), values.max()) < _LARGEST:
        return values
    finite = np.isfinite(values)
    # Rows where the other learners' values are undefined reach the fit, which counts them.
    if call.transform.is_constant:
        explained = finite.copy()
        for name in required_columns(call.arguments[0]):
            explained |= is_missing(Evaluation(block, scope).unmarked(Column(name)))
        if not explained.all():
            message = f"{spell(call.arguments[0])} is infinite or undefined in some rows."
            raise error_at(call.place, message, "Leave those rows out with where.")
    values = values[finite]
    if (np.abs(values) >= _LARGEST).any():
        message = f"{spell(call.arguments[0])} has values beyond {_LARGEST:g}, too large to add up."
        raise error_at(call.place, message, "Use larger units, or leave those rows out with where.")
    return values
