"""For each input, the comparisons that best show what the model says of it.

Each is a difference between made-up rows, so it agrees with `predict` whatever the formula.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from math import floor, isnan, log10, nan, sqrt
from typing import Literal, TypeAlias

import numpy as np

from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formula import calls_in, is_call
from plainfit.formula.nodes import unimputed
from plainfit.inference.combination import Estimability, linear_combination, t_multiplier
from plainfit.linalg import Floats
from plainfit.linalg.matrix import Matrix
from plainfit.predict.grid import InputVariable, ReferenceGrid, Settings, Value, reference_grid
from plainfit.present.prose import shapes
from plainfit.present.prose.curves import (
    EXACT,
    Course,
    course_in_steps,
    course_of,
    places_rows_take,
    places_to_read,
)
from plainfit.present.ranking import by_importance

LEVEL = 0.95
MOST_INPUTS = 15
MOST_LEVELS = 12
_FEW_INPUTS, _FEW_LEVELS = 8, 3
_MOST_MODERATORS, _MOST_TRIED = 2, 8
# A change that varies by less than this share of its size is much the same throughout.
_SLIGHT = 0.15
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
# The steps that a reader chose.
StepSizes: TypeAlias = Mapping[InputVariable, float]


@dataclass(frozen=True)
class Estimate:
    """On the scale of the fit. NaN stands for what the data cannot tell."""

    value: float
    low: float = np.nan
    high: float = np.nan

    @property
    def is_open(self) -> bool:
        """Whether its range leaves its sign open."""
        return self.low < 0 < self.high


@dataclass(frozen=True)
class Move:
    start: Value
    end: Value
    change: Estimate


@dataclass(frozen=True)
class Jump:
    at: float
    change: Estimate
    is_exact: bool
    """Only that value stands out, as for `x == 5`."""
    is_closed: bool
    """That value is already past the jump, as for `x >= 5` but not `x > 5`."""

    def lies_in(self, move: Move) -> bool:
        start, end = float(move.start), float(move.end)
        if self.is_exact:
            return self.at in (start, end)
        return start < self.at <= end if self.is_closed else start <= self.at < end


@dataclass(frozen=True)
class Moderation:
    """One move, at several values of an input that it interacts with, or of two together."""

    moderators: Sequence[InputVariable]
    move: Move
    changes: Sequence[tuple[tuple[Value, ...], Estimate]]
    is_in_doubt: bool = False
    """Whether the range of every difference between the changes includes zero."""

    @property
    def is_slight(self) -> bool:
        known = [change.value for _, change in self.changes if not isnan(change.value)]
        return not known or max(known) - min(known) <= _SLIGHT * max(map(abs, known))

    @property
    def size(self) -> float:
        """How much the change varies. Rare levels count for little."""
        known = [(at, change.value) for at, change in self.changes if not isnan(change.value)]
        if not known:
            return 0.0
        rows = [self.moderators[0].levels.get(at[0], 1) for at, _ in known]
        return float(f"{np.cov([value for _, value in known], aweights=rows, ddof=0):.7g}")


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
    """What a line's move, or a chosen one, adds to the input; or a logarithm's factor."""
    bounds: tuple[float, float] | None = None
    """Beyond which a line or a logarithm no longer holds, since the formula clips the input."""
    is_brief: bool = False
    """In a wide model, a category's moves start at its commonest level, and few are told."""
    held: Sequence[InputVariable] = ()
    moderators: Sequence[InputVariable] = ()
    moderations: Sequence[Moderation] = ()
    tied: Sequence[InputVariable] = ()
    """Redundant inputs that move with it."""
    course: Course | None = None
    doubted_turns: Sequence[float] = ()
    jumps: Sequence[Jump] = ()
    missing: Move | None = None
    """From the typical value to none, where the formula gives gaps a value."""
    reversal: Reversal | None = None

    @property
    def changes(self) -> list[Estimate]:
        varied = (change for each in self.moderations for _, change in each.changes)
        moves: list[Move | Jump] = [*self.moves, *self.jumps, *filter(None, [self.missing])]
        return [*(move.change for move in moves), *varied]


