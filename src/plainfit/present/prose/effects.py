"""For each input, the comparisons that best show what the model says of it.

Each is a difference between made-up rows, so it agrees with `predict` whatever the formula.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import floor, isnan, log10, nan, sqrt
from typing import Literal, TypeAlias

import numpy as np

from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formula import calls_in
from plainfit.formula.nodes import unimputed
from plainfit.inference.coefficients import estimates, std_errors
from plainfit.inference.combination import Estimability, linear_combination, t_multiplier
from plainfit.linalg import Floats
from plainfit.linalg.matrix import Matrix
from plainfit.predict.grid import InputVariable, ReferenceGrid, Settings, Value, reference_grid
from plainfit.present.prose import shapes

LEVEL = 0.95
MOST_INPUTS = 15
MOST_LEVELS = 12
_MOST_MODERATORS = 2
# The steps for a date, by their days.
PERIODS = {
    365.25: "year",
    30.0: "30 days",
    7.0: "week",
    1.0: "day",
    1 / 24: "hour",
    1 / 1_440: "minute",
    1 / 86_400: "second",
}
# In an exact fit, a change below this share of the response's spread is a zero that was rounded.
_ROUNDING = 1e-12
# In any other, so is a change below this share of its classical standard error.
_NOISE = 1e-10

Shape: TypeAlias = Literal["line", "log", "curve", "levels", "constant", "redundant", "absorbed"]


@dataclass(frozen=True)
class Estimate:
    """On the scale of the fit. NaN stands for what the data cannot tell."""

    value: float
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Move:
    start: Value
    end: Value
    change: Estimate


@dataclass(frozen=True)
class Moderation:
    """One move, at several values of an input that it interacts with."""

    moderator: InputVariable
    move: Move
    changes: Sequence[tuple[Value, Estimate]]
    gap: Estimate
    """The last change less the first."""


@dataclass(frozen=True)
class Reversal:
    """A move whose sign is not the one that it has alone, and the input behind that."""

    alone: float
    """The same move's change, in a fit of that column alone."""
    reason: InputVariable
    direction: int
    """The sign of the two columns' correlation; 0 where the reason is no plain number."""


@dataclass(frozen=True)
class Effect:
    input: InputVariable
    shape: Shape
    moves: Sequence[Move] = ()
    """With the moderators at their typical values. For levels, from the baseline to each other."""
    step: float = nan
    """What a line's move adds to the input, or what a logarithm's multiplies it by."""
    held: Sequence[InputVariable] = ()
    moderators: Sequence[InputVariable] = ()
    moderations: Sequence[Moderation] = ()
    dragged: Sequence[InputVariable] = ()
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


def effects(
    fit: Fit, told: Collection[InputVariable] = ()
) -> tuple[list[Effect], list[InputVariable]]:
    """The effects of the inputs that stand out most, in order, and the inputs left unexplained.

    Those that are `told` of in other passages are in neither.
    """
    grid = reference_grid(fit)
    offsets = fit.design.plan.terms.offsets
    inputs = [e for e in grid.inputs if e.columns or not set(e.variables) <= set(offsets)]
    inputs = [each for each in inputs if each not in told]
    if fit.estimator.is_chosen and not fit.solution.null.size:
        # What a penalty sets to zero is not redundant, and its estimator tells of it.
        inputs = [e for e in inputs if not e.columns or fit.solution.kept[e.columns].any()]
    chosen = inputs
    if len(inputs) > MOST_INPUTS:
        ratios = _prominence(fit)
        chosen = sorted(inputs, key=lambda each: -ratios[each.columns].max(initial=0.0))
        chosen = chosen[:MOST_INPUTS]
    explained = [_effect(grid, each) for each in inputs if each in chosen]
    return explained, [each for each in inputs if each not in chosen]


def _prominence(fit: Fit) -> Floats:
    """Each column's t; or with no errors to go by, how far it moves the fit."""
    if fit.estimator.is_chosen:
        sums = fit.sums
        spreads = (sums.squares - sums.totals**2 / sums.weight)[:-1].clip(0.0)
        moves: Floats = np.abs(fit.solution.shifted * np.sqrt(spreads))
        return moves
    errors = std_errors(fit)
    return np.nan_to_num(np.abs(estimates(fit)) / np.where(errors, errors, np.nan))


