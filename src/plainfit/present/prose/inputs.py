"""What a reader can vary, one at a time, and which values of it are worth showing.

An input is a column, however many terms read it. A variable stands in for its columns only where
nothing else reads them, since nothing else can then move with it. In

    price ~ area + I(area > 2000) + I(rooms / floors) + I(year > 2000)

the inputs are `area`, `rooms/floors` and `year > 2000`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import floor, isfinite, log10
from typing import TypeAlias

import numpy as np

from plainfit.blocks import Block, Kind
from plainfit.design.design import Design
from plainfit.formula import AsCategory, Call, Column, Node, columns_of, label, without_wrapper
from plainfit.formula.evaluation import evaluate
from plainfit.formula.kinds import check, label_source
from plainfit.formula.levels import value_of
from plainfit.formula.queries import has_several_columns
from plainfit.predict.profile import Profile
from plainfit.summaries.spreads import Spread
from plainfit.zones import moments, wall_clock

Value: TypeAlias = float | str


@dataclass(frozen=True, eq=False)
class Input:
    node: Node
    kind: Kind
    variables: tuple[Node, ...]
    """The atoms' nodes, factors and offsets that move with it."""
    typical: Value
    """A round value near the mean, or the commonest level."""
    spread: Spread
    """Of no values, for a category."""
    levels: Mapping[Value, int]
    """The rows in each, baseline first. Empty unless it has levels or is a yes or no."""
    zone: str | None = None

    @property
    def name(self) -> str:
        return bare_name(self.node)

    @property
    def stops(self) -> tuple[float, ...]:
        """A low, the typical and a high value, within the data; fewer where they coincide."""
        spread, middle = self.spread, float(self.typical)
        low = max(spread.mean - spread.sd, (3 * spread.min + spread.mean) / 4)
        high = min(spread.mean + spread.sd, (3 * spread.max + spread.mean) / 4)
        low, high = (round_value(end, spread, self.kind, self.zone) for end in (low, high))
        ends = (low if low < middle else spread.min, high if high > middle else spread.max)
        return tuple(sorted({middle, *ends}))


def bare_name(node: Node) -> str:
    """With no `I()` or `C()` around it."""
    node = without_wrapper(node)
    if isinstance(node, Call) and node.function == "C":
        return bare_name(node.arguments[0])
    return label(node)


def readable_step(spread: Spread) -> float:
    """A power of ten near the usual distance between rows. It leans to 1, the easiest to read."""
    step = 10.0 ** floor(log10(1.5 * spread.sd))
    return max(step, 1.0) if spread.whole or spread.sd > 0.4 else step


def inputs_of(design: Design, profile: Profile) -> tuple[Input, ...]:
    """In the order of the model's columns; those that only an offset reads come last."""
    plan = design.plan
    order = dict.fromkeys(
        node
        for column in design.layout.columns
        for node in (
            *(plan.atoms[atom].node for atom, _ in column.monomial),
            *(plan.factors[factor] for factor, _ in column.cell),
        )
    )
    variables = [*dict.fromkeys([*order, *plan.variables, *plan.factors, *plan.terms.offsets])]
    readers: dict[str, list[Node]] = {}
    for node in variables:
        for name in columns_of(node):
            readers.setdefault(name, []).append(node)
    own = {node for node in variables if _stands_alone(node, readers, design, profile)}
    found: dict[Node, Input] = {}
    for node in variables:
        if node in own:
            found[node] = _variable_input(node, design, profile)
            continue
        for name in columns_of(node):
            if Column(name) not in found:
                moved = tuple(reader for reader in readers[name] if reader not in own)
                found[Column(name)] = _column_input(name, moved, design, profile)
    return tuple(found.values())


def values_at(node: Node, name: str, values: Sequence[float], design: Design) -> list[float]:
    """A numeric variable of one column, at these values of it. For `poly`, its first column."""
    block = Block(len(values), {name: np.array(values, dtype=np.float64)})
    found: list[float] = np.atleast_2d(np.asarray(evaluate(node, block, design.scope)))[0].tolist()
    return found


