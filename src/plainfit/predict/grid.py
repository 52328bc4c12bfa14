"""The reference grid: made-up rows, with some predictors set and the rest at typical values.

An input variable is what a reader can vary alone: a column, however many terms read it. A variable
of the formula stands in for its columns where nothing else reads them. In

    price ~ area + I(area > 2000) + I(rooms / floors) + I(year > 2000)

the `inputs` are `area`, `rooms/floors` and `year > 2000`. The `predictors`, which a prediction
needs, are always columns: `area`, `rooms`, `floors` and `year`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import floor, inf, isfinite, log10
from typing import TypeAlias

import numpy as np

from plainfit.blocks import Block, Codes, ColumnType, Kind, Values, row_count, taken
from plainfit.dates import moments, wall_clock
from plainfit.design.absorbed import as_it_stands
from plainfit.design.columns import Levels
from plainfit.design.design import Design
from plainfit.fitting.fit import Fit, result
from plainfit.formula import (
    AsCategory,
    Call,
    Column,
    Node,
    column_named,
    columns_of,
    label,
    learners,
)
from plainfit.formula.kinds import check, label_source
from plainfit.formula.levels import value_of
from plainfit.formula.nodes import has_several_columns
from plainfit.formula.spelling import state_name
from plainfit.inference.combination import estimability
from plainfit.integers import array_of
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices
from plainfit.linalg.matrix import Coded, Matrix
from plainfit.predict.prediction import Predicted, PredictOptions, Predictor, predictor
from plainfit.predict.profile import (
    Profile,
    known_profile,
    predictor_columns,
    profile_for_predicting,
)
from plainfit.predict.profile import profile as whole_profile
from plainfit.predict.summed import values_at
from plainfit.summaries.spreads import Spread

Value: TypeAlias = float | str
# One value for every row, or one for each. What is not named is at its typical value.
Settings: TypeAlias = Mapping["InputVariable", Value | list[Value] | Values]


@dataclass(frozen=True, eq=False)
class InputVariable:
    node: Node
    kind: Kind
    typical: Value
    """A round value near the mean, or the commonest level."""
    spread: Spread = field(default_factory=Spread)
    """Of no values, for a category."""
    zone: str | None = None
    levels: Mapping[Value, int] = field(default_factory=dict)
    """The rows in each, baseline first. Empty unless it has levels or is a yes or no."""
    labels: tuple[str, ...] = ()
    factor: int | None = None
    """The place among the plan's factors of the one that gives it those levels, if any does."""
    variables: tuple[Node, ...] = ()
    """The atoms' nodes, factors and offsets that move with it."""
    columns: list[int] = field(default_factory=list)
    """The model's columns that move with it."""
    is_redundant: bool = False
    """All of those are, so it can neither be held while the others move, nor moved alone."""

    @property
    def name(self) -> str:
        return label(self.node)

    @property
    def source(self) -> Node:
        """Its node, or for a category such as `lump(g, 10)`, what gives it its labels."""
        is_passed_on = self.factor is not None and not isinstance(self.node, AsCategory)
        return label_source(self.node) if is_passed_on else self.node

    @property
    def term(self) -> str:
        return label(self.source)

    @property
    def is_free_text(self) -> bool:
        return self.labels == ("",)

    @property
    def varies(self) -> bool:
        return len(self.levels) > 1 or self.spread.max > self.spread.min

    @property
    def stops(self) -> tuple[float, ...]:
        """A low, the typical and a high value, within the data; fewer where they coincide."""
        spread, middle = self.spread, float(self.typical)
        low = max(spread.mean - spread.sd, (3 * spread.min + spread.mean) / 4)
        high = min(spread.mean + spread.sd, (3 * spread.max + spread.mean) / 4)
        low, high = (_rounded(end, spread, self.kind, self.zone) for end in (low, high))
        reach = spread.grain or inf
        low = low if low < middle else max(middle - reach, spread.min)
        high = high if high > middle else min(middle + reach, spread.max)
        return tuple(sorted({low, middle, high}))

    def commonest(self, most: int) -> list[int]:
        """The places of at most this many levels, in their own order."""
        counts = np.array(list(self.levels.values()))
        return sorted(np.argsort(-counts, kind="stable")[:most].tolist())

    def levels_at(self, places: Iterable[int]) -> list[Value]:
        return list(map(list(self.levels).__getitem__, places))


def reference_grid(fit: Fit) -> "ReferenceGrid":
    return _grid(fit, known_profile(fit) is None)