def _effect(grid: ReferenceGrid, input_: InputVariable) -> Effect:
    if not input_.varies:
        return Effect(input_, "constant")
    if input_ in grid.absorbed:
        return Effect(input_, "absorbed")
    if input_.is_redundant:
        return Effect(input_, "redundant")
    shape, step, pairs = comparisons(grid, input_)
    moves = _moves(grid, input_, pairs)
    others = [e for e in grid.inputs if e is not input_ and not e.is_redundant and e.varies]
    moderators = [other for other in others if _interact(grid, input_, other)]
    lead = _lead(grid, input_, moves)
    effect = Effect(
        input_,
        shape,
        moves,
        step,
        held=[other for other in others if other not in moderators],
        moderators=moderators,
        moderations=[_moderation(grid, input_, lead, m) for m in moderators[:_MOST_MODERATORS]],
        dragged=tuple(_dragged(grid, input_, lead)),
        missing=_missing(grid, input_),
        reversal=_reversal(grid, input_, lead) if len(moves) == 1 else None,
    )
    if shape != "curve":
        return effect
    return replace(effect, turn=_turn(grid, input_), jumps=_jumps(grid, input_))


def comparisons(
    grid: ReferenceGrid, input_: InputVariable
) -> tuple[Shape, float, list[tuple[Value, Value]]]:
    if input_.levels:
        baseline, *others = input_.levels
        return "levels", nan, [(baseline, level) for level in others]
    design, spread, start = grid.fit.design, input_.spread, float(input_.typical)
    if shapes.degree(input_, design) <= 1:
        # A power of ten near the usual distance between rows. It leans to 1, the easiest to read.
        step = 10.0 ** floor(log10(1.5 * spread.sd))
        if input_.kind == "date":
            step = next((days for days in PERIODS if days <= 1.5 * spread.sd), min(PERIODS))
        if spread.whole or (spread.sd > 0.4 and input_.kind != "date"):
            step = max(step, 1.0)
        return "line", step, [(start, start + step)]
    if spread.min > 0 and shapes.degree(input_, design, in_log=True) == 1:
        variation = spread.sd / spread.mean
        factor = 2.0 if variation > 0.7 else 1.1 if variation > 0.07 else 1.01
        return "log", factor, [(start, start * factor)]
    return "curve", nan, list(pairwise(input_.stops))


def _moves(
    grid: ReferenceGrid, input_: InputVariable, pairs: Sequence[tuple[Value, Value]]
) -> list[Move]:
    starts, ends = map(list, zip(*pairs, strict=True))
    changes = estimated(grid, (1, {input_: ends}), (-1, {input_: starts}))
    return [Move(*pair, change) for pair, change in zip(pairs, changes, strict=True)]


def _lead(grid: ReferenceGrid, input_: InputVariable, moves: Sequence[Move]) -> Move:
    """The one move that stands for them all: to the commonest level, or along the whole curve."""
    if len(moves) == 1:
        return moves[0]
    if input_.levels:
        return max(moves, key=lambda move: (not isnan(move.change.value), input_.levels[move.end]))
    return _moves(grid, input_, [(moves[0].start, moves[-1].end)])[0]


def _interact(grid: ReferenceGrid, one: InputVariable, other: InputVariable) -> bool:
    """Whether what goes with one depends on the other, as it does not in `I(a + b)`."""
    design, both = grid.fit.design, set(one.variables) & set(other.variables)
    if not all(shapes.is_sum(node, one.node, other.node) for node in both):
        return True
    shared = set(one.columns).intersection(other.columns)
    for column in (design.layout.columns[at] for at in shared if grid.fit.solution.kept[at]):
        parts = [design.plan.atoms[a].node for a, power in column.monomial for _ in range(power)]
        parts += [design.plan.factors[factor] for factor, _ in column.cell]
        if sum(part in one.variables or part in other.variables for part in parts) > 1:
            return True
    return False


def _moderation(
    grid: ReferenceGrid, input_: InputVariable, move: Move, moderator: InputVariable
) -> Moderation:
    def change(sign: int, at: Value | list[Value]) -> list[tuple[float, Settings]]:
        ends = (sign, move.end), (-sign, move.start)
        return [(weight, {input_: end, moderator: at}) for weight, end in ends]

    values: list[Value] = list(moderator.levels or moderator.stops)
    changes = list(zip(values, estimated(grid, *change(1, values)), strict=True))
    known = [value for value, change in changes if not isnan(change.value)] or values
    (gap,) = estimated(grid, *change(1, known[-1]), *change(-1, known[0]))
    return Moderation(moderator, move, changes, gap)


def _turn(grid: ReferenceGrid, input_: InputVariable) -> tuple[float, bool] | None:
    if shapes.degree(input_, grid.fit.design) != 2:
        return None
    low, high = input_.spread.min, input_.spread.max
    middle, half = (low + high) / 2, (high - low) / 2
    first, second = (m.change.value for m in _moves(grid, input_, [(low, middle), (middle, high)]))
    if not abs(second - first) > 0:
        return None
    at = middle - half * (first + second) / (2 * (second - first))
    return (at, second < first) if low < at < high else None


