"""The path of an `i()` term: its coefficients in order of time, around the reference period."""

from dataclasses import dataclass
from math import isfinite

from plainfit.blocks import ColumnType, as_seen
from plainfit.design.columns import Cell, Monomial
from plainfit.design.design import Design
from plainfit.formula import Call, Node, Term, is_call, label
from plainfit.formula.kinds import check, declared_order, label_source, zone_in
from plainfit.formula.levels import level_named, order_levels, value_of
from plainfit.formula.transforms.categories import Indicators


@dataclass(frozen=True)
class EventPeriod:
    label: str
    place: float
    """Its number or date. For text, its place in the order."""
    column: int | None
    """None for a reference."""


@dataclass(frozen=True)
class EventPath:
    name: str
    """That of its coefficients, without the period: 'i(year):treat'."""
    time: Node
    type_: ColumnType
    is_ordered: bool
    """False for text, unless its order was declared."""
    periods: tuple[EventPeriod, ...]
    far: tuple[str, ...]
    """References that are codes rather than times, as -1000 is for 'never treated'."""
    by: Term
    """The term's other variables."""
    cell: Cell
    """Their levels, where they are categories."""
    is_study: bool
    """Whether it reads as an event study, and not just as another way to code a category."""

    @property
    def columns(self) -> list[int]:
        return [each.column for each in self.periods if each.column is not None]

    @property
    def references(self) -> list[str]:
        return [each.label for each in self.periods if each.column is None] + list(self.far)

    @property
    def pivot(self) -> EventPeriod | None:
        """The reference that parts before from after: the last that any period follows."""
        if not self.is_ordered:
            return None
        own = [each for each in self.periods if each.column is None]
        last = max(each.place for each in self.periods if each.column is not None)
        return next((each for each in reversed(own) if each.place < last), own[0] if own else None)


def event_paths(design: Design) -> list[EventPath]:
    """One for each term with an `i()`, or for each level of a category that it is crossed with."""
    plan, paths = design.plan, []
    for at, term in enumerate(plan.terms.terms):
        node = next((each for each in term if is_call(each, "i")), None)
        if node is None:
            continue
        factor = plan.factors.index(node)
        groups: dict[tuple[Monomial, Cell], dict[str, int]] = {}
        for place in design.layout.columns_of_term(at).tolist():
            column = design.layout.columns[place]
            cell = dict(column.cell)
            period = design.levels[factor][cell.pop(factor)]
            groups.setdefault((column.monomial, tuple(cell.items())), {})[period] = place
        paths += [_path(design, term, node, cell, own) for (_, cell), own in groups.items()]
    return paths


def further_references(design: Design, factor: int) -> list[str]:
    """The values that an `i()` has merged into its baseline."""
    node, types = design.plan.factors[factor], design.plan.types
    given = Indicators.references(node)[1:] if is_call(node, "i") else []
    return [as_seen(level_named(each, node, types)) for each in given]


def _path(design: Design, term: Term, node: Call, cell: Cell, columns: dict[str, int]) -> EventPath:
    plan, time, source = design.plan, node.arguments[0], label_source(node)
    factor = plan.factors.index(node)
    labels = order_levels(
        time, [*design.levels[factor], *further_references(design, factor)], plan.types
    )
    type_ = ColumnType(check(source, plan.types), zone=zone_in(source, plan.types))
    places = [value_of(each, type_) for each in labels]
    is_ordered = type_.kind in ("number", "date") and all(map(isfinite, places))
    if not is_ordered:
        type_, places = ColumnType("category"), list(range(len(labels)))
        is_binned = isinstance(source, Call) and source.transform.is_binning
        is_ordered = is_binned or declared_order(node, plan.types) is not None
    periods = [
        EventPeriod(each, at, columns.get(each)) for each, at in zip(labels, places, strict=True)
    ]
    far = _far_references(periods)
    first, at = next(iter(columns.items()))
    by = tuple(each for each in term if each != node)
    # In a larger term too, its coefficients are the path only where that term is zero.
    is_whole = len(by) < 2 and not any(set(term) < set(other) for other in plan.terms.terms)
    is_compared = bool(by) or (is_ordered and bool(plan.terms.absorbed))
    return EventPath(
        design.layout.names[at].replace(f"{label(node)}[{first}]", label(node), 1),
        time,
        type_,
        is_ordered,
        tuple(each for each in periods if each not in far),
        tuple(each.label for each in far),
        by,
        cell,
        is_study=bool(Indicators.references(node)) and is_whole and is_compared,
    )


def _far_references(periods: list[EventPeriod]) -> list[EventPeriod]:
    """Those further from the estimates than the path is long. The nearest always belongs."""
    places = [each.place for each in periods if each.column is not None]
    low, high = min(places), max(places)
    gaps = {e: max(low - e.place, e.place - high) for e in periods if e.column is None}
    reach = max(high - low, min(gaps.values(), default=0.0))
    return [each for each, gap in gaps.items() if gap > reach]