def effects(
    fit: Fit, told: Collection[InputVariable] = (), steps: StepSizes | None = None
) -> tuple[list[Effect], list[InputVariable]]:
    """The effects of the inputs that matter most, in that order, and the inputs left unexplained.

    Those that are `told` of in other passages are in neither.
    """
    grid = reference_grid(fit)
    offsets = fit.design.plan.terms.offsets
    inputs = [e for e in grid.inputs if e.columns or not set(e.variables) <= set(offsets)]
    inputs = [each for each in inputs if each not in told]
    if fit.estimator.is_chosen and not fit.solution.null.size:
        # What a penalty sets to zero is not redundant, and its estimator tells of it.
        inputs = [e for e in inputs if not e.columns or fit.solution.kept[e.columns].any()]
    inputs, steps = by_importance(fit, inputs), steps or {}
    chosen = [each for at, each in enumerate(inputs) if at < MOST_INPUTS or each in steps]
    explained = [_effect(grid, each, steps.get(each)) for each in chosen]
    return explained, [each for each in inputs if each not in chosen]


def _effect(grid: ReferenceGrid, input_: InputVariable, chosen_step: float | None) -> Effect:
    if not input_.varies:
        return Effect(input_, "constant")
    if input_ in grid.absorbed:
        return Effect(input_, "absorbed")
    if input_.is_redundant:
        return Effect(input_, "redundant")
    effect, pairs = comparisons(grid, input_, chosen_step)
    if effect.shape == "curve":
        effect = _with_course(grid, replace(effect, jumps=_jumps(grid, input_)))
        if effect.course is not None and chosen_step is None:
            low, high = input_.stops[0], input_.stops[-1]
            turns = map(input_.spread.on_grain, effect.course.stops)
            pairs = list(pairwise([low, *(at for at in turns if low < at < high), high]))
    if len(input_.levels) > _FEW_LEVELS and len(grid.inputs) > _FEW_INPUTS:
        # A baseline that is first only in the alphabet may have few rows.
        usual, effect = input_.typical, replace(effect, is_brief=True)
        pairs = [(usual, level) for level in input_.levels if level != usual]
    moves = _moves(grid, input_, pairs)
    others = [e for e in grid.inputs if e is not input_ and not e.is_redundant and e.varies]
    moderators = [other for other in others if _interact(grid, input_, other)]
    lead = _lead(input_, moves)
    return replace(
        effect,
        moves=moves,
        held=[other for other in others if other not in moderators],
        moderators=moderators,
        moderations=_moderations(grid, input_, lead, moderators),
        tied=tuple(_tied(grid, input_, lead)),
        missing=_missing(grid, input_),
        reversal=_reversal(grid, input_, lead) if len(moves) == 1 and not effect.course else None,
    )


def comparisons(
    grid: ReferenceGrid, input_: InputVariable, step: float | None = None
) -> tuple[Effect, list[tuple[Value, Value]]]:
    """An effect with its shape alone, and the pairs of values that show it."""
    if input_.levels:
        baseline, *others = input_.levels
        return Effect(input_, "levels"), [(baseline, level) for level in others]
    design, spread, start = grid.fit.design, input_.spread, float(input_.typical)
    # Bounds that only the odd row reaches leave a line a line.
    clips, (low, high) = shapes.clips(input_)
    is_within = low <= input_.stops[0] and input_.stops[-1] <= high
    bounds = max(low, spread.min), min(high, spread.max)
    line = Effect(input_, "line", bounds=None if bounds == (spread.min, spread.max) else bounds)
    if is_within and shapes.degree(input_, design, same=clips) <= 1:
        size = step or _usual_step(input_)
        if (first := min(start, high - size)) >= bounds[0]:
            return replace(line, step=size), [(first, first + size)]
    elif is_within and step is None and bounds[0] > 0:
        variation = spread.sd / spread.mean
        factor = 2.0 if variation > 0.7 else 1.1 if variation > 0.07 else 1.01
        if start * factor <= high and shapes.degree(input_, design, in_log=True, same=clips) == 1:
            return replace(line, shape="log", step=factor), [(start, start * factor)]
    if step is not None:
        return Effect(input_, "curve", step=step), [(start, start + step)]
    return Effect(input_, "curve"), list(pairwise(input_.stops))