def _stands_alone(
    node: Node, readers: Mapping[str, Sequence[Node]], design: Design, profile: Profile
) -> bool:
    plan, names = design.plan, columns_of(node)
    if (
        isinstance(node, Column)
        or not names
        or node in plan.terms.offsets
        or has_several_columns(node)
    ):
        return False
    if any(_is_free_text(name, design, profile) for name in names):
        # No value of the column is known that could be set.
        return True
    if any(len(readers[name]) > 1 for name in names):
        return False
    if len(names) > 1 or plan.types[names[0]].kind == "category":
        return True
    if plan.types[names[0]].kind == "boolean":
        return False
    return node in plan.factors or check(node, plan.types) == "boolean"


def _is_free_text(name: str, design: Design, profile: Profile) -> bool:
    is_factor = any(label_source(node) == Column(name) for node in design.plan.factors)
    is_text = design.plan.types[name].kind == "category"
    return is_text and not (is_factor or profile.categories.get(name))


def _variable_input(node: Node, design: Design, profile: Profile) -> Input:
    plan = design.plan
    if isinstance(node, AsCategory):
        levels = _levels_of(node, design, profile).items()
        sides: dict[Value, int] = {float(level == "True"): rows for level, rows in levels}
        return _with_levels(node, "boolean", (node,), sides)
    if node in plan.factors:
        return _with_levels(node, "category", (node,), _levels_of(node, design, profile))
    spread = profile.atoms[[atom.node for atom in plan.atoms].index(node)]
    kind: Kind = "boolean" if check(node, plan.types) == "boolean" else "number"
    return _with_spread(node, kind, (node,), spread)


def _column_input(name: str, moved: tuple[Node, ...], design: Design, profile: Profile) -> Input:
    plan, column = design.plan, Column(name)
    type_ = plan.types[name]
    kind = type_.kind
    factor = next((n for n in moved if n in plan.factors and label_source(n) == column), None)
    if factor is not None:
        levels = _levels_of(factor, design, profile)
        if kind != "category":
            levels = {value_of(str(level), type_): rows for level, rows in levels.items()}
        return replace(_with_levels(column, kind, moved, levels), zone=type_.zone)
    if kind == "category":
        # Free text keeps no levels. Only an offset or a curve reads it here: any label will do.
        counts: dict[Value, int] = dict(profile.categories[name].items()) or {"": 0}
        return _with_levels(column, kind, moved, counts)
    found = _with_spread(column, kind, moved, profile.numbers[name], type_.zone)
    alone = [node for node in moved if node not in plan.factors and columns_of(node) == (name,)]
    if found.levels or all(
        isfinite(values_at(node, name, [float(found.typical)], design)[0]) for node in alone
    ):
        return found
    # The mean may be where a term is undefined, as zero is for 1/x.
    return replace(found, typical=found.stops[-1])


def _levels_of(factor: Node, design: Design, profile: Profile) -> dict[Value, int]:
    at = design.plan.factors.index(factor)
    return dict(zip(design.levels[at], profile.factors[at], strict=True))


def _with_levels(
    node: Node, kind: Kind, variables: tuple[Node, ...], levels: Mapping[Value, int]
) -> Input:
    return Input(node, kind, variables, Counter(levels).most_common(1)[0][0], Spread(), levels)


def _with_spread(
    node: Node, kind: Kind, variables: tuple[Node, ...], spread: Spread, zone: str | None = None
) -> Input:
    if not spread.binary:
        typical = round_value(spread.mean, spread, kind, zone)
        return Input(node, kind, variables, typical, spread, {}, zone)
    ones = round(spread.mean * spread.count)
    levels: dict[Value, int] = {0.0: spread.count - ones, 1.0: ones}
    return Input(node, kind, variables, float(spread.mean > 0.5), spread, levels)


def round_value(value: float, spread: Spread, kind: Kind, zone: str | None = None) -> float:
    """To the coarsest unit that keeps it near where it was, and within the data."""
    if not spread.max > spread.min:
        return value
    if zone is not None:
        clock, low, high = wall_clock(np.array([value, spread.min, spread.max]), zone).tolist()
        local = replace(spread, min=low, max=high, whole=False)
        return float(moments(np.array([round_value(clock, local, kind)]), zone)[0])
    place = floor(log10(spread.sd))
    for decimals in range(-place, 17 - place):
        if spread.whole or (kind == "date" and spread.sd >= 1):
            decimals = 0 if kind == "date" else min(decimals, 0)
        near = round(value, decimals) + 0.0
        is_close = abs(near - value) <= spread.sd / 4 or (spread.whole and not decimals)
        if is_close and spread.min <= near <= spread.max:
            return near
    return value