@result
def _grid(fit: Fit, lacks_profile: bool) -> "ReferenceGrid":
    """`lacks_profile` is only a key: rows that could not be read may be attached later."""
    try:
        return ReferenceGrid(fit, profile_for_predicting(fit))
    except KeyError:
        # The sums tell nothing of some column, such as x in cut(x, 5): that needs the rows.
        return ReferenceGrid(fit, whole_profile(fit))


class ReferenceGrid:
    """Without its redundant inputs a model is whole, and it is that model that the grid shows."""

    def __init__(self, fit: Fit, profile: Profile) -> None:
        self.fit, self._profile, plan = fit.with_data(None), profile, fit.design.plan
        self._columns: dict[Node, list[int]] = {}
        for at, column in enumerate(fit.design.layout.columns):
            nodes = [plan.atoms[atom].node for atom, _ in column.monomial]
            for node in nodes + [plan.factors[factor] for factor, _ in column.cell]:
                self._columns.setdefault(node, []).append(at)
        nodes = [*self._columns, *plan.predictors]
        self._readers: dict[str, list[Node]] = {}
        for node in dict.fromkeys(nodes):
            for name in columns_of(node):
                self._readers.setdefault(name, []).append(node)
        own = {node for node in nodes if _stands_alone(node, self._readers, fit.design, profile)}
        moved: dict[Node, dict[Node, None]] = {}
        for node in nodes:
            for mover in [node] if node in own else map(column_named, columns_of(node)):
                moved.setdefault(mover, {})[node] = None
        self.inputs = tuple(self._input(node, tuple(each)) for node, each in moved.items())
        """In the order of the model's columns; those that only an offset reads come last."""
        self.without = tuple(at for each in self.inputs if each.is_redundant for at in each.columns)

    @lazy
    def predictors(self) -> dict[str, InputVariable]:
        """In the order written."""
        names = predictor_columns(self.fit.design.plan)
        found = {
            name: self._input(column_named(name), tuple(self._readers[name])) for name in names
        }
        if self.fit.solution.kept.all():
            return found
        # The commonest town need not lie in the commonest region: take one that does.
        for each in sorted(found.values(), key=lambda each: -len(each.levels)):
            levels = [level for level, _ in Counter(each.levels).most_common()] or [each.typical]
            rows, _ = typical_rows(found.values(), {each: levels})
            known = np.isfinite(self.predictor.predicted(PredictOptions(None), rows).fitted)
            if known.any():
                return found | {each.name: replace(each, typical=levels[known.argmax()])}
        return found

    @lazy
    def absorbed(self) -> tuple[InputVariable, ...]:
        """The inputs whose own part lies, or may lie, in the absorbed effects.

        In `y ~ treat:post | firm + year`, moving `treat` alone would move the firm's effect too, by
        an amount that no coefficient gives. Only the interaction can be shown.
        """
        if self.fit.design.absorption is None:
            return ()
        return tuple(e for e in self.inputs if e.columns and e.varies and not self._moves_alone(e))

    def is_absorbed(self, predictor: InputVariable) -> bool:
        if not self.absorbed:
            return False
        own = set(columns_of(predictor.node))
        readers = [each for each in self.inputs if own.issubset(columns_of(each.node))]
        return bool(readers) and all(each in self.absorbed for each in readers)

    def _moves_alone(self, input_: InputVariable) -> bool:
        design = self.fit.design
        own = set(map(column_named, columns_of(input_.node)))
        is_level = any(own <= set(map(as_it_stands, term)) for term in design.plan.terms.absorbed)
        if input_.is_redundant or is_level or not _has_main_effect(input_, design):
            return False
        values: list[Value] = list(input_.levels or input_.stops)
        with np.errstate(all="ignore"):
            rows, _ = self.contrast((1, {input_: values[1:]}), (-1, {input_: values[:-1]}))
            check = estimability(self.fit, self.without)
            return check is None or not check.undetermined(rows).all()

    def predicted(
        self, settings: Settings, interval: str | None = None, level: float = 0.95
    ) -> Predicted:
        """At settings of the `predictors`."""
        rows, _ = typical_rows(self.predictors.values(), settings)
        return self.predictor.predicted(PredictOptions(interval, level), rows)

    def contrast(self, *parts: tuple[float, Settings]) -> tuple[Matrix, Floats]:
        """A weighted sum of rows at settings of the `inputs`, as `linear_combination` takes it."""
        dense, added, sums = [], [], dict[bytes, tuple[Indices, Floats]]()
        for weight, settings in parts:
            matrix, offset = self.rows(settings)
            dense.append(weight * matrix.dense)
            added.append(weight * offset)
            weights = np.full(matrix.rows, float(weight))
            for part in matrix.coded:
                _, total = sums.setdefault(part.columns.tobytes(), (part.columns, 0 * weights))
                total += part.times(weights)
        # Categories that are held cancel, and a variance takes time for each pair of those left.
        coded = [Coded(columns, total) for columns, total in sums.values() if total.any()]
        shift = sum(weight for weight, _ in parts) * self.fit.design.shifts.response
        whole = replace(matrix, dense=np.sum(dense, axis=0), coded=coded)
        return whole, np.sum(added, axis=0) + shift

    def rows(
        self, settings: Settings, among: Iterable[InputVariable] | None = None
    ) -> tuple[Matrix, Floats]:
        """The shifted columns at settings of the `inputs`, and the offset: NaN if unseen.

        The settings may be `among` other variables, if those decide every term.
        """
        new = self.fit.design.new_rows(*typical_rows(among or self.inputs, settings))
        offset = np.zeros(new.matrix.rows) + (0.0 if new.offset is None else new.offset)
        for numbers in new.levels:
            offset[numbers < 0] = np.nan
        return new.matrix, offset

    @lazy
    def predictor(self) -> Predictor:
        if self.without or self.fit.design.absorption:
            # Beside the mean effect, a column that only absorbed inputs move constrains no row.
            free = {at for each in self.inputs if each not in self.absorbed for at in each.columns}
            held = (at for each in self.absorbed for at in each.columns if at not in free)
            return Predictor(self.fit, (*self.without, *held), averaged=True)
        return predictor(self.fit)

    def _input(self, node: Node, variables: tuple[Node, ...]) -> InputVariable:
        design, profile = self.fit.design, self._profile
        if isinstance(node, Column):
            found = _of_column(node, variables, design, profile)
        else:
            found = _of_variable(node, design, profile)
        columns = sorted({at for each in variables for at in self._columns.get(each, ())})
        is_redundant = bool(columns) and not self.fit.solution.kept[columns].any()
        return replace(found, variables=variables, columns=columns, is_redundant=is_redundant)