def _usual_step(input_: InputVariable) -> float:
    """A power of ten near the usual distance between rows. It leans to 1, the easiest to read."""
    spread = input_.spread
    step = 10.0 ** floor(log10(1.5 * spread.sd))
    if input_.kind == "date":
        step = next((days for days in PERIODS if days <= 1.5 * spread.sd), min(PERIODS))
    return max(step, 1.0 if spread.sd > 0.4 and input_.kind != "date" else spread.grain)


def _with_course(grid: ReferenceGrid, effect: Effect) -> Effect:
    input_, design = effect.input, grid.fit.design
    is_parabola = shapes.degree(input_, design) == 2
    x = places_to_read(input_, is_parabola)
    if shapes.has_steps(input_, design):
        return replace(effect, course=course_in_steps(x, _heights(grid, input_, x)))
    read = x if is_parabola else places_rows_take(input_, x)
    # The course is what is left without the jumps, so each is read from just past it.
    is_jump = np.isin(read, [jump.at for jump in effect.jumps])
    y = _heights(grid, input_, read + _epsilon(input_) * is_jump)
    for jump in effect.jumps:
        y -= jump.change.value * (read >= jump.at) * (not jump.is_exact)
    if effect.jumps and np.ptp(y) <= EXACT * max(abs(e.change.value) for e in effect.jumps):
        return replace(effect, course=Course((x[0], x[-1]), [(0, x[-1])], "flat"))
    course = course_of(input_, x, np.interp(x, read, y), is_parabola)
    if course is None or len(course.stops) == 2 or effect.jumps:
        return replace(effect, course=course)
    legs = pairwise(_moves(grid, input_, list(pairwise(course.stops))))
    doubted = [float(a.end) for a, b in legs if a.change.is_open or b.change.is_open]
    return replace(effect, course=course, doubted_turns=doubted)


def _heights(grid: ReferenceGrid, input_: InputVariable, x: Floats) -> Floats:
    found = estimated(grid, (1, {input_: x}), (-1, {input_: np.full(len(x), input_.typical)}))
    return np.array([each.value for each in found])


def _moves(
    grid: ReferenceGrid, input_: InputVariable, pairs: Sequence[tuple[Value, Value]]
) -> list[Move]:
    starts, ends = map(list, zip(*pairs, strict=True))
    changes = estimated(grid, (1, {input_: ends}), (-1, {input_: starts}))
    return [Move(*pair, change) for pair, change in zip(pairs, changes, strict=True)]


def _lead(input_: InputVariable, moves: Sequence[Move]) -> Move:
    """The one move that stands for them all: to the commonest level, or a curve's largest."""
    known = [move for move in moves if not isnan(move.change.value)] or moves
    if input_.levels:
        return max(known, key=lambda move: input_.levels[move.end])
    return max(known, key=lambda move: float(f"{abs(move.change.value):.7g}"))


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


def _moderations(
    grid: ReferenceGrid, input_: InputVariable, move: Move, moderators: Sequence[InputVariable]
) -> list[Moderation]:
    """For those that change the move most. Two that share a term with it are varied together."""
    tried = by_importance(grid.fit, moderators)[:_MOST_TRIED] if moderators[1:] else moderators
    found = [_moderation(grid, input_, move, [each]) for each in tried]
    found = sorted(found, key=lambda each: -each.size)[:_MOST_MODERATORS]
    chosen = [each.moderators[0] for each in found]
    shared = set(input_.columns).intersection(*(each.columns for each in chosen))
    if len(chosen) > 1 and grid.fit.solution.kept[list(shared)].any():
        return [_moderation(grid, input_, move, chosen)]
    return found


