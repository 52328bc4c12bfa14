"""For each input, the comparisons that best show what the model says of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isnan, nan, sqrt
from typing import Literal, TypeAlias

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.formula import calls_in
from plainfit.inference.coefficients import estimates, std_errors
from plainfit.present.prose import shapes
from plainfit.present.prose.contrasts import Case, Contrasts, Estimate, contrasts
from plainfit.present.prose.inputs import Input, Value, readable_step
from plainfit.present.prose.reversal import Reversal, reversal

MOST_INPUTS = 15
MOST_LEVELS = 12
_MOST_MODERATORS = 2
_DAYS = (365.25, 30.0, 7.0, 1.0, 1 / 24, 1 / 1_440, 1 / 86_400)

Shape: TypeAlias = Literal["line", "log", "curve", "levels", "constant", "redundant"]


@dataclass(frozen=True)
class Move:
    start: Value
    end: Value
    change: Estimate


@dataclass(frozen=True)
class Moderation:
    """One move, at several values of an input that it interacts with."""

    moderator: Input
    move: Move
    changes: Sequence[tuple[Value, Estimate]]
    gap: Estimate
    """The last change less the first."""


@dataclass(frozen=True)
class Effect:
    input: Input
    shape: Shape
    moves: Sequence[Move] = ()
    """With the moderators at their typical values. For levels, from the baseline to each other."""
    step: float = nan
    """What a line's move adds to the input, or what a logarithm's multiplies it by."""
    held: Sequence[Input] = ()
    moderators: Sequence[Input] = ()
    moderations: Sequence[Moderation] = ()
    dragged: Sequence[Input] = ()
    """Redundant inputs that move with it."""
    turn: tuple[float, bool] | None = None
    """Where a parabola turns within the data, and whether that is its peak."""
    jumps: Sequence[Move] = ()
    """Each ends at a threshold, and starts there too unless only that one value stands out."""
    missing: Move | None = None
    """From the typical value to none, where the formula gives gaps a value."""
    reversal: Reversal | None = None

    @property
    def changes(self) -> list[Estimate]:
        varied = (change for each in self.moderations for _, change in each.changes)
        moves = (*self.moves, *self.jumps, *filter(None, [self.missing]))
        return [*(move.change for move in moves), *varied]


def effects(fit: Fit) -> tuple[list[Effect], list[Input]]:
    """The effects of the inputs that stand out most, in order, and the inputs left unexplained."""
    found = contrasts(fit)
    offsets = fit.design.plan.terms.offsets
    inputs = [e for e in found.inputs if found.columns[e] or not set(e.variables) <= set(offsets)]
    chosen = inputs
    if len(inputs) > MOST_INPUTS:
        errors = std_errors(fit)
        ratios = np.nan_to_num(np.abs(estimates(fit)) / np.where(errors, errors, np.nan))
        chosen = sorted(inputs, key=lambda each: -ratios[found.columns[each]].max(initial=0.0))
        chosen = chosen[:MOST_INPUTS]
    explained = [_effect(found, each) for each in inputs if each in chosen]
    return explained, [each for each in inputs if each not in chosen]


def _effect(found: Contrasts, input_: Input) -> Effect:
    if not _varies(input_):
        return Effect(input_, "constant")
    if input_ in found.redundant:
        return Effect(input_, "redundant")
    shape, step, pairs = _plan(found, input_)
    moves = _moves(found, input_, pairs)
    others = [
        e for e in found.inputs if e is not input_ and e not in found.redundant and _varies(e)
    ]
    moderators = [other for other in others if _interact(found, input_, other)]
    lead = _lead(found, input_, moves)
    case = {input_: lead.start}, {input_: lead.end}
    effect = Effect(
        input_,
        shape,
        moves,
        step,
        held=[other for other in others if other not in moderators],
        moderators=moderators,
        moderations=[_moderation(found, input_, lead, m) for m in moderators[:_MOST_MODERATORS]],
        dragged=found.dragged(*case) if found.redundant else (),
        missing=_missing(found, input_),
        reversal=reversal(found, input_, *case, lead.change) if len(moves) == 1 else None,
    )
    if shape != "curve":
        return effect
    return replace(effect, turn=_turn(found, input_), jumps=_jumps(found, input_))


def _varies(input_: Input) -> bool:
    return len(input_.levels) > 1 or input_.spread.max > input_.spread.min


def _plan(found: Contrasts, input_: Input) -> tuple[Shape, float, list[tuple[Value, Value]]]:
    if input_.levels:
        baseline, *others = input_.levels
        return "levels", nan, [(baseline, level) for level in others]
    design, spread, start = found.fit.design, input_.spread, float(input_.typical)
    if shapes.degree(input_, design) <= 1:
        step = readable_step(spread)
        if input_.kind == "date":
            step = next((days for days in _DAYS if days <= 1.5 * spread.sd), _DAYS[-1])
            step = max(step, 1.0) if spread.whole else step
        return "line", step, [(start, start + step)]
    if spread.min > 0 and shapes.degree(input_, design, in_log=True) == 1:
        variation = spread.sd / spread.mean
        factor = 2.0 if variation > 0.7 else 1.1 if variation > 0.07 else 1.01
        return "log", factor, [(start, start * factor)]
    return "curve", nan, list(pairwise(input_.stops))


def _moves(found: Contrasts, input_: Input, pairs: Sequence[tuple[Value, Value]]) -> list[Move]:
    changes = found.differences([({input_: start}, {input_: end}) for start, end in pairs])
    return [Move(*pair, change) for pair, change in zip(pairs, changes, strict=True)]


def _lead(found: Contrasts, input_: Input, moves: Sequence[Move]) -> Move:
    """The one move that stands for them all: to the commonest level, or along the whole curve."""
    if len(moves) == 1:
        return moves[0]
    if input_.levels:
        return max(moves, key=lambda move: (not isnan(move.change.value), input_.levels[move.end]))
    return _moves(found, input_, [(moves[0].start, moves[-1].end)])[0]


def _interact(found: Contrasts, one: Input, other: Input) -> bool:
    """Whether what goes with one depends on the other, as it does not in `I(a + b)`."""
    design, both = found.fit.design, set(one.variables) & set(other.variables)
    if not all(shapes.is_sum(node, one.node, other.node) for node in both):
        return True
    shared = set(found.columns[one]).intersection(found.columns[other])
    for column in (design.layout.columns[at] for at in shared if found.fit.solution.kept[at]):
        parts = [design.plan.atoms[a].node for a, power in column.monomial for _ in range(power)]
        parts += [design.plan.factors[factor] for factor, _ in column.cell]
        if sum(part in one.variables or part in other.variables for part in parts) > 1:
            return True
    return False


def _moderation(found: Contrasts, input_: Input, move: Move, moderator: Input) -> Moderation:
    def ends(value: Value) -> tuple[Case, Case]:
        return {input_: move.start, moderator: value}, {input_: move.end, moderator: value}

    values: Sequence[Value] = list(moderator.levels) or moderator.stops
    changes = list(zip(values, found.differences(list(map(ends, values))), strict=True))
    known = [value for value, change in changes if not isnan(change.value)] or values
    (a, b), (c, d) = ends(known[0]), ends(known[-1])
    gap = found.sums([(1.0, [d]), (-1.0, [c]), (-1.0, [b]), (1.0, [a])])[0]
    return Moderation(moderator, move, changes, gap)


def _turn(found: Contrasts, input_: Input) -> tuple[float, bool] | None:
    if shapes.degree(input_, found.fit.design) != 2:
        return None
    low, high = input_.spread.min, input_.spread.max
    middle, half = (low + high) / 2, (high - low) / 2
    first, second = (m.change.value for m in _moves(found, input_, [(low, middle), (middle, high)]))
    if not abs(second - first) > 0:
        return None
    at = middle - half * (first + second) / (2 * (second - first))
    return (at, second < first) if low < at < high else None


def _jumps(found: Contrasts, input_: Input) -> list[Move]:
    spread, sums = input_.spread, found.fit.sums
    hair = max(1e-9 * spread.sd, 1e-14 * max(abs(spread.min), abs(spread.max)))
    pairs: list[tuple[Value, Value]] = []
    shown = []
    for at, is_exact in shapes.thresholds(input_):
        before, after = max(at - hair, spread.min), min(at + hair, spread.max)
        pairs.append((before if before < at else after, at) if is_exact else (before, after))
        shown.append((nan if is_exact else at, at))
    if not pairs:
        return []
    # Across a hair's breadth, a mere bend moves the fit by far less than this.
    least = 1e3 * hair / spread.sd * sqrt(sums.squares[-1] / sums.weight)
    moves = zip(shown, _moves(found, input_, pairs), strict=True)
    jumps = (Move(*ends, move.change) for ends, move in moves)
    return [jump for jump in jumps if abs(jump.change.value) > least][:MOST_LEVELS]


def _missing(found: Contrasts, input_: Input) -> Move | None:
    has_gaps = 0 < input_.spread.count < found.fit.sums.rows
    if not (has_gaps and any(call.transform.sees_gaps for call in calls_in(*input_.variables))):
        return None
    move = _moves(found, input_, [(input_.typical, nan)])[0]
    return None if isnan(move.change.value) else move