def typical_rows(
    variables: Iterable[InputVariable], settings: Settings
) -> tuple[Block, dict[Node, Values]]:
    """A block of those that are columns, and the values of them all."""
    given = {each.node: _encoded(each, settings.get(each, each.typical)) for each in variables}
    sizes = {node: row_count(v) for node, v in given.items()}
    first = np.zeros(max(sizes.values(), default=1), dtype=np.intp)
    given |= {node: taken(given[node], first) for node, size in sizes.items() if size < len(first)}
    columns = {node.name: values for node, values in given.items() if isinstance(node, Column)}
    return Block(len(first), columns), given


def _encoded(variable: InputVariable, setting: Value | list[Value] | Values) -> Values:
    if isinstance(setting, Codes | np.ndarray):
        return setting
    values = setting if isinstance(setting, list) else [setting]
    if isinstance(variable.node, AsCategory):
        values = [str(bool(value)) for value in values]
    elif variable.kind != "category":
        return array_of(values)
    codes = {str(value): code for code, value in enumerate(dict.fromkeys(values))}
    return Codes(np.array([codes[str(value)] for value in values]), tuple(codes))


def _stands_alone(
    node: Node, readers: Mapping[str, Sequence[Node]], design: Design, profile: Profile
) -> bool:
    plan, names = design.plan, columns_of(node)
    is_one_variable = isinstance(node, Call) and names and not has_several_columns(node)
    if not is_one_variable or node in plan.terms.offsets:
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


def _has_main_effect(input_: InputVariable, design: Design) -> bool:
    """Whether some term has it alone, or crosses it only with every level of other categories."""
    plan, own = design.plan, set(columns_of(input_.node))
    # A condition on several inputs, such as `treat and year > 2005`, is itself an interaction.
    alone = {
        node
        for node in input_.variables
        if own.issuperset(columns_of(node)) or check(node, plan.types) == "number"
    }
    for column in (design.layout.columns[at] for at in input_.columns):
        nodes = [plan.atoms[atom].node for atom, _ in column.monomial]
        coding = plan.codings[column.term]
        nodes += [plan.factors[e.factor] for e in coding if isinstance(e, Levels) and e.first]
        if alone.issuperset(nodes):
            return True
    return False


def _is_free_text(name: str, design: Design, profile: Profile) -> bool:
    is_factor = any(label_source(node) == Column(name) for node in design.plan.factors)
    is_text = design.plan.types[name].kind == "category"
    return is_text and not (is_factor or profile.categories.get(name))