def _moderation(
    grid: ReferenceGrid, input_: InputVariable, move: Move, moderators: Sequence[InputVariable]
) -> Moderation:
    def change(sign: int, cases: Sequence[tuple[Value, ...]]) -> list[tuple[float, Settings]]:
        at = dict(zip(moderators, map(list, zip(*cases, strict=True)), strict=True))
        return [(sign, {input_: move.end, **at}), (-sign, {input_: move.start, **at})]

    values = [
        each.levels_at(each.commonest(MOST_LEVELS if moderators[1:] else len(each.levels)))
        or each.stops
        for each in moderators
    ]
    cases = list(product(*values))
    changes = list(zip(cases, estimated(grid, *change(1, cases)), strict=True))
    known = [case for case, change in changes if not isnan(change.value)]
    if not 1 < len(known) <= MOST_LEVELS:
        return Moderation(moderators, move, changes)
    firsts, seconds = zip(*combinations(known, 2), strict=True)
    gaps = [e for e in estimated(grid, *change(1, seconds), *change(-1, firsts)) if e.value]
    return Moderation(moderators, move, changes, bool(gaps) and all(e.is_open for e in gaps))


def _epsilon(input_: InputVariable) -> float:
    """A step that crosses a threshold, and is too small to move a smooth curve."""
    spread = input_.spread
    return max(1e-9 * spread.sd, 1e-14 * max(abs(spread.min), abs(spread.max)))


def _jumps(grid: ReferenceGrid, input_: InputVariable) -> list[Jump]:
    spread, epsilon, thresholds = input_.spread, _epsilon(input_), shapes.thresholds(input_)
    if not thresholds:
        return []
    pairs: list[tuple[Value, Value]] = []
    for at, is_exact in thresholds:
        before, after = max(at - epsilon, spread.min), min(at + epsilon, spread.max)
        across = (before if before < at else after, at) if is_exact else (before, after)
        pairs += [across, (before, at)]
    changes = [move.change for move in _moves(grid, input_, pairs)]
    # Over so small a step, a mere bend moves the fit by far less than this.
    least = 1e3 * epsilon / spread.sd * grid.fit.sums.response_size
    return [
        Jump(at, whole, is_exact, abs(up_to.value) > least)
        for (at, is_exact), whole, up_to in zip(
            thresholds, changes[::2], changes[1::2], strict=True
        )
        if abs(whole.value) > least
    ][:MOST_LEVELS]


def _missing(grid: ReferenceGrid, input_: InputVariable) -> Move | None:
    has_gaps = 0 < input_.spread.count < grid.fit.sums.rows
    # A gap that is only filled has no estimate of its own.
    calls = calls_in(*map(unimputed, input_.variables))
    if not (has_gaps and any(is_call(call, "missing") for call in calls)):
        return None
    move = _moves(grid, input_, [(input_.typical, nan)])[0]
    return None if isnan(move.change.value) else move


def _difference(grid: ReferenceGrid, input_: InputVariable, start: Value, end: Value) -> Matrix:
    with np.errstate(all="ignore"):
        return grid.contrast((1, {input_: end}), (-1, {input_: start}))[0]


def _tied(grid: ReferenceGrid, input_: InputVariable, move: Move) -> Iterator[InputVariable]:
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
    if not (change.value and slope * fit.solution.shifted[at] < 0):
        return None
    distance = change.value / fit.solution.shifted[at]
    products = fit.sums.centred(at)[:-1]
    parts = np.sign(slope) * products * fit.solution.shifted
    reason, direction = max(others, key=lambda other: parts[other.columns].sum()), 0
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