def _jumps(grid: ReferenceGrid, input_: InputVariable) -> list[Move]:
    spread = input_.spread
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
    least = 1e3 * hair / spread.sd * grid.fit.sums.response_size
    moves = zip(shown, _moves(grid, input_, pairs), strict=True)
    jumps = (Move(*ends, move.change) for ends, move in moves)
    return [jump for jump in jumps if abs(jump.change.value) > least][:MOST_LEVELS]


def _missing(grid: ReferenceGrid, input_: InputVariable) -> Move | None:
    has_gaps = 0 < input_.spread.count < grid.fit.sums.rows
    # A gap that is only imputed has no estimate of its own.
    calls = calls_in(*map(unimputed, input_.variables))
    if not (has_gaps and any(call.transform.sees_gaps for call in calls)):
        return None
    move = _moves(grid, input_, [(input_.typical, nan)])[0]
    return None if isnan(move.change.value) else move


def _difference(grid: ReferenceGrid, input_: InputVariable, start: Value, end: Value) -> Matrix:
    with np.errstate(all="ignore"):
        return grid.contrast((1, {input_: end}), (-1, {input_: start}))[0]


def _dragged(grid: ReferenceGrid, input_: InputVariable, move: Move) -> Iterator[InputVariable]:
    """The redundant inputs that cannot stay put during the move."""
    row = _difference(grid, input_, move.start, move.end) if grid.without else None
    for each in grid.inputs:
        if row is not None and each.is_redundant:
            others = np.delete(np.arange(row.width), each.columns).tolist()
            if (check := Estimability.of(grid.fit, others)) and check.undetermined(row)[0]:
                yield each


def _reversal(grid: ReferenceGrid, input_: InputVariable, move: Move) -> Reversal | None:
    """None unless both signs are clear: chance turns the sign of any slope that is near zero.

    Alone, column j's slope is `b[j] + sum(b[k] * cov(j, k) / var(j))` over the other columns k.
    The input whose columns add most to that sum is the reason.
    """
    fit, plan, change = grid.fit, grid.fit.design.plan, move.change
    others = [e for e in grid.inputs if e is not input_ and not e.is_redundant]
    is_plain = plan.spans_constant and not plan.terms.offsets and len(input_.columns) == 1
    is_clear = change.low > 0 or change.high < 0 or not fit.solution.sse
    if not (is_plain and is_clear and others and fit.supports(Ability.BY_HAND)):
        return None
    (at,) = input_.columns
    if any(at in other.columns for other in others):
        return None
    slope = _clear_slope(fit, at)
    distance = _difference(grid, input_, move.start, move.end).to_dense()[at].item()
    if not slope * distance * change.value < 0:
        return None
    products = fit.sums.centred(at)[:-1]
    pulls = np.sign(slope) * products * fit.solution.shifted
    reason, direction = max(others, key=lambda other: pulls[other.columns].sum()), 0
    if len(reason.columns) == 1 and not (reason.levels or input_.levels):
        rise = _difference(grid, reason, reason.stops[0], reason.stops[-1]).to_dense()[:, 0]
        direction = int(np.sign((products * rise)[reason.columns[0]] * distance))
    return Reversal(slope * distance, reason, direction)


def _clear_slope(fit: Fit, at: int) -> float:
    """Of the response on one column and a constant; zero if its range would include zero."""
    xx, xy = fit.sums.centred(at)[[at, -1]].tolist()
    yy, df = fit.sums.centred(-1)[-1], fit.sums.rows - 2
    if not (xx > 0 and df > 0):
        return 0.0
    error = sqrt(max(yy - xy * xy / xx, 0.0) / df / xx)
    return xy / xx if abs(xy / xx) > t_multiplier(LEVEL, df) * error else 0.0


def estimated(grid: ReferenceGrid, *parts: tuple[float, Settings]) -> list[Estimate]:
    """For each row, the sum of the parts' fitted values, each with its sign."""
    fit = grid.fit
    with np.errstate(all="ignore"):
        rows, constant = grid.contrast(*parts)
        found = linear_combination(fit, rows, constant, grid.without)
        if fit.supports(Ability.SUMS_OF_SQUARES):
            rounding = _NOISE * np.sqrt(fit.hat.variance(rows) * fit.residual_variance)
        else:
            rounding = _ROUNDING * rows.term_sizes(fit.solution.shifted)
            rounding += np.spacing(abs(fit.design.shifts.response))
        if not fit.solution.sse:
            rounding = np.fmax(rounding, _ROUNDING * fit.sums.response_size)
            found.std_error[:] = np.nan
        found.estimate[np.abs(found.estimate) < rounding] = 0.0
        return list(map(Estimate, found.estimate.tolist(), *found.range(LEVEL).tolist()))