def _of_variable(node: Node, design: Design, profile: Profile) -> InputVariable:
    plan = design.plan
    if node in plan.factors:
        kind: Kind = "boolean" if isinstance(node, AsCategory) else "category"
        return _of_factor(node, ColumnType(kind), node, design, profile)
    spread = profile.atoms[[atom.node for atom in plan.atoms].index(node)]
    kind = "boolean" if check(node, plan.types) == "boolean" else "number"
    return _of_numbers(node, ColumnType(kind), spread)


def _of_column(
    column: Column, moved: tuple[Node, ...], design: Design, profile: Profile
) -> InputVariable:
    plan, name = design.plan, column.name
    for node in moved:
        is_coded = isinstance(node, Call) and node.transform.codes_levels
        if isinstance(node, Call) and is_coded and label_source(node.arguments[0]) == column:
            counts = node.transform.levels(design.learnt[state_name(node)])
            return _of_levels(column, plan.types[name], counts)
        if node in plan.factors and label_source(node) == column:
            found = _of_factor(column, plan.types[name], node, design, profile)
            return _without_pooled(found, plan.types[name]) if learners(node) else found
    if plan.types[name].kind == "category":
        # Free text keeps no levels, and is held at text that matches nothing.
        return _of_levels(column, plan.types[name], profile.categories[name] or {"": 0})
    found = _of_numbers(column, plan.types[name], profile.numbers[name])
    alone = [node for node in moved if node not in plan.factors and columns_of(node) == (name,)]
    at_typical = (values_at(node, [float(found.typical)], design)[0] for node in alone)
    if found.levels or all(map(isfinite, at_typical)):
        return found
    # The mean may be where a term is undefined, as zero is for 1/x.
    return replace(found, typical=found.stops[-1])


def _without_pooled(found: InputVariable, type_: ColumnType) -> InputVariable:
    """No one number or date stands for a pooled level."""
    pairs = zip(found.labels, found.levels.items(), strict=False)
    counts = {text: rows for text, (value, rows) in pairs if value == value}
    is_whole = len(counts) in (0, len(found.labels))
    return found if is_whole else _of_levels(found.node, type_, counts)


def _of_factor(
    node: Node, type_: ColumnType, factor: Node, design: Design, profile: Profile
) -> InputVariable:
    at = design.plan.factors.index(factor)
    counts = dict(zip(design.levels[at], profile.factors[at], strict=True))
    return replace(_of_levels(node, type_, counts), factor=at)


def _of_levels(node: Node, type_: ColumnType, counts: Mapping[str, int]) -> InputVariable:
    kind = type_.kind
    levels = Counter(
        {k if kind == "category" else value_of(k, type_): n for k, n in counts.items()}
    )
    labels = tuple(map(str.lower, counts) if kind == "boolean" else counts)
    typical = levels.most_common(1)[0][0]
    return InputVariable(node, kind, typical, Spread(), type_.zone, levels, labels)


def _of_numbers(node: Node, type_: ColumnType, spread: Spread) -> InputVariable:
    kind, zone = type_.kind, type_.zone
    if not spread.binary:
        return InputVariable(node, kind, _rounded(spread.mean, spread, kind, zone), spread, zone)
    ones = round(spread.mean * spread.count)
    levels: dict[Value, int] = {0.0: spread.count - ones, 1.0: ones}
    labels = ("false", "true") if kind == "boolean" else ("0", "1")
    return InputVariable(node, kind, float(spread.mean > 0.5), spread, zone, levels, labels)


def _rounded(value: float, spread: Spread, kind: Kind, zone: str | None = None) -> float:
    """To the coarsest unit that keeps it near where it was, and within the data."""
    if not spread.max > spread.min:
        return value
    if zone is not None:
        clock, low, high = wall_clock(np.array([value, spread.min, spread.max]), zone).tolist()
        local = replace(spread, min=low, max=high, whole=False, fraction=0.0)
        return float(moments(np.array([_rounded(clock, local, kind)]), zone)[0])
    place = floor(log10(spread.sd))
    for decimals in range(-place, 17 - place):
        if spread.whole or (kind == "date" and spread.sd >= 1):
            decimals = 0 if kind == "date" else min(decimals, 0)
        if spread.fraction and decimals > 0:
            return spread.on_grain(value)
        near = round(value, decimals) + 0.0
        is_close = abs(near - value) <= spread.sd / 4 or (spread.whole and not decimals)
        if is_close and spread.min <= near <= spread.max:
            return near
    return value
